package tpm

import (
	"bytes"
	"crypto"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/verify"
)

// The tests that need a TPM are in interop/.

// keyFile returns the file of a key whose TPM is at path.
func keyFile(t testing.TB, path string) []byte {
	note, err := os.ReadFile("../../testvectors/data/checkpoint/tpm-proved.checkpoint")
	_, annex, annexErr := verify.DetachAnnex(note)
	if err := errors.Join(err, annexErr); err != nil {
		t.Fatal(err)
	}
	content, _ := json.Marshal(stored{Format: format, Path: path, Key: wrapped{Public: annex.Attestation.Certification.Key}})
	return content
}

func TestWithoutItsTPMAKeyLoadsAndSignsNothing(t *testing.T) {
	dir := t.TempDir()
	plain := filepath.Join(dir, "plain")
	if err := os.WriteFile(plain, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{filepath.Join(dir, "missing"), plain} {
		key, err := parse(keyFile(t, path))
		if err != nil {
			t.Fatal(err)
		}
		if signature, err := key.Sign(nil, make([]byte, 32), crypto.SHA256); !errors.Is(err, ErrAway) || !strings.Contains(err.Error(), path) || signature != nil {
			t.Errorf("%s: got %x, %v", path, signature, err)
		}
		if _, err := Create(Setup{Path: path}); !errors.Is(err, ErrAway) {
			t.Errorf("%s: a key is made: %v", path, err)
		}
	}
	if content, _ := os.ReadFile(plain); string(content) != "mine" {
		t.Errorf("a plain file was written to: %q", content)
	}
}

func TestBadPCRsAreRefusedBeforeTheTPMIsAsked(t *testing.T) {
	for _, pcrs := range [][]uint{{24}, {7, 7}} {
		if _, err := Create(Setup{Path: filepath.Join(t.TempDir(), "missing"), PCRs: pcrs}); err == nil || !strings.Contains(err.Error(), "from 0 to 23") {
			t.Errorf("%v: got %v", pcrs, err)
		}
	}
}

func FuzzKeyFile(f *testing.F) {
	f.Add(keyFile(f, "tpm"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if key, err := parse(content); err == nil && (key.Public() == nil || checkPCRs(key.stored.PCRs) != nil) {
			t.Fatalf("got %+v", key)
		}
	})
}

func FuzzChallenge(f *testing.F) {
	f.Add([]byte("\xba\xdc\xc0\xde\x00\x00\x00\x01\x00\x01a\x00\x02bc"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if got, err := parseChallenge(file); err == nil && 12+len(got.CredentialBlob.Buffer)+len(got.Secret.Buffer) != len(file) {
			t.Fatalf("got %+v", got)
		}
	})
}

func FuzzResponse(f *testing.F) {
	f.Add([]byte("\x80\x01\x00\x00\x00\x0a\x00\x00\x00\x00more"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if got, err := readResponse(bytes.NewReader(stream)); err == nil && (len(got) < headerSize || !bytes.HasPrefix(stream, got)) {
			t.Fatalf("got %x", got)
		}
	})
}
