package provider

import "github.com/docket-ledger/docket/internal/rawjson"

// Recorded reads the payload of an imported event: a message, a line of Claude Code or Codex
// around one, or the part of a message that is a result.
func Recorded(payload []byte) (Message, bool) {
	v, _ := rawjson.Parse(payload)
	return recorded(v)
}

func recorded(v rawjson.Value) (Message, bool) {
	o := objectOf(v)
	switch message, item := o.get("message"), o.get("payload"); {
	case (o.kind == "user" || o.kind == "assistant") && message.Get("content").IsValue():
		return ReadAs(message, o.kind), true
	case o.kind == "response_item":
		return Read(item)
	}
	if m, ok := Read(v); ok {
		return m, true
	}
	m := Message{Raw: v}
	if id := o.get("source_call_id"); id.Exists() {
		m.add(ATIFResult(v))
	} else if v.IsObject() {
		m.addPart(v)
	}
	return m, m.Has(ResultPart)
}

// RecordedResult returns the result that the payload of an imported tool_result event holds.
func RecordedResult(payload []byte) (Part, bool) {
	m, _ := Recorded(payload)
	return m.result()
}

func (m Message) result() (Part, bool) {
	for _, p := range m.Parts {
		if p.Kind == ResultPart {
			return p, true
		}
	}
	return Part{}, false
}
