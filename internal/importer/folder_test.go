package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/testkit"
)

func (b *bench) addFolder(root string, files map[string]string) (failures []string) {
	for name, text := range files {
		path := filepath.Join(root, filepath.FromSlash(name))
		testkit.Check(b.t, os.MkdirAll(filepath.Dir(path), 0o700))
		testkit.Check(b.t, os.WriteFile(path, []byte(text), 0o600))
	}
	b.ImportFolder(b.t.Context(), root, func(string) {}, func(err error) { failures = append(failures, err.Error()) })
	return failures
}

func TestAFolderSkipsOtherFilesButNoDamagedTranscript(t *testing.T) {
	b, root := newBench(t), t.TempDir()
	b.SpoolDir = filepath.Join(root, "ledger")
	skipped := map[string]string{
		"README.md": lines("# Notes", "A message:", ask), "empty": "", "package.json": `{"name":"x"}`, "cut.json": `{"name":`,
		"picture.png": "\x89PNG\r\n\x00", "wide.bin": "a\x00b\x00c", "notes.zst": zstdPacked("notes"),
	}
	failures := b.addFolder(root, map[string]string{"ledger/own.json": list, ".git/x.json": list})
	if len(failures) != 1 || !strings.HasSuffix(failures[0], "holds no transcript") {
		t.Fatalf("%q", failures)
	}
	b.addFolder(root, skipped)
	b.Summary, b.warnings = Summary{}, nil
	failures = b.addFolder(root, map[string]string{
		"a/cut.json": anthropic[:200], "a/b/c.jsonl.gz": gzipped(lines(codexLines...)), "z/tail.log": lines(`":"cut"}`, claudeLines[1], claudeLines[2]),
	})
	equal(t, b.names(), "c", "s")
	if len(failures) != 1 || !strings.Contains(failures[0], "cut.json: line 3") || b.Summary.SkippedFiles != uint64(len(skipped)) {
		t.Errorf("%q %+v", failures, b.Summary)
	}
	for name := range skipped {
		if !strings.Contains(strings.Join(b.warnings, "\n"), name+" is skipped") {
			t.Errorf("no warning of %s in %q", name, b.warnings)
		}
	}
}
