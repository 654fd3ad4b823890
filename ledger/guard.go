package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/verify"
)

// maxKeptTried bounds the search of a damaged store for a checkpoint to export under.
const maxKeptTried = 1 << 10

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

func (g guard) write(note []byte) error { return g.replace(g.path(), note) }

func (g guard) replace(path string, content []byte) error {
	if err := replaceFile(g.fs, path, content); err != nil {
		return fmt.Errorf("%w: %w", ErrGuardWrite, err)
	}
	return nil
}

// claimGuard makes this ledger the guard's one writer, if the store matches it.
func (l *local) claimGuard(g guard) error {
	// The first look keeps a refusal from creating folders where a volume should be mounted.
	if fault := l.Status().Fault; fault != nil {
		return fault
	}
	if err := makeFolder(g.fs, g.dir); err != nil {
		return err
	}
	lock, err := lockFolder(g.fs, g.dir)
	if err != nil {
		return err
	}
	l.locks = append(l.locks, lock)
	l.checkpoints.turn = make(turn, 1)
	l.loadGuard()
	return l.Status().Fault
}

// renewGuard makes the guard hold the latest checkpoint before that is released
// again. The guard may be an older copy, or its last write may never have been synced.
func (l *local) renewGuard() error {
	if latest := l.checkpoints.latest.Load(); latest != nil {
		if err := l.guardRetention(); err != nil {
			return err
		}
		return l.checkpoints.guard.write(latest.note)
	}
	return l.signAndKeep(context.Background())
}

// loadGuard finds the latest checkpoint that the store agrees with, and notes any mismatch with the guard.
func (l *local) loadGuard() {
	g := l.checkpoints.guard
	keptAny := l.loadKeptCheckpoint()
	guarded, err := g.read()
	var checkpoint *signedCheckpoint
	switch {
	case err != nil:
		err = fmt.Errorf("cannot be read: %w", err)
	case guarded != nil:
		checkpoint, err = l.ownCheckpoint(guarded)
	case keptAny || !l.isAsCreated():
		err = errors.New("is missing")
	}
	if err != nil {
		l.noteFault(g.mismatch(err))
	} else if checkpoint != nil && checkpoint.Size >= l.checkpoints.kept {
		l.checkpoints.latest.Store(checkpoint)
	}
	l.noteFault(l.loadListedErasures())
}

// isAsCreated reports whether the log holds only what its creation wrote, before there was a guard.
func (l *local) isAsCreated() bool {
	if l.store.Size() != 2 {
		return l.store.Size() < 2
	}
	// A successor's retention period has the time of its first event.
	first, firstErr := l.envelopeAt(0)
	second, secondErr := l.envelopeAt(1)
	creation, _ := first.Body.(event.LedgerCreated)
	_, retains := second.Body.(event.Retention)
	return firstErr == nil && secondErr == nil && creation.Succeeds != nil && retains && second.Time.Equal(first.Time)
}

// mismatch completes the error of a checkpoint that the guard holds.
func (g guard) mismatch(cause error) error {
	return fmt.Errorf("%w: the checkpoint in %s %w", ErrGuard, g.dir, cause)
}

// loadKeptCheckpoint finds the last of the store's own checkpoints that its log agrees with, and reports whether it has any.
func (l *local) loadKeptCheckpoint() bool {
	limit := uint64(math.MaxUint64)
	for tried := range maxKeptTried {
		size, note, err := l.store.CheckpointBelow(limit)
		if l.noteFault(err); err != nil || note == nil {
			return tried > 0
		}
		checkpoint, err := l.ownCheckpoint(note)
		if err == nil {
			l.checkpoints.latest.Store(l.withRotations(checkpoint))
			l.checkpoints.kept = checkpoint.Size
			break
		}
		l.noteFault(fmt.Errorf("%w: its own last checkpoint %w", ErrCorrupt, err))
		limit = size
		// Every block read well, so any event after the next checkpoint down may be the changed one.
		l.distrusts = l.distrusts || errors.Is(err, errDisagrees) && !l.store.LacksHashes()
	}
	return true
}

// signedNote checks that this ledger signed note. The error continues a sentence about the checkpoint.
func (l *local) signedNote(note []byte) (*signedCheckpoint, error) {
	checkpoint, err := verify.OpenCheckpoint(note, l.keys.Load().trust)
	if err != nil {
		return nil, fmt.Errorf("is damaged or another ledger's (%w)", err)
	}
	return &signedCheckpoint{Checkpoint: checkpoint, note: note}, nil
}

func errAhead(signed, size uint64) error {
	return fmt.Errorf("covers %d events, and the store has only %d", signed, size)
}

var errDisagrees = errors.New("is of another history")

func errOtherHistory(size uint64) error {
	return fmt.Errorf("%w than the store's first %d events", errDisagrees, size)
}

// ownCheckpoint checks that this ledger signed note, and that its log still begins with what was signed.
// The error continues a sentence about the checkpoint.
func (l *local) ownCheckpoint(note []byte) (*signedCheckpoint, error) {
	checkpoint, err := l.signedNote(note)
	if err != nil {
		return nil, err
	}
	tree := l.store.Tree()
	if checkpoint.Size > tree.Size {
		return nil, errAhead(checkpoint.Size, tree.Size)
	}
	// A proof, and not the root at that size alone: the next checkpoint is made from other tiles than that root.
	head, headErr := tree.Head()
	proof, err := tree.ProveConsistency(checkpoint.Size)
	if err := cmp.Or(headErr, err); err != nil {
		return nil, fmt.Errorf("cannot be compared with the log: %w", err)
	}
	if merkle.CheckConsistency(head, checkpoint.Head, proof) != nil {
		return nil, errOtherHistory(checkpoint.Size)
	}
	return checkpoint, nil
}
