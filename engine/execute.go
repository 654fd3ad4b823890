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
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// execute calls the tool, whose dispatch is durable, and records what came of it.
// A crash in between leaves the dispatch alone in the log, and Resume puts it in doubt.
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
	err = r.transact(ctx, func(tx *transaction) error { return tx.settle(call, report) })
	sealed := errors.Is(err, event.ErrSealed)
	if sealed || errors.Is(err, ErrSuperseded) {
		err = errors.Join(err, r.recordLate(ctx, call.ID, report, ""))
	}
	if err != nil && !sealed && tool.Risk == event.Write {
		err = fmt.Errorf("call %d of %s: %w: its outcome could not be recorded: %w", call.ID, call.Tool, ErrInDoubt, err)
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

// recordLate keeps a result or events that their run can no longer take, in a new run that refers to it.
func (r *Run) recordLate(ctx context.Context, call uint64, report Report, key string) error {
	late := ofCall(0, report.Events)
	// A host is told that its report is on record, and its word that nothing happened helps whoever must settle the doubt.
	if report.Outcome == projections.AttemptSucceeded || report.Outcome == projections.AttemptInvalid || r.charter.External && report.Outcome != projections.AttemptUnknown {
		late = append(late, event.Draft{Body: event.ToolResult{Status: statusOf(report.Outcome)}, Payload: report.Result})
	}
	if len(late) == 0 {
		return nil
	}
	_, err := r.journal.ledger.StartLate(ctx, ledger.Opening{
		Continues: r.ID(), Subjects: r.subjects, Details: fmt.Appendf(nil, `{"late_result_of_call":%d}`, call),
		Events: append(late, event.Draft{Body: event.RunSealed{End: event.Ended}}), Key: key,
	})
	return err
}
