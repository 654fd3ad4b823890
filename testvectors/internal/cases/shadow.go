package cases

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/docket-ledger/docket/engine/shadow"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

// defaultBudgets are those of a policy that sets none.
var defaultBudgets = event.Budgets{
	Steps: 1000, ToolCalls: 1000, ConsecutiveFailures: 10, Tokens: event.Unlimited, WallMicros: 24 * 3600e6, LoopWindow: 8, BreakerFailures: 5, BreakerMicros: 30e6,
}

// hiding says how to open a run that may hide calls.
type hiding struct {
	prover *shadow.Prover
	policy string
	scope  map[string]any
}

func shadowPolicy(circuit string, key []byte, rules string) string {
	return fmt.Sprintf("default: halt\nshadow:\n  circuit: %s\n  amount: amount\n  limits: {credit: 20, refund: 100}\n  rules: %s\n  key: %s\n",
		circuit, rules, base64.StdEncoding.EncodeToString(key))
}

// hidingRun is a governed run whose first call is 2.
type hidingRun struct {
	*forge.Run
	prover *shadow.Prover
}

func (h hiding) open(edits ...func(*event.Charter)) hidingRun {
	salt, c := event.Salt{7}, charter()
	c.Policy, c.Agent, c.Rules, c.Approvers = sha256.Sum256([]byte(h.policy)), event.Commit(salt, []byte("clerk")), []string{"default"}, nil
	c.Budgets = defaultBudgets
	c.Tools = append([]event.Tool{{Name: "credit", Risk: event.Write, Idempotent: true}}, c.Tools...)
	c.Shadow = &event.ShadowTerms{
		Circuit: shadow.Circuit, Key: h.prover.VerifyingKey(), Amount: "amount", Limits: []event.ShadowLimit{{Tool: "credit", Limit: 20}, {Tool: "refund", Limit: 100}},
	}
	for _, edit := range edits {
		edit(c)
	}
	terms := map[string]any{"agent": "clerk", "agent_salt": salt[:], "policy": h.policy}
	if h.scope != nil {
		terms["scope"] = h.scope
	}
	l := newLog()
	r := l.OpenAs(l.Opening(c), event.Heading{Name: "hidden refund", Details: forge.Must(json.Marshal(terms))})
	r.Say(event.FingerprintKey{}, fingerprintKey)
	return hidingRun{r, h.prover}
}

var hiddenRefund = event.ShadowOpening{Blinding: sha256.Sum256([]byte("blinding")), Tool: "refund", Amount: 40, Arguments: sha256.Sum256([]byte("arguments"))}

func (r hidingRun) propose() uint64 { return r.proposeWith(`{"tool":"shadow"}`) }

func (r hidingRun) proposeWith(payload string) uint64 {
	commitment := forge.Must(r.prover.Commit(shadow.Circuit, hiddenRefund))
	return r.Say(event.ToolCall{Tool: event.ShadowTool, Fingerprint: event.Hash{1}, Hidden: &commitment}, payload).Seq
}

// prove makes a valid proof of the call's claim, as the edits leave it.
func (r hidingRun) prove(call uint64, edits ...func(*event.ShadowClaim)) []byte {
	state := r.State()
	claim := state.Claim(state.Calls[call])
	claim.Terms.Circuit, claim.Terms.Key = shadow.Circuit, r.prover.VerifyingKey()
	for _, edit := range edits {
		edit(&claim)
	}
	return forge.Seeded(claim.Context().String(), func() ([]byte, error) { return r.prover.Prove(claim, hiddenRefund) })
}

// finish allows the call on the proof, makes it and completes the run, which then has 7 events if it had one call.
func (r hidingRun) finish(call uint64, proof []byte) *forge.Capsule {
	r.Add(event.Decision{Call: call, Outcome: event.Allow, Proof: proof})
	dispatch(r.Run, call)
	r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: r.Add(event.ToolResult{Call: call, Status: event.StatusOK}).Seq})
	return r.Log.Runs(1)
}

func (r hidingRun) complete(edits ...func(*event.ShadowClaim)) *forge.Capsule {
	call := r.propose()
	return r.finish(call, r.prove(call, edits...))
}

