package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/approval"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/verify"
)

const (
	pausing  = "default: allow\nintervene: pause\nbudgets: {wall_time: 1m}"
	stopping = "default: allow\nintervene: stop"
)

func deletion(target string) event.Draft {
	return event.Activity{Target: target}.Draft(event.SystemAction{Kind: event.FileDelete, PID: 7})
}

func record(run *engine.Run, draft event.Draft) error {
	return run.Record(ctx, draft)
}

func isDenied(_ context.Context, call engine.Invocation) ([]byte, error) {
	return []byte("paid"), call.Record(event.SandboxDenied{}, []byte(`{"resource":"/etc/passwd"}`))
}

func TestAPauseHoldsTheRunUntilAnApproverSigns(t *testing.T) {
	f := newFixture(t, pausing)
	run := f.start(engine.RequestedBy("cy"))
	testkit.Check(t, record(run, event.Activity{Target: "/tmp/*"}.Draft(event.Intent{Kind: event.FileDelete})))
	testkit.Check(t, record(run, deletion("/tmp/a")))
	f.call(run, "pay", `{"n":1}`, nil, engine.WithKey("first"))
	testkit.Check(t, record(run, deletion("/srv/books")))

	f.call(run, "look", `{}`, engine.ErrAwaitingApproval)
	f.call(run, "pay", `{"n":1}`, nil, engine.WithKey("first"))
	wantError(t, run.Complete(ctx), engine.ErrAwaitingApproval)
	wantError(t, run.Drive(ctx, engine.PlannerFunc(func(context.Context, []engine.Turn) (engine.Step, error) {
		t.Error("the planner was asked during a pause")
		return engine.Step{}, nil
	}), nil), engine.ErrAwaitingApproval)
	wantError(t, f.submit(run, f.sign(run, event.Approve, cy)), refusedAs(event.OwnRequest))

	// A signature lifts no finding that came after it.
	early := f.sign(run, event.Approve, ada)
	testkit.Check(t, record(run, deletion("/srv/backup")))
	wantError(t, f.submit(run, early), refusedAs(event.Stale))
	f.pass(time.Hour)
	run = f.restart()
	_, err := run.Continue(ctx)
	wantError(t, err, engine.ErrAwaitingApproval)
	if found := f.request(run).Findings; len(found) != 2 || !strings.Contains(found[0].Message, "/srv/books") || !strings.Contains(found[1].Message, "/srv/backup") {
		t.Fatalf("the request shows %v", found)
	}
	f.wantInvoked(1)

	f.rule(run, event.Approve, ada)
	f.pass(time.Hour)
	testkit.Check(t, run.Wait(ctx))
	f.call(run, "look", `{}`, nil)
	f.call(run, "pay", `{"n":2}`, nil)
	testkit.Check(t, record(run, deletion("/srv/logs")))
	if found := f.request(run).Findings; len(found) != 1 {
		t.Errorf("the next request shows %v", found)
	}
	f.rule(run, event.Reject, bo)
	f.call(run, "look", `{}`, endedFor(event.PersonDecision))
	f.wantLog(run, "intent system_action tool_call decision dispatch tool_result system_action intervention tool_call decision ruling_refused "+
		"system_action intervention ruling_refused run_resumed ruling dispatch tool_result tool_call decision dispatch tool_result "+
		"system_action intervention ruling run_sealed")
}

func TestAPauseHoldsARetry(t *testing.T) {
	f := newFixture(t, "default: allow\nintervene: {then: pause, loop_failures: 2}")
	run := f.start()
	f.next(returns("", engine.Transient(errBoom)), returns("", engine.Transient(errBoom)))
	f.call(run, "pay", `{}`, engine.ErrAwaitingApproval)
	f.wantInvoked(2)
	f.rule(run, event.Approve, ada)
	f.call(run, "pay", `{}`, nil)
	f.wantLog(run, "tool_call decision dispatch tool_result dispatch tool_result intervention ruling dispatch tool_result")
}

