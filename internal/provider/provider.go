// Package provider maps the messages of model providers and agent frameworks to one form, a [Message] made of [Part]s.
//
// Each format has a file, and a row in the table of formats. The package does no I/O, and keeps the bytes of
// whatever it reads, so that a message can be recorded or sent back as it came.
package provider

import "github.com/docket-ledger/docket/internal/rawjson"

// Format names a way to write messages. The names are recorded in the openings of imported runs.
type Format string

// The formats.
const (
	OpenAIChat Format = "openai-chat"
	Responses  Format = "openai-responses"
	Anthropic  Format = "anthropic-messages"
	Bedrock    Format = "bedrock-converse"
	Gemini     Format = "gemini-contents"
	GeminiCLI  Format = "gemini-cli"
	VercelAI   Format = "vercel-ai"
	LangChain  Format = "langchain"
	PydanticAI Format = "pydantic-ai"
	CodexExec  Format = "codex-exec"
)

// format says how to read one Format. Either function may be nil.
type format struct {
	name Format
	// message reads o, and reports whether it is a message of this format.
	message func(m *Message, o object) bool
	// part adds what an element of a message's content holds, and reports whether it is a part of this format.
	// Many formats have the same outline, and frameworks mix their parts, so any message may hold any format's.
	part func(m *Message, o object) bool
}

// formats is tried in order, so the most telling come first.
var formats []format

// The table is filled here because its functions read their content through it.
func init() {
	formats = []format{
		{PydanticAI, pydanticMessage, pydanticPart},
		{LangChain, langChainMessage, langChainPart},
		{VercelAI, vercelUIMessage, vercelPart},
		{Gemini, geminiContent, geminiPart},
		{Anthropic, nil, anthropicPart},
		{Bedrock, nil, bedrockPart},
		{OpenAIChat, chatMessage, nil},
		{Responses, responsesItem, responsesPart},
		{GeminiCLI, geminiSession, geminiCallPart},
		{GeminiCLI, geminiEvent, nil},
		{CodexExec, execEvent, nil},
	}
}

// Read returns v as a message, and whether it is one in any format.
func Read(v rawjson.Value) (Message, bool) {
	if !v.IsObject() {
		return Message{}, false
	}
	o := objectOf(v)
	for _, f := range formats {
		if m := (Message{Raw: v}); f.message != nil && f.message(&m, o) {
			return m, true
		}
	}
	return Message{}, false
}

// ReadAs reads a message of the usual outline, whose role the record around it gives.
func ReadAs(v rawjson.Value, role string) Message {
	m := Message{Raw: v}
	m.readChat(objectOf(v), role)
	return m
}

// addContent adds a string, one part or a list of parts.
func (m *Message) addContent(content rawjson.Value) {
	if content.Exists() && !content.IsArray() {
		m.addPart(content)
	}
	for element := range content.Elements() {
		m.addPart(element)
	}
}

func (m *Message) addPart(v rawjson.Value) {
	if !v.IsObject() {
		if m.add(Part{Kind: TextPart, Raw: v, Content: v}); holdsCall(v, scanDepth) {
			m.cannotRead(unknownPart)
		}
		return
	}
	o := objectOf(v)
	for _, f := range formats {
		if f.part != nil && f.part(m, o) {
			// Several formats have a part of the type "reasoning".
			if o.kind != "reasoning" {
				m.shows(f.name)
			}
			return
		}
	}
	switch text := o.get("text"); {
	case text.IsString():
		m.add(o.part(TextPart, text))
	case o.kind == "text" && o.get("content", "value").IsString():
		m.add(o.part(TextPart, o.get("content", "value")))
	default:
		m.add(o.part(OpaquePart, rawjson.Value{}))
	}
	if o.kind != "text" && LooksLikeCall(v) {
		m.cannotRead(unknownPart)
	}
}
