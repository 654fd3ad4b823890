package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// Run is a driver's handle on a governed run. It does one thing at a time: a
// method that is called while another is under way returns [ErrBusy].
type Run struct {
	engine  *Engine
	journal *journal
	driver  uint64

	charter *event.Charter
	terms   action.Terms
	gate    gate.Gate
	// hiding is nil if the run cannot hide calls.
	hiding *hiding
	// subjects are known only to the handle that started the run: the ledger keeps hashes of them.
	subjects []string
}

// ID returns the run's id in the ledger.
func (r *Run) ID() uint64 { return r.journal.id }

// State returns the run's state as this driver last saw it. It can be called at any time.
func (r *Run) State() *projections.Run { return r.state().Clone() }

func (r *Run) state() *projections.Run { return r.journal.state.Load() }

// act runs f as the run's one driver, with the run's latest state.
func (r *Run) act(ctx context.Context, f func() error) error {
	return r.claimed(ctx, func() error {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
		return f()
	})
}

func (r *Run) claimed(ctx context.Context, f func() error) error {
	release, err := r.engine.claim(ctx, r.ID())
	if err != nil {
		return err
	}
	defer release()
	defer r.engine.locks.release(r.ID())
	r.journal.recent.begin()
	defer r.journal.recent.end()
	return f()
}

// catchUp needs the claim. Nobody else is acting then, so a call that is still dispatched is one whose result could not be written.
func (r *Run) catchUp(ctx context.Context) error {
	return r.transact(ctx, (*transaction).loseDispatched)
}

func (r *Run) transact(ctx context.Context, compose func(*transaction) error) error {
	if r.journal.watch != nil {
		return r.transactWatched(ctx, compose)
	}
	return r.transactAsDriver(ctx, compose)
}

func (r *Run) transactAsDriver(ctx context.Context, compose func(*transaction) error) error {
	return r.journal.transact(ctx, func(tx *transaction) error {
		// Claims, and not drivers, keep an external run's hosts apart.
		if tx.state.Governance.Driver != r.driver && !r.charter.External {
			return fmt.Errorf("run %d: %w", r.ID(), ErrSuperseded)
		}
		return compose(tx)
	})
}

// endedOr returns err or, if there is none and the run has ended, an [EndedError].
func endedOr(state *projections.Run, err error) error {
	if err == nil && state.Sealed {
		return ended(state)
	}
	return err
}

// Wait returns once the run no longer waits for a person, or with an [EndedError]. It does not hinder other methods.
func (r *Run) Wait(ctx context.Context) error {
	l := r.journal.ledger
	// The tail begins before the state is read, so nothing falls between them.
	tail := l.Tail(ctx, ledger.Read{From: l.Status().Size, SkipPayloads: true})
	state, err := projections.Replay(l.Events(r.ID(), ledger.Read{SkipPayloads: true}))
	if err != nil || !waitsForPerson(state) {
		return endedOr(state, err)
	}
	for e, err := range tail {
		if err == nil && e.Run == r.ID() && e.Seq >= state.Events {
			err = state.Apply(e)
		}
		if err != nil || !waitsForPerson(state) {
			return endedOr(state, err)
		}
	}
	return ledger.ErrClosed
}

func waitsForPerson(state *projections.Run) bool {
	return state.Phase == projections.WaitingForApproval || state.Phase == projections.InDoubt
}

// Complete ends the run on the receipt of its latest effect. Without one the error is [ErrNoEvidence], and the run stays open.
func (r *Run) Complete(ctx context.Context) error {
	return r.act(ctx, func() error { return r.complete(ctx, event.EffectReceipt, r.state().Governance.LastEffect) })
}

// CompleteOn ends the run on an observation that its goal already holds. It must be the latest that succeeded.
func (r *Run) CompleteOn(ctx context.Context, observation *Observation) error {
	if observation == nil || observation.Run != r.ID() {
		return ErrNoEvidence
	}
	return r.act(ctx, func() error { return r.complete(ctx, event.GoalObserved, observation.Seq) })
}

func (r *Run) complete(ctx context.Context, reason event.Cause, evidence uint64) error {
	return r.transact(ctx, func(tx *transaction) error { return tx.complete(reason, evidence, "") })
}

func (tx *transaction) complete(reason event.Cause, evidence uint64, words string) error {
	open := openCalls(tx.state)
	if len(open) > 0 && (open[0].Stage == projections.AwaitingApproval || open[0].Stage == projections.Doubtful) {
		return unfinished(open[0])
	}
	if err := checkUnpaused(tx.state); err != nil {
		return err
	}
	if len(open) > 0 {
		return fmt.Errorf("call %d of %s: %w", open[0].ID, toolName(open[0].Tool), ErrUnfinished)
	}
	err := tx.add(event.RunSealed{End: event.Completed, Reason: reason, Evidence: evidence}, optional(words))
	if refusal, ok := errors.AsType[*projections.Violation](err); ok && refusal.Cause == event.NoEvidence {
		return fmt.Errorf("run %d: %w", tx.state.ID, ErrNoEvidence)
	}
	return err
}

// Fail ends the run as failed. The receipt of a call in doubt is looked up first; if there is none, the seal lists the call.
func (r *Run) Fail(ctx context.Context, reason string) error {
	return r.act(ctx, func() error { return r.stop(ctx, event.Failed, event.CallerDecision, reason) })
}

// Cancel is Fail for a run that is called off. To cancel a run while a call is under way, use the function [Cancel].
func (r *Run) Cancel(ctx context.Context, reason string) error {
	return r.act(ctx, func() error { return r.stop(ctx, event.Cancelled, event.CallerDecision, reason) })
}

func (r *Run) stop(ctx context.Context, end event.End, cause event.Cause, words string) error {
	for _, call := range openCalls(r.state()) {
		if call.Stage == projections.Doubtful {
			if _, err := r.lookUp(ctx, call); err != nil && !errors.Is(err, ErrErased) {
				return err
			}
		}
	}
	return r.transact(ctx, func(tx *transaction) error { return tx.seal(end, cause, words) })
}
