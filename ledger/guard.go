package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/verify"
)

// guard is a folder outside the store that holds the last checkpoint released.
// A store that has lost events cannot reach it, and so never signs a second history.
type guard struct {
	fs  vfs.FS
	dir string
}

func (g guard) path() string { return filepath.Join(g.dir, "checkpoint") }

// read returns nil if the guard holds no checkpoint.
func (g guard) read() ([]byte, error) {
	note, err := readSmallFile(g.fs, g.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return note, err
}

func (g guard) write(note []byte) error {
	if err := replaceFile(g.fs, g.path(), note); err != nil {
		return fmt.Errorf("writing the guard: %w", err)
	}
	return nil
}

// claimGuard makes this ledger the guard's one writer, if the store matches it.
func (l *Ledger) claimGuard(g guard) error {
	// The first check keeps a refusal from creating folders where a volume should be mounted.
	if err := l.matchGuard(g); err != nil {
		return err
	}
	if err := makeFolder(g.fs, g.dir); err != nil {
		return err
	}
	lock, err := lockFolder(g.fs, g.dir)
	if err != nil {
		return err
	}
	l.locks = append(l.locks, lock)
	l.checkpoints.guard, l.checkpoints.turn = g, make(chan struct{}, 1)
	return l.matchGuard(g)
}

// renewGuard makes the guard hold the latest checkpoint before that is released
// again. The guard may be an older copy, or its last write may never have been synced.
func (l *Ledger) renewGuard() error {
	if latest := l.checkpoints.latest.Load(); latest != nil {
		return l.checkpoints.guard.write(latest.note)
	}
	return l.signAndKeep()
}

func (l *Ledger) matchGuard(g guard) error {
	if err := l.loadCheckpoints(g); err != nil {
		return err
	}
	if fault := l.checkpoints.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// loadCheckpoints finds the latest checkpoint that the store agrees with, and notes any mismatch with the guard.
func (l *Ledger) loadCheckpoints(g guard) error {
	kept, err := l.store.LastCheckpoint()
	if err != nil {
		return err
	}
	if kept != nil {
		checkpoint, err := l.ownCheckpoint(kept)
		if err != nil {
			return fmt.Errorf("%w: its own last checkpoint %w", ErrCorrupt, err)
		}
		l.checkpoints.latest.Store(checkpoint)
		l.checkpoints.kept = checkpoint.Size
	}
	guarded, err := g.read()
	var checkpoint *signedCheckpoint
	switch {
	case err != nil:
		err = fmt.Errorf("cannot be read: %w", err)
	case guarded != nil:
		checkpoint, err = l.ownCheckpoint(guarded)
	case kept != nil || l.store.Size() > 1:
		err = errors.New("is missing")
	}
	if err != nil {
		l.checkpoints.fault.Store(new(fmt.Errorf("%w: the checkpoint in %s %w", ErrGuard, g.dir, err)))
	} else if checkpoint != nil && checkpoint.Size >= l.checkpoints.kept {
		l.checkpoints.latest.Store(checkpoint)
	}
	return nil
}

// ownCheckpoint checks that this ledger signed note, and that its log still begins with what was signed.
// The error continues a sentence about the checkpoint.
func (l *Ledger) ownCheckpoint(note []byte) (*signedCheckpoint, error) {
	checkpoint, err := verify.OpenCheckpoint(note, l.trust)
	if err != nil {
		return nil, fmt.Errorf("is damaged or another ledger's (%w)", err)
	}
	tree := l.store.Tree()
	if checkpoint.Size > tree.Size {
		return nil, fmt.Errorf("covers %d events, and the store has only %d", checkpoint.Size, tree.Size)
	}
	tree.Size = checkpoint.Size
	head, err := tree.Head()
	if err != nil {
		return nil, fmt.Errorf("cannot be compared with the log: %w", err)
	}
	if head != checkpoint.Head {
		return nil, fmt.Errorf("is of another history than the store's first %d events", checkpoint.Size)
	}
	return &signedCheckpoint{Checkpoint: checkpoint, note: note}, nil
}
