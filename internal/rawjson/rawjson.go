// Package rawjson finds its way through JSON of any size without changing a byte of it.
//
// A [Value] is a stretch of its source, so numbers, escapes and invalid UTF-8
// stay as they were written. It reads a little more than JSON, because real
// transcripts hold it: NaN and Infinity, and control characters within strings.
package rawjson

import (
	"bytes"
	"io"
	"iter"
)

// Source is a text that is read where needed. After a failed read it looks cut short, and Err says why.
type Source struct {
	r    io.ReaderAt
	size int64
	err  error

	// The last place asked for, since the next is mostly a little further on.
	placed, line, lineStart int64
}

// NewSource returns the first size bytes of r as a source.
func NewSource(r io.ReaderAt, size int64) *Source { return &Source{r: r, size: size} }

// Err returns the first error of reading the source.
func (s *Source) Err() error { return s.err }

func (s *Source) read(start, end int64) []byte {
	if s.err != nil {
		return nil
	}
	data := make([]byte, end-start)
	if n, err := s.r.ReadAt(data, start); n < len(data) {
		s.err = err
		return nil
	}
	return data
}

// Whole returns the whole text, which need not be JSON.
func (s *Source) Whole() Value { return Value{source: s, End: s.size} }

// Place returns the line and the column in bytes of an offset, both from 1.
func (s *Source) Place(offset int64) (line, column int64) {
	if offset < s.placed {
		s.placed, s.line, s.lineStart = 0, 0, 0
	}
	for s.placed < offset && s.err == nil {
		window := s.read(s.placed, min(s.placed+windowSize, offset))
		if last := bytes.LastIndexByte(window, '\n'); last >= 0 {
			s.line += int64(bytes.Count(window, []byte{'\n'}))
			s.lineStart = s.placed + int64(last) + 1
		}
		s.placed += int64(len(window))
	}
	return s.line + 1, offset - s.lineStart + 1
}

// Value is a stretch of a source: one JSON value, unless it came from Whole or Lines.
// The zero Value stands for one that is missing.
type Value struct {
	Start, End int64

	source *Source
	data   []byte // the whole stretch, if it is in memory
	first  byte   // 0 unless the stretch is one value
}

// Parse returns the one value that data holds.
func Parse(data []byte) (Value, error) {
	s := Value{End: int64(len(data)), data: data}.scanner()
	v, err := s.value(0)
	if err == nil && s.skipSpace() != endOfInput {
		err = s.expected("the end")
	}
	if err != nil {
		return Value{}, err
	}
	return v, nil
}

// Size returns the length of the stretch.
func (v Value) Size() int64 { return v.End - v.Start }

// Bytes returns the stretch. The caller checks its Size first, and does not change it.
func (v Value) Bytes() []byte {
	if v.data != nil || v.source == nil {
		return v.data
	}
	return v.source.read(v.Start, v.End)
}

// Loaded returns v held in memory, so that going through it reads the source once.
func (v Value) Loaded() Value {
	v.data = v.Bytes()
	return v
}

// IsValue reports whether the stretch is known to be one JSON value.
func (v Value) IsValue() bool { return v.first != 0 }

// Exists reports whether v is a value other than null.
func (v Value) Exists() bool { return v.IsValue() && v.first != 'n' }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v.first == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v.first == '[' }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v.first == '"' }

// IsTrue reports whether v is true.
func (v Value) IsTrue() bool { return v.first == 't' }

// Values yields the values that follow each other in the stretch, up to a [SyntaxError] if there is one.
func (v Value) Values() iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		for s := v.scanner(); s.skipSpace() != endOfInput; {
			value, err := s.value(0)
			if !yield(value, err) || err != nil {
				return
			}
		}
	}
}

// Lines yields the lines of the stretch that are not blank, without their LF or CRLF.
func (v Value) Lines() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for s := v.scanner(); s.peek() != endOfInput; s.accept('\n') {
			start, blank, previous := s.offset(), true, 0
			for c := s.peek(); c != '\n' && c != endOfInput; c = s.peek() {
				blank, previous = blank && (c == ' ' || c == '\t' || c == '\r'), c
				s.at++
			}
			line := s.since(start, 0)
			if previous == '\r' {
				line = line.Slice(0, line.Size()-1)
			}
			if !blank && !yield(line) {
				return
			}
		}
	}
}

// Slice returns a part of the stretch, by offsets within it.
func (v Value) Slice(from, to int64) Value {
	part := Value{source: v.source, Start: v.Start + from, End: v.Start + to}
	if v.data != nil {
		part.data = v.data[from:to:to]
	}
	return part
}

// Elements yields the elements of an array, and nothing for another value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.IsArray() {
			v.children(func(_, element Value) bool { return yield(element) })
		}
	}
}

// Members yields the keys and values of an object, and nothing for another value.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if v.IsObject() {
			v.children(yield)
		}
	}
}

func (v Value) children(yield func(key, value Value) bool) {
	s := v.scanner()
	s.peek()
	// The value was checked when it was found, so only a failed read can stop this, and Source.Err has that.
	_ = s.container(0, func(key Value) (bool, error) {
		child, err := s.value(1)
		return err == nil && yield(key, child), err
	})
}

// Get returns an object's member of that name: the last, if it has several.
func (v Value) Get(name string) Value { return v.Pick(name)[0] }

// Pick is Get for several names in one pass.
func (v Value) Pick(names ...string) []Value {
	found := make([]Value, len(names))
	for key, value := range v.Members() {
		text := key.ShortText()
		for i, name := range names {
			if text == name {
				found[i] = value
			}
		}
	}
	return found
}
