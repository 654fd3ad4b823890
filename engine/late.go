package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// settleLate records the report of an attempt that was given up on, if its call is still in doubt.
// A success settles the doubt. Any other outcome cannot speak for other attempts, and is kept for the person who reconciles.
func (tx *transaction) settleLate(id uint64, report Report, conflicted bool) (taken bool, _ error) {
	call := tx.state.Calls[id]
	if call.Stage != projections.Doubtful || report.Outcome == projections.AttemptUnknown && len(report.Events) == 0 {
		return false, nil
	}
	if err := tx.addAll(ofCall(id, report.Events)); err != nil {
		return false, err
	}
	if report.Outcome == projections.AttemptSucceeded && !conflicted {
		if err := tx.add(event.ToolResult{Call: id, Status: event.StatusRecovered}, report.Result); err != nil {
			return false, err
		}
		return true, tx.moveBreaker(call.Tool)
	}
	doubt, words := event.Doubt{Call: id, Cause: doubtOf(report.Outcome)}, report.Result
	if conflicted {
		doubt.Cause = event.KeyConflict
	} else if doubt.Cause == "" {
		doubt.Cause, words = event.LostReply, recordable(fmt.Appendf(nil, "reported late as %s: %s", report.Outcome, words))
	}
	return true, tx.add(doubt, words)
}

// keepLate keeps the report of a driver whose run has ended or was taken over.
func (r *Run) keepLate(ctx context.Context, call projections.Call, report Report) error {
	kept := false
	err := r.journal.transact(ctx, func(tx *transaction) (err error) {
		// The new driver has recorded that this read got no answer.
		if kept = !tx.state.Writes(call) && len(report.Events) == 0; kept {
			return nil
		}
		if kept, err = tx.settleLate(call.ID, report, r.journal.calls.conflicted[call.ID]); err != nil || !kept {
			return err
		}
		if _, open := tx.state.Calls[call.ID]; open {
			return nil
		}
		return tx.addAbout(settledLate, call.ID)
	})
	if err == nil && kept {
		return nil
	}
	if errors.Is(err, event.ErrSealed) {
		err = nil
	}
	return errors.Join(err, r.recordLate(ctx, call.ID, report, ""))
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
