package engine_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/verify"
)

func TestAResumeNeverChangesWhatAnEqualCallDoes(t *testing.T) {
	const payment = `{"sum":1}`
	collectors := map[string]func(*fixture, *engine.Run){
		"a repeat": func(f *fixture, run *engine.Run) {
			if got := f.call(run, "pay", payment, nil); !got.Recovered {
				f.t.Errorf("the repeat got %+v", got)
			}
		},
		"Continue": func(f *fixture, run *engine.Run) {
			if got := must(run.Continue(ctx)); got == nil || !got.Recovered {
				f.t.Errorf("Continue got %+v", got)
			}
		},
		"a planner": func(f *fixture, run *engine.Run) {
			wantError(f.t, run.Drive(ctx, engine.PlannerFunc(func(context.Context, []engine.Turn) (engine.Step, error) {
				return engine.Step{}, engine.Transient(errBoom)
			}), nil), errBoom)
		},
	}
	for name, collect := range collectors {
		// Each bit puts a restart before one of the steps.
		for restarts := range 8 {
			t.Run(fmt.Sprintf("%s/%03b", name, restarts), func(t *testing.T) {
				f := newFixture(t, allowAll, withEmail)
				run := f.start()
				f.next(returns("", errBoom))
				f.call(run, "pay", payment, engine.ErrInDoubt)
				f.rule(run, event.Happened, ada)
				for i, step := range []func(){
					func() { f.call(run, "email", `{}`, nil) },
					func() { collect(f, run); f.wantInvoked(2) },
					func() {
						if got := must(run.Continue(ctx)); got != nil {
							t.Errorf("the outcome came again: %+v", got)
						}
						f.call(run, "pay", payment, nil)
						f.wantInvoked(3)
					},
				} {
					if restarts>>i&1 == 1 {
						run = f.restart()
					}
					step()
				}
				f.wantConduct(run, verify.LawfulAsDeclared)
			})
		}
	}
}

func TestContinueSaysThatAWriteDidNotHappen(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start()
	f.next(returns("", errBoom))
	f.call(run, "pay", `{}`, engine.ErrInDoubt)
	f.rule(run, event.NotHappened, ada)
	_, err := f.restart().Continue(ctx)
	wantError(t, err, engine.ErrToolFailed)
	if got := must(f.restart().Continue(ctx)); got != nil {
		t.Errorf("%+v", got)
	}
}

func TestOnlyTheEngineRecordsThatAnOutcomeWasDelivered(t *testing.T) {
	forged := event.Draft{Body: event.Custom{Name: "docket.outcome_delivered"}, Payload: []byte(`{"call":2}`)}
	f := newFixture(t, allowAll)
	run := f.start()
	f.next(func(_ context.Context, call engine.Invocation) ([]byte, error) {
		if call.Record(forged.Body, forged.Payload) == nil {
			t.Error("a tool recorded it")
		}
		return nil, errBoom
	})
	f.call(run, "pay", `{}`, engine.ErrInDoubt)
	f.rule(run, event.Happened, ada)
	if run.Record(ctx, forged) == nil {
		t.Error("a caller recorded it")
	}
	f.call(run, "pay", `{}`, nil)
	testkit.Check(t, run.Complete(ctx))
	f.wantLog(run, "tool_call decision dispatch doubt ruling docket.outcome_delivered run_sealed")
}
