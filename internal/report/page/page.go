// Package page writes an audit as one self-contained, printable HTML page. It has
// no script, and its content security policy lets it load and run nothing.
//
// page.html is the whole. parts.html has the templates "findings", "rulings",
// "picture" and "events", which the console uses too, through [Parts].
package page

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report"
	"github.com/docket-ledger/docket/projections/findings"
)

// Limits that keep a page usable. It says what it leaves out, and the CSV has every row.
const (
	maxFindings = 2000
	maxEvents   = 5000 // of one run, beside those that a finding, a ruling or a breach points to
	maxPayload  = 1 << 20
	// maxOpenRuns is how many runs a page can have and still show each unfolded.
	maxOpenRuns = 5
)

//go:embed *.html
var sources embed.FS

//go:embed style.css
var style string

var templates = sync.OnceValues(func() (*template.Template, error) {
	parts, err := Parts(Links{
		Run:   func(run uint64) string { return fmt.Sprintf("#run-%d", run) },
		Event: func(run, seq uint64) string { return fmt.Sprintf("#e%d-%d", run, seq) },
	})
	if err != nil {
		return nil, err
	}
	return parts.ParseFS(sources, "page.html")
})

type view struct {
	*audit.Audit
	Style   template.CSS
	Policy  string
	Version string
	Verdict verdict
	Summary audit.Summary
	Events  int

	ByRule []ruleCount
	// Findings are the worst first, and Unlisted counts those past the limit.
	Findings []finding
	Unlisted int
	Gaps     []ruleCount
	Requests []*request
	// Rulings counts those that are proved to be signed.
	Rulings  int
	Ledger   []ledgerRow
	Shown    []*run
	Unfolded bool
}

// ledgerRow is an event of run 0.
type ledgerRow struct {
	report.LedgerEvent
	Breaches []string
}

func ledgerRows(a *audit.Audit) (rows []ledgerRow) {
	if !a.Report.Authentic {
		return nil
	}
	breaches := reasonsByEvent(a.Report.BreachesIn(event.LedgerRun))
	for _, e := range a.Report.Ledger {
		rows = append(rows, ledgerRow{e, breaches[e.Seq]})
	}
	return rows
}

type ruleCount struct {
	Rule        findings.Rule
	Count, Runs int
}

// Meaning says in plain words what the rule looks for.
func (c ruleCount) Meaning() string { return meanings[c.Rule] }

// Write writes the page. The same audit always gives the same bytes.
func Write(w io.Writer, a *audit.Audit) error {
	parsed, err := templates()
	if err != nil {
		return err
	}
	v := &view{
		Audit: a, Style: template.CSS(style), Version: output.Version(), Verdict: verdictOf(a), Unfolded: len(a.Runs) <= maxOpenRuns,
		Policy: Policy(style) + "; form-action 'none'", Ledger: ledgerRows(a),
	}
	found, gaps := counter{}, counter{}
	for _, r := range a.Runs {
		shown := newRun(r, a.Basis)
		for _, ruled := range r.Calls.Rulings {
			if ruled.Signed {
				v.Rulings++
			}
		}
		v.Summary.Add(r)
		v.Events += len(r.History)
		v.Shown, v.Findings = append(v.Shown, shown), append(v.Findings, shown.findings()...)
		v.Requests = append(v.Requests, requestsOf(shown)...)
		found.add(shown.Rows, func(row audit.Row) findings.Rule { return row.Rule })
		gaps.add(shown.Gaps, func(row audit.Row) findings.Rule { return row.Unevaluated })
	}
	slices.SortStableFunc(v.Findings, func(a, b finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	v.Unlisted = max(len(v.Findings)-maxFindings, 0)
	v.Findings, v.ByRule, v.Gaps = v.Findings[:len(v.Findings)-v.Unlisted], found.worstFirst(), gaps.worstFirst()
	return parsed.ExecuteTemplate(w, "page.html", v)
}

type counter map[findings.Rule]ruleCount

// add counts the rows of one run.
func (c counter) add(rows []audit.Row, ruleOf func(audit.Row) findings.Rule) {
	inRun := map[findings.Rule]int{}
	for _, row := range rows {
		inRun[ruleOf(row)]++
	}
	for rule, n := range inRun {
		c[rule] = ruleCount{rule, c[rule].Count + n, c[rule].Runs + 1}
	}
}

func (c counter) worstFirst() []ruleCount {
	return slices.SortedFunc(maps.Values(c), func(a, b ruleCount) int {
		return cmp.Or(b.Rule.Severity().Rank()-a.Rule.Severity().Rank(), b.Count-a.Count, cmp.Compare(a.Rule, b.Rule))
	})
}
