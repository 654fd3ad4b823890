package provider

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// pydanticMessage reads a ModelRequest or a ModelResponse of Pydantic AI.
func pydanticMessage(m *Message, o object) bool {
	kind, parts := o.word("kind"), o.get("parts")
	if kind != "request" && kind != "response" || !parts.IsArray() {
		return false
	}
	m.Format, m.Role = PydanticAI, event.RoleAssistant
	m.Time = Time(rawjson.First(o.get("timestamp"), firstOf(parts).Get("timestamp")))
	m.measure(o.get("model_name"), o.get("usage"))
	m.addContent(parts)
	if kind == "request" {
		m.Role = event.RoleSystem
		for _, p := range m.Parts {
			if p.Type != "system-prompt" {
				m.Role = event.RoleUser
			}
		}
	}
	return true
}

func pydanticPart(m *Message, o object) bool {
	o.kind = o.word("part_kind")
	call, content := Call{ID: o.get("tool_call_id").Scalar(), Tool: o.get("tool_name").Text()}, o.get("content")
	switch o.kind {
	case "system-prompt", "user-prompt", "text":
		m.add(o.part(TextPart, content))
	case "thinking":
		m.add(o.part(ReasoningPart, content))
	case "tool-call", "builtin-tool-call":
		// The first releases wrapped the arguments.
		args := o.get("args")
		call.Arguments = rawjson.First(objectOf(args).get("args_json", "args_dict"), args)
		m.add(o.call(call))
	case "tool-return", "builtin-tool-return":
		outcome := o.word("outcome")
		part := o.result(call, content, Status(outcome != "" && outcome != "success", content))
		m.add(part.declinedIf(outcome == "denied" || outcome == "interrupted"))
	case "retry-prompt":
		// Without a tool, it asks again for an answer that was not valid.
		if call.Tool == "" {
			m.add(o.part(TextPart, content))
		} else {
			m.add(o.result(call, content, event.StatusFailed))
		}
	default:
		return false
	}
	return true
}
