package provider

import (
	"strings"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// langChainMessage reads a message as dumps, messages_to_dict or model_dump writes it, in Python or JavaScript.
func langChainMessage(m *Message, o object) bool {
	class, fields := o.kind, o
	switch {
	case o.kind == "constructor" && o.get("lc").Exists():
		for name := range o.get("id").Elements() {
			class = name.ShortText()
		}
		fields = objectOf(o.get("kwargs"))
	case o.get("data").IsObject():
		fields = objectOf(o.get("data"))
	case o.get("uuid", "sessionId", "subtype").Exists(), o.get("role").Exists() && o.kind != "chat":
		return false // other formats have the types "system" and "function" too
	}
	role := strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(class, "Chunk"), "Message"))
	switch role {
	case "chat", "generic":
		role = fields.word("role")
	case "human", "ai", "system", "tool", "function":
	default:
		return false
	}
	if !fields.member("content").IsValue() {
		return false
	}
	m.readChat(fields, role)
	m.addChatCalls(fields.get("invalid_tool_calls"))
	// Before LangChain had calls of its own, it kept the provider's.
	if provided := objectOf(fields.get("additional_kwargs")); !m.Has(CallPart) && provided.get("tool_calls", "function_call").Exists() {
		m.Unread = ""
		m.addChatCalls(provided.get("tool_calls"))
		if legacy := provided.get("function_call"); legacy.IsObject() {
			m.add(chatCall(legacy))
		}
	}
	about := objectOf(fields.get("response_metadata"))
	m.measure(about.get("model_name", "model"), rawjson.First(fields.get("usage_metadata"), about.get("token_usage", "tokenUsage", "usage")))
	m.Format = LangChain
	return true
}

// langChainPart reads a standard content block.
func langChainPart(m *Message, o object) bool {
	switch o.kind {
	case "tool_call", "server_tool_call", "invalid_tool_call":
		if !o.get("name").IsString() {
			return false
		}
		m.add(chatCall(o.Value))
	case "server_tool_result":
		m.add(chatResult(o, o.get("output")))
	default:
		return false
	}
	return true
}
