package openai_test

import (
	"testing"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/internal/wiretest"
	"github.com/docket-ledger/docket/engine/model/openai"
	"github.com/docket-ledger/docket/event"
)

func connectToResponses(url, key string) (model.Client, error) {
	return openai.New(openai.Config{URL: url, Key: key, Responses: true})
}

func response(members string) wiretest.Response {
	return wiretest.Response{Status: 200, Body: `{"id":"resp_1","object":"response","model":"big-1-0301",` + members + `,
		"usage":{"input_tokens":12,"input_tokens_details":{"cached_tokens":8},"output_tokens":3,"total_tokens":15}}`}
}

func TestTheWireFormatOfResponses(t *testing.T) {
	const reasoning = `{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"c2ln"}`
	x := wiretest.Ask(t, connectToResponses, wiretest.Key, response(`"status":"completed","error":null,"output":[`+reasoning+`,
		{"type":"web_search_call","id":"ws_1","status":"completed"},
		{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Let me look."}]},
		{"type":"function_call","id":"fc_1","call_id":"c3","name":"look","arguments":"{\"n\": 1}"}]`))
	x.WantSent(t, `{"model":"big-1","max_output_tokens":64000,"reasoning":{"effort":"high"},"instructions":"Be brief.",
		"store":false,"include":["reasoning.encrypted_content"],
		"tools":[{"type":"function","name":"look","description":"Looks.","strict":false,
			"parameters":{"type":"object","properties":{"n":{"maximum":9007199254740993}}}}],
		"input":[{"type":"message","role":"user","content":"hello"},
			{"type":"function_call","call_id":"c1","name":"look","arguments":"{\"n\":9007199254740993}"},
			{"type":"function_call","call_id":"c2","name":"look","arguments":"{}"},
			{"type":"function_call_output","call_id":"c1","output":"seen"},{"type":"function_call_output","call_id":"c2","output":"refused"}]}`)
	if x.Method != "POST" || x.URL.Path != "/base/responses" || x.Header.Get("Authorization") != "Bearer "+wiretest.Key {
		t.Errorf("the request is %s %s with %v", x.Method, x.URL, x.Header)
	}
	said := model.Message{Text: "Let me look.", Calls: []model.Call{{ID: "c3", Tool: "look", Arguments: `{"n": 1}`}}}
	x.WantReply(t, model.Reply{Message: said, Model: "big-1-0301", InputTokens: 12, CachedTokens: 8, OutputTokens: 3}, reasoning)
}

func TestAResponseThatIsNotToBeUsedStillHasItsCost(t *testing.T) {
	for _, c := range []struct {
		members, detail string
		fault           event.ModelFault
	}{
		{`"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"I cannot"}]}]`, "I cannot", event.Refusal},
		{`"status":"incomplete","incomplete_details":{"reason":"content_filter"}`, "content filter", event.Refusal},
		{`"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"}`, "limit of tokens", event.CutOff},
		{`"status":"incomplete"`, "no stated reason", event.CutOff},
		{`"status":"in_progress"`, "not a finished one", event.Unavailable},
		{`"status":"failed","error":{"code":"server_error","message":"oops, ` + wiretest.Key + `"}`, "oops", event.Unavailable},
		{`"status":"failed","error":{"code":"rate_limit_exceeded","message":"later"}`, "later", event.RateLimited},
		{`"status":"failed","error":{"code":"credit_balance_exhausted"}`, "quota", event.BadRequest},
	} {
		x := wiretest.Ask(t, connectToResponses, wiretest.Key, response(c.members))
		if x.WantFault(t, c.fault, c.detail); x.Reply.InputTokens != 12 {
			t.Errorf("the reply is %+v", x.Reply)
		}
	}
}

func TestFailuresOfResponses(t *testing.T) {
	wiretest.Failures(t, connectToResponses, `{"error":{"message":"MESSAGE","type":"invalid_request_error","param":null,"code":null}}`)
}
