package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docket-ledger/docket/ledger/internal/store"
)

// Rebuild derives a closed ledger's tiles and indexes afresh from its log, and returns a check of the result.
// It refuses a log that is itself damaged, changes no event, and cannot make a store reach its guard.
// It needs no key, and room for a second copy of the store. A crash leaves the old store or the new.
func Rebuild(ctx context.Context, dir string, options Options) (Checked, error) {
	options = options.withDefaults()
	options.ReadOnly = true
	// The swap would replace the link, and leave the old store where no erasure reaches it.
	if target, err := os.Readlink(filepath.Join(dir, storeFolder)); err == nil {
		return Checked{}, fmt.Errorf("the store is a symbolic link to %s, and a rebuild needs it in the ledger's folder itself", target)
	}
	l, err := openLocal(dir, options)
	if err != nil {
		return Checked{}, err
	}
	// The folder stays locked when the store is closed for the swap.
	lock := l.locks[0]
	l.locks = nil
	var checked Checked
	if err = cmp.Or(l.stageCopy(ctx, dir, options), l.Close()); err == nil {
		checked, err = adoptCopy(ctx, dir, l.checkpoints.guard, options)
		if l.unfinishedInMirror() {
			checked.Unfinished = cmp.Or(checked.Unfinished, unfinishedFor(nil, errNeedsWriter))
		}
	}
	return checked, errors.Join(cmp.Or(err, tidy(options.fs, dir)), lock.Close())
}

func (l *local) stageCopy(ctx context.Context, dir string, options Options) error {
	before, err := l.audit(ctx)
	if err != nil {
		return err
	}
	if damage, found := before.logDamage(); found {
		return fmt.Errorf("the log itself cannot be rebuilt: %w", damage.Err)
	}
	if before.diverged {
		return before.Guard
	}
	return stage(options.fs, dir, l.store.Secret(), func(s *staging) error {
		for entry, err := range l.store.Range(0, before.Events, store.All(store.Everything)) {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if err := s.add(entry); err != nil {
				return err
			}
		}
		if err := s.remember(l.custody.ahead); err != nil {
			return err
		}
		// Without a mark, which damage may have taken, the next writer asks the mirror.
		if l.custody.finishing.mirrorMark.Load() > 0 {
			if err := s.MarkPurgedInMirror(l.mirror.purged.Load()); err != nil {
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
}

// adoptCopy checks the staged store, and puts it in the place of the old one.
func adoptCopy(ctx context.Context, dir string, g guard, options Options) (checked Checked, _ error) {
	err := inspectStaged(dir, g, options, func(staged *local) (err error) {
		staged.modules = modulesIn(options.fs, dir)
		if checked, err = staged.Check(ctx); err == nil && len(checked.Damage) > 0 {
			return fmt.Errorf("the log itself cannot be rebuilt: %w", checked.Err())
		}
		return err
	})
	if err != nil {
		return checked, err
	}
	// A crash between the two renames leaves the old store aside, and the next open puts it back.
	final := filepath.Join(dir, storeFolder)
	if err := renameDurably(options.fs, final, filepath.Join(dir, replacedFolder)); err != nil {
		return checked, err
	}
	return checked, renameDurably(options.fs, filepath.Join(dir, stagedFolder), final)
}
