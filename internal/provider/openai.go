package provider

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// chatMessage reads a message of OpenAI's chat API, and so the outline that Anthropic and others share with it.
func chatMessage(m *Message, o object) bool {
	says := false
	for _, name := range []string{"content", "tool_calls", "function_call", "tool_call_id", "refusal", "audio"} {
		says = says || o.member(name).IsValue()
	}
	role, calls := o.get("role"), o.get("tool_calls")
	if !says || !role.IsString() || calls.Exists() && !calls.IsArray() {
		return false
	}
	m.readChat(o, role.ShortText())
	return true
}

func (m *Message) readChat(o object, roleName string) {
	role, isTool := RoleNamed(roleName)
	m.Role, m.ID, m.Time = role, o.get("id").Scalar(), Time(o.get("timestamp", "created_at"))
	m.measure(o.get("model"), o.get("usage"))
	content := o.get("content", "refusal")
	m.addContent(content)
	if isTool && !m.Has(ResultPart) {
		m.Parts = nil
		of := Call{ID: o.get("tool_call_id").Scalar(), Tool: o.get("name").Text()}
		m.add(o.result(of, content, Status(o.get("is_error").IsTrue(), content)))
	}
	for entry := range o.get("tool_calls").Elements() {
		m.add(chatCall(entry))
	}
	if legacy := o.get("function_call"); legacy.IsObject() {
		m.add(chatCall(legacy))
	}
	if isTool || role == event.RoleSystem || o.member("tool_calls").IsValue() || o.member("function_call").IsValue() {
		m.shows(OpenAIChat)
	}
}

func chatCall(entry rawjson.Value) Part {
	o := objectOf(entry)
	target := o
	if inner := o.get("function", "custom"); inner.IsObject() {
		target = objectOf(inner)
	}
	return o.call(Call{o.get("id").Scalar(), target.get("name").Text(), target.get("arguments", "input", "args")})
}
