package rawjson

import (
	"fmt"
	"strings"
)

// MaxDepth is the JSON nesting limit.
const MaxDepth = 1000

const (
	windowSize = 64 << 10
	endOfInput = -1
)

// SyntaxError says where a text stops being JSON.
type SyntaxError struct {
	Offset  int64
	Problem string
}

func (e *SyntaxError) Error() string { return e.Problem }

// scanner moves over a stretch of a source, through a window.
type scanner struct {
	source *Source
	window []byte
	base   int64 // the offset of window[0]
	at     int   // within window
	end    int64
}

func (v Value) scanner() *scanner {
	return &scanner{source: v.source, window: v.data, base: v.Start, end: v.End}
}

func (s *scanner) offset() int64 { return s.base + int64(s.at) }

func (s *scanner) peek() int {
	if s.at == len(s.window) && !s.slide() {
		return endOfInput
	}
	return int(s.window[s.at])
}

// slide reads into a new window, because values may still point into the old one.
func (s *scanner) slide() bool {
	offset := s.offset()
	if offset >= s.end {
		return false
	}
	s.window, s.base, s.at = s.source.read(offset, min(offset+windowSize, s.end)), offset, 0
	return len(s.window) > 0
}

// since returns the stretch from start to here, without another read if the window has it.
func (s *scanner) since(start int64, first byte) Value {
	v := Value{source: s.source, Start: start, End: s.offset(), first: first}
	if start >= s.base {
		v.data = s.window[start-s.base : s.at : s.at]
	}
	return v
}

func (s *scanner) skipSpace() int {
	for {
		c := s.peek()
		if c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
		s.at++
	}
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != int(c) {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expected(what string) error {
	found := "the end"
	if c := s.peek(); c != endOfInput {
		found = fmt.Sprintf("%+q", []byte{byte(c)})
	}
	return &SyntaxError{s.offset(), fmt.Sprintf("expected %s, found %s", what, found)}
}

// value checks and passes one value that lies within depth others.
func (s *scanner) value(depth int) (Value, error) {
	c := s.skipSpace()
	start := s.offset()
	var err error
	switch c {
	case '{', '[':
		err = s.container(depth, func(Value) (bool, error) {
			_, err := s.value(depth + 1)
			return true, err
		})
	case '"':
		err = s.text()
	case 't':
		err = s.word("true")
	case 'f':
		err = s.word("false")
	case 'n':
		err = s.word("null")
	case 'N':
		err = s.word("NaN")
	default:
		err = s.number()
	}
	return s.since(start, byte(c)), err
}

// container passes an array or object. each must pass one value, and is given its key in an object.
func (s *scanner) container(depth int, each func(key Value) (more bool, err error)) error {
	if depth == MaxDepth {
		return &SyntaxError{s.offset(), "past the JSON nesting limit of 1,000"}
	}
	isObject, closer := s.peek() == '{', byte(']')
	if s.at++; isObject {
		closer = '}'
	}
	if s.skipSpace(); s.accept(closer) {
		return nil
	}
	for {
		var key Value
		if isObject {
			var err error
			if key, err = s.key(); err != nil {
				return err
			}
		}
		if more, err := each(key); !more || err != nil {
			return err
		}
		if s.skipSpace(); s.accept(closer) {
			return nil
		}
		if !s.accept(',') {
			return s.expected(fmt.Sprintf(`"," or "%c"`, closer))
		}
	}
}

func (s *scanner) key() (Value, error) {
	if s.skipSpace() != '"' {
		return Value{}, s.expected("a key in double quotes")
	}
	key, err := s.value(0)
	if err != nil {
		return Value{}, err
	}
	if s.skipSpace(); !s.accept(':') {
		return Value{}, s.expected(`":"`)
	}
	return key, nil
}

var endsPlainText = [256]bool{'"': true, '\\': true, '\n': true}

// text takes any byte but a line feed, so that a line that was cut short ends where it was cut.
func (s *scanner) text() error {
	s.at++
	for {
		rest, plain := s.window[s.at:], 0
		for plain < len(rest) && !endsPlainText[rest[plain]] {
			plain++
		}
		s.at += plain
		switch s.peek() {
		case '"':
			s.at++
			return nil
		case '\\':
			s.at++
			if err := s.escape(); err != nil {
				return err
			}
		case '\n', endOfInput:
			return s.expected("the closing quote of a string")
		}
	}
}

func (s *scanner) escape() error {
	switch s.peek() {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		s.at++
		return nil
	}
	if !s.accept('u') {
		return s.expected("an escape after the backslash")
	}
	for range 4 {
		if !s.acceptAny("0123456789abcdefABCDEF") {
			return s.expected(`four hexadecimal digits after \u`)
		}
	}
	return nil
}

func (s *scanner) acceptAny(set string) bool {
	c := s.peek()
	return c != endOfInput && strings.IndexByte(set, byte(c)) >= 0 && s.accept(byte(c))
}

func (s *scanner) word(word string) error {
	for _, c := range []byte(word) {
		if !s.accept(c) {
			return s.expected("a JSON value")
		}
	}
	return nil
}

func (s *scanner) number() error {
	s.accept('-')
	if s.peek() == 'I' {
		return s.word("Infinity")
	}
	if !s.accept('0') && !s.digits() {
		return s.expected("a JSON value")
	}
	if s.accept('.') && !s.digits() {
		return s.expected("a digit")
	}
	if s.acceptAny("eE") {
		if s.acceptAny("+-"); !s.digits() {
			return s.expected("a digit")
		}
	}
	return nil
}

func (s *scanner) digits() bool {
	start := s.offset()
	for c := s.peek(); '0' <= c && c <= '9'; c = s.peek() {
		s.at++
	}
	return s.offset() > start
}
