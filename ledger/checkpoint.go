package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/signer/tpm"
	"github.com/docket-ledger/docket/verify"
)

// checkpointDelay lets appends gather under one signature, and leaves a slow signer time within the promised second.
const checkpointDelay = 250 * time.Millisecond

// probePause is how often a key that is away is tried while there is nothing to sign.
const probePause = time.Second

type signedCheckpoint struct {
	verify.Checkpoint
	note []byte
}

type checkpointer struct {
	guard guard
	turn  turn // held while signing

	latest atomic.Pointer[signedCheckpoint] // released, and so in the guard
	fault  atomic.Pointer[error]
	kept   uint64 // the size of the last checkpoint copied into the store
	// annexed is that checkpoint without its annex, if this process copied it with one.
	annexed *signedCheckpoint
}

func (l *local) Checkpoint(ctx context.Context) ([]byte, error) {
	checkpoint, err := l.vouched(ctx, l.store.Size())
	if err != nil {
		return nil, err
	}
	return bytes.Clone(checkpoint.note), nil
}

// cover returns a checkpoint of size entries or more.
func (l *local) cover(ctx context.Context, size uint64) (*signedCheckpoint, error) {
	if latest := l.checkpoints.latest.Load(); latest != nil && latest.Size >= size {
		return latest, nil
	}
	if err := l.enter(); err != nil {
		return nil, fmt.Errorf("no checkpoint covers log index %d yet: %w", size-1, err)
	}
	defer l.writers.Done()
	return l.sign(ctx, size)
}

func (l *local) sign(ctx context.Context, size uint64) (*signedCheckpoint, error) {
	c := &l.checkpoints
	if err := c.turn.take(ctx); err != nil {
		return nil, err
	}
	defer c.turn.release()
	if latest := c.latest.Load(); latest != nil && latest.Size >= size {
		return latest, nil
	}
	checkpoint, err := l.signAndGuard(ctx)
	for errors.Is(err, errErasedMeanwhile) {
		checkpoint, err = l.signAndGuard(ctx)
	}
	if err != nil {
		if !errors.Is(err, ctx.Err()) {
			c.fault.Store(&err)
		}
		return nil, err
	}
	c.fault.Store(nil)
	c.latest.Store(checkpoint)
	l.mirror.noteCheckpoint()
	return checkpoint, nil
}

func (l *local) signAndGuard(ctx context.Context) (*signedCheckpoint, error) {
	// The tree holds only durable entries, so no crash can take back what is signed here.
	head, err := l.store.Tree().Head()
	if err != nil {
		return nil, err
	}
	checkpoint := verify.Checkpoint{Origin: l.origin, Head: head}
	note, err := l.signNote(ctx, checkpoint)
	if err != nil {
		return nil, err
	}
	signed := &signedCheckpoint{Checkpoint: checkpoint, note: note}
	if err := l.guardInMirror(ctx, signed); err != nil {
		return nil, err
	}
	if err := l.guardRetention(); err != nil {
		return nil, err
	}
	// A crash before this write returns leaves a signature that nobody has seen, or only a mirror that has its events.
	if err := l.checkpoints.guard.write(note); err != nil {
		return nil, err
	}
	return signed, nil
}

// signAndKeep covers the whole log, and copies the checkpoint into the store, so
// that a store that has lost its guard or its key can still be exported.
func (l *local) signAndKeep(ctx context.Context) error {
	checkpoint, err := l.sign(ctx, l.store.Size())
	if err != nil || checkpoint.Size == l.checkpoints.kept {
		return err
	}
	if err := l.store.PutCheckpoint(checkpoint.Size, checkpoint.note); err != nil {
		return err
	}
	l.checkpoints.kept = checkpoint.Size
	return l.dropAnnexBefore(checkpoint)
}

// dropAnnexBefore keeps the store from growing by a few kilobytes with each checkpoint.
func (l *local) dropAnnexBefore(latest *signedCheckpoint) error {
	previous := l.checkpoints.annexed
	plain, _, err := verify.DetachAnnex(latest.note)
	if l.checkpoints.annexed = nil; err == nil && len(plain) < len(latest.note) {
		l.checkpoints.annexed = &signedCheckpoint{latest.Checkpoint, plain}
	}
	if previous == nil {
		return nil
	}
	return l.store.PutCheckpoint(previous.Size, previous.note)
}

func (l *local) checkpointInBackground() {
	ctx := l.untilClosed()
	for l.store.Failure() == nil && l.mirror.stopped() == nil {
		var retry <-chan time.Time
		if l.checkpoints.fault.Load() != nil {
			retry = time.After(probePause)
		}
		select {
		case <-l.store.Past(l.checkpoints.kept):
		case <-retry:
			l.probeKey()
			continue
		case <-l.closed:
			return
		}
		select {
		case <-time.After(checkpointDelay):
			_ = l.signAndKeep(ctx) // Status reports the fault, and the next round tries again
		case <-l.closed:
			return
		}
	}
}

// untilClosed returns a context for work in the background. The caller is among the writers.
func (l *local) untilClosed() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	l.writers.Go(func() {
		<-l.closed
		cancel()
	})
	return ctx
}

// probeKey clears the fault of a TPM that was away at the opening and is back. No signature
// may be due to do that, since the fault can refuse every append.
func (l *local) probeKey() {
	c := &l.checkpoints
	fault := c.fault.Load()
	if inTPM, ok := l.keys.Load().key.(*tpm.Key); ok && l.Status().Signed == l.store.Size() && inTPM.Probe() == nil {
		c.fault.CompareAndSwap(fault, nil)
	}
}

// treeAt returns the tree that a checkpoint signs.
func (l *local) treeAt(checkpoint *signedCheckpoint) merkle.Tree {
	tree := l.store.Tree()
	tree.Size = checkpoint.Size
	return tree
}
