// Package store lays a log out in Pebble.
//
// A commit writes only the log: packs of entries, and the tiles that they fill.
// The indexes of runs and labels are derived from it. Their recent part lives in
// memory, is written out in sorted batches, and is rebuilt from the log at open.
//
// Pebble shows a batch before its sync ends, and after its sync fails. Readers
// therefore go by the size that Commit publishes, never by what Pebble holds.
package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

const (
	// formatVersion is set by each writer before its first event. An older release then refuses the store as
	// newer, and neither takes what it does not know for damage nor writes without keeping the newer indexes.
	formatVersion = 2
	// pebbleFormat is pinned by number, so that a newer Pebble upgrades nothing unasked. It tells a damaged WAL from a torn one.
	pebbleFormat pebble.FormatMajorVersion = 24
	// tableSize is the same at every level, since an erasure rewrites whole tables.
	tableSize = 8 << 20
)

// The errors that the ledger passes on.
var (
	ErrClosed  = errors.New("the ledger is closed")
	ErrCorrupt = errors.New("the store is damaged")
	ErrNewer   = errors.New("the store needs a newer version of Docket")
	ErrRead    = errors.New("a read from the store failed")
	ErrStorage = errors.New("a write to the store failed, and may or may not have been kept")
)

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// Store is an open store. Commit has one caller at a time; all else is safe for any number.
type Store struct {
	fuse *fuse
	dir  string
	view *snapshot // what the store was opened from, if not from its folder
	// sealed says that the store was opened for reading, and readOnly that it has no writer yet.
	sealed, readOnly bool
	secret           []byte
	cacheLimit       int64 // 0 for the default
	labellers        sync.Pool
	sizes            sizeIndex
	// Interrupted says that the last writer did not close the store.
	Interrupted bool
	keepMark    bool
	damage      atomic.Pointer[error] // the first that was met
	// lost and lacksHashes are set only while the store is opened.
	lost, lacksHashes bool
	// examined says that a salvage was tried. It is guarded by life.
	examined bool
	salvaged atomic.Pointer[salvaged]

	committing sync.Mutex
	scratch    []byte // guarded by committing
	hiding     atomic.Bool
	hides      atomic.Uint64 // how often Hide was called
	fence      atomic.Uint64 // during a purge, the size of the log at its start

	life sync.RWMutex // held to read while db is in use
	db   *pebble.DB   // nil once closed

	mu     sync.RWMutex
	edge   merkle.Edge
	tail   tail
	filter filter
	grown  chan struct{}              // closed by the next commit, if anyone waits for it
	hidden map[uint64][]event.Erasure // by run
}

// Create makes an empty store, whose labels are keyed by secret, and closes it again:
// Pebble does not notice damage in a database's first WAL.
func Create(fs vfs.FS, dir string, secret []byte) error {
	s := &Store{fuse: newFuse(fs), dir: dir}
	options := s.options(false)
	options.ErrorIfNotExists, options.ErrorIfExists = false, true
	if err := s.openPebble(options); err != nil {
		return err
	}
	err := s.write(func(b *pebble.Batch) error {
		return errors.Join(b.Set(keyVersion, number(formatVersion), nil), b.Set(keySecret, secret, nil), b.Set(keyIndexed, number(0), nil),
			b.Set(keySized, nil, nil))
	})
	return errors.Join(err, s.closePebble())
}

// Open opens a store and rebuilds what it keeps in memory. It changes nothing until StartWriting or Commit.
// For reading, it passes over what damage it can: see Damage.
func Open(fs vfs.FS, dir string, readOnly bool) (*Store, error) {
	s, cause := open(fs, dir, readOnly, nil)
	if !readOnly || !errors.Is(cause, ErrCorrupt) {
		return s, cause
	}
	if s, err := open(fs, dir, true, cause); err == nil {
		return s, nil
	}
	return salvageWAL(fs, dir, cause)
}

