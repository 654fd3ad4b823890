package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/verify"
)

// Exported describes a capsule. The counts leave run 0 out.
type Exported struct {
	Runs, Events uint64
	// Size is that of the capsule's checkpoint.
	Size uint64
	// A salvage counts the runs that it found opened and cannot prove, the events that it cannot read or prove,
	// and the payloads of its runs that it had to withhold.
	LeftOut, LostEvents, LostPayloads uint64
}

func (l *local) Export(ctx context.Context, w io.Writer, selection Selection) (Exported, error) {
	checkpoint, err := l.vouched(ctx, l.provable(ctx))
	if err != nil {
		return Exported{}, err
	}
	x := &export{ledger: l, tree: l.treeAt(checkpoint), withhold: selection.Withhold, counts: Exported{Size: checkpoint.Size}}
	x.notes = selection.Notes
	if x.plan, err = l.plan(selection, checkpoint.Size); err != nil {
		return Exported{}, err
	}
	if x.salvage = selection.Salvage; x.salvage {
		if err := x.planSalvage(ctx); err != nil {
			return Exported{}, err
		}
	}
	if selection.From != nil {
		from, err := l.ownCheckpoint(selection.From)
		if err != nil {
			return Exported{}, invalid("the earlier checkpoint %w", err)
		}
		if from.Size > checkpoint.Size {
			return Exported{}, invalid("the earlier checkpoint covers %d events, and this ledger's latest only %d", from.Size, checkpoint.Size)
		}
		x.stop = from.Size
	}
	if err := x.findLedgerEvents(); err != nil {
		return Exported{}, err
	}
	x.capsule = verify.NewCapsuleWriter(w, x.claim, checkpoint.note)
	if err := x.walk(ctx); err != nil {
		return Exported{}, err
	}
	if x.frontier.Head() != checkpoint.Head {
		return Exported{}, fmt.Errorf("%w: its events do not lead to the signed root", ErrCorrupt)
	}
	return x.counts, x.capsule.Close()
}

// export is the writing of one capsule.
type export struct {
	*plan
	ledger   *local
	tree     merkle.Tree
	capsule  *verify.CapsuleWriter
	withhold bool
	notes    bool
	salvage  bool
	// stop is an index that no skip may pass over, so that the verifier sees the root at that size.
	stop uint64
	// companions are the events of run 0 that are not written yet. Every capsule has all that can be read.
	companions []event.Event

	// open has the next number of each exported run that is open, and gap the last damage that was skipped.
	open map[uint64]uint64
	gap  error

	frontier merkle.Frontier
	counts   Exported
}

func (x *export) findLedgerEvents() error {
	if x.claim.Scope == verify.ScopeAll {
		return nil
	}
	events := x.ledger.runZero()
	if x.notes {
		events = x.ledger.Events(event.LedgerRun, Read{})
	}
	for e, err := range events {
		if err != nil {
			return fmt.Errorf("reading run 0: %w", err)
		}
		if e.Index >= x.tree.Size {
			break
		}
		if due := uint64(len(x.companions)); e.Seq != due && x.ledger.custody.rules.Load() > 1 {
			return fmt.Errorf("%w: event %d of run 0 is lost, and no capsule verifies without it", ErrCorrupt, due)
		}
		x.companions = append(x.companions, e)
	}
	return nil
}

func (x *export) detail(entry *store.Entry) store.Detail {
	// Run 0's payloads are reasons, which stay with the operator unless they are asked for.
	if x.withhold || entry.Run == event.LedgerRun && !x.notes || !x.exports(entry.Run) {
		return store.EnvelopeOnly
	}
	return store.Everything
}

func (x *export) walk(ctx context.Context) error {
	x.open = map[uint64]uint64{}
	for entry, err := range x.entries(x.begin, x.end, x.detail) {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			err = x.entry(entry)
		case !errors.Is(err, ErrCorrupt):
		case entry.Envelope == nil && x.maySkip(entry.Index):
			x.gap, err = err, nil
		case entry.Envelope != nil && x.salvage:
			err = x.entryWithoutPayload(entry)
		}
		if err != nil {
			return err
		}
	}
	if x.gap != nil && x.claim.Compact && len(x.open) > 0 {
		return x.gap
	}
	return x.advance(x.tree.Size)
}

// maySkip reports whether the capsule's claim holds without a lost event, as far as that can be told there.
func (x *export) maySkip(index uint64) bool {
	return x.claim.Scope == verify.ScopeRuns && !x.exports(index) && (len(x.open) == 0 || x.claim.Compact)
}

func (x *export) entryWithoutPayload(entry store.Entry) error {
	entry.Private = store.Private{State: event.Withheld}
	if e, _ := event.Decode(entry.Envelope); e.Payload.State != event.Absent {
		x.counts.LostPayloads++
	}
	return x.entry(entry)
}

func (x *export) entry(entry store.Entry) error {
	exported := x.exports(entry.Run)
	isCompanion := entry.Run == event.LedgerRun && x.claim.Scope != verify.ScopeAll
	if isCompanion || !exported && x.claim.Compact {
		return nil
	}
	if err := x.advance(entry.Index); err != nil {
		return err
	}
	if !exported {
		leaf := entry.Leaf()
		x.frontier.Append(hashLeaf(leaf))
		return x.capsule.Leaf(leaf)
	}
	e, err := eventOf(entry)
	switch {
	case x.salvage && errors.Is(err, ErrCorrupt) && entry.State != event.Withheld:
		return x.entryWithoutPayload(entry)
	case err != nil:
		return err
	case x.claim.Scope != verify.ScopeRuns:
	case x.gap != nil && e.Seq != x.open[e.Run]:
		return x.gap
	case e.Head().Sealed:
		delete(x.open, e.Run)
	default:
		x.open[e.Run] = e.Seq + 1
	}
	return x.event(e)
}

func (x *export) event(e event.Event) error {
	if e.Run != event.LedgerRun {
		if x.counts.Events++; e.Seq == 0 {
			x.counts.Runs++
		}
	}
	// An erasure that the checkpoint does not cover cannot be proved.
	if e.Payload.State == event.Erased && !x.ledger.custody.records(e.Run, e.Seq, x.tree.Size) {
		e.Payload.State = event.Withheld
	}
	x.frontier.Append(hashLeaf(e.Leaf()))
	return x.capsule.Event(e)
}

// advance brings the capsule up to an index, showing only the companions on the way.
func (x *export) advance(index uint64) error {
	for len(x.companions) > 0 && x.companions[0].Index < index {
		companion := x.companions[0]
		x.companions = x.companions[1:]
		if err := x.skip(companion.Index); err != nil {
			return err
		}
		if err := x.event(companion); err != nil {
			return err
		}
	}
	return x.skip(index)
}

func (x *export) skip(index uint64) error {
	for begin := x.frontier.Size(); begin < index; begin = x.frontier.Size() {
		end := index
		if begin < x.stop && x.stop < end {
			end = x.stop
		}
		proof, err := x.tree.ProveRange(begin, end)
		if err != nil {
			return err
		}
		if err := cmp.Or(x.frontier.AppendRange(end, proof), x.capsule.Skip(end, proof)); err != nil {
			return err
		}
	}
	return nil
}