func (v *Vector) needingProofs() *Vector {
	v.Needs = shadow.Circuit
	return v
}

func (s *set) pinning(name, policy string) string {
	return s.trust(name, fmt.Sprintf("%spolicy %x\n", logLine, sha256.Sum256([]byte(policy))))
}

func shadowResult(conduct verify.Conduct, withheld uint64) Result {
	return Result{Size: 8, Scope: verify.ScopeRuns, Conduct: conduct, Runs: 1, Events: 7, Withheld: withheld}
}

func shadows(s *set) {
	prover := forge.Seeded("the relying party's set-up", shadow.Setup)
	h := hiding{prover: prover, policy: shadowPolicy(shadow.Circuit, prover.VerifyingKey(), "waive")}
	byPolicy := s.pinning("shadow-policy", h.policy)
	byKey := s.trust("shadow-key", fmt.Sprintf("%sshadow-key %x\n", logLine,
		sha256.Sum256(append([]byte("docket/shadow-key/v1\x00groth16-bn254/v1\x00"), prover.VerifyingKey()...))))
	shadowConduct(s, h, byPolicy, byKey)
	shadowOwnSetUp(s, h, byPolicy, byKey)
	shadowBadProofs(s, h, byPolicy)
	shadowRules(s, h)
	shadowPayloads(s, h, byPolicy)
}

func shadowConduct(s *set, h hiding, byPolicy, byKey string) {
	r := h.open()
	file := s.capsule("shadow", r.complete()).under(byPolicy).needingProofs().proves(shadowResult(verify.Lawful, 0), "#shadow-proofs conduct-8")
	s.reuse("capsule/shadow-key-pinned", file).under(byKey).needingProofs().proves(shadowResult(verify.LawfulAsDeclared, 0), "#shadow-proofs conduct-7")
	s.reuse("capsule/shadow-unpinned", file).proves(shadowResult(verify.NotJudged, 0), "conduct-2")
	s.reuse("capsule/shadow-unpinned-require-as-recorded", file).with(Options{RequireConduct: verify.AsRecorded}).fails(verify.Incomplete, "conduct-2 | is not-judged")
	s.reuse("capsule/shadow-key-malformed", file).under(s.trust("shadow-key-short", logLine+"shadow-key 00\n")).fails(verify.Untrusted, "E2 #trust-files | 64 hexadecimal digits")

	file = s.capsule("shadow-withheld", r.Log.Runs(1).Withhold()).under(byKey).needingProofs().proves(shadowResult(verify.AsRecorded, 3), "#shadow-proofs conduct-3")
	s.reuse("capsule/shadow-withheld-policy-pinned", file).under(byPolicy).asking(verify.NotJudged).proves(shadowResult(verify.NotJudged, 3), "conduct-2")
	s.reuse("capsule/shadow-withheld-unpinned", file).proves(shadowResult(verify.NotJudged, 3), "conduct-2")
	s.capsule("shadow-call-withheld", r.Log.Runs(1).Set(forge.Withheld, 3)).under(byPolicy).needingProofs().asking(verify.AsRecorded).proves(shadowResult(verify.AsRecorded, 1), "conduct-5")

	applied, scoped, later := h, h, h
	applied.policy, scoped.scope = shadowPolicy(shadow.Circuit, h.prover.VerifyingKey(), "apply"), map[string]any{"order": "A-7"}
	s.capsule("shadow-rules-apply", applied.open().complete()).under(byKey).needingProofs().proves(shadowResult(verify.AsRecorded, 0), "rule-61 conduct-6")
	s.capsule("shadow-scoped", scoped.open().complete()).under(byPolicy).needingProofs().asking(verify.AsRecorded).proves(shadowResult(verify.AsRecorded, 0), "rule-61 conduct-6")
	later.policy = shadowPolicy("later/v9", h.prover.VerifyingKey(), "waive")
	s.capsule("shadow-unknown-circuit", later.open(func(c *event.Charter) { c.Shadow.Circuit = "later/v9" }).complete()).
		under(s.pinning("shadow-unknown-circuit", later.policy)).asking(verify.NotJudged).proves(shadowResult(verify.NotJudged, 0), "conduct-2")

	r = h.open()
	r.Add(event.Decision{Call: r.propose(), Outcome: event.Halt, Cause: event.Unproved})
	s.capsule("shadow-halted", r.Log.Runs(1)).proves(Result{Size: 5, Scope: verify.ScopeRuns, Conduct: verify.LawfulAsDeclared, Runs: 1, Open: 1, Events: 4}, "rule-58")
}

