// Package spill keeps on disk what an import cannot keep in memory.
package spill

import "os"

// File is a private, temporary file.
type File struct{ *os.File }

// NewFile creates an empty file in dir.
func NewFile(dir string) (File, error) {
	file, err := os.CreateTemp(dir, "import-*")
	if err == nil {
		// Where an open file can be removed, not even a crash leaves it behind.
		_ = os.Remove(file.Name())
	}
	return File{file}, err
}

// Discard closes and removes the file, if there is one.
func (f File) Discard() {
	if f.File != nil {
		_ = f.Close()
		_ = os.Remove(f.Name())
	}
}
