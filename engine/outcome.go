package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
)

// Observation is what a tool returned.
type Observation struct {
	// Run and Call say what it answers, and Seq is the event that records it.
	Run, Call, Seq uint64
	Tool           string
	Arguments      json.RawMessage
	// Untrusted is the tool's result. It is data from outside: whatever it says, it
	// changes neither the run's scope nor its policy nor its approvals.
	Untrusted []byte
	// Recovered says that the reply was lost, and that this is the effect's receipt
	// or, if a person confirmed the effect, their note.
	Recovered bool
	// Hidden says that the result is not on record. Only the Call that got it from the tool has it: for a repeat, Untrusted is nil.
	Hidden bool
}

// action returns a recorded proposal, and the salt of its commitment.
func (j *journal) action(call uint64) (event.Action, event.Salt, error) {
	e, err := j.event(call)
	if err != nil {
		return event.Action{}, event.Salt{}, err
	}
	a, err := actionOf(e, action.Decode)
	return a, e.Payload.Salt, err
}

// actionOf reads a proposal with [action.Decode] or, where its arguments are to be compared, with [action.Read].
func actionOf[A any](e event.Event, read func(payload []byte) (A, error)) (none A, _ error) {
	if e.Payload.State != event.Present {
		return none, missing(fmt.Sprintf("the arguments of call %d", e.Seq), e)
	}
	return read(e.Payload.Bytes)
}

// outcome returns how a finished call ended, from the log. failure is the tool's own last error, if it is at hand.
func (r *Run) outcome(ctx context.Context, call uint64, failure error) (*Observation, error) {
	// A stop follows the result that caused it, which may be that of a write that had its effect.
	if state := r.state(); state.Sealed && (state.Seal.End != event.Stopped || r.journal.calls.finished[call] == 0) {
		return nil, withCause(ended(state), failure)
	}
	turn, err := r.journal.turn(call)
	if err != nil {
		return nil, err
	}
	if err := r.deliver(ctx, call); err != nil {
		return nil, err
	}
	if r.hiding != nil {
		r.hiding.restore(call, &turn)
	}
	if failure != nil && errors.Is(turn.Err, ErrToolFailed) {
		return nil, fmt.Errorf("call %d of %s: %w: %w", call, turn.Tool, ErrToolFailed, failure)
	}
	return turn.Observation, turn.Err
}
