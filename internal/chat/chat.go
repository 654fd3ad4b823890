// Package chat reads messages of the OpenAI chat format, for the importer and the timeline.
package chat

import (
	"iter"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// IsMessage reports whether v is a message whose calls, if it has any, can be read.
func IsMessage(v rawjson.Value) bool {
	members := v.Pick("role", "tool_calls", "content", "function_call", "tool_call_id", "refusal", "audio")
	role, calls := members[0], members[1]
	return role.IsString() && (calls.IsArray() || !calls.Exists()) && slices.ContainsFunc(members[1:], rawjson.Value.IsValue)
}

// HasToolBlocks reports whether a message calls or answers tools in the way of Anthropic Messages.
func HasToolBlocks(message rawjson.Value) bool {
	for block := range message.Get("content").Elements() {
		if kind := block.Get("type").ShortText(); kind == "tool_use" || kind == "tool_result" {
			return true
		}
	}
	return false
}

// Role returns who wrote a message, and whether that is a tool.
func Role(message rawjson.Value) (role event.Role, isResult bool) {
	switch strings.ToLower(message.Get("role").ShortText()) {
	case "system", "developer":
		return event.RoleSystem, false
	case "user":
		return event.RoleUser, false
	case "assistant":
		return event.RoleAssistant, false
	case "tool", "function":
		return event.RoleOther, true
	}
	return event.RoleOther, false
}

// Text returns what a message says. A part that is not text shows as its type in brackets.
func Text(message rawjson.Value) string {
	members := message.Pick("content", "refusal")
	content, refusal := members[0], members[1]
	switch {
	case !content.Exists():
		return refusal.Text()
	case content.IsString():
		return content.Text()
	case !content.IsArray():
		return string(content.Bytes())
	}
	var parts []string
	for part := range content.Elements() {
		members := part.Pick("text", "type")
		switch text, kind := members[0], members[1]; {
		case text.IsString():
			parts = append(parts, text.Text())
		case kind.IsString():
			parts = append(parts, "["+kind.ShortText()+"]")
		default:
			parts = append(parts, string(part.Bytes()))
		}
	}
	return strings.Join(parts, "\n")
}

// Call is one tool call of a message.
type Call struct {
	// ID is empty in the older function_call form, whose results go by Tool.
	ID, Tool  string
	Arguments rawjson.Value
}

// Calls yields a message's tool calls.
func Calls(message rawjson.Value) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		members := message.Pick("tool_calls", "function_call")
		for entry := range members[0].Elements() {
			if !yield(callOf(entry)) {
				return
			}
		}
		if members[1].IsObject() {
			yield(callOf(members[1]))
		}
	}
}

func callOf(entry rawjson.Value) Call {
	members := entry.Pick("id", "function", "custom")
	target := firstThatExists(members[1], members[2], entry).Pick("name", "arguments", "input", "args")
	return Call{ID: idText(members[0]), Tool: target[0].Text(), Arguments: firstThatExists(target[1:]...)}
}

// Answers returns the call that a tool's message says it answers. It has no Arguments.
func Answers(result rawjson.Value) Call {
	members := result.Pick("tool_call_id", "name")
	return Call{ID: idText(members[0]), Tool: members[1].Text()}
}

// Status returns how a tool's message says that the call went. The format has no flag, so a failure is inferred.
func Status(result rawjson.Value) event.Status {
	switch {
	case result.Get("is_error").IsTrue():
		return event.StatusFailed
	case strings.HasPrefix(Text(result), "Error"):
		return event.StatusInferred
	}
	return event.StatusOK
}

func idText(id rawjson.Value) string {
	if id.IsString() || !id.Exists() {
		return id.Text()
	}
	return string(id.Bytes())
}

func firstThatExists(values ...rawjson.Value) rawjson.Value {
	if i := slices.IndexFunc(values, rawjson.Value.Exists); i >= 0 {
		return values[i]
	}
	return rawjson.Value{}
}
