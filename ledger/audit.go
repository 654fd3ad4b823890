package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
)

// audit is one check. It walks the log for hashes and labels, and then each run for its chain and its
// index, so that it keeps nothing for each run.
type audit struct {
	Checked
	findings
	ledger *local
	stored merkle.Tree

	// edge and frontier are the tree that the entries give.
	edge     merkle.Edge
	frontier merkle.Frontier
	tile     []merkle.Hash // the stored tile that the walk is in, or nil if it cannot be read
	// disputed are entries that differ from their tile. The next checkpoint says which is right.
	disputed []dispute

	guarded, kept *signedCheckpoint // those that the walk has yet to reach
	// agreed is the largest checkpoint that the entries agree with, and cited the largest that the ledger signed.
	agreed, cited *signedCheckpoint
	diverged      bool

	indexed, labels uint64 // the size that the stored indexes cover, and the labels below it
	ahead           map[uint64][]placedErasure
}

type dispute struct {
	index, run uint64
	err        error
}

func newAudit(l *local) *audit {
	a := &audit{ledger: l, findings: findings{touched: map[uint64]bool{}}, ahead: map[uint64][]placedErasure{}}
	for _, x := range l.custody.ahead {
		a.ahead[x.Run] = append(a.ahead[x.Run], x.placedErasure)
	}
	// These two are read before the size, which only grows.
	indexed, err := l.store.Indexed()
	a.add(Damage{Derived: true, Err: err})
	a.Guard = a.readGuard()
	a.stored = l.store.Tree()
	a.Events, a.indexed = a.stored.Size, min(indexed, a.stored.Size)
	if a.guarded != nil && a.guarded.Size > a.Events {
		a.Guard = l.checkpoints.guard.mismatch(errAhead(a.guarded.Size, a.Events))
	}
	a.nextKept(0)
	return a
}

func (a *audit) readGuard() error {
	l, g := a.ledger, a.ledger.checkpoints.guard
	note, err := g.read()
	switch {
	case err != nil:
		return g.mismatch(fmt.Errorf("cannot be read: %w", err))
	case note == nil:
		return g.mismatch(errors.New("is missing"))
	}
	if a.guarded, err = l.signedNote(note); err != nil {
		return g.mismatch(err)
	}
	a.cited = a.guarded
	_, _, err = g.readErasures(l.store)
	return cmp.Or(err, l.custody.behind)
}

// nextKept finds the first of the store's checkpoints above size that bears the ledger's signature.
func (a *audit) nextKept(size uint64) {
	for a.kept = nil; a.kept == nil; {
		next, note, err := a.ledger.store.CheckpointAbove(size)
		if a.add(Damage{Index: size, Derived: true, Err: err}); err != nil || note == nil || next <= size {
			return
		}
		checkpoint, err := a.ledger.signedNote(note)
		if size = next; err == nil && checkpoint.Size != size {
			err = fmt.Errorf("covers %d", checkpoint.Size)
		}
		if err != nil {
			a.add(Damage{Index: size, Derived: true, Err: fmt.Errorf("the kept checkpoint of %d events %w", size, err)})
			continue
		}
		if a.kept = checkpoint; a.cited == nil || a.cited.Size < size {
			a.cited = checkpoint
		}
	}
}

func (a *audit) walkLog(ctx context.Context) error {
	s := a.ledger.store
	for entry, err := range s.Salvage(0, a.Events, store.All(store.Everything)) {
		if err == nil {
			err = a.checkEntry(entry)
		} else {
			err = fmt.Errorf("at log index %d: %w", entry.Index, err)
		}
		if errors.Is(err, ErrClosed) || errors.Is(err, event.ErrUnsupported) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if a.add(Damage{Index: entry.Index, Count: 1, Err: err}); err != nil && entry.Envelope != nil {
			a.touch(entry.Run)
		}
		a.checkTree(entry)
		a.checkCheckpoints()
	}
	a.settleDisputes(false)
	if a.kept != nil && a.kept.Size > s.Size() {
		a.add(Damage{Index: a.Events, Count: a.kept.Size - a.Events, Err: fmt.Errorf("its own checkpoint %w", errAhead(a.kept.Size, a.Events))})
	}
	if err := s.CheckTables(ctx); err != nil {
		return err
	}
	if damage := s.Damage(); damage != nil {
		a.add(Damage{Index: a.Events, Derived: !s.Lost() && len(a.log) == 0, Err: damage})
	} else if len(a.log)+len(a.derived) == 0 {
		a.add(Damage{Derived: true, Err: a.checkStoredLabels()})
	}
	return nil
}

