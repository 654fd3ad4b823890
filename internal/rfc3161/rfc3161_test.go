package rfc3161_test

import (
	"bytes"
	"encoding/asn1"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/rfc3161"
	"github.com/docket-ledger/docket/verify"
)

// The vectors and interop/ have the tokens that are accepted or refused whole.

func tokenOf(t *testing.T, vector string) []byte {
	note, err := os.ReadFile("../../testvectors/data/checkpoint/" + vector + ".checkpoint")
	if err != nil {
		t.Fatal(err)
	}
	_, annex, err := verify.DetachAnnex(note)
	if err != nil {
		t.Fatal(err)
	}
	return annex.Timestamps[0]
}

func TestNoChangedByteMakesATokenSaySomethingElse(t *testing.T) {
	said := func(token *rfc3161.Token) string {
		return fmt.Sprintf("%x %v %v %v %v", token.SHA256, token.Time, token.Accuracy, token.Nonce, token.Signer.PublicKey)
	}
	for _, vector := range []string{"stamped", "stamp-by-rsa-pss", "stamp-with-an-attribute-certificate"} {
		der := tokenOf(t, vector)
		whole, err := rfc3161.Open(der)
		if err != nil {
			t.Fatal(err)
		}
		for i := range der {
			changed := bytes.Clone(der)
			changed[i] ^= 1 << (i % 8)
			if token, err := rfc3161.Open(changed); err == nil && said(token) != said(whole) {
				t.Errorf("%s with byte %d changed says %s", vector, i, said(token))
			}
		}
	}
}

func TestAnAnswerThatIsOfNoUseSaysWhy(t *testing.T) {
	token := asn1.RawValue{FullBytes: tokenOf(t, "stamped")}
	text, policy := []asn1.RawValue{{Tag: asn1.TagUTF8String, Bytes: []byte("no\x1b")}}, asn1.BitString{Bytes: []byte{0, 1}, BitLength: 16}
	for says, reply := range map[string][]any{
		`status 2: "no\x1b; unacceptedPolicy"`: {[]any{2, text, policy}},
		"is damaged":                           {[]any{0}},
		"to another request":                   {[]any{1}, token},
		"is no timestamp":                      {0},
	} {
		answer, err := asn1.Marshal(reply)
		if err == nil {
			_, err = rfc3161.NewRequest(nil).Token(answer)
		}
		if !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