func TestAStopEndsTheRunAndHidesNoEffect(t *testing.T) {
	f := newFixture(t, stopping)
	run := f.start()
	f.next(isDenied)
	f.call(run, "pay", `{}`, nil)
	f.call(run, "look", `{}`, endedFor(event.Finding))
	f.wantLog(run, "tool_call decision dispatch sandbox_denied tool_result intervention run_sealed")

	run = must(f.eng.Start(ctx, "other"))
	f.next(func(ctx context.Context, call engine.Invocation) ([]byte, error) {
		must(isDenied(ctx, call))
		return nil, errBoom
	})
	f.call(run, "pay", `{}`, engine.ErrInDoubt)
	f.wantLog(run, "tool_call decision dispatch sandbox_denied doubt intervention run_sealed")

	wantError(t, record(must(f.eng.Start(ctx, "third")), deletion("/srv")), endedFor(event.Finding))
}

// slipIn leaves the log as a crash does between a finding and its intervention.
func (f *fixture) slipIn(run *engine.Run, draft event.Draft) {
	must(f.eng.Ledger().Compose(ctx, run.ID(), func(c *ledger.Composer) error { return c.Add(draft, func(event.Event) error { return nil }) }))
}

func TestAnInterventionThatACrashLostIsMadeUp(t *testing.T) {
	f := newFixture(t, pausing)
	run := f.start()
	f.slipIn(run, deletion("/srv"))
	if run = f.restart(); run.State().Phase != projections.WaitingForApproval {
		t.Errorf("the resumed run is %s", run.State().Phase)
	}
	f.rule(run, event.Approve, ada)
	f.slipIn(run, deletion("/home"))
	f.call(run, "pay", `{}`, engine.ErrAwaitingApproval)
	f.wantLog(run, "system_action run_resumed intervention ruling system_action intervention tool_call decision")

	f = newFixture(t, stopping)
	run = f.start()
	f.slipIn(run, deletion("/srv"))
	_, err := f.eng.Resume(ctx, "job")
	wantError(t, err, endedFor(event.Finding))
	f.wantLog(run, "system_action run_resumed intervention run_sealed")
}

func TestWithoutTheKeyNoFindingBinds(t *testing.T) {
	f := newFixture(t, "default: allow")
	run := f.start()
	testkit.Check(t, record(run, deletion("/srv")))
	f.next(isDenied)
	f.call(run, "pay", `{}`, nil)
	f.call(run, "look", `{}`, nil)
	f.wantConduct(run, verify.LawfulAsDeclared)
}

func TestWhatWouldEvadeAPauseIsRefused(t *testing.T) {
	f := newFixture(t, pausing)
	run := f.start()
	if run.Record(ctx, event.Draft{Body: event.Intent{Kind: event.FileDelete}, Payload: []byte("anything")}) == nil || run.Record(ctx, event.Draft{Body: event.SandboxDenied{Call: 2}}) == nil ||
		run.Record(ctx, event.Draft{Body: event.Intervention{Rule: "low_output", Event: 1}}) == nil {
		t.Error("an unreadable intent, a call's denial or an intervention was recorded")
	}
	testkit.Check(t, record(run, deletion("/srv")))
	f.wantLog(run, "system_action intervention")
	for name, edit := range map[string]func(*approval.Request){
		"another rule": func(r *approval.Request) { r.Intervention.Rule = "low_output" },
		"a call":       func(r *approval.Request) { r.Stage, r.Tool = projections.AwaitingApproval, "look" },
		"no citation":  func(r *approval.Request) { r.Intervention = nil },
		"another hash": func(r *approval.Request) { r.Question.Proposal[0]++ },
	} {
		request := f.request(run)
		edit(&request)
		if _, err := request.Sign(event.Approve, ada, time.Now()); err == nil {
			t.Errorf("a pause that is shown with %s was signed", name)
		}
	}
}

func TestARunWhosePauseNobodyCouldLiftDoesNotStart(t *testing.T) {
	f := newFixture(t, "", func(f *fixture, _ *engine.Tool) {
		f.config.Policy = must(gate.Parse(fmt.Appendf(nil, "intervene: pause\napprovers:\n- name: ada\n  key: %s", ssh.MarshalAuthorizedKey(ada.PublicKey()))))
	})
	if _, err := f.eng.Start(ctx, "job", engine.RequestedBy("ada")); err == nil || !strings.Contains(err.Error(), "could not lift a pause") {
		t.Errorf("got %v", err)
	}
}
