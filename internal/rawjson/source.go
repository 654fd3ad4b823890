package rawjson

import (
	"bytes"
	"io"
)

// markSize is the distance between the places whose line is remembered.
const markSize = 64 << 10

// Source is a text that is read where needed. After a failed read it looks cut short, and Err says why.
type Source struct {
	r     io.ReaderAt
	size  int64
	err   error
	marks []mark
}

// mark counts the line feeds before an offset, and says where the last of them ends.
type mark struct{ feeds, lineStart int64 }

// NewSource returns the first size bytes of r as a source.
func NewSource(r io.ReaderAt, size int64) *Source {
	return &Source{r: r, size: size, marks: []mark{{}}}
}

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

// Again returns the value that was found before from start to end.
func (s *Source) Again(start, end int64) Value {
	v := Value{source: s, Start: start, End: end}
	front := s.read(start, min(end, start+loadSize))
	if len(front) > 0 {
		v.first = front[0]
	}
	if int64(len(front)) == v.Size() {
		v.data = front
	}
	return v
}

// Place returns the line and the column in bytes of an offset, both from 1.
func (s *Source) Place(offset int64) (line, column int64) {
	nearest := offset / markSize
	for last := int64(len(s.marks)) - 1; last < nearest; last++ {
		s.marks = append(s.marks, s.markAt(last, (last+1)*markSize))
	}
	m := s.markAt(nearest, offset)
	return m.feeds + 1, offset - m.lineStart + 1
}

func (s *Source) markAt(known, offset int64) mark {
	m, text := s.marks[known], s.read(known*markSize, offset)
	if last := bytes.LastIndexByte(text, '\n'); last >= 0 {
		m.feeds += int64(bytes.Count(text, []byte{'\n'}))
		m.lineStart = known*markSize + int64(last) + 1
	}
	return m
}
