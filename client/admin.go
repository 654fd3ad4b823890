package client

import (
	"context"
	"io"
	"time"
)

// Erasure says what to erase. Give a Run or a Subject. Unless Seqs is given, a run takes its continuations along.
type Erasure struct {
	Run uint64 `json:"run,omitempty"`
	// Seqs, unless nil, narrows a Run to these events.
	Seqs    []uint64 `json:"seqs,omitzero"`
	Subject string   `json:"subject,omitempty"`
	// Reason is required, and can never be erased.
	Reason string `json:"reason"`
	// Partial passes over the subject's runs that are held or retained, instead of erasing none.
	Partial bool `json:"partial,omitempty"`
	DryRun  bool `json:"dry_run,omitempty"`
}

// Erased is what an erasure did in one run.
type Erased struct {
	Run      uint64 `json:"run"`
	Payloads uint64 `json:"payloads"`
	// Open says that the run has no seal, and so may get new payloads.
	Open bool `json:"open"`
	// Kept is why a Partial erasure passed over the run: [ErrHeld] or [ErrRetained].
	Kept Code `json:"kept,omitempty"`
	// Continues is the run that it continues, or 0.
	Continues uint64 `json:"continues,omitempty"`
}

// Erase destroys payloads. It takes the admin role, as do Hold, Release, SetRetention and Backup.
func (c *Client) Erase(ctx context.Context, erasure Erasure) ([]Erased, error) {
	answer, err := post[struct{ Runs []Erased }](ctx, c, "/v1/erasures", erasure)
	return answer.Runs, err
}

// Hold puts a run under a legal hold.
func (c *Client) Hold(ctx context.Context, run uint64, reason string) error {
	_, err := post[object](ctx, c, runPath(run, "/hold"), object{"reason": reason})
	return err
}

// Release ends a run's legal hold, if it has one.
func (c *Client) Release(ctx context.Context, run uint64, reason string) error {
	_, err := post[object](ctx, c, runPath(run, "/release"), object{"reason": reason})
	return err
}

// SetRetention sets how long after a run's last event nothing of it can be erased.
func (c *Client) SetRetention(ctx context.Context, period time.Duration, reason string) error {
	_, err := post[object](ctx, c, "/v1/retention", object{"period": period.String(), "reason": reason})
	return err
}

// Holds returns the runs that are under a legal hold.
func (c *Client) Holds(ctx context.Context) ([]uint64, error) {
	answer, err := get[struct{ Holds []uint64 }](ctx, c, "/v1/holds")
	return answer.Holds, err
}

// Retention returns the period that [Client.SetRetention] set, and 0 if there is none.
func (c *Client) Retention(ctx context.Context) (time.Duration, error) {
	answer, err := get[struct{ Seconds float64 }](ctx, c, "/v1/retention")
	return time.Duration(answer.Seconds * float64(time.Second)), err
}

// Backup streams the whole log with its payloads to w, for docket restore. After an error, what w got is no backup.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, "/v1/backup", w)
}
