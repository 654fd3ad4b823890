package otlp

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
)

// role is what a span reports.
type role uint8

const (
	// unknownRole is that of a span which follows no convention that is known.
	unknownRole role = iota
	// otherRole is for known work that is neither a call nor costs a model's tokens, such as a retrieval.
	otherRole
	toolRole
	modelRole
	// agentRole is that of a span around calls, whose tokens are a sum of theirs.
	agentRole
)

// roles has the values by which the conventions say what a span is, in lower case.
var roles = map[fact]map[role][]string{
	operation: {
		toolRole:  {"execute_tool"},
		modelRole: {"chat", "text_completion", "generate_content", "call_llm"},
		agentRole: {"invoke_agent", "invoke_workflow", "agent_step", "workflow"},
		otherRole: {"embeddings", "retrieval", "create_agent", "rerank"},
	},
	spanKind: {
		toolRole:  {"tool"},
		modelRole: {"llm"},
		agentRole: {"agent", "chain"},
		otherRole: {"embedding", "retriever", "reranker", "guardrail", "evaluator", "prompt"},
	},
	entityKind:  {toolRole: {"tool"}, agentRole: {"agent", "workflow", "task"}},
	requestType: {modelRole: {"chat", "completion"}, otherRole: {"embedding", "rerank"}},
	mcpMethod:   {toolRole: {"tools/call"}},
	aiOperation: {
		toolRole:  {"ai.toolcall"},
		modelRole: {"ai.generatetext.dogenerate", "ai.streamtext.dostream", "ai.generateobject.dogenerate", "ai.streamobject.dostream"},
		agentRole: {"ai.generatetext", "ai.streamtext", "ai.generateobject", "ai.streamobject"},
		otherRole: {"ai.embed", "ai.embed.doembed", "ai.embedmany", "ai.embedmany.doembed", "ai.rerank", "ai.rerank.dorerank"},
	},
}

// statedRole returns the most telling role that any convention gives the span.
func (s *Span) statedRole() role {
	for _, r := range []role{toolRole, modelRole, otherRole, agentRole} {
		for f, values := range roles {
			if s.has(f) && slices.Contains(values[r], strings.ToLower(s.text(f))) {
				return r
			}
		}
		// The first versions of the AI SDK's spans have the operation only as their name.
		if strings.HasPrefix(s.name, "ai.") && slices.Contains(roles[aiOperation][r], strings.ToLower(s.name)) {
			return r
		}
	}
	return unknownRole
}

func (s *Span) findRole() role {
	r := s.statedRole()
	if r == unknownRole {
		r = s.impliedRole()
	}
	switch {
	// Logfire sends a copy of a span when that begins.
	case s.text(logfireType) == "pending_span":
		return otherRole
	// Google's ADK sums up parallel calls, which have their own spans too.
	case r == toolRole && (s.name == "execute_tool (merged)" || s.text(toolName) == "(merged tools)"):
		return otherRole
	// The tool has not run. It gets another span if it is approved.
	case r == toolRole && s.defers("ApprovalRequired"):
		return otherRole
	}
	return r
}

// impliedRole is for a span that does not state its operation, as those of Pydantic AI and the ADK need not.
func (s *Span) impliedRole() role {
	verb, _, _ := strings.Cut(s.name, " ")
	switch {
	case s.has(operation):
	case s.has(toolName) && (s.has(callID) || s.has(input) || verb == "execute_tool" || verb == "running"):
		return toolRole
	case s.has(agentMessages) || s.name == "agent run" || verb == "invoke_agent":
		return agentRole
	case s.has(model) && verb == "embeddings":
		return otherRole
	case s.has(model) && slices.Contains(roles[operation][modelRole], verb):
		return modelRole
	case s.has(model) && s.hasTokens() && !s.has(agentName):
		return modelRole
	}
	if s.hasTokens() {
		return agentRole
	}
	return unknownRole
}

// defers reports whether Pydantic AI left the tool with that signal, which its older spans have as their error.
func (s *Span) defers(signal string) bool {
	if s.has(deferral) || !s.has(callID) {
		return s.text(deferral) == signal
	}
	_, message := s.status()
	return message == signal || strings.HasPrefix(message, signal+":")
}

