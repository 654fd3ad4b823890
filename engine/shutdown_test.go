package engine_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

// shuttingDown begins a shutdown from within a tool, and behaves as told once the engine takes no new work.
func (f *fixture) shuttingDown(done chan<- error, then behaviour) behaviour {
	return func(ctx context.Context, call engine.Invocation) ([]byte, error) {
		go func() { done <- f.eng.Shutdown(context.WithoutCancel(ctx)) }()
		for {
			if _, err := f.eng.Start(ctx, "job"); errors.Is(err, ledger.ErrClosed) {
				return then(ctx, call)
			}
			runtime.Gosched()
		}
	}
}

func TestShutdownRecordsTheCallUnderWayAndBeginsNoOther(t *testing.T) {
	f := newFixture(t, allowAll)
	run, idle, done := f.start(), must(f.eng.Start(ctx, "idle")), make(chan error, 1)
	f.next(f.shuttingDown(done, func(context.Context, engine.Invocation) ([]byte, error) {
		if _, err := idle.Call(ctx, "pay", nil); !errors.Is(err, ledger.ErrClosed) {
			t.Errorf("another run's call got %v", err)
		}
		return []byte("paid"), nil
	}))
	second := engine.Step{Tool: "pay", Arguments: `{"sum":2}`}
	wantError(t, run.Drive(ctx, scripted(pay, second), nil), ledger.ErrClosed)
	testkit.Check(t, <-done)
	f.wantInvoked(1)

	run = f.restart()
	testkit.Check(t, run.Drive(ctx, scripted(pay, second), nil))
	f.wantLog(run, "tool_call decision dispatch tool_result run_resumed tool_call decision dispatch tool_result run_sealed")
}

func TestShutdownDoesNotWaitForARetry(t *testing.T) {
	f := newFixture(t, allowAll, func(_ *fixture, pay *engine.Tool) { pay.Backoff = time.Hour })
	done := make(chan error, 1)
	f.next(f.shuttingDown(done, returns("", engine.Transient(errBoom))))
	_, err := f.start().Call(ctx, "pay", nil)
	if !errors.Is(err, ledger.ErrClosed) || errors.Is(err, engine.ErrInDoubt) || errors.Is(err, engine.ErrToolFailed) {
		t.Errorf("got %v", err)
	}
	testkit.Check(t, <-done)
	run := f.restart()
	f.call(run, "pay", "{}", nil)
	f.wantLog(run, "tool_call decision dispatch tool_result run_resumed dispatch tool_result")
}

func TestAShutdownThatRunsOutOfTimeLeavesTheWriteInDoubt(t *testing.T) {
	f := newFixture(t, allowAll)
	f.next(func(context.Context, engine.Invocation) ([]byte, error) {
		over, cancel := context.WithCancel(ctx)
		cancel()
		if err := f.eng.Shutdown(over); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		return []byte("paid"), nil
	})
	f.call(f.start(), "pay", "{}", engine.ErrInDoubt)
	f.eng = must(engine.Open(f.dir, f.config))
	wantDoubts(t, f.eng.Ledger(), 1)
}
