package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/openai"
	"github.com/docket-ledger/docket/internal/testkit"
)

// chat gives its replies in turn, if each earlier one that a request holds meets its rule.
type chat struct {
	*server
	// returned are the earlier replies in the last request that was answered.
	returned []any
}

func newChat(t *testing.T, rule func(message object) error, replies ...string) *chat {
	c := &chat{}
	c.server = newServer(t, func(request object) (reply string, _ error) {
		var returned []any
		for _, message := range list(request["messages"]) {
			if message.(object)["role"] != "assistant" {
				continue
			}
			if err := rule(message.(object)); err != nil {
				return "", err
			}
			returned = append(returned, message)
		}
		c.returned, reply, replies = returned, replies[0], replies[1:]
		return completion(reply, "stop"), nil
	})
	return c
}

func completion(message, finish string) string {
	return fmt.Sprintf(`{"choices":[{"message":%s,"finish_reason":%q}],"usage":{"prompt_tokens":9,"completion_tokens":1}}`, message, finish)
}

func (s *server) chatClient() model.Client {
	return must(openai.New(openai.Config{URL: s.URL, Key: testKey}))
}

const (
	callLook  = `"id":"c1","type":"function","function":{"name":"look","arguments":"{\"n\": 1}"}`
	plainDone = `{"role":"assistant","content":"done"}`
)

// demanding has the providers that want members of their own back, each with a reply and its rule.
var demanding = map[string]struct {
	reply string
	rule  func(object) error
}{
	"Gemini": {
		`{"role":"assistant","tool_calls":[{` + callLook + `,"extra_content":{"google":{"thought_signature":"c2ln"}}},{` + callLook + `}]}`,
		func(message object) error {
			extra := fmt.Sprint(list(message["tool_calls"])[0].(object)["extra_content"])
			if !strings.Contains(extra, "thought_signature:c2ln") && !strings.Contains(extra, "thought_signature:skip_thought_signature_validator") {
				return errors.New("a function call is missing a thought_signature")
			}
			return nil
		},
	},
	"DeepSeek": {
		`{"role":"assistant","content":"","reasoning_content":"hm <&>","tool_calls":[{"index":0,` + callLook + `}]}`,
		func(message object) error {
			if message["reasoning_content"] == nil {
				return errors.New("the reasoning_content in the thinking mode must be passed back")
			}
			return nil
		},
	},
}

func TestAChatReplyGoesBackAsItCameAlsoFromTheRecord(t *testing.T) {
	for name, provider := range demanding {
		t.Run(name, func(t *testing.T) {
			c := newChat(t, provider.rule, provider.reply, provider.reply, plainDone)
			a := newAgent(t, "")
			testkit.Check(t, a.interrupted(c.chatClient()).Drive(ctx, a.asking(c.chatClient()), engine.Answered))
			if said := parse(provider.reply); c.refused != 0 || !reflect.DeepEqual(c.returned, []any{said, said}) {
				t.Errorf("%d requests were refused, and the replies came back as %v", c.refused, c.returned)
			}
		})
	}
}

func TestARunOfVersion1GoesOnWithAProviderThatWantsWhatItDidNotKeep(t *testing.T) {
	for name, provider := range demanding {
		t.Run(name, func(t *testing.T) {
			c := newChat(t, provider.rule, provider.reply, provider.reply, plainDone)
			a := newAgent(t, "")
			run := a.interrupted(model.ClientFunc(func(ctx context.Context, request model.Request) (model.Reply, error) {
				reply, err := c.chatClient().Complete(ctx, request)
				reply.Opaque = nil
				return reply, err
			}))
			testkit.Check(t, run.Drive(ctx, a.asking(c.chatClient()), engine.Answered))
			if !reflect.DeepEqual(c.returned[1], parse(provider.reply)) {
				t.Errorf("the new reply came back as %v", c.returned[1])
			}
		})
	}
}

func knowsOnlyOpenAIsMembers(message object) error {
	if text := string(must(json.Marshal(message))); strings.Contains(text, "reasoning_content") || strings.Contains(text, "extra_content") {
		return errors.New("a property is unsupported")
	}
	return nil
}

