package engine

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

const longestBackoff = 30 * time.Second

// attempt is what prepare decided: a dispatch to carry out, or why the call stays as it is.
type attempt struct {
	dispatched bool
	token      []byte
	limit      time.Duration
	held       error
}

// advance takes a call as far as it can go. next, if set, was already prepared.
func (r *Run) advance(ctx context.Context, id uint64, next *attempt) (*Observation, error) {
	var lastFailure error
	for id = r.journal.calls.latest(id); ; {
		if next == nil {
			var err error
			if next, err = r.resume(ctx, id); err != nil {
				return nil, r.withDoubt(id, err)
			}
		}
		call, open := r.state().Calls[id]
		switch {
		case !open || r.state().Sealed:
			return r.outcome(ctx, id, ofTool(lastFailure))
		case next.held == nil && isDeliberated(call):
			var err error
			if id, next, err = r.deliberate(ctx, call); err != nil {
				return nil, err
			}
			continue
		case !next.dispatched:
			return nil, withCause(cmp.Or(next.held, unfinished(call)), ofTool(lastFailure))
		}
		var err error
		if lastFailure, err = r.execute(ctx, call, next); err != nil {
			return nil, err
		}
		if call := r.state().Calls[id]; call.Stage == projections.Doubtful && markOf(lastFailure) == event.StatusFailed {
			return nil, withCause(unfinished(call), ofTool(lastFailure))
		}
		if err := r.backOff(ctx, id); err != nil {
			return nil, err
		}
		next = nil
	}
}

func isDeliberated(call projections.Call) bool {
	return call.Stage == projections.InReview || call.Stage == projections.Revising || call.Stage == projections.FallingBack
}

// deliberate takes a step towards the end of a review, and returns the call to go on with.
func (r *Run) deliberate(ctx context.Context, call projections.Call) (uint64, *attempt, error) {
	if err := checkUnpaused(r.state()); err != nil {
		return 0, nil, err
	}
	if call.Stage != projections.InReview {
		return r.replace(ctx, call)
	}
	return call.ID, nil, r.review(ctx, call.ID)
}

// withDoubt keeps an error, such as a cancelled context's, from passing for "nothing happened".
func (r *Run) withDoubt(id uint64, err error) error {
	if call := r.state().Calls[id]; call.Stage == projections.Doubtful && !errors.Is(err, ErrInDoubt) {
		return withCause(unfinished(call), err)
	}
	return err
}

// resume looks for the receipt of a call in doubt, and prepares the next attempt of one that is still open.
func (r *Run) resume(ctx context.Context, id uint64) (next *attempt, err error) {
	if call := r.state().Calls[id]; call.Stage == projections.Doubtful {
		held, err := r.lookUp(ctx, call)
		if held != nil || err != nil {
			return &attempt{held: withCause(unfinished(call), held)}, err
		}
	}
	if _, open := r.state().Calls[id]; !open {
		return &attempt{}, nil
	}
	err = r.transact(ctx, func(tx *transaction) (err error) {
		next, err = r.prepare(tx, id, nil)
		return err
	})
	return next, err
}

