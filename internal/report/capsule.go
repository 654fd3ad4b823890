package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/verify"
)

func (r *Report) capsule(result *verify.Result) {
	r.Scope, r.Conduct, *r.Runs = &result.Scope, &result.Conduct, len(result.Runs)
	for _, run := range result.Runs {
		*r.Events += run.Events
		r.Withheld, r.Erased, r.Hidden = r.Withheld+run.Withheld, r.Erased+run.Erased, r.Hidden+run.Hidden
		r.InDoubt, r.Erred = r.InDoubt+run.InDoubt, r.Erred+run.Erred
		if !run.Sealed {
			r.OpenRuns++
		}
	}
	r.Summary = fmt.Sprintf("%s, %s; conduct: %s", output.Count(*r.Runs, "run"), output.Count(*r.Events, "event"), result.Conduct)
	r.listRuns(result)
	r.proved("Intact: nothing in %s was changed since.", subject(result.Runs))
	r.completeness(result)
	r.scope(result)
	r.ledger(result)
	r.conduct(result.Runs)
	r.hiddenCalls(result.Runs)
	if slices.ContainsFunc(result.Runs, func(run verify.Run) bool { return run.Votes > 0 }) {
		r.unproved("That voters are independent, or are the models named: votes are not signed.")
	}
	if r.Erased > 0 {
		r.proved("The erasure of %s is itself on record.", output.Count(r.Erased, "payload"))
	}
	if r.Withheld+r.Erased > 0 {
		r.unproved("The content of %s: %s withheld, %s erased.", output.Count(r.Withheld+r.Erased, "event"), output.Number(r.Withheld), output.Number(r.Erased))
	}
	if r.InDoubt > 0 {
		r.unproved("Whether %s recorded as in doubt took effect.", output.Count(r.InDoubt, "action"))
	}
	if r.Erred > 0 {
		r.unproved("Whether %s that erred had an effect: a tool can act, and then report a failure.", output.Count(r.Erred, "write"))
	}
	r.unproved("That everything the agents did was recorded, or that no task was run twice.")
	if r.Succeeds = result.Succeeds; r.Succeeds != nil {
		r.succession(*r.Succeeds)
	}
}

var losses = map[event.Loss]string{
	event.LossRolledBack: "was rolled back",
	event.LossDiverged:   "held another history than it had signed",
	event.LossDamaged:    "was damaged",
	event.LossGuard:      "lost its guard, and so may have signed more than is known",
	event.LossKey:        "lost its key",
	event.LossClock:      "was dated far ahead of the clock",
}

// succession goes into the headline too, since "no run is missing" says nothing of the earlier ledger.
func (r *Report) succession(s event.Succession) {
	lost := "Whether it lost events is not known."
	switch {
	case s.Signed > s.Kept:
		lost = fmt.Sprintf("It lost %s of the %s that it had signed.", output.Number(s.Signed-s.Kept), output.Count(s.Signed, "event"))
		r.Summary += "; this ledger succeeds one that lost " + output.Count(s.Signed-s.Kept, "event")
	case s.Loss == event.LossKey:
		lost = "No event is said to be lost."
		r.Summary += "; this ledger succeeds one that lost its key"
	case s.Loss == event.LossClock:
		lost = "No event is said to be lost."
		r.Summary += "; this ledger succeeds one whose time was far ahead"
	default:
		r.Summary += "; this ledger succeeds one that may have lost events"
	}
	r.proved("The operator declares that this ledger succeeds %s, which %s. %s", cmp.Or(s.Origin, "another"), losses[s.Loss], lost)
	r.unproved("That this declaration is true, or anything about the runs of the earlier ledger.")
}

// subject names one run, so that the reader can tell whether it is the one they asked for.
func subject(runs []verify.Run) string {
	switch {
	case len(runs) > 1:
		return "these runs"
	case runs[0].Name != "":
		return fmt.Sprintf("run %d, %q,", runs[0].ID, runs[0].Name)
	}
	return fmt.Sprintf("run %d", runs[0].ID)
}

func (r *Report) completeness(result *verify.Result) {
	switch {
	case result.Compact:
		r.proved("Each run is an unbroken chain from its opening to its seal.")
		r.unproved("That the log holds no second version of a run: the capsule is compact.")
	case r.OpenRuns > 0:
		r.proved("Complete up to this checkpoint: no event was left out or has a second version.")
		r.unproved("How %s will end: still open at this checkpoint.", output.Count(r.OpenRuns, "run"))
	default:
		r.proved("Complete: from opening to seal, no event was left out or has a second version.")
	}
}

func (r *Report) scope(result *verify.Result) {
	switch first, last := result.Begin, result.End-1; result.Scope {
	case verify.ScopeAll:
		if r.Restored() {
			r.proved("Scope: all. Every run that the log has held since its last restore is here.")
		} else {
			r.proved("Scope: all. No run of this log is missing.")
		}
	case verify.ScopeRange:
		r.proved("Scope: range. Every run that the log shows as opened at indexes %d to %d is here.", first, last)
		r.unproved("What runs that opened earlier did at those indexes, which dates those stand for, or anything about other runs.")
	case verify.ScopePeriod:
		r.First, r.Last = result.First, result.Last
		r.proved("Scope: period. Every run with an event at log indexes %d to %d is here. "+
			"The ledger dates the first of those events %s, and the last %s.", first, last, Instant(r.First), Instant(r.Last))
		r.unproved("Anything about a run that was open and had no event in the period, or about events outside it in other runs.")
		r.unproved("That the period is all of the dates that you asked for: see that its indexes meet those of the periods before and after.")
	default:
		r.unproved("Anything about other runs. Scope: runs, chosen by the exporter.")
	}
}