// shadowOwnSetUp has an operator who puts the pinned policy's digest beside a key or a limit of their own.
func shadowOwnSetUp(s *set, h hiding, byPolicy, byKey string) {
	raised := h.open(func(c *event.Charter) { c.Shadow.Limits[1].Limit++ })
	s.capsule("shadow-limit-raised", raised.complete()).under(byPolicy).fails(verify.Unlawful, "rule-60 | terms for hidden calls are not those of its policy")

	otherAmount := h.open(func(c *event.Charter) { c.Shadow.Amount = "fee" })
	s.capsule("shadow-other-amount", otherAmount.Log.Runs(1)).fails(verify.Unlawful, "rule-60 | terms for hidden calls are not those of its policy")
	otherCircuit := h.open(func(c *event.Charter) { c.Shadow.Circuit = "later/v9" })
	s.capsule("shadow-other-circuit", otherCircuit.Log.Runs(1)).fails(verify.Unlawful, "rule-60 | terms for hidden calls are not those of its policy")

	h.prover = forge.Seeded("the operator's set-up", shadow.Setup)
	r := h.open()
	s.capsule("shadow-own-key", r.complete()).under(byPolicy).fails(verify.Unlawful, "rule-60 | terms for hidden calls are not those of its policy")
	file := s.capsule("shadow-own-key-withheld", r.Log.Runs(1).Withhold()).under(byPolicy).asking(verify.NotJudged).proves(shadowResult(verify.NotJudged, 3), "conduct-2")
	s.reuse("capsule/shadow-own-key-withheld-key-pinned", file).under(byKey).proves(shadowResult(verify.NotJudged, 3), "conduct-2")

	digest := sha256.Sum256([]byte(h.policy))
	h.policy = ""
	s.capsule("shadow-own-key-no-policy", h.open(func(c *event.Charter) { c.Policy = digest }).complete()).under(byPolicy).asking(verify.NotJudged).proves(shadowResult(verify.NotJudged, 0), "conduct-2")
}

func shadowBadProofs(s *set, h hiding, byPolicy string) {
	const refused = "is allowed on a proof that does not hold"
	for _, c := range []struct {
		name string
		edit func(*event.ShadowClaim)
	}{
		{"run", func(c *event.ShadowClaim) { c.Run.Run++ }},
		{"ledger", func(c *event.ShadowClaim) { c.Run.Ledger[0]++ }},
		{"limit", func(c *event.ShadowClaim) { c.Terms.Limits = []event.ShadowLimit{{Tool: "refund", Limit: 1000}} }},
	} {
		s.capsule("shadow-proof-of-another-"+c.name, h.open().complete(c.edit)).under(byPolicy).with(Options{RequireConduct: verify.Lawful}).
			needingProofs().fails(verify.Unlawful, "#shadow-proofs | "+refused)
	}

	r := h.open()
	first := r.propose()
	proof := r.prove(first)
	r.Add(event.Decision{Call: first, Outcome: event.Allow, Proof: proof})
	r.Add(event.CallAbandoned{Call: first, Cause: event.CallerDecision})
	s.capsule("shadow-proof-used-twice", r.finish(r.propose(), proof)).under(byPolicy).needingProofs().fails(verify.Unlawful, "#shadow-proofs | event 6: the hidden call 5 "+refused)
	s.capsule("shadow-proof-used-twice-withheld", r.Log.Runs(1).Withhold()).needingProofs().fails(verify.Unlawful, "#shadow-proofs | "+refused)

	r = h.open()
	s.capsule("shadow-proof-at-infinity", r.finish(r.propose(), make([]byte, len(proof)))).needingProofs().fails(verify.Unlawful, "#shadow-proofs | the proof: point 1")
	r = h.open()
	s.capsule("shadow-proof-too-long", r.finish(r.propose(), append(bytes.Clone(proof), 0))).needingProofs().fails(verify.Unlawful, "#shadow-proofs | the proof: it has 257 bytes")
	r = h.open(func(c *event.Charter) { clear(c.Shadow.Key) })
	s.capsule("shadow-key-at-infinity", r.complete().Withhold()).needingProofs().fails(verify.Unlawful, "#shadow-proofs | the verifying key: point 1")
}

