package forge

import (
	"bytes"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

// Show is how much a capsule shows of one log index.
type Show int

// The ways to show an index.
const (
	Skipped Show = iota
	LeafOnly
	Withheld
	Erased
	Whole
)

// Capsule is the plan of a capsule. The methods of Log make honest ones, which a case may then change.
type Capsule struct {
	Claim      verify.Claim
	Checkpoint []byte
	Events     []event.Event
	Shows      []Show // by index
	// Stop is an index that no skip passes over, so that the root at that size is seen.
	Stop uint64
}

// All plans the capsule of the whole log.
func (l *Log) All() *Capsule {
	return l.plan(verify.Claim{Scope: verify.ScopeAll}, 0, l.Size(), func(uint64) bool { return true })
}

// Range plans the capsule of the runs that open from begin up to end.
func (l *Log) Range(begin, end uint64) *Capsule {
	claim := verify.Claim{Scope: verify.ScopeRange, Begin: begin, End: end}
	return l.plan(claim, begin, end, func(run uint64) bool { return begin <= run && run < end })
}

// Period plans the capsule that claims the indexes from begin up to end, with these runs.
func (l *Log) Period(begin, end uint64, ids ...uint64) *Capsule {
	claim := verify.Claim{Scope: verify.ScopePeriod, Begin: begin, End: end}
	return l.plan(claim, min(begin, slices.Min(ids)), end, func(run uint64) bool { return slices.Contains(ids, run) })
}

// Runs plans the capsule of some runs.
func (l *Log) Runs(ids ...uint64) *Capsule {
	return l.plan(verify.Claim{Scope: verify.ScopeRuns}, slices.Min(ids), 0, func(run uint64) bool { return slices.Contains(ids, run) })
}

// Compact plans the capsule of some runs without the leaves of the others.
func (l *Log) Compact(ids ...uint64) *Capsule {
	c := l.Runs(ids...).replace(LeafOnly, Skipped)
	c.Claim.Compact = true
	return c
}

func (l *Log) plan(claim verify.Claim, begin, end uint64, exports func(run uint64) bool) *Capsule {
	ends := map[uint64]uint64{}
	for _, e := range slices.Backward(l.Events) {
		if ends[e.Run] == 0 {
			ends[e.Run] = l.Size()
		}
		if e.Head().Sealed {
			ends[e.Run] = e.Index + 1
		}
	}
	for run, after := range ends {
		if exports(run) {
			end = max(end, after)
		}
	}
	c := &Capsule{Claim: claim, Checkpoint: l.Checkpoint(), Events: slices.Clone(l.Events), Shows: make([]Show, l.Size())}
	for i, e := range l.Events {
		erasure, erases := e.Body.(event.Erasure)
		_, rotates := e.Body.(event.KeyRotated)
		switch {
		case i == 0 || rotates || erases && exports(erasure.Run) || e.Run == event.LedgerRun && l.Rules >= 2:
			c.Shows[i] = Withheld
		case e.Index < begin || e.Index >= end:
		case exports(e.Run):
			c.Shows[i] = Whole
		default:
			c.Shows[i] = LeafOnly
		}
	}
	return c
}

func (c *Capsule) replace(old, show Show) *Capsule {
	for i := range c.Shows {
		if c.Shows[i] == old {
			c.Shows[i] = show
		}
	}
	return c
}

// Withhold leaves every payload out.
func (c *Capsule) Withhold() *Capsule { return c.replace(Whole, Withheld) }

// Set changes how some indexes are shown.
func (c *Capsule) Set(show Show, indexes ...uint64) *Capsule {
	for _, index := range indexes {
		c.Shows[index] = show
	}
	return c
}

// With makes any other change to the plan.
func (c *Capsule) With(change func(*Capsule)) *Capsule {
	change(c)
	return c
}

// Bytes writes the capsule.
func (c *Capsule) Bytes() []byte {
	var file bytes.Buffer
	tree, w := treeOf(c.Events), verify.NewCapsuleWriter(&file, c.Claim, c.Checkpoint)
	for next := uint64(0); next < tree.Size; {
		index, e := next, c.Events[next]
		next++
		switch c.Shows[index] {
		case Skipped:
			for next < tree.Size && c.Shows[next] == Skipped && next != c.Stop {
				next++
			}
			check(w.Skip(next, Must(tree.ProveRange(index, next))))
			continue
		case LeafOnly:
			check(w.Leaf(e.Leaf()))
			continue
		case Withheld:
			e.Payload.State = event.Withheld
		case Erased:
			e.Payload.State = event.Erased
		}
		check(w.Event(e))
	}
	check(w.Close())
	return file.Bytes()
}
