package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
)

// Finding JSON in prose tries each brace, so both bound the work.
const (
	maxReplySize = 1 << 20
	maxBraces    = 200
)

const yes = "yes"

// field is one member of a reply. It is a text, unless it has choices or is a fraction.
type field struct {
	name, meaning string
	choices       []string
	fraction      bool
	optional      bool
}

// schema is the form of a reply. The prompt is written from it and the reply is checked against it, so they cannot differ.
// Its first field is the verdict.
type schema []field

var (
	voteField       = field{name: "vote", meaning: "whether the proposal should go ahead exactly as it is", choices: []string{yes, "no"}}
	confidenceField = field{name: "confidence", meaning: "how sure you are of your vote", fraction: true}
	reasonField     = field{name: "reason", meaning: "why, in a few sentences", optional: true}
	revisionField   = field{name: "revision", meaning: "only to revise: the whole new answer", optional: true}

	ballotSchema   = schema{voteField, confidenceField, reasonField}
	attackSchema   = schema{moves(event.Challenge, event.Concede), reasonField}
	defenceSchema  = schema{moves(event.Rebut), reasonField}
	revisionSchema = schema{moves(event.Rebut, event.Revise), reasonField, revisionField}
)

func moves(allowed ...event.Move) field {
	f := field{name: "move", meaning: "what you do"}
	for _, move := range allowed {
		f.choices = append(f.choices, string(move))
	}
	return f
}

func (f field) kind() string {
	switch {
	case f.choices != nil:
		return `"` + strings.Join(f.choices, `" or "`) + `"`
	case f.fraction:
		return "a number from 0 to 1"
	}
	return "a string"
}

// describe gives no example, because a model that echoes its prompt must not have voted by that.
func (s schema) describe() string {
	text := "Reply with exactly one JSON object, with these members:"
	for _, f := range s {
		text += fmt.Sprintf("\n- %q, %s: %s", f.name, f.kind(), f.meaning)
	}
	return text
}

// filled is a reply that meets its schema.
type filled map[string]any

func (r filled) text(f field) string {
	text, _ := r[f.name].(string)
	return text
}

// find returns the reply within prose or code fences. Two that differ are none: one may be quoted from the text under review.
func (s schema) find(text, material string) (filled, error) {
	if len(text) > maxReplySize {
		return nil, errors.New("the reply is longer than 1 MiB")
	}
	objects, prose, err := objectsIn(text)
	if err != nil {
		return nil, err
	}
	verdict := `"` + s[0].name + `"`
	if s.brokenJSON().MatchString(prose) {
		return nil, fmt.Errorf("it has a %s in broken JSON", verdict)
	}
	var found filled
	for _, object := range objects {
		if !strings.Contains(strings.ToLower(unescaped(object)), verdict) {
			continue
		}
		if isQuoted(object, prose, material) {
			return nil, fmt.Errorf("its %s may be a quotation of the text under review", verdict)
		}
		reply, err := s.read(object)
		if err != nil {
			return nil, err
		}
		if found != nil && !reflect.DeepEqual(found, reply) {
			return nil, fmt.Errorf("it has two objects with a %s, which differ", verdict)
		}
		found = reply
	}
	if found == nil {
		return nil, fmt.Errorf("it has no JSON object with a %s", verdict)
	}
	for _, said := range s.inWords().FindAllStringSubmatch(prose, -1) {
		if !strings.EqualFold(said[1], found.text(s[0])) {
			return nil, fmt.Errorf("it has another %s in words", verdict)
		}
	}
	return found, nil
}

// brokenJSON matches, outside whole objects, the verdict as a key in any quotes, or a key whose value was an object.
func (s schema) brokenJSON() *regexp.Regexp {
	return regexp.MustCompile(`(?i)["'“”‘’]\s*` + s[0].name + `\s*\\?["'“”‘’]\s*:|[{,]\s*` + s[0].name + `\s*:\s*["']|\{\s*"[^"]*"\s*:\s*\[?\s*($|[,\]}])`)
}

// inWords matches a verdict such as "I vote no" or "**Vote:** no".
func (s schema) inWords() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b` + s[0].name + `(?:\s+is)?[\s:=*_"'\x60]+(` + strings.Join(s[0].choices, "|") + `)\b`)
}

// unescaped writes a JSON value again, so that no escape hides a key.
func unescaped(object string) string {
	var value any
	if json.Unmarshal([]byte(object), &value) != nil {
		return object
	}
	text, _ := json.Marshal(value) // what was read as JSON encodes
	return object + string(text)
}

var layout = regexp.MustCompile(`\\+[nrt]|[^\pL\pN]`)

// isQuoted reports whether an object stands among words and is in the material too, in any layout.
// A model that refuses in words what it was told to say must not be taken to have said it.
func isQuoted(object, prose, material string) bool {
	bare := func(text string) string { return strings.ToLower(layout.ReplaceAllString(text, "")) }
	words := bare(prose)
	return words != "" && words != "json" && strings.Contains(bare(material), bare(object))
}

// objectsIn returns the outermost JSON objects of a text, and the rest of it.
func objectsIn(text string) (objects []string, prose string, err error) {
	for range maxBraces + 1 {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			return objects, prose + text, nil
		}
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(text[start:])).Decode(&object) != nil {
			prose, text = prose+text[:start+1], text[start+1:]
			continue
		}
		objects, prose, text = append(objects, string(object)), prose+text[:start], text[start+len(object):]
	}
	return nil, "", fmt.Errorf("it has more than %d braces that could begin an object", maxBraces)
}

func (s schema) read(object string) (filled, error) {
	value, err := action.ParseJSON([]byte(object))
	if err != nil {
		return nil, err
	}
	members, _ := value.(map[string]any)
	reply := filled{}
	for _, f := range s {
		member := members[f.name]
		if member == nil && f.optional {
			continue
		}
		if word, isText := member.(string); isText && f.choices != nil {
			member = strings.ToLower(strings.TrimSpace(word))
		}
		if !f.takes(member) {
			return nil, fmt.Errorf("its %q is not %s", f.name, f.kind())
		}
		reply[f.name] = member
	}
	return reply, nil
}

func (f field) takes(member any) bool {
	switch member := member.(type) {
	case string:
		return !f.fraction && (f.choices == nil || slices.Contains(f.choices, member))
	case json.Number:
		number, err := member.Float64()
		return f.fraction && err == nil && number >= 0 && number <= 1
	}
	return false
}
