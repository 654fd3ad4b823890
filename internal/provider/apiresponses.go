package provider

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// ResponsesAPI is OpenAI's Responses API. Each request has the whole conversation, and the server is to store none.
var ResponsesAPI = API{Format: Responses, Path: "responses", write: writeResponses, read: readResponse}

func writeResponses(r Request) (members, string, error) {
	input := []any{}
	for _, turn := range r.Turns {
		if turn.Role == event.RoleAssistant {
			input = append(input, r.outputItems(turn)...)
			continue
		}
		for _, result := range turn.Results {
			input = append(input, members{"type": "function_call_output", "call_id": result.ID, "output": result.Text})
		}
		if turn.Text != "" {
			input = append(input, members{"type": "message", "role": "user", "content": turn.Text})
		}
	}
	body := members{"input": input, "max_output_tokens": r.MaxTokens, "store": false, "include": []string{"reasoning.encrypted_content"}}
	if r.System != "" {
		body["instructions"] = r.System
	}
	if r.Effort != "" {
		body["reasoning"] = members{"effort": r.Effort}
	}
	var tools []members
	for _, tool := range r.Tools {
		function := tool.function()
		// The default would make every optional argument a required one.
		function["type"], function["strict"] = "function", false
		tools = append(tools, function)
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	return body, "", nil
}

func (r Request) outputItems(turn Turn) (items []any) {
	calls := turn.Calls
	if said, _, asItCame := r.original(turn, Responses, responsesSaid); asItCame && standsAlone(said.raw) {
		for item := range said.raw.Elements() {
			if objectOf(item).kind == "function_call" {
				items, calls = append(items, functionCall(membersOf(item.Bytes()), calls[0])), calls[1:]
			} else {
				items = append(items, json.RawMessage(item.Bytes()))
			}
		}
		return items
	}
	if turn.Text != "" {
		items = append(items, members{"type": "message", "role": "assistant", "content": turn.Text})
	}
	for _, call := range calls {
		items = append(items, functionCall(members{}, call))
	}
	return items
}

func functionCall(item members, call ToolCall) members {
	item["type"], item["call_id"], item["name"], item["arguments"] = "function_call", call.ID, call.Tool, call.parsable()
	return item
}

// standsAlone reports whether output has its reasoning with it. A server would look for any other in its store.
func standsAlone(output rawjson.Value) bool {
	for item := range output.Elements() {
		if o := objectOf(item); o.kind == "reasoning" && o.get("encrypted_content").Text() == "" && Opening(o.get("content"), 1) == "" {
			return false
		}
	}
	return true
}

// responsesOutput reads the items that concern a client, and the first refusal among them.
func responsesOutput(output rawjson.Value) (m Message, refusal string) {
	m.Raw = output
	for item := range output.Elements() {
		switch o := objectOf(item); o.kind {
		case "function_call":
			responsesTool(&m, o)
		case "message":
			for _, p := range ReadAs(item, "assistant").Parts {
				if p.Type == "refusal" {
					refusal = cmp.Or(refusal, p.Raw.Get("refusal").Text(), declined)
				} else if p.Kind == TextPart {
					m.add(p)
				}
			}
		}
	}
	return m, refusal
}

func responsesSaid(output rawjson.Value) (Said, error) {
	m, _ := responsesOutput(output)
	return saidIn(m, anyCall)
}

func readResponse(response object) (reply Reply, err error) {
	m, refusal := responsesOutput(response.get("output"))
	if reply.Said, err = saidIn(m, anyCall); err != nil {
		return reply, err
	}
	switch status, reason := response.word("status"), response.get("incomplete_details").Get("reason").ShortText(); {
	case status == "failed":
		reply.Fault, reply.Detail = failedResponse(response.get("error"))
	case status != "completed" && status != "incomplete":
		return reply, errors.New("the response is not a finished one of the Responses API")
	case refusal != "":
		reply.Fault, reply.Detail = event.Refusal, validText(refusal)
	case status == "completed" && !hasIncompleteItem(m.Raw):
	case reason == "content_filter":
		reply.Fault, reply.Detail = event.Refusal, filtered
	case reason == "max_output_tokens":
		reply.Fault, reply.Detail = event.CutOff, reachedLimit
	default:
		reply.Fault, reply.Detail = event.CutOff, "the reply stopped for "+cmp.Or(validText(reason), "no stated reason")
	}
	return reply, nil
}

func hasIncompleteItem(output rawjson.Value) bool {
	for item := range output.Elements() {
		if item.Get("status").ShortText() == "incomplete" {
			return true
		}
	}
	return false
}

// failedResponse reads an error that comes with the status of a success.
func failedResponse(v rawjson.Value) (event.ModelFault, string) {
	failure := failureOf(v)
	detail := cmp.Or(failure.Detail(), "the response failed")
	switch code := v.Get("code").ShortText(); {
	case failure.SpentQuota != "" || code == "invalid_prompt":
		return event.BadRequest, detail
	case code == "rate_limit_exceeded":
		return event.RateLimited, detail
	}
	return event.Unavailable, detail
}
