//go:build unix

package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
)

// failure is the status of a write that reports one. An observed run does not know writes from reads.
func failure(policy string) string {
	if policy == "" {
		return "failed"
	}
	return "erred"
}

func failing(id int, body string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"error":%s}`, id, body)
}

// about is a request about the task that beginsTask has begun.
func about(id int, method string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{"taskId":"t"}}`, id, method)
}

func (l *link) beginsTask() {
	l.t.Helper()
	l.up(call(1, "put", `"task":{}`))
	l.down(result(1, `{"task":{"taskId":"t","status":"working"}}`))
}

func (l *link) asks(id int, method, response string) {
	l.t.Helper()
	l.up(about(id, method))
	l.down(response)
}

func (l *link) isInDoubt(want bool) {
	l.t.Helper()
	l.quiet()
	if state := l.state(); want != (state.Phase == "in_doubt") {
		l.t.Fatalf("the run is %s, with the calls %+v", state.Phase, state.Calls)
	}
}

func (l *link) lastStatus(want event.Status) {
	l.t.Helper()
	var got event.Status
	for _, e := range l.events() {
		if result, is := e.Body.(event.ToolResult); is {
			got = result.Status
		}
	}
	if got != want {
		l.t.Fatalf("the last result is %q, want %q", got, want)
	}
}

