package engine

import (
	"encoding/json"
	"fmt"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// Progress is how far a call of an external run has come.
type Progress struct {
	Call  uint64
	Stage projections.Stage
	// Tool and Arguments are exactly what was decided on. They are empty once they are erased.
	Tool      string
	Arguments json.RawMessage
	// Attempts counts the call's dispatches, and so is the number of the latest.
	Attempts       uint64
	IdempotencyKey string
	// Grant is set if the caller's claim holds the attempt that is under way. Only then may the tool run.
	Grant *Invocation

	// Rule is the policy's rule that halted the call, and Cause is set if something else stopped it.
	Rule  string
	Cause event.Cause
	// Reason says in words why a call is finished without a result. It is untrusted text.
	Reason string
	// Observation is set if the call succeeded, and its result is not erased.
	Observation *Observation

	// Events is how many the run had, for [External.Wait]. Seal is set if it has ended.
	Events uint64
	Seal   *event.RunSealed
}

func (x *External) progress(id uint64, claim string) (Progress, error) {
	j, state := x.run.journal, x.run.state()
	var proposed event.Event
	var err error
	if id < state.Events {
		if proposed, err = j.event(id); err != nil {
			return Progress{}, err
		}
	}
	if _, proposes := proposed.Body.(event.ToolCall); !proposes {
		return Progress{}, fmt.Errorf("call %d of run %d was %w", id, j.id, ledger.ErrNotFound)
	}
	p := Progress{
		Call: id, Attempts: j.calls.attempts[id], Events: state.Events, Seal: state.Seal,
		IdempotencyKey: event.IdempotencyKey(state.Governance.Ref, proposed.Hash).String(),
	}
	if a, err := actionOf(proposed, action.Decode); err == nil {
		p.Tool, p.Arguments = a.Tool, a.Arguments
	}
	call, open := state.Calls[id]
	switch {
	case j.calls.finished[id] != 0:
		return p, p.finish(j, proposed)
	case !open:
		p.Stage, p.Reason = projections.Abandoned, ended(state).Error()
	case state.Sealed:
		p.Stage = projections.Doubtful
	default:
		if p.Stage = call.Stage; call.Stage == projections.Dispatched && x.holds(id, claim) {
			p.Grant, err = x.grant(call)
		}
	}
	return p, err
}

func (x *External) grant(call projections.Call) (*Invocation, error) {
	dispatch, _ := x.run.journal.calls.claims[call.ID].Body.(event.Dispatch)
	if x.unusable != nil {
		return nil, x.unusable
	}
	invocation, err := x.run.invocation(call, dispatch.Token)
	if err != nil {
		return nil, err
	}
	return &invocation, nil
}

func (p *Progress) finish(j *journal, proposed event.Event) error {
	last, err := j.event(j.calls.finished[p.Call])
	if err != nil {
		return err
	}
	p.Stage = projections.Failed
	switch body := last.Body.(type) {
	case event.Decision:
		p.Stage, p.Rule, p.Cause = projections.Halted, body.Rule, body.Cause
	case event.Tally:
		p.Stage, p.Cause = projections.Halted, event.NoApprover
	case event.CallAbandoned:
		p.Stage, p.Cause, p.Reason = projections.Abandoned, body.Cause, "it was given up: "+string(body.Cause)
		return nil
	case event.Ruling:
		switch body.Act {
		case event.Reject:
			p.Stage = projections.Rejected
		case event.Happened:
			p.Stage = projections.Succeeded
		}
	case event.ToolResult:
		if body.Status.Succeeded() {
			p.Stage = projections.Succeeded
		} else if body.Status == event.StatusErred {
			p.Stage = projections.Erred
		}
	}
	if p.Stage != projections.Succeeded {
		p.Reason = fmt.Sprintf("%.65536s", last.Payload.Bytes)
	} else if turn, err := turnOf(proposed, last); err == nil {
		p.Observation = turn.Observation
	}
	return nil
}
