package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A check keeps this many findings, and the ids of this many runs that they touch.
const (
	maxDamage  = 100
	maxTouched = 10_000
)

// Checked is the result of a check. The ledger is sound if Err returns nil.
type Checked struct {
	// Events counts the whole log, and Signed the events under a checkpoint that the log agrees with.
	Events, Signed uint64
	// Runs leaves run 0 out. Erased counts payloads.
	Runs, Checkpoints, Erased uint64
	// Damage holds the first 100 findings: those in the log itself first, each kind in the order of the log.
	Damage []Damage
	// Touched lists in order the runs that the damage affects, up to 10,000.
	Touched []uint64
	// Guard is why the store does not match its guard, if it does not.
	Guard error
	// Mirrored counts the events in the mirror, and Mirror is what is wrong with that. [Options.Offline] leaves it unread.
	Mirrored uint64
	Mirror   error
	// Clock says that the log's time is ahead of the clock, so that no call is dispatched: see [Status].
	Clock error
	// Unfinished is as in [Status].
	Unfinished error
	// Modules names the sandbox's modules in the ledger's folder that do not have their hash.
	Modules error
}

// Damage is one finding of a check.
type Damage struct {
	// Index and Count are the stretch of the log that it affects. Count is 0 if that is not known.
	Index, Count uint64
	// Derived says that the log can still be read whole, so that [Rebuild] mends it. What is wrong is then an index,
	// a tile, a kept checkpoint, or a bit that its checksum corrects.
	Derived bool
	Err     error
}

// Err returns the first thing that is wrong: [ErrCorrupt], [ErrGuard], the mirror's error, [ErrUnfinished], the clock's, or a module's.
func (c Checked) Err() error {
	if len(c.Damage) > 0 {
		return c.Damage[0].Err
	}
	return cmp.Or(c.Guard, c.Mirror, c.Unfinished, c.Clock, c.Modules)
}

// logDamage returns the first finding that no rebuild can mend.
func (c Checked) logDamage() (Damage, bool) {
	if len(c.Damage) == 0 || c.Damage[0].Derived {
		return Damage{}, false
	}
	return c.Damage[0], true
}

func (l *local) Check(ctx context.Context) (Checked, error) {
	a, err := l.audit(ctx)
	if err != nil {
		return Checked{}, err
	}
	if err := l.custody.erasing.take(ctx); err != nil {
		return Checked{}, err
	}
	defer l.custody.erasing.release()
	a.Unfinished = l.unfinished()
	if a.Modules, err = l.modules.each(ctx, func([]byte) error { return nil }); err != nil {
		return Checked{}, err
	}
	if l.mirror != nil && !l.visitorOf(ctx).offline && len(a.Damage) == 0 {
		a.Mirrored, a.Mirror = l.checkMirror(ctx)
	}
	if behind := l.clockBehind(); behind > 0 && l.succeeded == nil {
		until := l.now().Add(behind).UTC().Format(time.RFC3339)
		a.Clock = fmt.Errorf("the clock is %v behind the ledger's time, and no call is dispatched until it reads %s", behind.Round(time.Second), until)
	}
	return a.Checked, ctx.Err()
}

func (l *local) audit(ctx context.Context) (*audit, error) {
	if err := l.custody.erasing.take(ctx); err != nil {
		return nil, err
	}
	defer l.custody.erasing.release()
	a := newAudit(l)
	for _, pass := range []func(context.Context) error{a.walkLog, a.walkRuns} {
		if err := pass(ctx); err != nil {
			return nil, err
		}
	}
	if l.isClosed() {
		return nil, ErrClosed
	}
	a.Damage = slices.Concat(a.log, a.derived)
	a.Damage = a.Damage[:min(len(a.Damage), maxDamage)]
	a.Touched = slices.Sorted(maps.Keys(a.touched))
	return a, nil
}

// findings gathers damage in bounded space.
type findings struct {
	log, derived []Damage
	touched      map[uint64]bool
}

func (f *findings) add(d Damage) {
	if d.Err == nil {
		return
	}
	if !errors.Is(d.Err, ErrCorrupt) {
		d.Err = fmt.Errorf("%w: %w", ErrCorrupt, d.Err)
	}
	list := &f.log
	if d.Derived {
		list = &f.derived
	}
	// One damaged block is many events in a row.
	if last := len(*list) - 1; last >= 0 && d.Count > 0 && (*list)[last].Count > 0 && (*list)[last].Index+(*list)[last].Count == d.Index {
		(*list)[last].Count += d.Count
		return
	}
	*list = append(*list, d)
	slices.SortStableFunc(*list, func(a, b Damage) int { return cmp.Compare(a.Index, b.Index) })
	*list = (*list)[:min(len(*list), maxDamage)]
}

func (f *findings) touch(run uint64) {
	if len(f.touched) < maxTouched {
		f.touched[run] = true
	}
}
