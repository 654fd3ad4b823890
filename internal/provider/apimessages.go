package provider

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// MessagesAPI is Anthropic's Messages API.
var MessagesAPI = API{
	Format: Anthropic, Path: "v1/messages", Header: map[string]string{"Anthropic-Version": "2026-10-21"},
	write: writeMessages, read: readAnthropicReply,
}

func writeMessages(r Request) (members, string, error) {
	// To leave it out would put a parameter on the record that was never used.
	if r.Temperature != nil {
		return nil, "", errors.New("the Messages API takes no temperature")
	}
	body := members{}
	if r.System != "" {
		body["system"] = appendText(nil, r.System)
	}
	var tools []members
	for _, tool := range r.Tools {
		schema := membersOf(tool.Schema)
		schema["type"] = "object"
		tools = append(tools, members{"name": tool.Name, "description": tool.Description, "input_schema": schema})
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	// A thinking block is bound to the system prompt, the tools and every message before it, as they are sent.
	read := sha256.New()
	read.Write(EncodeJSON(body))
	messages := []json.RawMessage{}
	for _, turn := range r.Turns {
		message := members{"role": "user", "content": plainBlocks(turn)}
		if turn.Role == event.RoleAssistant {
			message = members{"role": "assistant", "content": r.replyBlocks(turn, hex.EncodeToString(read.Sum(nil)))}
		}
		written := EncodeJSON(message)
		read.Write(written)
		messages = append(messages, written)
	}
	body["messages"], body["max_tokens"] = messages, r.MaxTokens
	if r.Effort != "" {
		body["output_config"] = members{"effort": r.Effort}
	}
	// To write the cache costs more than plain input, and only a conversation with tools comes back to read it.
	if len(tools) > 0 && !r.NoCache {
		body["cache_control"] = members{"type": "ephemeral"}
	}
	return body, hex.EncodeToString(read.Sum(nil)), nil
}

// appendText adds no blank text, which the API refuses, though its models write some.
func appendText(blocks []any, text string) []any {
	if strings.TrimSpace(text) == "" {
		return blocks
	}
	return append(blocks, members{"type": "text", "text": text})
}

func plainBlocks(turn Turn) []any {
	blocks := []any{}
	for _, result := range turn.Results {
		content := appendText([]any{}, result.Text)
		blocks = append(blocks, members{"type": "tool_result", "tool_use_id": result.ID, "is_error": result.Failed, "content": content})
	}
	blocks = appendText(blocks, turn.Text)
	for _, call := range turn.Calls {
		blocks = append(blocks, toolUse(members{}, call))
	}
	return blocks
}

func toolUse(block members, call ToolCall) members {
	block["type"], block["id"], block["name"], block["input"] = "tool_use", call.ID, call.Tool, json.RawMessage(call.parsable())
	return block
}

// replyBlocks returns a reply's blocks in their order, without its thinking if that was bound to another prefix.
func (r Request) replyBlocks(turn Turn, prefix string) (blocks []any) {
	said, origin, asItCame := r.original(turn, Anthropic, anthropicSaid)
	if !asItCame {
		// The Opaque of version 1 is the thinking blocks alone. It has neither their places nor their prefix.
		var thinking []json.RawMessage
		if r.Repair != placeholders && json.Unmarshal(turn.Opaque, &thinking) == nil {
			for _, block := range thinking {
				blocks = append(blocks, block)
			}
		}
		return append(blocks, plainBlocks(turn)...)
	}
	calls := turn.Calls
	for _, p := range anthropicContent(said.raw).Parts {
		switch {
		case p.Kind == ReasoningPart && origin.Prefix != prefix:
		case p.Kind == TextPart && strings.TrimSpace(p.Content.Text()) == "":
		case p.Kind == CallPart && isToolUse(p):
			blocks, calls = append(blocks, toolUse(membersOf(p.Raw.Bytes()), calls[0])), calls[1:]
		default:
			blocks = append(blocks, json.RawMessage(p.Raw.Bytes()))
		}
	}
	return blocks
}

// anthropicContent reads one part for each block, and takes none for another format's.
func anthropicContent(content rawjson.Value) Message {
	m := Message{Raw: content}
	for block := range content.Elements() {
		if o := objectOf(block); o.kind == "text" {
			m.add(o.part(TextPart, o.get("text")))
		} else if !anthropicPart(&m, o) {
			m.add(o.part(OpaquePart, rawjson.Value{}))
		}
	}
	return m
}

func isToolUse(p Part) bool { return p.Type == "tool_use" }

func anthropicSaid(content rawjson.Value) (Said, error) {
	return saidIn(anthropicContent(content), isToolUse)
}

func readAnthropicReply(response object) (reply Reply, err error) {
	reason := response.word("stop_reason")
	if reason == "" {
		return reply, errors.New("the response is not a finished message")
	}
	if reply.Said, err = anthropicSaid(response.get("content")); err != nil {
		return reply, err
	}
	switch reason {
	case "end_turn", "tool_use", "stop_sequence":
	case "refusal":
		reply.Fault, reply.Detail = event.Refusal, declined
	case "max_tokens":
		reply.Fault, reply.Detail = event.CutOff, reachedLimit
	default:
		reply.Fault, reply.Detail = event.CutOff, "the reply stopped for "+validText(reason)
	}
	return reply, nil
}
