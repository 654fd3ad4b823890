package spill

import "bytes"

// Shelf keeps pieces of text on disk. After a failure it returns none, and Err says why.
type Shelf struct {
	dir  Dir
	file File
	size uint64
	err  error
	// The piece last put and the one last got, since both mostly repeat.
	put, got []byte
	gotEnd   uint64
}

// NewShelf returns an empty shelf whose file goes into dir.
func NewShelf(dir Dir) *Shelf { return &Shelf{dir: dir} }

// Err returns the shelf's first failure.
func (s *Shelf) Err() error { return s.err }

// Discard frees the shelf's file.
func (s *Shelf) Discard() { s.file.Discard() }

// Put keeps a piece that is not empty and will not change, and returns its place.
func (s *Shelf) Put(piece []byte) (start, end uint64) {
	if !s.file.exists() && s.err == nil {
		s.file, s.err = NewFile(s.dir)
	}
	if !bytes.Equal(piece, s.put) {
		if s.put, s.size = piece, s.size+uint64(len(piece)); s.err == nil {
			_, s.err = s.file.Write(piece)
		}
	}
	return s.size - uint64(len(piece)), s.size
}

// Get returns the piece at a place. The caller does not change it.
func (s *Shelf) Get(start, end uint64) []byte {
	if end != s.gotEnd && s.err == nil {
		s.got, s.gotEnd = make([]byte, end-start), end
		_, s.err = s.file.ReadAt(s.got, int64(start))
	}
	if s.err != nil {
		return nil
	}
	return s.got
}
