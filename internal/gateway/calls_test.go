//go:build unix

package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/gateway"
	"github.com/docket-ledger/docket/ledger"
)

func TestLinesPassUnchangedAndAreOnRecordFirst(t *testing.T) {
	inBothModes(t, func(t *testing.T, policy, admitted string) {
		l := connect(t, policy)
		l.up(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"clientInfo":{"name":"<é>"}}}`)
		l.down(result(0, `{"serverInfo":{"Name":1,"name":2}}`))
		l.up("")
		l.up(" { \"params\" : {\"arguments\":{\"n\":1.50,\"s\":\"\\u00e9\u2028\"},\"name\":\"lo\\u006fk\",\"_meta\":{\"traceparent\":\"00-ab\"}},\t\"method\":\"tools\\/call\",\"id\":1,\"jsonrpc\":\"2.0\"}\r")
		// The server's ids are its own.
		l.down(`{"jsonrpc":"2.0","id":1,"method":"roots/list"}`)
		l.up(result(1, `{"roots":[]}`))
		l.down(result(1, `{"content":[{"type":"text","text":"seen" } ]}`))
		if !l.holds(`{"content":[{"type":"text","text":"seen" } ]}`) || !l.holds(`"n":1.50`) || !l.holds("00-ab") || l.holds(secret) {
			t.Error("the record is not what was said")
		}
		l.end()
		if state := l.state(); state.Seal.End != event.Ended || state.ToolCalls != 1 || state.ToolResults != 1 || len(l.findings()) > 0 {
			t.Errorf("%+v %v", state, l.findings())
		}
		if policy == "" {
			l.shows("mcp.client mcp.server tool_call mcp.meta mcp.server mcp.client ok run_sealed")
		} else {
			l.shows("mcp.client mcp.server " + admitted + " mcp.server mcp.client mcp.meta ok run_sealed")
		}
	})
}

func TestMembersThatJSONRPCLacksAreOnRecordToo(t *testing.T) {
	inBothModes(t, func(t *testing.T, policy, admitted string) {
		l := connect(t, policy)
		l.up(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"put"},"session":"asked"}`)
		l.down(`{"jsonrpc":"2.0","id":1,"result":{},"warning":"answered"}`)
		l.shows("mcp.client " + admitted + " mcp.server ok")
		if !l.holds(`"session":"asked"`) || !l.holds(`"warning":"answered"`) {
			t.Error("the record is not what was said")
		}
	})
}

func TestResultsFindTheirCallsByTypedID(t *testing.T) {
	inBothModes(t, func(t *testing.T, policy, _ string) {
		l := connect(t, policy)
		ids := []string{`1`, `"1"`, `9007199254740992`, `9007199254740993`, `""`, `-1`}
		for n, id := range ids {
			l.up(call(id, "put", fmt.Sprintf(`"arguments":{"n":%d}`, n)))
		}
		for n, id := range slices.Backward(ids) {
			l.down(result(id, fmt.Sprintf(`{"n":%d}`, n)))
		}
		l.succeeds(1, "look")
		events, matched := l.events(), 0
		for _, e := range events {
			if result, is := e.Body.(event.ToolResult); is && strings.Contains(string(events[result.Call].Payload.Bytes), string(e.Payload.Bytes)) {
				matched++
			}
		}
		if matched != len(ids) {
			t.Errorf("%d results are their calls' own", matched)
		}
	})
}

