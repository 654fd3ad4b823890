package action

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

const (
	maxDepth = 1000
	// Schema validation computes with numbers exactly, which 1e999999999 would make endless.
	maxNumberLength = 400
)

// ParseJSON returns the value of a JSON text, with numbers as json.Number. It
// refuses what two readers could take differently: invalid UTF-8, numbers beyond
// a float64's range, and keys that repeat, even in another case.
func ParseJSON(text []byte) (any, error) { return parseJSON(text, 0) }

var escapedSurrogate = regexp.MustCompile(`\\u[dD][89a-fA-F]`)

// parseExactly returns the value of a text that ParseJSON takes, only to be compared. ParseJSON reads every unpaired
// surrogate as U+FFFD, and tools in other languages tell them apart, so here each is kept.
func parseExactly(text []byte) any {
	value, _ := (&builder{text: string(text), exact: true}).value(0) // it refuses nothing more
	return value
}

// sameSurrogates reports whether two texts to which ParseJSON gives one value are also equal in their unpaired surrogates.
func sameSurrogates(a, b []byte) bool {
	return !escapedSurrogate.Match(a) && !escapedSurrogate.Match(b) || reflect.DeepEqual(parseExactly(a), parseExactly(b))
}

// escapes matches each escape of a string in turn, a surrogate pair as one. Its group is a surrogate without its pair.
var escapes = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u([dD][89a-fA-F]..)|\\.`)

// unpaired returns, in bytes that no text has, which of a string's U+FFFD stand for which surrogates.
func unpaired(literal string) string {
	var marks strings.Builder
	before, from := 0, 1
	for _, match := range escapes.FindAllStringSubmatchIndex(literal, -1) {
		if match[2] >= 0 {
			var part string
			_ = json.Unmarshal([]byte(`"`+literal[from:match[0]]+`"`), &part) // whole escapes of a valid string
			before, from = before+len(part), match[1]
			fmt.Fprintf(&marks, "\xff%d:%s", before, strings.ToLower(literal[match[2]:match[3]]))
		}
	}
	return marks.String()
}

func parseJSON(text []byte, depth int) (any, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("the JSON is not UTF-8")
	}
	if !json.Valid(text) {
		return nil, syntaxFault(text)
	}
	return (&builder{text: string(text)}).value(depth)
}

var errTooDeep = errors.New("past the JSON nesting limit of 1,000")

func syntaxFault(text []byte) error {
	switch err := json.NewDecoder(bytes.NewReader(text)).Decode(&json.RawMessage{}); {
	case err == nil:
		return errors.New("there is more after the JSON value")
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut short")
	case strings.Contains(err.Error(), "exceeded max depth"): // the library has no value for it
		return errTooDeep
	default:
		return err
	}
}

// builder makes the values of a text that is known to be JSON. The library's tokens would cost ten times as much.
type builder struct {
	text string
	// exact marks unpaired surrogates.
	exact bool
}

// peek passes over all that only separates values, and returns the next byte.
func (b *builder) peek() byte {
	for strings.IndexByte(" \t\r\n,:", b.text[0]) >= 0 {
		b.text = b.text[1:]
	}
	return b.text[0]
}

func (b *builder) take(size int) (taken string) {
	taken, b.text = b.text[:size], b.text[size:]
	return taken
}

// closes takes the end of an array or object, if that comes next.
func (b *builder) closes(end byte) bool { return b.peek() == end && b.take(1) != "" }

func (b *builder) value(depth int) (any, error) {
	switch first := b.peek(); {
	case first == '"':
		return b.string()
	case first != '{' && first != '[':
		return b.scalar()
	case depth == maxDepth:
		return nil, errTooDeep
	case b.take(1) == "{":
		return b.object(depth + 1)
	}
	return b.array(depth + 1)
}

func (b *builder) string() (text string, err error) {
	end, escaped := 1, false
	for ; b.text[end] != '"'; end++ {
		if b.text[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	literal := b.take(end + 1)
	if !escaped {
		return literal[1:end], nil
	}
	var unescaped string
	if err = json.Unmarshal([]byte(literal), &unescaped); b.exact {
		unescaped += unpaired(literal)
	}
	return unescaped, err
}

func (b *builder) scalar() (any, error) {
	size := strings.IndexAny(b.text, " \t\r\n,]}")
	if size < 0 {
		size = len(b.text)
	}
	switch literal := b.take(size); literal {
	case "null":
		return nil, nil
	case "true", "false":
		return literal == "true", nil
	default:
		return json.Number(literal), checkNumber(literal)
	}
}

func checkNumber(literal string) error {
	var exponent int
	if _, power, scaled := strings.Cut(strings.ToLower(literal), "e"); scaled {
		exponent, _ = strconv.Atoi(power)
	}
	if _, err := strconv.ParseFloat(literal, 64); err != nil || len(literal) > maxNumberLength || max(exponent, -(exponent+1)) > maxNumberLength {
		return fmt.Errorf("the number %.40s is out of range", literal)
	}
	return nil
}

func (b *builder) array(depth int) (any, error) {
	array := []any{}
	for !b.closes(']') {
		element, err := b.value(depth)
		if err != nil {
			return nil, err
		}
		array = append(array, element)
	}
	return array, nil
}

func (b *builder) object(depth int) (any, error) {
	object, seen := map[string]any{}, map[string]bool{}
	for !b.closes('}') {
		key, err := b.string()
		if err != nil {
			return nil, err
		}
		folded := Fold(key)
		if seen[folded] && !b.exact {
			return nil, fmt.Errorf("the key %.80q comes twice", key)
		}
		seen[folded] = true
		if object[key], err = b.value(depth); err != nil {
			return nil, err
		}
	}
	return object, nil
}

// Fold makes keys equal that Go's own decoder would match to one field, by the letters of Unicode 15.0.
func Fold(key string) string {
	// ASCII ends in lower case, which spares most keys a copy.
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			r = pinned(unicode.ToUpper, pinned(unicode.ToLower, r))
		}
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, key)
}

var unicode15 = rangetable.Assigned("15.0.0")

// pinned leaves out the pairs of letters that came after Unicode 15.0, so that a newer Go judges an old run the same.
func pinned(convert func(rune) rune, r rune) rune {
	if image := convert(r); image != r && unicode.Is(unicode15, r) && unicode.Is(unicode15, image) {
		return image
	}
	return r
}

// Native returns parsed JSON with each number as a float64, or as an int64 or uint64
// if one holds it and it is written as an integer or is 2^53 or more in size.
func Native(value any) any {
	return mapNumbers(value, func(n json.Number) any {
		if whole, err := n.Int64(); err == nil {
			return whole
		}
		if large, err := strconv.ParseUint(string(n), 10, 64); err == nil {
			return large
		}
		fraction, _ := n.Float64() // ParseJSON has checked the range
		if math.Abs(fraction) < 1<<53 {
			return fraction
		}
		// From here on a float64 could pass for a neighbour of the number that the tool reads.
		switch exact, ok := new(big.Rat).SetString(string(n)); {
		case !ok || !exact.IsInt():
		case exact.Num().IsInt64():
			return exact.Num().Int64()
		case exact.Num().IsUint64():
			return exact.Num().Uint64()
		}
		return fraction
	})
}

func mapNumbers(value any, convert func(json.Number) any) any {
	switch value := value.(type) {
	case json.Number:
		return convert(value)
	case []any:
		array := make([]any, len(value))
		for i, element := range value {
			array[i] = mapNumbers(element, convert)
		}
		return array
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, member := range value {
			object[key] = mapNumbers(member, convert)
		}
		return object
	}
	return value
}
