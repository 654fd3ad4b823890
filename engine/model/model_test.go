package model_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// agent is an engine with the tool "look", and a model that goes through a script of replies, errors and functions.
type agent struct {
	t      *testing.T
	dir    string
	config engine.Config
	eng    *engine.Engine
	script []any
	asked  []model.Request
	look   func() error
}

func newAgent(t *testing.T, policy string, script ...any) *agent {
	a := &agent{t: t, dir: t.TempDir(), script: script, look: func() error { return nil }}
	a.config = engine.Config{
		Policy: must(gate.Parse([]byte("default: allow\n" + policy))), Models: []string{"llm"}, Answers: true,
		Tools: []engine.Tool{{Name: "look", Risk: event.Read, Backoff: 1, Run: func(_ context.Context, call engine.Invocation) ([]byte, error) {
			return call.Arguments, a.look()
		}}},
	}
	a.eng = must(engine.Open(a.dir, a.config))
	t.Cleanup(func() { _ = a.eng.Close() })
	return a
}

func (a *agent) Complete(ctx context.Context, request model.Request) (model.Reply, error) {
	a.asked = append(a.asked, request)
	switch next := a.script[len(a.asked)-1].(type) {
	case model.ClientFunc:
		return next(ctx, request)
	case error:
		return model.Reply{}, next
	default:
		return model.Reply{Message: next.(model.Message), InputTokens: 10, OutputTokens: 5}, nil
	}
}

func (a *agent) planner(prompt string) model.Planner {
	m := model.Model{Name: "llm", Client: a, Parameters: model.Parameters{ID: "big-1", Temperature: new(0.5)}, Backoff: 1}
	return model.Planner{Model: m, System: "Be brief.", Prompt: prompt, Tools: []model.Tool{{Name: "look"}}}
}

func (a *agent) drive(name string, options ...engine.StartOption) (*engine.Run, error) {
	run := must(a.eng.Start(ctx, name, options...))
	return run, run.Drive(ctx, a.planner(name), engine.Answered)
}

func says(text string) model.Message { return model.Message{Text: text} }

func calls(pairs ...string) (message model.Message) {
	for i := 0; i < len(pairs); i += 2 {
		message.Calls = append(message.Calls, model.Call{Tool: pairs[i], Arguments: pairs[i+1]})
	}
	return message
}

func fails(fault event.ModelFault) error { return &model.Error{Fault: fault, Detail: "as scripted"} }

func (a *agent) events(run *engine.Run) []event.Event {
	return testkit.Collect(a.t, a.eng.Ledger().Events(run.ID(), ledger.Read{From: 2}))
}

// wantModelLog compares what the run records of its model.
func (a *agent) wantModelLog(run *engine.Run, want string) {
	a.t.Helper()
	var got []string
	for _, e := range a.events(run) {
		switch body := e.Body.(type) {
		case event.ModelCall:
			got = append(got, "call:"+string(body.Fault))
		case event.ModelBreaker:
			got = append(got, "breaker:"+string(body.To))
		case event.Context:
			got = append(got, "context:"+string(body.Source))
		case event.RunSealed:
			got = append(got, "sealed:"+string(body.Reason))
		}
	}
	if strings.Join(got, " ") != want {
		a.t.Errorf("the log has\n%s\nwant\n%s", strings.Join(got, " "), want)
	}
}

func shown(request model.Request) string {
	text := request.System
	for _, message := range request.Messages {
		text += fmt.Sprintf(" | %s %s", message.Role, message.Text)
		for _, call := range message.Calls {
			text += call.Tool + ";"
		}
		for _, result := range message.Results {
			text += fmt.Sprintf("%.24s,%v;", result.Text, result.Failed)
		}
	}
	return text
}

func TestToolCallsBecomeProposalsAndTheAnswerPassesTheGate(t *testing.T) {
	a := newAgent(t, `rules: [{name: polite, when: 'tool == "answer" && args.text == "rude"', then: halt}]`,
		calls("look", `{"n":1}`, "wipe", `{}`, "look", `{"n":`, "", ""), says("rude"),
		calls("answer", `{"text":"sure","confidence":7}`), calls("answer", `{"text":"kind","confidence":0.75}`))
	run, err := a.drive("hello")
	testkit.Check(t, err)
	want := `Be brief. | user hello | assistant look;wipe;look;; | user {"n":1},false;` + strings.Repeat("Refused by the policy: t,true;", 3)
	if got := shown(a.asked[1]); got != want {
		t.Errorf("the model was shown\n%s\nwant\n%s", got, want)
	}
	if got := shown(a.asked[3]); !strings.Contains(got, "That answer was not given to the user. Refused by the policy: rule polite") {
		t.Errorf("the model was shown %s", got)
	}
	if answer := must(engine.ReadAnswer(ctx, a.eng.Ledger(), run.ID())); answer.Text != "kind" || answer.Confidence != 0.75 || answer.Verified {
		t.Errorf("the answer is %+v", answer)
	}
	a.wantModelLog(run, "context:user call: context:tools call: context:tools call: context:tools call: sealed:goal_observed")
	const details = `{"model":"big-1","max_tokens":16384,"temperature":0.5,"attempt":1}`
	if first := a.events(run)[3]; string(first.Payload.Bytes) != details || run.State().Tokens != 60 {
		t.Errorf("the first call is recorded as %s, and all cost %d tokens", first.Payload.Bytes, run.State().Tokens)
	}
}

