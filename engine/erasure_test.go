package engine_test

import (
	"context"
	"errors"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/verify"
)

const escalateAll = "default: escalate"

// erase erases those events of a run, or all of them.
func (f *fixture) erase(run *engine.Run, seqs ...uint64) {
	must(f.eng.Ledger().Erase(ctx, ledger.Erasure{Run: run.ID(), Seqs: seqs, Reason: "asked"}))
}

func TestAnErasedRunCanOnlyBeEnded(t *testing.T) {
	planner := engine.PlannerFunc(func(context.Context, []engine.Turn) (engine.Step, error) {
		t.Error("the planner was asked")
		return engine.Step{}, nil
	})
	for _, seqs := range [][]uint64{nil, {1}, {2}, {5}} {
		f := newFixture(t, allowAll)
		run := f.start()
		f.call(run, "pay", "{}", nil, engine.WithKey("k"))
		f.erase(run, seqs...)
		f.call(run, "pay", "{}", engine.ErrErased)
		f.call(run, "pay", "{}", engine.ErrErased, engine.WithKey("k"))
		wantError(t, run.Drive(ctx, planner, nil), engine.ErrErased)
		if _, err := f.eng.Resume(ctx, "job"); seqs != nil {
			wantError(t, err, engine.ErrErased)
		}
		must(engine.Cancel(ctx, f.eng.Ledger(), run.ID(), ""))
		f.wantInvoked(1)
		f.wantConduct(run, verify.AsRecorded)
	}
}

func TestAnErasureStopsTheNextAttempt(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start()
	f.next(func(context.Context, engine.Invocation) ([]byte, error) {
		f.erase(run, 1)
		return nil, engine.Transient(errBoom)
	})
	f.call(run, "pay", "{}", engine.ErrErased)
	f.wantInvoked(1)
}

func TestAnErasedRunIsCancelledWithItsDoubt(t *testing.T) {
	f := newFixture(t, allowAll, withLookup)
	run := f.start()
	f.next(returns("", errBoom))
	f.call(run, "pay", "{}", engine.ErrInDoubt)
	f.erase(run)
	testkit.Check(t, run.Cancel(ctx, ""))
	if seal := run.State().Seal; len(seal.InDoubt) != 1 {
		t.Errorf("%+v", seal)
	}
}

func TestADoubtIsStillReconciledIfItsArgumentsAreKept(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start()
	f.next(returns("", errBoom))
	f.call(run, "pay", "{}", engine.ErrInDoubt)
	f.erase(run, 1)
	f.rule(run, event.Happened, ada)
	testkit.Check(t, run.Complete(ctx))
}

func TestErasedRunsDoNotHideTheRequestsOfOthers(t *testing.T) {
	f := newFixture(t, escalateAll)
	for name, seqs := range map[string][]uint64{"whole": nil, "key": {1}, "call": {2}} {
		run := must(f.eng.Start(ctx, name))
		f.call(run, "pay", "{}", engine.ErrAwaitingApproval)
		f.erase(run, seqs...)
	}
	f.call(f.start(), "pay", "{}", engine.ErrAwaitingApproval)
	var erased, listed int
	for request, err := range engine.Pending(f.eng.Ledger()) {
		switch {
		case errors.Is(err, engine.ErrErased):
			erased++
		case err == nil && request.Name == "job":
			listed++
		default:
			t.Errorf("%q: %v", request.Name, err)
		}
	}
	if erased != 3 || listed != 1 {
		t.Errorf("%d runs are erased and %d listed", erased, listed)
	}
}

func TestASubjectFindsARunAndItsLateResult(t *testing.T) {
	f := newFixture(t, allowAll)
	must(f.eng.Start(ctx, "other", engine.Subjects("customer-8")))
	run := f.start(engine.Subjects("customer-7"), engine.Subjects("order-1"))
	f.next(func(context.Context, engine.Invocation) ([]byte, error) {
		_, err := engine.Cancel(ctx, f.eng.Ledger(), run.ID(), "")
		return []byte("paid"), err
	})
	f.call(run, "pay", "{}", engine.ErrInDoubt)
	for _, tag := range []string{"customer-7", "order-1"} {
		found := must(f.eng.Ledger().Erase(ctx, ledger.Erasure{Subject: tag, Reason: "asked", DryRun: true}))
		if len(found) != 2 || found[0].Run != run.ID() {
			t.Errorf("%s: %+v", tag, found)
		}
	}
	if _, err := f.eng.Start(ctx, "untagged", engine.Subjects("")); err == nil {
		t.Error("an empty tag was taken")
	}
}

func TestAnErasedRunDoesNotWaitForAnApprovalThatCannotCome(t *testing.T) {
	f := newFixture(t, escalateAll)
	run := f.start()
	f.call(run, "pay", "{}", engine.ErrAwaitingApproval)
	f.erase(run)
	if _, err := run.Continue(ctx); !errors.Is(err, engine.ErrErased) || errors.Is(err, engine.ErrAwaitingApproval) {
		t.Error(err)
	}
}

func TestALateResultOfAnErasedRunIsErased(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start()
	f.next(func(context.Context, engine.Invocation) ([]byte, error) {
		_, err := engine.Cancel(ctx, f.eng.Ledger(), run.ID(), "")
		f.erase(run)
		return []byte("paid"), err
	})
	f.call(run, "pay", "{}", engine.ErrInDoubt)
	runs := testkit.Collect(t, f.eng.Ledger().Runs())
	if late := must(f.eng.Ledger().Event(runs[1], 1)); late.Payload.State != event.Erased {
		t.Errorf("got %+v", late)
	}
}
