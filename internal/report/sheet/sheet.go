// Package sheet writes an audit as one CSV table, in which recorded text stays text.
package sheet

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/report"
)

var columns = []string{
	"record", "run", "name", "seq", "time", "source_time", "type", "severity", "escalation", "events",
	"text", "strength", "delay_ms", "key", "payload_state", "payload", "payload_base64",
	"call", "tool", "outcome", "rule", "status", "approver", "counted",
}

// row holds cells by their column.
type row map[string]string

// byteOrderMark makes Excel read the file as UTF-8.
const byteOrderMark = "\ufeff"

// Write writes the verdict and what goes with it, then every run's conduct, its findings, and the events from run 0 on.
func Write(w io.Writer, a *audit.Audit) error {
	if _, err := io.WriteString(w, byteOrderMark); err != nil {
		return err
	}
	table := csv.NewWriter(w)
	table.UseCRLF = true
	_ = table.Write(columns) // Error tells of any failure
	add := func(r row) {
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = r[column]
		}
		_ = table.Write(cells)
	}
	addHeadline(add, a.Report)
	for _, line := range a.Report.Checked {
		add(row{"record": "proved", "text": text(line)})
	}
	for _, line := range a.Report.NotChecked {
		add(row{"record": "not_proved", "text": text(line)})
	}
	for _, run := range a.Runs {
		add(runRow(run))
	}
	for _, run := range a.Runs {
		for _, r := range slices.Concat(run.FindingRows(), run.GapRows(), run.MatchRows()) {
			add(findingRow(r))
		}
	}
	if a.Report.Authentic {
		addLedgerEvents(add, a.Report)
	}
	for _, run := range a.Runs {
		addEvents(add, run)
	}
	table.Flush()
	return table.Error()
}

func addHeadline(add func(row), r *report.Report) {
	add(row{"record": "verdict", "type": string(r.Verdict), "text": text(r.Reason)})
	for _, breach := range r.Breaches {
		add(row{"record": "breach", "run": fmt.Sprint(breach.Run), "seq": fmt.Sprint(breach.Seq), "text": text(breach.Reason)})
	}
	for _, demand := range r.Unmet {
		add(row{"record": "unmet", "text": text(demand)})
	}
	for _, warning := range r.Warnings {
		add(row{"record": "warning", "run": fmt.Sprint(warning.Run), "type": string(warning.Code), "text": text(warning.Message)})
	}
	for _, counts := range r.Counts() {
		add(row{"record": "conduct", "type": string(*r.Conduct), "text": text(counts)})
	}
}

func runRow(run audit.Run) row {
	cells := row{
		"record": "run", "run": fmt.Sprint(run.ID), "name": text(run.Name), "type": string(run.Conduct),
		"status": string(run.Phase), "text": text(run.Remarks),
	}
	if run.CorrectedBy != 0 {
		note := fmt.Sprintf("it was misread, and run %d corrects it", run.CorrectedBy)
		cells["status"], cells["text"] = "corrected", text(strings.TrimPrefix(run.Remarks+"; "+note, "; "))
	}
	return cells
}

func findingRow(r audit.Row) row {
	cells := row{"run": fmt.Sprint(r.Run), "name": text(r.Name), "time": instant(r.At), "events": text(r.Cited(" ")), "text": text(r.Message)}
	switch r.Rule {
	case audit.Match:
		cells["record"], cells["strength"], cells["delay_ms"] = string(r.Rule), fmt.Sprint(*r.Strength), fmt.Sprint(*r.DelayMS)
	case audit.NotEvaluated:
		cells["record"], cells["type"] = string(r.Rule), string(r.Unevaluated)
	default:
		cells["record"], cells["type"], cells["severity"], cells["escalation"] = "finding", string(r.Rule), string(r.Severity), string(r.Escalation)
	}
	return cells
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000000Z")
}
