package otlp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

type attrs = map[string]any

// told says in a few words what the events of a span are.
func told(events []event.Draft) string {
	var words []string
	for _, e := range events {
		switch body := e.Body.(type) {
		case event.ToolCall:
			words = append(words, string(e.Payload))
		case event.ToolResult:
			words = append(words, string(body.Status))
		case event.ModelCall:
			words = append(words, fmt.Sprintf("%s %d+%d", body.Model, body.InputTokens, body.OutputTokens))
		}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func spanWith(t *testing.T, name string, a attrs) rawjson.Value {
	text, _ := json.Marshal(attrs{"name": name, "attributes": a})
	return parse(t, string(text))
}

func TestEachConventionGivesItsCall(t *testing.T) {
	const pay = `{"tool":"pay","arguments":{"n":1}}`
	entity := func(input, output string) attrs {
		return attrs{"traceloop.span.kind": "tool", "traceloop.entity.name": "pay", "traceloop.entity.input": input, "traceloop.entity.output": output}
	}
	inference := func(input, output string) attrs {
		return attrs{"openinference.span.kind": "TOOL", "tool.name": "pay", "input.value": input, "output.value": output}
	}
	for _, c := range []struct {
		name       string
		attributes attrs
		want       string
	}{
		{"ai.toolCall", attrs{"ai.toolCall.name": "pay", "ai.toolCall.args": `{"n":1}`}, pay + " ok"},
		{"x", attrs{"ai.operationId": "ai.toolCall", "ai.toolCall.name": "pay", "ai.toolCall.input": `{"n":1}`,
			"ai.toolCall.result": `{"content":[],"isError":true}`}, pay + " failed"},
		{"x", attrs{"ai.operationId": "ai.streamText.doStream", "ai.model.id": "m", "ai.usage.promptTokens": 7, "ai.usage.completionTokens": 2}, "m 7+2"},
		{"x", attrs{"ai.operationId": "ai.embed.doEmbed", "ai.model.id": "m", "ai.usage.tokens": 7}, ""},
		{"running tool", attrs{"gen_ai.tool.name": "pay", "tool_arguments": `{"n":1}`}, pay + " ok"},
		{"running tool", attrs{"gen_ai.tool.name": "pay"}, `{"tool":"pay"} ok`},
		{"execute_tool pay", attrs{"gen_ai.tool.name": "pay", "gen_ai.tool.call.arguments": `{"n":1}`}, pay + " ok"},
		{"execute_tool pay", attrs{"gen_ai.tool.name": "pay", "logfire.span_type": "pending_span"}, ""},
		{"execute_tool pay", attrs{"gen_ai.tool.name": "pay", "pydantic_ai.tool.deferral.name": "ApprovalRequired"}, ""},
		{"execute_tool pay", attrs{"gen_ai.tool.name": "pay", "pydantic_ai.tool.deferral.name": "CallDeferred"}, `{"tool":"pay"}`},
		{"running tools", attrs{"tools": []string{"pay"}}, ""},
		{"pay.tool", entity(`{"args":[],"kwargs":{"n":1}}`, `"paid"`), pay + " ok"},
		{"pay.tool", entity(`{"args":["{\"n\":1}"]}`, `{"error":null}`), pay + " ok"},
		{"pay.tool", entity(`{"args":[1],"kwargs":{}}`, `{"error":"no"}`), `{"tool":"pay","arguments":{"args":[1],"kwargs":{}}} failed`},
		{"pay.tool", entity(`{"tool_name":"pay","arguments":{"n":1}}`, `{"is_error":true}`), pay + " failed"},
		{"pay.tool", entity(`{"input_str":"","inputs":{"n":1},"kwargs":{}}`,
			`{"output":{"lc":1,"kwargs":{"tool_call_id":"c","status":"error"}},"kwargs":{}}`), pay + " failed"},
		{"pay.tool", entity(`{"input_str":"{'n': 1}","inputs":null,"kwargs":{}}`, `{"status":"error"}`), pay + " ok"},
		{"execute_tool DynamicTool", attrs{"gen_ai.operation.name": "execute_tool", "traceloop.entity.name": "DynamicTool",
			"traceloop.entity.output": `{"kwargs":{"tool_call_id":"c","name":"pay"}}`}, `{"tool":"pay"} ok`},
		{"openai.chat", attrs{"llm.request.type": "chat", "gen_ai.usage.prompt_tokens": 7}, "7+0"},
		{"openai.embeddings", attrs{"llm.request.type": "embedding", "gen_ai.usage.prompt_tokens": 7}, ""},
		{"pay", inference(`{'n': 1}`, `{"type":"tool","tool_call_id":"c","status":"error"}`), pay + " failed"},
		{"pay", inference(`{'a': [True, None, "it's None"], 'b': '\'"\xe9\n'}`, ""),
			`{"tool":"pay","arguments":{"a":[true,null,"it's None"],"b":"'\"é\n"}} ok`},
		{"pay", inference(`{'at': date(2026, 1, 1)}`, ""), `{"tool":"pay","arguments":"{'at': date(2026, 1, 1)}"} ok`},
		{"tools/call pay", attrs{"mcp.method.name": "tools/call", "error.type": "tool_error"}, `{"tool":"pay"} failed`},
		{"tools/list", attrs{"mcp.method.name": "tools/list"}, ""},
		{"execute_tool (merged)", attrs{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "(merged tools)"}, ""},
		{"call_llm", attrs{"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 7}, "m 7+0"},
		{"agent", attrs{"openinference.span.kind": "AGENT", "llm.token_count.completion": 2}, "0+2"},
		{"POST /tools", attrs{"http.method": "POST", "span.kind": "client", "gen_ai.conversation.id": "c"}, ""},
	} {
		span := spanWith(t, c.name, c.attributes)
		if got, unread := told(eventsOf(span, 1)), Read(span).Unread(); got != c.want || unread != "" {
			t.Errorf("%s\ngot  %s %s\nwant %s", span.Bytes(), got, unread, c.want)
		}
	}
}

func TestWhatLooksLikeACallIsReadOrSaidToBeUnread(t *testing.T) {
	for name, a := range map[string]attrs{
		"execute_tool":     {"gen_ai.operation.name": "execute_tool"},
		"ai.toolCall":      {"ai.toolCall.args": "{}"},
		"chat m":           {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": "1,024"},
		"tool_call [pay]":  {},
		"tools/call.mcp":   {},
		"claude_code.tool": {},
		"a":                {"tool_name": "pay"},
		"b":                {"langfuse.observation.type": "generation"},
		"c":                {"mlflow.spanType": `"TOOL"`},
		"d":                {"acme.usage.inputTokens": 7},
		"e":                {"gen_ai.operation.name": "run_tool"},
	} {
		if Read(spanWith(t, name, a)).Unread() == "" {
			t.Errorf("%s %v is passed over", name, a)
		}
	}
}
