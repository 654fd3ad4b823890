package temporal_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/projections"
)

func (f *fixture) payAndLoseTheReply(context.Context, engine.Invocation) ([]byte, error) {
	f.effects.Add(1)
	return nil, errSecret
}

func (f *fixture) lookUp(context.Context, engine.Invocation) (*engine.Effect, error) {
	if f.effects.Load() == 0 {
		return nil, nil
	}
	return &engine.Effect{Result: []byte("SECRET looked-up receipt")}, nil
}

// stall holds the first activity that comes by, as if its worker had frozen.
type stall struct {
	first           atomic.Bool
	token           chan []byte
	release, passed chan bool
}

func newStall() *stall {
	return &stall{token: make(chan []byte, 1), release: make(chan bool), passed: make(chan bool)}
}

func (s *stall) hold(ctx context.Context) (held bool) {
	if s.first.Swap(true) {
		return false
	}
	s.token <- activity.GetInfo(ctx).TaskToken
	<-s.release
	context.AfterFunc(ctx, func() { close(s.passed) })
	return true
}

// thaw returns once the stalled code has returned, or its context has ended.
func (s *stall) thaw(t *testing.T) {
	close(s.release)
	receive(t, s.passed)
}

func TestALostReplyIsLookedUpUntilItIsFound(t *testing.T) {
	f := newFixture(t, 5)
	var lookups atomic.Int64
	// While its lookup fails, not even an idempotent tool is repeated.
	f.agent.Tools[0] = engine.Tool{Name: "pay", Run: f.payAndLoseTheReply, Idempotent: true, Lookup: func(ctx context.Context, call engine.Invocation) (*engine.Effect, error) {
		if lookups.Add(1) < 3 {
			return nil, errSecret
		}
		return f.lookUp(ctx, call)
	}}
	f.start()
	f.want(event.Completed, 1, proposed+"dispatch doubt tool_result")
}

func TestAReceiptOfAnotherActionSettlesNothing(t *testing.T) {
	f := newFixture(t, 5)
	f.agent.Tools[0] = engine.Tool{Name: "pay", Run: f.payAndLoseTheReply, Idempotent: true, Lookup: func(context.Context, engine.Invocation) (*engine.Effect, error) {
		return &engine.Effect{Arguments: json.RawMessage(`{"amount": 6}`)}, nil
	}}
	f.start()
	f.untilFailure("waiting")
	f.signal(f.ruling(event.NotHappened, ada))
	f.want(event.Failed, 1, proposed+"dispatch doubt ruling")
}

func TestAnIdempotentToolIsRepeatedUnderOneKey(t *testing.T) {
	f := newFixture(t, 5)
	var keys sync.Map
	f.agent.Tools[0] = engine.Tool{Name: "pay", Idempotent: true, Run: func(ctx context.Context, call engine.Invocation) ([]byte, error) {
		if _, seen := keys.LoadOrStore(call.IdempotencyKey, true); !seen {
			return f.payAndLoseTheReply(ctx, call)
		}
		return []byte("SECRET receipt"), nil
	}}
	f.start()
	f.want(event.Completed, 1, proposed+"dispatch doubt dispatch tool_result")
}

func TestAZombiesWriteIsNotRepeatedAndItsResultCounts(t *testing.T) {
	f, zombie := newFixture(t, 5), newStall()
	f.agent.Tools[0] = engine.Tool{Name: "pay", Lookup: f.lookUp, Grace: patience, Run: func(ctx context.Context, _ engine.Invocation) ([]byte, error) {
		zombie.hold(ctx)
		return []byte("SECRET receipt"), nil
	}}
	f.start()
	f.timeOut(receive(t, zombie.token))
	f.untilFailure("waiting")
	zombie.thaw(t)
	f.want(event.Completed, 0, proposed+"dispatch doubt tool_result")
}

func TestAZombiePlannersOtherAnswerIsDropped(t *testing.T) {
	f, zombie, paying := newFixture(t, 5), newStall(), newStall()
	f.agent.Planner = engine.PlannerFunc(func(ctx context.Context, history []engine.Turn) (engine.Step, error) {
		if zombie.hold(ctx) {
			step := call("pay", 99)
			step.Usage.InputTokens = 1
			return step, nil
		}
		if len(history) > 0 {
			paying.hold(ctx)
		}
		return script(call("pay", 5)).Plan(ctx, history)
	})
	f.start()
	f.timeOut(receive(t, zombie.token))
	receive(t, paying.token)
	zombie.thaw(t)
	eventually(t, "the zombie's tokens are counted", func() bool { return f.state().Tokens == 1 })
	// Its proposal follows at once, and leaves no trace to wait for.
	time.Sleep(300 * time.Millisecond)
	paying.thaw(t)
	f.want(event.Completed, 1, paid+" model_call")
}

