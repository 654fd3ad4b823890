package provider

import (
	"strings"

	"github.com/docket-ledger/docket/event"
)

// anthropicPart reads a content block. Anthropic's own tools and MCP servers
// have types such as server_tool_use and web_search_tool_result.
func anthropicPart(m *Message, o object) bool {
	switch {
	case o.kind == "thinking" || o.kind == "redacted_thinking":
		m.add(o.part(ReasoningPart, o.get("thinking")))
	case o.kind == "tool_use" || strings.HasSuffix(o.kind, "_tool_use"):
		m.add(o.call(Call{o.get("id").Scalar(), o.get("name").Text(), o.get("input")}))
	case o.kind == "tool_result" || strings.HasSuffix(o.kind, "_tool_result"):
		content, flag := o.get("content"), o.get("is_error", "isError")
		failed := flag.IsTrue() || strings.HasSuffix(content.Get("type").ShortText(), "_error") || isError(o.get("error"))
		status := event.StatusOK
		if failed || !flag.Exists() {
			status = statusOfJSON(failed, content)
		}
		m.add(o.result(Call{ID: o.get("tool_use_id").Scalar()}, content, status))
	default:
		return false
	}
	return true
}
