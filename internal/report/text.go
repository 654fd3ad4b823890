package report

import (
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/verify"
)

// maxLedgerLines bounds run 0 in the text of verified evidence. The other reports have all of it.
const maxLedgerLines = 20

// Text returns the report as lines that are safe for a terminal. Its headline block ends before "Proved:".
func (r *Report) Text() string {
	page := r.Headline()
	if !r.Authentic {
		return page
	}
	page += section("Proved:", r.Checked) + section("Not proved:", r.NotChecked)
	page += section("The ledger's own events (run 0):", r.ledgerLines())
	if r.Verdict != verify.Verified {
		page += section("Runs (--html and --csv have their timelines):", lines(r.RunList, runLine))
	}
	return page
}

// Headline returns the start of Text: the verdict, the number of runs at each conduct, and what is amiss.
func (r *Report) Headline() string {
	page := output.Line(string(r.Verdict)+": "+r.Reason) + "\n"
	failed := r.Authentic && r.Verdict != verify.Verified
	if failed {
		page += output.Line("The evidence is authentic, and is reported in full: "+r.Summary) + "\n"
	}
	if r.Authentic && (failed || *r.Runs > 1 || r.OpenedBefore != nil || r.Erased > 0) {
		for _, counts := range r.Counts() {
			page += counts + "\n"
		}
	}
	return page + section("Breaches:", lines(r.Breaches, breachLine)) + section("Demands that are not met:", r.Unmet) +
		section("Warnings:", lines(r.Warnings, warningLine))
}

func section(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var page strings.Builder
	page.WriteString(title + "\n")
	for _, line := range lines {
		page.WriteString("  - " + output.Line(line) + "\n")
	}
	return page.String()
}

func lines[T any](items []T, line func(T) string) (all []string) {
	for _, item := range items {
		all = append(all, line(item))
	}
	return all
}

func breachLine(b verify.Breach) string {
	return fmt.Sprintf("run %d, event %d: %s", b.Run, b.Seq, b.Reason)
}

func warningLine(w verify.Warning) string { return string(w.Code) + ": " + w.Message }

func runLine(run Run) string {
	line := fmt.Sprintf("run %d", run.ID)
	if run.Name != "" {
		line += fmt.Sprintf(", %q", run.Name)
	}
	line += fmt.Sprintf(", %s: %s", output.Count(run.Events, "event"), run.Conduct)
	if remarks := run.Remarks(); remarks != "" {
		line += " (" + remarks + ")"
	}
	return line
}

// ledgerLines leaves out a creation, unless it is a succession: every ledger has one.
func (r *Report) ledgerLines() (all []string) {
	for _, e := range r.Ledger {
		if creation, creates := e.Body.(event.LedgerCreated); !creates || creation.Succeeds != nil {
			all = append(all, fmt.Sprintf("event %d, %s, %s: %s", e.Seq, Instant(e.Time), e.Label, e.Text))
		}
	}
	if earlier := len(all) - maxLedgerLines; earlier > 0 && r.Verdict == verify.Verified {
		return append([]string{"left out here, and in --json, --html and --csv: " + output.Count(earlier, "earlier event")}, all[earlier:]...)
	}
	return all
}
