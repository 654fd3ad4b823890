package output

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const hostile = "a\x1b[2J\x07\r\n\x7f\u009b\u202e\u2028\U000e0041é"

func TestNoControlCharacterReachesTheTerminal(t *testing.T) {
	if got, want := Line(hostile+"\xff"), `a\x1b[2J\a\r\n\x7f\u009b\u202e\u2028\U000e0041é\xff`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var line strings.Builder
	var back string
	if err := errors.Join(JSONLine(&line, hostile), json.Unmarshal([]byte(line.String()), &back)); err != nil {
		t.Fatal(err)
	}
	if back != hostile || strings.ContainsFunc(strings.TrimSuffix(line.String(), "\n"), isUnsafe) {
		t.Errorf("%q reads back as %q", line.String(), back)
	}
}

func TestNumbersAreGrouped(t *testing.T) {
	if got := Number(-123) + " " + Number(1234567) + " " + Count(1, "run") + " " + Count(1000, "run"); got != "-123 1,234,567 1 run 1,000 runs" {
		t.Error(got)
	}
}

func TestAFailedWriteLeavesTheOldFileAndNoOther(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	if err := SaveFile(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	err := WriteFile(path, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return io.ErrUnexpectedEOF
	})
	content, _ := os.ReadFile(path)
	files, _ := os.ReadDir(filepath.Dir(path))
	if !errors.Is(err, io.ErrUnexpectedEOF) || string(content) != "old" || len(files) != 1 {
		t.Errorf("%v, content %q, %d files", err, content, len(files))
	}
}

func TestLinesKeepsLayoutAndNothingElse(t *testing.T) {
	if got := Lines("a\r\n\tb\rc\u202e\x00\xff\n"); got != "a\n\tb\\rc\\u202e\\x00\\xff\n" {
		t.Errorf("got %q", got)
	}
}

func TestClipSplitsNoCharacter(t *testing.T) {
	if got := Clip("aéb", 2) + Clip("aéb", 4); got != "a… (3 more bytes)aéb" {
		t.Errorf("got %q", got)
	}
}