// open is given the damage that an earlier attempt has met, if any.
func open(fs vfs.FS, dir string, readOnly bool, damage error) (*Store, error) {
	s := &Store{fuse: newFuse(fs), dir: dir, sealed: readOnly, readOnly: true}
	s.noteDamage(damage)
	// Opened for writing, Pebble would replace a damaged WAL before anyone could refuse the store.
	options := s.options(true)
	// A table that is lost or cut short then fails only the reads that need it.
	options.DisableConsistencyCheck = damage != nil
	if err := s.openPebble(options); err != nil {
		return nil, err
	}
	err := s.load()
	if err == nil && !readOnly {
		if err = s.checkTables(context.Background(), checkedAtOpen); err == nil {
			err = s.Damage()
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.closePebble())
	}
	return s, nil
}

// StartWriting marks the store as having a writer, until Close.
func (s *Store) StartWriting() error {
	if err := s.makeRoomToWrite(); err != nil {
		return err
	}
	if _, err := s.reopen(false); err != nil {
		return err
	}
	s.readOnly = false
	err := s.write(func(b *pebble.Batch) error {
		return errors.Join(b.Set(keyVersion, number(formatVersion), nil), b.Set(keyWriting, nil, nil))
	})
	if err != nil {
		return err
	}
	return s.addSpares()
}

// RaiseFormat makes older releases refuse a closed store.
func RaiseFormat(fs vfs.FS, dir string) error {
	s, err := Open(fs, dir, false)
	if err != nil {
		return err
	}
	s.keepMark = s.Interrupted
	return errors.Join(s.StartWriting(), s.Close())
}

func (s *Store) options(readOnly bool) *pebble.Options {
	files := correctingFS{s.fuse, func(name string) { s.noteDamage(corrupt("its file %s has a flipped bit", name)) }}
	options := &pebble.Options{
		FS: files, Logger: s.fuse, FormatMajorVersion: pebbleFormat, ErrorIfNotExists: true, ReadOnly: readOnly,
		MemTableSize: s.fitted(s.memTableSize()), CacheSize: s.cacheSize(),
		EventListener: &pebble.EventListener{
			// Left unset, this exits the process. The read that met the damage returns it.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
			// A compaction that cannot read its tables is retried for ever, and writes would stall behind it.
			BackgroundError: func(err error) {
				if !errors.Is(err, ErrNoSpace) {
					s.fuse.blow(classify(err))
				}
			},
		},
		// So high that a failing compaction blows the fuse long before a write waits for it.
		L0StopWritesThreshold: 1000,
		// Their collector spins on a table that it cannot read, and they serve only stores that delete much.
		DisableTableStats: true,
		// Only the indexes overlap, and they are worth rewriting less often.
		L0CompactionThreshold: 8,
	}
	for level := range options.TargetFileSizes {
		options.TargetFileSizes[level] = int64(s.fitted(tableSize))
	}
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.MinLZCompression }
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.Experimental.SpanPolicyFunc = s.splitTables
	return options
}

func (s *Store) openPebble(options *pebble.Options) (err error) {
	s.db, err = pebble.Open(s.dir, options)
	switch failure := s.Failure(); {
	case err == nil && failure != nil:
		return errors.Join(failure, s.db.Close())
	case failure != nil:
		return failure
	case err != nil && strings.Contains(err.Error(), "unknown format major version"): // Pebble has no value for it
		return fmt.Errorf("%w: %w", ErrNewer, err)
	case err != nil && strings.Contains(err.Error(), "object size mismatch"): // nor for this
		return corrupt("a table of it has the wrong size: %s", firstLine(err))
	case err != nil:
		return fmt.Errorf("opening the store: %w", classify(err))
	}
	return nil
}

// Close writes out the indexes, so that the next open has nothing to rebuild, and closes the store.
func (s *Store) Close() error {
	var err error
	if !s.readOnly && s.Failure() == nil {
		if s.keepMark {
			err = s.flushTail()
		} else {
			err = s.flushTail(keyWriting)
		}
	}
	return errors.Join(err, s.closePebble())
}

func (s *Store) closePebble() error {
	s.life.Lock()
	defer s.life.Unlock()
	if s.db == nil {
		return ErrClosed
	}
	err := s.db.Close()
	s.db = nil
	if v := s.salvaged.Load(); v != nil {
		err = errors.Join(err, v.view.Close())
	}
	if s.view != nil {
		err = errors.Join(err, s.view.Close())
	}
	if failure := s.Failure(); failure != nil {
		return failure
	}
	return err
}

