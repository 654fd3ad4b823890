// Package rawjson finds its way through JSON of any size without changing a byte of it.
//
// A [Value] is a stretch of its source, so numbers, escapes and invalid UTF-8
// stay as they were written. It reads a little more than JSON, because real
// transcripts hold it: NaN and Infinity, and control characters within strings.
package rawjson

import (
	"bytes"
	"iter"
	"slices"
)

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
			start, blank, returns := s.offset(), true, false
			for c := s.peek(); c != '\n' && c != endOfInput; c = s.peek() {
				piece, _, _ := bytes.Cut(s.window[s.at:], []byte{'\n'})
				blank, returns = blank && skipSpace(piece, 0) == len(piece), piece[len(piece)-1] == '\r'
				s.at += len(piece)
			}
			line := s.since(start, 0)
			if returns {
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
	if v.data != nil {
		for w := v.walk(); w.next(); {
			if !yield(w.key(), w.value()) {
				return
			}
		}
		return
	}
	s := v.scanner()
	s.peek()
	// The value was checked when it was found, so only a failed read can stop this, and Source.Err has that.
	for more, err := s.enter(0); more && err == nil; more, err = s.advance(v.first) {
		var key, child Value
		if v.IsObject() {
			key, _ = s.value(1)
			s.skipSpace()
			s.accept(':')
		}
		if child, err = s.value(1); err != nil || !yield(key, child) {
			return
		}
	}
}

// Get returns an object's member of that name: the last, if it has several.
func (v Value) Get(name string) Value { return v.Pick(name)[0] }

// Pick is Get for several names in one pass.
func (v Value) Pick(names ...string) []Value {
	// This is small enough to be inlined, which keeps the result off the heap.
	return v.pick(make([]Value, 0, 10), names)
}

func (v Value) pick(found []Value, names []string) []Value {
	for range names {
		found = append(found, Value{})
	}
	switch {
	case !v.IsObject():
	case v.data == nil:
		copy(found, v.pickFromSource(slices.Clone(names)))
	default:
		for w := v.walk(); w.next(); {
			name := unquote(v.data[w.keyStart:w.keyEnd])
			for i := range names {
				if names[i] == string(name) {
					found[i] = w.value()
				}
			}
		}
	}
	return found
}

func (v Value) pickFromSource(names []string) []Value {
	found := make([]Value, len(names))
	for key, value := range v.Members() {
		if i := slices.Index(names, key.ShortText()); i >= 0 {
			found[i] = value
		}
	}
	return found
}

// First returns the first of values that exists.
func First(values ...Value) Value {
	for _, v := range values {
		if v.Exists() {
			return v
		}
	}
	return Value{}
}

// AppendMember adds a member, as it was written, to the text of an object. The empty object is nil.
func AppendMember(object, key, value []byte) []byte {
	object = slices.Grow(object, len(key)+len(value)+len("{:}"))
	if len(object) == 0 {
		object = append(object, '{')
	} else {
		object[len(object)-1] = ','
	}
	return append(append(append(append(object, key...), ':'), value...), '}')
}