func TestAZombieModelsReplyDoesNotJoinTheConversation(t *testing.T) {
	f, zombie := newFixture(t, 5), newStall()
	f.agent.Models = []string{"brain"}
	f.agent.Goal = func(*engine.Observation) bool { return true }
	f.agent.Planner = model.Planner{Model: model.Model{Name: "brain", Client: model.ClientFunc(func(ctx context.Context, _ model.Request) (model.Reply, error) {
		amount := map[bool]int{true: 99, false: 500}[zombie.hold(ctx)]
		return model.Reply{InputTokens: 1, Message: model.Message{Calls: []model.Call{{Tool: "pay", Arguments: fmt.Sprintf(`{"amount":%d}`, amount)}}}}, nil
	})}}
	f.start()
	f.timeOut(receive(t, zombie.token))
	f.until(projections.WaitingForApproval)
	zombie.thaw(t)
	eventually(t, "the zombie's tokens are counted", func() bool { return f.state().Tokens == 2 })
	f.signal(f.ruling(event.Approve, ada))
	f.want(event.Completed, 1, "message model_call message tool_call decision model_call ruling dispatch tool_result")
}

func TestAVoterIsNotAskedAgainByARetry(t *testing.T) {
	f, zombie := newFixture(t, 5), newStall()
	var asked atomic.Int64
	voter := engine.VoterFunc(func(ctx context.Context, _ engine.Motion) (engine.Ballot, error) {
		zombie.hold(ctx)
		asked.Add(1)
		return engine.Ballot{Yes: true, Confidence: 1}, nil
	})
	f.agent.Tools[0].Name, f.agent.Planner, f.agent.Voters = "refund", script(call("refund", 1)), map[string]engine.Voter{"first": voter, "second": voter}
	f.start()
	token := receive(t, zombie.token)
	eventually(t, "the other has voted", func() bool { return strings.HasSuffix(f.log(f.x.Run.Run), "vote") })
	f.timeOut(token)
	f.until(projections.WaitingForApproval)
	zombie.thaw(t)
	f.signal(f.ruling(event.Reject, ada))
	if f.want(event.Rejected, 0, proposed+"poll vote vote tally ruling"); asked.Load() != 2 {
		t.Errorf("the voters were asked %d times", asked.Load())
	}
}

func TestATransientPlannerErrorIsRetriedAndKeptFromTemporal(t *testing.T) {
	f := newFixture(t, 5)
	var mended atomic.Bool
	f.agent.Planner = engine.PlannerFunc(func(ctx context.Context, history []engine.Turn) (engine.Step, error) {
		if !mended.Load() {
			return engine.Step{}, engine.Transient(errSecret)
		}
		return script(call("pay", 5)).Plan(ctx, history)
	})
	f.start()
	f.untilFailure("planner")
	mended.Store(true)
	f.want(event.Completed, 1, paid)
}

func TestACutOffReplyIsNotPaidForWithoutEnd(t *testing.T) {
	f := newFixture(t, 5)
	var limit, planned atomic.Uint32
	f.agent.Models = []string{"brain"}
	f.agent.Goal = func(*engine.Observation) bool { return true }
	client := model.ClientFunc(func(_ context.Context, request model.Request) (reply model.Reply, err error) {
		if request.MaxTokens < 20000 {
			err = &model.Error{Fault: event.CutOff}
		}
		return model.Reply{InputTokens: 1, Message: model.Message{Calls: []model.Call{{Tool: "pay", Arguments: `{"amount":5}`}}}}, err
	})
	f.agent.Planner = engine.PlannerFunc(func(ctx context.Context, history []engine.Turn) (engine.Step, error) {
		planned.Add(1)
		brain := model.Model{Name: "brain", Client: client, Attempts: 2, Parameters: model.Parameters{MaxTokens: limit.Load()}}
		return model.Planner{Model: brain}.Plan(ctx, history)
	})
	f.start()
	eventually(t, "the plan has been tried five times", func() bool { return planned.Load() >= 5 })
	limit.Store(32000)
	f.want(event.Completed, 1, "message model_call model_call model_call message tool_call decision dispatch tool_result")
}

func TestAResetOrANewWorkflowRepeatsNothing(t *testing.T) {
	f := newFixture(t, 5)
	f.agent.Planner = script(call("pay", 5), call("pay", 500))
	f.start()
	f.untilFailure("waiting")
	id := f.x.Workflow.GetID()
	// The reset goes back to where the first payment was about to be made.
	events := f.history(id, "").Events
	execution := slices.IndexFunc(events, func(e *history.HistoryEvent) bool {
		return e.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == "docket.execute"
	})
	if events[execution-1].EventType != enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
		t.Fatal(events)
	}
	must(f.temporal.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &common.WorkflowExecution{WorkflowId: id}, WorkflowTaskFinishEventId: events[execution-1].EventId,
	}))
	f.untilFailure("waiting")
	testkit.Check(t, f.temporal.TerminateWorkflow(ctx, id, "", "to start another"))
	f.x = must(f.agent.Start(ctx, f.temporal, f.task))
	f.signal(f.ruling(event.Approve, ada))
	f.want(event.Completed, 2, paid+" tool_call decision ruling dispatch tool_result")
}

func TestAResultOutlastsAnOutageOfTheLedger(t *testing.T) {
	f, paying := newFixture(t, 5), newStall()
	f.ownLedger()
	f.agent.Ledger = must(client.New(client.Config{URL: f.ledger.url, Token: f.ledger.token, Patience: -1}))
	f.agent.Tools[0].Run = func(ctx context.Context, call engine.Invocation) ([]byte, error) {
		paying.hold(ctx)
		return f.pay(ctx, call)
	}
	f.start()
	receive(t, paying.token)
	f.ledger.kill()
	paying.thaw(t)
	f.ledger.start()
	f.want(event.Completed, 1, paid)
}
