package cases

import (
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

func versions(s *set) {
	l := newLog()
	old := l.Open("old")
	l.Upgrade()
	l.Open("new").Add(seal)
	old.Add(seal)
	s.plan("upgraded", l.All()).reaches(verify.NotJudged, "L1 #versions")
	s.plan("upgraded-one-run", l.Runs(old.ID)).reaches(verify.NotJudged, "C28")
	s.capsule("upgrade-as-a-leaf", l.Runs(old.ID, 3).Set(forge.LeafOnly, 2)).fails(verify.Incomplete, "C28 | version 2 demands all")

	l.Rules = 1
	l.Open("as if nothing had changed")
	s.capsule("version-1-after-the-upgrade", l.All()).breaking(last(l)).fails(verify.Unlawful, "L1 | opens under version 1")
	l = logOf(2)
	l.Rules = 1
	l.Open("alpha")
	s.capsule("version-1-in-a-ledger-of-version-2", l.All()).fails(verify.Unlawful, "L1 | opens under version 1")
	l = newLog()
	l.Rules = 2
	l.Open("new")
	l.Rules = 1
	l.Open("old")
	s.capsule("version-1-after-a-run-of-version-2", l.All()).fails(verify.Unlawful, "L1 | opens under version 1")

	l = logOf(2)
	l.Open("alpha").Add(seal)
	l.Ledger.Add(event.Hold{Run: 1})
	l.Ledger.Add(event.LedgerRestarted{})
	s.capsule("run-0-with-a-gap", l.Runs(1).Set(forge.Skipped, 3)).fails(verify.Incomplete, "C28 | version 2 demands all")
	s.plan("run-0-cut-short-by-a-skip", l.Runs(1).Set(forge.Skipped, 3, 4)).reaches(verify.NotJudged, "C28")

	s.capsule("ledger-of-version-3", oneRunIn(logOf(3)).All()).fails(verify.Unreadable, "C16 | version 3 of the rules")
	l = busy()
	l.Ledger.Add(event.LedgerUpgraded{Rules: 3})
	s.capsule("upgrade-to-version-3", l.All()).fails(verify.Unreadable, "C16 | version 3 of the rules")
	l = busy()
	l.Ledger.Edited(event.LedgerUpgraded{Rules: 2}, func(e *forge.Envelope) { e.Attributes[1] = []byte{1} })
	s.capsule("upgrade-to-version-1", l.All()).fails(verify.Unreadable, "cddl-ledger_upgraded | ledger_upgraded")
}

func oneRunIn(l *forge.Log) *forge.Log {
	l.Open("alpha").Add(seal)
	return l
}

// backdated has a run that opens so long before the event ahead of it in the log.
func backdated(l *forge.Log, by time.Duration) *forge.Log {
	l.Now = l.Now.Add(100 * 24 * time.Hour)
	l.Now = last(oneRunIn(l)).Time.Add(-by)
	l.Open("beta")
	return l
}

func clocks(s *set) {
	const over = event.ClockSkew + time.Microsecond
	s.plan("backdated-v1", backdated(logOf(1), over).All()).warns(verify.WarnClock).reaches(verify.NotJudged, "warning-clock")
	s.plan("backdated-by-the-skew-v1", backdated(logOf(1), event.ClockSkew).All()).reaches(verify.NotJudged, "warning-clock")
	s.plan("backdated-by-the-skew-v2", backdated(logOf(2), event.ClockSkew).All()).reaches(verify.NotJudged, "L2")
	l := backdated(logOf(2), over)
	s.capsule("backdated-v2", l.All()).breaking(last(l)).fails(verify.Unlawful, "L2 | before that of an earlier event")

	l = backdated(logOf(2), 20*time.Second)
	l.Now = last(l).Time.Add(-20 * time.Second)
	l.Open("gamma")
	s.capsule("backdated-step-by-step", l.All()).breaking(last(l)).fails(verify.Unlawful, "L2 | 40s before")

	l = newLog()
	old := l.Open("old")
	l.Now = l.Now.Add(time.Hour)
	l.Upgrade()
	l.Now = l.Now.Add(-time.Minute)
	old.Add(seal)
	s.capsule("version-1-run-backdated-after-the-upgrade", l.All()).fails(verify.Unlawful, "L2 | before that of an earlier event")

	l = backdated(logOf(2), 0)
	l.Now = l.Now.Add(-time.Hour)
	l.Upgrade()
	l.Open("gamma")
	s.capsule("backdated-by-a-second-upgrade", l.All()).fails(verify.Unlawful, "L2 | before that of an earlier event")
}

// erasedAfter is a sealed run 1 whose opening is erased once run 0 has said all that.
func erasedAfter(version uint64, wait time.Duration, said ...event.Body) *forge.Log {
	l := oneRunIn(logOf(version))
	for _, body := range said {
		l.Ledger.Add(body)
	}
	l.Now = l.Events[2].Time.Add(max(wait, time.Minute))
	l.Ledger.Add(event.Erasure{Run: 1, LastSeq: 1})
	return l
}

func custodies(s *set) {
	hold, release, day := event.Hold{Run: 1}, event.HoldReleased{Run: 1}, event.Retention{Period: 24 * 3600e6}
	inBothVersions(func(version uint64, v string) {
		whole := func(wait time.Duration, said ...event.Body) *forge.Capsule {
			return erasedAfter(version, wait, said...).All().Set(forge.Erased, 1)
		}
		s.capsule("erased-under-a-hold"+v, whole(0, hold)).fails(verify.Unlawful, "L3 | under a legal hold")
		s.capsule("erased-under-a-second-hold"+v, whole(0, hold, release, hold)).fails(verify.Unlawful, "L3 | under a legal hold")
		s.plan("erased-after-a-release"+v, whole(0, hold, release)).reaches(verify.NotJudged, "L3")
		s.capsule("erased-within-retention"+v, whole(24*time.Hour-time.Microsecond, day)).fails(verify.Unlawful, "L4 | must be kept until")
		s.plan("erased-as-retention-ends"+v, whole(24*time.Hour, day)).reaches(verify.NotJudged, "L4")
		s.plan("erased-after-retention-was-lifted"+v, whole(0, day, event.Retention{})).reaches(verify.NotJudged, "L4")
	})
	l := erasedAfter(1, 0, hold, release)
	s.plan("erased-with-the-release-left-out", l.Runs(1).Set(forge.Withheld, 3).Set(forge.Erased, 1)).reaches(verify.NotJudged, "L3")
	l = erasedAfter(2, 0, hold)
	other := l.Open("beta")
	s.plan("another-run-erased-under-a-hold", l.Runs(other.ID)).warns(verify.WarnErasedUnderHold).reaches(verify.NotJudged, "warning-erased_under_hold")

	l = logOf(2)
	l.Ledger.Add(day)
	open := l.Open("alpha")
	l.Ledger.Add(event.Erasure{Run: open.ID})
	s.capsule("open-run-erased-within-retention", l.All()).breaking(last(l)).fails(verify.Unlawful, "L4 | must be kept until")
}

func settlements(s *set) {
	inBothVersions(func(version uint64, v string) {
		restored := func(inDoubt bool) *forge.Log {
			l := oneRunIn(logOf(version))
			l.Ledger.Add(event.LedgerRestored{Size: l.Size(), InDoubt: inDoubt})
			return l
		}
		all := Options{RequireAll: true}
		l := restored(true)
		file := s.plan("unsettled"+v, l.All()).warns(verify.WarnRestored).reaches(verify.NotJudged, "warning-restored")
		s.reuse("capsule/unsettled-require-all"+v, file).with(all).warns(verify.WarnRestored).fails(verify.Incomplete, "D1 | nobody has settled")
		l.Ledger.Add(event.RestoreSettled{})
		playIn(l, nil)
		s.plan("settled"+v, l.All().Withhold()).with(all).warns(verify.WarnRestored).reaches(verify.NotJudged, "D1 L5")
		s.plan("restored-without-doubt"+v, restored(false).All()).with(all).warns(verify.WarnRestored).reaches(verify.NotJudged, "D1")

		l = restored(true)
		playIn(l, nil)
		s.capsule("opened-while-unsettled"+v, l.All().Withhold()).warns(verify.WarnRestored).fails(verify.Unlawful, "L5 | is settled")

		p := playIn(logOf(version), nil)
		call := p.ready("pay")
		p.Log.Ledger.Add(event.LedgerRestored{Size: p.Log.Size(), InDoubt: true})
		p.dispatch(call)
		s.capsule("not-paused-by-a-restore"+v, p.Log.All().Withhold()).warns(verify.WarnRestored).fails(verify.Unlawful, "L6 | did not pause the run")
	})

	l := forge.Create(logKey, "salts", event.LedgerCreated{Rules: 2, Succeeds: &event.Succession{Loss: event.LossClock}})
	oneRunIn(l)
	p := playIn(l, nil)
	p.end(event.Failed, event.CallerDecision)
	result := Result{Size: l.Size(), Scope: verify.ScopeRuns, Conduct: verify.AsRecorded, Runs: 1, Events: 3, Withheld: 2, Succeeds: event.LossClock}
	s.capsule("successor-perhaps-settled-in-a-skip", l.Runs(p.ID).Withhold()).proves(result, "L5")
	l.Ledger.Add(event.RestoreSettled{})
	s.capsule("successor-settled-too-late", l.Runs(p.ID).Withhold()).fails(verify.Unlawful, "L5 | is settled")
}
