package projections

import (
	"math/big"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
)

// Exhausted returns the budget that forbids a governed run to go ahead with any call at that time, if one does.
func (r *Run) Exhausted(at time.Time) event.Cause {
	return r.exhausted(r.Spent(event.OverWallTime, at))
}

// ExhaustedFor is Exhausted for the dispatch of one open call, which may be charged with the wait of another.
func (r *Run) ExhaustedFor(call Call, at time.Time) event.Cause {
	return r.exhausted(r.isOverTime(r.clockAfter(event.Event{Time: at, Body: event.Dispatch{Call: call.ID}})))
}

func (r *Run) exhausted(overTime bool) event.Cause {
	g := r.governed()
	switch {
	case g.Overrun != "":
		return g.Overrun
	case r.Spent(event.OverToolCalls, r.Time):
		return event.OverToolCalls
	case r.Spent(event.OverFailures, r.Time):
		return event.OverFailures
	case overTime:
		return event.OverWallTime
	// Tokens are counted after they are used, so what the last allowed token proposed may still run.
	case r.Tokens > g.Charter.Budgets.Tokens:
		return event.OverTokens
	}
	return ""
}

// Spent reports whether nothing is left of one of a governed run's budgets at that time.
func (r *Run) Spent(budget event.Cause, at time.Time) bool {
	g := r.governed()
	limits := g.Charter.Budgets
	switch budget {
	case event.OverSteps:
		return r.ToolCalls >= limits.Steps
	case event.OverToolCalls:
		return g.Dispatches >= limits.ToolCalls
	case event.OverFailures:
		return r.ConsecutiveFailures >= max(limits.ConsecutiveFailures, 1)
	case event.OverTokens:
		return r.Tokens >= limits.Tokens
	case event.OverWallTime:
		return r.isOverTime(r.clockAfter(event.Event{Time: at}))
	case event.Looping:
		return g.Overrun == event.Looping
	}
	return false
}

// Counters is what a run has used before a call, as a policy sees it.
type Counters struct{ Steps, ToolCalls, ConsecutiveFailures, Tokens uint64 }

// Counters returns the counters for a recorded call or, given 0, for one about to be proposed.
func (r *Run) Counters(call uint64) Counters {
	c := Counters{Steps: r.ToolCalls - min(call, 1), ConsecutiveFailures: r.ConsecutiveFailures, Tokens: r.Tokens}
	if r.Governance == nil {
		c.ToolCalls = c.Steps
		return c
	}
	// Calls that are granted count as made, so that deciding many before dispatching any gains nothing.
	c.ToolCalls = r.Governance.Dispatches
	for _, other := range r.Calls {
		if other.ID != call && other.Attempts == 0 && !slices.Contains([]Stage{Proposed, Revising, FallingBack}, other.Stage) {
			c.ToolCalls++
		}
	}
	return c
}

const longestCycle = 4

// isLoop reports whether a full window repeats a short cycle or has almost no variety.
func isLoop(window []event.Hash) bool {
	for period := 1; period <= min(longestCycle, len(window)/2); period++ {
		if slices.Equal(window[period:], window[:len(window)-period]) {
			return true
		}
	}
	return entropyBelowATenth(window)
}

// entropyBelowATenth uses whole numbers, so that every verifier agrees: for n
// actions with counts c, the entropy is under 0.1 bit when n^(10n) < 2^n × Π c^(10c).
func entropyBelowATenth(window []event.Hash) bool {
	counts := map[event.Hash]int64{}
	for _, fingerprint := range window {
		counts[fingerprint]++
	}
	// Within the largest window, four kinds of action already give more than 0.1 bit.
	if len(counts) > 3 {
		return false
	}
	tenfoldPower := func(n int64) *big.Int { return new(big.Int).Exp(big.NewInt(n), big.NewInt(10*n), nil) }
	bound := new(big.Int).Lsh(big.NewInt(1), uint(len(window)))
	for _, count := range counts {
		bound.Mul(bound, tenfoldPower(count))
	}
	return tenfoldPower(int64(len(window))).Cmp(bound) < 0
}