// prepare dispatches a call if all allows it, and otherwise records what stands in the way.
// claim, if any, is the dispatch's payload.
func (r *Run) prepare(tx *transaction, id uint64, claim []byte) (*attempt, error) {
	if err := r.journal.checkUnerased(); err != nil {
		return &attempt{held: r.withDoubt(id, err)}, nil
	}
	call, now := tx.state.Calls[id], tx.now()
	if tx.state.Sealed || call.Stage != projections.Ready && call.Stage != projections.Doubtful {
		return &attempt{}, nil
	}
	if err := checkUnpaused(tx.state); err != nil {
		return &attempt{held: r.withDoubt(id, err)}, nil
	}
	if err := checkNoDoubt(tx.state); err != nil && call.Stage == projections.Ready && tx.state.Writes(call) {
		return &attempt{held: err}, nil
	}
	if err := r.engine.checkRunning(); err != nil {
		return &attempt{held: withCause(unfinished(call), err)}, nil
	}
	if now.Sub(tx.composer.Now()) > event.ClockSkew {
		return &attempt{held: withCause(unfinished(call), ErrClockBehind)}, nil
	}
	if err := r.checkHeld(call); err != nil {
		return &attempt{held: withCause(unfinished(call), err)}, nil
	}
	admitted := true
	for _, name := range tx.state.BreakersOf(call) {
		if err := tx.moveBreaker(name); err != nil {
			return nil, err
		}
		admitted = admitted && tx.state.BreakerAdmits(name)
	}
	tool := r.toolOf(call)
	obstacle := tx.state.ExhaustedFor(call, now)
	switch {
	case call.Attempts >= tool.Attempts:
		obstacle = event.OutOfAttempts
	case obstacle == "" && !admitted:
		obstacle = event.BreakerOpen
	}
	switch {
	case call.Stage == projections.Doubtful && (obstacle != "" || !tool.Idempotent || !call.Approved(now)):
		return &attempt{}, nil
	case obstacle != "":
		return &attempt{}, tx.abandon(id, obstacle)
	case !call.Approved(now):
		return &attempt{}, tx.add(event.ApprovalExpired{Call: id}, nil)
	}
	return r.dispatch(tx, call, tool, claim)
}

func checkNoDoubt(state *projections.Run) error {
	for _, call := range openCalls(state) {
		if call.Stage == projections.Doubtful {
			return blockedBy(call)
		}
	}
	return nil
}

func (r *Run) dispatch(tx *transaction, call projections.Call, tool *tool, claim []byte) (*attempt, error) {
	now := tx.now()
	next := &attempt{dispatched: true}
	if len(tool.Capabilities) > 0 {
		token := event.Token{Grant: tx.state.Grant(call), Issued: now.UnixMicro(), Expires: now.Add(event.TokenLifetime).UnixMicro()}
		var err error
		if next.token, err = token.Sign(r.engine.config.GateKey); err != nil {
			return &attempt{held: withCause(unfinished(call), err)}, nil
		}
	}
	if !r.charter.External && tx.state.Writes(call) {
		if err := r.engine.locks.take(r.journal.ledger, tx.state); err != nil {
			return &attempt{held: withCause(unfinished(call), err)}, nil
		}
	}
	err := tx.add(event.Dispatch{Call: call.ID, Attempt: call.Attempts + 1, Token: next.token}, claim)
	next.limit = min(tool.Timeout, tx.state.WallTimeLeft(now))
	return next, err
}

func (tx *transaction) abandon(call uint64, cause event.Cause) error {
	if err := tx.add(event.CallAbandoned{Call: call, Cause: cause}, nil); err != nil || !cause.IsBudget() {
		return err
	}
	return tx.seal(event.BudgetExhausted, cause, "")
}

func (tx *transaction) moveBreaker(tool string) error {
	if to := tx.state.BreakerDue(tool, tx.now()); to != "" {
		return tx.add(event.Breaker{Tool: tool, To: to}, nil)
	}
	return nil
}

// backOff waits before another attempt of a call, if there can be one.
func (r *Run) backOff(ctx context.Context, id uint64) error {
	state := r.state()
	call, open := state.Calls[id]
	if !open {
		return nil
	}
	tool := r.toolOf(call)
	if call.Attempts < tool.Attempts && (call.Stage == projections.Ready || tool.Idempotent) {
		longest := min(min(tool.Backoff, longestBackoff)<<min(call.Attempts-1, 16), longestBackoff)
		select {
		case <-time.After(min(longest/2+rand.N(longest/2+1), state.WallTimeLeft(r.journal.ledger.Now())+time.Microsecond)):
		case <-ctx.Done():
		case <-r.engine.draining:
		}
	}
	if ctx.Err() == nil {
		return nil
	}
	if call.Stage == projections.Doubtful {
		return withCause(unfinished(call), ctx.Err())
	}
	return cmp.Or(r.transact(context.WithoutCancel(ctx), func(tx *transaction) error { return tx.abandon(id, event.CallerDecision) }), ctx.Err())
}
