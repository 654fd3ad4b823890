package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// errTakenForGone is for a driver whose lock file was deleted while it was at work.
var errTakenForGone = errors.New("it was taken for gone")

// execute calls the tool, whose dispatch is durable, and records what came of it.
// A crash in between leaves the dispatch alone in the log, and the write in doubt.
func (r *Run) execute(ctx context.Context, call projections.Call, next *attempt) (failure, err error) {
	tool := r.toolOf(call)
	invocation, failure := r.invocation(call, next.token)
	var report Report
	if failure != nil {
		failure = Transient(failure)
		report = Report{Outcome: projections.AttemptTransient, Result: inWords(failure)}
	} else {
		report, failure = tool.attempt(ctx, next.limit, invocation)
	}
	report = r.withhold(call, report)
	// What happened must be recorded, whatever has become of the context.
	ctx = context.WithoutCancel(ctx)
	err = r.transact(ctx, func(tx *transaction) error {
		if tx.state.Calls[call.ID].Stage != projections.Dispatched {
			return errTakenForGone
		}
		return tx.settle(call, report)
	})
	sealed := errors.Is(err, event.ErrSealed)
	if sealed || errors.Is(err, ErrSuperseded) || errors.Is(err, errTakenForGone) {
		err = errors.Join(err, r.keepLate(ctx, call, report))
	}
	if err != nil && !sealed && tool.Risk == event.Write {
		err = fmt.Errorf("call %d of %s: %w: this driver could not conclude it: %w", call.ID, call.Tool, ErrInDoubt, err)
	}
	return failure, err
}

// attempt returns, beside the report, the tool's own error or what is wrong with its result.
func (t *tool) attempt(ctx context.Context, limit time.Duration, call Invocation) (Report, error) {
	call.notes = &notes{}
	result, failure := boundedWithGrace(ctx, limit, t.Grace, func(ctx context.Context) ([]byte, error) { return t.Run(ctx, call) })
	noted := call.notes.close()
	var invalid error
	if failure == nil {
		invalid = t.checkResult(result)
	}
	report := reportOf(t.Risk == event.Write, result, invalid, failure)
	report.Events = noted
	return report, cmp.Or(failure, invalid)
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
	if err == nil && call.Hidden != nil {
		err = r.reveal(call, &invocation)
	}
	return invocation, err
}
