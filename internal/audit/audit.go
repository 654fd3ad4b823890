// Package audit joins a verdict with the findings of its runs: all that a report is made from.
package audit

import (
	"hash"
	"iter"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/internal/unread"
	"github.com/docket-ledger/docket/projections/findings"
	"github.com/docket-ledger/docket/verify"
)

// Basis says whose key a verdict rests on.
type Basis int

const (
	// TrustFile is evidence that was checked against the reader's own trust file.
	TrustFile Basis = iota
	// OwnKey is a ledger that was checked against the keys that it names itself.
	OwnKey
	// Unsigned is files that nobody signed.
	Unsigned
)

// Audit is one verdict, and the runs that it vouches for.
type Audit struct {
	Report *report.Report
	Basis  Basis
	// Sources name what was read, and Digest is the SHA-256 of a file of evidence that is authentic.
	Sources []string
	Digest  []byte
	Limits  findings.Thresholds
	// Runs is empty unless the evidence is authentic.
	Runs []Run
}

// Run is a run and what the rules say of it.
type Run struct {
	verify.Run
	findings.Result
	// Unparsed counts the parts of its source that could not be read, and that no rule saw.
	Unparsed uint64
	// Continues is the earlier run that it goes on from, or 0.
	Continues uint64

	// CorrectedBy is the run of the same audit that has its source anew, or 0. It then has no Result, and does not count.
	CorrectedBy uint64

	// Only [New] sets the next three. Remarks say why the conduct is what it is.
	Remarks  string
	Breaches []verify.Breach
	Calls    Calls

	// failures holds how each failed result begins.
	failures map[uint64]string
}

const excerptBytes = 200

// KeepAll is the Keep of the [verify.Options] whose result goes to [New].
func KeepAll(uint64) bool { return true }

// New audits what [verify.Evidence] returned.
func New(result *verify.Result, verdict error, limits findings.Thresholds) (*Audit, error) {
	a := &Audit{Report: report.New(result, verdict), Limits: limits}
	if result = report.Authentic(result, verdict); result == nil {
		return a, nil
	}
	names := approverNames{}
	for i, proved := range result.Runs {
		run, err := Judge(func(yield func(event.Event, error) bool) {
			for _, e := range proved.History {
				if !yield(e, nil) {
					return
				}
			}
		}, limits)
		if err != nil {
			return nil, err
		}
		run.Run, run.Remarks, run.Breaches = proved, a.Report.RunList[i].Remarks(), a.Report.BreachesIn(proved.ID)
		if len(proved.History) > 0 {
			run.Calls = follow(proved.History, names.of(proved.History[0]))
		}
		a.Runs = append(a.Runs, run)
	}
	a.markCorrected()
	return a, nil
}

func (a *Audit) markCorrected() {
	var corrections unread.Corrections
	sealed := map[uint64]bool{}
	for _, run := range a.Runs {
		if sealed[run.ID] = run.Sealed; len(run.History) > 0 {
			corrections.Add(run.History[0])
		}
	}
	for i, run := range a.Runs {
		if len(run.History) == 0 {
			continue
		}
		if by := corrections.Of(run.History[0], func(id uint64) bool { return sealed[id] }); by != 0 {
			a.Runs[i].CorrectedBy, a.Runs[i].Result = by, findings.Result{}
		}
	}
}

// Judge applies the rules to a run's events. Of the embedded [verify.Run] it sets only the ID and the Name.
func Judge(events iter.Seq2[event.Event, error], limits findings.Thresholds) (run Run, err error) {
	run.failures = map[uint64]string{}
	run.Result, err = findings.Of(func(yield func(event.Event, error) bool) {
		for e, err := range events {
			switch body := e.Body.(type) {
			case event.RunOpened:
				run.ID, run.Name, run.Continues = e.Run, e.Heading().Name, body.Continues
			case event.Unparsed:
				run.Unparsed++
			case event.ToolResult:
				if !body.Status.Succeeded() && e.Payload.State == event.Present {
					run.failures[e.Seq] = output.Clip(timeline.Said(e), excerptBytes)
				}
			}
			if !yield(e, err) {
				return
			}
		}
	}, limits)
	return run, err
}

// OfEvidence says that the audit is of a file of evidence, which digest has been given as it was read.
func (a *Audit) OfEvidence(path string, digest hash.Hash) {
	// Other evidence may not have been read to its end.
	if a.Sources = []string{path}; a.Report.Authentic {
		a.Digest = digest.Sum(nil)
	}
}

// OfLedger says that the audit is a ledger's check of itself.
func (a *Audit) OfLedger(dir string) {
	if a.Basis, a.Sources = OwnKey, []string{dir}; a.Report.Authentic {
		a.Report.NotChecked = append([]string{
			"That the key is the right one: the ledger was checked against its own trust file. An auditor runs docket-verify with theirs.",
		}, a.Report.NotChecked...)
	}
}

// OfFiles says that the audit is of files that were imported for it. It takes the
// verdict back, since the signature was made a moment ago by a key that is thrown away.
func (a *Audit) OfFiles(paths []string, skipped uint64) {
	if a.Basis, a.Sources = Unsigned, paths; a.Report.Verdict != verify.Verified {
		return
	}
	a.Report = &report.Report{Verdict: "unsigned", Reason: "the files were read as they are, and nobody vouches for them", NotChecked: []string{
		"That the files are genuine, unchanged or complete. A ledger shows that from the moment that docket import records them.",
		"That everything the agents did was recorded, or that the times in the files are right.",
		"Lawfulness: the runs were recorded as they happened, under no policy.",
	}}
	if skipped > 0 {
		a.Report.NotChecked = append(a.Report.NotChecked, "Anything about "+output.Count(skipped, "skipped file")+" that held no transcript.")
	}
}
