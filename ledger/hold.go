package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/docket-ledger/docket/event"
)

func (l *local) Hold(ctx context.Context, run uint64, reason string) error {
	return l.deciding(ctx, func() error {
		if run == event.LedgerRun {
			return invalid("run 0 is the ledger's own, and needs no hold: it is never erased")
		}
		if _, err := l.length(run); err != nil {
			return err
		}
		return l.record(because(ctx, event.Hold{Run: run}, reason))
	})
}

func (l *local) Release(ctx context.Context, run uint64, reason string) error {
	return l.deciding(ctx, func() error {
		if l.custody.isHeld(run) {
			return l.record(because(ctx, event.HoldReleased{Run: run}, reason))
		}
		for ancestor, err := range l.withAncestors(run) {
			if err != nil {
				return err
			}
			if l.custody.isHeld(ancestor) {
				return fmt.Errorf("run %d has no hold of its own, and continues run %d, which is %w", run, ancestor, ErrHeld)
			}
		}
		return fmt.Errorf("a hold on run %d was %w", run, ErrNotFound)
	})
}

func (l *local) Holds() []uint64 {
	l.custody.mu.Lock()
	defer l.custody.mu.Unlock()
	return slices.Sorted(maps.Keys(l.custody.holds))
}

func (c *custody) isHeld(run uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holds[run]
}
