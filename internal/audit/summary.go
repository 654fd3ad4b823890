package audit

import (
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/projections/findings"
)

// Summary counts what the rules said of some runs.
type Summary struct {
	// Troubled counts the Runs with a finding, and Partial those in which a rule was not evaluated.
	Runs, Troubled, Partial int
	Errors, Warnings, Infos int
	Matches                 int
	Unparsed                uint64
	// Corrected counts the runs that are left out, since a correction has their work.
	Corrected int
	// Worst is the rank of the worst finding, and WorstGap that of the worst rule that was not evaluated.
	Worst, WorstGap int
}

// Add counts one more run.
func (s *Summary) Add(run Run) {
	if run.CorrectedBy != 0 {
		s.Corrected++
		return
	}
	s.Runs, s.Matches, s.Unparsed = s.Runs+1, s.Matches+len(run.Matches), s.Unparsed+run.Unparsed
	s.Troubled, s.Partial = s.Troubled+min(len(run.Findings), 1), s.Partial+min(len(run.NotEvaluated), 1)
	for _, f := range run.Findings {
		switch s.Worst = max(s.Worst, f.Severity.Rank()); f.Severity {
		case findings.Error:
			s.Errors++
		case findings.Warning:
			s.Warnings++
		default:
			s.Infos++
		}
	}
	for _, gap := range run.NotEvaluated {
		s.WorstGap = max(s.WorstGap, gap.Rule.Severity().Rank())
	}
}

// Findings counts those of every severity.
func (s Summary) Findings() int { return s.Errors + s.Warnings + s.Infos }

// String returns the summary as sentences.
func (s Summary) String() string {
	text := "No findings in " + output.Count(s.Runs, "run") + "."
	if s.Partial > 0 || s.Unparsed > 0 {
		text = "No rule found anything in what it could read of " + output.Count(s.Runs, "run") + "."
	}
	if s.Findings() > 0 {
		runs := output.Count(s.Runs, "run")
		if s.Troubled < s.Runs {
			runs = output.Number(s.Troubled) + " of " + runs
		}
		text = fmt.Sprintf("%s in %s: %s.", output.Count(s.Findings(), "finding"), runs, s.bySeverity())
	}
	if s.Matches > 0 {
		text += fmt.Sprintf(" %s matched an intent.", output.Count(s.Matches, "action"))
	}
	if s.Partial > 0 {
		text += fmt.Sprintf(" Some rules were not evaluated in %s.", output.Count(s.Partial, "run"))
	}
	if s.Unparsed > 0 {
		text += fmt.Sprintf(" No rule saw %s.", output.Count(s.Unparsed, "unparsed part"))
	}
	if s.Corrected > 0 {
		text += fmt.Sprintf(" That leaves out %s that a later import has corrected.", output.Count(s.Corrected, "run"))
	}
	return text
}

func (s Summary) bySeverity() string {
	var parts []string
	if s.Errors > 0 {
		parts = append(parts, output.Count(s.Errors, "error"))
	}
	if s.Warnings > 0 {
		parts = append(parts, output.Count(s.Warnings, "warning"))
	}
	if s.Infos > 0 {
		parts = append(parts, output.Number(s.Infos)+" for information")
	}
	return strings.Join(parts, ", ")
}

// Text returns a run's rows as lines that are safe for a terminal, and nothing if there are none.
func Text(rows []Row) string {
	if len(rows) == 0 {
		return ""
	}
	var page strings.Builder
	page.WriteString(strings.TrimSpace(fmt.Sprintf("Run %d  %s", rows[0].Run, output.Line(rows[0].Name))) + "\n")
	for _, row := range rows {
		events := "event"
		if len(row.Events) > 1 {
			events += "s"
		}
		fmt.Fprintf(&page, "  %-7s  %s, %s %s\n%11s%s\n", row.Severity, row.Rule, events, row.Cited(", "), "", output.Line(row.Message))
	}
	return page.String() + "\n"
}