func TestARecordedReplyIsNotAskedForAgain(t *testing.T) {
	a := newAgent(t, "", calls("look", `{"n":1}`, "look", `{"n":2}`), says("done"))
	a.look = a.eng.Close
	if _, err := a.drive("hello"); !errors.Is(err, ledger.ErrClosed) {
		t.Fatal(err)
	}
	a.look, a.eng = func() error { return nil }, must(engine.Open(a.dir, a.config))
	testkit.Check(t, must(a.eng.Resume(ctx, "hello")).Drive(ctx, a.planner(""), engine.Answered))
	if got := shown(a.asked[1]); got != `Be brief. | user hello | assistant look;look; | user {"n":1},false;{"n":2},false;` {
		t.Errorf("the model was shown %s", got)
	}
}

func TestFaultsAreRecordedAndOnlyPassingOnesRetried(t *testing.T) {
	for want, script := range map[string][]any{
		"call:rate_limited call:unavailable call: sealed:goal_observed": {fails(event.RateLimited), errors.New("boom"), says("done")},
		"call:timeout call:empty call: sealed:goal_observed":            {context.DeadlineExceeded, says(" \n"), says("done")},
		"call:empty call:empty call:empty sealed:planner_error":         {says(""), says(""), says("")},
		"call:refusal sealed:planner_error":                             {fails(event.Refusal)},
		"call:bad_request":                                              {fails(event.BadRequest)},
		"call:rate_limited":                                             {&model.Error{Fault: event.RateLimited, RetryAfter: time.Hour}},
		"call:cut_off": {model.ClientFunc(func(context.Context, model.Request) (model.Reply, error) {
			return model.Reply{Message: calls("look", `{}`)}, fails(event.CutOff)
		})},
	} {
		a := newAgent(t, "", script...)
		run, err := a.drive("hello")
		if a.wantModelLog(run, "context:user "+want); (err == nil) != strings.HasSuffix(want, "goal_observed") {
			t.Errorf("%s: the error is %v", want, err)
		}
	}
}

func TestARetryIsNoSoonerThanTheServerAsks(t *testing.T) {
	const asked = 40 * time.Millisecond
	a := newAgent(t, "", &model.Error{Fault: event.RateLimited, RetryAfter: asked}, says("done"))
	run, err := a.drive("hello")
	testkit.Check(t, err)
	if events := a.events(run); events[4].Time.Sub(events[3].Time) < asked || !strings.Contains(string(events[3].Payload.Bytes), `"retry_after_ms":40`) {
		t.Errorf("%s is followed by an attempt after %v", events[3].Payload.Bytes, events[4].Time.Sub(events[3].Time))
	}
}

func TestAnOpenBreakerKeepsAModelFromBeingCalled(t *testing.T) {
	a := newAgent(t, "budgets: {breaker_failures: 2, breaker_cooldown: 1h}", fails(event.Unavailable), fails(event.TimedOut), says("done"))
	if _, err := a.drive("hello"); !errors.Is(err, engine.ErrBreakerOpen) {
		t.Fatal(err)
	}
	testkit.Check(t, a.eng.Close())
	a.config.Ledger.Now = func() time.Time { return time.Now().Add(time.Hour) }
	a.eng = must(engine.Open(a.dir, a.config))
	run := must(a.eng.Resume(ctx, "hello"))
	testkit.Check(t, run.Drive(ctx, a.planner(""), engine.Answered))
	a.wantModelLog(run, "context:user call:unavailable call:timeout breaker:open breaker:half_open call: breaker:closed sealed:goal_observed")
}

func TestTokensCountAgainstTheBudget(t *testing.T) {
	unreported := model.ClientFunc(func(context.Context, model.Request) (model.Reply, error) {
		return model.Reply{Message: says("done")}, nil
	})
	for want, script := range map[string][]any{
		"call: context:tools call:": {calls("look", `{}`), says("done")},
		"call:empty call:empty":     {says(""), says("")},
		"call:":                     {unreported},
	} {
		a := newAgent(t, "budgets: {tokens: 20}", script...)
		run, _ := a.drive("hello")
		a.wantModelLog(run, "context:user "+want+" sealed:tokens")
	}
}

func TestContextCarriesOverToALaterRun(t *testing.T) {
	a := newAgent(t, "", calls("answer", `{"text":"Paris","confidence":0.9}`), says("France"), says("Europe"))
	first := must(a.drive("capital?"))
	second := must(a.drive("of?", engine.Continuing(first.ID())))
	third := must(a.drive("in?", engine.Continuing(second.ID())))
	if got := shown(a.asked[2]); got != "Be brief. | user capital? | assistant answer; | user Paris,false; | user of? | assistant France | user in?" {
		t.Errorf("the model was shown %s", got)
	}
	events := a.events(second)
	if carried := events[0].Body.(event.Context); carried.Source != event.FromRun || carried.Previous != first.State().Hash || *carried.Confidence != 900_000 {
		t.Errorf("the first context is %+v", carried)
	}
	if next := events[3].Body.(event.Context); next.Previous != events[0].Hash {
		t.Errorf("the second context is %+v", next)
	}
	must(a.eng.Ledger().Erase(ctx, ledger.Erasure{Run: first.ID(), Reason: "asked"}))
	if _, err := a.drive("and?", engine.Continuing(third.ID())); !errors.Is(err, engine.ErrErased) || len(a.asked) != 3 {
		t.Errorf("after an erasure the error is %v, and the model was asked %d times", err, len(a.asked))
	}
}

func TestNoModelIsCalledOffTheRecord(t *testing.T) {
	a := newAgent(t, "")
	planner := a.planner("hello")
	if _, err := planner.Model.Ask(ctx, ""); err == nil {
		t.Error("a model was asked outside a run")
	}
	planner.Model.Name = "undeclared"
	if err := must(a.eng.Start(ctx, "hello")).Drive(ctx, planner, engine.Answered); err == nil || !strings.Contains(err.Error(), "Config.Models") {
		t.Errorf("got %v", err)
	}
}