// checkEntry returns what is wrong with the entry itself, and notes what is wrong with the index of its labels.
func (a *audit) checkEntry(entry store.Entry) error {
	l := a.ledger
	e, err := eventOf(entry)
	if err != nil {
		return err
	}
	if e.Payload.State == event.Erased {
		a.Erased++
		listed := slices.ContainsFunc(a.ahead[e.Run], func(x placedErasure) bool { return x.covers(e.Run, e.Seq) })
		if !listed && !l.custody.records(e.Run, e.Seq, a.Events) {
			return damaged(entry, errors.New("its payload is gone, and no erasure of it is recorded"))
		}
	} else if e.Payload.State == event.Present && l.custody.records(e.Run, e.Seq, a.Events) {
		return damaged(entry, errors.New("its erasure is recorded, and its payload is still there"))
	}
	if opening, opens := e.Body.(event.RunOpened); opens && opening.Ledger != l.id {
		return damaged(entry, errors.New("it opens a run of another ledger"))
	}
	if name := e.Heading().Name; name != "" && !slices.Contains(entry.Labels, l.store.Label(labelName, 0, name)) {
		return damaged(entry, errors.New("it lacks the label of its name"))
	}
	for _, label := range entry.Labels {
		if entry.Index < a.indexed {
			a.labels++
		}
		if index, found, err := l.store.FindIn(entry.Scope(label), label); !found || index != entry.Index {
			cause := cmp.Or(err, errors.New("the index has lost its name, tag or key"))
			a.add(Damage{Index: entry.Index, Count: 1, Derived: true, Err: damaged(entry, cause)})
			a.touch(entry.Run)
			break
		}
	}
	return nil
}

func (a *audit) checkStoredLabels() error {
	count, err := a.ledger.store.CountLabels(a.indexed)
	// What is hidden is still in the index.
	if err == nil && count != a.labels && !a.ledger.store.Hiding() {
		return fmt.Errorf("the index has %d names, tags and keys, and the log %d", count, a.labels)
	}
	return err
}

// checkTree adds the entry's leaf to the tree, and compares the stored tiles with what that gives.
func (a *audit) checkTree(entry store.Entry) {
	position := entry.Index % merkle.TileWidth
	if position == 0 {
		var err error
		a.tile, err = a.stored.Tiles.ReadTile(merkle.TileID{Index: entry.Index / merkle.TileWidth})
		a.add(Damage{Index: entry.Index, Count: merkle.TileWidth, Derived: true, Err: err})
	}
	leaf := hashLeaf(entry.Leaf())
	switch {
	case a.tile == nil:
	case entry.Envelope == nil:
		leaf = a.tile[position] // so that the rest can still be checked
	case leaf != a.tile[position] && len(a.disputed) < maxTouched:
		a.disputed = append(a.disputed, dispute{entry.Index, entry.Run, damaged(entry, errNotInTree)})
	}
	a.frontier.Append(leaf)
	var filled []merkle.Tile
	a.edge, filled = a.edge.Append(leaf)
	for _, tile := range filled {
		if tile.ID.Level == 0 || len(a.log)+len(a.disputed) > 0 {
			continue
		}
		if stored, err := a.stored.Tiles.ReadTile(tile.ID); !slices.Equal(stored, tile.Hashes) {
			width := uint64(merkle.TileWidth) << (8 * tile.ID.Level)
			cause := cmp.Or(err, fmt.Errorf("tile %d of level %d is not that of its events", tile.ID.Index, tile.ID.Level))
			a.add(Damage{Index: tile.ID.Index * width, Count: width, Derived: true, Err: cause})
		}
	}
}

