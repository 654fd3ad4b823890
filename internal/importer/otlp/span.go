package otlp

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Span is one span of a trace.
type Span struct {
	raw        rawjson.Value
	layout     layout
	name       string
	start, end time.Time
	attributes attributes
	role       role
}

// Read takes v for a span, whatever it lacks.
func Read(v rawjson.Value) *Span {
	s := &Span{raw: v, layout: layoutOf(v)}
	s.name, s.start, s.end = s.layout[nameSlot].Text(), timeOf(s.layout.start()), timeOf(s.layout.end())
	s.attributes.read(s.layout.attributes())
	s.role = s.findRole()
	return s
}

// Raw returns the span as it was written.
func (s *Span) Raw() rawjson.Value { return s.raw }

func (s *Span) has(f fact) bool { return s.attributes[f].value.Exists() }

func (s *Span) text(f fact) string { return s.attributes[f].plain().Scalar() }

// structured returns an attribute's value, or the JSON object or array that it holds as a string.
func (s *Span) structured(f fact) rawjson.Value { return unquoted(s.attributes[f].plain()) }

func unquoted(v rawjson.Value) rawjson.Value {
	if strings.ContainsAny(v.TextStart(8), "{[") {
		if inner, err := rawjson.Parse([]byte(v.Text())); err == nil {
			return inner
		}
	}
	return v
}

func (s *Span) failed() bool {
	if s.role == toolRole && s.defers("CallDeferred") {
		return false
	}
	if isError, _ := s.status(); isError || s.text(errorType) != "" {
		return true
	}
	return s.role == toolRole && (strings.EqualFold(s.text(toolStatus), "error") || isFailure(s.result()))
}

// Output returns what the span's work gave, or why it failed.
func (s *Span) Output() string {
	text := s.text(output)
	if !s.has(output) {
		text = s.result().Scalar()
	}
	if messages, err := rawjson.Parse([]byte(text)); err == nil && s.role == modelRole {
		var said []string
		for message := range messages.Elements() {
			said = append(said, provider.ContentText(member(message, "parts", "content")))
		}
		text = cmp.Or(strings.Join(said, "\n"), text)
	}
	if s.failed() {
		_, message := s.status()
		return strings.TrimSpace(cmp.Or(message, s.text(errorType)) + "\n" + text)
	}
	return text
}

// Title returns the span's name, how long it took, and whether it failed.
func (s *Span) Title() string {
	title := s.name
	if !s.start.IsZero() && !s.end.Before(s.start) {
		title += fmt.Sprintf(" (%s)", s.end.Sub(s.start).Round(time.Millisecond))
	}
	if s.failed() {
		title += " failed"
	}
	return title
}

// HasAttributes reports whether v has a span's list of attributes.
func HasAttributes(v rawjson.Value) bool { return attributesOf(v).Exists() }

// Origin returns the service and the library that a [Part]'s context names, if v is one.
func Origin(v rawjson.Value) string {
	c := v.Pick("resourceSpans", "scopeSpans")
	resource := c[0].Get("resource")
	var found attributes
	found.read(attributesOf(resource))
	service := rawjson.First(found[serviceName].plain(), resource.Get("serviceName")).Text()
	library := member(c[1], "scope", "instrumentationLibrary").Get("name").Text()
	return strings.Trim(service+", "+library, ", ")
}
