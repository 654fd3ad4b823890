package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
)

// BackedUp describes a backup.
type BackedUp struct {
	// Events counts the whole log, and Signed the events under the backup's checkpoint.
	Events, Signed uint64
	// Fault is the ledger's, as in [Status], or says that another process leaves events unsigned. With one, the backup may lack events.
	Fault error
	// Modules counts the sandbox's modules in the backup. DamagedModules names those that were left out.
	Modules        uint64
	DamagedModules error
}

func (l *local) Backup(ctx context.Context, w io.Writer) (BackedUp, error) {
	if err := l.custody.erasing.take(ctx); err != nil {
		return BackedUp{}, err
	}
	defer l.custody.erasing.release()
	size := l.store.Size()
	// A ledger that cannot sign is the one that most needs a backup. The result says what is unsigned.
	_, _ = l.cover(ctx, size)
	checkpoint := l.checkpoints.latest.Load()
	if checkpoint == nil {
		return BackedUp{}, cmp.Or(l.Status().Fault, errors.New("no checkpoint covers any of the log"))
	}
	result, err := l.backup(ctx, w, checkpoint, max(size, checkpoint.Size))
	result.Fault = l.Status().Fault
	return result, err
}

func backupLive(ctx context.Context, dir string, w io.Writer, options Options) (result BackedUp, _ error) {
	config, err := readConfig(options.fs, dir)
	if err != nil {
		return result, err
	}
	// The guard is read first, so that the copy has all that it covers. Only that much is known to be durable.
	g := guard{fs: options.fs, dir: config.guardFolder(dir)}
	note, err := g.read()
	if err != nil || note == nil {
		return result, g.mismatch(cmp.Or(err, errors.New("is missing")))
	}
	s, err := store.OpenLive(ctx, options.fs, filepath.Join(dir, storeFolder))
	if err != nil {
		return result, err
	}
	err = inspect(s, g, options, func(l *local) error {
		if err := options.checkOrigin(dir, l.origin); err != nil {
			return err
		}
		checkpoint, err := l.ownCheckpoint(note)
		if err != nil {
			return g.mismatch(err)
		}
		l.modules = modulesIn(options.fs, dir)
		result, err = l.backup(ctx, w, checkpoint, checkpoint.Size)
		if unsigned := l.store.Size() - checkpoint.Size; err == nil && unsigned > 0 && !g.movesOn(ctx, note) {
			result.Fault = fmt.Errorf("the process that holds the ledger has not signed its last %d events, and the backup ends before them", unsigned)
		}
		return err
	})
	return result, err
}

// movesOn reports whether the guard gets a later checkpoint in the time that a writer has for one, and as much again.
func (g guard) movesOn(ctx context.Context, from []byte) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for {
		if note, _ := g.read(); note != nil && !bytes.Equal(note, from) {
			return true
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return false
		}
	}
}

func (l *local) backup(ctx context.Context, w io.Writer, checkpoint *signedCheckpoint, size uint64) (BackedUp, error) {
	if l.store.Secret() == nil {
		return BackedUp{}, l.store.Damage()
	}
	later, err := l.withOpenings(slices.DeleteFunc(l.custody.allErasures(), func(x placedErasure) bool { return x.index < size }))
	if err != nil {
		return BackedUp{}, err
	}
	kept, err := l.modules.List()
	if err != nil {
		return BackedUp{}, err
	}
	header := store.Header{Secret: l.store.Secret(), Checkpoint: checkpoint.note, Entries: size, Modules: len(kept) > 0}
	header.Erasures = formatErasures(l.store, append(later, l.custody.ahead...))
	out := store.NewBackupWriter(w, header)
	tiles := provenTiles{tree: l.store.Tree()}
	var frontier merkle.Frontier
	for entry, err := range l.store.Range(0, size, store.All(store.Everything)) {
		var e event.Event
		if err = cmp.Or(err, ctx.Err()); err == nil {
			e, err = eventOf(entry)
		}
		if err == nil {
			err = cmp.Or(damaged(entry, tiles.checkLeaf(e)), out.Add(entry))
		}
		if err != nil {
			return BackedUp{}, err
		}
		if frontier.Append(hashLeaf(e.Leaf())); frontier.Size() == checkpoint.Size && frontier.Head() != checkpoint.Head {
			return BackedUp{}, fmt.Errorf("%w: its events do not lead to the signed root", ErrCorrupt)
		}
	}
	result := BackedUp{Events: size, Signed: checkpoint.Size}
	if header.Modules {
		result.DamagedModules, err = l.modules.each(ctx, func(wasm []byte) error {
			result.Modules++
			return out.AddModule(wasm)
		})
		if err != nil {
			return BackedUp{}, err
		}
	}
	return result, out.Close()
}
