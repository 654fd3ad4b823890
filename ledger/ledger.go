// Package ledger is the durable, append-only log of runs. It can be embedded alone.
//
// [Ledger.Start] opens a run and [Ledger.Append] adds to it. Both return only
// once the events are on disk. Being under a signed checkpoint is a second
// promise: it follows within a second, or at once for a caller of
// [Ledger.Checkpoint], [Ledger.Receipt] or [Ledger.Export]. Those three also wait
// for the witnesses and timestamps that config.yaml names; appends never do.
//
// The ledger keeps each run's chain whole and refuses events after a seal. It
// does not apply the rules of governed runs; package engine does.
//
// A Ledger is safe for concurrent use. One process at a time holds a folder, and others can use the
// ledger through it: see [Options.Shared].
package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// local is a ledger whose folder this process holds. Its exported methods are documented at [Ledger].
type local struct {
	store    *store.Store
	now      func() time.Time
	random   io.Reader
	readOnly bool
	// distrusts says that the log contradicts a checkpoint of its own, so that only what an earlier one covers is served.
	distrusts bool
	locks     []io.Closer

	// From run 0's first event.
	id     event.Hash
	origin string

	keys    atomic.Pointer[keyring]
	signing signing

	sequencer   sequencer
	runs        runTable
	checkpoints checkpointer
	custody     custody
	modules     moduleFolder

	mirror *mirroring // nil without one
	claim  claim
	// restoring lifts the limits on lag while the open pauses runs.
	restoring bool
	// succeeded is set if another ledger has taken over from this one.
	succeeded error
	// guardedRetention is the period that this process last wrote to the guard, under the turn of signing.
	guardedRetention *time.Duration

	mu      sync.Mutex
	writers sync.WaitGroup
	closed  chan struct{}
}

func newLedger(options Options) *local {
	return &local{now: options.Now, random: rand.Reader, readOnly: options.ReadOnly, custody: newCustody(), closed: make(chan struct{})}
}

func openLocked(dir string, options Options, lock io.Closer) (*local, error) {
	l := newLedger(options)
	l.locks = []io.Closer{lock}
	if err := l.open(dir, options); err != nil {
		return nil, errors.Join(err, l.release())
	}
	return l, nil
}

func (l *local) open(dir string, options Options) error {
	config, err := readConfig(options.fs, dir)
	if err != nil {
		return err
	}
	if err := tidy(options.fs, dir); err != nil {
		return err
	}
	if l.store, err = store.Open(options.fs, filepath.Join(dir, storeFolder), options.ReadOnly); err != nil {
		return err
	}
	l.modules = modulesIn(options.fs, dir)
	l.store.LimitCache(cmp.Or(options.CacheSize, store.DefaultCacheSize))
	l.sequencer.store, l.sequencer.floor = l.store, newFloor(options.fs, dir, config)
	guard := guard{fs: options.fs, dir: config.guardFolder(dir)}
	if err := l.load(guard); err != nil {
		return err
	}
	if err := options.checkOrigin(dir, l.origin); err != nil {
		return err
	}
	if err := l.loadSuccessor(options.fs, dir, guard.dir); err != nil && !options.ReadOnly {
		return err
	}
	if err := l.configureSigning(dir, config, options); err != nil {
		return err
	}
	if err := l.configureMirror(dir, config, options); err != nil {
		return err
	}
	l.loadMirrorMark()
	if options.ReadOnly {
		l.finishForReader()
		return nil
	}
	if err := l.claimGuard(guard); err != nil {
		return err
	}
	if err := l.checkBinding(); err != nil {
		return err
	}
	if err := l.loadSigner(options); err != nil || options.probe {
		return err
	}
	return l.startWriting(config)
}

// load reads what the ledger keeps in memory. Whatever leaves the store readable is noted as its fault.
func (l *local) load(g guard) error {
	if err := l.readCreation(); err != nil {
		return err
	}
	l.noteFault(l.loadCustody())
	l.noteFault(l.checkRules())
	l.noteFault(l.loadRotations())
	l.checkpoints.guard = g
	l.loadGuard()
	last, err := l.envelopeAt(l.store.Size() - 1)
	if l.noteFault(err); err == nil {
		l.sequencer.time.resume(last.Time)
	}
	return nil
}