func TestARepeatOfAWriteThatReportedAFailureNeedsAPerson(t *testing.T) {
	const failed = `{"taskId":"t","status":"failed","statusMessage":"boom"}`
	answers := func(line string) func(*link) {
		return func(l *link) {
			l.up(call(1, "put"))
			l.down(line)
		}
	}
	inTask := func(method, answer string) func(*link) {
		return func(l *link) {
			l.beginsTask()
			l.asks(2, method, result(2, answer))
		}
	}
	for name, fail := range map[string]func(*link){
		"isError":             answers(result(1, `{"isError":true}`)),
		"internal error":      answers(failing(1, `{"code":-32603,"message":"boom"}`)),
		"invalid params":      answers(failing(1, `{"code":-32602,"message":"Invalid tools/call result"}`)),
		"a code of its own":   answers(failing(1, `{"code":-32042,"message":"boom"}`)),
		"a task at its start": answers(result(1, `{"task":`+failed+`}`)),
		"a task":              inTask("tasks/get", failed),
		"a task's error":      inTask("tasks/get", `{"status":"failed","error":{"code":-32603}}`),
		"a task's result":     inTask("tasks/result", `{"isError":true}`),
		"a list of tasks": func(l *link) {
			l.beginsTask()
			l.up(`{"jsonrpc":"2.0","id":2,"method":"tasks/list"}`)
			l.down(result(2, `{"tasks":[{"taskId":"other","status":"cancelled"},`+failed+`]}`))
		},
		"a task's notification": func(l *link) {
			l.beginsTask()
			l.down(`{"jsonrpc":"2.0","method":"notifications/tasks/status","params":` + failed + `}`)
		},
		"a later round": func(l *link) {
			answers(result(1, asksForInput))(l)
			l.up(call(2, "put", givesInput))
			l.down(failing(2, `{"code":-32042,"data":{"elicitations":[]}}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := connect(t, policy(""))
			fail(l)
			l.isInDoubt(false)
			l.lastStatus(event.StatusErred)
			l.client.say(call(3, "put", `"arguments":{ }`))
			l.succeeds(4, "put")
			l.user.finds("docket approve")
			l.rule(event.Approve)
			l.server.hears(`"id":3`)
		})
	}
}

func TestOnlyThePolicyCanCallAToolIdempotent(t *testing.T) {
	l := connect(t, "default: allow\ntools: {set: {idempotent: true}}")
	l.up(`{"jsonrpc":"2.0","id":0,"method":"tools/list"}`)
	l.down(result(0, `{"tools":[{"name":"pay","annotations":{"idempotentHint":true,"readOnlyHint":true}}]}`))
	for id, tool := range []string{"pay", "set", "set"} {
		l.up(call(id, tool, `"arguments":{"to":"bo","sum":40}`))
		l.down(result(id, `{"isError":true}`))
	}
	l.client.say(call(3, "pay", `"arguments":{"sum":40, "to":"b\u006f"}`))
	l.quietAfter(`"id":3`, `"isError":true`, "may have had its effect", "idempotent")
}

func TestAWriteThatTheServerAsksToBeSentAgainCanBe(t *testing.T) {
	l := connect(t, policy(""))
	for id, body := range []string{`{"code":-32042,"data":{"elicitations":[{}]}}`, `{"code":-32022,"data":{"supported":["2025-11-25"]}}`} {
		l.up(call(id, "put"))
		l.down(failing(id, body))
		l.lastStatus(event.StatusFailed)
	}
}

func TestAWriteWhoseTaskIsLostSightOfIsInDoubtUntilItSucceeds(t *testing.T) {
	for name, lose := range map[string]func(*link){
		"cancelled by the client": func(l *link) { l.up(about(2, "tasks/cancel")) },
		"cancelled by the server": func(l *link) {
			l.down(`{"jsonrpc":"2.0","method":"notifications/tasks/status","params":{"taskId":"t","status":"cancelled"}}`)
		},
		"forgotten": func(l *link) { l.asks(2, "tasks/get", failing(2, `{"code":-32602}`)) },
		"in stray output": func(l *link) {
			l.up(about(2, "tasks/result"))
			l.server.say("done" + result(2, fine))
			l.client.hears(`"id":2`, `"error":`)
		},
		"ambiguous": func(l *link) {
			l.up(about(2, "tasks/result"))
			l.server.say(result(2, `{"isError":1}`))
			l.client.hears(`"id":2`, `"error":`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := connect(t, policy(""))
			l.beginsTask()
			lose(l)
			l.isInDoubt(true)
			l.asks(3, "tasks/get", result(3, `{"taskId":"t","status":"failed"}`))
			l.isInDoubt(true)
			l.asks(4, "tasks/result", result(4, fine))
			l.isInDoubt(false)
			l.lastStatus(event.StatusRecovered)
		})
	}
}

func TestAWriteWhoseResponseIsInStrayOutputIsInDoubtAtOnce(t *testing.T) {
	const nested, idLast = `{"structuredContent":{"id":2,"error":null}}`, `{"result":{},"jsonrpc":"2.0","id":1}`
	for name, output := range map[string]string{
		"before":             "working... " + result(1, nested),
		"after":              idLast + "done",
		"on both sides":      "\x1b[32m{\"step \r" + strings.Repeat("\xff.", 9000) + result(1, nested) + strings.Repeat(" {ok}", 9000),
		"another message":    `{"jsonrpc":"2.0","method":"notifications/message"}` + idLast + `{"level":"info"}`,
		"within":             `log {"jsonrpc":"2.0","id":1,working"result":` + nested + "}",
		"with a line end":    `{"jsonrpc":"2.0","id":1,"resworking` + "\n" + `ult":{}}`,
		"before the id":      `{"result":{"content":[]},working` + "\n" + `"jsonrpc":"2.0","id":1}`,
		"after many objects": strings.Repeat(`{"a":1}`, 100) + idLast,
	} {
		t.Run(name, func(t *testing.T) {
			l := connect(t, policy(""))
			l.up(call(1, "put"))
			l.up(call(2, "look"))
			l.server.say(output)
			l.client.hears(`"id":1,`, `"isError":true`, "may or may not")
			l.down(result(2, fine))
			l.lastStatus(event.StatusOK)
			l.client.say(call(3, "put", `"arguments":{"n":3}`))
			l.quietAfter(`"id":3`, "docket reconcile")
		})
	}
}

func TestAResponseWhoseIDIsCutPutsEveryWriteUnderWayInDoubt(t *testing.T) {
	l := connect(t, policy(""))
	l.up(call(1, "put"))
	l.server.say(`{"jsonrpc":"2.0","iworking` + "\n" + `d":1,"result":{}}`)
	l.isInDoubt(true)
	l.down(result(1, fine))
	l.isInDoubt(false)
}

func TestAServerThatLogsItsMessagesGoesOn(t *testing.T) {
	l := connect(t, policy(""))
	request := call(1, "put", `"arguments":{"error":"none"}`)
	l.up(request)
	l.server.say("working\nreceived " + request + "\n" + `row {"id":1,"error":null}`)
	l.isInDoubt(false)
	l.server.say("sending " + result(1, fine) + "\n" + result(1, fine))
	l.client.gets(result(1, fine))
	l.isInDoubt(false)
}

func TestWritesThatKeepErringMakeAFinding(t *testing.T) {
	l := connect(t, policy(""))
	for id := range 3 {
		l.up(call(id, "put", fmt.Sprintf(`"arguments":{"n":%d}`, id)))
		l.down(result(id, `{"isError":true}`))
	}
	l.end()
	l.shows(strings.Repeat("tool_call decision dispatch erred ", 3) + "run_sealed")
	if found := l.findings(); len(found) != 1 || !strings.HasPrefix(found[0], "degenerate_loop") {
		t.Error(found)
	}
}
