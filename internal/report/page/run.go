package page

import (
	"encoding/base64"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/projections/findings"
	"github.com/docket-ledger/docket/verify"
)

// How much of an event's words a row shows. The payload below has the rest.
const (
	speechBytes = 1500
	dataBytes   = 400
)

type run struct {
	audit.Run
	Rows, Gaps []audit.Row
	Worst      findings.Severity
	Picture    picture
	// Sourced says that it is shown by the times of its source. A run that the rules judge never is: nothing proves those.
	Sourced bool
	// Unsigned says that the ledger's times are only those at which this report was made.
	Unsigned bool

	// notes are the findings and matches that cite each event.
	notes map[uint64][]audit.Row
	// breaches are the reasons of those at each event.
	breaches map[uint64][]string
}

func reasonsByEvent(breaches []verify.Breach) map[uint64][]string {
	reasons := map[uint64][]string{}
	for _, breach := range breaches {
		reasons[breach.Seq] = append(reasons[breach.Seq], breach.Reason)
	}
	return reasons
}

func newRun(judged audit.Run, basis audit.Basis) *run {
	r := &run{Run: judged, Unsigned: basis == audit.Unsigned, Rows: judged.FindingRows(), Gaps: judged.GapRows(), notes: map[uint64][]audit.Row{}}
	for _, row := range r.Rows {
		if row.Severity.Rank() > r.Worst.Rank() {
			r.Worst = row.Severity
		}
		for _, seq := range row.Events {
			// A seal is cited by every step and call that it leaves open.
			if !slices.ContainsFunc(r.notes[seq], func(other audit.Row) bool { return other.Rule == row.Rule }) {
				r.notes[seq] = append(r.notes[seq], row)
			}
		}
	}
	for _, row := range judged.MatchRows() {
		r.notes[row.Events[1]] = append(r.notes[row.Events[1]], row)
	}
	r.breaches = reasonsByEvent(judged.Breaches)
	r.Sourced = r.Mode != event.Governed && r.LateResultOf == 0 &&
		slices.ContainsFunc(r.History, func(e event.Event) bool { return !e.SourceTime.IsZero() })
	r.Picture = draw(r)
	return r
}

type finding struct {
	audit.Row
	When string
}

func (r *run) findings() (all []finding) {
	for _, row := range r.Rows {
		f := finding{row, row.At.UTC().Format(time.DateTime) + " UTC"}
		switch {
		case r.Sourced:
		case r.Unsigned:
			f.When = ""
		default:
			f.When = "recorded " + f.When
		}
		all = append(all, f)
	}
	return all
}

// severityAt returns that of the worst finding that cites an event, if any does.
func (r *run) severityAt(seq uint64) (worst findings.Severity) {
	for _, row := range r.notes[seq] {
		if row.Rule != audit.Match && row.Severity.Rank() > worst.Rank() {
			worst = row.Severity
		}
	}
	return worst
}

type eventRow struct {
	event.Event
	Label, Text string
	IsProse     bool
	// Clock is empty where it would repeat the row above, and so is Day.
	Day, Clock string
	Severity   findings.Severity
	Notes      []audit.Row
	Breaches   []string
	// Skipped counts the events before it that are not listed.
	Skipped int
}

// Listing returns the rows of the run's events. They are made one run at a time, as they are large.
func (r *run) Listing() (rows []eventRow) {
	pointedTo := map[uint64]bool{}
	for _, ruled := range r.Calls.Rulings {
		pointedTo[ruled.Seq], pointedTo[ruled.Call] = true, true
	}
	var day, clock string
	skipped := 0
	for i, e := range r.History {
		row := eventRow{Event: e, Severity: r.severityAt(e.Seq), Notes: r.notes[e.Seq], Breaches: r.breaches[e.Seq], Skipped: skipped}
		isNeeded := i < maxEvents || i == len(r.History)-1 || pointedTo[e.Seq] || row.Breaches != nil
		if !isNeeded && (row.Severity == "" || len(rows) >= 2*maxEvents) {
			skipped++
			continue
		}
		label, text, isForReading := timeline.Brief(e, r.Mode)
		limit := dataBytes
		if isForReading {
			limit = speechBytes
		}
		_, isCall := e.Body.(event.ToolCall)
		row.Label, row.Text, row.IsProse, skipped = label, output.Clip(text, limit), isForReading && !isCall, 0
		if at, known := r.timeOf(e); known {
			row.Day, row.Clock = changed(&day, at.Format(time.DateOnly)), changed(&clock, at.Format(time.TimeOnly))
		} else {
			row.Clock = changed(&clock, "not given")
		}
		rows = append(rows, row)
	}
	return rows
}

// timeOf keeps to one clock in an observed run, since the ledger's may only tell when it was imported.
func (r *run) timeOf(e event.Event) (_ time.Time, known bool) {
	if r.Sourced && !e.SourceTime.IsZero() {
		return e.SourceTime, true
	}
	return e.Time, !r.Sourced && !r.Unsigned
}

func changed(last *string, now string) string {
	if *last == now {
		return ""
	}
	*last = now
	return now
}

// IsText reports whether the payload is UTF-8.
func (e eventRow) IsText() bool { return utf8.Valid(e.Payload.Bytes) }

// Content returns the payload as it is, or in base64 if it is no text.
func (e eventRow) Content() string {
	if e.IsText() {
		return output.Clip(string(e.Payload.Bytes), maxPayload)
	}
	return output.Clip(base64.StdEncoding.EncodeToString(e.Payload.Bytes), maxPayload)
}
