package projections

import (
	"time"

	"github.com/docket-ledger/docket/event"
)

// Waiting for a person is free. An agent that moves while a call waits was not waiting, though, so a
// move is charged with the waiting since the last move or ruling. Otherwise one open request would
// stop the clock for all other calls.

// clock is a run's wall time, and the waiting that a move may yet be charged with.
type clock struct {
	spent, waited uint64
	moved         bool
}

// WallTimeLeft returns how much of a governed run's wall time is left at that time.
func (r *Run) WallTimeLeft(at time.Time) time.Duration {
	limit := r.governed().Charter.Budgets.WallMicros
	return time.Duration(limit-min(limit, r.clockAfter(event.Event{Time: at}).spent)) * time.Microsecond
}

func (r *Run) isOverTime(c clock) bool { return c.spent > r.governed().Charter.Budgets.WallMicros }

// clockAfter returns the clock once e has come. An event without a body only lets time pass.
func (r *Run) clockAfter(e event.Event) clock {
	g := r.governed()
	c := clock{spent: g.WallMicros, waited: g.WaitedMicros}
	waits := r.waitsForPerson()
	_, proposes := e.Body.(event.ToolCall)
	_, asksModel := e.Body.(event.ModelCall)
	// A call that is proposed during a pause only joins the wait.
	if asksModel || proposes && !r.IsPaused() {
		// Version 1 let a ruling on one call stop the clock while another's tool was at work.
		waits = g.Reconciled && (waits || r.Rules < 2)
	}
	if passed := uint64(max(e.Time.UnixMicro()-r.Time.UnixMicro(), 0)); waits {
		c.waited += passed
	} else {
		c.spent += passed
	}
	if c.moved = r.isMove(e.Body); c.moved && r.anyCallWaits() {
		c.spent += c.waited
	}
	return c
}

func (g *Governance) setClock(c clock, e event.Event) {
	g.WallMicros, g.WaitedMicros = c.spent, c.waited
	if c.moved {
		g.WaitedMicros, g.Ruled = 0, false
	}
	switch e.Body.(type) {
	case event.Ruling:
		g.WaitedMicros, g.Ruled = 0, true
	case event.RulingRefused:
	default:
		g.Reconciled = false
	}
}

// isMove reports whether an event is a step that no person was waited for.
func (r *Run) isMove(body event.Body) bool {
	var call Call
	switch body := body.(type) {
	case event.ToolCall:
		return true
	case event.Dispatch:
		call = r.Calls[body.Call]
	case event.CallAbandoned:
		// It stands in for the dispatch that the charge forbids.
		if body.Cause == event.OverWallTime {
			call = r.Calls[body.Call]
		}
	}
	return call.Stage == Ready && !call.awaitsPickup()
}

// awaitsPickup reports whether people have approved the call, and no driver has taken their answer up.
func (c Call) awaitsPickup() bool { return c.Stage == Ready && c.Needed > 0 && c.Attempts == 0 }

// anyCallWaits does not count an approved call for the first move after a ruling: an agent that starts again may look around first.
func (r *Run) anyCallWaits() bool {
	for _, call := range r.Calls {
		if call.Stage == AwaitingApproval || call.Stage == Doubtful || call.awaitsPickup() && !r.governed().Ruled {
			return true
		}
	}
	return false
}

// waitsForPerson holds from the request until a driver takes up the answer, while no tool or voter is at work.
func (r *Run) waitsForPerson() bool {
	waits := r.governed().Reconciled || r.IsPaused()
	for _, call := range r.Calls {
		switch {
		case call.Stage == Dispatched || call.Stage == InReview && !r.IsPaused():
			return false
		case call.Stage == AwaitingApproval || call.Stage == Doubtful || call.awaitsPickup():
			waits = true
		}
	}
	return waits
}
