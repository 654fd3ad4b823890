package provider

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// execEvent reads a line of codex exec --json, which has an item again as it starts, changes and ends.
func execEvent(m *Message, o object) bool {
	switch o.kind {
	case "thread.started", "session.created":
		if m.Session = o.get("thread_id", "session_id"); !m.Session.Exists() {
			return false
		}
	case "turn.started", "turn.failed":
	case "turn.completed":
		m.measure(rawjson.Value{}, o.get("usage"))
	case "item.started", "item.updated", "item.completed":
		if !o.get("item").IsObject() {
			return false
		}
		m.addExecItem(o, objectOf(o.get("item")))
	default:
		return false
	}
	m.Format, m.Revised = CodexExec, true
	return true
}

func (m *Message) addExecItem(line, item object) {
	ended := line.kind == "item.completed"
	kind := item.word("type", "item_type")
	call := Call{ID: item.get("id").Scalar(), Tool: kind}
	output := item.get("aggregated_output", "result", "agents_states")
	switch kind {
	case "agent_message", "assistant_message":
		if m.add(item.part(TextPart, item.get("text"))); ended {
			m.Role = event.RoleAssistant
		}
		return
	case "reasoning":
		m.add(item.part(ReasoningPart, item.get("text")))
		return
	case "command_execution":
		call.Arguments = item.only("command")
	case "file_change":
		call.Arguments = item.only("changes")
	case "mcp_tool_call":
		call.Tool, call.Arguments = item.get("tool").Text(), item.get("arguments")
	case "collab_tool_call":
		call.Tool, call.Arguments = item.get("tool").Text(), item.only("prompt", "receiver_thread_ids")
	case "web_search":
		if call.Arguments = item.only("query", "action"); !ended && item.word("query") == "" {
			return // its query comes later
		}
	default:
		if m.add(item.part(OpaquePart, rawjson.Value{})); LooksLikeCall(item.Value) {
			m.cannotRead(unknownPart)
		}
		return
	}
	if m.add(line.call(call)); ended {
		status := item.word("status")
		failed := status == "failed" || isNonzero(item.get("exit_code")) || isError(item.get("error")) ||
			objectOf(item.get("result")).get("isError", "is_error").IsTrue()
		output = rawjson.First(item.get("error").Get("message"), output)
		m.add(line.result(call, output, statusOfJSON(failed, rawjson.Value{})).declinedIf(status == "declined"))
	}
}
