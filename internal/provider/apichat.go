package provider

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// ChatAPI is OpenAI's chat API, which most other providers and local servers speak too.
var ChatAPI = API{Format: OpenAIChat, Path: "chat/completions", write: writeChat, read: readCompletion}

// noSignature is what Gemini documents for a call whose thought signature is not known.
var noSignature = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)

func writeChat(r Request) (members, string, error) {
	messages := []members{}
	if r.System != "" {
		messages = append(messages, members{"role": "system", "content": r.System})
	}
	for _, turn := range r.Turns {
		if turn.Role == event.RoleAssistant {
			messages = append(messages, r.chatReply(turn))
			continue
		}
		for _, result := range turn.Results {
			messages = append(messages, members{"role": "tool", "tool_call_id": result.ID, "content": result.Text})
		}
		if turn.Text != "" {
			messages = append(messages, members{"role": "user", "content": turn.Text})
		}
	}
	limit := "max_completion_tokens"
	if r.LegacyMaxTokens {
		limit = "max_tokens"
	}
	body := members{"messages": messages, limit: r.MaxTokens}
	if r.Effort != "" {
		body["reasoning_effort"] = r.Effort
	}
	var tools []members
	for _, tool := range r.Tools {
		tools = append(tools, members{"type": "function", "function": tool.function()})
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	return body, "", nil
}

func (t Tool) function() members {
	return members{"name": t.Name, "description": t.Description, "parameters": membersOf(t.Schema)}
}

// chatReply writes the turn's calls over the message as it came, which keeps every member that is a provider's own.
func (r Request) chatReply(turn Turn) members {
	message, entries := members{}, make([]rawjson.Value, len(turn.Calls))
	said, _, asItCame := r.original(turn, OpenAIChat, chatSaid)
	if asItCame {
		message, entries = membersOf(said.raw.Bytes()), slices.Collect(said.raw.Get("tool_calls").Elements())
	} else if turn.Text != "" {
		message["content"] = turn.Text
	}
	var calls []members
	for i, call := range turn.Calls {
		entry, function := membersOf(entries[i].Bytes()), membersOf(entries[i].Get("function").Bytes())
		function["name"], function["arguments"] = call.Tool, call.parsable()
		entry["id"], entry["type"], entry["function"] = call.ID, "function", function
		calls = append(calls, entry)
	}
	message["role"], message["tool_calls"] = "assistant", calls
	// Some servers write an empty list, and others refuse one.
	if len(calls) == 0 {
		delete(message, "tool_calls")
	}
	if r.Repair == placeholders && !asItCame {
		// DeepSeek demands this member of every reply.
		message["reasoning_content"] = ""
		if len(calls) > 0 {
			calls[0]["extra_content"] = noSignature
		}
	}
	return message
}

func chatSaid(message rawjson.Value) (Said, error) {
	m := Message{Raw: message}
	m.addContent(message.Get("content"))
	m.Parts = slices.DeleteFunc(m.Parts, func(p Part) bool { return p.Kind != TextPart })
	calls := message.Get("tool_calls")
	if calls.Exists() && !calls.IsArray() {
		return Said{}, errors.New("the reply's tool_calls are not a list")
	}
	for entry := range calls.Elements() {
		m.add(chatCall(entry))
	}
	return saidIn(m, anyCall)
}

func readCompletion(response object) (reply Reply, err error) {
	choice := firstOf(response.get("choices"))
	if !choice.IsObject() {
		return reply, errors.New("the response is not a chat completion with a choice")
	}
	message := choice.Get("message")
	if reply.Said, err = chatSaid(message); err != nil {
		return reply, err
	}
	switch refusal, reason := message.Get("refusal").Text(), choice.Get("finish_reason").Scalar(); {
	case refusal != "":
		reply.Fault, reply.Detail = event.Refusal, validText(refusal)
	case reason == "content_filter":
		reply.Fault, reply.Detail = event.Refusal, filtered
	case reason == "length":
		reply.Fault, reply.Detail = event.CutOff, reachedLimit
	case reason != "stop" && reason != "tool_calls" && reason != "":
		reply.Fault, reply.Detail = event.CutOff, "the reply stopped for "+validText(reason)
	}
	return reply, nil
}
