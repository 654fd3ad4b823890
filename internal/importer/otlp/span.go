package otlp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Span is one span of a trace.
type Span struct {
	raw, name, status rawjson.Value
	start, end        time.Time
	attributes        [facts]attribute
}

// Read takes v for a span, whatever it lacks.
func Read(v rawjson.Value) *Span {
	m := v.Pick("name", "status", "attributes", "startTimeUnixNano", "start_time_unix_nano", "endTimeUnixNano", "end_time_unix_nano")
	return &Span{v, m[0], m[1], timeOf(m[3], m[4]), timeOf(m[5], m[6]), readAttributes(m[2])}
}

// StartOf returns when a span began, in nanoseconds since 1970, or 0.
func StartOf(span rawjson.Value) uint64 {
	nanoseconds, _ := rawjson.First(span.Pick("startTimeUnixNano", "start_time_unix_nano")...).Uint()
	return nanoseconds
}

func timeOf(spellings ...rawjson.Value) time.Time {
	nanoseconds, _ := rawjson.First(spellings...).Uint()
	if nanoseconds == 0 {
		return time.Time{}
	}
	return provider.Recordable(time.UnixMicro(int64(nanoseconds / 1000)))
}

func (s *Span) text(f fact) string { return s.attributes[f].plain().Scalar() }

func (s *Span) is(kind string, operations ...string) bool {
	return strings.EqualFold(s.text(spanKind), kind) || slices.Contains(operations, s.text(operation))
}

func (s *Span) isTool() bool { return s.is("TOOL", "execute_tool") }

func (s *Span) isModel() bool {
	return s.is("LLM", "chat", "text_completion", "generate_content", "call_llm")
}

func (s *Span) failed() bool {
	code := s.status.Get("code")
	number, _ := code.Uint()
	return number == 2 || strings.HasSuffix(strings.ToUpper(code.ShortText()), "ERROR") || s.text(errorType) != ""
}

// Events returns the span's events, which are to be appended together, the first as number seq of its run.
// The last holds the span as it was written.
func (s *Span) Events(seq uint64) []event.Draft {
	last := event.Draft{Body: event.SourceRecord{}, Payload: s.raw.Bytes(), SourceTime: s.start}
	if !s.isTool() {
		if s.isModel() {
			last.Body = provider.ModelCall(s.text(model), s.attributes[outputTokens].plain(), s.attributes[inputTokens].plain())
		}
		return []event.Draft{last}
	}
	call := provider.Call{ID: s.text(callID), Tool: cmp.Or(s.text(toolName), s.name.Text()), Arguments: s.attributes[input].plain()}.Draft(0)
	result := event.ToolResult{Call: seq, Status: event.StatusOK}
	if s.failed() {
		result.Status = event.StatusFailed
	}
	call.SourceTime, last.SourceTime, last.Body = s.start, s.end, result
	return []event.Draft{call, last}
}

// Output returns what the span's work gave, or why it failed.
func (s *Span) Output() string {
	text := s.text(output)
	if messages, err := rawjson.Parse([]byte(text)); err == nil && s.isModel() {
		var said []string
		for message := range messages.Elements() {
			said = append(said, provider.ContentText(rawjson.First(message.Pick("parts", "content")...)))
		}
		text = cmp.Or(strings.Join(said, "\n"), text)
	}
	if s.failed() {
		return strings.TrimSpace(cmp.Or(s.status.Get("message").Text(), s.text(errorType)) + "\n" + text)
	}
	return text
}

// Title returns the span's name, how long it took, and whether it failed.
func (s *Span) Title() string {
	title := s.name.Text()
	if !s.start.IsZero() && !s.end.Before(s.start) {
		title += fmt.Sprintf(" (%s)", s.end.Sub(s.start).Round(time.Millisecond))
	}
	if s.failed() {
		title += " failed"
	}
	return title
}

// Origin returns the service and the library that a [Part]'s context names, if v is one.
func Origin(v rawjson.Value) string {
	c := v.Pick("resourceSpans", "scopeSpans")
	service := readAttributes(c[0].Get("resource").Get("attributes"))[serviceName].plain().Text()
	library := rawjson.First(c[1].Pick("scope", "instrumentationLibrary")...).Get("name").Text()
	return strings.Trim(service+", "+library, ", ")
}
