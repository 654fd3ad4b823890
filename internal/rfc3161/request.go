package rfc3161

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"strings"
)

// Request asks for a token with its signer's certificate.
type Request struct {
	digest [sha256.Size]byte
	nonce  *big.Int
}

// NewRequest returns a request for a timestamp of the text.
func NewRequest(text []byte) Request {
	nonce := make([]byte, 8)
	rand.Read(nonce)
	return Request{sha256.Sum256(text), new(big.Int).SetBytes(nonce)}
}

// Marshal returns the request in DER.
func (r Request) Marshal() ([]byte, error) {
	return asn1.Marshal(struct {
		Version      int
		Imprint      imprint
		Nonce        *big.Int
		Certificates bool
	}{1, imprint{pkix.AlgorithmIdentifier{Algorithm: oidSHA256, Parameters: asn1.NullRawValue}, r.digest[:]}, r.nonce, true})
}

// failures are the reasons of RFC 3161, by their bit.
var failures = []string{
	0: "badAlg", 2: "badRequest", 5: "badDataFormat", 14: "timeNotAvailable", 15: "unacceptedPolicy",
	16: "unacceptedExtension", 17: "addInfoNotAvailable", 25: "systemFailure",
}

// Token returns the token in an authority's answer to this request.
func (r Request) Token(answer []byte) ([]byte, error) {
	const granted, grantedWithChanges = 0, 1
	var reply struct {
		Status struct {
			Code    int
			Text    []string       `asn1:"optional"`
			Failure asn1.BitString `asn1:"optional"`
		}
		Token asn1.RawValue `asn1:"optional"`
	}
	if rest, err := asn1.Unmarshal(answer, &reply); err != nil || len(rest) > 0 {
		return nil, errors.New("its answer is no timestamp")
	}
	if status := reply.Status; status.Code != granted && status.Code != grantedWithChanges {
		for bit, failure := range failures {
			if status.Failure.At(bit) == 1 {
				status.Text = append(status.Text, failure)
			}
		}
		return nil, fmt.Errorf("it refuses with the status %d: %.200q", status.Code, strings.Join(status.Text, "; "))
	}
	token, err := Open(reply.Token.FullBytes)
	if err != nil {
		return nil, fmt.Errorf("its timestamp is damaged: %.200w", err)
	}
	if token.Nonce == nil || token.Nonce.Cmp(r.nonce) != 0 {
		return nil, errors.New("its answer is to another request")
	}
	return reply.Token.FullBytes, nil
}
