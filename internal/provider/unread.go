package provider

import (
	"regexp"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// The reasons for [Message.Unread]. They are recorded apart from the message, so they quote nothing of it.
const (
	unknownPart   = "a part of the message looks like a call or a result, and is of no known format"
	unknownMember = "a member of the message looks like a call or a result, and is of no known format"
	unknownRole   = "the message's role is that of a call or a result in no known format"
	// NamelessCall is the reason for a call that names no tool.
	NamelessCall = "a call names no tool"
	// CallInText is the reason where [Message.HasCallInText] holds.
	CallInText = "a call or a result seems to be written in the text of the message"
)

var (
	// toolWord matches a type or a role such as tool_call, functionResponse or observation.
	toolWord = regexp.MustCompile(`(?i:tool|function|observation|invocation|command|ipython|environment)|` +
		`(^|[_.-])(call|action|exec)($|[_.A-Z-])|[a-z](Call|Action)`)
	// toolKey matches the name of a member that holds a call or a result, or names one.
	toolKey = regexp.MustCompile(`^(?i:((tool|function)[_-]?(call|use|invocation|(execution)?request|result|response|output|return)s?` +
		`([_-]?ids?)?)|(tool|function)[_-]?name|call[_-]?id)$`)
	resultKey = regexp.MustCompile(`^(?i:(tool|function)[_-]?(result|response|output|return)s?)$`)
)

// scanDepth is how far into a value a call is looked for.
const scanDepth = 8

// LooksLikeCall reports whether a value that no format knows seems to be, or to hold, a call or a result.
func LooksLikeCall(v rawjson.Value) bool {
	o := objectOf(v)
	return toolWord.MatchString(o.word("type", "kind", "part_kind")) || o.namesAction() || holdsCall(v, scanDepth)
}

// MemberHoldsCall reports whether a member that no format reads seems to hold a call or a result.
func MemberHoldsCall(name string, value rawjson.Value) bool {
	return memberHoldsCall(name, value, scanDepth)
}

func memberHoldsCall(name string, value rawjson.Value, depth int) bool {
	switch name {
	case "tools", "functions", "toolConfig", "tool_config", "tool_choice", "response_format", "usage":
		return false // they describe or count tools
	case "function_call":
		return value.IsObject() && isFilled(value) // as a string it is a request's choice of tool
	case "type", "part_kind":
		return toolKey.MatchString(value.ShortText())
	}
	return isFilled(value) && (toolKey.MatchString(name) || holdsCall(value, depth-1))
}

func holdsCall(v rawjson.Value, depth int) bool {
	if depth == 0 {
		return false
	}
	for element := range v.Elements() {
		if holdsCall(element, depth-1) {
			return true
		}
	}
	for key, value := range v.Members() {
		if memberHoldsCall(key.ShortText(), value, depth) {
			return true
		}
	}
	return false
}

// namesAction looks for words that are too common to tell anything deeper within a value.
func (o object) namesAction() bool {
	return isFilled(o.get("tool", "action", "actions", "observation", "calls")) ||
		o.get("name", "function").Exists() && o.get("arguments", "args").Exists()
}

// checkMembers looks for calls in what a reader has left of a message. Logs often add
// the provider's own response to a message whose calls were read, so those are not looked for again.
func (m *Message) checkMembers(o object, read ...string) {
	hasResult := m.Has(ResultPart)
	hasAny := hasResult || m.Has(CallPart)
	if !hasAny && (o.crowded || o.namesAction()) {
		m.cannotRead(unknownMember)
	}
	for _, member := range o.members {
		if slices.Contains(read, member.name) || hasResult || !isFilled(member.value) {
			continue
		}
		if hasAny && resultKey.MatchString(member.name) || !hasAny && MemberHoldsCall(member.name, member.value) {
			m.cannotRead(unknownMember)
		}
	}
}

// These begin a line in which a model calls a tool by a convention of its prompt, and a message that answers it.
var (
	textCalls = []string{
		"<tool_call>", "<tool_use>", "<toolcall>", "<function_call", "<functioncall>", "<function=", "<invoke name=",
		"<execute_", "<use_mcp_tool>", "[TOOL_CALLS]", "<|python_tag|>", "```mswea_bash_command", "```tool_c", "Action Input:",
	}
	textResults = []string{
		"<tool_response>", "<tool_result", "<function_results>", "<returncode>", "<observation>", "Observation:",
		"OBSERVATION:", "EXECUTION RESULT of", "FUNCTION RESPONSE:", "API output:",
	}
)

// HasCallInText reports whether a message without a call or a result seems to have one in its text.
// It is for a format of the usual outline, in which an agent may follow any convention.
func (m Message) HasCallInText() bool {
	if m.Has(CallPart) || m.Has(ResultPart) || m.Role == event.RoleSystem {
		return false
	}
	for _, p := range m.Parts {
		if p.Kind != TextPart {
			continue
		}
		if m.Role != event.RoleAssistant {
			if beginsWithAny(strings.TrimSpace(p.Content.TextStart(64)), textResults...) {
				return true
			}
			continue
		}
		for line := range strings.Lines(p.Content.Text()) {
			if beginsWithAny(strings.TrimSpace(line), textCalls...) {
				return true
			}
		}
	}
	return false
}
