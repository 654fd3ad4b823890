package cases

import (
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

func (r refunds) paid() refunds {
	r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: r.execute(r.allow(r.propose(40)))})
	return r
}

func demands(s *set) {
	pinned := s.refundTrust()
	inBothVersions(func(version uint64, v string) {
		l := refundsIn(logOf(version)).paid().Log
		s.plan("pinned"+v, l.All()).under(pinned).reaches(verify.Lawful, "D3")
		file := s.plan("pinned-and-withheld"+v, l.All().Withhold()).under(pinned).with(Options{RequireConduct: verify.AsRecorded}).reaches(verify.AsRecorded, "D3")
		s.reuse("capsule/pinned-and-withheld-by-default"+v, file).under(pinned).with(Options{AllowErased: true}).fails(verify.Incomplete, "D3 | a pinned policy demands lawful")

		l.Ledger.Add(event.Erasure{Run: 1, LastSeq: 6})
		erased := func() *forge.Capsule { return l.All().Set(forge.Erased, 1, 2, 3, 6) }
		file = s.plan("pinned-and-erased"+v, erased()).under(pinned).with(Options{AllowErased: true}).reaches(verify.AsRecorded, "D3")
		s.reuse("capsule/pinned-and-erased-by-default"+v, file).under(pinned).fails(verify.Incomplete, "D3 | --allow-erased")
		s.reuse("capsule/erased-and-not-pinned"+v, file).with(Options{AllowErased: true, RequireConduct: verify.Lawful}).fails(verify.Incomplete, "D3 | is as-recorded")
		s.capsule("pinned-erased-and-withheld"+v, erased().Set(forge.Withheld, 3)).under(pinned).with(Options{AllowErased: true}).
			fails(verify.Incomplete, "D3 | withheld")

		l = oneRunIn(refundsIn(logOf(version)).paid().Log)
		file = s.plan("pinned-and-observed"+v, l.All()).under(pinned).with(Options{RequireConduct: verify.NotJudged}).reaches(verify.NotJudged, "D3")
		s.reuse("capsule/pinned-and-observed-by-default"+v, file).under(pinned).with(Options{AllowErased: true}).fails(verify.Incomplete, "D3 | it was observed")
	})
	outranked(s, pinned)
	everyBreach(s, pinned)
}

// outranked has one breach beside each demand that is not met.
func outranked(s *set, pinned string) {
	r := refundsIn(logOf(2))
	r.allow(r.propose(5000))
	l := oneRunIn(r.Log)
	file := s.capsule("breach-and-observed", l.Runs(1, 5)).under(pinned).fails(verify.Unlawful, "#demands | the run's policy gives halt")
	for i, options := range []Options{
		{RequireConduct: verify.Lawful}, {RequireAll: true}, {RequireSealed: true}, {RequireKey: verify.TPMProved},
		{Entry: s.file("data/entry/any", []byte("an entry"))}, {From: s.earlier(oneRunIn(logOf(2)), "of-another-size", 1)},
	} {
		s.reuse(fmt.Sprint("capsule/breach-under-demand-", i+1), file).under(pinned).with(options).fails(verify.Unlawful, "#demands | the run's policy gives halt")
	}
	r.Add(event.RunSealed{End: event.Failed, Reason: event.CallerDecision})
	s.capsule("breach-and-compact", l.Compact(1)).under(pinned).fails(verify.Unlawful, "C23 | the run's policy gives halt")
	other := playIn(l, nil)
	s.capsule("breach-and-another-policy", l.All()).under(pinned).fails(verify.Unlawful, "C17 | the run's policy gives halt")
	other.Add(event.Dispatch{Call: 9})
	s.capsule("breach-under-another-policy", l.Runs(other.ID)).under(pinned).fails(verify.Untrusted, "C17 | does not pin")
}

func everyBreach(s *set, pinned string) {
	first := refundsIn(logOf(2))
	l := first.Log
	first.allow(first.propose(5000))
	misjudged := last(l)
	call := first.halt(first.propose(6000))
	undecided := first.Add(event.Dispatch{Call: call, Attempt: 1})
	first.Say(event.ToolResult{Call: call, Status: event.StatusOK}, "refunded")
	first.halt(first.propose(7000))
	refundsIn(l).paid()
	confessed := refundsIn(l).Say(event.Custom{Name: event.UngovernedCall}, "{}")
	s.capsule("every-breach", l.All()).under(pinned).breaking(misjudged, undecided, confessed).fails(verify.Unlawful, "#breaches | and 2 more breaches")
}

// cancelled is a run of refunds that is sealed while call 2 is under way.
func cancelled(l *forge.Log) refunds {
	r := refundsIn(l)
	call := r.allow(r.propose(40))
	dispatch(r.Run, call)
	r.Add(event.RunSealed{End: event.Cancelled, Reason: event.CallerDecision, InDoubt: []uint64{call}})
	return r
}

// continuing opens an observed run that names a call of run 1, and gives it events.
func continuing(l *forge.Log, call int, bodies ...event.Body) *forge.Log {
	opening := l.Opening(nil)
	opening.Continues = 1
	r := l.OpenAs(opening, event.Heading{Details: fmt.Appendf(nil, `{"late_result_of_call":%d}`, call)})
	for _, body := range bodies {
		r.Add(body)
	}
	return l
}

func lateResults(s *set) {
	const covers = "#late-results"
	pinned, result, sandbox := s.refundTrust(), event.ToolResult{Status: event.StatusOK}, event.SandboxRun{Outcome: event.SandboxOK}
	inBothVersions(func(version uint64, v string) {
		l := continuing(cancelled(logOf(version)).Log, 2, sandbox, result, seal)
		s.plan("late-result"+v, l.All()).under(pinned).reaches(verify.Lawful, covers)
		s.plan("late-result-as-declared"+v, l.All()).reaches(verify.LawfulAsDeclared, covers)
		s.plan("late-result-alone"+v, l.Runs(7)).reaches(verify.NotJudged, covers)
		s.plan("late-result-of-no-named-call"+v, l.All().Set(forge.Withheld, 7)).reaches(verify.AsRecorded, covers)
	})
	open := refundsIn(logOf(2))
	dispatch(open.Run, open.allow(open.propose(40)))
	parent := func() *forge.Log { return cancelled(logOf(2)).Log }
	for _, c := range []struct {
		name string
		log  *forge.Log
	}{
		{"of-another-call", continuing(parent(), 3, result, seal)},
		{"with-two-outcomes", continuing(parent(), 2, result, result, seal)},
		{"with-a-call", continuing(parent(), 2, event.ToolCall{}, result, seal)},
		{"with-a-message", continuing(parent(), 2, result, message, seal)},
		{"with-a-sandbox-after-it", continuing(parent(), 2, result, sandbox, seal)},
		{"that-is-empty", continuing(parent(), 2, seal)},
		{"that-is-open", continuing(parent(), 2, result)},
		{"twice", continuing(continuing(parent(), 2, result, seal), 2, result, seal)},
		{"of-a-finished-call", continuing(refundsIn(logOf(2)).paid().Log, 2, result, seal)},
		{"of-an-open-run", continuing(open.Log, 2, result, seal)},
	} {
		s.capsule("no-late-result-"+c.name, c.log.All()).under(pinned).fails(verify.Incomplete, covers+" | is not-judged")
	}
}
