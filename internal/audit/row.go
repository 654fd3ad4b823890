package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/projections/findings"
)

// The rows that are no findings have these in place of a rule.
const (
	Match        findings.Rule = "match"
	NotEvaluated findings.Rule = "not_evaluated"
)

// Row is a finding, a match or a gap, in the one shape that scripts and spreadsheets get.
type Row struct {
	Run  uint64 `json:"run"`
	Name string `json:"name"`
	findings.Finding
	// Unevaluated is the rule that a row of NotEvaluated is about.
	Unevaluated findings.Rule `json:"unevaluated,omitempty"`
	Strength    *float64      `json:"strength,omitempty"`
	DelayMS     *int64        `json:"delay_ms,omitempty"`
}

// reachesBack are the rules that would be silent if they saw the run that this one continues.
var reachesBack = []findings.Rule{findings.ResultWithoutCall, findings.OrphanCommand, findings.UnexpectedAction}

// FindingRows returns a row for each finding.
func (r Run) FindingRows() (rows []Row) {
	for _, f := range r.Findings {
		// Whoever audits files has no ledger in which to look the events up.
		if last := f.Events[len(f.Events)-1]; f.Rule == findings.DegenerateLoop && r.failures[last] != "" {
			f.Message += fmt.Sprintf("; event %d says %q", last, r.failures[last])
		}
		if r.Continues != 0 && slices.Contains(reachesBack, f.Rule) {
			f.Message += fmt.Sprintf("; run %d, which this one continues, may explain it", r.Continues)
		}
		rows = append(rows, Row{Run: r.ID, Name: r.Name, Finding: f})
	}
	return rows
}

// MatchRows returns a row for each action that an intent explains.
func (r Run) MatchRows() (rows []Row) {
	for _, m := range r.Matches {
		message := fmt.Sprintf("%s %q was announced: strength %.2f, after %s ms", strings.ReplaceAll(string(m.Kind), "_", " "), m.Target, m.Strength, output.Number(m.DelayMS))
		if m.Failed {
			message += "; it failed"
		}
		row := r.note(Match, message, m.At, m.Intent, m.Action)
		row.Strength, row.DelayMS = &m.Strength, &m.DelayMS
		rows = append(rows, row)
	}
	return rows
}

// GapRows returns a row for each rule that was not evaluated.
func (r Run) GapRows() (rows []Row) {
	for _, gap := range r.NotEvaluated {
		message := fmt.Sprintf("%s was not evaluated for %s: a payload that it needs is withheld, erased or unreadable", gap.Rule, output.Count(gap.Missing, "event"))
		if gap.Unread == gap.Missing {
			message = fmt.Sprintf("%s was not evaluated in full: %s of the source may hold calls or results that were not read", gap.Rule, output.Count(gap.Unread, "part"))
		}
		row := r.note(NotEvaluated, message, gap.At, gap.First)
		row.Unevaluated = gap.Rule
		rows = append(rows, row)
	}
	return rows
}

func (r Run) note(rule findings.Rule, message string, at time.Time, events ...uint64) Row {
	return Row{Run: r.ID, Name: r.Name, Finding: findings.Finding{
		Rule: rule, Severity: findings.Info, Escalation: findings.Notice, Message: message, At: at, Events: events,
	}}
}

// Cited returns the numbers of the row's events, parted by sep.
func (r Row) Cited(sep string) string {
	numbers := make([]string, len(r.Events))
	for i, seq := range r.Events {
		numbers[i] = fmt.Sprint(seq)
	}
	return strings.Join(numbers, sep)
}
