package model_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/model/openai"
	"github.com/docket-ledger/docket/internal/testkit"
)

func TestARunGoesOnWithAServerThatRefusesItsOwnMembers(t *testing.T) {
	reply := demanding["DeepSeek"].reply
	c := newChat(t, knowsOnlyOpenAIsMembers, reply, reply, plainDone)
	a := newAgent(t, "")
	run := must(a.eng.Start(ctx, "hello"))
	testkit.Check(t, run.Drive(ctx, a.asking(c.chatClient()), engine.Answered))
	if calls := run.State().ToolCalls; calls != 3 {
		t.Errorf("the run has %d calls", calls)
	}
}

func TestARunGoesOnWithAMoreDemandingModelOfTheSameServer(t *testing.T) {
	for name, provider := range demanding {
		t.Run(name, func(t *testing.T) {
			c := newChat(t, provider.rule, `{"role":"assistant","tool_calls":[{`+callLook+`}]}`, provider.reply, plainDone)
			a := newAgent(t, "")
			run, planner := a.interrupted(c.chatClient()), a.asking(c.chatClient())
			planner.Model.ID = "big-2"
			testkit.Check(t, run.Drive(ctx, planner, engine.Answered))
		})
	}
}

func TestARunGoesOnAfterACallWhoseNameOrIDTheServerRefuses(t *testing.T) {
	for _, call := range [][2]string{{"c1", "functions.look"}, {"c1", ""}, {"functions.look:0", "look"}, {strings.Repeat("c", 41), "look"}} {
		answered := false
		s := newServer(t, func(request object) (string, error) {
			messages := list(request["messages"])
			if len(messages) == 2 {
				return completion(fmt.Sprintf(`{"tool_calls":[{"id":%q,"function":{"name":%q,"arguments":"{}"}}]}`, call[0], call[1]), "stop"), nil
			}
			sent := list(messages[2].(object)["tool_calls"])[0].(object)
			id, name := sent["id"].(string), sent["function"].(object)["name"].(string)
			if name == "" || len(id) > 40 || strings.ContainsAny(id+name, ".:") || messages[3].(object)["tool_call_id"] != id {
				return "", errors.New("a string does not match its pattern")
			}
			answered = true
			return completion(plainDone, "stop"), nil
		})
		a := newAgent(t, "")
		if err := must(a.eng.Start(ctx, "hello")).Drive(ctx, a.asking(s.chatClient()), engine.Answered); err != nil || !answered {
			t.Errorf("after %q: %v", call, err)
		}
	}
}

func TestARunGoesOnWhenItsEncryptedReasoningIsRefused(t *testing.T) {
	s := newServer(t, func(request object) (string, error) {
		switch input := list(request["input"]); {
		case len(input) == 1:
			return `{"status":"completed","output":[{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"c2ln"},
				{"type":"function_call","id":"fc_1","call_id":"c1","name":"look","arguments":"{}"}]}`, nil
		case strings.Contains(fmt.Sprint(input), "c2ln"):
			return "", errors.New("the encrypted content could not be verified")
		}
		return `{"status":"completed","output":[{"type":"message","content":"done"}]}`, checkUnstored(request)
	})
	a := newAgent(t, "")
	client := must(openai.New(openai.Config{URL: s.URL, Responses: true}))
	testkit.Check(t, a.interrupted(client).Drive(ctx, a.asking(client), engine.Answered))
}

func TestARunGoesOnWhenItsThinkingIsRefused(t *testing.T) {
	// The blank text cannot go back, and the thinking is bound to it.
	c := newClaude(t, `{"type":"text","text":"\n"},"think",`+useLook, saysDone)
	a := newAgent(t, "")
	testkit.Check(t, must(a.eng.Start(ctx, "hello")).Drive(ctx, a.asking(c.client()), engine.Answered))
	c.wantReturned(t, 1, 0, 0)
}

func TestALimitThatTheModelDoesNotAllowIsNamed(t *testing.T) {
	s := newServer(t, func(request object) (string, error) {
		if fmt.Sprint(request["max_completion_tokens"]) != "4096" {
			return "", errors.New("please reduce the length of the messages or completion")
		}
		return completion(plainDone, "stop"), nil
	})
	a := newAgent(t, "")
	run, planner := must(a.eng.Start(ctx, "hello")), a.asking(s.chatClient())
	err := run.Drive(ctx, planner, engine.Answered)
	if err == nil || !strings.Contains(err.Error(), "max_tokens is 16384") || s.refused != 1 {
		t.Fatalf("got %v after %d requests", err, s.refused)
	}
	planner.Model.MaxTokens = 4096
	testkit.Check(t, run.Drive(ctx, planner, engine.Answered))
}
