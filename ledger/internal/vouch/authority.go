package vouch

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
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
	token, err := parseReply(answer, query.Nonce)
	if err == nil {
		err = a.check(s, token)
	}
	if err != nil {
		return nil, refusal{err}
	}
	return token, nil
}

func parseReply(answer []byte, nonce *big.Int) (token []byte, err error) {
	defer func() {
		// The parser is another module's, and the bytes are a stranger's.
		if recover() != nil {
			token, err = nil, errors.New("its answer is malformed")
		}
	}()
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
