package verify

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// annexed lists vectors that have an annex or a second signature, with the trust file that makes the most of each.
var annexed = map[string]string{
	"checkpoint/rotated.checkpoint": "log", "checkpoint/tpm-proved.checkpoint": "tpm-activated", "checkpoint/stamped.checkpoint": "timestamp-root",
	"cose/good.cose": "log", "cose/es256.cose": "ecdsa",
}

func under(trust string) func(evidence []byte) (*Result, error) {
	parsed := trustOf(string(vector("trust/" + trust + ".txt")))
	return func(evidence []byte) (*Result, error) { return Evidence(bytes.NewReader(evidence), parsed, Options{}) }
}

// annexBody returns a note's annex as it is encoded, and a way to put another in its place with the right checksum.
func annexBody(note []byte) ([]byte, func([]byte) []byte) {
	before, line, _ := bytes.Cut(note, []byte(annexName+" "))
	return must(base64.StdEncoding.DecodeString(string(line)))[4:], func(body []byte) []byte {
		line := append(binary.BigEndian.AppendUint32(nil, annexChecksum(body)), body...)
		return fmt.Appendf(nil, "%s%s %s\n", before, annexName, base64.StdEncoding.EncodeToString(line))
	}
}

func TestChangingAByteOfAnnexedEvidenceFailsOrChangesNothing(t *testing.T) {
	for name, trust := range annexed {
		file, check := vector(name), under(trust)
		want := must(check(file))
		same := func(at int, changed []byte) {
			if got, err := check(changed); err == nil && !reflect.DeepEqual(got, want) {
				t.Errorf("%s, byte %d: another result is verified: %+v", name, at, got)
			}
		}
		changes(file, []byte{0x01, 0x20, 0x80}, same)
		if bytes.Contains(file, []byte(annexName)) {
			body, put := annexBody(file)
			changes(body, []byte{0x01, 0x80}, func(at int, changed []byte) { same(at, put(changed)) })
		}
	}
}

func TestChangingAByteOfAnAnchorFailsOrChangesNothing(t *testing.T) {
	trust, evidence := trustOf(string(vector("trust/revoked.txt"))), vector("checkpoint/good.checkpoint")
	check := func(anchor []byte) (*Result, error) {
		return Evidence(bytes.NewReader(evidence), trust, Options{Anchor: anchor})
	}
	want := must(check(vector("anchor/good.anchor")))
	if !want.Revoked || want.Anchor.Size != 14 {
		t.Fatalf("got %+v", want)
	}
	changes(vector("anchor/good.anchor"), []byte{0x01, 0x20}, func(at int, changed []byte) {
		if got, err := check(changed); err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("byte %d: another result is verified: %+v", at, got)
		}
	})
}

