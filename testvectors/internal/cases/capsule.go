package cases

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

var (
	provesAlpha = Result{Size: 12, Scope: verify.ScopeRuns, Runs: 1, Events: 5}
	provesAll   = Result{Size: 12, Scope: verify.ScopeAll, Runs: 3, Open: 1, Events: 10}
)

// forms are the honest capsules, and the demands that they do not meet.
func forms(s *set) {
	l := busy()
	one := s.capsule("one-run", l.Runs(alpha)).with(Options{RequireSealed: true}).proves(provesAlpha, "#capsules #hashes-and-labels")
	s.capsule("two-runs", l.Runs(alpha, beta)).proves(Result{Size: 12, Scope: verify.ScopeRuns, Runs: 2, Events: 8}, "#capsules")
	all := s.capsule("all", l.All()).with(Options{RequireAll: true}).proves(provesAll, "#capsules C2")
	some := s.capsule("range", l.Range(2, 9)).warns(verify.WarnRunsNotShown).proves(Result{Size: 12, Scope: verify.ScopeRange, Runs: 1, Events: 3}, "#capsules C6")
	s.plan("two-names", named(`{"name":"alpha","Name":"beta"}`).All()).reaches(verify.NotJudged, "#payloads")
	s.plan("name-twice", named(`{"name":"alpha","name":"beta\ud800"}`).All()).reaches(verify.NotJudged, "#payloads")
	s.plan("name-in-another-case", named(`{"NAME":"alpha"}`).All()).reaches(verify.NotJudged, "#payloads")
	s.capsule("withheld", l.Runs(alpha).Withhold()).proves(Result{Size: 12, Scope: verify.ScopeRuns, Runs: 1, Events: 5, Withheld: 4}, "#events")
	open := s.capsule("open-run", l.Runs(gamma)).proves(Result{Size: 12, Scope: verify.ScopeRuns, Runs: 1, Open: 1, Events: 2}, "#capsules")
	compact := s.capsule("compact", l.Compact(alpha)).with(Options{AllowCompact: true}).proves(provesAlpha, "C3 C23")
	s.capsule("ecdsa", fill(forge.NewLog(ecdsaKey, "salts")).Runs(alpha)).under(s.ecdsaTrust()).proves(provesAlpha, "#checkpoints")

	s.reuse("capsule/compact-not-allowed", compact).fails(verify.Incomplete, "C23 | --allow-compact")
	s.reuse("capsule/runs-require-all", one).with(Options{RequireAll: true}).fails(verify.Incomplete, "D1 | does not cover the whole log")
	s.reuse("capsule/range-require-all", some).with(Options{RequireAll: true}).warns(verify.WarnRunsNotShown).fails(verify.Incomplete, "D1 | does not cover the whole log")
	s.reuse("capsule/open-run-require-sealed", open).with(Options{RequireSealed: true}).fails(verify.Incomplete, "D2 | run 10 has not ended")
	s.reuse("capsule/observed-require-conduct", all).with(Options{RequireConduct: verify.AsRecorded}).fails(verify.Incomplete, "conduct-1 | is not-judged")
	s.reuse("capsule/with-an-entry", all).with(Options{Entry: s.entry(l, 4)}).fails(verify.Incomplete, "D4 | does not prove the entry")
	s.reuse("capsule/no-trust-file", all).under("").fails(verify.Untrusted, "E2 | no trust file")
}

// histories hold capsules against a checkpoint that the auditor kept.
func histories(s *set) {
	l, fork := busy(), otherHistory()
	from5 := Options{From: s.earlier(l, "size-5", 5)}
	proof := s.capsule("from", l.Runs(gamma).With(func(c *forge.Capsule) { c.Stop = 5 })).with(from5).
		proves(Result{Size: 12, Scope: verify.ScopeRuns, Runs: 1, Open: 1, Events: 2}, "F3 F4")
	s.capsule("all-from", l.All()).with(from5).proves(provesAll, "F3 F4")
	s.capsule("from-without-proof", l.Runs(gamma)).with(from5).fails(verify.Incomplete, "F3 | no proof that it extends")
	s.reuse("capsule/from-another-history", proof).with(Options{From: s.earlier(fork, "fork-5", 5)}).fails(verify.Tampered, "F4 | two histories")
	s.reuse("capsule/from-an-untrusted-key", proof).with(Options{From: s.earlier(fill(forge.NewLog(strangerKey, "salts")), "stranger-5", 5)}).
		fails(verify.Untrusted, "E4 | the earlier checkpoint")

	kept := Options{From: s.earlier(l, "size-12", 12)}
	l.Events = l.Events[:6]
	s.capsule("rolled-back", l.All()).with(kept).fails(verify.Incomplete, "F2 | already had 12")
}

func erasures(s *set) {
	erased := func(spans ...event.Erasure) *forge.Capsule {
		l := busy()
		for _, span := range spans {
			l.Ledger.Say(span, "The customer asked.")
		}
		return l.Runs(alpha).Set(forge.Erased, 2, 4)
	}
	const unproved = "its payload is said to be erased"
	both := event.Erasure{Run: alpha, FirstSeq: 1, LastSeq: 2}
	first, second := event.Erasure{Run: alpha, FirstSeq: 1, LastSeq: 1}, event.Erasure{Run: alpha, FirstSeq: 2, LastSeq: 4}
	s.capsule("erased", erased(both)).proves(Result{Size: 13, Scope: verify.ScopeRuns, Runs: 1, Events: 5, Erased: 2}, "C21")
	s.capsule("erased-in-two-steps", erased(second, first)).proves(Result{Size: 14, Scope: verify.ScopeRuns, Runs: 1, Events: 5, Erased: 2}, "C21")
	s.capsule("erased-without-proof", erased()).fails(verify.Incomplete, "C21 | run 1, event 1: "+unproved)
	s.capsule("erased-beyond-proof", erased(first)).fails(verify.Incomplete, "C21 | run 1, event 2: "+unproved)
	s.capsule("erased-with-another-runs-proof", erased(event.Erasure{Run: beta, LastSeq: 2}).Set(forge.Withheld, 12)).
		fails(verify.Incomplete, "C21 | run 1, event 1: "+unproved)
	s.capsule("erased-what-never-was", busy().Runs(alpha).Set(forge.Erased, 7)).fails(verify.Tampered, "C12 | commits to none")
	s.capsule("erased-between-two-proofs", erased(event.Erasure{Run: alpha, LastSeq: 1}, event.Erasure{Run: alpha, FirstSeq: 3, LastSeq: 4})).
		fails(verify.Incomplete, "C21 | run 1, event 2: "+unproved)
	s.capsule("erased-wholly-in-advance", oneRun(func(r *forge.Run) {
		r.Log.Ledger.Add(event.Erasure{Run: r.ID, FirstSeq: 1, LastSeq: 1})
		r.Say(message, "Written after the erasure.")
	}).All().Set(forge.Erased, 3)).fails(verify.Incomplete, "C21 | run 1, event 1: "+unproved)
	s.capsule("erased-in-advance", oneRun(func(r *forge.Run) {
		r.Log.Ledger.Add(event.Erasure{Run: r.ID, LastSeq: 100})
		r.Say(message, "Written after the erasure.")
	}).All().Set(forge.Erased, 3)).fails(verify.Incomplete, "C21 | run 1, event 1: "+unproved)
}

// named returns a log whose one run has that heading.
func named(heading string) *forge.Log {
	l := newLog()
	(&forge.Run{Log: l, ID: l.Size()}).Say(l.Opening(nil), heading)
	return l
}
