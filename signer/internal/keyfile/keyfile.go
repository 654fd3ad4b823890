// Package keyfile reads and writes files that only their owner may use.
package keyfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

const maxKeyFileSize = 64 << 10

// Write makes a new file durably. It never replaces one.
func Write(path string, content []byte) error {
	// The file gets its name only once it is whole, so that a crash leaves no stump
	// that could never be replaced. Unlike a rename, a link replaces nothing.
	draft := filepath.Join(filepath.Dir(path), ".key-"+rand.Text())
	if err := writeNew(draft, content); err != nil {
		return fmt.Errorf("writing the key file %s: %w", path, err)
	}
	var err error
	if os.Link(draft, path) != nil {
		// The name is taken, which this reports, or the file system has no links.
		err = writeNew(path, content)
	}
	return errors.Join(err, os.Remove(draft), syncFolder(filepath.Dir(path)))
}

func writeNew(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Read refuses a file that others can use.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 && runtime.GOOS != "windows" {
		return nil, fmt.Errorf("the key file %s has mode %04o, which lets others use it; set it to 0600", path, mode)
	}
	return io.ReadAll(io.LimitReader(file, maxKeyFileSize))
}