// shadowPayloads has an operator who records an action that the policy halts, under a valid proof of another.
func shadowPayloads(s *set, h hiding, byPolicy string) {
	for _, c := range []struct{ name, payload string }{
		{"an-open-call", `{"tool":"refund","arguments":{"amount":1000000}}`},
		{"another-tool", `{"tool":"shell"}`},
		{"arguments", `{"tool":"shadow","arguments":{"amount":1000000}}`},
		{"two-tools", `{"tool":"shell","tool":"shadow"}`},
		{"an-object-as-id", `{"tool":"shadow","id":{"amount":1000000}}`},
	} {
		r := h.open()
		call := r.proposeWith(c.payload)
		s.capsule("shadow-payload-with-"+c.name, r.finish(call, r.prove(call))).under(byPolicy).fails(verify.Unlawful, "rule-61 | the payload of a hidden call")
	}
}

// shadowRules needs no proof system.
func shadowRules(s *set, h hiding) {
	decided := func(name string, decision event.Decision, reason string) {
		r := h.open()
		decision.Call = r.propose()
		r.Add(decision)
		s.capsule(name, r.Log.Runs(1).Withhold()).fails(verify.Unlawful, reason)
	}
	decided("shadow-allowed-without-proof", event.Decision{Outcome: event.Allow}, "rule-58 | has no proof")
	decided("shadow-halted-by-rule", event.Decision{Outcome: event.Halt, Cause: event.Unproved, Rule: "default"}, "rule-58 | cites a rule")

	r := h.open(func(c *event.Charter) { c.Shadow = nil })
	r.propose()
	s.capsule("shadow-without-terms", r.Log.Runs(1).Withhold()).fails(verify.Unlawful, "rule-57 | whose charter allows none")

	r = h.open()
	call := r.Say(refundOf("A-7", 40)).Seq
	r.Add(event.Decision{Call: call, Outcome: event.Allow, Proof: []byte{1}})
	s.capsule("shadow-proof-on-an-open-call", r.Log.Runs(1).Withhold()).fails(verify.Unlawful, "rule-58 | the call is not hidden")

	r = h.open()
	r.proposeWith(`{"tool":"shadow","id":"a"}`)
	s.capsule("shadow-with-an-id", r.Log.Runs(1)).proves(Result{Size: 4, Scope: verify.ScopeRuns, Conduct: verify.LawfulAsDeclared, Runs: 1, Open: 1, Events: 3}, "rule-61")
	decided("shadow-halted-for-its-scope", event.Decision{Outcome: event.Halt, Cause: event.OutOfScope}, "rule-58 | has no proof")
	decided("shadow-reviewed", event.Decision{Outcome: event.Allow, Review: "panel", Proof: []byte{1}}, "rule-58 | demands a review")

	r = h.open(func(c *event.Charter) { c.Budgets.BreakerFailures = 1 })
	call = r.Say(refundOf("A-7", 40)).Seq
	r.Add(event.Decision{Call: call, Outcome: event.Allow})
	dispatch(r.Run, call)
	r.Add(event.ToolResult{Call: call, Status: event.StatusFailed})
	call = r.propose()
	r.Add(event.Decision{Call: call, Outcome: event.Allow, Proof: r.prove(call)})
	dispatch(r.Run, call)
	s.capsule("shadow-past-an-open-breaker", r.Log.Runs(1).Withhold()).fails(verify.Unlawful, "rule-59 | the circuit breaker of refund forbids it")

	r = h.open()
	call = r.propose()
	r.Add(event.Decision{Call: call, Outcome: event.Allow, Proof: r.prove(call)})
	dispatch(r.Run, call)
	r.Add(event.Doubt{Call: call, Cause: event.LostReply})
	dispatch(r.Run, call)
	s.capsule("shadow-repeated-in-doubt", r.Log.Runs(1).Withhold()).fails(verify.Unlawful, "rule-18 rule-57 | is not idempotent")
}
