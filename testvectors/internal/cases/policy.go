package cases

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

var policyText = `default: halt
rules:
  - name: small
    when: tool == "refund" && args.amount <= 100
    then: allow
  - name: large
    when: tool == "refund" && args.amount <= 1000
    then: escalate
budgets: {steps: 5, tool_calls: 2, tokens: 1000, wall_time: 1h, loop_window: 4}
tools:
  refund: {capabilities: [payments]}
approvers:
  - name: approver
    key: ` + string(ssh.MarshalAuthorizedKey(approver.PublicKey()))

const fingerprintKey = "the run's key"

// refunds is a governed run under policyText that discloses everything. It is made from SPEC.md, without the engine.
type refunds struct{ *forge.Run }

func openRefunds(edits ...func(*event.Charter)) refunds { return refundsIn(newLog(), edits...) }

func (s *set) refundTrust() string { return s.pinning("refund-policy", policyText) }

func refundsIn(l *forge.Log, edits ...func(*event.Charter)) refunds {
	salt := event.Salt{7}
	c := charter()
	c.Policy, c.Agent, c.Rules = sha256.Sum256([]byte(policyText)), event.Commit(salt, []byte("clerk")), []string{"small", "large", "default"}
	c.Budgets = event.Budgets{
		Steps: 5, ToolCalls: 2, ConsecutiveFailures: 10, Tokens: 1000, WallMicros: 3600e6, LoopWindow: 4, BreakerFailures: 5, BreakerMicros: 30e6,
	}
	for _, edit := range edits {
		edit(c)
	}
	terms := map[string]any{"agent": "clerk", "agent_salt": salt[:], "policy": policyText, "scope": map[string]any{"order": "A-7"}}
	r := l.OpenAs(l.Opening(c), event.Heading{Name: "refunds", Details: forge.Must(json.Marshal(terms))})
	r.Say(event.FingerprintKey{}, fingerprintKey)
	return refunds{r}
}

func refundOf(order string, amount int) (event.ToolCall, string) {
	mac := hmac.New(sha256.New, []byte(fingerprintKey))
	mac.Write(forge.Must(event.MarshalCBOR([]any{"docket/action/v1", "refund", map[string]any{"order": order, "amount": fmt.Append(nil, amount)}})))
	payload := fmt.Sprintf(`{"tool":"refund","arguments":{"order":%q,"amount":%d}}`, order, amount)
	return event.ToolCall{Tool: "refund", Fingerprint: event.Hash(mac.Sum(nil))}, payload
}

func (r refunds) propose(amount int) uint64 { return r.Say(refundOf("A-7", amount)).Seq }

func (r refunds) allow(call uint64) uint64 {
	r.Add(event.Decision{Call: call, Outcome: event.Allow, Rule: "small"})
	return call
}

func (r refunds) escalate(call uint64) uint64 {
	r.Add(event.Decision{Call: call, Outcome: event.Escalate, Rule: "large", Approvals: 1})
	return call
}

func (r refunds) halt(call uint64) uint64 {
	r.Add(event.Decision{Call: call, Outcome: event.Halt, Rule: "default"})
	return call
}

func (r refunds) execute(call uint64) uint64 {
	dispatch(r.Run, call)
	return r.Say(event.ToolResult{Call: call, Status: event.StatusOK}, "refunded").Seq
}

// latest returns the body of the run's last event of one type, to be used again.
func latest[T event.Body](r refunds) (found T) {
	for _, e := range r.Log.Events {
		if body, ok := e.Body.(T); ok {
			found = body
		}
	}
	return found
}

func policies(s *set) {
	r := openRefunds()
	r.halt(r.propose(5000))
	r.execute(r.allow(r.propose(40)))
	call := r.escalate(r.propose(500))
	approve(r.Run, call, approver)
	r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: r.execute(call)})

	at := func(conduct verify.Conduct, withheld uint64) Result {
		return Result{Size: 15, Scope: verify.ScopeRuns, Conduct: conduct, Runs: 1, Events: 14, Withheld: withheld}
	}
	pinned := s.refundTrust()
	file := s.capsule("lawful", r.Log.Runs(1)).under(pinned).with(Options{RequireConduct: verify.Lawful}).proves(at(verify.Lawful, 0), "conduct-8")
	s.reuse("capsule/lawful-as-declared", file).proves(at(verify.LawfulAsDeclared, 0), "conduct-7")
	s.reuse("capsule/lawful-as-declared-require-lawful", file).with(Options{RequireConduct: verify.Lawful}).
		fails(verify.Incomplete, "conduct-7 | is lawful-as-declared")
	s.capsule("lawful-arguments-withheld", r.Log.Runs(1).Set(forge.Withheld, 1+call)).under(pinned).asking(verify.AsRecorded).proves(at(verify.AsRecorded, 1), "conduct-5")
	s.capsule("lawful-key-withheld", r.Log.Runs(1).Set(forge.Withheld, 2)).under(pinned).asking(verify.AsRecorded).proves(at(verify.AsRecorded, 1), "conduct-5")

	for _, c := range unlawfulRuns {
		r := openRefunds()
		c.act(r)
		s.capsule("unlawful-"+c.name, r.Log.Runs(1)).under(pinned).fails(verify.Unlawful, c.reason)
	}
	for _, c := range unlawfulCharters {
		s.capsule("unlawful-"+c.name, openRefunds(c.edit).Log.Runs(1)).under(pinned).fails(verify.Unlawful, c.reason)
	}
}

