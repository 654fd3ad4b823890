package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// lookUp records the receipt of a call in doubt, if the tool finds one. held says why the call must not be repeated now.
func (r *Run) lookUp(ctx context.Context, call projections.Call) (held, err error) {
	if r.journal.calls.conflicted[call.ID] {
		return ErrKeyConflict, nil
	}
	if held := r.checkHeld(call); held != nil {
		return held, nil
	}
	tool := r.toolOf(call)
	if tool.Lookup == nil {
		return nil, nil
	}
	invocation, err := r.invocation(call, nil)
	if err != nil {
		return nil, err
	}
	proposed, err := action.New("", tool.Name, invocation.Arguments)
	if err != nil {
		return nil, err
	}
	payload, held := tool.receipt(ctx, invocation, proposed)
	held = ofTool(held)
	var body event.Body
	switch {
	case errors.Is(held, ErrKeyConflict):
		body = event.Doubt{Call: call.ID, Cause: event.KeyConflict}
	case payload == nil:
		return held, nil
	default:
		body, payload = event.ToolResult{Call: call.ID, Status: event.StatusRecovered}, r.withhold(call, Report{Outcome: projections.AttemptSucceeded, Result: payload}).Result
	}
	return held, r.transact(context.WithoutCancel(ctx), func(tx *transaction) error {
		// A person may have settled it meanwhile.
		if tx.state.Calls[call.ID].Stage != projections.Doubtful {
			return nil
		}
		return cmp.Or(tx.add(body, payload), tx.moveBreaker(call.Tool))
	})
}

func (e *Effect) serves(proposed action.Action) bool {
	if e.Arguments == nil {
		return true
	}
	kept, err := action.New("", proposed.Tool, e.Arguments)
	return err == nil && kept.Same(proposed)
}

// Recover looks a call's effect up as an engine would, for the host of an [External] run. It returns nil
// if the tool finds none or has no Lookup. After an error, such as [ErrKeyConflict], do not repeat the call.
func (t Tool) Recover(ctx context.Context, call Invocation) ([]byte, error) {
	t.Risk = call.Risk
	compiled, err := compileTool(t)
	if err != nil {
		return nil, err
	}
	proposed, err := action.New("", t.Name, call.Arguments)
	if err != nil {
		return nil, err
	}
	return compiled.receipt(ctx, call, proposed)
}

func (t *tool) receipt(ctx context.Context, call Invocation, proposed action.Action) ([]byte, error) {
	if t.Lookup == nil {
		return nil, nil
	}
	effect, err := bounded(ctx, t.Timeout, func(ctx context.Context) (*Effect, error) { return t.Lookup(ctx, call) })
	switch {
	case errors.Is(err, ErrKeyConflict) || err == nil && effect != nil && !effect.serves(proposed):
		return nil, ErrKeyConflict
	case err != nil || effect == nil:
		return nil, err
	}
	if err := t.checkResult(effect.Result); err != nil {
		return nil, fmt.Errorf("its receipt is not valid: %w", err)
	}
	return recordable(effect.Result), nil
}
