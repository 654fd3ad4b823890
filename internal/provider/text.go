package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// Text returns what the payload of an imported message or result says, if it has the shape of a known format.
func Text(payload rawjson.Value) (text string, known bool) {
	if step := payload.Pick("source", "message"); step[0].IsString() && step[1].IsValue() {
		return stepText(payload), true
	}
	m, known := recorded(payload)
	if result, ok := m.result(); ok && m.Role == "" {
		return ContentText(result.Content), true
	}
	return m.Text(), known
}

// Text returns the message for people to read. Its calls are left out, and its results cut short unless it is one.
func (m Message) Text() string {
	if result, ok := m.AsResult(); ok {
		return ContentText(result.Content)
	}
	return partsText(m.Parts)
}

// stepText shows an ATIF step with the observations that have no event of their own.
func stepText(step rawjson.Value) string {
	s := step.Pick("reasoning_content", "message", "observation")
	parts := []string{tagged("thinking", s[0].Text()), ContentText(s[1])}
	for result := range s[2].Get("results").Elements() {
		if r := result.Pick("source_call_id", "content"); !r[0].Exists() {
			parts = append(parts, tagged("observed", ContentText(rawjson.First(r[1], result))))
		}
	}
	return lines(parts)
}

// ContentText returns a string, or a list of parts, as text. A part that is not text shows as its type in brackets.
func ContentText(content rawjson.Value) string {
	if !content.IsArray() {
		if text := content.Get("text"); text.IsString() {
			return text.Text()
		}
		return content.Scalar()
	}
	var m Message
	m.addContent(content)
	return partsText(m.Parts)
}

func partsText(parts []Part) string {
	texts := make([]string, len(parts))
	for i, p := range parts {
		texts[i] = p.text()
	}
	return lines(texts)
}

func (p Part) text() string {
	switch {
	case p.Kind == TextPart:
		return ContentText(p.Content)
	case p.Kind == ReasoningPart && p.Content.Text() != "":
		return tagged("thinking", p.Content.Text())
	case p.Kind == CallPart, p.Type == "step-start":
		return "" // a call's own event follows
	case p.Kind == ResultPart:
		// The result's own event follows. A glimpse shows that the message holds it too.
		const glimpse = 40
		start := Opening(p.Content, glimpse+1)
		if len(start) > glimpse {
			start = strings.ToValidUTF8(start[:glimpse], "") + "…"
		}
		return strings.TrimSpace("[tool_result] " + strings.Join(strings.Fields(start), " "))
	case p.Type != "":
		return "[" + p.Type + "]"
	}
	return p.Raw.Scalar()
}

func tagged(tag, text string) string {
	if text == "" {
		return ""
	}
	return "[" + tag + "] " + text
}

func lines(parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

// Gist returns the kind of a record of Claude Code or Codex, and the words in it that say most. It is "" for other payloads.
func Gist(record rawjson.Value) (kind, words string) {
	r := record.Pick("type", "subtype", "payload", "attachment")
	body := rawjson.First(r[2], r[3], record)
	if !r[0].IsString() {
		return "", ""
	}
	kind = r[0].ShortText()
	if detail := rawjson.First(r[1], r[2].Get("type"), r[3].Get("type")).ShortText(); kind == "event_msg" || kind == "response_item" {
		kind = cmp.Or(detail, kind)
	} else if detail != "" {
		kind += " " + detail
	}
	for _, v := range body.Pick("model", "summary", "message", "content", "text", "result", "name", "reason") {
		if v.IsString() || v.IsArray() {
			if words = ContentText(v); words != "" {
				return kind, words
			}
		}
	}
	if kind == "session_meta" {
		return kind, body.Get("cwd").Text()
	}
	if m, ok := Read(record); ok && m.Role == "" {
		return kind, m.Text()
	}
	if r[2].Exists() || r[3].Exists() || record.Get("sessionId").Exists() {
		return kind, ""
	}
	return "", ""
}