func TestOpenCheckpointFollowsRotationsAndRefusesARevokedKey(t *testing.T) {
	if got, err := OpenCheckpoint(vector("checkpoint/rotated.checkpoint"), vectorTrust); err != nil || got.Size != 14 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := OpenCheckpoint(vector("checkpoint/good.checkpoint"), trustOf(string(vector("trust/revoked.txt")))); VerdictOf(err) != Untrusted {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheSecretOfAChallengeConfirmsIt(t *testing.T) {
	file := vector("checkpoint/tpm-proved.checkpoint")
	if _, _, err := must(under("ecdsa")(file)).TPM.Challenge(); err == nil || !strings.Contains(err.Error(), "pins no tpm-root") {
		t.Errorf("a challenge for a TPM of an unknown maker: %v", err)
	}
	_, pending, err := must(under("tpm-root")(file)).TPM.Challenge()
	if err != nil {
		t.Fatal(err)
	}
	kept, secret := strings.Fields(string(pending))[1], bytes.Repeat([]byte{7}, 32)
	for _, guess := range [][]byte{secret, []byte(kept)} {
		if line, err := ConfirmActivation(pending, guess); VerdictOf(err) != Untrusted || line != "" {
			t.Errorf("a guess gives %q, %v", line, err)
		}
	}
	pending = bytes.Replace(pending, []byte(kept), fmt.Appendf(nil, "%x", sha256.Sum256(secret)), 1)
	for _, response := range [][]byte{secret, fmt.Appendf(nil, "%X\r\n", secret)} {
		if line, err := ConfirmActivation(pending, response); err != nil || !bytes.HasSuffix(vector("trust/tpm-activated.txt"), []byte("\n"+line)) {
			t.Errorf("the secret gives %q, %v", line, err)
		}
	}
}

func FuzzAnnex(f *testing.F) {
	var trials []func(*testing.T, []byte)
	for name, trust := range annexed {
		if file, check := vector(name), under(trust); strings.HasPrefix(name, "checkpoint/") {
			body, put := annexBody(file)
			want := must(check(file))
			f.Add(body)
			trials = append(trials, func(t *testing.T, body []byte) {
				got, err := check(put(body))
				// Anybody can take an attestation out.
				if err == nil && !reflect.DeepEqual(got, want) && (got.Custody != Software || want.Custody == Software) {
					t.Fatalf("%s: another result is verified: %+v", name, got)
				}
			})
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, try := range trials {
			try(t, body)
		}
	})
}

// FuzzTPMStructures reaches the parsers that a signature shields from FuzzAnnex.
func FuzzTPMStructures(f *testing.F) {
	_, annex, _ := DetachAnnex(vector("checkpoint/tpm-proved.checkpoint"))
	f.Add(annex.Attestation.Certification.AttestationKey)
	f.Add(annex.Attestation.Quote.Attest)
	f.Fuzz(func(t *testing.T, data []byte) {
		// Bits 1 and 16 of the attributes, which follow two algorithms of two bytes each.
		if _, err := parseTPMKey(data, true); err == nil && (data[7]&2 == 0 || data[5]&1 == 0) {
			t.Fatal("a key that is not fixedTPM and restricted is accepted")
		}
		if attest := parseAttest(data); attest != nil && !bytes.HasPrefix(data, []byte("\xffTCG")) {
			t.Fatal("outside data is taken for a TPM's statement")
		}
	})
}

func FuzzCOSEReceipt(f *testing.F) {
	file, check := vector("cose/good.cose"), under("log")
	want := must(check(file))
	f.Add(file[len(coseStart):])
	f.Fuzz(func(t *testing.T, rest []byte) {
		if got, err := check(append([]byte(coseStart), rest...)); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("another result is verified: %+v", got)
		}
	})
}

func FuzzAnchor(f *testing.F) {
	trust, forked := trustOf(string(vector("trust/revoked.txt"))), vector("from/fork-12.checkpoint")
	f.Add(vector("anchor/good.anchor"))
	f.Fuzz(func(t *testing.T, anchor []byte) {
		if _, err := Evidence(bytes.NewReader(forked), trust, Options{Anchor: anchor}); err == nil {
			t.Fatal("a thief's history is anchored")
		}
	})
}

func FuzzActivation(f *testing.F) {
	digest := strings.Repeat("ab", 32)
	f.Add(fmt.Appendf(nil, "%s %x %s %s", pendingLabel, sha256.Sum256(make([]byte, 32)), digest, digest), make([]byte, 32))
	rooted := string(vector("trust/tpm-root.txt"))
	f.Fuzz(func(t *testing.T, pending, response []byte) {
		if line, err := ConfirmActivation(pending, response); err == nil && len(trustOf(rooted+line).activations) != 1 {
			t.Fatalf("the line is %q", line)
		}
	})
}

func FuzzCertificates(f *testing.F) {
	root := trustOf(string(vector("trust/tpm-root.txt"))).tpmRoots[0].Raw
	f.Add(root)
	f.Add(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root}))
	f.Fuzz(func(t *testing.T, file []byte) {
		// A certificate's subject must not be able to write lines of its own.
		if lines, err := FormatRoots(TPMRoot, file); err == nil && 2*len(trustOf(logLine+lines).tpmRoots) != strings.Count(lines, "\n") {
			t.Fatalf("the lines are %q", lines)
		}
	})
}