// clockBehind returns how far the clock is behind the log's time, or 0 within the allowed skew.
func (l *local) clockBehind() time.Duration {
	if behind := time.UnixMicro(l.sequencer.time.latest.Load()).Sub(l.now()); behind > event.ClockSkew {
		return behind
	}
	return 0
}

// noteFault keeps the first reason not to write to a ledger that is being opened.
func (l *local) noteFault(err error) {
	if err != nil {
		l.checkpoints.fault.CompareAndSwap(nil, &err)
	}
}

func (l *local) readCreation() error {
	first, err := l.envelopeAt(0)
	if err != nil {
		return fmt.Errorf("reading the ledger's first event: %w", err)
	}
	creation, _ := first.Body.(event.LedgerCreated) // decoding has checked that no other type stands here
	l.id, l.origin = first.Hash, creation.Origin
	ring, err := (&keyring{first: creation.Keys[0]}).with()
	if err != nil {
		return fmt.Errorf("%w: the key in its first event: %v", ErrCorrupt, err) //nolint:errorlint // it is no verdict on evidence
	}
	l.keys.Store(ring)
	return nil
}

func (l *local) startWriting(config config) error {
	// What the last writer left unsigned is about to be signed.
	for _, err := range l.Log(Read{From: l.Status().Signed}) {
		if err != nil {
			return err
		}
	}
	if err := l.attachAtOpen(); err != nil {
		return err
	}
	if err := l.store.StartWriting(); err != nil {
		return err
	}
	// The guard comes first: a log that has grown without one never opens again.
	if err := l.renewGuard(); err != nil {
		return err
	}
	if err := l.recordRestore(); err != nil {
		return fmt.Errorf("recording the restore: %w", err)
	}
	if l.store.Interrupted {
		if err := l.record(event.Draft{Body: event.LedgerRestarted{}}); err != nil {
			return err
		}
	}
	if err := l.keepMirrorMark(); err != nil {
		return err
	}
	if err := l.finishAtOpen(); err != nil {
		return err
	}
	if err := l.configureRetention(config.Retention); err != nil {
		return err
	}
	l.writers.Go(l.checkpointInBackground)
	l.writers.Go(l.finishInBackground)
	if l.mirror != nil {
		l.writers.Go(l.mirrorInBackground)
	}
	if l.signing.asksOthers() {
		l.writers.Go(l.vouchInBackground)
	}
	return nil
}

func (l *local) Now() time.Time { return l.now() }

// enter admits a write unless the ledger is closing. The caller ends it with l.writers.Done.
func (l *local) enter() error {
	if l.readOnly {
		return ErrReadOnly
	}
	if err := l.mirror.stopped(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isClosed() {
		return ErrClosed
	}
	l.writers.Add(1)
	return nil
}

func (l *local) isClosed() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}

func (l *local) Close() error {
	l.mu.Lock()
	if l.isClosed() {
		l.mu.Unlock()
		return ErrClosed
	}
	close(l.closed)
	l.mu.Unlock()
	l.writers.Wait()
	var err error
	if !l.readOnly && l.store.Failure() == nil {
		if err = l.signAndKeep(context.Background()); err == nil && l.signing.asksOthers() {
			l.vouchOnClose()
		}
		if err == nil {
			err = cmp.Or(l.mirror.stopped(), l.closeMirror())
		}
		l.rememberMirrored()
	}
	return errors.Join(err, l.release())
}

func (l *local) release() (err error) {
	if l.store != nil {
		// A reader's only write finishes an erasure. Status has reported its failure, and no read depends on it.
		if err = l.store.Close(); l.readOnly && errors.Is(err, ErrStorage) {
			err = nil
		}
	}
	for _, lock := range l.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}