// Failure returns the error after which the store takes no more writes, if there was one.
func (s *Store) Failure() error { return s.fuse.failure() }

// use runs f while the store is open. In a store that is open for reading, f runs again if it met a damaged table.
func (s *Store) use(f func() error) error {
	db, err := s.useOnce(f)
	if s.sealed && err != nil && !errors.Is(err, ErrCorrupt) && db != nil && s.salvageTables(db) {
		_, err = s.useOnce(f)
	}
	if errors.Is(err, ErrClosed) {
		return err
	}
	if pebble.IsCorruptionError(err) || errors.Is(err, os.ErrNotExist) {
		// The damage may be only in a table that never reached the disk.
		if failure := s.Failure(); failure != nil {
			return failure
		}
		s.noteDamage(classify(err))
	}
	return classify(err)
}

func (s *Store) useOnce(f func() error) (*pebble.DB, error) {
	s.life.RLock()
	defer s.life.RUnlock()
	if s.db == nil {
		return nil, ErrClosed
	}
	return s.db, f()
}

// classify gives an error of Pebble's a type. It is no write's, since those end at the fuse.
func classify(err error) error {
	switch {
	case err == nil || errors.Is(err, ErrCorrupt) || errors.Is(err, ErrStorage) || errors.Is(err, ErrNoSpace):
		return err
	case pebble.IsCorruptionError(err):
		return corrupt("%s", firstLine(err))
	case errors.Is(err, pebble.ErrDBDoesNotExist) || errors.Is(err, os.ErrNotExist):
		return corrupt("a file of it is missing: %s", firstLine(err))
	}
	return fmt.Errorf("%w: %w", ErrRead, err)
}

// firstLine leaves out Pebble's notes to itself.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// write applies one batch and returns once it is durable.
func (s *Store) write(fill func(*pebble.Batch) error) error {
	return s.use(func() error {
		if err := s.Failure(); err != nil {
			return err
		}
		if v := s.salvaged.Load(); v != nil {
			return v.damage
		}
		batch := s.db.NewBatch()
		defer batch.Close()
		if err := fill(batch); err != nil {
			return err
		}
		if err := batch.Commit(pebble.Sync); err != nil {
			s.fuse.blow(err)
		}
		// Pebble is never told of a failed write or sync; only the fuse knows.
		return s.Failure()
	})
}

func (s *Store) iterate(options *pebble.IterOptions, f func(*pebble.Iterator) error) error {
	return s.use(func() error {
		it, err := s.db.NewIter(options)
		if err != nil {
			return err
		}
		return closeIterator(it, f(it))
	})
}

// closeIterator prefers the iterator's error: it explains why the caller found nothing.
func closeIterator(it *pebble.Iterator, err error) error {
	if closeErr := it.Close(); closeErr != nil {
		return closeErr
	}
	return err
}

func (s *Store) get(key []byte) (value []byte, found bool, err error) {
	err = s.use(func() error {
		value, found, err = s.getOpen(key)
		return err
	})
	return value, found, err
}

// getOpen is get for a caller that is within use.
func (s *Store) getOpen(key []byte) (value []byte, found bool, err error) {
	err = s.peek(key, func(stored []byte) { value, found = bytes.Clone(stored), true })
	return value, found, err
}

// peek lends f the key's value, if it has one. The caller is within use.
func (s *Store) peek(key []byte, f func(value []byte)) error {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	f(value)
	return closer.Close()
}

func (s *Store) getNumber(key []byte) (uint64, error) {
	value, _, err := s.get(key)
	if err != nil {
		return 0, err
	}
	return parseNumber(value, string(key[1:]))
}

func number(n uint64) []byte { return binary.AppendUvarint(nil, n) }

func parseNumber(value []byte, what string) (uint64, error) {
	n, size := binary.Uvarint(value)
	if size <= 0 || size != len(value) {
		return 0, corrupt("its %s record is missing or malformed", what)
	}
	return n, nil
}

// KeepInterrupted makes Close leave the mark of a writer that did not close, in a copy of a store that has it.
func (s *Store) KeepInterrupted() { s.keepMark = true }