func (a *audit) checkCheckpoints() {
	size := a.frontier.Size()
	if a.kept != nil && a.kept.Size == size {
		if !a.reach(a.kept) && len(a.log) == 0 {
			cause := fmt.Errorf("its own checkpoint %w", errOtherHistory(size))
			a.add(Damage{Index: a.Signed, Count: size - a.Signed, Err: cause})
		}
		a.nextKept(size)
	}
	if a.guarded != nil && a.guarded.Size == size && !a.reach(a.guarded) {
		a.diverged, a.Guard = true, a.ledger.checkpoints.guard.mismatch(errOtherHistory(size))
	}
}

// reach reports whether the entries so far are what a checkpoint signs.
func (a *audit) reach(checkpoint *signedCheckpoint) bool {
	agrees := checkpoint.Head == a.frontier.Head()
	a.Checkpoints++
	if a.settleDisputes(agrees); agrees {
		a.agreed, a.Signed = checkpoint, checkpoint.Size
	}
	return agrees
}

func (a *audit) settleDisputes(forEntries bool) {
	for _, d := range a.disputed {
		a.add(Damage{Index: d.index, Count: 1, Derived: forEntries, Err: d.err})
		a.touch(d.run)
	}
	a.disputed = nil
}

// undamagedBelow counts the events below an index that no finding in the log touches. Where the findings
// do not tell, it counts none.
func (a *audit) undamagedBelow(limit uint64) (count uint64) {
	var next uint64
	for i, d := range a.log {
		count += max(min(d.Index, limit), next) - next
		if next = max(next, min(d.Index+d.Count, limit)); d.Count == 0 || i == maxDamage-1 {
			return count
		}
	}
	return count + limit - next
}

// walkRuns follows each run through the index. If those are as many events as the log has, the index misses none.
func (a *audit) walkRuns(ctx context.Context) error {
	var events uint64
	for run, err := range a.ledger.runsFrom(event.LedgerRun) {
		if a.add(Damage{Derived: true, Err: err}); err != nil || run >= a.Events {
			break
		}
		if run != event.LedgerRun {
			a.Runs++
		}
		count, err := a.walkRun(ctx, run)
		if events += count; ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			a.touch(run)
		}
		// Damage to the log shows here a second time.
		if len(a.log) == 0 {
			a.add(Damage{Index: run, Derived: true, Err: err})
		}
	}
	if len(a.log)+len(a.derived) == 0 && events != a.Events {
		a.add(Damage{Derived: true, Err: fmt.Errorf("the index of runs has %d events, and the log %d", events, a.Events)})
	}
	return nil
}

func (a *audit) walkRun(ctx context.Context, run uint64) (uint64, error) {
	length, err := a.ledger.length(run)
	if err != nil {
		return 0, err
	}
	var head event.Head
	for entry, err := range a.ledger.store.Run(run, 0, length, envelopes) {
		if err := cmp.Or(err, ctx.Err()); err != nil || entry.Index >= a.Events {
			return head.Events, err
		}
		if slices.ContainsFunc(a.log, func(d Damage) bool { return d.Index <= entry.Index && entry.Index < d.Index+d.Count }) {
			a.touch(run)
		}
		if entry.Run != run || entry.Seq != head.Events {
			return head.Events, damaged(entry, fmt.Errorf("the index gives it as event %d of run %d", head.Events, run))
		}
		e, err := eventOf(entry)
		if err != nil {
			return head.Events, err
		}
		if err := damaged(entry, head.Follow(e)); err != nil {
			if len(a.log) == 0 {
				a.add(Damage{Index: entry.Index, Count: 1, Err: err})
			}
			return head.Events, err
		}
		head = e.Head()
	}
	return head.Events, nil
}