func (s *Span) hasTokens() bool { return s.has(inputTokens) || s.has(outputTokens) }

func (s *Span) usage() event.ModelCall {
	return provider.ModelCall(s.text(model), s.attributes[inputTokens].plain(), s.attributes[outputTokens].plain())
}

// isCumulative reports whether an agent's tokens may include those of its earlier runs, or of the agent that called it.
func (s *Span) isCumulative() bool {
	return s.has(agentMessages) || s.name == "agent run" || s.text(system) == "strands-agents"
}

// asksForTools reports whether a model's reply calls a tool.
func (s *Span) asksForTools() bool {
	if s.has(requestedTool) || strings.Contains(strings.ToLower(s.text(finishReason)), "tool") {
		return true
	}
	for message := range s.structured(output).Elements() {
		for part := range message.Get("parts").Elements() {
			if part.Get("type").ShortText() == "tool_call" {
				return true
			}
		}
	}
	return false
}

// These find the calls of conventions that are not known, in lower case: by a span's name, by the key of an
// attribute, or by the value of one that gives the span's kind.
var (
	nameOfCall = regexp.MustCompile(`^(execute_tool|tools?[_./]call|call_tool|running tool|tool_response)\b|^tool[.:]|\.tool$`)
	keyOfCall  = regexp.MustCompile(`(^|\.)(tool_?call|tool)[._]?(name|id|call[._]?id|args|arguments|input)$|` +
		`(prompt|completion|input|output)[._]?tokens$`)
	keyOfKind  = regexp.MustCompile(`(span|observation|run)[._]?(kind|type)$|^gen_ai\.operation\.name$`)
	kindOfCall = regexp.MustCompile(`tool|^"?(llm|generation|chat_model|chat|completions?|responses?)"?$`)
)

// Unread says what the span has that no event shows, or returns "". It quotes nothing of the span.
func (s *Span) Unread() string {
	switch s.role {
	case toolRole:
		if s.toolName() == "" {
			return "a span is a tool call without a name"
		}
	case modelRole, agentRole:
		for _, f := range []fact{inputTokens, outputTokens} {
			if _, whole := s.attributes[f].plain().Uint(); !whole && !slices.Contains(noCount, s.text(f)) {
				return "a span has a count of tokens that is no whole number"
			}
		}
	case unknownRole:
		if s.looksLikeCall() {
			return "a span looks like a call of a tool or a model, and follows no convention that is known"
		}
	case otherRole:
	}
	return ""
}

// noCount is what exporters write when a model has not told its usage.
var noCount = []string{"", "NaN", "None"}

// LacksCount reports whether the span has a word in the place of its tokens, since the model has not told them.
func (s *Span) LacksCount() bool {
	return (s.role == modelRole || s.role == agentRole) &&
		(slices.Contains(noCount[1:], s.text(inputTokens)) || slices.Contains(noCount[1:], s.text(outputTokens)))
}

// announcesCall reports whether the span is the copy that Logfire sends when a tool begins. Its parent is the tool's span.
func (s *Span) announcesCall() bool {
	return s.role == otherRole && s.text(logfireType) == "pending_span" && cmp.Or(s.statedRole(), s.impliedRole()) == toolRole
}

func (s *Span) looksLikeCall() bool {
	// So Logfire names the tools of OpenAI's Agents SDK.
	if strings.HasPrefix(s.name, "Function: ") {
		return true
	}
	if strings.Contains(strings.ToLower(s.name), "tool") && nameOfCall.MatchString(strings.ToLower(s.name)) {
		return true
	}
	for key, value := range pairs(s.layout.attributes()) {
		name := strings.ToLower(key.ShortText())
		// Most spans are of HTTP and databases, and are spared the expressions.
		isCall := strings.Contains(name, "to") && keyOfCall.MatchString(name)
		if !isCall && (strings.HasSuffix(name, "kind") || strings.HasSuffix(name, "type") || strings.HasPrefix(name, "gen_ai.op")) {
			isCall = keyOfKind.MatchString(name) && kindOfCall.MatchString(strings.ToLower(attribute{value: value}.plain().ShortText()))
		}
		if isCall {
			return true
		}
	}
	return false
}