func TestFailuresAreResultsAndMakeFindings(t *testing.T) {
	inBothModes(t, func(t *testing.T, policy, admitted string) {
		l := connect(t, policy)
		for id, answer := range []string{`"result":{"isError":true}`, `"error":{"code":-32602,"message":"no"}`, `"error":null,"result":{"isError":true}`} {
			l.up(call(id, "look"))
			l.down(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,%s}`, id, answer))
		}
		l.end()
		l.shows(strings.Repeat(admitted+" failed ", 3) + "run_sealed")
		if found := l.findings(); len(found) != 1 || !strings.HasPrefix(found[0], "degenerate_loop") {
			t.Error(found)
		}
	})
}

func TestAHaltNamesItsRuleAndTheConnectionGoesOn(t *testing.T) {
	l := connect(t, policy(""))
	l.client.say(call(`"a"`, "wipe"))
	l.client.hears(`"id":"a"`, `"isError":true`, "never-wipe", "it cannot be undone")
	l.client.say(call(2, "wipe", `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`))
	l.client.hears(`"resultType":"complete"`, "never-wipe")
	l.client.say(call(3, "wipe", `"task":{}`))
	l.client.hears(`"error":{`, "never-wipe")
	l.client.say(call(4, "put", `"arguments":{"path":"a","PATH":"b"}`))
	l.client.hears(`"isError":true`, "comes twice")
	l.succeeds(2, "look")
	l.end()
}

func TestACallThatWaitsHoldsUpNothingElse(t *testing.T) {
	l := connect(t, policy(""))
	first, second := call(1, "pay", `"_meta":{"progressToken":"p"}`), call(2, "not an identifier")
	l.client.say(first)
	l.client.hears("notifications/progress", `"progressToken":"p"`)
	l.user.hears(fmt.Sprintf("docket approve %d --call 2 --dir %s --key FILE", l.run, l.dir))
	l.client.say(second)
	l.succeeds(3, "put")
	// The server has not been asked, so this is forged.
	l.server.say(result(1, fine))
	l.user.finds("under which the server has no request")
	l.client.hears("notifications/progress", `"progress":0.000002`)

	l.rule(event.Reject)
	l.client.finds("a person rejected it: as agreed")
	l.rule(event.Approve)
	l.server.gets(second)
	l.down(result(2, fine))
	l.end()
	l.shows("tool_call decision tool_call decision tool_call decision dispatch ok unparsed mcp.refused ruling ruling dispatch ok run_sealed")
}

func TestACallThatWaitsEndsWithItsCancellationOrTheConnection(t *testing.T) {
	l := connect(t, policy(""))
	l.client.say(call(1, "pay"))
	l.client.say(cancel(1))
	l.quiet()
	l.client.say(call(2, "pay"))
	l.end()
	l.client.hears(`"id":2`, "the connection ended while it waited")
	l.shows("tool_call decision mcp.client call_abandoned tool_call decision call_abandoned run_sealed")
}

func TestACancelledWriteIsInDoubtUntilItsResultOrAPerson(t *testing.T) {
	l := connect(t, policy(""))
	l.up(call(1, "put"))
	l.up(cancel(1))
	l.client.say(call(2, "put"))
	l.client.hears(`"isError":true`, fmt.Sprintf("docket reconcile %d --call 2", l.run))
	l.down(result(1, fine))
	l.shows("tool_call decision dispatch mcp.client doubt mcp.client mcp.refused recovered")

	l.up(call(3, "put"))
	l.up(cancel(3))
	l.down(`{"jsonrpc":"2.0","id":3,"error":{"code":-1,"message":"context canceled"}}`)
	l.up(call(4, "look"))
	l.up(cancel(4))
	l.down(result(4, fine))
	if state := l.state(); len(state.Calls) != 1 || len(state.Unsettled()) != 1 {
		t.Fatalf("%+v", state.Calls)
	}
	l.rule(event.NotHappened)
	l.succeeds(5, "put")
	l.end()
}

func TestOneDecisionCoversTheRoundsOfACall(t *testing.T) {
	l := connect(t, policy(""))
	const arguments, input = `"arguments":{"sum":1,"to":"bo"}`, `"inputResponses":{"sure":{"action":"accept"}}`
	l.client.say(call(1, "pay", arguments))
	l.user.finds("docket approve")
	l.rule(event.Approve)
	l.server.hears(`"id":1`)
	l.down(result(1, `{"resultType":"input_required","inputRequests":{},"requestState":"s1"}`))
	for _, other := range []string{call(2, "pay", `"arguments":{"sum":2,"to":"bo"}`, `"requestState":"s1"`), call(2, "put", arguments, `"requestState":"s1"`), call(2, "pay", arguments, `"requestState":"s0"`)} {
		l.client.say(other)
		l.client.hears(`"isError":true`, "continues no call")
	}
	l.up(call(3, "pay", `"arguments":{"to":"bo", "sum":1}`, input, `"requestState":"s1"`))
	l.down(result(3, `{"resultType":"input_required","inputRequests":{}}`))
	l.up(call(4, "pay", arguments, input))
	l.down(result(4, `{"resultType":"complete","content":[]}`))
	if state := l.state(); state.ToolCalls != 1 || state.ToolResults != 1 || state.Governance.Dispatches != 1 || !l.holds(input) {
		t.Errorf("%+v", state)
	}
	// The approval is spent.
	l.client.say(call(5, "pay", arguments, input))
	l.user.finds("docket approve")
	l.end()
}

func TestACallThatIsNeverContinuedHasNoResult(t *testing.T) {
	inBothModes(t, func(t *testing.T, policy, admitted string) {
		l := connect(t, policy)
		l.up(call(1, "put"))
		l.down(result(1, `{"resultType":"input_required","requestState":"s"}`))
		l.end()
		if policy == "" {
			l.shows("tool_call mcp.server run_sealed")
		} else {
			l.shows(admitted + " mcp.server doubt run_sealed")
		}
	})
}

func TestATaskIsOneCallUntilItsResult(t *testing.T) {
	inBothModes(t, func(t *testing.T, policy, admitted string) {
		l := connect(t, policy)
		ask := func(id int, method, task, answer string) {
			l.up(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{"taskId":%q}}`, id, method, task))
			l.down(result(id, answer))
		}
		l.up(call(1, "put", `"task":{"ttl":1000}`))
		l.down(result(1, `{"task":{"taskId":"old","status":"working"}}`))
		ask(2, "tasks/get", "old", `{"taskId":"old","status":"completed"}`)
		ask(3, "tasks/result", "old", fine)
		ask(4, "tasks/result", "old", `{"isError":true}`)
		l.up(call(5, "put"))
		l.down(result(5, `{"resultType":"task","taskId":"new","status":"working"}`))
		ask(6, "tasks/get", "new", `{"taskId":"new","status":"completed","result":{"isError":true}}`)
		l.up(call(7, "move"))
		l.down(result(7, `{"resultType":"task","taskId":"told"}`))
		l.down(`{"jsonrpc":"2.0","method":"notifications/tasks","params":{"taskId":"told","status":"completed","result":{}}}`)
		l.shows("mcp.client " + admitted + " mcp.server mcp.client mcp.server mcp.client ok mcp.client mcp.server " +
			admitted + " mcp.server mcp.client " + failure(policy) + " " + admitted + " mcp.server ok")

		l.up(call(8, "move"))
		l.down(result(8, `{"resultType":"task","taskId":"cut"}`))
		ask(9, "tasks/cancel", "cut", `{"taskId":"cut","status":"cancelled"}`)
		if state := l.state(); state.ToolResults != 3 || policy != "" && len(state.Unsettled()) != 1 {
			t.Errorf("%+v", state)
		}
	})
}

