package provider

import (
	"strings"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// vercelUIMessage reads a UI message of the Vercel AI SDK. Its model messages have the usual outline.
func vercelUIMessage(m *Message, o object) bool {
	parts := o.get("parts")
	if !o.get("role").IsString() || !firstOf(parts).Get("type").IsString() || o.get("tool_calls", "tool_call_id").Exists() {
		return false
	}
	m.describe(o, o.word("role"))
	// The SDK keeps no usage of its own in a message. This is where its manual has applications put it.
	about := objectOf(o.get("metadata"))
	m.measure(about.get("model"), about.get("totalUsage", "usage"))
	m.addContent(parts)
	m.addInvocations(o.get("toolInvocations"))
	m.shows(VercelAI)
	m.checkMembers(o, "parts")
	return true
}

// addInvocations adds the list that version 4 keeps beside a message's parts, or in their place.
func (m *Message) addInvocations(list rawjson.Value) {
	if m.Has(CallPart) {
		return
	}
	for entry := range list.Elements() {
		o := objectOf(entry)
		m.addVercelTool(o, o)
		m.shows(VercelAI)
	}
}

// vercelPart reads a part of a model message or of a UI message, in versions 4 to 7.
func vercelPart(m *Message, o object) bool {
	id := o.get("toolCallId")
	switch {
	case o.kind == "reasoning":
		m.add(o.part(ReasoningPart, o.get("text", "reasoning")))
	case o.kind == "tool-approval-request" || o.kind == "tool-approval-response" || o.kind == "step-start" ||
		strings.HasPrefix(o.kind, "data-"):
		m.add(o.part(OpaquePart, rawjson.Value{}))
	case o.kind == "tool-invocation" && o.get("toolInvocation").IsObject():
		m.addVercelTool(o, objectOf(o.get("toolInvocation")))
	case !id.Exists():
		return false
	case o.get("state").IsString():
		m.addVercelTool(o, o)
	case o.kind == "tool-call":
		m.add(o.call(Call{id.Scalar(), o.get("toolName").Text(), o.get("input", "args")}))
	case o.kind == "tool-result" || o.kind == "tool-error":
		m.add(vercelResult(o))
	default:
		return false
	}
	return true
}

func vercelResult(o object) Part {
	content, failed := o.get("error", "output", "result"), o.kind == "tool-error" || o.get("isError").IsTrue()
	output := objectOf(o.get("output"))
	switch output.kind {
	case "text", "json", "content", "error-text", "error-json", "execution-denied":
		content = output.get("value", "reason")
		failed = failed || strings.HasPrefix(output.kind, "error-")
	}
	part := o.result(Call{ID: o.get("toolCallId").Scalar(), Tool: o.get("toolName").Text()}, content, Status(failed, content))
	return part.declinedIf(output.kind == "execution-denied")
}

// addVercelTool adds the call that the part o holds in t, and its result if its state has one.
func (m *Message) addVercelTool(o, t object) {
	name, typed := strings.CutPrefix(t.kind, "tool-")
	if !typed || t.kind == "tool-invocation" {
		name = t.get("toolName").Text()
	}
	call := Call{t.get("toolCallId").Scalar(), name, t.get("input", "args", "rawInput")}
	m.add(o.call(call))
	content := t.get("errorText", "output", "result")
	switch state := t.word("state"); state {
	case "output-available", "output-error", "output-denied", "result":
		m.add(o.result(call, content, Status(state == "output-error", content)).declinedIf(state == "output-denied"))
	case "input-streaming", "input-available", "approval-requested", "approval-responded", "partial-call", "call":
	default:
		if state == "" && content.Exists() {
			m.add(o.result(call, content, Status(false, content)))
		} else if state != "" {
			m.cannotRead(unknownPart)
		}
	}
}
