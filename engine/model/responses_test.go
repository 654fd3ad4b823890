package model_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/model/openai"
	"github.com/docket-ledger/docket/internal/testkit"
)

// checkUnstored applies OpenAI's rules for a conversation that it does not store.
func checkUnstored(request object) error {
	if request["store"] != false || !slices.Contains(list(request["include"]), "reasoning.encrypted_content") {
		return errors.New("this account stores nothing")
	}
	reasoned, open := false, map[any]bool{}
	for _, element := range list(request["input"]) {
		switch item := element.(object); item["type"] {
		case "reasoning":
			if reasoned = true; item["encrypted_content"] == nil {
				return fmt.Errorf("the item %s is not found", item["id"])
			}
		case "function_call":
			if open[item["call_id"]] = true; item["id"] != nil && !reasoned {
				return fmt.Errorf("the item %s came without its reasoning", item["id"])
			}
		case "function_call_output":
			delete(open, item["call_id"])
		}
	}
	if len(open) > 0 {
		return errors.New("no output is found for a call")
	}
	return nil
}

func TestOutputOfTheResponsesAPIGoesBack(t *testing.T) {
	const (
		rest = `{"type":"message","id":"msg_1","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"Wait.","annotations":[]}]},
			{"type":"function_call","id":"fc_1","call_id":"c1","name":"look","arguments":"{\"n\": 1}","status":"completed"}`
		whole  = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"c2ln"},` + rest
		plain  = `{"type":"message","role":"assistant","content":"Wait."},{"type":"function_call","call_id":"c1","name":"look","arguments":"{\"n\": 1}"}`
		result = `{"type":"function_call_output","call_id":"c1","output":"{\"n\":1}"}`
	)
	for output, want := range map[string]string{whole: whole, `{"type":"reasoning","id":"rs_1","summary":[]},` + rest: plain} {
		var input []any
		outputs := []string{output, `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"done"}]}`}
		s := newServer(t, func(request object) (string, error) {
			input, output, outputs = list(request["input"]), outputs[0], outputs[1:]
			return `{"status":"completed","output":[` + output + `],
				"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":80},"output_tokens":5,"total_tokens":105}}`, checkUnstored(request)
		})
		a := newAgent(t, "")
		client := must(openai.New(openai.Config{URL: s.URL, Responses: true}))
		run := a.interrupted(client)
		testkit.Check(t, run.Drive(ctx, a.asking(client), engine.Answered))
		if !reflect.DeepEqual(input[1:], parse("["+want+","+result+"]")) {
			t.Errorf("the input is %v", input)
		}
		if payload := string(a.events(run)[3].Payload.Bytes); run.State().Tokens != 210 || !strings.Contains(payload, `"cached_tokens":80`) {
			t.Errorf("the first call is recorded as %s, and all cost %d tokens", payload, run.State().Tokens)
		}
	}
}
