package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

// scripted proposes the steps in order, and then stops.
func scripted(steps ...engine.Step) engine.PlannerFunc {
	return func(_ context.Context, history []engine.Turn) (engine.Step, error) {
		return append(steps, engine.Step{})[len(history)], nil
	}
}

var look, pay = engine.Step{Tool: "look"}, engine.Step{Tool: "pay", Arguments: `{"sum":1}`}

func TestAPlannerThatMerelyStopsHasNotSucceeded(t *testing.T) {
	never := func(*engine.Observation) bool { return false }
	always := func(*engine.Observation) bool { return true }
	for i, c := range []struct {
		planner engine.Planner
		goal    engine.Goal
		end     event.End
		reason  event.Cause
	}{
		{scripted(), nil, event.Failed, event.NoEvidence},
		{scripted(look, engine.Step{Tool: "unknown"}), nil, event.Failed, event.NoEvidence},
		{scripted(pay), never, event.Failed, event.NoEvidence},
		{scripted(pay, look), nil, event.Completed, event.EffectReceipt},
		{scripted(look, pay), always, event.Completed, event.GoalObserved},
		{scripted(engine.Step{Tool: "pay", Arguments: make(chan int)}), nil, event.Failed, event.PlannerError},
		{engine.PlannerFunc(func(context.Context, []engine.Turn) (engine.Step, error) { panic("boom") }), nil, event.Failed, event.PlannerError},
		{engine.PlannerFunc(func(context.Context, []engine.Turn) (engine.Step, error) { return look, nil }), nil, event.BudgetExhausted, event.Looping},
		{scripted(engine.Step{Tool: "look", Usage: engine.Usage{InputTokens: 50}}, pay), nil, event.BudgetExhausted, event.OverTokens},
	} {
		run := newFixture(t, "default: allow\nbudgets: {tokens: 50}").start()
		err := run.Drive(ctx, c.planner, c.goal)
		if seal := run.State().Seal; seal == nil || seal.End != c.end || seal.Reason != c.reason || (err == nil) != (c.end == event.Completed) {
			t.Errorf("case %d: %+v, %v", i, seal, err)
		}
	}
}

func TestOnResumeTheFrozenProposalRunsAndThePlannerIsNotAskedAgain(t *testing.T) {
	f := newFixture(t, "")
	run := f.start()
	wantError(t, run.Drive(ctx, scripted(look, pay), nil), engine.ErrAwaitingApproval)
	f.rule(run, event.Approve, ada)
	var asked [][]engine.Turn
	run = f.restart()
	testkit.Check(t, run.Drive(ctx, engine.PlannerFunc(func(_ context.Context, history []engine.Turn) (engine.Step, error) {
		asked = append(asked, history)
		return engine.Step{}, nil
	}), nil))
	if f.wantInvoked(2); len(asked) != 1 || len(asked[0]) != 2 || string(asked[0][1].Observation.Arguments) != `{"sum":1}` {
		t.Errorf("%+v", asked)
	}
}

func TestATransientPlannerErrorLeavesTheRunOpenAndItsTokensSpent(t *testing.T) {
	run := newFixture(t, allowAll).start()
	wantError(t, run.Drive(ctx, engine.PlannerFunc(func(context.Context, []engine.Turn) (engine.Step, error) {
		return engine.Step{Usage: engine.Usage{InputTokens: 7}}, engine.Transient(errBoom)
	}), nil), errBoom)
	if state := run.State(); state.Sealed || state.Tokens != 7 {
		t.Errorf("%+v", state)
	}
}

func TestAHungPlannerIsStoppedByTheWallTime(t *testing.T) {
	f := newFixture(t, "budgets: {wall_time: 200ms}", func(f *fixture, _ *engine.Tool) { f.config.Ledger.Now = nil })
	release := make(chan struct{})
	defer close(release)
	hangs := engine.PlannerFunc(func(context.Context, []engine.Turn) (engine.Step, error) { <-release; return pay, nil })
	wantError(t, f.start().Drive(ctx, hangs, nil), endedFor(event.OverWallTime))
}

func TestARerunGetsTheRecordedOutcomesAndReportsTheFirstDivergence(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start()
	var seen []string
	agent := func(ctx context.Context, caller engine.Caller) error {
		for _, tool := range []string{"look", "unknown", "look", "pay", "pay"} {
			var options []engine.CallOption
			if tool == "pay" {
				options = append(options, engine.WithKey("once"))
			}
			observation, err := caller.Call(ctx, tool, `{"sum":1}`, options...)
			seen = append(seen, fmt.Sprint(observation, err))
		}
		return nil
	}
	f.next(returns("first", nil), returns("", errBoom))
	testkit.Check(t, agent(ctx, run))
	testkit.Check(t, run.Complete(ctx))
	live := strings.Join(seen, "\n")

	capsule, trust := exported(t, f.eng.Ledger(), ledger.Selection{All: true})
	events := engine.FromCapsule(capsule, trust, run.ID())
	seen = nil
	if err := engine.Rerun(ctx, events, agent); err != nil || strings.Join(seen, "\n") != live {
		t.Errorf("%v\n%q\nwant\n%s", err, seen, live)
	}
	step := func(tool string) engine.Step { return engine.Step{Tool: tool, Arguments: `{ "sum": 1 }`} }
	for want, planner := range map[string]engine.Planner{
		`call 2 is recorded as look {"sum":1}, and the agent calls look {}`:               scripted(look, pay),
		`the agent stops before call 6, unknown {"sum":1}`:                                scripted(step("look")),
		`call 12, pay {"sum":1}, is recorded with the key "once", and the agent gives ""`: scripted(step("look"), step("unknown"), step("look"), pay),
	} {
		divergence, ok := errors.AsType[*engine.DivergenceError](engine.Rerun(ctx, events, engine.Planned(planner, nil)))
		if !ok || divergence.Error() != want {
			t.Errorf("got %v, want %s", divergence, want)
		}
	}
	f.wantInvoked(3)

	capsule, trust = exported(t, f.eng.Ledger(), ledger.Selection{All: true, Withhold: true})
	if err := engine.Rerun(ctx, engine.FromCapsule(capsule, trust, run.ID()), agent); err == nil || !strings.Contains(err.Error(), "withheld") {
		t.Errorf("without payloads: %v", err)
	}
	if err := engine.Rerun(ctx, engine.FromCapsule(strings.NewReader("junk"), trust, run.ID()), agent); err == nil {
		t.Error("junk was rerun")
	}
}

func TestAnImportedRunCanBeRerun(t *testing.T) {
	im := importer.Importer{Ledger: testkit.Ledger(t), SpoolDir: t.TempDir()}
	testkit.Check(t, im.Import(ctx, "chat", strings.NewReader(`
		{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"look","arguments":"{\"at\":1}"}}]}
		{"role":"tool","tool_call_id":"c","content":"sunny"}`)))
	testkit.Check(t, engine.Rerun(ctx, im.Ledger.Events(1, ledger.Read{}), func(ctx context.Context, caller engine.Caller) error {
		observation, err := caller.Call(ctx, "look", map[string]int{"at": 1})
		if err == nil && string(observation.Untrusted) != "sunny" {
			t.Errorf("%s", observation.Untrusted)
		}
		return err
	}))
}
