package rawjson

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"
)

// MaxDepth is the JSON nesting limit.
const MaxDepth = 1000

const (
	windowSize = 256 << 10
	// A value up to loadSize is held in memory once it is found, where going through it is much faster.
	loadSize   = 4 << 20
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
	if s.at < len(s.window) {
		return int(s.window[s.at])
	}
	return s.slide()
}

// slide reads into a new window, because values may still point into the old one.
func (s *scanner) slide() int {
	if offset := s.offset(); offset < s.end {
		s.window, s.base, s.at = s.source.read(offset, min(offset+windowSize, s.end)), offset, 0
	}
	if s.at == len(s.window) {
		return endOfInput
	}
	return int(s.window[s.at])
}

// since returns the stretch from start to here, without another read if the window has it.
func (s *scanner) since(start int64, first byte) Value {
	v := Value{source: s.source, Start: start, End: s.offset(), first: first}
	if start >= s.base {
		v.data = s.window[start-s.base : s.at : s.at]
	} else if v.Size() <= loadSize {
		v.data = v.Bytes()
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

// value checks and returns one value that lies within depth others.
func (s *scanner) value(depth int) (Value, error) {
	c := s.skipSpace()
	start := s.offset()
	if err := s.pass(depth); err != nil {
		return Value{}, err
	}
	return s.since(start, byte(c)), nil
}

func (s *scanner) pass(depth int) error {
	switch c := s.skipSpace(); c {
	case '{', '[':
		return s.container(byte(c), depth)
	case '"':
		return s.text()
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	case 'N':
		return s.word("NaN")
	}
	return s.number()
}

func (s *scanner) container(opener byte, depth int) error {
	more, err := s.enter(depth)
	for ; more && err == nil; more, err = s.advance(opener) {
		if opener == '{' {
			if err := s.key(); err != nil {
				return err
			}
		}
		if err := s.pass(depth + 1); err != nil {
			return err
		}
	}
	return err
}

func closerOf(opener byte) byte { return opener + (']' - '[') }

// enter passes the start of an array or object, and reports whether it holds anything.
func (s *scanner) enter(depth int) (more bool, err error) {
	opener := s.peek()
	if depth == MaxDepth {
		return false, &SyntaxError{s.offset(), "past the JSON nesting limit of 1,000"}
	}
	if !s.accept('[') && !s.accept('{') {
		return false, s.expected("an array or object")
	}
	s.skipSpace()
	return !s.accept(closerOf(byte(opener))), nil
}

// advance passes what follows a child, and reports whether another comes.
func (s *scanner) advance(opener byte) (more bool, err error) {
	c := s.skipSpace()
	if c != ',' && c != int(closerOf(opener)) {
		return false, s.expected(fmt.Sprintf(`"," or "%c"`, closerOf(opener)))
	}
	s.at++
	return c == ',', nil
}

func (s *scanner) key() error {
	if s.skipSpace() != '"' {
		return s.expected("a key in double quotes")
	}
	if err := s.text(); err != nil {
		return err
	}
	if s.skipSpace() != ':' {
		return s.expected(`":"`)
	}
	s.at++
	return nil
}

// skipPlain returns the place of the next quote, backslash or line feed. It tests eight bytes at a time.
func skipPlain(data []byte, at int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(data); at += 8 {
		word := binary.LittleEndian.Uint64(data[at:])
		quote, backslash, feed := word^'"'*ones, word^'\\'*ones, word^'\n'*ones
		if zeros := ((quote-ones)&^quote | (backslash-ones)&^backslash | (feed-ones)&^feed) & tops; zeros != 0 {
			return at + bits.TrailingZeros64(zeros)/8
		}
	}
	for at < len(data) && data[at] != '"' && data[at] != '\\' && data[at] != '\n' {
		at++
	}
	return at
}

// text takes any byte but a line feed, so that a line that was cut short ends where it was cut.
func (s *scanner) text() error {
	s.at++
	for {
		s.at = skipPlain(s.window, s.at)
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
