package otlp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// unnamed are the names of spans and entities that say nothing of which tool ran.
var unnamed = []string{
	"execute_tool", "tools/call", "ai.toolCall", "running tool", "running output function", "DynamicStructuredTool", "DynamicTool",
}

func (s *Span) toolName() string {
	name := cmp.Or(s.text(toolName), s.text(entityName))
	if name == "" {
		name = strings.TrimPrefix(strings.TrimPrefix(s.name, "execute_tool "), "tools/call ")
	}
	if !s.has(toolName) && slices.Contains(unnamed, name) {
		// OpenLLMetry for JavaScript gives the class of a tool of LangChain's, whose message has the name.
		return toolMessage(s.result()).Get("name").Text()
	}
	return name
}

func (s *Span) call() provider.Call {
	return provider.Call{ID: s.text(callID), Tool: s.toolName(), Arguments: s.arguments()}
}

func (s *Span) arguments() rawjson.Value {
	arguments := s.attributes[input].plain()
	if !s.has(input) {
		arguments = entityArguments(s.structured(entityInput))
	}
	// LangChain gives its instrumentors the arguments as Python prints them.
	if strings.HasPrefix(arguments.TextStart(2), "{'") {
		if converted, ok := fromPython(arguments.Text()); ok {
			return converted
		}
	}
	return arguments
}

// entityArguments takes a tool's arguments out of what OpenLLMetry wraps around them.
func entityArguments(input rawjson.Value) rawjson.Value {
	m := input.Pick("tool_name", "arguments", "input_str", "inputs", "args", "kwargs")
	switch {
	case m[0].IsString() && hasOnly(input, "tool_name", "arguments"):
		return m[1]
	case m[2].IsString() && m[5].IsValue():
		return rawjson.First(m[3], m[2])
	case !m[4].IsArray() || !hasOnly(input, "args", "kwargs"):
		return input
	}
	var only rawjson.Value
	for positional := range m[4].Elements() {
		if only.IsValue() {
			return input
		}
		only = positional
	}
	if !only.IsValue() {
		return m[5]
	} else if hasOnly(m[5]) && unquoted(only).IsObject() {
		return only
	}
	return input
}

func hasOnly(object rawjson.Value, names ...string) bool {
	for key := range object.Members() {
		if !slices.Contains(names, key.ShortText()) {
			return false
		}
	}
	return true
}

// isMCP reports whether a tool's span is that of a client or a server of MCP.
func (s *Span) isMCP() bool {
	return s.has(mcpMethod) || strings.HasPrefix(s.name, "tools/call") || s.structured(entityInput).Get("tool_name").IsString()
}

func (s *Span) result() rawjson.Value {
	if s.has(output) {
		return s.structured(output)
	}
	result := s.structured(entityOutput)
	if m := result.Pick("output", "kwargs"); m[0].IsValue() && m[1].IsValue() {
		return m[0]
	}
	return result
}

// toolMessage returns the fields of LangChain's ToolMessage, if a result is one in any of its forms.
func toolMessage(result rawjson.Value) rawjson.Value {
	m := result.Pick("kwargs", "data")
	for _, fields := range []rawjson.Value{result, m[0], m[1]} {
		if fields.Get("tool_call_id").IsValue() {
			return fields
		}
	}
	return rawjson.Value{}
}

// isFailure reports whether a result says that its tool failed. Frameworks that catch an error leave the span's status alone.
func isFailure(result rawjson.Value) bool {
	m := result.Pick("isError", "is_error", "error")
	if m[0].IsTrue() || m[1].IsTrue() || toolMessage(result).Get("status").ShortText() == "error" {
		return true
	}
	return m[2].IsTrue() || m[2].TextStart(1) != "" || m[2].IsObject() && !hasOnly(m[2])
}
