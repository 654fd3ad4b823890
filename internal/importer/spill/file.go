// Package spill keeps on disk what an import cannot keep in memory.
package spill

import (
	"fmt"
	"os"
)

// Dir is a folder for temporary files.
type Dir struct {
	Path string
	// CheckSpace is asked before each write, and refuses one that the disk has no room for.
	CheckSpace func(size uint64) error
}

// File is a private, temporary file. The zero value is none.
type File struct {
	file *os.File
	dir  Dir
}

// NewFile creates an empty file in dir.
func NewFile(dir Dir) (File, error) {
	file, err := os.CreateTemp(dir.Path, "import-*")
	if err == nil {
		// Where an open file can be removed, not even a crash leaves it behind.
		_ = os.Remove(file.Name())
	}
	return File{file, dir}, err
}

func (f File) exists() bool { return f.file != nil }

func (f File) Write(data []byte) (int, error) {
	if err := f.dir.CheckSpace(uint64(len(data))); err != nil {
		return 0, fmt.Errorf("the import's temporary copy has no room: %w", err)
	}
	return f.file.Write(data)
}

// ReadAt implements [io.ReaderAt].
func (f File) ReadAt(data []byte, offset int64) (int, error) { return f.file.ReadAt(data, offset) }

// Seek implements [io.Seeker].
func (f File) Seek(offset int64, whence int) (int64, error) { return f.file.Seek(offset, whence) }

// Discard closes and removes the file, if there is one.
func (f File) Discard() {
	if f.exists() {
		_ = f.file.Close()
		_ = os.Remove(f.file.Name())
	}
}
