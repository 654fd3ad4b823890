package provider

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// brief gives a message as its format and role, each call and result, its tokens, and whether something was not read.
func brief(m Message) string {
	words := []string{string(m.Format) + "/" + string(m.Role)}
	for _, p := range m.Parts {
		switch p.Kind {
		case CallPart:
			words = append(words, fmt.Sprintf("%s=%s(%s)", p.Call.ID, p.Call.Tool, unwrap(p.Call.Arguments)))
		case ResultPart:
			status := string(p.Status)
			if p.Declined {
				status = "declined"
			}
			words = append(words, fmt.Sprintf("%s:%s:%s", p.Call.ID, status, ContentText(p.Content)))
		}
	}
	if m.Usage != nil {
		words = append(words, fmt.Sprintf("%d+%d", m.Usage.InputTokens, m.Usage.OutputTokens))
	}
	if m.Unread != "" {
		words = append(words, "unread")
	}
	return strings.Join(words, " ")
}

// messages has pairs of lines: a message, and what it is read as.
const messages = `
{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}],"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}
anthropic-messages/assistant a=f({})
{"role":"assistant","tool_calls":[{"id":"a","function":"f","arguments":{"n":1}}]}
openai-chat/assistant a=f({"n":1})
{"role":"tool","id":"a","content":"no","error":true}
openai-chat/other a:failed:no
{"role":"tool","tool_call_ids":["a"],"content":"{\"error\":\"no\"}"}
openai-chat/other a:inferred_failure:{"error":"no"}
{"role":"tool","tool_call_id":"a","content":"{\"error\":null}","error":null}
openai-chat/other a:ok:{"error":null}
{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"{\"isError\":true}"}]}
openai-chat/other a:failed:{"isError":true}
{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","is_error":true,"content":"<tool_use_error>Sibling tool call errored"}]}
anthropic-messages/user a:declined:<tool_use_error>Sibling tool call errored
{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","is_error":false,"content":"{\"error\":\"in a log\"}"}]}
anthropic-messages/user a:ok:{"error":"in a log"}

{"type":"function_call","id":"fc","call_id":"a","name":"f","arguments":"{\"n\":1}"}
openai-responses/ a=f({"n":1})
{"type":"function_call_result","callId":"a","output":{"type":"text","text":"An error occurred while running the tool."}}
openai-responses/ a:inferred_failure:An error occurred while running the tool.
{"type":"function_call_result","callId":"a","output":{"type":"text","text":"{\"isError\":true}"}}
openai-responses/ a:failed:{"isError":true}
{"role":"user","parts":[{"functionResponse":{"id":"a","name":"f","response":{"status":"error"}}}]}
gemini-contents/user a:inferred_failure:{"status":"error"}
{"role":"user","parts":[{"functionResponse":{"id":"a","name":"f","response":{"name":"f","content":{"error":"no"}}}}]}
gemini-contents/user a:inferred_failure:{"error":"no"}
{"role":"assistant","parts":[{"type":"text","text":"x"}],"metadata":{"totalUsage":{"inputTokens":3,"outputTokens":4}}}
vercel-ai/assistant 3+4
{"type":"mcp_call","id":"a","name":"f","arguments":"{}","error":"down"}
openai-responses/ a=f({}) a:failed:down
{"type":"web_search_call","id":"a","status":"searching","action":{}}
openai-responses/ a=web_search({})
{"type":"shell_call_output","call_id":"a","output":[{"outcome":{"type":"exit","exit_code":2}}]}
openai-responses/ a:failed:{"outcome":{"type":"exit","exit_code":2}}
{"type":"apply_patch_call_output","call_id":"a","status":"failed"}
openai-responses/ a:failed:
{"type":"function_call_output","call_id":"a","output":"exec command rejected by user"}
openai-responses/ a:declined:exec command rejected by user
{"type":"reasoning","summary":[]}
openai-responses/

{"role":"assistant","content":[{"reasoningContent":{}},{"toolUse":{"toolUseId":"a","name":"f","input":{}}}],"usage":{"inputTokens":1,"cacheReadInputTokens":2,"outputTokens":4}}
bedrock-converse/assistant a=f({}) 3+4
{"role":"user","content":[{"toolResult":{"toolUseId":"a","status":"error","content":[{"text":"no"}]}}]}
bedrock-converse/user a:failed:no

{"role":"model","parts":[{"text":null,"function_call":{"id":null,"name":"f","args":{}},"function_response":null}]}
gemini-contents/assistant =f({})
{"parts":[{"functionResponse":{"name":"f","response":{"error":"no"}}},{"functionResponse":{"name":"f","response":{"output":"yes"}}}]}
gemini-contents/user :failed:no :ok:yes
{"author":"bot","content":{"role":"model","parts":[{"text":"hi"}]},"actions":{"stateDelta":{}},"usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":1,"thoughtsTokenCount":2}}
gemini-contents/assistant 5+3
{"role":"model","parts":[{"executableCode":{"code":"1"}},{"codeExecutionResult":{"outcome":"OUTCOME_FAILED","output":"no"}}]}
gemini-contents/assistant =code_execution({"code":"1"}) :failed:no

{"id":"m","type":"gemini","content":"","tokens":{"input":5,"cached":4,"output":1,"thoughts":2,"tool":0},"toolCalls":[{"id":"a","name":"f","args":{},"status":"cancelled"},{"id":"b","name":"f","args":{},"status":"executing"}]}
gemini-cli/assistant a=f({}) a:declined: b=f({}) 5+3
{"id":"m","type":"gemini","content":"","toolCalls":[{"id":"a","name":"run_shell_command","args":{},"status":"success","result":[{"functionResponse":{"name":"run_shell_command","response":{"output":"Exit Code: 2"}}}]}]}
gemini-cli/assistant a=run_shell_command({}) a:inferred_failure:Exit Code: 2
{"type":"tool_result","tool_id":"a","status":"error","error":{"message":"no"}}
gemini-cli/ a:failed:no

{"role":"assistant","content":[{"type":"tool-call","toolCallId":"a","toolName":"f","args":{}},{"type":"tool-approval-request","toolCallId":"a"}]}
vercel-ai/assistant a=f({})
{"role":"tool","content":[{"type":"tool-approval-response","approved":false}]}
vercel-ai/other
{"role":"tool","content":[{"type":"tool-result","toolCallId":"a","output":{"type":"execution-denied"}},{"type":"tool-result","toolCallId":"b","result":"no","isError":true}]}
vercel-ai/other a:declined: b:failed:no
{"role":"assistant","parts":[{"type":"tool-call","toolCallId":"a","state":"output-error","input":{},"errorText":"no"},{"type":"dynamic-tool","toolName":"g","toolCallId":"b","state":"input-available"}]}
vercel-ai/assistant a=call({}) a:failed:no b=g()
{"role":"assistant","content":"","parts":[{"type":"tool-invocation","toolInvocation":{"state":"result","toolCallId":"a","toolName":"f","result":1}}],"toolInvocations":[{"toolCallId":"a"}]}
vercel-ai/assistant a=f() a:ok:1
{"role":"assistant","content":"","parts":[],"toolInvocations":[{"state":"call","toolCallId":"a","toolName":"f"}]}
vercel-ai/assistant a=f()

{"lc":1,"type":"constructor","id":["langchain_core","messages","AIMessageChunk"],"kwargs":{"content":[{"type":"tool_use","id":"a","name":"f"}],"tool_calls":[{"id":"a","name":"f","args":{}}],"invalid_tool_calls":[{"id":"b","name":"f","args":"{"}],"usage_metadata":{"input_tokens":2,"output_tokens":1}}}
langchain/assistant a=f({}) b=f("{") 2+1
{"type":"ai","data":{"content":"","additional_kwargs":{"function_call":{"name":"f","arguments":"{}"}}}}
langchain/assistant =f({})
{"type":"tool","content":"no","tool_call_id":"a","status":"error"}
langchain/other a:failed:no

{"kind":"response","parts":[{"part_kind":"tool-call","tool_name":"f","tool_call_id":"a","args":{"args_json":"{}"}}],"usage":{"request_tokens":2,"response_tokens":1}}
pydantic-ai/assistant a=f({}) 2+1
{"kind":"request","parts":[{"part_kind":"retry-prompt","tool_name":null,"tool_call_id":"x","content":"again"},{"part_kind":"tool-return","tool_name":"f","tool_call_id":"a","outcome":"denied"}]}
pydantic-ai/user a:declined:

{"type":"item.completed","item":{"id":"a","type":"command_execution","command":"ls","exit_code":2,"status":"completed"}}
codex-exec/ a=command_execution({"command":"ls"}) a:failed:
{"type":"item.completed","item":{"id":"a","type":"mcp_tool_call","tool":"f","arguments":{},"error":{"message":"no"},"status":"failed"}}
codex-exec/ a=f({}) a:failed:no
{"type":"item.completed","item":{"id":"a","type":"todo_list","items":[]}}
codex-exec/

{"type":"item.completed","item":{"id":"a","type":"browser_action"}}
codex-exec/ unread
{"role":"assistant","content":[{"type":"toolCall","id":"a"}]}
/assistant unread
{"role":"assistant","content":[{"invoke":{"tool_name":"f"}}]}
/assistant unread
{"role":"assistant","content":"","toolCalls":[{"name":"f"}]}
/assistant unread
{"role":"assistant","content":"","extra":{"response":{"tool_calls":[{}]}}}
/assistant unread
{"role":"observation","content":"ok"}
/other unread
{"role":"assistant","tool_calls":[{"id":"a","fn":"f"}]}
openai-chat/assistant a=() unread
{"role":"assistant","content":[{"type":"image_url"},{"type":"compaction"}],"toolCalls":[],"tools":[{"type":"function","function":{"name":"f"}}],"finish_reason":"tool_calls"}
/assistant
`

