package otlp

import (
	"iter"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// fact is something that a span's attributes may say.
type fact int

const (
	operation fact = iota
	spanKind
	entityKind
	requestType
	aiOperation
	mcpMethod
	logfireType
	system
	agentName
	agentMessages
	deferral
	errorType
	toolStatus
	toolName
	entityName
	callID
	input
	entityInput
	output
	entityOutput
	model
	responseID
	finishReason
	requestedTool
	inputTokens
	outputTokens
	serviceName
	statusCode
	statusMessage
	errorTag
	kindTag
	facts
)

// keys has each fact's attributes in the conventions of GenAI, OpenInference and single frameworks, the best first.
var keys = [facts][]string{
	operation:   {"gen_ai.operation.name"},
	spanKind:    {"openinference.span.kind"},
	entityKind:  {"traceloop.span.kind"},
	requestType: {"llm.request.type"},
	aiOperation: {"ai.operationId"},
	mcpMethod:   {"mcp.method.name"},
	logfireType: {"logfire.span_type"},
	system:      {"gen_ai.system", "gen_ai.provider.name"},
	agentName:   {"gen_ai.agent.name", "agent_name"},
	// Only the span of a run of Pydantic AI has these.
	agentMessages: {"pydantic_ai.all_messages", "all_messages_events"},
	deferral:      {"pydantic_ai.tool.deferral.name"},
	errorType:     {"error.type"},
	toolStatus:    {"gen_ai.tool.status", "tool.status"},
	toolName:      {"gen_ai.tool.name", "tool.name", "ai.toolCall.name", "mcp.tool.name"},
	entityName:    {"traceloop.entity.name"},
	callID:        {"gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id"},
	input: {
		"gen_ai.tool.call.arguments", "input.value", "gcp.vertex.agent.tool_call_args",
		"ai.toolCall.args", "ai.toolCall.input", "tool_arguments", "gen_ai.tool.args", "gen_ai.tool.input",
	},
	entityInput: {"traceloop.entity.input"},
	output: {
		"gen_ai.tool.call.result", "gen_ai.output.messages", "llm.output_messages.0.message.content",
		"gen_ai.completion.0.content", "output.value", "gcp.vertex.agent.tool_response",
		"ai.toolCall.result", "ai.toolCall.output", "ai.response.text", "ai.response.object", "tool_response",
		"final_result", "gen_ai.tool.output", "gen_ai.output",
	},
	entityOutput: {"traceloop.entity.output"},
	model: {
		"gen_ai.response.model", "llm.response.model_name", "llm.model_name", "ai.response.model",
		"gen_ai.request.model", "llm.request.model_name", "ai.model.id",
	},
	responseID:   {"gen_ai.response.id", "ai.response.id"},
	finishReason: {"gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason", "ai.response.finishReason"},
	requestedTool: {
		"gen_ai.completion.0.tool_calls.0.name", "llm.output_messages.0.message.tool_calls.0.tool_call.function.name",
		"llm.output_messages.1.message.tool_calls.0.tool_call.function.name",
	},
	inputTokens: {
		"gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
		"ai.usage.inputTokens", "ai.usage.promptTokens", "llm.usage.prompt_tokens", "gen_ai.aggregated_usage.input_tokens",
	},
	outputTokens: {
		"gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion",
		"ai.usage.outputTokens", "ai.usage.completionTokens", "llm.usage.completion_tokens", "gen_ai.aggregated_usage.output_tokens",
	},
	serviceName: {"service.name"},
	// Jaeger and Zipkin have these fields of a span among its tags.
	statusCode:    {"otel.status_code"},
	statusMessage: {"otel.status_description"},
	errorTag:      {"error"},
	kindTag:       {"span.kind"},
}

type meaning struct {
	fact fact
	rank int
}

var meanings = func() map[string]meaning {
	all := map[string]meaning{}
	for f, names := range keys {
		for i, name := range names {
			all[name] = meaning{fact(f), len(names) - i}
		}
	}
	return all
}()

// attribute is an AnyValue, and the rank of the key that it came under.
type attribute struct {
	value rawjson.Value
	rank  int
}

type attributes [facts]attribute

func (found *attributes) read(list rawjson.Value) {
	for key, value := range pairs(list) {
		if m, known := meanings[key.ShortText()]; known && m.rank >= found[m.fact].rank {
			found[m.fact] = attribute{value, m.rank}
		}
	}
}

// pairs yields the keys and values of a list of attributes.
func pairs(list rawjson.Value) iter.Seq2[rawjson.Value, rawjson.Value] {
	return func(yield func(key, value rawjson.Value) bool) {
		for entry := range list.Elements() {
			pair := entry.Pick("key", "value")
			if !pair[0].Exists() {
				// So the SDK for Go prints them.
				pair[0], pair[1] = entry.Get("Key"), entry.Get("Value").Get("Value")
			}
			if !yield(pair[0], pair[1]) {
				return
			}
		}
		// Some exporters write a plain object.
		list.Members()(yield)
	}
}

// plain returns the value as ordinary JSON.
func (a attribute) plain() rawjson.Value {
	if !a.value.IsObject() {
		return a.value
	}
	v, _ := rawjson.Parse(appendPlain(nil, a.value))
	return v
}

func appendPlain(text []byte, value rawjson.Value) []byte {
	for key, held := range value.Members() {
		switch key.ShortText() {
		case "intValue", "int_value":
			// The protocol writes 64 bits as a string.
			if number, err := rawjson.Parse([]byte(held.Scalar())); err == nil {
				held = number
			}
			return append(text, held.Bytes()...)
		case "stringValue", "string_value", "boolValue", "bool_value", "doubleValue", "double_value", "bytesValue", "bytes_value":
			return append(text, held.Bytes()...)
		case "arrayValue", "array_value":
			return append(appendEach(append(text, '['), held, appendPlain), ']')
		case "kvlistValue", "kvlist_value":
			return append(appendEach(append(text, '{'), held, appendPair), '}')
		}
		return append(text, value.Bytes()...)
	}
	if value.IsObject() || !value.Exists() {
		return append(text, "null"...)
	}
	return append(text, value.Bytes()...)
}

func appendEach(text []byte, list rawjson.Value, appendOne func([]byte, rawjson.Value) []byte) []byte {
	start := len(text)
	for element := range list.Get("values").Elements() {
		if len(text) > start {
			text = append(text, ',')
		}
		text = appendOne(text, element)
	}
	return text
}

func appendPair(text []byte, entry rawjson.Value) []byte {
	pair, key := entry.Pick("key", "value"), []byte(`""`)
	if pair[0].IsString() {
		key = pair[0].Bytes()
	}
	return appendPlain(append(append(text, key...), ':'), pair[1])
}
