package engine

import (
	"fmt"
	"iter"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// History returns the finished calls of a governed run, oldest first, as a [Planner] is given them.
// It takes the run's events from its opening on, with their payloads.
func History(events iter.Seq2[event.Event, error]) ([]Turn, error) {
	calls, state := newCallIndex(), &projections.Run{}
	kept, err := calls.replayCalls(state, events)
	if err != nil {
		return nil, err
	}
	if state.Governance == nil {
		return nil, fmt.Errorf("run %d is not a governed run", state.ID)
	}
	return calls.history(func(seq uint64) (event.Event, error) { return kept[seq], nil })
}

// replayCalls is replay, and returns by their numbers the events that propose a call or can finish one.
func (c *callIndex) replayCalls(state *projections.Run, events iter.Seq2[event.Event, error]) (map[uint64]event.Event, error) {
	kept := map[uint64]event.Event{}
	return kept, c.replay(state, func(yield func(event.Event, error) bool) {
		for e, err := range events {
			if _, proposes := e.Body.(event.ToolCall); proposes || callOf(e.Body) != 0 {
				kept[e.Seq] = e
			}
			if !yield(e, err) {
				return
			}
		}
	})
}

type eventReader func(seq uint64) (event.Event, error)

func (c *callIndex) history(read eventReader) ([]Turn, error) {
	var history []Turn
	for _, call := range c.order {
		if c.finished[c.latest(call)] == 0 {
			continue
		}
		turn, err := c.turn(call, read)
		if err != nil {
			return nil, err
		}
		history = append(history, turn)
	}
	return history, nil
}

// turn tells of a finished call or, if it was replaced, of its last replacement.
func (c *callIndex) turn(call uint64, read eventReader) (Turn, error) {
	proposed, err := read(c.latest(call))
	if err != nil {
		return Turn{}, err
	}
	last, err := read(c.finished[proposed.Seq])
	if err != nil {
		return Turn{}, err
	}
	return turnOf(proposed, last)
}

func (j *journal) turn(call uint64) (Turn, error) { return j.calls.turn(call, j.event) }

// turnOf tells of a call from its proposal and the event that finished it, the same way live, on resume and in a rerun.
func turnOf(proposed, last event.Event) (Turn, error) {
	a, err := actionOf(proposed, action.Decode)
	if err != nil {
		return Turn{}, err
	}
	call := proposed.Seq
	if state := last.Payload.State; state == event.Withheld || state == event.Erased {
		return Turn{}, missing(fmt.Sprintf("the outcome of call %d", call), last)
	}
	proposal, _ := proposed.Body.(event.ToolCall)
	turn := Turn{Tool: a.Tool, Arguments: a.Arguments, Message: proposal.Message, Replaced: proposal.Replaces != 0, Hidden: proposal.Hidden != nil}
	observed := &Observation{Run: last.Run, Call: call, Seq: last.Seq, Tool: a.Tool, Arguments: a.Arguments, Untrusted: last.Payload.Bytes, Hidden: turn.Hidden}
	words := last.Payload.Bytes
	if turn.Hidden {
		words = []byte("the call is hidden, and the record does not say why")
	}
	failed := func(why any) error { return fmt.Errorf("call %d of %s: %w: %s", call, a.Tool, ErrToolFailed, why) }
	switch body := last.Body.(type) {
	case event.Decision:
		turn.Err = &HaltError{Call: call, Rule: body.Rule, Cause: body.Cause, Reason: string(words)}
	case event.Tally:
		turn.Err = &HaltError{Call: call, Cause: event.NoApprover, Reason: string(last.Payload.Bytes)}
	case event.CallAbandoned:
		if turn.Err = failed(body.Cause); body.Cause == event.BreakerOpen {
			turn.Err = &HaltError{Call: call, Cause: body.Cause, Reason: "the circuit breaker of " + a.Tool + " is open"}
		}
		if turn.Hidden && body.Cause == event.BreakerOpen {
			turn.Err = &HaltError{Call: call, Cause: body.Cause, Reason: "the circuit breaker of hidden calls, or of a tool that may be hidden, is open"}
		}
	case event.Ruling:
		if turn.Err = failed("a person ruled: " + body.Act); body.Act == event.Happened {
			turn.Observation, turn.Err, observed.Recovered = observed, nil, true
		}
	case event.ToolResult:
		switch body.Status {
		case event.StatusOK, event.StatusRecovered, event.StatusInferred:
			turn.Observation, observed.Recovered = observed, body.Status == event.StatusRecovered
		case event.StatusErred:
			turn.Err = fmt.Errorf("call %d of %s: %w: %s", call, a.Tool, ErrErred, words)
		case event.StatusInvalid:
			turn.Err = failed("its result is not valid")
		default:
			turn.Err = failed(words)
		}
	}
	return turn, nil
}
