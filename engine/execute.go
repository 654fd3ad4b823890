package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// execute calls the tool, whose dispatch is durable, and records what came of it.
// A crash in between leaves the dispatch alone in the log, and Resume puts it in doubt.
func (r *Run) execute(ctx context.Context, call projections.Call, next *attempt) (failure, err error) {
	tool := r.engine.tools[call.Tool]
	invocation, failure := r.invocation(call, next.token)
	invocation.notes = &notes{}
	var result []byte
	if failure != nil {
		failure = Transient(failure)
	} else {
		result, failure = boundedWithGrace(ctx, next.limit, tool.Grace, func(ctx context.Context) ([]byte, error) { return tool.Run(ctx, invocation) })
	}
	noted := invocation.notes.close()
	var invalid error
	if failure == nil {
		invalid = tool.checkResult(result)
	}
	// What happened must be recorded, whatever has become of the context.
	ctx = context.WithoutCancel(ctx)
	err = r.transact(ctx, func(tx *transaction) error {
		for _, note := range ofCall(call.ID, noted) {
			if err := tx.add(note.Body, note.Payload); err != nil {
				return err
			}
		}
		return tx.settle(call, result, invalid, failure)
	})
	if errors.Is(err, event.ErrSealed) && (failure == nil || len(noted) > 0) {
		err = errors.Join(err, r.recordLate(ctx, call, append(ofCall(0, noted), lateResult(result, invalid, failure)...)))
	} else if err != nil && !errors.Is(err, event.ErrSealed) && tool.Risk == event.Write {
		err = fmt.Errorf("call %d of %s: %w: its outcome could not be recorded: %w", call.ID, call.Tool, ErrInDoubt, err)
	}
	return cmp.Or(failure, invalid), err
}

func (r *Run) invocation(call projections.Call, token []byte) (Invocation, error) {
	a, salt, err := r.journal.action(call.ID)
	ref := r.state().Governance.Ref
	invocation := Invocation{
		Ledger: ref.Ledger, Run: ref.Run, Arguments: a.Arguments, IdempotencyKey: event.IdempotencyKey(ref, call.Proposal).String(),
	}
	terms, _ := r.charter.Tool(call.Tool)
	invocation.Risk = terms.Risk
	if token != nil {
		// The rules admitted the dispatch only because its token grants exactly these.
		invocation.Capabilities = slices.Clone(terms.Capabilities)
		invocation.Continuation = &gate.Continuation{Token: token, AgentSalt: slices.Clone(r.terms.AgentSalt), ActionSalt: salt[:], ActionID: a.ID}
	}
	return invocation, err
}

func (tx *transaction) settle(call projections.Call, result []byte, invalid, failure error) error {
	var err error
	switch writes := tx.state.Writes(call); {
	case failure == nil && invalid == nil:
		err = tx.add(event.ToolResult{Call: call.ID, Status: event.StatusOK}, recordable(result))
	case failure == nil && writes:
		err = tx.add(event.Doubt{Call: call.ID, Cause: event.InvalidResult}, recordable(result))
	case failure == nil:
		err = tx.add(event.ToolResult{Call: call.ID, Status: event.StatusInvalid}, recordable(result))
	case errors.Is(failure, ErrKeyConflict) && writes:
		err = tx.add(event.Doubt{Call: call.ID, Cause: event.KeyConflict}, inWords(failure))
	case markOf(failure) != "":
		err = tx.add(event.ToolResult{Call: call.ID, Status: markOf(failure)}, inWords(failure))
	case writes || errors.Is(failure, context.DeadlineExceeded):
		return tx.lose(call, event.LostReply, failure)
	default:
		err = tx.add(event.ToolResult{Call: call.ID, Status: event.StatusFailed}, inWords(failure))
	}
	return cmp.Or(err, tx.moveBreaker(call.Tool))
}

// lose records a dispatch that got no answer. A read can simply be tried again.
func (tx *transaction) lose(call projections.Call, cause event.Cause, failure error) error {
	var body event.Body = event.ToolResult{Call: call.ID, Status: event.StatusTransient}
	if tx.state.Writes(call) {
		body = event.Doubt{Call: call.ID, Cause: cause}
	}
	return cmp.Or(tx.add(body, inWords(failure)), tx.moveBreaker(call.Tool))
}

// loseDispatched gives up on the replies of all calls that are under way.
func (tx *transaction) loseDispatched() error {
	for _, call := range openCalls(tx.state) {
		if call.Stage != projections.Dispatched {
			continue
		}
		if err := tx.lose(call, event.Crash, errors.New("the driver stopped before it recorded a result")); err != nil {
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

func lateResult(result []byte, invalid, failure error) []event.Draft {
	if failure != nil {
		return nil
	}
	status := event.StatusOK
	if invalid != nil {
		status = event.StatusInvalid
	}
	return []event.Draft{{Body: event.ToolResult{Status: status}, Payload: recordable(result)}}
}

// recordLate keeps what came of an attempt after the run was cancelled, in a new run that refers to it.
func (r *Run) recordLate(ctx context.Context, call projections.Call, late []event.Draft) error {
	_, err := r.journal.ledger.Start(ctx, ledger.Opening{
		Continues: r.ID(), Subjects: r.subjects, Details: fmt.Appendf(nil, `{"late_result_of_call":%d}`, call.ID),
		Events: append(late, event.Draft{Body: event.RunSealed{End: event.Ended}}),
	})
	return err
}
