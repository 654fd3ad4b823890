package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/projections/findings"
)

const driverGone = "the driver stopped before it recorded a result"

// cutOff returns the writes that a run's latest state shows as under way, and whose outcome nobody will record.
func cutOff(l *ledger.Ledger, state *projections.Run) (calls []projections.Call, why string, _ error) {
	if state.Sealed || state.Governance == nil {
		return nil, "", nil
	}
	calls = slices.DeleteFunc(openCalls(state), func(c projections.Call) bool { return c.Stage != projections.Dispatched || !state.Writes(c) })
	if len(calls) == 0 {
		return nil, "", nil
	}
	lives, err := isLocked(lockPath(l, state))
	switch why = driverGone; {
	case errors.Is(err, os.ErrNotExist) && state.Governance.Charter.External:
		// Nothing shows whether a host elsewhere lives, but no attempt may outlast the run's wall time.
		lives, why = !state.Spent(event.OverWallTime, l.Now()), "its host reported nothing before the run's wall time was spent"
	case err != nil && !errors.Is(err, os.ErrNotExist):
		return nil, "", fmt.Errorf("looking for the driver of run %d: %w", state.ID, err)
	}
	if lives {
		return nil, "", nil
	}
	// The driver may have recorded the outcome, and unlocked, since the state was read.
	if head, err := l.Head(state.ID); err != nil || head.Events != state.Events {
		return nil, "", err
	}
	return calls, why, nil
}

// loseCutOff records the doubt about writes that were cut off.
func (j *journal) loseCutOff() error {
	return j.transact(context.Background(), func(tx *transaction) error {
		calls, why, err := cutOff(j.ledger, tx.state)
		if err != nil {
			return err
		}
		return tx.lose(calls, why)
	})
}

// Summarize is the [projections.Run.Summary] of a run's latest state, with what the log alone cannot tell:
// a write that is under way is in doubt exactly if its driver is gone. It records nothing.
func Summarize(l *ledger.Ledger, state *projections.Run) (projections.Summary, error) {
	summary := state.Summary()
	if state.Sealed {
		return summary, nil
	}
	lost, _, err := cutOff(l, state)
	if len(lost) > 0 {
		summary.Phase = projections.InDoubt
		return summary, nil
	}
	summary.InDoubt = slices.DeleteFunc(summary.InDoubt, func(id uint64) bool { return !state.Calls[id].Doubted })
	return summary, err
}

// CutOffFindings returns a finding for each write of a run whose driver is gone, and whose doubt is not on record yet.
// [findings.Of] has the others. It records nothing.
func CutOffFindings(l *ledger.Ledger, run uint64) ([]findings.Finding, error) {
	state, err := openGoverned(l, run)
	if err != nil || state == nil {
		return nil, err
	}
	lost, _, err := cutOff(l, state)
	var found []findings.Finding
	for _, call := range lost {
		if !call.Doubted {
			found = append(found, findings.InDoubt(call.ID, call.Tool, state.Time))
		}
	}
	return found, err
}

// OpenRun is a governed run that has not ended.
type OpenRun struct {
	projections.Summary
	// External says that its tools run elsewhere, so that [Engine.Resume] does not take it.
	External bool `json:"external"`
}

// OpenRuns yields the governed runs that have not ended, oldest first. A run that cannot be read yields an error, and the rest follow.
func OpenRuns(l *ledger.Ledger) iter.Seq2[OpenRun, error] {
	return func(yield func(OpenRun, error) bool) {
		for id, err := range l.Runs() {
			var state *projections.Run
			if err == nil {
				state, err = openGoverned(l, id)
			}
			var run OpenRun
			if state != nil {
				run.External = state.Governance.Charter.External
				run.Summary, err = Summarize(l, state)
			}
			if (state != nil || err != nil) && !yield(run, err) {
				return
			}
		}
	}
}

// openGoverned returns the state of an open governed run, and nil for any other.
func openGoverned(l *ledger.Ledger, run uint64) (*projections.Run, error) {
	if open, err := isOpenGoverned(l, run); !open {
		return nil, err
	}
	state, err := projections.Replay(l.Events(run, ledger.Read{SkipPayloads: true}))
	if err != nil || state.Sealed {
		return nil, err
	}
	return state, nil
}

func isOpenGoverned(l *ledger.Ledger, run uint64) (bool, error) {
	if head, err := l.Head(run); err != nil || head.Sealed {
		return false, err
	}
	opening, err := l.Event(run, 0)
	body, _ := opening.Body.(event.RunOpened)
	return body.Charter != nil, err
}
