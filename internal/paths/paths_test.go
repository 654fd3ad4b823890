package paths

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFolderHoldsAPathBeforeEitherIsMade(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(".", filepath.Join(dir, "link")); err != nil {
		t.Skip(err)
	}
	for pair, want := range map[[2]string]bool{
		{".", "a/b"}: true, {"a", "a"}: true, {"a/b", "a/b/c"}: true, {"link/a", "a/b"}: true, {"a", "link/a/b"}: true,
		{"a", "."}: false, {"a/b", "a"}: false, {"a", "ab"}: false, {"a/b", "c/b"}: false, {"a", "b/a"}: false,
	} {
		if got := Holds(filepath.Join(dir, pair[0]), filepath.Join(dir, pair[1])); got != want {
			t.Errorf("%s holds %s: got %v", pair[0], pair[1], got)
		}
	}
}
