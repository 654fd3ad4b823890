package vouch

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/docket-ledger/docket/internal/rfc3161"
	"github.com/docket-ledger/docket/verify"
)

type authority struct {
	url   *url.URL
	roots string // as lines of a trust file
}

func (a *authority) String() string { return "the timestamp authority " + a.url.Host }

// ask returns a token over the text of the sheet's checkpoint.
func (a *authority) ask(ctx context.Context, s *sheet) ([]byte, error) {
	query := rfc3161.NewRequest([]byte(s.Text()))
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
	token, err := query.Token(answer)
	if err == nil {
		err = a.check(s, token)
	}
	if err != nil {
		return nil, refusal{err}
	}
	return token, nil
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
