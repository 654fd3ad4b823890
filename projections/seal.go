package projections

import (
	"maps"
	"slices"

	"github.com/docket-ledger/docket/event"
)

// Unsettled returns, in order, the writes of a governed run that may or may not have had their effect.
func (r *Run) Unsettled() []uint64 {
	var ids []uint64
	for id, call := range r.Calls {
		if call.Stage == Doubtful || call.Stage == Dispatched && r.Writes(call) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (r *Run) seal(e event.Event, body event.RunSealed) error {
	g := r.Governance
	unsettled := r.Unsettled()
	switch {
	case body.End == event.Ended && !g.Charter.External || body.Reason == "":
		return violation("the seal of a governed run must say how it ended and why")
	case !slices.Equal(body.InDoubt, unsettled):
		return violation("the seal lists the calls %v as in doubt, and the calls %v are", body.InDoubt, unsettled)
	case g.Ending != "" && body.End != g.Ending:
		return violation("the run is sealed as %s, and must end as %s", body.End, g.Ending)
	case (body.End == event.Stopped) != (g.Ending == event.Stopped) || (body.End == event.Stopped) != (body.Reason == event.Finding):
		return violation("a run is sealed as stopped, and for a finding, exactly if an intervention stopped it")
	case body.End == event.Rejected && g.Ending == "":
		return violation("the run is sealed as rejected, and nobody rejected anything")
	case body.End == event.BudgetExhausted && g.Ending == "" && !r.Spent(body.Reason, e.Time):
		return violation("the run is sealed for the %s budget, which is not spent", body.Reason)
	case body.End == event.Completed:
		if err := r.checkCompletion(body); err != nil {
			return err
		}
	}
	r.keepOnly(unsettled)
	return nil
}

func (r *Run) keepOnly(calls []uint64) {
	maps.DeleteFunc(r.Calls, func(id uint64, _ Call) bool { return !slices.Contains(calls, id) })
}

func (r *Run) checkCompletion(body event.RunSealed) error {
	g := r.Governance
	receipt := body.Reason == event.EffectReceipt && body.Evidence == g.LastEffect
	observation := body.Reason == event.GoalObserved && body.Evidence == g.LastSuccess
	switch {
	case len(r.Calls) > 0:
		return violation("the run completes while call %d is unfinished", slices.Min(slices.Collect(maps.Keys(r.Calls))))
	case g.Overrun != "":
		return because(g.Overrun, "the run completes past the %s budget", g.Overrun)
	case r.Tokens > g.Charter.Budgets.Tokens:
		return because(event.OverTokens, "the run completes past the tokens budget")
	case body.Evidence == 0 || !receipt && !observation:
		return because(event.NoEvidence, "the run completes without an effect's receipt or an observation of its goal")
	}
	return r.checkUnpaused("the run completes")
}
