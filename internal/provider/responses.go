package provider

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// responsesItem reads an item of OpenAI's Responses API other than a message, which has the usual outline.
func responsesItem(m *Message, o object) bool {
	switch o.kind {
	case "reasoning":
		if !o.get("summary", "encrypted_content", "id").Exists() {
			return false
		}
		m.add(o.part(ReasoningPart, firstOf(o.get("summary")).Get("text")))
	case "item_reference", "compaction", "compaction_trigger", "configuration_update", "additional_tools",
		"mcp_list_tools", "mcp_approval_request", "mcp_approval_response":
		m.add(o.part(OpaquePart, rawjson.Value{}))
	default:
		if !responsesTool(m, o) {
			return false
		}
	}
	m.Format = Responses
	return true
}

func responsesPart(m *Message, o object) bool {
	switch o.kind {
	case "input_text", "output_text":
		m.add(o.part(TextPart, o.get("text")))
		return true
	}
	return responsesTool(m, o)
}

// responsesTool reads a call, its output, or a call that the provider ran itself, which has both.
func responsesTool(m *Message, o object) bool {
	// The Agents SDK for JavaScript writes callId and function_call_result.
	id, builtIn := o.get("call_id", "callId", "id").Scalar(), strings.TrimSuffix(o.kind, "_call")
	switch status := o.word("status"); o.kind {
	case "function_call", "custom_tool_call":
		m.add(o.call(Call{id, o.get("name").Text(), o.get("arguments", "input")}))
	case "local_shell_call", "shell_call", "computer_call", "apply_patch_call", "program":
		m.add(o.call(Call{id, builtIn, o.get("action", "actions", "operation", "code")}))
	case "tool_search_call":
		m.add(o.call(Call{o.get("call_id").Scalar(), builtIn, o.get("arguments")}))
	case "tool_search_output":
		m.add(o.result(Call{ID: o.get("call_id").Scalar(), Tool: "tool_search"}, o.get("tools"), event.StatusOK))
	case "function_call_output", "function_call_result", "custom_tool_call_output", "local_shell_call_output",
		"shell_call_output", "computer_call_output", "apply_patch_call_output", "program_output":
		output := o.get("output", "result")
		m.add(o.result(Call{ID: id}, output, outputStatus(status == "failed" || isError(o.get("error")), output)))
	case "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call":
		call := Call{id, cmp.Or(o.get("name").Text(), builtIn), o.get("arguments", "action", "queries", "code")}
		output, failed := o.get("error", "output", "outputs", "results", "result"), status == "failed" || isError(o.get("error"))
		if m.add(o.call(call)); failed || output.Exists() || status == "completed" || status == "" {
			m.add(o.result(call, output, statusOfJSON(failed, output)))
		}
	default:
		return false
	}
	return true
}

var failedExit = regexp.MustCompile(`(?m)^(Exit code:|Process exited with code) -?[1-9]`)

// codexFailures begin what Codex tells the model of a call that it could not make.
var codexFailures = []string{
	"apply_patch verification failed", "failed to parse function arguments", "unsupported call", "unsupported custom tool call",
	"exec_command failed", "write_stdin failed", "execution error", "failed in sandbox", "tool call error", "Script failed",
}

// outputStatus also infers a failure from an exit code, which Codex puts before or beside a command's output.
func outputStatus(flagged bool, output rawjson.Value) event.Status {
	status := Status(flagged || string(output.Get("success").Bytes()) == "false", output)
	for command := range output.Elements() {
		if outcome := objectOf(command.Get("outcome")); outcome.kind == "timeout" || isNonzero(outcome.get("exit_code")) {
			return event.StatusFailed
		}
	}
	start := Opening(output, 256)
	header, _, hasHeader := strings.Cut(start, "\nOutput:")
	failed := hasHeader && failedExit.MatchString(header) || beginsWithAny(start, codexFailures...)
	if strings.HasPrefix(start, `{"output"`) {
		wrapped, _ := rawjson.Parse([]byte(output.Text()))
		failed = isNonzero(wrapped.Get("metadata").Get("exit_code"))
	}
	if failed && status == event.StatusOK {
		return event.StatusInferred
	}
	return status
}

func isNonzero(code rawjson.Value) bool { return code.Exists() && code.Scalar() != "0" }
