package temporal_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/approval"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/temporal"
	"github.com/docket-ledger/docket/verify"
)

// secret is in all content: names, tasks, arguments, results, reasons and errors. No history may hold it.
const secret = "SECRET"

var (
	errSecret = errors.New("SECRET error")
	queues    atomic.Int64
)

// fixture is an agent on a queue of its own, with one task.
type fixture struct {
	*services
	t       *testing.T
	agent   temporal.Agent
	task    temporal.Task
	x       temporal.Execution
	effects atomic.Int64
}

// newFixture's agent pays once.
func newFixture(t *testing.T, amount int) *fixture {
	t.Parallel()
	shared := *needServices(t)
	f, queue := &fixture{services: &shared, t: t}, fmt.Sprint("queue-", queues.Add(1))
	f.task = temporal.Task{Name: "SECRET name on " + queue, Text: "SECRET task", Subjects: []string{"SECRET subject on " + queue}}
	f.agent = temporal.Agent{
		Ledger: f.ledger.writer, Queue: queue, Planner: script(call("pay", amount)), Tools: []engine.Tool{{Name: "pay", Run: f.pay}},
		Heartbeat: time.Minute, Poll: 300 * time.Millisecond,
	}
	return f
}

// ownLedger gives the test a ledger that it may stop.
func (f *fixture) ownLedger() {
	f.ledger = newLedger(f.t.TempDir())
	f.t.Cleanup(f.ledger.kill)
	f.agent.Ledger = f.ledger.writer
}

func (f *fixture) pay(context.Context, engine.Invocation) ([]byte, error) {
	f.effects.Add(1)
	return []byte("SECRET receipt"), nil
}

func call(tool string, amount int) engine.Step {
	return engine.Step{Tool: tool, Arguments: map[string]any{"amount": amount, "to": "SECRET payee"}}
}

func script(steps ...engine.Step) engine.Planner {
	return engine.PlannerFunc(func(_ context.Context, history []engine.Turn) (engine.Step, error) {
		if len(history) < len(steps) {
			return steps[len(history)], nil
		}
		return engine.Step{}, nil
	})
}

func workerOptions() worker.Options {
	return worker.Options{MaxHeartbeatThrottleInterval: 200 * time.Millisecond, StickyScheduleToStartTimeout: time.Second}
}

func (f *fixture) work(agent temporal.Agent) (stop func()) {
	w := worker.New(f.temporal, agent.Queue, workerOptions())
	testkit.Check(f.t, agent.Register(w))
	testkit.Check(f.t, w.Start())
	stop = sync.OnceFunc(w.Stop)
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) start() {
	f.work(f.agent)
	f.x = must(f.agent.Start(ctx, f.temporal, f.task))
}

func (f *fixture) state() *projections.Run { return must(f.ledger.admin.Run(ctx, f.x.Run.Run)) }

func (f *fixture) until(phase projections.Phase) {
	f.t.Helper()
	eventually(f.t, "the run is "+string(phase), func() bool { return f.state().Phase == phase })
}

// untilFailure waits for an activity that is being retried for that reason.
func (f *fixture) untilFailure(kind string) {
	f.t.Helper()
	eventually(f.t, "an activity fails as "+kind, func() bool {
		described := must(f.temporal.DescribeWorkflowExecution(ctx, f.x.Workflow.GetID(), "")) //nolint:staticcheck // only the raw response is needed
		if bytes.Contains(must(described.Marshal()), []byte(secret)) {
			f.t.Fatalf("Temporal has content: %v", described)
		}
		pending := described.GetPendingActivities()
		return len(pending) > 0 && pending[0].GetLastFailure().GetApplicationFailureInfo().GetType() == kind
	})
}

// timeOut makes Temporal give the running attempt up and retry it, while that goes on.
func (f *fixture) timeOut(token []byte) {
	testkit.Check(f.t, f.temporal.CompleteActivity(ctx, token, nil, errors.New("given up")))
}

func sign(request approval.Request, act event.Act, person ssh.Signer) event.Ruling {
	return must(request.Sign(act, person, time.Now().Add(time.Hour)))
}

func (f *fixture) ruling(act event.Act, person ssh.Signer) event.Ruling {
	return sign(must(f.ledger.admin.Requests(ctx, f.x.Run.Run))[0], act, person)
}

