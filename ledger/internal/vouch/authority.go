package vouch

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/url"
	"strings"

	"github.com/digitorus/timestamp"

	"github.com/docket-ledger/docket/verify"
)

type authority struct {
	url   *url.URL
	roots string // as lines of a trust file
}

func (a *authority) String() string { return "the timestamp authority " + a.url.Host }

// ask returns a token over the text of the sheet's checkpoint.
func (a *authority) ask(ctx context.Context, s *sheet) ([]byte, error) {
	digest, nonce := sha256.Sum256([]byte(s.Text())), make([]byte, 8)
	rand.Read(nonce)
	query := timestamp.Request{HashAlgorithm: crypto.SHA256, HashedMessage: digest[:], Certificates: true, Nonce: new(big.Int).SetBytes(nonce)}
	request, err := query.Marshal()
	if err != nil {
		return nil, err
	}
	status, answer, err := post(ctx, a.url, "application/timestamp-query", request)
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, unexpected(status)
	}
	token, err := parseReply(answer, query.Nonce, func(token []byte) error { return a.check(s, token) })
	if err != nil {
		return nil, refusal{err}
	}
	return token, nil
}

// parseReply has check pass the token first, because the other module's parser is not safe on a stranger's bytes.
func parseReply(answer []byte, nonce *big.Int, check func(token []byte) error) ([]byte, error) {
	var parts struct {
		Status asn1.RawValue
		Token  asn1.RawValue `asn1:"optional"`
	}
	if _, err := asn1.Unmarshal(answer, &parts); err != nil {
		return nil, errors.New("its answer is no timestamp")
	}
	if len(parts.Token.FullBytes) > 0 {
		if err := check(parts.Token.FullBytes); err != nil {
			return nil, err
		}
	}
	reply, err := timestamp.ParseResponse(answer)
	if err != nil {
		return nil, fmt.Errorf("its answer is no timestamp: %.200w", err)
	}
	if reply.Nonce == nil || reply.Nonce.Cmp(nonce) != 0 {
		return nil, errors.New("its answer is to another request")
	}
	return reply.RawToken, nil
}

// check judges a token as an auditor will.
func (a *authority) check(s *sheet, token []byte) error {
	trust, err := verify.ParseTrust(strings.NewReader(s.trust + a.roots))
	if err != nil {
		return err
	}
	stamped, err := verify.Annex{Timestamps: [][]byte{token}}.Attach(s.plain)
	if err == nil {
		_, err = verify.Evidence(bytes.NewReader(stamped), trust, verify.Options{})
	}
	return err
}
