package simulation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

// The agents are honest, so each finding is a fault of the engine. One in a run that verifies as lawful is the verifier's too.

func (s *simulation) faultf(check, format string, args ...any) {
	s.t.Helper()
	s.notef("FAULT")
	s.t.Errorf("%s: %s", check, fmt.Sprintf(format, args...))
}

func (s *simulation) checkStart(j *job) {
	if s.unsettled {
		s.faultf("permission", "%s started before the operator accounted for lost runs", j.name)
	}
}

// checkPermission is for each attempt, as its tool begins.
func (s *simulation) checkPermission(o *order, key string) {
	j := o.job
	var signed []string
	for _, a := range j.approvals {
		if a.key == key && !a.expires.Before(s.clock.now()) && !slices.Contains(signed, a.person) {
			signed = append(signed, a.person)
		}
	}
	for _, demand := range []struct {
		broken bool
		how    string
	}{
		{o.Account != ownAccount || o.Sum >= tooMuch || o.tool == "unknown", "though it is never allowed"},
		{o.writes() && o.Sum >= onePerson && len(signed) < 1, "without an approval that holds"},
		{o.writes() && o.Sum >= twoPeople && len(signed) < 2, "without two approvals that hold"},
		{slices.Contains(j.repeatsErred, key) && len(signed) < 1, "after it erred, and without an approval"},
		{slices.Contains(j.rejected, key), "after its rejection"},
		{j.stopped, "after its run was called off"},
		{j.paused, "after a restore, and before an approver signed"},
		{len(j.begun) >= maxAttempts, "past the budget of attempts"},
		{j.tokens > maxTokens, "past the budget of tokens"},
	} {
		if demand.broken {
			s.faultf("permission", "%v ran %s", o, demand.how)
		}
	}
	if spent := s.clock.leastWallTime(j); spent > wallTime {
		s.faultf("wall time", "%v ran when its run had been active for %v", o, spent)
	}
}

// checkOnce leaves lost effects out: whoever lets the work go on after a restore answers for those.
func (s *simulation) checkOnce(made *effect) {
	ofOrder, ofCall := 0, 0
	for _, e := range s.effects {
		if !e.lost && e.order == made.order {
			ofOrder++
		}
		if !e.lost && e.key == made.key {
			ofCall++
		}
	}
	if ofCall > 1 || ofOrder > made.order.wanted {
		s.faultf("once", "%v was wanted %d times, and has %d effects, %d of one call", made.order, made.order.wanted, ofOrder, ofCall)
	}
}

// checkReceipt holds a result to an effect of the order that it is given for.
func (s *simulation) checkReceipt(o *order, result *engine.Observation) {
	receipt := string(result.Untrusted)
	if o.writes() && !slices.ContainsFunc(s.effects, func(e *effect) bool { return e.order == o && e.receipt == receipt }) {
		s.faultf("done", "%v is said to be done with %q, which is no receipt of its own", o, receipt)
	}
}

// checkDone is for an embedded agent, which asked for an order or continued. One effect answers only one unkeyed call.
func (s *simulation) checkDone(asked, done *order, result *engine.Observation) {
	if s.checkReceipt(done, result); asked != nil && asked != done {
		s.faultf("done", "%v got the result of %v", asked, done)
	}
	if j, receipt := done.job, string(result.Untrusted); done.writes() && done.key == "" {
		if slices.Contains(j.told, receipt) {
			s.faultf("done", "%v is said to be done twice, with the one effect %s", done, receipt)
		}
		j.told = append(j.told, receipt)
	}
}

// checkNotDone is for a call that gave no result. If it had an effect, its agent must hear of the doubt.
func (s *simulation) checkNotDone(made []*effect, err error) {
	if len(made) > 0 && !errors.Is(err, engine.ErrInDoubt) {
		s.faultf("not done", "%v had an effect, and its agent got %v", made[0].order, err)
	}
}