func TestEachFormatIsReadAsItsMakersDefineIt(t *testing.T) {
	lines := strings.FieldsFunc(messages, func(r rune) bool { return r == '\n' })
	for i := 0; i < len(lines); i += 2 {
		v, err := rawjson.Parse([]byte(lines[i]))
		if m, ok := Read(v); err != nil || !ok || brief(m) != lines[i+1] {
			t.Errorf("%s\n got %s (%v)\nwant %s", lines[i], brief(m), err, lines[i+1])
		}
	}
}

func TestOtherJSONIsNoMessage(t *testing.T) {
	for _, text := range []string{
		`{"role":"admin","name":"Kim"}`, `{"type":"system","uuid":"u","content":"a notice"}`, `{"parts":[{"sku":1}]}`,
		`{"type":"function","function":{"name":"f"}}`, `{"kind":"request"}`, `{"type":"tool","data":{}}`, `{"author":"Kim","content":"a post"}`,
	} {
		v, _ := rawjson.Parse([]byte(text))
		if m, ok := Read(v); ok {
			t.Errorf("%s is read as %s", text, brief(m))
		}
	}
}

func TestAMessageWithTooManyPartsIsSaidToBeUnread(t *testing.T) {
	v, _ := rawjson.Parse([]byte(`{"role":"user","content":[` + strings.Repeat("0,", maxParts) + `0]}`))
	if m, _ := Read(v); len(m.Parts) != maxParts || m.Unread == "" {
		t.Errorf("%d parts, and %q", len(m.Parts), m.Unread)
	}
}
