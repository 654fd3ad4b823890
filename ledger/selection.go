package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

// Selection says what goes into a capsule. Give one of Runs, All, Salvage, and an interval.
type Selection struct {
	Runs []uint64
	// All selects every run, and proves that none is missing.
	All bool
	// Begin and End select a period: every run that is open at any of those log indexes. End is exclusive.
	Begin, End uint64
	// Salvage selects every run that a damaged store can still prove whole, and withholds payloads that are lost.
	// The capsule claims those runs only.
	Salvage bool

	// Withhold leaves the payloads out.
	Withhold bool
	// Notes discloses the payloads of run 0, which say who made each hold, erasure and the like, and why.
	Notes bool
	// Compact leaves other runs' leaves out. It takes sealed Runs, and cannot exclude a second version of them.
	Compact bool
	// From is an earlier checkpoint of this ledger. The capsule proves that it extends it.
	From []byte
}

func (s Selection) claim() (verify.Claim, error) {
	interval := s.Begin != 0 || s.End != 0
	switch {
	case s.Notes && s.Withhold:
		return verify.Claim{}, invalid("a capsule cannot both withhold all payloads and disclose the notes of run 0")
	case s.Salvage && (len(s.Runs) > 0 || s.All || interval):
		return verify.Claim{}, invalid("a salvage selects the runs by itself")
	case s.Salvage || len(s.Runs) > 0 && !s.All && !interval:
		return verify.Claim{Scope: verify.ScopeRuns, Compact: s.Compact}, nil
	case len(s.Runs) > 0 || s.All == interval:
		return verify.Claim{}, invalid("select either some runs, or all, or an interval")
	case s.Compact:
		return verify.Claim{}, invalid("a compact capsule cannot prove that no run is missing, so it takes named runs")
	case s.All:
		return verify.Claim{Scope: verify.ScopeAll}, nil
	}
	return verify.Claim{Scope: verify.ScopePeriod, Begin: max(s.Begin, event.LedgerRun+1), End: s.End}, nil
}

// Interval places each bound at the first event that is not before it, so that consecutive intervals abut.
func (l *local) Interval(since, until time.Time) (begin, end uint64, _ error) {
	for e, err := range l.Log(Read{From: event.LedgerRun + 1, SkipPayloads: true}) {
		if err != nil {
			return 0, 0, err
		}
		if !until.IsZero() && !e.Time.Before(until) {
			break
		}
		if end = e.Index + 1; begin == 0 && !e.Time.Before(since) {
			begin = e.Index
		}
		if begin != 0 && until.IsZero() {
			return begin, l.store.Size(), nil
		}
	}
	if begin == 0 {
		return 0, 0, fmt.Errorf("an event in that time was %w", ErrNotFound)
	}
	return begin, end, nil
}

// plan is a selection worked out against one checkpoint.
type plan struct {
	claim verify.Claim
	runs  []uint64 // sorted; those that the claim's indexes do not select
	// The leaves from begin up to end are walked one by one.
	begin, end uint64
}

func (p *plan) exports(run uint64) bool {
	_, listed := slices.BinarySearch(p.runs, run)
	return listed || p.claim.Scope == verify.ScopeAll || p.claim.Begin <= run && run < p.claim.End
}

func (l *local) plan(selection Selection, size uint64) (*plan, error) {
	claim, err := selection.claim()
	if err != nil {
		return nil, err
	}
	p := &plan{claim: claim, runs: selection.Runs}
	if selection.Salvage {
		return p, nil
	}
	switch claim.Scope {
	case verify.ScopeAll:
		p.end = size
		return p, l.checkAnyRun(size)
	case verify.ScopePeriod:
		p.claim.End = min(claim.End, size)
		if err := l.planPeriod(p, size); err != nil {
			return nil, err
		}
	default:
		p.begin = size
	}
	p.runs = slices.Compact(slices.Sorted(slices.Values(p.runs)))
	for _, run := range p.runs {
		if err := l.reach(p, run, size); err != nil {
			return nil, err
		}
		p.begin = min(p.begin, run)
	}
	return p, nil
}

var errNoRun = fmt.Errorf("a run to export was %w", ErrNotFound)

func (l *local) checkAnyRun(size uint64) error {
	for run, err := range l.runsFrom(event.LedgerRun + 1) {
		if err != nil || run < size {
			return err
		}
		break
	}
	return errNoRun
}

// planPeriod reaches the runs that open in the period, and lists the earlier ones that it needs.
func (l *local) planPeriod(p *plan, size uint64) error {
	if p.begin, p.end = p.claim.Begin, p.claim.End; p.begin >= p.end {
		return errNoRun
	}
	opened := false
	for run, err := range l.runsFrom(event.LedgerRun + 1) {
		if err != nil {
			return err
		}
		if run >= p.claim.End {
			break
		}
		if run < p.claim.Begin {
			err = l.listIfOpen(p, run)
		} else if opened, err = true, l.reach(p, run, size); err == nil {
			err = l.listParentIfLate(p, run)
		}
		if err != nil {
			return err
		}
	}
	if !opened && len(p.runs) == 0 {
		return errNoRun
	}
	return nil
}

func (l *local) listIfOpen(p *plan, run uint64) error {
	last, err := l.lastEvent(run)
	if err == nil && (!last.Head().Sealed || last.Index >= p.claim.Begin) {
		p.runs = append(p.runs, run)
	}
	return err
}

// listParentIfLate brings along the governed run that an observed one continues, without which a late result cannot be judged.
func (l *local) listParentIfLate(p *plan, run uint64) error {
	first, err := l.envelopeAt(run)
	opening, _ := first.Body.(event.RunOpened)
	if err != nil || opening.Mode != event.Observed || opening.Continues == 0 || opening.Continues >= p.claim.Begin {
		return err
	}
	first, err = l.envelopeAt(opening.Continues)
	if parent, _ := first.Body.(event.RunOpened); parent.Mode == event.Governed {
		p.runs = append(p.runs, opening.Continues)
	}
	return err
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
