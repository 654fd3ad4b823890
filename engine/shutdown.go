package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/ledger"
)

var errShuttingDown = fmt.Errorf("the engine is shutting down: %w", ledger.ErrClosed)

// Close closes the ledger at once. A write that is under way cannot record its result, and is in doubt from then on.
func (e *Engine) Close() error {
	defer e.locks.close()
	e.drain()
	return e.ledger.Close()
}

// Shutdown is Close once the tools, planners and voters that are at work have returned, and what they did is recorded.
// Meanwhile no run starts and no attempt begins: the error is [ledger.ErrClosed]. Runs stay open, for [Engine.Resume].
// If the context ends first, Shutdown closes the ledger all the same, and returns the context's error.
//
// It does not wait for the hosts of external runs, whose grants outlive the engine.
func (e *Engine) Shutdown(ctx context.Context) error {
	e.drain()
	idle := make(chan struct{})
	go func() {
		e.acting.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return e.Close()
	case <-ctx.Done():
		return errors.Join(ctx.Err(), e.Close())
	}
}

func (e *Engine) drain() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.checkRunning() == nil {
		close(e.draining)
	}
}

func (e *Engine) checkRunning() error {
	select {
	case <-e.draining:
		return errShuttingDown
	default:
		return nil
	}
}
