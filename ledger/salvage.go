package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// planSalvage selects the runs that can still be proved whole. It goes by the log alone, since the index may be
// damaged too. A gap takes every run that is open there, as it may hide an event of theirs, unless the claim is compact.
func (x *export) planSalvage(ctx context.Context) error {
	due := map[uint64]uint64{} // the next number of each open run that is whole so far
	var seen uint64
	for entry, err := range x.entries(0, x.tree.Size, envelopes) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return err
		}
		if err != nil {
			if x.counts.LostEvents++; !x.claim.Compact {
				clear(due)
			}
			continue
		}
		if entry.Run == event.LedgerRun {
			continue
		}
		if entry.Run == entry.Index {
			due[entry.Run], seen = 0, seen+1
		}
		e, err := eventOf(entry)
		next, whole := due[entry.Run]
		switch delete(due, entry.Run); {
		case errors.Is(err, event.ErrUnsupported):
			return err
		case err != nil || !whole || e.Seq != next:
		case e.Head().Sealed:
			x.runs = append(x.runs, e.Run)
		default:
			due[e.Run] = next + 1
		}
	}
	if !x.claim.Compact {
		x.runs = slices.AppendSeq(x.runs, maps.Keys(due))
	}
	if slices.Sort(x.runs); len(x.runs) == 0 {
		return fmt.Errorf("a run that can be proved whole was %w", ErrNotFound)
	}
	x.begin, x.end, x.counts.LeftOut = x.runs[0], x.tree.Size, seen-uint64(len(x.runs))
	if x.ledger.Status().Fault != nil {
		x.counts.LostEvents += x.ledger.largestKnownSize() - x.tree.Size
	}
	return nil
}

// largestKnownSize returns how far the log is known to have reached, by whatever can be read.
func (l *local) largestKnownSize() uint64 {
	size := l.store.Size()
	guarded, _ := l.checkpoints.guard.read()
	_, kept, _ := l.store.CheckpointBelow(math.MaxUint64)
	for _, note := range [][]byte{guarded, kept} {
		if checkpoint, err := l.signedNote(note); err == nil {
			size = max(size, checkpoint.Size)
		}
	}
	return size
}

// entries goes on after damage, as [store.Store.Salvage] does. In a salvage, an envelope that the tree does not hold is lost too.
func (x *export) entries(begin, end uint64, detail func(*store.Entry) store.Detail) iter.Seq2[store.Entry, error] {
	all := x.ledger.store.Salvage(begin, end, detail)
	if !x.salvage {
		return all
	}
	return func(yield func(store.Entry, error) bool) {
		tiles := lastTile{TileReader: x.tree.Tiles}
		for entry, err := range all {
			if leaf, tileErr := hashIn(&tiles, 0, entry.Index); entry.Envelope != nil && tileErr == nil && leaf != hashLeaf(entry.Leaf()) {
				entry, err = store.Entry{Index: entry.Index}, damaged(entry, errNotInTree)
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

// runZero yields the envelopes of run 0. A ledger that is open for reading passes over those that are lost.
func (l *local) runZero() iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		next, failed := uint64(0), false
		for e, err := range l.Events(event.LedgerRun, Read{SkipPayloads: true}) {
			if failed = l.readOnly && errors.Is(err, ErrCorrupt); failed {
				break
			}
			if next = e.Index + 1; !yield(e, err) {
				return
			}
		}
		if !failed {
			return
		}
		for entry, err := range l.store.Salvage(next, l.store.Size(), envelopes) {
			if err == nil && entry.Run != event.LedgerRun {
				continue
			}
			var e event.Event
			if err == nil {
				e, err = eventOf(entry)
			}
			if !errors.Is(err, ErrCorrupt) && !yield(e, err) {
				return
			}
		}
	}
}
