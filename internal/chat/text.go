package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// Text returns what the payload of an imported message or result says, if it has the shape of a known format.
func Text(payload rawjson.Value) (text string, known bool) {
	p := payload.Pick("type", "message", "payload", "source", "source_call_id", "content", "call_id", "output")
	kind := p[0].ShortText()
	switch m := Read(payload); {
	case m.Valid():
		return m.text(), true
	case p[3].IsString() && p[1].IsValue():
		return stepText(payload), true
	case (kind == "user" || kind == "assistant") && p[1].Get("content").IsValue():
		return Read(p[1]).text(), true
	case kind == "response_item" && p[2].IsObject() && !p[2].Get("payload").IsValue():
		return Text(p[2])
	case isResult(kind) || p[4].Exists():
		return ContentText(p[5]), true
	case p[6].IsValue() && p[7].IsValue():
		return ContentText(p[7]), true
	}
	return "", false
}

func (m Message) text() string {
	if result, ok := m.AsResult(); ok {
		return ContentText(result.Raw.Get("content"))
	}
	return ContentText(rawjson.First(m.content, m.raw.Get("refusal")))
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
	var parts []string
	for part := range content.Elements() {
		parts = append(parts, partText(part))
	}
	return lines(parts)
}

func partText(part rawjson.Value) string {
	p := part.Pick("type", "text", "thinking", "content")
	switch kind := p[0].ShortText(); {
	case p[1].IsString():
		return p[1].Text()
	case kind == "text" && p[3].IsString():
		return p[3].Text()
	case p[2].Text() != "":
		return tagged(kind, p[2].Text())
	case isCall(kind):
		return "" // the call's own event follows
	case isResult(kind):
		// The result's own event follows. A glimpse shows that the message holds it too.
		const glimpse = 40
		start := Opening(p[3], glimpse+1)
		if len(start) > glimpse {
			start = strings.ToValidUTF8(start[:glimpse], "") + "…"
		}
		return strings.TrimSpace("[" + kind + "] " + strings.Join(strings.Fields(start), " "))
	case kind != "":
		return "[" + kind + "]"
	}
	return part.Scalar()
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
	if r[2].Exists() || r[3].Exists() || record.Get("sessionId").Exists() {
		return kind, ""
	}
	return "", ""
}
