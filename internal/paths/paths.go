// Package paths compares places on a disk, however they are spelt.
package paths

import (
	"os"
	"path/filepath"
)

// Holds reports whether path is the folder or is within it, once links are followed. The path need not exist.
func Holds(folder, path string) bool {
	outer, err := os.Stat(folder)
	if err != nil {
		return false
	}
	path, _ = filepath.Abs(path) // without a working folder nothing is found below
	for last := ""; path != last; last, path = path, filepath.Dir(path) {
		if followed, err := filepath.EvalSymlinks(path); err == nil {
			path = followed
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(outer, info) {
			return true
		}
	}
	return false
}

// Overlap reports whether either of two folders holds the other.
func Overlap(a, b string) bool { return Holds(a, b) || Holds(b, a) }
