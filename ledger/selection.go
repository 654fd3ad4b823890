package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

// Selection says what goes into a capsule. Give one of Runs, All, and an interval.
type Selection struct {
	Runs []uint64
	// All selects every run, and proves that none is missing.
	All bool
	// Begin and End select every run that opens at those log indexes, and prove that none is missing. End is exclusive.
	Begin, End uint64

	// Withhold leaves the payloads out.
	Withhold bool
	// Compact leaves other runs' leaves out. It takes sealed Runs, and cannot exclude a second version of them.
	Compact bool
	// From is an earlier checkpoint of this ledger. The capsule proves that it extends it.
	From []byte
}

func (s Selection) claim() (verify.Claim, error) {
	interval := s.Begin != 0 || s.End != 0
	switch {
	case len(s.Runs) > 0 && !s.All && !interval:
		return verify.Claim{Scope: verify.ScopeRuns, Compact: s.Compact}, nil
	case len(s.Runs) > 0 || s.All == interval:
		return verify.Claim{}, invalid("select either some runs, or all, or an interval")
	case s.Compact:
		return verify.Claim{}, invalid("a compact capsule cannot prove that no run is missing, so it takes named runs")
	case s.All:
		return verify.Claim{Scope: verify.ScopeAll}, nil
	}
	return verify.Claim{Scope: verify.ScopeRange, Begin: max(s.Begin, event.LedgerRun+1), End: s.End}, nil
}

func (l *local) Interval(since, until time.Time) (begin, end uint64, err error) {
	for run, err := range l.Runs() {
		if err != nil {
			return 0, 0, err
		}
		opening, err := l.Event(run, 0)
		if err != nil {
			return 0, 0, err
		}
		if opening.Time.Before(since) || !until.IsZero() && !opening.Time.Before(until) {
			continue
		}
		if end = run + 1; begin == 0 {
			begin = run
		}
	}
	if begin == 0 {
		return 0, 0, fmt.Errorf("a run opened in that time was %w", ErrNotFound)
	}
	return begin, end, nil
}

// plan is a selection worked out against one checkpoint.
type plan struct {
	claim verify.Claim
	runs  []uint64 // sorted, for ScopeRuns
	// The leaves from begin up to end are walked one by one.
	begin, end uint64
}

func (p *plan) exports(run uint64) bool {
	switch p.claim.Scope {
	case verify.ScopeAll:
		return true
	case verify.ScopeRange:
		return p.claim.Begin <= run && run < p.claim.End
	}
	_, found := slices.BinarySearch(p.runs, run)
	return found
}

func (l *local) plan(selection Selection, size uint64) (*plan, error) {
	claim, err := selection.claim()
	if err != nil {
		return nil, err
	}
	p := &plan{claim: claim, runs: slices.Compact(slices.Sorted(slices.Values(selection.Runs)))}
	if claim.Scope == verify.ScopeRuns {
		p.begin = p.runs[0]
		for _, run := range p.runs {
			if err := l.reach(p, run, size); err != nil {
				return nil, err
			}
		}
		return p, nil
	}
	if p.end = size; claim.Scope == verify.ScopeRange {
		p.claim.End = min(claim.End, size)
		p.begin, p.end = claim.Begin, p.claim.End
	}
	return p, l.reachInterval(p, size)
}

func (l *local) reachInterval(p *plan, size uint64) error {
	empty, end := true, p.end
	for run, err := range l.runsFrom(max(p.begin, event.LedgerRun+1)) {
		if err != nil {
			return err
		}
		if run >= end {
			break
		}
		if empty = false; p.end == size {
			break
		}
		if err := l.reach(p, run, size); err != nil {
			return err
		}
	}
	if empty {
		return fmt.Errorf("a run to export was %w", ErrNotFound)
	}
	return nil
}

// reach extends the walk to the run's seal, or to the checkpoint's end if it has none by then.
func (l *local) reach(p *plan, run, size uint64) error {
	if run == event.LedgerRun {
		return invalid("run 0 is the ledger's own, and is exported only with all runs")
	}
	last, err := l.lastEvent(run)
	switch {
	case err != nil:
		return err
	case run >= size:
		return fmt.Errorf("no checkpoint covers run %d", run)
	case last.Head().Sealed && last.Index < size:
		p.end = max(p.end, last.Index+1)
	case p.claim.Compact:
		return invalid("run %d is still open, and a compact capsule proves a run only up to its seal", run)
	default:
		p.end = size
	}
	return nil
}
