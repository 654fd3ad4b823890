package ledger

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/docket-ledger/docket/event"
)

// recordRestore is the first thing that a restored ledger writes. A crash leaves the claim as it was, and
// the next open does the rest. Nobody can dispatch in between, since no open has returned.
func (l *local) recordRestore() error {
	if l.claim.Restored == 0 {
		return nil
	}
	if l.claim.InDoubt {
		l.restoring = true
		err := l.pauseOpenRuns()
		if l.restoring = false; err != nil {
			return err
		}
	}
	if l.custody.lastRestore < l.claim.Restored {
		if err := l.record(event.Draft{Body: event.LedgerRestored{Size: l.claim.Restored, InDoubt: l.claim.InDoubt}}); err != nil {
			return err
		}
	}
	if l.mirror != nil {
		l.mirror.opened = l.store.Size()
	}
	l.claim.Restored, l.claim.InDoubt = 0, false
	return l.saveClaim()
}

func (l *local) pauseOpenRuns() error {
	runs, err := l.openGovernedRuns()
	for i := 0; err == nil && i < len(runs); i++ {
		var last event.Event
		if last, err = l.lastEvent(runs[i]); err != nil || last.Index >= l.claim.Restored {
			continue
		}
		_, err = l.withRun(context.Background(), runs[i], func(c *Composer) (Appended, error) {
			if err := c.add(event.Draft{Body: event.RunRestored{}}, nil); err != nil {
				return Appended{}, err
			}
			return c.commit(context.Background(), nil)
		})
	}
	return err
}

func (l *local) openGovernedRuns() (runs []uint64, _ error) {
	for run, err := range l.Runs() {
		var first event.Event
		if err == nil {
			first, err = l.envelopeAt(run)
		}
		var head event.Head
		opening, _ := first.Body.(event.RunOpened)
		if err == nil && opening.Mode == event.Governed {
			head, err = l.Head(run)
		}
		if err != nil {
			return nil, err
		}
		if opening.Mode == event.Governed && !head.Sealed {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

// SettleRestore lets governed runs open again after a succession, or a restore that may have lost some: see
// [ErrUnsettled]. The reason says who has accounted for those, and can never be erased. Paused runs stay paused.
func SettleRestore(dir, reason string, options Options) error {
	if strings.TrimSpace(reason) == "" {
		return errors.New("settling a restore needs a reason")
	}
	options.ReadOnly = false
	l, err := Open(dir, options)
	if err != nil {
		return err
	}
	_, err = opSettle.write(context.Background(), l, reason)
	return cmp.Or(err, l.Close())
}

var opSettle = defineAct("settle", func(ctx context.Context, v visit, reason string) (none, error) {
	return none{}, v.deciding(ctx, func() error {
		if !v.custody.unsettled.Load() {
			return errors.New("no restore of this ledger is in doubt, and no succession")
		}
		return v.record(because(ctx, event.RestoreSettled{}, reason))
	})
})
