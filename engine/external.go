package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// External is a handle on a governed run whose tools run elsewhere: behind a gateway, or in a
// client of the server. That host proposes a call, runs the tool once its dispatch is granted, and reports.
//
// The handle keeps nothing that the log does not. It is safe for concurrent use, a run may have
// several calls under way and several handles in several processes, and each method can be repeated.
type External struct {
	run  *Run
	host hostTerms
	// unusable is why the run can get no decision or dispatch from this engine.
	unusable error
	turn     chan struct{}
}

// External returns a handle on an external run, open or ended. It records nothing.
func (e *Engine) External(run uint64) (*External, error) {
	opening, err := e.ledger.Event(run, 0)
	if err != nil {
		return nil, err
	}
	if body, _ := opening.Body.(event.RunOpened); body.Charter == nil || !body.Charter.External {
		return nil, fmt.Errorf("%w: run %d is not a governed run whose tools run outside the engine", ErrInvalid, run)
	}
	j, err := openJournal(e.ledger, run)
	if err != nil {
		return nil, err
	}
	x := &External{run: e.handleOf(j), host: hostTermsOf(opening), turn: make(chan struct{}, 1)}
	// Such a run still takes the reports of calls that were under way, and can be ended.
	if err := x.run.loadTerms(); errors.Is(err, ledger.ErrRead) || errors.Is(err, ledger.ErrClosed) {
		return nil, err
	} else if err != nil {
		x.unusable = fmt.Errorf("run %d cannot be driven: %w", run, err)
	}
	return x, nil
}

// ID returns the run's id in the ledger.
func (x *External) ID() uint64 { return x.run.ID() }

// State returns the run's state as this handle last saw it.
func (x *External) State() *projections.Run { return x.run.State() }

// inTurn keeps the journal to one goroutine.
func inTurn[T any](ctx context.Context, x *External, f func() (T, error)) (T, error) {
	select {
	case x.turn <- struct{}{}:
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
	defer func() { <-x.turn }()
	x.run.journal.recent.begin()
	defer x.run.journal.recent.end()
	return f()
}

// once is a transaction under an idempotency key, unless that is empty. If
// the key was used before, compose is not called, and first says what that use appended.
func (x *External) once(ctx context.Context, key string, compose func(*transaction) error) (first ledger.Appended, err error) {
	if key == "" {
		return first, x.run.transact(ctx, compose)
	}
	err = x.run.transact(ctx, func(tx *transaction) (err error) {
		if first, err = tx.composer.Once(key); err != nil || first.Repeated {
			return err
		}
		return compose(tx)
	})
	if !errors.Is(err, event.ErrSealed) {
		return first, err
	}
	_, lookupErr := x.run.journal.ledger.Compose(ctx, x.ID(), func(c *ledger.Composer) (err error) {
		first, err = c.Once(key)
		return err
	})
	if lookupErr != nil || first.Repeated {
		return first, lookupErr
	}
	return first, err
}

// Wait returns once the run has more than that many events, or has ended. [Progress] says how many it had.
func (x *External) Wait(ctx context.Context, events uint64) error {
	// A tail would read every other run's events too, once for each waiter.
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if head, err := x.run.journal.ledger.Head(x.ID()); err != nil || head.Events > events || head.Sealed {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Resume says that the run's last host is gone: each write that it had under way is then in doubt.
// key, unless empty, makes it safe to repeat.
func (x *External) Resume(ctx context.Context, key string) error {
	_, err := inTurn(ctx, x, func() (ledger.Appended, error) {
		return x.once(ctx, keyFor("resume", key), func(tx *transaction) error {
			if err := tx.add(event.RunResumed{}, nil); err != nil {
				return err
			}
			return tx.loseDispatched()
		})
	})
	return err
}

func keyFor(purpose, key string) string {
	if key == "" {
		return ""
	}
	return purpose + "/" + key
}

// Seal ends the run as [event.Completed], which needs a call that succeeded and none that is open, or as
// [event.Ended], [event.Failed] or [event.Cancelled]. A run that has ended in that way already is no error.
func (x *External) Seal(ctx context.Context, end event.End, reason string) error {
	if !slices.Contains([]event.End{event.Completed, event.Ended, event.Failed, event.Cancelled}, end) {
		return fmt.Errorf("%w: a host ends a run as completed, ended, failed or cancelled, and not as %.40q", ErrInvalid, end)
	}
	_, err := inTurn(ctx, x, func() (struct{}, error) {
		return struct{}{}, x.run.transact(ctx, func(tx *transaction) error {
			switch g := tx.state.Governance; {
			case end != event.Completed:
				return tx.seal(end, event.CallerDecision, reason)
			case g.LastEffect != 0:
				return tx.complete(event.EffectReceipt, g.LastEffect, reason)
			default:
				return tx.complete(event.GoalObserved, g.LastSuccess, reason)
			}
		})
	})
	if x.run.state().Sealed {
		x.run.engine.locks.release(x.ID())
	}
	if sealed, ok := errors.AsType[*EndedError](err); ok && sealed.End == end {
		return nil
	}
	return err
}
