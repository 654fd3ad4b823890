// Package paths compares places on a disk, however they are spelt.
package paths

import (
	"os"
	"path/filepath"
)

// Holds reports whether path is the folder or is within it, once links are followed. Neither need exist.
func Holds(folder, path string) bool {
	// Without a working folder nothing is found below.
	folder, _ = filepath.Abs(folder)
	path, _ = filepath.Abs(path)
	for last := ""; path != last; last, path = path, filepath.Dir(path) {
		if followed, err := filepath.EvalSymlinks(path); err == nil {
			path = followed
		}
		if same(folder, path) {
			return true
		}
	}
	return false
}

// same reports whether two absolute paths are one place, or will be once it is made.
func same(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return filepath.Dir(a) != a && filepath.Base(a) == filepath.Base(b) && same(filepath.Dir(a), filepath.Dir(b))
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// Overlap reports whether either of two folders holds the other.
func Overlap(a, b string) bool { return Holds(a, b) || Holds(b, a) }
