package model_test

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/anthropic"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
)

// claude applies Anthropic's rules: a thinking block comes back untouched, after all that came before it, and no text is blank.
// Each reply is a list of blocks, in which "think" stands for a thinking block.
type claude struct {
	*server
	replies []string
	// signed has, by signature, a thinking block and what came before it.
	signed map[string]any
	// returned is how many thinking blocks each request that was answered had.
	returned []int
}

func newClaude(t *testing.T, replies ...string) *claude {
	c := &claude{replies: replies, signed: map[string]any{}}
	c.server = newServer(t, c.answer)
	return c
}

func (c *claude) client() model.Client {
	return must(anthropic.New(anthropic.Config{URL: c.URL, Key: testKey}))
}

func (c *claude) answer(request object) (string, error) {
	messages, returned := list(request["messages"]), 0
	prefix := func(message int, blocks []any) any {
		return []any{request["system"], request["tools"], messages[:message], slices.Clone(blocks)}
	}
	for i, message := range messages {
		blocks := list(message.(object)["content"])
		for j, block := range blocks {
			if signature, thinks := block.(object)["signature"].(string); thinks {
				if returned++; !reflect.DeepEqual(c.signed[signature], prefix(i, blocks[:j+1])) {
					return "", fmt.Errorf("messages.%d.content.%d: the block is bound to a different conversation", i, j)
				}
			}
			for _, inner := range append(slices.Clone(list(block.(object)["content"])), block) {
				if text, is := inner.(object)["text"].(string); is && strings.TrimSpace(text) == "" {
					return "", fmt.Errorf("messages.%d: text content blocks must contain non-whitespace text", i)
				}
			}
		}
	}
	blocks := list(parse("[" + c.replies[len(c.returned)] + "]"))
	for j, block := range blocks {
		if thought, is := block.(string); is {
			signature := fmt.Sprint("sig", len(c.signed))
			blocks[j] = object{"type": "thinking", "thinking": thought + " <&>\u2028", "signature": signature}
			c.signed[signature] = prefix(len(messages), blocks[:j+1])
		}
	}
	c.returned = append(c.returned, returned)
	return fmt.Sprintf(`{"stop_reason":"end_turn","content":%s,"usage":{"input_tokens":9,"output_tokens":1}}`, must(json.MarshalIndent(blocks, "", " "))), nil
}

func (c *claude) wantReturned(t *testing.T, refused int, want ...int) {
	t.Helper()
	if !slices.Equal(c.returned, want) || c.refused != refused {
		t.Errorf("the requests had %v thinking blocks and %d more were refused, want %v and %d", c.returned, c.refused, want, refused)
	}
}

const (
	useLook   = `{"type":"tool_use","id":"t1","name":"look","input":{"b":9007199254740993,"a":"<"},"caller":{"type":"direct"}}`
	saysDone  = `{"type":"text","text":"done"}`
	interlace = `"think",{"type":"text","text":"First."},"think",` + useLook + `,"think",{"type":"tool_use","id":"t2","name":"look","input":{}}`
)

func TestThinkingGoesBackInItsOrderAlsoFromTheRecord(t *testing.T) {
	c := newClaude(t, interlace, `"think",`+useLook, `"think",`+saysDone, saysDone)
	a := newAgent(t, "")
	run := a.interrupted(c.client())
	testkit.Check(t, run.Drive(ctx, a.asking(c.client()), engine.Answered))
	testkit.Check(t, must(a.eng.Start(ctx, "next", engine.Continuing(run.ID()))).Drive(ctx, a.asking(c.client()), engine.Answered))
	c.wantReturned(t, 0, 0, 3, 4, 5)
}

func TestThinkingIsLeftOutOnceWhatItIsBoundToChanges(t *testing.T) {
	t.Run("the tools", func(t *testing.T) {
		c := newClaude(t, interlace, `"think",`+useLook, saysDone)
		a := newAgent(t, "")
		run, planner := a.interrupted(c.client()), a.asking(c.client())
		planner.Tools[0].Description = "Looks closer."
		testkit.Check(t, run.Drive(ctx, planner, engine.Answered))
		c.wantReturned(t, 0, 0, 0, 1)
	})
	t.Run("the system prompt", func(t *testing.T) {
		c := newClaude(t, `"think",`+saysDone, `"think",`+useLook, saysDone)
		a := newAgent(t, "")
		first, planner := must(a.eng.Start(ctx, "first")), a.asking(c.client())
		testkit.Check(t, first.Drive(ctx, planner, engine.Answered))
		planner.System = "Be thorough."
		testkit.Check(t, must(a.eng.Start(ctx, "next", engine.Continuing(first.ID()))).Drive(ctx, planner, engine.Answered))
		c.wantReturned(t, 0, 0, 0, 1)
	})
}

func TestThinkingThatQuotesTheKeyIsNeitherRecordedNorSentBack(t *testing.T) {
	c := newClaude(t, `"the key is `+testKey+`",`+useLook, saysDone)
	a := newAgent(t, "")
	run := must(a.eng.Start(ctx, "hello"))
	testkit.Check(t, run.Drive(ctx, a.asking(c.client()), engine.Answered))
	c.wantReturned(t, 0, 0, 0)
	for _, e := range a.events(run) {
		if strings.Contains(string(e.Payload.Bytes), testKey) {
			t.Errorf("the key is in %s", e.Payload.Bytes)
		}
	}
}

func TestNoBlankTextIsSentToAnthropic(t *testing.T) {
	c := newClaude(t, `"think",`+useLook+`,{"type":"text","text":"\n\n"}`, saysDone)
	a := newAgent(t, "")
	testkit.Check(t, a.eng.Close())
	a.config.Tools[0].Run = func(context.Context, engine.Invocation) ([]byte, error) { return []byte("\n"), nil }
	a.eng = must(engine.Open(a.dir, a.config))
	testkit.Check(t, must(a.eng.Start(ctx, "hello")).Drive(ctx, a.asking(c.client()), engine.Answered))
	c.wantReturned(t, 0, 0, 1)
}

func TestARunOfVersion1GoesOnWithAnthropic(t *testing.T) {
	for name, x := range map[string]struct {
		first    string
		refused  int
		returned []int
	}{
		"with its thinking if that came first": {`"think",` + useLook, 0, []int{0, 1, 2}},
		"and else without":                     {interlace, 2, []int{0, 0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClaude(t, x.first, `"think",`+useLook, saysDone)
			a := newAgent(t, "")
			// Version 1 kept the thinking blocks alone.
			run := a.interrupted(model.ClientFunc(func(ctx context.Context, request model.Request) (model.Reply, error) {
				reply, err := c.client().Complete(ctx, request)
				blocks := list(parse(c.said).(object)["content"])
				reply.Opaque = must(json.Marshal(slices.DeleteFunc(blocks, func(b any) bool { return b.(object)["type"] != "thinking" })))
				return reply, err
			}))
			testkit.Check(t, run.Drive(ctx, a.asking(c.client()), engine.Answered))
			c.wantReturned(t, x.refused, x.returned...)
		})
	}
}

func TestACallThatTheProviderMadeItselfIsNotProposed(t *testing.T) {
	c := newClaude(t, `{"type":"server_tool_use","id":"s1","name":"look","input":{}},`+saysDone)
	reply, err := c.client().Complete(ctx, model.Request{Messages: []model.Message{{Role: event.RoleUser, Text: "hello"}}})
	if err != nil || reply.Text != "done" || len(reply.Calls) != 0 {
		t.Errorf("got %+v and %v", reply, err)
	}
}
