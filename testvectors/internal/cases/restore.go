package cases

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

func restores(s *set) {
	lawful := func(name string, r watched, warnings ...verify.WarningCode) {
		s.capsule(name, r.Log.Runs(1)).warns(warnings...).proves(Result{
			Size: r.Log.Size(), Scope: verify.ScopeRuns, Conduct: verify.LawfulAsDeclared, Runs: 1, Events: r.State().Events,
		}, "rule-62")
	}
	// The charter of these runs asks for no pause.
	r := watched{openRefunds()}
	call := r.allow(r.propose(40))
	size := r.Log.Size()
	r.Add(event.RunRestored{})
	r.Log.Ledger.Add(event.LedgerRestored{Size: size, InDoubt: true})
	r.Add(r.lifting(approver))
	r.Log.Ledger.Say(event.RestoreSettled{}, "the bank shows no other refund")
	r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: r.execute(call)})
	lawful("restored", r)
	s.capsule("restored-with-run-0", r.Log.Runs(0, 1)).warns(verify.WarnRestored).proves(Result{
		Size: r.Log.Size(), Scope: verify.ScopeRuns, Conduct: verify.LawfulAsDeclared, Runs: 1, Events: r.State().Events,
	}, "rule-62")

	r = openWatched(event.Stop)
	r.Add(r.deletes("/srv/books"))
	r.Add(event.RunRestored{})
	r.Add(event.RunSealed{End: event.Stopped, Reason: event.Finding})
	lawful("restored-after-a-stop", r, verify.WarnActivity)

	r = watched{openRefunds()}
	r.Add(event.RunRestored{})
	r.refund()
	s.capsule("unlawful-dispatch-after-a-restore", r.Log.Runs(1)).fails(verify.Unlawful, "rule-43 rule-62 | has the run paused")

	r = watched{openRefunds()}
	r.Add(event.RunRestored{})
	r.Add(r.lifting(forge.Person("operator")))
	s.capsule("unlawful-restore-lifted-by-a-stranger", r.Log.Runs(1)).fails(verify.Unlawful, "rule-12 rule-44 | not one of the run's approvers")

	r = watched{openRefunds()}
	r.Add(event.RunRestored{})
	ruling := r.lifting(approver)
	ruling.Call = r.Add(event.RunRestored{}).Seq
	r.Add(ruling)
	s.capsule("unlawful-restore-lifted-by-an-earlier-signature", r.Log.Runs(1)).fails(verify.Unlawful, "rule-12 rule-62 | not the answer of")
}
