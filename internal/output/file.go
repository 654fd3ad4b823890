package output

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// The modes of a new file, before the umask.
const (
	Private fs.FileMode = 0o600
	// Public is for what can hold no content of a run, and no secret.
	Public fs.FileMode = 0o666
)

// WriteFile saves what write produces, for its owner alone. A failure leaves no new file, and an old one as it was.
func WriteFile(path string, write func(io.Writer) error) error {
	return WriteFileAs(Private, path, write)
}

// WriteFileAs is WriteFile with another mode.
func WriteFileAs(mode fs.FileMode, path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		// A device or a pipe must not be replaced by a file.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	partial := filepath.Join(filepath.Dir(path), ".partial-"+rand.Text())
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, cause.Err)
	}
	if err = cmp.Or(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}

// SaveFile is WriteFile for content that is at hand.
func SaveFile(path string, content []byte) error { return SaveFileAs(Private, path, content) }

// SaveFileAs is SaveFile with another mode.
func SaveFileAs(mode fs.FileMode, path string, content []byte) error {
	return WriteFileAs(mode, path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// SameFile reports whether writing to one path would replace what the other names.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	absoluteA, errA := filepath.Abs(a)
	absoluteB, errB := filepath.Abs(b)
	return errA == nil && errB == nil && absoluteA == absoluteB
}

// ReadSmallFile reads a file of up to 1 MiB.
func ReadSmallFile(path string) ([]byte, error) {
	const limit = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is past the text limit of 1 MiB", path)
	}
	return data, err
}
