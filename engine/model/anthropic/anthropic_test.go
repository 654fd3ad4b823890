package anthropic_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/anthropic"
	"github.com/docket-ledger/docket/engine/model/internal/wiretest"
	"github.com/docket-ledger/docket/event"
)

func connect(url, key string) (model.Client, error) {
	return anthropic.New(anthropic.Config{URL: url, Key: key})
}

func message(content, stop string) wiretest.Response {
	return wiretest.Response{Status: 200, Body: `{"id":"msg_1","type":"message","role":"assistant","model":"big-1-0301","content":[` + content + `],
		"stop_reason":"` + stop + `","stop_sequence":null,
		"usage":{"input_tokens":2,"cache_creation_input_tokens":4,"cache_read_input_tokens":6,"output_tokens":3}}`}
}

func TestTheWireFormat(t *testing.T) {
	const thinking = `{"type":"redacted_thinking","data":"ZGF0YQ=="}`
	x := wiretest.Ask(t, connect, wiretest.Key, message(
		thinking+`,{"type":"text","text":"Let me look."},{"type":"tool_use","id":"c3","name":"look","input":{"n": 1}}`, "tool_use"))
	x.WantSent(t, `{"model":"big-1","max_tokens":64000,"output_config":{"effort":"high"},"cache_control":{"type":"ephemeral"},
		"system":[{"type":"text","text":"Be brief."}],
		"tools":[{"name":"look","description":"Looks.","input_schema":{"type":"object","properties":{"n":{"maximum":9007199254740993}}}}],
		"messages":[{"role":"user","content":[{"type":"text","text":"hello"}]},
			{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"c2ln"},
				{"type":"tool_use","id":"c1","name":"look","input":{"n":9007199254740993}},{"type":"tool_use","id":"c2","name":"look","input":{}}]},
			{"role":"user","content":[
				{"type":"tool_result","tool_use_id":"c1","is_error":false,"content":[{"type":"text","text":"seen"}]},
				{"type":"tool_result","tool_use_id":"c2","is_error":true,"content":[{"type":"text","text":"refused"}]}]}]}`)
	if x.Method != "POST" || x.URL.Path != "/base/v1/messages" || x.Header.Get("Authorization") != "Bearer "+wiretest.Key || x.Header.Get("Anthropic-Version") != "2026-10-21" {
		t.Errorf("the request is %s %s with %v", x.Method, x.URL, x.Header)
	}
	said := model.Message{Text: "Let me look.", Calls: []model.Call{{ID: "c3", Tool: "look", Arguments: `{"n":1}`}}}
	x.WantReply(t, model.Reply{Message: said, Model: "big-1-0301", InputTokens: 12, CachedTokens: 6, OutputTokens: 3}, thinking)
}

func TestTheCacheIsNotAskedForIfItIsOffOrWouldNotBeRead(t *testing.T) {
	off := func(url, _ string) (model.Client, error) {
		return anthropic.New(anthropic.Config{URL: url, NoCache: true})
	}
	withoutTools := func(url, key string) (model.Client, error) {
		client, err := connect(url, key)
		return model.ClientFunc(func(ctx context.Context, request model.Request) (model.Reply, error) {
			request.Tools = nil
			return client.Complete(ctx, request)
		}), err
	}
	for _, connect := range []wiretest.Connect{off, withoutTools} {
		if x := wiretest.Ask(t, connect, "", message("", "end_turn")); x.Err != nil || strings.Contains(x.Sent, "cache_control") {
			t.Errorf("sent %s, and got %v", x.Sent, x.Err)
		}
	}
}

func TestAReplyThatIsNotToBeUsedStillHasItsCost(t *testing.T) {
	for stop, fault := range map[string]event.ModelFault{
		"refusal": event.Refusal, "max_tokens": event.CutOff, "model_context_window_exceeded": event.CutOff, "pause_turn": event.CutOff,
	} {
		x := wiretest.Ask(t, connect, wiretest.Key, message(`{"type":"text","text":"Your key is `+wiretest.Key+`"}`, stop))
		if x.WantFault(t, fault, ""); x.Reply.InputTokens != 12 {
			t.Errorf("the reply is %+v", x.Reply)
		}
	}
}

func TestATemperatureIsRefusedBeforeAnythingIsSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server was asked") }))
	defer server.Close()
	client, _ := wiretest.AtTemperature(connect, 1)(server.URL, wiretest.Key)
	_, err := client.Complete(t.Context(), wiretest.Request)
	wiretest.Exchange{Err: err}.WantFault(t, event.BadRequest, "no temperature")
}

func TestFailures(t *testing.T) {
	wiretest.Failures(t, connect, `{"type":"error","error":{"type":"api_error","message":"MESSAGE"},"request_id":"req_1"}`)
}

func TestTheEnvironmentIsNotRead(t *testing.T) {
	wiretest.IgnoresEnvironment(t, connect, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_CUSTOM_HEADERS")
}
