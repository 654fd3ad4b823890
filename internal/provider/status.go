package provider

import (
	"slices"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Status returns how a call went in a format whose results have no error flag, or need not have one.
func Status(flagged bool, content rawjson.Value) event.Status {
	status := statusOfJSON(flagged, content)
	// The second is how the OpenAI Agents SDK passes an exception to the model.
	if status == event.StatusOK && beginsWithAny(Opening(content, 64), "Error", "An error occurred while ") {
		return event.StatusInferred
	}
	return status
}

// statusOfJSON goes by the flag and by the members of a result that is an object, but not by its words.
func statusOfJSON(flagged bool, content rawjson.Value) event.Status {
	if flagged {
		return event.StatusFailed
	}
	switch o := objectOf(objectIn(content)); {
	case o.get("isError", "is_error").IsTrue():
		return event.StatusFailed
	case isError(o.get("error")):
		return event.StatusInferred
	}
	return event.StatusOK
}

// maxErrorSize bounds the text that is parsed for an error. What is longer is a tool's data.
const maxErrorSize = 1 << 20

// objectIn returns the object that a result is, also if it stands in a string, a part of text or the first of a list of parts.
func objectIn(content rawjson.Value) rawjson.Value {
	if content.IsArray() {
		content = rawjson.First(firstOf(content).Pick("json", "text")...)
	} else if part := content.Pick("type", "text"); part[0].ShortText() == "text" && part[1].IsString() {
		content = part[1]
	}
	if content.Size() <= maxErrorSize && strings.HasPrefix(strings.TrimSpace(content.TextStart(16)), "{") {
		content, _ = rawjson.Parse([]byte(content.Text()))
	}
	return content
}

// isError reports whether a member named "error" says that there was one.
func isError(v rawjson.Value) bool {
	if v.IsString() {
		return !slices.Contains([]string{"", "none", "null", "false", "0", "ok"}, strings.ToLower(v.TextStart(8)))
	}
	return v.IsTrue() || isFilled(v)
}

// notRun has how agents begin the result of a call that a person declined, or that was cancelled with another.
var notRun = []string{
	// Claude Code
	"The user doesn't want to proceed with this tool use", "The user doesn't want to take this action",
	"User rejected tool use", "[Request interrupted by user", "Sibling tool call errored", "Cancelled: parallel tool call",
	// Codex
	"exec command rejected by user", "patch rejected by user", "rejected by user", "aborted by user",
	"user rejected MCP tool call", "user cancelled MCP tool call",
	// Gemini CLI, the OpenAI Agents SDK, LangChain, Pydantic AI and the Vercel AI SDK
	"[Operation Cancelled]", "Tool execution was not approved", "User rejected the tool call",
	"The tool call was denied", "Tool execution denied",
}

func saysDeclined(content rawjson.Value) bool {
	if reason := content.Get("error"); reason.IsString() {
		content = reason
	}
	start := strings.TrimPrefix(Opening(content, 128), "<tool_use_error>")
	return beginsWithAny(strings.TrimPrefix(start, "Error: "), notRun...)
}

func beginsWithAny(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// Opening returns up to size bytes from the start of a content's text.
func Opening(content rawjson.Value, size int) string {
	if content.IsArray() {
		content = firstOf(content)
	}
	if content.IsObject() {
		content = rawjson.First(content.Pick("text", "content")...)
	}
	return content.TextStart(size)
}