func TestAnotherProviderIsSentNoMemberOfTheFirstOnes(t *testing.T) {
	for name, provider := range demanding {
		t.Run(name, func(t *testing.T) {
			first, second := newChat(t, provider.rule, provider.reply), newChat(t, knowsOnlyOpenAIsMembers, plainDone)
			a := newAgent(t, "")
			run, planner := a.interrupted(first.chatClient()), a.asking(second.chatClient())
			planner.Model.ID = "other-1"
			testkit.Check(t, run.Drive(ctx, planner, engine.Answered))
		})
	}
}

func TestWhatAServerWouldRefuseInItsOwnReplyIsMended(t *testing.T) {
	c := newChat(t, knowsOnlyOpenAIsMembers,
		`{"content":null,"own":1,"tool_calls":[{"function":{"name":"look","arguments":"{\"n\":"}}]}`, `{"content":"rude","tool_calls":[]}`, plainDone)
	a := newAgent(t, `rules: [{name: polite, when: 'tool == "answer" && args.text == "rude"', then: halt}]`)
	testkit.Check(t, must(a.eng.Start(ctx, "hello")).Drive(ctx, a.asking(c.chatClient()), engine.Answered))
	want := parse(`[{"role":"assistant","content":null,"own":1,"tool_calls":[{"id":"call_1_6_0","type":"function","function":{"name":"look","arguments":"{}"}}]},
		{"role":"assistant","content":"rude"}]`)
	if !reflect.DeepEqual(c.returned, want) {
		t.Errorf("the replies came back as %v", c.returned)
	}
}

func TestAReplyThatTheCallerChangedGoesBackAsItWasChanged(t *testing.T) {
	c := newChat(t, knowsOnlyOpenAIsMembers, demanding["Gemini"].reply, plainDone)
	a := newAgent(t, "")
	oneCall := model.ClientFunc(func(ctx context.Context, request model.Request) (model.Reply, error) {
		reply, err := c.chatClient().Complete(ctx, request)
		reply.Calls = reply.Calls[len(reply.Calls)/2:]
		return reply, err
	})
	testkit.Check(t, must(a.eng.Start(ctx, "hello")).Drive(ctx, a.asking(oneCall), engine.Answered))
	if want := parse(`[{"role":"assistant","tool_calls":[{` + callLook + `}]}]`); !reflect.DeepEqual(c.returned, want) {
		t.Errorf("the reply came back as %v", c.returned)
	}
}

func TestACutOffRunStaysOpenForAHigherLimit(t *testing.T) {
	var limits []string
	s := newServer(t, func(request object) (string, error) {
		limits = append(limits, fmt.Sprint(request["max_completion_tokens"]))
		if must(request["max_completion_tokens"].(json.Number).Int64()) < 20000 {
			return completion(`{"role":"assistant","tool_calls":[{`+callLook+`}]}`, "length"), nil
		}
		return completion(plainDone, "stop"), nil
	})
	a := newAgent(t, "")
	run, planner := must(a.eng.Start(ctx, "hello")), a.asking(s.chatClient())
	for range 5 {
		err := run.Drive(ctx, planner, engine.Answered)
		if failure, _ := errors.AsType[*model.Error](err); failure == nil || failure.Fault != "cut_off" || !strings.Contains(err.Error(), "max_tokens above 16384") {
			t.Fatalf("got %v", err)
		}
	}
	planner.Model.MaxTokens = 32000
	testkit.Check(t, run.Drive(ctx, planner, engine.Answered))
	a.wantModelLog(run, "context:user call:cut_off call:cut_off call:cut_off call: sealed:goal_observed")
	if got := strings.Join(limits, " "); got != "16384 16384 16384 32000" || run.State().Tokens != 40 || run.State().ToolCalls != 1 {
		t.Errorf("the limits were %s, and the run is %+v", got, run.State())
	}
}

func TestReasoningCountsWhereAServerReportsNoTokens(t *testing.T) {
	for _, finish := range []string{"stop", "length"} {
		s := newServer(t, func(object) (string, error) {
			const form = `{"choices":[{"message":{"content":"done","reasoning_content":%q},"finish_reason":%q}]}`
			return fmt.Sprintf(form, strings.Repeat("hmm ", 5000), finish), nil
		})
		a := newAgent(t, "")
		run := must(a.eng.Start(ctx, "hello"))
		err := run.Drive(ctx, a.asking(s.chatClient()), engine.Answered)
		if tokens := run.State().Tokens; tokens < 5000 || tokens > 5200 {
			t.Errorf("a reply that ends with %s costs %d tokens, with %v", finish, tokens, err)
		}
	}
}
