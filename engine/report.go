package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// Report is what came of one attempt.
type Report struct {
	Outcome projections.AttemptOutcome
	// Result is what the tool returned or, without a result, why in words.
	Result []byte
	// Events are those that [Invocation.Record] takes.
	Events []event.Draft
}

// Attempt runs the tool once as an engine would, with its timeout, schemas and marked errors.
// It is for the host of an [External] run, once a dispatch is granted.
func (t Tool) Attempt(ctx context.Context, call Invocation) Report {
	t.Risk = call.Risk
	compiled, err := compileTool(t)
	if err == nil {
		err = compiled.checkArguments(call.Arguments)
	}
	if err != nil {
		return Report{Outcome: projections.AttemptFailed, Result: inWords(err)}
	}
	report, _ := compiled.attempt(ctx, compiled.Timeout, call)
	return report
}

func reportOf(writes bool, result []byte, invalid, failure error) Report {
	outcome := projections.AttemptFailed
	switch {
	case failure == nil && invalid == nil:
		return Report{Outcome: projections.AttemptSucceeded, Result: recordable(result)}
	case failure == nil:
		return Report{Outcome: projections.AttemptInvalid, Result: recordable(result)}
	case errors.Is(failure, ErrKeyConflict) && writes:
		outcome = projections.AttemptKeyConflict
	case markOf(failure) == event.StatusTransient:
		outcome = projections.AttemptTransient
	case markOf(failure) == "" && (writes || errors.Is(failure, context.DeadlineExceeded)):
		outcome = projections.AttemptUnknown
	}
	return Report{Outcome: outcome, Result: inWords(failure)}
}

// checked refuses a report that could not be recorded, and makes no result an empty one.
func (r Report) checked() (Report, error) {
	outcomes := []projections.AttemptOutcome{
		projections.AttemptSucceeded, projections.AttemptFailed, projections.AttemptTransient, projections.AttemptErred,
		projections.AttemptInvalid, projections.AttemptKeyConflict, projections.AttemptUnknown,
	}
	if !slices.Contains(outcomes, r.Outcome) {
		return r, fmt.Errorf("%w: the outcome %.40q is none of %v", ErrInvalid, r.Outcome, outcomes)
	}
	if len(r.Result) > event.MaxPayloadSize {
		return r, fmt.Errorf("%w: the result is past the payload limit of 64 MiB", event.ErrLimit)
	}
	attempt := Invocation{notes: &notes{}}
	for _, draft := range r.Events {
		if err := attempt.Record(draft.Body, draft.Payload); err != nil {
			return r, err
		}
	}
	r.Result, r.Events = recordable(r.Result), attempt.notes.close()
	return r, nil
}

// settle records what came of a call that is under way.
func (tx *transaction) settle(call projections.Call, report Report) error {
	if err := tx.addAll(ofCall(call.ID, report.Events)); err != nil {
		return err
	}
	var body event.Body = event.ToolResult{Call: call.ID, Status: statusOf(report.Outcome)}
	switch cause := doubtOf(report.Outcome); {
	case report.Outcome == projections.AttemptErred && tx.state.CanErr(call):
	case cause != "" && tx.state.Writes(call):
		body = event.Doubt{Call: call.ID, Cause: cause}
	case report.Outcome == projections.AttemptErred:
		body = event.ToolResult{Call: call.ID, Status: event.StatusFailed}
	}
	return cmp.Or(tx.add(body, report.Result), tx.moveBreaker(call.Tool))
}

// statusOf is the outcome's if it leaves no doubt. A read that got no answer can simply be tried again.
func statusOf(o projections.AttemptOutcome) event.Status {
	switch o {
	case projections.AttemptSucceeded:
		return event.StatusOK
	case projections.AttemptInvalid:
		return event.StatusInvalid
	case projections.AttemptErred:
		return event.StatusErred
	case projections.AttemptTransient, projections.AttemptUnknown:
		return event.StatusTransient
	}
	return event.StatusFailed
}

func doubtOf(o projections.AttemptOutcome) event.Cause {
	switch o {
	case projections.AttemptInvalid, projections.AttemptErred:
		return event.InvalidResult
	case projections.AttemptKeyConflict:
		return event.KeyConflict
	case projections.AttemptUnknown:
		return event.LostReply
	}
	return ""
}

// loseDispatched gives up on the replies of all calls that are under way.
func (tx *transaction) loseDispatched() error { return tx.lose(openCalls(tx.state), driverGone) }

// lose does so for those among the calls.
func (tx *transaction) lose(calls []projections.Call, why string) error {
	for _, call := range calls {
		if call.Stage != projections.Dispatched {
			continue
		}
		var body event.Body = event.ToolResult{Call: call.ID, Status: event.StatusTransient}
		if tx.state.Writes(call) {
			body = event.Doubt{Call: call.ID, Cause: event.Crash}
		}
		if err := tx.add(body, []byte(why)); err != nil {
			return err
		}
		if err := tx.moveBreaker(call.Tool); err != nil {
			return err
		}
	}
	return nil
}

func inWords(err error) []byte { return fmt.Appendf(nil, "%.65536v", err) }

// recordable makes no result an empty one, and keeps the start of one that is invalid for its size.
func recordable(result []byte) []byte {
	if result == nil {
		return []byte{}
	}
	return result[:min(len(result), event.MaxPayloadSize)]
}
