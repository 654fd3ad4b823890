package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// counters has each format's names for the counts that add up to the input and to the output.
// Anthropic and Bedrock count cached input apart, and Gemini counts thoughts apart.
var counters = []struct{ input, output []string }{
	{[]string{"prompt_tokens"}, []string{"completion_tokens"}},
	{[]string{"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"}, []string{"output_tokens"}},
	{[]string{"inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"}, []string{"outputTokens"}},
	{[]string{"promptTokens"}, []string{"completionTokens"}},
	{[]string{"request_tokens"}, []string{"response_tokens"}},
	{[]string{"promptTokenCount", "toolUsePromptTokenCount"}, []string{"candidatesTokenCount", "thoughtsTokenCount"}},
	{[]string{"prompt_token_count", "tool_use_prompt_token_count"}, []string{"candidates_token_count", "thoughts_token_count"}},
	{[]string{"input", "tool"}, []string{"output", "thoughts"}},
}

// Usage reads token counts under the names of any format.
func Usage(model string, usage rawjson.Value) event.ModelCall {
	o := objectOf(usage)
	sum := func(names []string) (total uint64) {
		for _, name := range names {
			if count := o.get(name); count.Exists() {
				n, _ := count.Uint()
				total = min(total+min(n, event.MaxInteger), event.MaxInteger)
			}
		}
		return total
	}
	call := event.ModelCall{Model: identifier(model)}
	for _, c := range counters {
		call.InputTokens, call.OutputTokens = cmp.Or(call.InputTokens, sum(c.input)), cmp.Or(call.OutputTokens, sum(c.output))
	}
	return call
}

// UnusableCount is the warning where [HasUnusableCount] holds.
const UnusableCount = "a count of tokens is no whole number or has an unknown name, and counts as 0"

// HasUnusableCount reports whether [Usage] leaves out tokens that the source may have meant to tell. Null tells none.
func HasUnusableCount(usage rawjson.Value) bool {
	o, counted, other := objectOf(usage), false, false
	for _, m := range o.members {
		n, whole := m.value.Uint()
		if !counterNames[m.name] {
			other = other || n > 0 && strings.Contains(strings.ToLower(m.name), "token")
		} else if counted = counted || whole; !whole && m.value.Exists() {
			return true
		}
	}
	return other && !counted
}

var counterNames = func() map[string]bool {
	names := map[string]bool{}
	for _, c := range counters {
		for _, name := range slices.Concat(c.input, c.output) {
			names[name] = true
		}
	}
	return names
}()

// ModelCall makes the event from a source's values. A count that is no whole number is taken as unknown.
func ModelCall(model string, input, output rawjson.Value) event.ModelCall {
	tokens := func(v rawjson.Value) uint64 {
		n, _ := v.Uint()
		return min(n, event.MaxInteger)
	}
	return event.ModelCall{Model: identifier(model), InputTokens: tokens(input), OutputTokens: tokens(output)}
}
