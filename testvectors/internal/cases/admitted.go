package cases

import (
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
)

var onAChip = forge.Must(ssh.NewSignerFromSigner(forge.ECDSAKey(origin, "a person's chip").Signer))

// admittedScenes go to the edge of what the rules allow, for a verifier that is too strict.
var admittedScenes = []scene{
	{"budgets-spent-exactly", "rule-1 rule-3 rule-4 rule-29", func(c *event.Charter) { oneStep(c); oneDispatch(c) }, func(p play) {
		p.Add(event.ModelCall{InputTokens: 99})
		p.pass(595 * time.Second)
		p.complete(event.GoalObserved, p.succeed())
	}},
	{"budget-exhausted", "rule-28", oneDispatch, func(p play) { p.succeed(); p.end(event.BudgetExhausted, event.OverToolCalls) }},
	{"waiting-for-people", "rule-2 rule-16 rule-17", nil, func(p play) {
		call := p.awaiting(1)
		p.pass(100 * time.Hour)
		p.rule("ada", event.Approve, call)
		p.pass(100 * time.Hour)
		p.Add(event.ApprovalExpired{Call: call})
		p.doubt(p.dispatch(p.rule("ada", event.Approve, call)))
		p.pass(100 * time.Hour)
		receipt := p.Add(p.signed("bo", event.Happened, call)).Seq
		p.pass(100 * time.Hour)
		p.succeed()
		p.complete(event.EffectReceipt, receipt)
	}},
	{"proposal-after-a-reconciliation", "rule-2", nil, func(p play) {
		p.rule("ada", event.NotHappened, p.doubted("pay"))
		p.pass(time.Hour)
		p.ready("look")
	}},
	{"approved-with-ecdsa", "rule-13 #rulings", func(c *event.Charter) { c.Approvers[0] = onAChip.PublicKey().Marshal() }, func(p play) {
		call := p.awaiting(1)
		approve(p.Run, call, onAChip)
		p.dispatch(call)
	}},
	{"period-of-five", "rule-7", window(10), func(p play) { p.allow(p.repeat("abcdeabcde")) }},
	{"just-enough-variety", "rule-7", window(77), func(p play) { p.allow(p.repeat("b" + strings.Repeat("a", 76))) }},
	{"success-clears-failures", "rule-16 rule-22 rule-24", twoFailures, func(p play) {
		p.result(p.dispatch(p.stumble()), event.StatusOK)
		p.rule("ada", event.Happened, p.doubt(p.doubted("pay")))
		p.complete(event.EffectReceipt, p.result(p.doubted("pay"), event.StatusRecovered))
	}},
	{"tokens-at-their-limits", "rule-20 limit-token-lifetime", nil, func(p play) {
		p.dispatchWith(p.ready("wire"), func(t *event.Token) { t.Issued += 30e6; t.Expires = t.Issued + 600e6 })
		p.dispatchWith(p.ready("wire"), func(t *event.Token) { t.Issued -= 30e6; t.Expires = t.Issued })
	}},
	{"breakers", "rule-25 rule-26 rule-39", quickBreaker, func(p play) {
		p.result(p.dispatch(p.halfOpen()), event.StatusOK)
		p.move(event.CircuitClosed)
		p.running("look")
		p.Add(event.ModelCall{Model: "llm", Fault: event.TimedOut})
		p.Add(event.ModelBreaker{Model: "llm", To: event.CircuitOpen})
		p.Add(event.ModelCall{Model: "llm"})
		p.pass(time.Minute)
		p.Add(event.ModelBreaker{Model: "llm", To: event.CircuitHalfOpen})
		p.Add(event.ModelCall{Model: "llm"})
		p.Add(event.ModelBreaker{Model: "llm", To: event.CircuitClosed})
	}},
	{"cancelled-with-a-doubt", "rule-12 rule-15 rule-27", func(c *event.Charter) { c.Requester = keyOf("di") }, func(p play) {
		first, second := p.running("pay"), p.doubted("set")
		p.rule("di", event.Cancel, 0)
		p.rule("ada", event.NotHappened, second)
		p.Add(event.RunSealed{End: event.Cancelled, Reason: event.PersonDecision, InDoubt: []uint64{first}})
	}},
	{"weighted-minority", "rule-34 rule-35", panelBy(event.Weighted), func(p play) {
		call := p.panel(900_000, -449_999, -450_000)
		p.Add(event.Tally{Call: call, Yes: 1, Against: 2, Accepted: true, Confidence: 900_000, Route: event.Proceed})
		p.dispatch(call)
	}},
}
