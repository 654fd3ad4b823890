//go:build unix

package gateway_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
)

const (
	asksForInput = `{"resultType":"input_required","inputRequests":{"sure":{}}}`
	givesInput   = `"inputResponses":{"sure":{"action":"accept"}}`
)

// interrupted has a person approve a call of "pay", which the server answers by asking for input.
func (l *link) interrupted(arguments string) {
	l.t.Helper()
	l.client.say(call(1, "pay", arguments))
	l.user.finds("docket approve")
	l.rule(event.Approve)
	l.server.hears(`"id":1`)
	l.down(result(1, asksForInput))
}

func TestACallThatBringsNoInputIsANewCall(t *testing.T) {
	l := connect(t, policy(""))
	l.interrupted(`"arguments":{}`)
	l.client.say(call(2, "pay"))
	l.quiet()
	l.user.hears("docket approve")
}

func TestARoundMustSpellItsNumbersAsTheyWereDecidedOn(t *testing.T) {
	l := connect(t, policy(""))
	l.interrupted(`"arguments":{"account":9007199254740993}`)
	// Python reads this as 9007199254740992.
	l.client.say(call(2, "pay", `"arguments":{"account":9007199254740993.0}`, givesInput))
	l.quiet()
	l.user.hears("docket approve")
}

func TestARoundWaitsWhileAnotherWriteIsInDoubt(t *testing.T) {
	l := connect(t, policy(""))
	l.interrupted(`"arguments":{}`)
	l.up(call(2, "put"))
	l.up(cancel(2))
	l.client.say(call(3, "pay", givesInput))
	l.quiet()
	l.user.finds("docket reconcile")
	l.rule(event.NotHappened)
	l.server.gets(call(3, "pay", givesInput))
}

func TestARoundNeedsItsApprovalStill(t *testing.T) {
	l := connect(t, policy(""))
	l.interrupted(`"arguments":{}`)
	l.passAnHour()
	l.client.say(call(2, "pay", givesInput))
	l.quietAfter(`"id":2`, "its approval has expired")
}

func TestATasksResultBeginsNoRound(t *testing.T) {
	l := connect(t, policy(""))
	l.up(call(1, "put", `"task":{}`))
	l.down(result(1, `{"task":{"taskId":"t"}}`))
	for range 2 {
		l.up(`{"jsonrpc":"2.0","id":2,"method":"tasks/result","params":{"taskId":"t"}}`)
		l.down(result(2, `{"resultType":"input_required","requestState":"s"}`))
	}
	l.client.say(call(3, "put", `"requestState":"s"`))
	l.quietAfter(`"id":3`, "continues no call")
}

func TestAFailureAfterAnyKindOfCancellationLeavesDoubt(t *testing.T) {
	for name, cut := range map[string]func(*link){
		"of its task": func(l *link) {
			l.down(result(1, `{"resultType":"task","taskId":"t"}`))
			l.up(`{"jsonrpc":"2.0","id":2,"method":"tasks/cancel","params":{"taskId":"t"}}`)
			l.down(result(2, `{"resultType":"complete"}`))
			l.down(`{"jsonrpc":"2.0","method":"notifications/tasks","params":{"taskId":"t","status":"failed","error":{"code":-1,"message":"aborted"}}}`)
		},
		"under a like id": func(l *link) {
			l.up(cancel("1.0"))
			l.down(result(1, `{"isError":true}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := connect(t, policy(""))
			l.up(call(1, "put"))
			cut(l)
			l.client.say(call(9, "put"))
			l.quietAfter(`"id":9`, fmt.Sprintf("docket reconcile %d --call 2", l.run))
		})
	}
}

func TestARoundKeepsToTheBudgets(t *testing.T) {
	another := func(l *link) {
		l.up(call(2, "put", givesInput))
		l.down(result(2, asksForInput))
	}
	fails := func(l *link) {
		l.up(call(2, "put", `"arguments":{"n":2}`))
		l.down(result(2, `{"isError":true}`))
	}
	for budget, spend := range map[string]func(*link){
		"wall_time: 30m": (*link).passAnHour, "tool_calls: 1": another, "steps: 1": another,
		"consecutive_failures: 1": fails, "breaker_cooldown: 1h, breaker_failures: 1": fails,
	} {
		key, _, _ := strings.Cut(budget, ":")
		t.Run(key, func(t *testing.T) {
			l := connect(t, policy("budgets: {"+budget+"}"))
			l.up(call(1, "put"))
			l.down(result(1, asksForInput))
			spend(l)
			l.client.say(call(3, "put", givesInput))
			l.quietAfter(`"id":3`, `"isError":true`, key)
			l.isInDoubt(true)
		})
	}
}

func TestTheInputForATaskKeepsToTheBudgets(t *testing.T) {
	l := connect(t, policy("budgets: {wall_time: 30m}"))
	l.beginsTask()
	l.up(about(2, "tasks/update"))
	l.down(result(2, `{}`))
	l.passAnHour()
	l.client.say(about(3, "tasks/update"))
	l.quietAfter(`"id":3`, `"error":`, "budgets.wall_time")
	l.isInDoubt(true)
}

func (l *link) passAnHour() {
	testkit.Check(l.t, os.WriteFile(l.listener.Addr().String()+anHourLater, nil, 0o600))
}
