package report

import (
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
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
	// By and Reason are the operator's word, and are empty unless the capsule discloses them.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Label and Text are its words in a timeline.
	Label string `json:"-"`
	Text  string `json:"-"`
}

func (r *Report) ledger(result *verify.Result) {
	withheld := 0
	for _, e := range result.Ledger {
		label, text := timeline.LedgerWords(e.Body, e.Note)
		r.Ledger = append(r.Ledger, LedgerEvent{
			Seq: e.Seq, Index: e.Index, Time: e.Time, Type: e.Body.Type(), Body: e.Body,
			By: e.Note.By, Reason: e.Note.Reason, Label: label, Text: text,
		})
		if e.Withheld {
			withheld++
		}
	}
	if withheld > 0 {
		r.unproved("Who made %s of the ledger's own events, and why. A capsule from docket export --notes says that.", output.Number(withheld))
	}
	if slices.ContainsFunc(r.Ledger, func(e LedgerEvent) bool { return e.By != "" }) {
		r.unproved("That those whom the ledger's own events name are who acted: that is the operator's word.")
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
