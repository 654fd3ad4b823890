package provider

import (
	"iter"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// geminiSession reads a message of a session that Gemini CLI has saved, or another line of its log.
// The log has a message again each time that it changes, and at times all of them in one line.
func geminiSession(m *Message, o object) bool {
	switch update := o.get("$set"); {
	case update.IsObject():
		for message := range update.Get("messages").Elements() {
			m.addGeminiParts(objectOf(message))
		}
	case o.get("$rewindTo").IsString():
	case o.get("sessionId").IsString() && o.get("projectHash").IsString() && !o.member("messages").IsValue():
		m.Session = o.get("sessionId")
	case isGeminiMessage(o):
		m.describe(o, o.kind)
		m.measure(o.get("model"), o.get("tokens"))
		m.addGeminiParts(o)
		m.checkMembers(o, "content")
	default:
		return false
	}
	m.Format, m.Revised = GeminiCLI, true
	return true
}

// Restated yields the messages that a line of Gemini CLI's log sets all at once. Their parts are among its own.
func (m Message) Restated() iter.Seq[Message] {
	return func(yield func(Message) bool) {
		if m.Format != GeminiCLI {
			return
		}
		for v := range m.Raw.Get("$set").Get("messages").Elements() {
			if inner, ok := Read(v); ok && !yield(inner) {
				return
			}
		}
	}
}

func isGeminiMessage(o object) bool {
	if o.get("role").Exists() || !o.member("content").IsValue() && !o.get("toolCalls").IsArray() {
		return false
	}
	return o.kind == "gemini" || o.get("id").IsString() && slices.Contains([]string{"user", "info", "warning", "error"}, o.kind)
}

func (m *Message) addGeminiParts(o object) {
	for thought := range o.get("thoughts").Elements() {
		m.add(Part{Kind: ReasoningPart, Raw: thought, Content: thought.Get("description")})
	}
	first, records := len(m.Parts), o.get("toolCalls")
	m.addContent(o.get("content"))
	if isFilled(records) {
		// The content may have the same calls, without the ids that they got later.
		rest := slices.DeleteFunc(m.Parts[first:], func(p Part) bool { return p.Kind == CallPart })
		m.Parts = m.Parts[:first+len(rest)]
	}
	for record := range records.Elements() {
		m.addGeminiCall(objectOf(record))
	}
}

// geminiCallPart reads the record of a call by itself, as the event of its result holds it.
func geminiCallPart(m *Message, o object) bool {
	if o.kind != "" || !o.get("name").IsString() || !o.get("args").IsObject() || !o.get("status").IsString() {
		return false
	}
	m.addGeminiCall(o)
	return true
}

func (m *Message) addGeminiCall(o object) {
	call, status, result := Call{o.get("id").Scalar(), o.get("name").Text(), o.get("args")}, o.word("status"), o.get("result")
	m.add(o.call(call))
	failed := status == "error" || status == "cancelled"
	if !failed && status != "success" && !result.Exists() {
		return
	}
	part := o.result(call, result, Status(failed, result))
	response := rawjson.First(firstOf(result), result).Get("functionResponse")
	// The result may have the responses to all the calls of its turn.
	for element := range result.Elements() {
		if r := element.Get("functionResponse"); r.IsObject() && r.Get("id").Scalar() == call.ID {
			response = r
		}
	}
	if response.IsObject() {
		part = o.functionResponse(objectOf(response), failed)
	}
	part.Call, part.Declined = call, part.Declined || status == "cancelled"
	m.add(part)
}

// geminiEvent reads a line of Gemini CLI's stream-json output other than a message, which has the usual outline.
func geminiEvent(m *Message, o object) bool {
	switch id := o.get("tool_id").Scalar(); {
	case o.kind == "init" && o.get("session_id").IsString():
		m.Session = o.get("session_id")
	case o.kind == "tool_use" && id != "":
		m.add(o.call(Call{id, o.get("tool_name").Text(), o.get("parameters")}))
	case o.kind == "tool_result" && id != "":
		status := event.StatusOK
		if o.word("status") == "error" {
			status = event.StatusFailed
		}
		m.add(o.result(Call{ID: id}, rawjson.First(o.get("error").Get("message"), o.get("output")), status))
	case o.kind == "result" && o.get("stats").IsObject():
		m.measure(rawjson.Value{}, o.get("stats"))
	case o.kind == "error" && o.get("severity").IsString():
	default:
		return false
	}
	m.Format, m.Time = GeminiCLI, Time(o.get("timestamp"))
	return true
}
