package provider

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Usage reads token counts under the names of any format. Anthropic alone counts cached input apart.
func Usage(model string, usage rawjson.Value) event.ModelCall {
	u := usage.Pick("input_tokens", "prompt_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens", "completion_tokens")
	input := []rawjson.Value{u[0], u[2], u[3]}
	if u[1].Exists() {
		input = []rawjson.Value{u[1]}
	}
	return ModelCall(model, rawjson.First(u[4], u[5]), input...)
}

// ModelCall makes the event from a source's values. A count that is no whole number is taken as unknown.
func ModelCall(model string, output rawjson.Value, input ...rawjson.Value) event.ModelCall {
	tokens := func(v rawjson.Value) uint64 {
		n, _ := v.Uint()
		return min(n, event.MaxInteger)
	}
	call := event.ModelCall{Model: identifier(model), OutputTokens: tokens(output)}
	for _, part := range input {
		call.InputTokens = min(call.InputTokens+tokens(part), event.MaxInteger)
	}
	return call
}