func (f *fixture) signal(ruling event.Ruling) {
	testkit.Check(f.t, temporal.Signal(ctx, f.temporal, f.x.Run, ruling))
}

func (f *fixture) events(run uint64) []event.Event {
	return testkit.Collect(f.t, f.ledger.admin.Events(ctx, run, 0))
}

// log lists the types of a run's events, without those that every run has.
func (f *fixture) log(run uint64) string {
	var types []string
	for _, e := range f.events(run) {
		switch e.Body.(type) {
		case event.RunOpened, event.FingerprintKey, event.RunSealed:
		default:
			types = append(types, e.Body.Type())
		}
	}
	return strings.Join(types, " ")
}

func (f *fixture) wait(x temporal.Execution) event.RunSealed {
	f.t.Helper()
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := x.Wait(limited)
	if ended, ok := errors.AsType[*engine.EndedError](err); ok {
		return ended.RunSealed
	} else if err != nil {
		f.t.Fatalf("%v, after: %s", err, f.log(x.Run.Run))
	}
	return event.RunSealed{End: event.Completed}
}

// want waits for the end, and checks what every task promises beside what this one should have done.
func (f *fixture) want(end event.End, effects int64, log string) event.RunSealed {
	f.t.Helper()
	seal := f.wait(f.x)
	if got := f.log(f.x.Run.Run); seal.End != end || f.state().Seal.End != end || f.effects.Load() != effects || log != "" && got != log {
		f.t.Fatalf("%s with %d effects, want %s with %d\n got: %s\nwant: %s", seal.End, f.effects.Load(), end, effects, got, log)
	}
	f.checkHistories(f.x.Workflow.GetID())
	f.wantConduct(verify.Lawful, f.x.Run.Run)
	return seal
}

func (f *fixture) history(id, runID string) *history.History {
	all := &history.History{}
	for events := f.temporal.GetWorkflowHistory(ctx, id, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		all.Events = append(all.Events, must(events.Next()))
	}
	return all
}

// checkHistories replays the workflow's executions, latest first, and searches each for content.
func (f *fixture) checkHistories(id string) (histories []*history.History) {
	f.t.Helper()
	for runID := ""; len(histories) == 0 || runID != ""; {
		h := f.history(id, runID)
		if bytes.Contains(must(h.Marshal()), []byte(secret)) {
			f.t.Errorf("the history has content: %v", h)
		}
		if err := taskReplayer().ReplayWorkflowHistory(logger(), h); err != nil {
			f.t.Errorf("the history does not replay: %v", err)
		}
		histories, runID = append(histories, h), h.Events[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
	}
	return histories
}

func taskReplayer() worker.WorkflowReplayer {
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(temporal.TaskWorkflow, workflow.RegisterOptions{Name: "docket.task"})
	return replayer
}

// wantConduct verifies a capsule as an auditor who has pinned the policy, and returns it.
func (f *fixture) wantConduct(conduct verify.Conduct, runs ...uint64) []byte {
	f.t.Helper()
	var capsule bytes.Buffer
	testkit.Check(f.t, f.ledger.admin.Export(ctx, &capsule, client.Selection{Runs: slices.Sorted(slices.Values(runs))}))
	pinned := fmt.Sprintf("%s\npolicy %x\n", must(f.ledger.admin.TrustFile(ctx)), sha256.Sum256([]byte(policy)))
	trust := must(verify.ParseTrust(strings.NewReader(pinned)))
	result, err := verify.Evidence(bytes.NewReader(capsule.Bytes()), trust, verify.Options{RequireSealed: true, RequireConduct: conduct, Judge: gate.NewJudge()})
	if err != nil || result.Conduct != conduct || len(result.Runs) != len(runs) {
		f.t.Fatalf("the capsule: %+v, %v", result, err)
	}
	return capsule.Bytes()
}

// lateRuns returns the runs that refer to one.
func (f *fixture) lateRuns(run uint64) (late []uint64) {
	for _, later := range testkit.Collect(f.t, f.ledger.admin.Runs(ctx, run+1)) {
		if later.Sealed && later.Mode == event.Observed && must(f.ledger.admin.Run(ctx, later.ID)).Continues == run {
			late = append(late, later.ID)
		}
	}
	return late
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("gave up waiting for a worker")
	}
	return value
}
