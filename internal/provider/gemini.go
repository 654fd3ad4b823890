package provider

import (
	"cmp"
	"regexp"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// geminiContent reads a Content of the Gemini API, alone or in an event of Google's Agent Development Kit.
// The API writes names in camel case, and its Python SDK with underscores.
func geminiContent(m *Message, o object) bool {
	content := o
	if o.get("author", "invocationId", "invocation_id").IsString() && !o.get("role").Exists() {
		content = objectOf(o.get("content"))
		if !content.Exists() && o.get("actions").IsObject() {
			m.Format = Gemini
			return true // an event that only changes the session's state
		}
	}
	parts, role := content.get("parts"), content.word("role")
	// One that has a content beside its parts is a chat message.
	if !parts.IsArray() || content.get("content", "tool_call_id").Exists() || role == "" && !isGeminiPart(objectOf(firstOf(parts))) {
		return false
	}
	m.describe(o, cmp.Or(role, "user"))
	m.measure(o.get("modelVersion", "model_version"), o.get("usageMetadata", "usage_metadata"))
	m.addContent(parts)
	m.addChatCalls(content.get("tool_calls"))
	m.shows(Gemini)
	m.checkMembers(content, "parts")
	return true
}

func isGeminiPart(o object) bool {
	return o.get("text", "functionCall", "function_call", "functionResponse", "function_response").Exists()
}

func geminiPart(m *Message, o object) bool {
	call, response := o.get("functionCall", "function_call"), o.get("functionResponse", "function_response")
	code, outcome := o.get("executableCode", "executable_code"), o.get("codeExecutionResult", "code_execution_result")
	const codeTool = "code_execution"
	switch {
	case call.IsObject():
		c := objectOf(call)
		m.add(o.call(Call{c.get("id").Scalar(), c.get("name").Text(), c.get("args", "arguments")}))
	case response.IsObject():
		m.add(o.functionResponse(objectOf(response), false))
	case code.IsObject():
		m.add(o.call(Call{Tool: codeTool, Arguments: code}))
	case outcome.IsObject():
		failed := outcome.Get("outcome").ShortText() != "OUTCOME_OK"
		m.add(o.result(Call{Tool: codeTool}, outcome.Get("output"), statusOfJSON(failed, rawjson.Value{})))
	case o.get("thought").IsTrue():
		m.add(o.part(ReasoningPart, o.get("text")))
	default:
		return false
	}
	return true
}

// failedShell is in the report of Gemini CLI's shell tool, after the command's output.
var failedShell = regexp.MustCompile(`(?m)^Exit Code: -?[1-9]\d*$`)

// functionResponse returns o as the result that r gives. The API reserves the members "output" and "error".
func (o object) functionResponse(r object, flagged bool) Part {
	of, response := Call{ID: r.get("id").Scalar(), Tool: r.get("name").Text()}, objectOf(r.get("response"))
	content := response.Value
	if only := response.get("output", "result", "error"); only.Exists() && len(response.members) == 1 {
		content = only
	} else if wrapped := response.get("content"); wrapped.Exists() && len(response.members) == 2 && response.word("name") == of.Tool {
		content = wrapped // as the first examples of the API have it
	}
	status := Status(flagged || isError(response.get("error")), content)
	// A tool of the Agent Development Kit tells of its failure by a status.
	failed := response.word("status") == "error" || of.Tool == "run_shell_command" && failedShell.MatchString(content.Text())
	if status == event.StatusOK && failed {
		status = event.StatusInferred
	}
	return o.result(of, content, status)
}
