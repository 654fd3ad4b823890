// Package chat reads what agents' transcripts say, for the importer and the timeline:
// the messages of OpenAI and Anthropic, and the records that other formats wrap around them.
package chat

import (
	"iter"
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Message is a message of OpenAI chat or Anthropic Messages.
type Message struct {
	raw, role, content, calls, legacyCall, answers, usage, time rawjson.Value
	// saysOther is set if it has a refusal or audio in the place of content.
	saysOther bool
}

// Read takes v for a message, whatever it lacks.
func Read(v rawjson.Value) Message {
	m := v.Pick("role", "content", "tool_calls", "function_call", "tool_call_id", "usage", "timestamp", "created_at", "refusal", "audio")
	return Message{v, m[0], m[1], m[2], m[3], m[4], m[5], rawjson.First(m[6], m[7]), m[8].IsValue() || m[9].IsValue()}
}

// Valid reports whether it is a message whose calls, if it has any, can be read.
func (m Message) Valid() bool {
	says := m.content.IsValue() || m.calls.IsValue() || m.legacyCall.IsValue() || m.answers.IsValue() || m.saysOther
	return m.role.IsString() && says && (m.calls.IsArray() || !m.calls.Exists())
}

// Role returns who wrote the message, and whether that is a tool.
func (m Message) Role() (role event.Role, isResult bool) { return RoleNamed(m.role.ShortText()) }

// RoleNamed is [Message.Role] for a source's word for the role.
func RoleNamed(name string) (role event.Role, isResult bool) {
	switch strings.ToLower(name) {
	case "system", "developer":
		return event.RoleSystem, false
	case "user":
		return event.RoleUser, false
	case "assistant", "agent":
		return event.RoleAssistant, false
	case "tool", "function":
		return event.RoleOther, true
	}
	return event.RoleOther, false
}

// Time returns the time that a log added to the message, or the zero time.
func (m Message) Time() time.Time { return Time(m.time) }

// Usage returns what the message cost, if it says so.
func (m Message) Usage() (event.ModelCall, bool) {
	if !m.usage.IsObject() {
		return event.ModelCall{}, false
	}
	return Usage(m.raw.Get("model").ShortText(), m.usage), true
}

// Dialect says whose API a message shows that it is from.
type Dialect int

// The dialects. A message of plain text fits either.
const (
	Either Dialect = iota
	OpenAI
	Anthropic
)

// Dialect returns the message's dialect.
func (m Message) Dialect() Dialect {
	for block := range m.content.Elements() {
		if kind := block.Get("type").ShortText(); isCall(kind) || isResult(kind) || kind == "thinking" {
			return Anthropic
		}
	}
	if role, isResult := m.Role(); isResult || role == event.RoleSystem || m.calls.IsValue() || m.legacyCall.IsValue() {
		return OpenAI
	}
	return Either
}

// Anthropic's own tools and MCP servers have block types such as server_tool_use and web_search_tool_result.
func isCall(kind string) bool { return kind == "tool_use" || strings.HasSuffix(kind, "_tool_use") }
func isResult(kind string) bool {
	return kind == "tool_result" || strings.HasSuffix(kind, "_tool_result")
}

// Calls yields the message's tool calls.
func (m Message) Calls() iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for block := range m.content.Elements() {
			b := block.Pick("type", "id", "name", "input")
			if isCall(b[0].ShortText()) && !yield(Call{ID: b[1].Scalar(), Tool: b[2].Text(), Arguments: b[3]}) {
				return
			}
		}
		for entry := range m.calls.Elements() {
			if !yield(openAICall(entry)) {
				return
			}
		}
		if m.legacyCall.IsObject() {
			yield(openAICall(m.legacyCall))
		}
	}
}

func openAICall(entry rawjson.Value) Call {
	members := entry.Pick("id", "function", "custom")
	target := rawjson.First(members[1], members[2], entry).Pick("name", "arguments", "input", "args")
	id := members[0].Scalar()
	return Call{ID: id, Tool: target[0].Text(), ByName: id == "", Arguments: rawjson.First(target[1:]...)}
}

// Result is a tool's answer.
type Result struct {
	// Call is the call that it says it answers, without its Arguments.
	Call   Call
	Status event.Status
	Raw    rawjson.Value
}

// Results yields the results that are blocks of the message.
func (m Message) Results() iter.Seq[Result] {
	return func(yield func(Result) bool) {
		for block := range m.content.Elements() {
			if result, ok := blockResult(block); ok && !yield(result) {
				return
			}
		}
	}
}

func blockResult(block rawjson.Value) (Result, bool) {
	b := block.Pick("type", "tool_use_id", "is_error", "content")
	kind, status := b[0].ShortText(), event.StatusOK
	if b[2].IsTrue() || strings.HasSuffix(b[3].Get("type").ShortText(), "_error") {
		status = event.StatusFailed
	}
	return Result{Call{ID: b[1].Scalar()}, status, block}, isResult(kind)
}

// AsResult returns the result that the message is, if it holds one and nothing else.
func (m Message) AsResult() (result Result, ok bool) {
	blocks := 0
	for block := range m.content.Elements() {
		if result, ok = blockResult(block); !ok || blocks > 0 {
			ok = false
			break
		}
		blocks++
	}
	if ok {
		return result, true
	}
	if _, isResult := m.Role(); !isResult {
		return Result{}, false
	}
	for range m.Results() {
		return Result{}, false
	}
	members := m.raw.Pick("name", "is_error")
	id := m.answers.Scalar()
	return Result{Call{ID: id, Tool: members[0].Text(), ByName: id == ""}, Status(members[1].IsTrue(), m.content), m.raw}, true
}
