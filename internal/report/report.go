// Package report puts a verdict into words, for people and for scripts. It takes verified values only.
package report

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/verify"
)

// Report is the outcome of one verification. Of evidence that is not authentic it has only the verdict and the reason.
type Report struct {
	Verdict verify.Verdict  `json:"verdict"`
	Reason  string          `json:"reason"`
	Kind    *verify.Kind    `json:"kind"`
	Origin  *string         `json:"origin"`
	Size    *uint64         `json:"size"`
	Runs    *int            `json:"runs"`
	Events  *uint64         `json:"events"`
	Scope   *verify.Scope   `json:"scope"`
	Conduct *verify.Conduct `json:"conduct"`

	// Authentic evidence is reported in full: it is verified, unlawful, or fails only a demand.
	Authentic bool             `json:"authentic"`
	Breaches  []verify.Breach  `json:"breaches"`
	Unmet     []string         `json:"unmet"`
	Warnings  []verify.Warning `json:"warnings"`

	Checked    []string `json:"checked"`
	NotChecked []string `json:"not_checked"`

	*details
}

type details struct {
	// Summary says what the evidence is. It is the Reason too, if that is verified.
	Summary string `json:"-"`

	Root []byte `json:"root"`
	Key  string `json:"key"`
	keyDetails
	Witnesses []string          `json:"witnesses,omitempty"`
	Timestamp *stamp            `json:"timestamp,omitempty"`
	Succeeds  *event.Succession `json:"succeeds,omitempty"`
	Extends   uint64            `json:"extends_size,omitempty"`
	Begin     uint64            `json:"begin,omitempty"`
	End       uint64            `json:"end,omitempty"`
	First     time.Time         `json:"first_time,omitzero"`
	Last      time.Time         `json:"last_time,omitzero"`
	Compact   bool              `json:"compact,omitempty"`
	OpenRuns  uint64            `json:"open_runs"`
	InDoubt   int               `json:"effects_in_doubt"`
	Erred     uint64            `json:"effects_erred"`
	Hidden    uint64            `json:"hidden_calls,omitempty"`
	Withheld  uint64            `json:"withheld_payloads"`
	Erased    uint64            `json:"erased_payloads"`
	Ignored   uint64            `json:"ignored"`
	Receipt   *receipt          `json:"receipt,omitempty"`

	// ByConduct counts all runs of a capsule, and OpenedBefore those among them that opened before its period.
	ByConduct    *Tally        `json:"runs_by_conduct,omitempty"`
	OpenedBefore *Tally        `json:"runs_opened_before,omitempty"`
	RunList      []Run         `json:"run_list,omitempty"`
	Ledger       []LedgerEvent `json:"ledger_events,omitempty"`
	WholeLedger  *bool         `json:"all_ledger_events,omitempty"`
}

type stamp struct {
	NoLaterThan time.Time `json:"no_later_than"`
	Authority   string    `json:"authority"`
}

type receipt struct {
	Index    uint64      `json:"index"`
	Run      *uint64     `json:"run,omitempty"`
	Seq      *uint64     `json:"seq,omitempty"`
	Type     string      `json:"type,omitempty"`
	Envelope *event.Hash `json:"envelope_hash,omitempty"`
}

// Authentic returns the values in what [verify.Evidence] returned, or nil if the evidence is not authentic.
func Authentic(result *verify.Result, err error) *verify.Result {
	if failure, ok := errors.AsType[*verify.Failure](err); ok {
		return failure.Result
	} else if err != nil {
		return nil
	}
	return result
}

// New describes what [verify.Evidence] returned.
func New(result *verify.Result, err error) *Report {
	r := &Report{
		Verdict: verify.VerdictOf(err), Checked: []string{}, NotChecked: []string{},
		Breaches: []verify.Breach{}, Unmet: []string{}, Warnings: []verify.Warning{},
	}
	if result = Authentic(result, err); result != nil {
		r.describe(result)
		r.Reason = r.Summary
	}
	if failure, ok := errors.AsType[*verify.Failure](err); ok {
		r.Reason = failure.Reason
	} else if err != nil {
		r.Reason = err.Error()
	}
	return r
}

