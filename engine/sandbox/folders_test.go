package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
)

// withFolders grants in for reading and out for writing. A secret lies beside them.
func withFolders(t *testing.T) (f *fixture, dir string) {
	dir = t.TempDir()
	for name, content := range map[string]string{"secret": "hunter2", "in/a": "alpha", "in/sub/b": "beta", "out/old": "old"} {
		testkit.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		testkit.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return newFixture(t, Manifest{Folders: map[string]Folder{
		"in": {Path: filepath.Join(dir, "in")}, "out": {Path: filepath.Join(dir, "out"), Writable: true},
	}}), dir
}

func TestAModuleUsesItsFoldersAndRunsAgainWithoutThem(t *testing.T) {
	f, dir := withFolders(t)
	f.succeeds([]step{
		{"list", "/"}, {"list", "/in"}, {"read", "/in/a"}, {"read", "in/sub/../sub/b"}, {"read as stdin", "/in/a"}, {"modified", "/in/a"},
		{"mkdir", "/out/x/y"}, {"write", "/out/x/y/z", "1"}, {"append", "/out/x/y/z", "2"}, {"rename", "/out/x/y/z", "/out/new"},
		{"touch", "/out/new"}, {"remove", "/out/x"}, {"remove", "/out/old"}, {"list", "/out"},
	}, "[d in/ d out/]", "[- a d sub/]", "alpha", "beta", "alpha", "0", "", "", "", "", "", "", "", "[- new]")
	made := filepath.Join(dir, "out", "new")
	if content := must(os.ReadFile(made)); string(content) != "12" || must(os.Stat(made)).ModTime().Unix() != 7 {
		t.Errorf("the file holds %q, or has another time", content)
	}
	testkit.Check(t, os.Remove(made))
	testkit.Check(t, os.RemoveAll(filepath.Join(dir, "in")))
	f.reexecutes()
	if left := must(os.ReadDir(filepath.Join(dir, "out"))); len(left) > 0 {
		t.Errorf("re-execution made %v", left)
	}
	_ = f.fails(ErrInterrupted, strings.Repeat("dispatch ran:interrupted transient ", 3)+"call_abandoned", step{"echo"})
}

func TestAModuleCannotLeaveItsFolders(t *testing.T) {
	f, dir := withFolders(t)
	for resource, s := range map[string]step{
		"read /secret":                {"read", "/in/../secret"},
		"read /inner/a":               {"read", "/inner/a"},
		"path_open ../secret":         {"open raw", "../secret"},
		"path_open in/../../secret":   {"open raw", "in/../../secret"},
		"path_open /secret":           {"open raw", "/secret"},
		"write /new":                  {"write", "/out/../new"},
		"write /in/a":                 {"append", "/in/a", "x"},
		"write /in/new":               {"write", "/in/new"},
		"create /in/new":              {"mkdir", "/in/new"},
		"delete /in/a":                {"remove", "/in/a"},
		"touch /in/a":                 {"touch", "/in/a"},
		"rename /in/a":                {"rename", "/in/a", "/out/a"},
		"rename to /in/old":           {"rename", "/out/old", "/in/old"},
		"link /out/link to old":       {"symlink", "old", "/out/link"},
		"path_symlink ../secret":      {"symlink", "../secret", "/out/link"},
		"link /out/writable to /in/a": {"link", "/in/a", "/out/writable"},
	} {
		f.denies(event.DeniedFile, resource, s)
	}
	if content := must(os.ReadFile(filepath.Join(dir, "in", "a"))); string(content) != "alpha" {
		t.Errorf("the read-only file holds %q", content)
	}
	newFixture(t, Manifest{}).denies(event.DeniedFile, "read /in/a", step{"read", "/in/a"})
}

func TestALinkIsFollowedOnlyWithinItsFolder(t *testing.T) {
	f, dir := withFolders(t)
	for name, to := range map[string]string{
		"in/near": "a", "in/up": filepath.Join("..", "secret"), "in/absolute": filepath.Join(dir, "secret"),
		"out/parent": "..", "out/dangling": filepath.Join("..", "planted"), "out/sideways": filepath.Join("..", "in", "a"),
	} {
		if err := os.Symlink(to, filepath.Join(dir, name)); err != nil {
			t.Skip(err)
		}
	}
	f.succeeds([]step{{"read", "/in/near"}}, "alpha")
	for _, name := range []string{"/in/up", "/in/absolute", "/out/parent/secret", "/out/dangling", "/out/sideways"} {
		f.denies(event.DeniedFile, "read "+name, step{"read", name})
		if _, err := f.call(step{"write", name, "x"}); !strings.Contains(f.story(), "denied:file") {
			t.Errorf("writing %s gives %v", name, err)
		}
	}
	if len(must(os.ReadDir(dir))) != 3 || string(must(os.ReadFile(filepath.Join(dir, "secret")))) != "hunter2" {
		t.Error("something outside the folders has changed")
	}
}

func TestAMovedLinkCannotTakeThePlaceOfAGrantedFolder(t *testing.T) {
	_, dir := withFolders(t)
	out := filepath.Join(dir, "out")
	for _, name := range []string{"docs", "deep/er", "plain/sub"} {
		testkit.Check(t, os.MkdirAll(filepath.Join(out, name), 0o700))
	}
	// Where it is, the link stays within out. As docs it leads to the secret.
	if err := os.Symlink("..", filepath.Join(out, "deep", "er", "link")); err != nil {
		t.Skip(err)
	}
	f := newFixture(t, Manifest{Folders: map[string]Folder{"out": {Path: out, Writable: true}, "docs": {Path: filepath.Join(out, "docs")}}})
	_, _ = f.call(step{"remove", "/out/docs"}, step{"rename", "/out/deep/er/link", "/out/docs"})
	if got, err := f.call(step{"read", "/docs/secret"}); err == nil {
		t.Fatalf("the module has read %q", got)
	}
	testkit.Check(t, os.Mkdir(filepath.Join(out, "docs"), 0o700))
	for _, from := range []string{"/out/deep/er/link", "/out/deep/er", "/out/deep"} {
		f.denies(event.DeniedFile, "rename "+from+" to /out/moved", step{"rename", from, "/out/moved"})
	}
	f.succeeds([]step{{"rename", "/out/plain", "/out/moved"}, {"list", "/out/moved"}}, "", "[d sub/]")
}

func TestAWriteThatIsStoppedAfterItChangedAFolderIsInDoubt(t *testing.T) {
	f, _ := withFolders(t)
	_ = f.fails(ErrOutOfMemory, "dispatch ran:out_of_memory failed", step{"read", "/out/old"}, step{"hoard"})
	_ = f.fails(ErrFailed, "dispatch ran:failed failed", step{"write", "/out/no/folder"})
	for _, change := range []step{
		{"write", "/out/new"}, {"append", "/out/old", "x"}, {"mkdir", "/out/sub"}, {"touch", "/out/old"}, {"rename", "/out/old", "/out/older"}, {"remove", "/out/older"},
	} {
		_ = f.fails(ErrFailed, "dispatch ran:failed+reached doubt", change, step{"transient"})
	}
	_ = f.fails(ErrBadOutput, "dispatch ran:bad_output+reached doubt", step{"write", "/out/new"}, step{"print", "done"})
	_ = f.fails(ErrDenied, "dispatch denied:file ran:denied+reached doubt", step{"write", "/out/new"}, step{"read", "/secret"})
}

func TestAModuleCannotExhaustTheHostThroughFiles(t *testing.T) {
	f, dir := withFolders(t)
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "in", "large"), make([]byte, 1<<20), 0o600))
	for limit, s := range map[string]step{"128 files": {"open all", "/in/a"}, "256MiB": {"inflate", "/out/old"}, "48MiB": {"reread", "/in/large"}} {
		if err := f.fails(ErrHostLimit, "dispatch ran:host_limit failed", s); !strings.Contains(err.Error(), limit) {
			t.Errorf("%q gives %v", s, err)
		}
	}
}

func TestAFolderThatHoldsTheLedgerOrTheCacheIsRefused(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, name := range []string{"work/ledger", "cache/machine", "work/ledger2"} {
		testkit.Check(t, os.MkdirAll(in(name), 0o700))
	}
	testkit.Check(t, os.Symlink(in("work"), in("link")))
	box := shared()
	box.config = Config{Modules: ModulesIn(in("link/ledger")), Cache: in("cache")}
	for _, name := range []string{".", "work", "link", "work/ledger", "cache", "cache/machine", "work/ledger2"} {
		_, err := box.Tool(ctx, "probe", probe(), Manifest{Folders: map[string]Folder{"data": {Path: in(name), Writable: strings.HasPrefix(name, "cache")}}})
		if refused := err != nil && strings.Contains(err.Error(), "overlaps"); refused == (name == "work/ledger2") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