func TestASpentBudgetSaysWhatToSet(t *testing.T) {
	for key, budgets := range map[string]string{"budgets.steps": "{steps: 1}", "budgets.loop_window": "{loop_window: 2}"} {
		t.Run(key, func(t *testing.T) {
			l := connect(t, policy("budgets: "+budgets))
			l.succeeds(1, "look")
			for id := range 2 {
				l.client.say(call(id, "look", `"arguments":{"n":1}`))
				l.client.hears(`"isError":true`, key)
			}
			l.client.say(`{"jsonrpc":"2.0","id":7,"method":"resources/read"}`)
			l.client.hears(`"id":7`, key)
			l.client.say(`{"jsonrpc":"2.0","id":8,"method":"ping"}`)
			l.client.hears(`"id":8`, `"result":{}`)
			if l.end(); l.state().Seal.End != event.BudgetExhausted {
				t.Error(l.state().Seal)
			}
		})
	}
}

func TestAPauseHoldsCallsUntilAPersonLiftsIt(t *testing.T) {
	l := connect(t, policy("intervene: {then: pause, loop_failures: 1}"))
	l.up(call(1, "put"))
	l.down(result(1, `{"resultType":"input_required","requestState":"s"}`))
	l.up(call(2, "look"))
	l.down(result(2, `{"isError":true}`))
	held := []string{call(3, "put", `"requestState":"s"`), call(4, "look")}
	for _, line := range held {
		l.client.say(line)
		l.user.hears("a finding has paused the run", "docket approve")
	}
	l.quiet()
	l.rule(event.Approve)
	l.server.gets(held[0])
	l.server.gets(held[1])
}

func TestAStopRefusesLaterCallsAndKeepsALateResult(t *testing.T) {
	l := connect(t, policy("intervene: {then: stop, loop_failures: 1}"))
	l.up(call(1, "put"))
	l.up(call(2, "look"))
	l.down(result(2, `{"isError":true}`))
	l.client.say(call(3, "look"))
	l.client.hears(`"isError":true`, "stopped")
	l.down(result(1, `{"late":true}`))
	l.end()
	if l.run += l.state().Events; !l.holds(`{"late":true}`) {
		t.Error("the late result is in no run")
	}
}

func TestAnErasureStopsAConnectionThatIsAtWork(t *testing.T) {
	for name, joined := range map[string]bool{"as the holder": false, "joined": true} {
		t.Run(name, func(t *testing.T) {
			l := connect(t, policy(""))
			if joined {
				l = launch(t, l.dir, policy(""), false).ready()
			}
			l.withLedger(func(opened *ledger.Ledger) {
				l.succeeds(1, "put")
				l.up(call(2, "put"))
				must(opened.Erase(t.Context(), ledger.Erasure{Run: l.run, Seqs: []uint64{1}, Reason: "asked"}))
				l.client.say(call(3, "put"))
				l.quietAfter(`"id":3`, "erased")
				l.down(result(2, fine))
			})
		})
	}
}

func TestAPolicyWithVotersIsRefusedAtTheStart(t *testing.T) {
	voted := must(gate.Parse([]byte("rules: [{name: all, when: 'true', then: allow, review: panel}]\nreviews: {panel: {debate: {red: a, blue: b}}}")))
	if _, err := gateway.Serve(t.Context(), gateway.Config{Dir: t.TempDir(), Policy: voted, Command: []string{"true"}}); err == nil || !strings.Contains(err.Error(), "panel has voters") {
		t.Error(err)
	}
}

func TestAReviewWithoutVotersGoesByNoConfidence(t *testing.T) {
	l := connect(t, strings.Replace(policy("reviews: {sure: {}}"), "then: allow", "then: allow, review: sure", 1))
	l.client.say(call(1, "put"))
	l.user.finds("docket approve")
	l.rule(event.Approve)
	l.server.hears(`"id":1`)
}
