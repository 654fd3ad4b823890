package otlp

import (
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// SubjectAttribute always gives a trace subject tags, beside the attributes that the user names.
const SubjectAttribute = "docket.subject"

// maxSubjects bounds those of one trace, as the ledger does those of one run.
const maxSubjects = 256

// Subjects collects the subject tags of one trace.
type Subjects struct {
	// Attributes are the keys, beside [SubjectAttribute], whose values are tags.
	Attributes []string
	Found      []string
}

// AddSpan takes the tags among a span's attributes. After an error it has taken none of them.
func (s *Subjects) AddSpan(span rawjson.Value) error { return s.add(attributesOf(span)) }

// AddContext is AddSpan for the resource and the scope in a [Part]'s context.
func (s *Subjects) AddContext(context []byte) error {
	parsed, _ := rawjson.Parse(context)
	c := parsed.Pick("resourceSpans", "scopeSpans")
	scope := rawjson.First(c[1].Pick("scope", "instrumentationLibrary", "instrumentation_library")...)
	return s.add(attributesOf(c[0].Get("resource")), scope.Get("attributes"))
}

func (s *Subjects) add(lists ...rawjson.Value) error {
	found := slices.Clip(s.Found)
	for _, list := range lists {
		for key, value := range pairs(list) {
			name := key.ShortText()
			if name != SubjectAttribute && !slices.Contains(s.Attributes, name) {
				continue
			}
			var err error
			if found, err = appendSubjects(found, attribute{value: value}.plain()); err != nil {
				return fmt.Errorf("the attribute %.100q gives no subject tag: %w", name, err)
			}
		}
	}
	s.Found = found
	return nil
}

// appendSubjects takes a string, a whole number, or a list of those. An empty string or null names nobody.
func appendSubjects(found []string, value rawjson.Value) ([]string, error) {
	values := slices.Values([]rawjson.Value{value})
	if value.IsArray() {
		values = value.Elements()
	}
	for v := range values {
		subject := v.Scalar()
		if subject == "" || slices.Contains(found, subject) {
			continue
		}
		if _, whole := integerOf(v); !v.IsString() && !whole {
			return nil, errNoSubject
		}
		if event.CheckName(subject) != nil {
			return nil, errNoSubject
		}
		if found = append(found, subject); len(found) > maxSubjects {
			return nil, fmt.Errorf("a trace takes %d at most", maxSubjects)
		}
	}
	return found, nil
}

var errNoSubject = fmt.Errorf("expected whole numbers, or strings of up to %d bytes without control characters", event.MaxNameSize)
