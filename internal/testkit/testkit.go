// Package testkit holds what the tests of several packages share.
package testkit

import (
	"errors"
	"iter"
	"os"
	"path/filepath"
	"testing"

	"github.com/docket-ledger/docket/ledger"
)

// Corpus returns the path of a file of real data, and skips the test where there is none.
func Corpus(t testing.TB, path string) string {
	t.Helper()
	root := os.Getenv("DOCKET_CORPUS")
	if root == "" {
		t.Skip("DOCKET_CORPUS is not set")
	}
	return filepath.Join(root, filepath.FromSlash(path))
}

// Ledger returns a new ledger that is closed when the test ends.
func Ledger(t testing.TB) *ledger.Ledger {
	t.Helper()
	l, err := ledger.Create(t.TempDir(), ledger.Setup{}, ledger.Options{})
	Check(t, err)
	t.Cleanup(func() {
		if err := l.Close(); !errors.Is(err, ledger.ErrClosed) {
			Check(t, err)
		}
	})
	return l
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Collect returns all that an iterator yields, and ends the test on an error.
func Collect[T any](t testing.TB, values iter.Seq2[T, error]) []T {
	t.Helper()
	var all []T
	for value, err := range values {
		Check(t, err)
		all = append(all, value)
	}
	return all
}
