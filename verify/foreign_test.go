package verify

import (
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/docket-ledger/docket/internal/certificate"
	"github.com/docket-ledger/docket/internal/rfc3161"
)

func wantFailure(t *testing.T, err error, verdict Verdict, reason string) {
	t.Helper()
	if VerdictOf(err) != verdict || !strings.Contains(fmt.Sprint(err), reason) {
		t.Errorf("got %v, want %s and %q", err, verdict, reason)
	}
}

func sequenceOf(content []byte) []byte {
	var b cryptobyte.Builder
	b.AddASN1(asn1.SEQUENCE, func(b *cryptobyte.Builder) { b.AddBytes(content) })
	return must(b.Bytes())
}

func TestATokenThatIsNotDERIsNeverParsed(t *testing.T) {
	plain, annex, _ := DetachAnnex(vector("checkpoint/stamped.checkpoint"))
	// Each level has a short sequence whose member runs on to the end, so a lenient parser reads the rest twice.
	overlapping, deep := []byte{5, 0}, []byte{5, 0}
	for range 16 {
		overlapping = append([]byte{0x30, 2}, sequenceOf(overlapping)...)
	}
	for range rfc3161.MaxDepth {
		deep = sequenceOf(deep)
	}
	for _, token := range [][]byte{sequenceOf(overlapping), deep, slices.Concat(annex.Timestamps[0], []byte{5, 0})} {
		_, err := under("timestamp-root")(must(Annex{Timestamps: [][]byte{token}}.Attach(plain)))
		wantFailure(t, err, Tampered, "not one value in DER")
	}
}

func TestATokenPastItsLimitIsNeverParsed(t *testing.T) {
	for size, reason := range map[int]string{rfc3161.MaxSize: "not one value in DER", rfc3161.MaxSize + 1: "past the limit of 32 KiB"} {
		_, err := under("timestamp-root")(must(Annex{Timestamps: [][]byte{make([]byte, size)}}.Attach(vector("checkpoint/good.checkpoint"))))
		wantFailure(t, err, Tampered, reason)
	}
}

func TestACertificateWithAHugeKeyIsNeverUsed(t *testing.T) {
	issuer := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	withModulus := func(bits int) []byte {
		modulus := new(big.Int).SetBit(big.NewInt(1), bits-1, 1)
		return must(x509.CreateCertificate(nil, &x509.Certificate{SerialNumber: big.NewInt(1)}, &x509.Certificate{}, &rsa.PublicKey{N: modulus, E: 65537}, issuer))
	}
	if _, err := parseEach([][]byte{withModulus(certificate.MaxModulusBits)}); err != nil {
		t.Error(err)
	}
	huge := withModulus(certificate.MaxModulusBits + 1)
	_, inChain := parseEach([][]byte{huge})
	// Signed data that holds the certificate, and has no content and no signer.
	const signedData, version, none = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02", "\x02\x01\x01", "\x31\x00"
	tagged := func(content []byte) []byte { return append([]byte{0xa0}, sequenceOf(content)[1:]...) }
	inner := sequenceOf(slices.Concat([]byte(version+none), sequenceOf([]byte(signedData)), tagged(huge), []byte(none)))
	_, inToken := rfc3161.Open(sequenceOf(append([]byte(signedData), tagged(inner)...)))
	for _, err := range []error{inChain, inToken} {
		if !strings.Contains(fmt.Sprint(err), "limit of 8192 bits") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAKeyHasOneSpellingSoThatARevocationCannotMissIt(t *testing.T) {
	parts := strings.SplitN(strings.Fields(string(vector("trust/ecdsa.txt")))[1], "+", 3)
	// Package x509 passes over a third member of a SubjectPublicKeyInfo.
	padded := sequenceOf(append(must(base64.StdEncoding.DecodeString(parts[2]))[3:], 5, 0))
	id, last := sha256.Sum256(padded), len(parts[2])-2
	for _, text := range []string{
		fmt.Sprintf("%s+%x+%s", parts[0], id[:4], base64.StdEncoding.EncodeToString(append([]byte{keyECDSA}, padded...))),
		fmt.Sprintf("%s+%s+%s%c=", parts[0], parts[1], parts[2][:last], parts[2][last]+1),
		strings.Join(parts, "+") + "\n",
	} {
		if _, err := parseLogKey(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
