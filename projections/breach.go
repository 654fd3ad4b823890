package projections

import "github.com/docket-ledger/docket/event"

// Breach returns the [Violation] that the run's next event shows even if [Run.Apply] takes it, or nil.
//
// Apply takes a client's word that it went round the gate, since that must get on record. It also takes what
// version 1 of the rules did not look at, so that stored runs can still be replayed and sealed.
func (r *Run) Breach(e event.Event) error {
	if r.Governance == nil {
		return nil
	}
	switch body := e.Body.(type) {
	case event.Custom:
		if body.Name == event.UngovernedCall {
			return violation("a tool ran without a decision, while its client could not reach the ledger")
		}
	case event.SandboxRun:
		return r.checkSandboxed(body.Call)
	case event.SandboxDenied:
		if body.Call != 0 {
			return r.checkSandboxed(body.Call)
		}
	case event.Decision:
		if body.Outcome != event.Halt {
			return r.checkWallTime(e)
		}
	case event.Dispatch, event.Poll:
		return r.checkWallTime(e)
	}
	return nil
}

// refusal returns the part of Breach that Apply refuses.
func (r *Run) refusal(e event.Event) error {
	if _, custom := e.Body.(event.Custom); custom || r.Rules < 2 {
		return nil
	}
	return r.Breach(e)
}

func (r *Run) checkSandboxed(call uint64) error {
	if call == 0 {
		return violation("a sandbox ran for no call")
	}
	// A host's report can come after its attempt was put in doubt.
	_, err := r.callAt(call, "a sandbox ran for", Dispatched, Doubtful)
	return err
}

func (r *Run) checkWallTime(e event.Event) error {
	if r.isOverTime(r.clockAfter(e)) {
		return pastBudget(event.OverWallTime)
	}
	return nil
}

// Admits reports whether the rules would take a ruling at the time of e, in its place.
func (r *Run) Admits(ruling event.Ruling, e event.Event) bool {
	e.Body = ruling
	return r.Governance != nil && event.CheckBody(ruling) == nil && r.Clone().Apply(e) == nil
}

// Force advances a governed run past an event that [Run.Apply] refused with a [Violation]. It takes a call to have gone as
// the record says, so that a verifier can judge the later events on their own. A ruling, a vote or a tally gives no authority.
func (r *Run) Force(e event.Event) {
	g, clock := r.Governance, r.clockAfter(e)
	if g == nil {
		return
	}
	switch body := e.Body.(type) {
	case event.ToolCall:
		if len(r.Calls) < MaxOpenCalls {
			r.Calls[e.Seq] = Call{ID: e.Seq, Tool: body.Tool, Stage: Proposed, Proposal: e.Hash, Action: e.Payload.Commitment}
		}
	case event.Decision:
		r.forceDecision(e, body)
	case event.Dispatch:
		if call, open := r.Calls[body.Call]; open || len(r.Calls) < MaxOpenCalls {
			call.ID = body.Call
			r.begin(call, body.Attempt)
		}
	case event.ToolResult:
		if call, open := r.Calls[body.Call]; open {
			r.conclude(e, call, body.Status)
		}
	case event.CallAbandoned:
		delete(r.Calls, body.Call)
	case event.RunSealed:
		r.keepOnly(r.Unsettled())
	}
	if _, rules := e.Body.(event.Ruling); rules {
		g.WallMicros, g.WaitedMicros = clock.spent, clock.waited
	} else {
		g.setClock(clock, e)
	}
	r.advance(e)
}

func (r *Run) forceDecision(e event.Event, body event.Decision) {
	call := r.Calls[body.Call]
	switch {
	case call.Stage != Proposed:
		return
	case body.Outcome == event.Halt:
		delete(r.Calls, call.ID)
		return
	}
	if _, declared := r.Governance.Charter.Review(body.Review); !declared {
		body.Review = ""
	}
	r.admit(e, call, body)
}