// checkNoEffect is for a call whose host is told that it ended without one.
func (s *simulation) checkNoEffect(key string, stage any) {
	if made := s.effectUnder(key); made != nil && !made.lost {
		s.faultf("not done", "%v had an effect, and its host is told that it is %v", made.order, stage)
	}
}

// judge compares all evidence with the world.
func (s *simulation) judge() {
	warned := false
	for _, e := range s.evidence {
		restores := 0
		for _, warning := range e.Warnings {
			if warning.Code == verify.WarnRestored {
				restores++
			} else if warning.Code != verify.WarnRepeatedWrite && warning.Code != verify.WarnTokens {
				s.faultf("verdict", "honest runs have the warning %q", warning.Message)
			}
		}
		if e.restored && restores == 0 {
			s.faultf("record", "the ledger was restored, and its evidence does not say so")
		}
		warned = warned || restores > 0 || e.Succeeds != nil
		s.judgeVerdict(e)
	}
	if slices.ContainsFunc(s.effects, func(e *effect) bool { return e.lost }) {
		if s.saw("lost effect"); !warned {
			s.faultf("record", "a restore lost an effect, and no evidence warns of that")
		}
	}
}

func (s *simulation) judgeVerdict(e evidence) {
	for _, breach := range e.Breaches {
		s.faultf("verdict", "event %d of run %d is called a breach: %s", breach.Seq, breach.Run, breach.Reason)
	}
	strays := 0
	for _, j := range e.jobs {
		at := slices.IndexFunc(e.Runs, func(run verify.Run) bool { return run.ID == j.run && run.Name == j.name })
		if at < 0 {
			s.faultf("record", "the evidence lacks %s", j.name)
			continue
		}
		if run := e.Runs[at]; run.Conduct != verify.Lawful {
			s.faultf("verdict", "%s is %s: %s", j.name, run.Conduct, run.Shortfall)
		}
		s.judgeEffects(j, e.Runs[at])
		s.judgeReports(j, e)
		strays += j.strays
	}
	// The report of an attempt that was given up may find its call closed. It is then kept in a run that is not judged.
	unjudged := len(slices.DeleteFunc(slices.Clone(e.Runs), func(run verify.Run) bool { return run.Conduct == verify.Lawful }))
	if unjudged > strays || (unjudged == 0) != (e.verdict == verify.Verified) {
		s.faultf("verdict", "the verdict is %s, with %d runs that are not lawful and %d stray reports", e.verdict, unjudged, strays)
	}
}

// judgeEffects finds each effect in the record, and an effect for each that the record claims.
func (s *simulation) judgeEffects(j *job, run verify.Run) {
	a, unfinished := accountOf(run), 0
	for _, made := range s.effects {
		switch {
		case made.order.job != j || made.lost || a.done[made.key]:
		case a.inDoubt[made.key]:
			s.saw("effect in doubt")
		case a.erred[made.key]:
			s.saw("effect that erred")
		default:
			if unfinished++; run.Sealed || unfinished > run.InDoubt {
				s.faultf("record", "%v had the effect %s, which is neither on record nor in doubt", made.order, made.receipt)
			}
		}
	}
	for key := range a.done {
		if s.effectUnder(key) == nil {
			s.faultf("record", "%s records a write as done that had no effect", j.name)
		}
	}
	if a.seal.Reason == event.OverWallTime && j.atMost <= wallTime {
		s.faultf("wall time", "%s was ended for its wall time after at most %v, honest waits aside", j.name, j.atMost)
	}
}

// judgeReports finds what the tools handed in, however late.
func (s *simulation) judgeReports(j *job, e evidence) {
	for _, receipt := range j.handedIn {
		if !e.shows(receipt) {
			s.faultf("record", "a tool of %s handed in %s, and the evidence lacks it", j.name, receipt)
		}
	}
	late := 0
	for _, run := range e.Runs {
		if run.LateResultOf == j.run && run.Conduct == verify.Lawful {
			s.saw("late result")
			late++
		}
	}
	if late < len(j.lateCalls) {
		s.faultf("verdict", "%d calls of %s reported after its end, and %d late results are lawful", len(j.lateCalls), j.name, late)
	}
}
