package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

// ErrBreakerOpen says that a model has failed too often, and is not to be called for now.
var ErrBreakerOpen = errors.New("its circuit breaker is open")

var errBudgetSpent = errors.New("the run's tokens or wall time are spent")

// Recorder lets a [Planner] or a [Voter] read the run's record, and put its model calls on it.
// It is safe for concurrent use, and works until the call that it came with has ended.
type Recorder struct {
	run *Run
	// mu keeps the journal to one writer, and closed keeps out a goroutine that outlives its deadline.
	mu     sync.Mutex
	closed bool
	// remote is set, and run is not, outside an engine.
	remote *Remote
}

type recorderKey struct{}

// RecorderOf returns the Recorder in the context that a planner or a voter is given, and nil for any other.
func RecorderOf(ctx context.Context) *Recorder {
	recorder, _ := ctx.Value(recorderKey{}).(*Recorder)
	return recorder
}

func (r *Run) withRecorder(ctx context.Context) (context.Context, *Recorder) {
	recorder := &Recorder{run: r}
	return context.WithValue(ctx, recorderKey{}, recorder), recorder
}

func (r *Recorder) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

// transact records what has happened, whatever has become of the context.
func (r *Recorder) transact(ctx context.Context, compose func(*transaction) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return errors.New("the run has gone on without this planner or voter")
	}
	return r.run.transact(context.WithoutCancel(ctx), compose)
}

// Run returns the run's id.
func (r *Recorder) Run() uint64 {
	if r.remote != nil {
		return r.remote.Run
	}
	return r.run.ID()
}

// Events yields the events of this run or, within an engine, of another, such as the one that it continues.
// Those for which needsPayload is false may come with their payload withheld. If it is nil, none does.
func (r *Recorder) Events(ctx context.Context, run uint64, needsPayload func(event.Body) bool) iter.Seq2[event.Event, error] {
	if r.remote != nil {
		return r.remote.events(ctx, run)
	}
	l := r.run.journal.ledger
	return func(yield func(event.Event, error) bool) {
		for e, err := range l.Events(run, ledger.Read{SkipPayloads: needsPayload != nil}) {
			if err == nil && needsPayload != nil && needsPayload(e.Body) {
				e, err = l.Event(run, e.Seq)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// Admit returns nil if a model may be called now: it is one of [Config.Models], nothing
// of the run was erased, tokens and time are left, and the model's breaker lets it through.
func (r *Recorder) Admit(ctx context.Context, model string) error {
	if r.remote != nil {
		return r.remote.admit(ctx, model)
	}
	if !slices.Contains(r.run.charter.Models, model) {
		return fmt.Errorf("the model %.128q is not among the run's; add its name to Config.Models", model)
	}
	var position event.Circuit
	err := r.transact(ctx, func(tx *transaction) error {
		if tx.state.Spent(event.OverTokens, tx.now()) || tx.state.Spent(event.OverWallTime, tx.now()) {
			return errBudgetSpent
		}
		err := tx.moveModelBreaker(model)
		position, _ = tx.state.ModelBreaker(model, tx.now())
		return err
	})
	if err == nil && position == event.CircuitOpen {
		return fmt.Errorf("the model %s: %w", model, ErrBreakerOpen)
	}
	return cmp.Or(err, r.run.journal.checkUnerased())
}

// Record adds model calls, messages, contexts and custom events, all or none.
// A model call's tokens count against the budget, and its fault towards the model's breaker.
func (r *Recorder) Record(ctx context.Context, drafts ...event.Draft) error {
	if r.remote != nil {
		return r.remote.record(ctx, drafts)
	}
	return r.transact(ctx, func(tx *transaction) error {
		for _, draft := range drafts {
			err := checkUnreserved(draft.Body)
			if err != nil {
				return err
			}
			switch body := draft.Body.(type) {
			case event.ModelCall:
				err = cmp.Or(tx.add(clamped(body), draft.Payload), tx.moveModelBreaker(body.Model))
			case event.Message, event.Context, event.Custom:
				err = tx.add(body, draft.Payload)
			default:
				err = fmt.Errorf("a planner or a voter cannot record a %T", body)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (tx *transaction) moveModelBreaker(model string) error {
	if _, due := tx.state.ModelBreaker(model, tx.now()); due != "" {
		return tx.add(event.ModelBreaker{Model: model, To: due}, nil)
	}
	return nil
}
