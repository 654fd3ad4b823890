package report

import (
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/verify"
)

// LedgerEvent is an event of run 0.
type LedgerEvent struct {
	Seq   uint64     `json:"seq"`
	Index uint64     `json:"index"`
	Time  time.Time  `json:"time"`
	Type  string     `json:"type"`
	Body  event.Body `json:"attributes"`
	// Label and Text are its words in a timeline.
	Label string `json:"-"`
	Text  string `json:"-"`
}

func (r *Report) ledger(result *verify.Result) {
	for _, e := range result.Ledger {
		label, text, _ := timeline.Words(event.Event{Body: e.Body}, "")
		r.Ledger = append(r.Ledger, LedgerEvent{e.Seq, e.Index, e.Time, e.Body.Type(), e.Body, label, text})
	}
	if r.WholeLedger = &result.WholeLedger; result.WholeLedger {
		r.proved("The ledger's own events (run 0) are all here, and with them every restore, hold and erasure on record.")
	} else {
		r.unproved("That the ledger's own events (run 0) are all here. Others could add a restore, a legal hold, " +
			"a retention period, an erasure or a change of key, and so a warning or a breach.")
	}
	if r.Restored() {
		r.unproved("Anything that was recorded after the copy from which the ledger was restored. The log no longer holds it.")
	}
}

// LacksLedgerEvents reports whether a capsule may lack events of run 0.
func (r *Report) LacksLedgerEvents() bool { return r.WholeLedger != nil && !*r.WholeLedger }

// Restored reports whether the ledger is known to have been restored, and so to have lost whatever came after its copy.
func (r *Report) Restored() bool {
	return slices.ContainsFunc(r.Warnings, func(w verify.Warning) bool { return w.Code == verify.WarnRestored })
}

// Instant returns a time as the reports' sentences give it.
func Instant(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
