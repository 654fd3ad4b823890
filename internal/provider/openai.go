package provider

import (
	"slices"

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
	isTool := m.describe(o, roleName)
	content := o.get("content", "refusal")
	m.addContent(content)
	// The Vercel AI SDK has a tool's message for the answer to a request for approval too.
	if isTool && !m.Has(ResultPart) && m.Format != VercelAI {
		m.Parts, m.Format, m.Unread = nil, "", ""
		m.add(chatResult(o, content))
	}
	m.addChatCalls(o.get("tool_calls"))
	if legacy := o.get("function_call"); legacy.IsObject() {
		m.add(chatCall(legacy))
	}
	m.addInvocations(o.get("toolInvocations"))
	if isTool || o.member("tool_calls").IsValue() || o.member("function_call").IsValue() {
		m.shows(OpenAIChat)
	}
	m.checkMembers(o, "content")
}

// describe reads what a message with a role says of itself, and reports whether it is a tool's.
func (m *Message) describe(o object, roleName string) (isTool bool) {
	m.Role, isTool = RoleNamed(roleName)
	m.ID, m.Time = o.get("id").Scalar(), Time(o.get("timestamp", "created_at", "createdAt"))
	m.measure(o.get("model"), o.get("usage"))
	if m.Role == event.RoleOther && !isTool && toolWord.MatchString(roleName) {
		m.cannotRead(unknownRole)
	}
	return isTool
}

// addChatCalls adds a list of calls. Frameworks keep them in the content too, in their provider's form.
func (m *Message) addChatCalls(list rawjson.Value) {
	first, listed := len(m.Parts), map[string]bool{}
	for entry := range list.Elements() {
		call := chatCall(entry)
		if m.add(call); len(m.Parts) < maxParts {
			listed[call.Call.ID] = true
		}
	}
	content := slices.DeleteFunc(slices.Clone(m.Parts[:first]), func(p Part) bool { return p.Kind == CallPart && listed[p.Call.ID] })
	m.Parts = append(content, m.Parts[first:]...)
}

// chatCall also reads the flat calls of LangChain and of benchmarks.
func chatCall(entry rawjson.Value) Part {
	o := objectOf(entry)
	target := o
	if inner := o.get("function", "custom"); inner.IsObject() {
		target = objectOf(inner)
	}
	return o.call(Call{o.get("id").Scalar(), target.get("name", "function").Text(), target.get("arguments", "input", "args")})
}

// chatResult reads a tool's message, with the members that servers, frameworks and benchmarks add or rename.
func chatResult(o object, content rawjson.Value) Part {
	of := Call{Tool: o.get("name", "tool_name").Text()}
	id := rawjson.First(o.get("tool_call_id", "toolCallId"), firstOf(o.get("tool_call_ids")))
	if !id.Exists() && of.Tool == "" {
		id = o.get("id")
	}
	of.ID = id.Scalar()
	flagged := o.get("is_error", "isError").IsTrue() || isError(o.get("error")) || o.word("status") == "error"
	return o.result(of, content, Status(flagged, content))
}
