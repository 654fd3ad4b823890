package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/docket-ledger/docket/ledger/internal/store"
)

// Rebuild derives a closed ledger's tiles and indexes afresh from its log, and returns a check of the result.
// It refuses a log that is itself damaged, changes no event, and cannot make a store reach its guard.
// It needs no key, and room for a second copy of the store. A crash leaves the old store or the new.
func Rebuild(ctx context.Context, dir string, options Options) (Checked, error) {
	options = options.withDefaults()
	options.ReadOnly = true
	l, err := Open(dir, options)
	if err != nil {
		return Checked{}, err
	}
	// The folder stays locked when the store is closed for the swap.
	lock := l.locks[0]
	l.locks = nil
	checked, err := l.stageCopy(ctx, dir, options)
	if err = cmp.Or(err, l.Close()); err == nil {
		final := filepath.Join(dir, storeFolder)
		if err = renameDurably(options.fs, final, filepath.Join(dir, replacedFolder)); err == nil {
			err = renameDurably(options.fs, filepath.Join(dir, stagedFolder), final)
		}
	}
	return checked, errors.Join(cmp.Or(err, tidy(options.fs, dir)), lock.Close())
}

func (l *Ledger) stageCopy(ctx context.Context, dir string, options Options) (checked Checked, _ error) {
	before, err := l.audit(ctx)
	if err != nil {
		return checked, err
	}
	if damage, found := before.logDamage(); found {
		return checked, fmt.Errorf("the log itself cannot be rebuilt: %w", damage.Err)
	}
	if before.diverged {
		return checked, before.Guard
	}
	err = stage(options.fs, dir, l.store.Secret(), func(s *staging) error {
		for entry, err := range l.store.Range(0, before.Events, store.All(store.Everything)) {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if err := s.add(entry); err != nil {
				return err
			}
		}
		if l.store.Interrupted {
			s.KeepInterrupted()
		}
		if before.agreed == nil {
			return nil
		}
		return s.PutCheckpoint(before.agreed.Size, before.agreed.note)
	})
	if err != nil {
		return checked, err
	}
	err = inspectStaged(dir, l.checkpoints.guard, options, func(staged *Ledger) (err error) {
		if checked, err = staged.Check(ctx); err == nil && len(checked.Damage) > 0 {
			return fmt.Errorf("the log itself cannot be rebuilt: %w", checked.Err())
		}
		return err
	})
	return checked, err
}
