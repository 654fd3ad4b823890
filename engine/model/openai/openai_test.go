package openai_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/internal/wiretest"
	"github.com/docket-ledger/docket/engine/model/openai"
	"github.com/docket-ledger/docket/event"
)

func connect(url, key string) (model.Client, error) {
	return openai.New(openai.Config{URL: url, Key: key})
}

func completion(message, finish string) wiretest.Response {
	return wiretest.Response{Status: 200, Body: `{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"big-1-0301",
		"choices":[{"index":0,"message":{"role":"assistant",` + message + `},"logprobs":null,"finish_reason":"` + finish + `"}],
		"usage":{"prompt_tokens":12,"completion_tokens":3,"total_tokens":15}}`}
}

func TestTheWireFormat(t *testing.T) {
	x := wiretest.Ask(t, wiretest.AtTemperature(connect, 0), wiretest.Key, completion(
		`"content":null,"refusal":null,"tool_calls":[{"id":"c3","type":"function","function":{"name":"look","arguments":"{\"n\": 1}"}}]`, "tool_calls"))
	x.WantSent(t, `{"model":"big-1","max_completion_tokens":64000,"temperature":0,"reasoning_effort":"high",
		"tools":[{"type":"function","function":{"name":"look","description":"Looks.","parameters":{"type":"object","properties":{"n":{"maximum":9007199254740993}}}}}],
		"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"hello"},
			{"role":"assistant","tool_calls":[
				{"id":"c1","type":"function","function":{"name":"look","arguments":"{\"n\":9007199254740993}"}},
				{"id":"c2","type":"function","function":{"name":"look","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"c1","content":"seen"},{"role":"tool","tool_call_id":"c2","content":"refused"}]}`)
	if x.Method != "POST" || x.URL.Path != "/base/chat/completions" || x.Header.Get("Authorization") != "Bearer "+wiretest.Key {
		t.Errorf("the request is %s %s with %v", x.Method, x.URL, x.Header)
	}
	want := model.Reply{Message: model.Message{Calls: []model.Call{{ID: "c3", Tool: "look", Arguments: `{"n": 1}`}}}, Model: "big-1-0301", InputTokens: 12, OutputTokens: 3}
	x.WantReply(t, want, `"refusal":null`)
}

func TestTheKeyIsStruckOutHoweverItIsWritten(t *testing.T) {
	escaped := `\u0073` + wiretest.Key[1:]
	for _, message := range []string{
		`"content":"` + escaped + `","reasoning_content":"\"` + escaped + `"`,
		`"content":"[key]","tool_calls":[{"id":"` + escaped + `","function":{"name":"look","arguments":"{\"a\":\"` + escaped + `\"}"}}]`,
		`"content":[{"type":"text","text":"` + wiretest.Key[:4] + `"},{"type":"text","text":"` + wiretest.Key[4:] + `"}]`,
	} {
		x := wiretest.Ask(t, connect, wiretest.Key, completion(message, "stop"))
		if said, _ := json.Marshal(x.Reply); x.Reply.Text != "[key]" || strings.Contains(string(said), wiretest.Key[4:]) {
			t.Errorf("got %s and %v", said, x.Err)
		}
	}
}

func TestALocalServerNeedsNoKeyAndMayTakeTheOlderLimit(t *testing.T) {
	legacy := func(url, _ string) (model.Client, error) {
		return openai.New(openai.Config{URL: url, LegacyMaxTokens: true})
	}
	x := wiretest.Ask(t, legacy, "", completion(`"content":"hi"`, "stop"))
	if x.Reply.Text != "hi" || !strings.Contains(x.Sent, `"max_tokens":64000`) || x.Header.Get("Authorization") != "" {
		t.Errorf("sent %s with %v, and got %+v and %v", x.Sent, x.Header, x.Reply, x.Err)
	}
}

func TestAReplyThatIsNotToBeUsedStillHasItsCost(t *testing.T) {
	for _, c := range []struct {
		message, finish, detail string
		fault                   event.ModelFault
	}{
		{`"content":null,"refusal":"I cannot"`, "stop", "I cannot", event.Refusal},
		{`"content":""`, "content_filter", "content filter", event.Refusal},
		{`"content":"Your key is ` + wiretest.Key + `"`, "length", "limit of tokens", event.CutOff},
		{`"content":"Half"`, "abort", "abort", event.CutOff},
	} {
		x := wiretest.Ask(t, connect, wiretest.Key, completion(c.message, c.finish))
		if x.WantFault(t, c.fault, c.detail); x.Reply.InputTokens != 12 {
			t.Errorf("the reply is %+v", x.Reply)
		}
	}
}

func TestFailures(t *testing.T) {
	wiretest.Failures(t, connect, `{"error":{"message":"MESSAGE","type":"invalid_request_error","param":null,"code":null}}`)
}

func TestTheEnvironmentIsNotRead(t *testing.T) {
	wiretest.IgnoresEnvironment(t, connect, "OPENAI_BASE_URL", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS")
}
