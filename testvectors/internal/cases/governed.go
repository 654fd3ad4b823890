package cases

import (
	"crypto/ed25519"
	"crypto/sha256"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

var (
	gateKey  = forge.Secret("gate")
	approver = forge.Person("approver")
)

func charter() *event.Charter {
	return &event.Charter{
		Policy:    sha256.Sum256([]byte("a policy")),
		GateKey:   ed25519.PublicKey(gateKey[ed25519.SeedSize:]),
		Approvers: []event.PersonKey{approver.PublicKey().Marshal()},
		Budgets:   event.Budgets{Steps: 5, ToolCalls: 5, ConsecutiveFailures: 3, Tokens: 1000, WallMicros: 60e6, BreakerFailures: 3},
		Tools:     []event.Tool{{Name: "refund", Risk: event.Write, Capabilities: []string{"payments"}}},
	}
}

// propose opens a governed run and proposes a refund, which is call 2.
func propose(l *forge.Log, charter *event.Charter) *forge.Run {
	r := l.OpenAs(l.Opening(charter), event.Heading{Name: "refund"})
	r.Say(event.FingerprintKey{}, "a key")
	r.Say(event.ToolCall{Tool: "refund", Fingerprint: event.Hash{1}}, `{"tool":"refund","arguments":{"order":7}}`)
	return r
}

func approve(r *forge.Run, call uint64, person ssh.Signer) {
	state := r.State()
	ruling := event.Ruling{Act: event.Approve, Call: call, Expires: r.Log.Now.Add(time.Hour).UnixMicro()}
	r.Add(forge.Must(ruling.Sign(state.Question(state.Calls[call]), person)))
}

func dispatch(r *forge.Run, call uint64) {
	state, now := r.State(), r.Log.Now
	token := event.Token{Grant: state.Grant(state.Calls[call]), Issued: now.UnixMicro(), Expires: now.Add(time.Minute).UnixMicro()}
	r.Add(event.Dispatch{Call: call, Attempt: token.Grant.Attempt, Token: forge.Must(token.Sign(gateKey))})
}

// governed holds runs whose payloads are withheld, so that their verdicts depend on no policy language.
func governed(s *set) {
	l := newLog()
	r := propose(l, charter())
	r.Add(event.Decision{Call: 2, Outcome: event.Escalate, Approvals: 1})
	approve(r, 2, approver)
	dispatch(r, 2)
	result := r.Say(event.ToolResult{Call: 2, Status: event.StatusOK}, "refunded")
	r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: result.Seq})
	kept := Result{Size: 9, Scope: verify.ScopeRuns, Conduct: verify.AsRecorded, Runs: 1, Events: 8, Withheld: 4}
	file := s.capsule("governed", l.Runs(1).Withhold()).with(Options{RequireConduct: verify.AsRecorded}).proves(kept, "conduct-3 #rulings #tokens")

	pin := func(person ssh.Signer) string {
		return "approver " + string(ssh.MarshalAuthorizedKey(person.PublicKey()))
	}
	pinned := s.trust("pinned", logLine+"policy "+charter().Policy.String()+"\n"+pin(approver))
	s.reuse("capsule/governed-pinned", file).under(pinned).asking(verify.AsRecorded).proves(kept, "C17 conduct-3")
	s.reuse("capsule/governed-withheld-require-lawful", file).under(pinned).with(Options{RequireConduct: verify.Lawful}).
		fails(verify.Incomplete, "conduct-3 | is as-recorded")
	s.reuse("capsule/governed-other-policy", file).under(s.trust("other-policy", logLine+"policy "+event.Hash{1}.String()+"\n")).
		fails(verify.Untrusted, "C17 | is under the policy")
	s.reuse("capsule/governed-other-approver", file).under(s.trust("other-approver", logLine+pin(forge.Person("somebody else")))).
		fails(verify.Untrusted, "C17 | names the approver")

	l = newLog()
	dispatch(propose(l, charter()), 2)
	s.capsule("dispatch-without-decision", l.Runs(1).Withhold()).fails(verify.Unlawful, "rule-18 | run 1, event 3: a dispatch of call 2, which has no decision")
	l.Open("beta")
	s.capsule("unlawful-and-incomplete", l.All().Withhold().Set(forge.LeafOnly, 5)).fails(verify.Incomplete, "C6 #verification | run 5 is in the log")

	l = newLog()
	r = propose(l, charter())
	r.Add(event.Decision{Call: 2, Outcome: event.Escalate, Approvals: 1})
	dispatch(r, 2)
	s.capsule("dispatch-without-approval", l.Runs(1).Withhold()).fails(verify.Unlawful, "rule-18 | lacks its approvals")
}
