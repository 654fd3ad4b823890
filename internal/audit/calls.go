package audit

import (
	"cmp"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/projections"
)

// The statuses of a call that the rules have no stage for.
const (
	noResult projections.Stage = "no_result" // of an observed call, or of a read that its run's seal cut off
	replaced projections.Stage = "replaced"  // by a revision or a fallback
)

// Call is what came of one tool call, as far as the record goes.
type Call struct {
	ID      uint64
	Tool    string
	Outcome event.Outcome
	// Rule is the policy's rule that decided, or else the cause of a halt.
	Rule string
	// Reason is the decision's own, if its payload is at hand.
	Reason string
	Status projections.Stage
	// Approvers are those whose approvals counted.
	Approvers []string

	// needed is how many approvals it takes, and waiting are those that have yet to count or lapse.
	needed  uint64
	waiting []*Ruling
	// rejection is the ruling that ended it.
	rejection *Ruling
}

// Calls is what a run's record says of its calls, and of the rulings in it.
type Calls struct {
	byID map[uint64]*Call
	// Rulings are in the order of the run. An observed run has none, as nobody has checked its signatures.
	Rulings []*Ruling
}

// Of returns the call that an event is part of, or nil.
func (c Calls) Of(e event.Event) *Call { return c.byID[callOf(e)] }

// follower takes a run through the rules as the verifier does, past any event that they refuse.
type follower struct {
	Calls
	state projections.Run
	names map[string]string
}

func follow(history []event.Event, names map[string]string) Calls {
	f := follower{Calls: Calls{byID: map[uint64]*Call{}}, names: names}
	var last time.Time
	for _, e := range history {
		before := f.before(e)
		admitted := f.state.Apply(e) == nil
		if !admitted {
			f.state.Force(e)
		}
		f.followCall(e, admitted)
		if f.state.Governance != nil {
			f.followRulings(e, before, admitted)
		}
		last = e.Time
	}
	for _, call := range f.byID {
		f.finish(call, last)
	}
	return f.Calls
}

func (f *follower) followCall(e event.Event, admitted bool) {
	if body, proposes := e.Body.(event.ToolCall); proposes {
		tool, _ := timeline.Action(e)
		if earlier := f.byID[body.Replaces]; earlier != nil {
			earlier.Status = replaced
		}
		f.byID[e.Seq] = &Call{ID: e.Seq, Tool: tool}
	}
	call := f.Of(e)
	if call == nil {
		return
	}
	// An observed run takes any event, so only its results say anything.
	_, answers := e.Body.(event.ToolResult)
	if f.state.Governance == nil && !answers {
		return
	}
	if body, decides := e.Body.(event.Decision); decides && call.Outcome == "" {
		call.Outcome, call.Rule, call.Reason = body.Outcome, cmp.Or(body.Rule, string(body.Cause)), string(e.Payload.Bytes)
	}
	if open, isOpen := f.state.Calls[call.ID]; isOpen {
		call.Status, call.needed = open.Stage, open.Needed
	} else if end := endOf(e.Body); end != "" && (admitted || answers || call.Status == projections.Proposed) {
		call.Status = end
	}
}

// endOf returns the status in which an event leaves a call that is no longer open, or nothing.
func endOf(body event.Body) projections.Stage {
	switch body := body.(type) {
	case event.ToolResult:
		return StatusOf(body)
	case event.Decision:
		if body.Outcome == event.Halt {
			return projections.Halted
		}
	case event.Tally:
		return projections.Halted
	case event.CallAbandoned:
		return projections.Abandoned
	case event.Ruling:
		return ruledEnds[body.Act]
	}
	return ""
}

var ruledEnds = map[event.Act]projections.Stage{
	event.Reject: projections.Rejected, event.Happened: projections.Succeeded, event.NotHappened: projections.Failed,
}

// StatusOf returns the status of a call that a result ends.
func StatusOf(result event.ToolResult) projections.Stage {
	switch {
	case result.Status.Succeeded():
		return projections.Succeeded
	case result.Status == event.StatusErred:
		return projections.Erred
	}
	return projections.Failed
}

// finish settles what the end of the record leaves open.
func (f *follower) finish(call *Call, last time.Time) {
	_, isUnsettled := f.state.Calls[call.ID]
	switch call.Status {
	case "":
		call.Status = noResult
	case projections.Dispatched:
		if f.state.Sealed && isUnsettled {
			call.Status = projections.Doubtful
		} else if f.state.Sealed {
			call.Status = noResult
		}
	case projections.Proposed, projections.InReview, projections.Revising, projections.FallingBack,
		projections.AwaitingApproval, projections.Ready:
		if f.state.Sealed {
			call.Status = projections.Abandoned
		}
	}
	call.neverDispatched(last, !f.state.Sealed && isUnsettled)
}

// callOf returns the id of the call that an event names, or 0.
func callOf(e event.Event) uint64 {
	switch body := e.Body.(type) {
	case event.ToolCall:
		return e.Seq
	case event.Decision:
		return body.Call
	case event.Poll:
		return body.Call
	case event.Argument:
		return body.Call
	case event.Vote:
		return body.Call
	case event.Tally:
		return body.Call
	case event.Ruling:
		return body.Call
	case event.RulingRefused:
		return body.Call
	case event.ApprovalExpired:
		return body.Call
	case event.Dispatch:
		return body.Call
	case event.Intent:
		return body.Call
	case event.SandboxRun:
		return body.Call
	case event.SandboxDenied:
		return body.Call
	case event.ToolResult:
		return body.Call
	case event.Doubt:
		return body.Call
	case event.CallAbandoned:
		return body.Call
	}
	return 0
}
