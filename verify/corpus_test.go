package verify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// corpus returns a reader of one folder's files, and fills in what the folder expects.
func corpus(t *testing.T, folder string, expected any) func(name string) []byte {
	if os.Getenv("DOCKET_CORPUS") == "" {
		t.Skip("DOCKET_CORPUS is not set")
	}
	read := func(name string) []byte {
		return must(os.ReadFile(filepath.Join(os.Getenv("DOCKET_CORPUS"), "vectors", folder, name)))
	}
	if err := json.Unmarshal(read("expected.json"), expected); err != nil {
		t.Fatal(err)
	}
	return read
}

func TestCheckpointsOfRealLogsVerify(t *testing.T) {
	var expected struct {
		Checkpoints []struct {
			File, Vkey, Origin string
			KeyType            int `json:"key_type"`
			Size               uint64
			Root               []byte
		}
	}
	read, verified := corpus(t, "checkpoints", &expected), 0
	for _, c := range expected.Checkpoints {
		if c.KeyType == 5 { // Certificate Transparency
			continue
		}
		trust, file := trustOf("log "+c.Vkey+"\norigin "+c.Origin), read(c.File)
		if got, err := Evidence(bytes.NewReader(file), trust, Options{}); err != nil || got.Size != c.Size || !bytes.Equal(got.Root[:], c.Root) {
			t.Errorf("%s: got %+v, %v", c.File, got, err)
		}
		if _, err := OpenCheckpoint(bytes.Replace(file, []byte("\n"), []byte("\n1"), 1), trust); VerdictOf(err) != Tampered {
			t.Errorf("%s with another size: got %v", c.File, err)
		}
		verified++
	}
	if verified != 5 {
		t.Errorf("checked %d checkpoints, want 5", verified)
	}
}

func TestInclusionProofsOfRealLogsVerify(t *testing.T) {
	var expected []struct {
		Name, Vkey string
		Index      uint64
	}
	read := corpus(t, "tlog-proof", &expected)
	if len(expected) != 5 {
		t.Fatalf("found %d proofs, want 5", len(expected))
	}
	for _, c := range expected {
		file, entry := string(read(c.Name+".tlog-proof")), read(c.Name+".leaf")
		_, checkpoint, _ := strings.Cut(file, "\n\n")
		origin, _, _ := strings.Cut(checkpoint, "\n")
		trust := trustOf("log " + c.Vkey + "\norigin " + origin)
		if got, err := Evidence(strings.NewReader(file), trust, Options{Entry: entry}); err != nil || got.Index != c.Index {
			t.Errorf("%s: got %+v, %v", c.Name, got, err)
		}
		if _, err := Evidence(strings.NewReader(file), trust, Options{Entry: entry[1:]}); VerdictOf(err) != Tampered {
			t.Errorf("%s with another entry: got %v", c.Name, err)
		}
	}
}

func TestCheckpointsOfATiledLogVerify(t *testing.T) {
	var expected struct{ Vkey string }
	read := corpus(t, "tlog-tiles", &expected)
	for size := range uint64(16) {
		if got, err := OpenCheckpoint(read(fmt.Sprint("checkpoint.", size)), trustOf("log "+expected.Vkey)); err != nil || got.Size != size {
			t.Errorf("size %d: got %+v, %v", size, got, err)
		}
	}
}
