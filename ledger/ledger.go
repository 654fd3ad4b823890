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
// A Ledger is safe for concurrent use. One process at a time can hold a folder.
package ledger

import (
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// Options say how to open a ledger. The zero value opens it for writing, with the key in its folder.
type Options struct {
	// ReadOnly needs no key, and works on a store that is damaged or that its guard refuses: see [Status].
	// It changes the folder only to finish an erasure or a rebuild that a crash interrupted.
	ReadOnly bool
	// Key signs checkpoints in place of the key file.
	Key crypto.Signer
	// KeyLost opens the ledger without its key, so that [Ledger.Rotate] can give it another.
	KeyLost bool
	// Offline asks no witness or timestamp authority. Evidence carries what they have given already.
	Offline bool
	// Passphrase is called if the key file is encrypted. Create encrypts a new key file with it.
	Passphrase func() ([]byte, error)
	// Now is the ledger's clock, which must be safe for concurrent use. The default is time.Now.
	Now func() time.Time

	fs vfs.FS
	// probe stops an open for writing just before it would record or sign anything.
	probe bool
}

func (o Options) withDefaults() Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.fs == nil {
		o.fs = vfs.Default
	}
	return o
}

// Ledger is an open ledger.
type Ledger struct {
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

	mu      sync.Mutex
	writers sync.WaitGroup
	closed  chan struct{}
}

// Open opens the ledger in a folder. For writing, the store must reach its guard and agree with it.
func Open(dir string, options Options) (*Ledger, error) {
	options = options.withDefaults()
	if !hasStore(options.fs, dir) {
		return nil, fmt.Errorf("%w in %s", ErrNoLedger, dir)
	}
	lock, err := lockFolder(options.fs, dir)
	if err != nil {
		return nil, err
	}
	return openLocked(dir, options, lock)
}

func newLedger(options Options) *Ledger {
	return &Ledger{now: options.Now, random: rand.Reader, readOnly: options.ReadOnly, custody: newCustody(), closed: make(chan struct{})}
}

func openLocked(dir string, options Options, lock io.Closer) (*Ledger, error) {
	l := newLedger(options)
	l.locks = []io.Closer{lock}
	if err := l.open(dir, options); err != nil {
		return nil, errors.Join(err, l.release())
	}
	return l, nil
}

func (l *Ledger) open(dir string, options Options) error {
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
	l.sequencer.store, l.sequencer.floor = l.store, newFloor(options.fs, dir, config)
	guard := guard{fs: options.fs, dir: config.guardFolder(dir)}
	if err := l.load(guard); err != nil {
		return err
	}
	if err := l.configureSigning(dir, config, options); err != nil {
		return err
	}
	if options.ReadOnly {
		if l.store.Hiding() && l.Status().Fault == nil {
			l.noteFault(l.store.Purge()) // if it fails, what was erased stays hidden
		}
		return nil
	}
	if err := l.claimGuard(guard); err != nil {
		return err
	}
	if err := l.loadSigner(options); err != nil || options.probe {
		return err
	}
	return l.startWriting(config)
}

// load reads what the ledger keeps in memory. Whatever leaves the store readable is noted as its fault.
func (l *Ledger) load(g guard) error {
	l.noteFault(l.store.Damage)
	if err := l.readCreation(); err != nil {
		return err
	}
	l.noteFault(l.loadCustody())
	l.noteFault(l.loadRotations())
	l.checkpoints.guard = g
	l.loadGuard()
	return nil
}

// noteFault keeps the first reason not to write to a ledger that is being opened.
func (l *Ledger) noteFault(err error) {
	if err != nil {
		l.checkpoints.fault.CompareAndSwap(nil, &err)
	}
}

func (l *Ledger) readCreation() error {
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

func (l *Ledger) startWriting(config config) error {
	// What the last writer left unsigned is about to be signed.
	for _, err := range l.Log(Read{From: l.Status().Signed}) {
		if err != nil {
			return err
		}
	}
	if err := l.store.StartWriting(); err != nil {
		return err
	}
	// The guard comes first: a log that has grown without one never opens again.
	if err := l.renewGuard(); err != nil {
		return err
	}
	if l.store.Interrupted {
		if err := l.record(event.Draft{Body: event.LedgerRestarted{}}); err != nil {
			return err
		}
	}
	if err := l.finishErasures(); err != nil {
		return fmt.Errorf("finishing an erasure: %w", err)
	}
	if err := l.configureRetention(config.Retention); err != nil {
		return err
	}
	l.writers.Go(l.checkpointInBackground)
	if l.signing.asksOthers() {
		l.writers.Go(l.vouchInBackground)
	}
	return nil
}

// Now returns the time on the ledger's clock.
func (l *Ledger) Now() time.Time { return l.now() }

// Status describes a ledger at one moment.
type Status struct {
	Origin string
	// Size is the number of durable events, and Signed the number under a checkpoint.
	Size, Signed uint64
	// Erasures rises whenever an erasure takes effect, so whoever keeps payloads in memory knows when to drop them.
	Erasures uint64
	// Fault is why the ledger cannot be written to or signed, if it cannot.
	Fault error
	// Unvouched is why the witnesses or timestamp authorities last fell short, if they did.
	Unvouched error
}

// Status returns the ledger's status.
func (l *Ledger) Status() Status {
	status := Status{Origin: l.origin, Erasures: l.store.Hides(), Fault: l.store.Failure()}
	if latest := l.checkpoints.latest.Load(); latest != nil {
		status.Signed = latest.Size
	}
	if status.Size = l.store.Size(); l.signing.panel != nil {
		status.Unvouched = l.signing.panel.Fault()
	}
	if fault := l.checkpoints.fault.Load(); fault != nil && status.Fault == nil {
		status.Fault = *fault
	}
	return status
}

// enter admits a write unless the ledger is closing. The caller ends it with l.writers.Done.
func (l *Ledger) enter() error {
	if l.readOnly {
		return ErrReadOnly
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isClosed() {
		return ErrClosed
	}
	l.writers.Add(1)
	return nil
}

func (l *Ledger) isClosed() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}

// Close waits for the appends under way, signs a last checkpoint, and releases the folder.
// It gives witnesses and timestamp authorities two seconds. After [ErrUnsigned], every event is still durable.
func (l *Ledger) Close() error {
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
		if err = l.signAndKeep(); err == nil && l.signing.asksOthers() {
			l.vouchOnClose()
		}
	}
	return errors.Join(err, l.release())
}

func (l *Ledger) release() (err error) {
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