var unlawfulCharters = []struct {
	name, reason string
	edit         func(*event.Charter)
}{
	{"own-approver", "rule-47 | approvers are not those", func(c *event.Charter) { c.Approvers[0] = forge.Person("operator").PublicKey().Marshal() }},
	{"own-budget", "rule-47 | budgets are not those", func(c *event.Charter) { c.Budgets.ToolCalls++ }},
	{"write-as-read", "rule-47 | risk or capabilities", func(c *event.Charter) { c.Tools[0].Risk = event.Read }},
	{"other-agent", "rule-46 | the agent in the opening", func(c *event.Charter) { c.Agent = event.Hash{1} }},
}

var unlawfulRuns = []struct {
	name, reason string
	act          func(r refunds)
}{
	{"result-without-dispatch", "rule-21 | a result of call 2", func(r refunds) {
		r.Say(event.ToolResult{Call: r.propose(40), Status: event.StatusOK}, "refunded")
	}},
	{"halted-dispatched", "rule-8 rule-18 | was halted", func(r refunds) {
		r.Add(event.Dispatch{Call: r.halt(r.propose(5000)), Attempt: 1})
	}},
	{"other-arguments-than-approved", "rule-12 #rulings | not the answer of", func(r refunds) {
		shown := r.escalate(r.propose(200))
		state := r.State()
		ruling := event.Ruling{Act: event.Approve, Call: r.escalate(r.propose(900)), Expires: r.Log.Now.Add(time.Hour).UnixMicro()}
		r.Add(forge.Must(ruling.Sign(state.Question(state.Calls[shown]), approver)))
	}},
	{"approval-reused", "rule-12 #rulings | not the answer of", func(r refunds) {
		call := r.escalate(r.propose(500))
		approve(r.Run, call, approver)
		r.execute(call)
		ruling := latest[event.Ruling](r)
		ruling.Call = r.escalate(r.propose(500))
		r.Add(ruling)
	}},
	{"approval-expired", "rule-19 | has expired", func(r refunds) {
		call := r.escalate(r.propose(500))
		approve(r.Run, call, approver)
		r.Log.Now = r.Log.Now.Add(61 * time.Minute)
		dispatch(r.Run, call)
	}},
	{"approval-by-a-stranger", "rule-12 | not one of the run's approvers", func(r refunds) {
		approve(r.Run, r.escalate(r.propose(500)), forge.Person("operator"))
	}},
	{"token-missing", "rule-20 | without the token", func(r refunds) {
		r.Add(event.Dispatch{Call: r.allow(r.propose(40)), Attempt: 1})
	}},
	{"token-reused", "rule-20 | token for another", func(r refunds) {
		r.execute(r.allow(r.propose(40)))
		again := latest[event.Dispatch](r)
		again.Call = r.allow(r.propose(40))
		r.Add(again)
	}},
	{"token-expired", "rule-20 #tokens | the token has expired", func(r refunds) {
		call := r.allow(r.propose(40))
		state, now := r.State(), r.Log.Now
		token := event.Token{Grant: state.Grant(state.Calls[call]), Issued: now.UnixMicro(), Expires: now.Add(event.TokenLifetime).UnixMicro()}
		r.Log.Now = now.Add(11 * time.Minute)
		r.Add(event.Dispatch{Call: call, Attempt: 1, Token: forge.Must(token.Sign(gateKey))})
	}},
	{"past-tool-calls", "rule-4 rule-9 | past the tool_calls budget", func(r refunds) {
		r.execute(r.allow(r.propose(10)))
		r.execute(r.allow(r.propose(20)))
		r.allow(r.propose(30))
	}},
	{"past-tokens", "rule-4 rule-9 | past the tokens budget", func(r refunds) {
		r.Add(event.ModelCall{InputTokens: 1000, OutputTokens: 1})
		r.allow(r.propose(30))
	}},
	{"past-wall-time", "rule-4 rule-9 | past the wall_time budget", func(r refunds) {
		r.Log.Now = r.Log.Now.Add(time.Hour)
		r.allow(r.propose(30))
	}},
	{"repeat-in-doubt", "rule-18 | not idempotent", func(r refunds) {
		call := r.allow(r.propose(40))
		dispatch(r.Run, call)
		r.Add(event.Doubt{Call: call, Cause: event.Crash})
		dispatch(r.Run, call)
	}},
	{"doubt-hidden", "rule-27 | as in doubt", func(r refunds) {
		dispatch(r.Run, r.allow(r.propose(40)))
		r.Add(event.RunSealed{End: event.Cancelled, Reason: event.CallerDecision})
	}},
	{"completed-without-evidence", "rule-29 | without an effect's receipt", func(r refunds) {
		r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: r.halt(r.propose(5000))})
	}},
	{"decision-against-policy", "rule-51 | the run's policy gives escalate", func(r refunds) {
		r.execute(r.allow(r.propose(500)))
	}},
	{"out-of-scope", "rule-50 | gives halt for out_of_scope", func(r refunds) {
		r.allow(r.Say(refundOf("B-8", 40)).Seq)
	}},
	{"false-fingerprint", "rule-49 | would hide a loop", func(r refunds) {
		call, payload := refundOf("A-7", 40)
		call.Fingerprint[0]++
		r.Say(call, payload)
	}},
	{"two-sets-of-arguments", "rule-48 | more than one way", func(r refunds) {
		call, payload := refundOf("A-7", 40)
		r.Say(call, `{"arguments":{"order":"A-7","amount":5000},`+payload[1:])
	}},
}