func (r *Report) describe(result *verify.Result) {
	r.Authentic, r.Breaches = true, append(r.Breaches, result.Breaches...)
	r.Unmet, r.Warnings = append(r.Unmet, result.Unmet...), append(r.Warnings, result.Warnings...)
	r.Kind, r.Origin, r.Size, r.Runs, r.Events = &result.Kind, &result.Origin, &result.Size, new(0), new(uint64(0))
	r.Conduct = new(verify.NotJudged)
	r.details = &details{
		Root: result.Root[:], Key: result.Key, Witnesses: result.Witnesses,
		Begin: result.Begin, End: result.End, Compact: result.Compact, Ignored: result.Ignored,
	}
	r.signature(result)
	switch result.Kind {
	case verify.KindCapsule:
		r.capsule(result)
	case verify.KindReceipt:
		r.receipt(result)
	default:
		r.Summary = "a checkpoint of " + output.Count(result.Size, "event")
		r.unproved("Anything about the events themselves: that takes a receipt or a capsule.")
	}
	r.custody(result)
	r.history(result)
}

func (r *Report) proved(format string, args ...any) {
	r.Checked = append(r.Checked, fmt.Sprintf(format, args...))
}

func (r *Report) unproved(format string, args ...any) {
	r.NotChecked = append(r.NotChecked, fmt.Sprintf(format, args...))
}

func (r *Report) receipt(result *verify.Result) {
	r.Receipt = &receipt{Index: result.Index}
	subject := "the given entry"
	if e := result.Event; e != nil {
		r.Receipt = &receipt{Index: e.Index, Run: &e.Run, Seq: &e.Seq, Type: e.Body.Type(), Envelope: &e.Hash}
		subject = fmt.Sprintf("event %d of run %d (%s)", e.Seq, e.Run, e.Body.Type())
		if e.Run != event.LedgerRun {
			*r.Events = 1
		}
	}
	r.Summary = "a receipt for " + subject
	r.proved("At index %d it holds %s.", result.Index, subject)
	r.unproved("The event's content, or that it belongs to its run's one history: that takes a capsule.")
}

func (r *Report) history(result *verify.Result) {
	if result.Extends != nil {
		r.Extends = result.Extends.Size
		r.proved("The log still begins with the %s of the earlier checkpoint.", output.Count(result.Extends.Size, "event"))
	}
	if result.Ignored > 0 {
		r.unproved("The meaning of %s that no rule reads, such as a custom event. One could tell of an effect.",
			output.Count(result.Ignored, "item"))
	}
	if t := result.Timestamp; t != nil {
		r.Timestamp = &stamp{t.NoLaterThan, t.Authority}
		// Cutting a fraction off would move the bound to before the stamp.
		r.proved("All of it was recorded no later than %s, on the clock of %s.", t.NoLaterThan.Add(time.Second-1).Format(time.RFC3339), t.Authority)
	}
	r.unproved("That the operator's clock was right: a jump forward looks like time that passed.")
	r.unproved("What the log has gained since this checkpoint.")
	if len(result.Witnesses) > 0 {
		r.proved("These witnesses vouch for this history: %s.", strings.Join(result.Witnesses, ", "))
	} else {
		r.unproved("That the key signed no other history: no witness vouches for this one.")
	}
}

// ExitCode returns the code with which docket-verify ends.
func (r *Report) ExitCode() int {
	switch r.Verdict {
	case verify.Verified:
		return 0
	case verify.Tampered:
		return 1
	case verify.Untrusted:
		return 3
	case verify.Incomplete:
		return 4
	case verify.Unlawful:
		return 5
	}
	return 2
}
