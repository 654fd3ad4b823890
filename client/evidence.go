package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Checkpoint returns a signed checkpoint that covers the whole log.
func (c *Client) Checkpoint(ctx context.Context) ([]byte, error) {
	return c.bytes(ctx, http.MethodGet, "/v1/checkpoint", nil)
}

// TrustFile returns the ledger's trust file. An auditor should get it by another way than the evidence.
func (c *Client) TrustFile(ctx context.Context) ([]byte, error) {
	return c.bytes(ctx, http.MethodGet, "/v1/trust", nil)
}

// Receipt returns a C2SP tlog-proof file that proves that one event is in the log.
func (c *Client) Receipt(ctx context.Context, run, seq uint64) ([]byte, error) {
	return c.bytes(ctx, http.MethodGet, runPath(run, fmt.Sprintf("/events/%d/receipt", seq)), nil)
}

// Selection says what goes into a capsule. Give Runs, or All, or Since and Until.
type Selection struct {
	Runs         []uint64
	All          bool
	Since, Until time.Time
	// Withhold leaves the payloads out, and Compact other runs' leaves.
	Withhold, Compact bool
	// Notes discloses who made each hold, erasure and the like, and why.
	Notes bool
	// From is an earlier checkpoint, which the capsule proves that it extends.
	From []byte
}

// Export streams a capsule to w. After an error, what w got is no capsule.
func (c *Client) Export(ctx context.Context, w io.Writer, s Selection) error {
	query := url.Values{"all": {fmt.Sprint(s.All)}, "withhold": {fmt.Sprint(s.Withhold)}, "compact": {fmt.Sprint(s.Compact)}}
	for _, run := range s.Runs {
		query.Add("run", fmt.Sprint(run))
	}
	for name, bound := range map[string]time.Time{"since": s.Since, "until": s.Until} {
		if !bound.IsZero() {
			query.Set(name, bound.Format(time.RFC3339Nano))
		}
	}
	if s.Notes {
		query.Set("notes", "true")
	}
	if s.From != nil {
		query.Set("from", string(s.From))
	}
	return c.download(ctx, "/v1/capsule?"+query.Encode(), w)
}

// download cannot begin again once w has a part.
func (c *Client) download(ctx context.Context, path string, w io.Writer) error {
	return c.do(ctx, http.MethodGet, path, nil, func(body io.Reader) error {
		if _, err := io.Copy(w, body); err != nil {
			return final{err}
		}
		return nil
	})
}
