package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

const folder = "store"

func created(t *testing.T, files vfs.FS) *Store {
	check(t, Create(files, folder, []byte("secret")))
	s := opened(t, files)
	check(t, s.StartWriting())
	return s
}

func opened(t *testing.T, files vfs.FS) *Store {
	s, err := Open(files, folder, false)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// runEvents is the length of each run of the test log, in which an index fixes its entry.
const runEvents = 100

func entryAt(s *Store, index uint64) Entry {
	payload := make([]byte, 64)
	_, _ = rand.NewChaCha8([32]byte(append(key(0, index), make([]byte, 23)...))).Read(payload)
	e := Entry{Index: index, Run: index - index%runEvents, Seq: index % runEvents, Envelope: number(index)}
	e.Private = Private{State: event.Present, Payload: payload}
	if e.Seq == 0 {
		e.Labels, e.Span = []Label{s.Label('n', index, "")}, 1
	}
	return e
}

func grow(s *Store, n int) error {
	entries, leaves := make([]Entry, n), make([]merkle.Hash, n)
	for i := range entries {
		entries[i] = entryAt(s, s.Size()+uint64(i))
		leaves[i] = merkle.HashLeaf(entries[i].Leaf().Encode())
	}
	return s.Commit(entries, leaves)
}

// readRun reads a whole run by way of every index.
func readRun(s *Store, run uint64) error {
	labelled, _, labelErr := s.Find(s.Label('n', run, ""))
	next, _, nextErr := s.NextRun(max(run, 1) - 1)
	length, err := s.RunLength(run)
	if err := errors.Join(labelErr, nextErr, err); err != nil {
		return err
	}
	if labelled != run || next != run || length != runEvents {
		return fmt.Errorf("the indexes give run %d as %d and %d, with %d events", run, labelled, next, length)
	}
	index := run
	for entry, err := range s.Run(run, 0, length, All(Everything)) {
		if err != nil {
			return err
		}
		if entry.Index != index || !bytes.Equal(entry.Payload, entryAt(s, index).Payload) {
			return fmt.Errorf("index %d holds another entry", index)
		}
		index++
	}
	return nil
}

func readAll(s *Store) (err error) {
	for run := uint64(0); run+runEvents <= s.Size() && err == nil; run += runEvents {
		err = readRun(s, run)
	}
	return err
}

func TestReadersMissNothingWhileTheTailIsFlushed(t *testing.T) {
	s := created(t, vfs.NewMem())
	check(t, grow(s, runEvents))
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	readers.Go(func() {
		for !done.Load() {
			if err := readRun(s, (s.Size()/runEvents-1)*runEvents); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 200 {
		check(t, grow(s, 37))
		check(t, s.flushTail())
	}
}

func TestAFullTailIsFlushedAndTheRestRebuilt(t *testing.T) {
	files := vfs.NewCrashableMem()
	s := created(t, files)
	check(t, grow(s, tailEntries))
	check(t, grow(s, 250))
	after := opened(t, files.CrashClone(vfs.CrashCloneCfg{}))
	same(t, []int{s.tail.entries, after.tail.entries}, []int{250, 250})
	same(t, after.Size(), s.Size())
	check(t, readAll(after))
}

func TestANewerStoreIsRefused(t *testing.T) {
	files := vfs.NewMem()
	s := created(t, files)
	check(t, s.write(func(b *pebble.Batch) error { return b.Set(keyVersion, number(formatVersion+1), nil) }))
	check(t, s.Close())
	for _, readOnly := range []bool{false, true} {
		_, err := Open(files, folder, readOnly)
		wantError(t, err, ErrNewer)
	}

	files = vfs.NewMem()
	check(t, created(t, files).Close())
	marker, err := files.Create(folder+"/marker.format-version.000999.999", vfs.WriteCategoryUnspecified)
	check(t, err)
	check(t, marker.Close())
	_, err = Open(files, folder, false)
	wantError(t, err, ErrNewer)
}

// failing fails the nth operation of a kind on a table, once n is set.
func failing(files vfs.FS, kind errorfs.OpKind) (_ vfs.FS, n *atomic.Int32) {
	n = new(atomic.Int32)
	return errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == kind && strings.HasSuffix(op.Path, ".sst") && n.Add(-1) == 0 {
			return errorfs.ErrInjected
		}
		return nil
	})), n
}

func TestAFailedFlushLosesNothingFromReadsOrFromTheDisk(t *testing.T) {
	for _, c := range []struct {
		kind errorfs.OpKind
		nth  int32
	}{{errorfs.OpCreate, 1}, {errorfs.OpCreate, 2}, {errorfs.OpFileWrite, 1}, {errorfs.OpFileWrite, 5}, {errorfs.OpFileSyncData, 1}} {
		disk := vfs.NewMem()
		files, n := failing(disk, c.kind)
		s := created(t, files)
		check(t, grow(s, 1000))
		n.Store(c.nth)
		check(t, s.db.Flush())
		wantError(t, grow(s, 1), ErrStorage)
		check(t, readAll(s))
		wantError(t, s.Close(), ErrStorage)

		s = opened(t, disk)
		same(t, s.Size(), uint64(1000))
		check(t, readAll(s))
	}
}

func TestADamagedTableIsNamedAndStallsNoWrite(t *testing.T) {
	files := vfs.NewMem()
	s := created(t, files)
	check(t, grow(s, 1024))
	// Once all is compacted, no table is replaced behind the test's back.
	check(t, s.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
	tables, err := s.db.SSTables()
	check(t, err)
	damaged := 0
	for _, table := range slices.Concat(tables...) {
		if table.Smallest.UserKey[0] == spacePrivate {
			file, err := files.OpenReadWrite(fmt.Sprintf("%s/%s.sst", folder, table.FileNum), vfs.WriteCategoryUnspecified)
			check(t, err)
			_, err = file.WriteAt([]byte("damage"), 100)
			check(t, errors.Join(err, file.Close()))
			damaged++
		}
	}
	same(t, damaged, 1)
	wantError(t, readAll(s), ErrCorrupt)

	// A key within the table's range makes a compaction read it, before writes would stall at the latest.
	for i := 0; err == nil && i < s.options(false).L0StopWritesThreshold; i++ {
		err = s.write(func(b *pebble.Batch) error { return b.Set(key(spacePrivate, 500), nil, nil) })
		check(t, s.db.Flush())
	}
	wantError(t, err, ErrStorage)
	wantError(t, err, ErrCorrupt)
	wantError(t, s.Close(), ErrCorrupt)
}

func tableNumbers(t *testing.T, s *Store) (numbers []uint64) {
	levels, err := s.db.SSTables(pebble.WithKeyRangeFilter([]byte{spacePrivate}, []byte{spacePrivate + 1}))
	check(t, err)
	for _, table := range slices.Concat(levels...) {
		numbers = append(numbers, uint64(table.FileNum))
	}
	return numbers
}

// A purge that rewrote what lies between its entries would need room for a second copy of the store.
func TestAPurgeBesideCommitsLeavesTheTablesBetweenItsEntries(t *testing.T) {
	s := created(t, vfs.NewMem())
	const tables, each = 12, 20_000
	for range tables {
		check(t, errors.Join(grow(s, each), s.settle(spaceRange(spacePrivate))))
	}
	before := tableNumbers(t, s)
	for _, run := range []uint64{0, (tables - 1) * each} {
		s.Hide(event.Erasure{Run: run, FirstSeq: 1, LastSeq: 1})
	}
	var done atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for !done.Load() && grow(s, 1) == nil {
			runtime.Gosched()
		}
	})
	err := s.Purge()
	done.Store(true)
	writer.Wait()
	check(t, err)
	after := tableNumbers(t, s)
	if gone := slices.DeleteFunc(before, func(n uint64) bool { return slices.Contains(after, n) }); len(gone) > 4 {
		t.Fatalf("%d of %d tables were rewritten", len(gone), tables)
	}
}

// A table that a compaction replaces after the reopening may still be in a reader's hands.
func TestOnlyWhatIsUnusedAtAReopeningIsLeftBehind(t *testing.T) {
	files := vfs.NewMem()
	s := created(t, files)
	check(t, errors.Join(grow(s, runEvents), s.db.Flush()))
	live := tableNumbers(t, s)
	stray, err := files.Create(folder+"/999999.sst", vfs.WriteCategoryUnspecified)
	check(t, errors.Join(err, stray.Close()))
	left, err := s.reopen(false)
	check(t, err)
	if !slices.Contains(left, "999999.sst") || slices.Contains(left, fmt.Sprintf("%06d.sst", live[0])) {
		t.Fatalf("%v are left behind, and table %d is in use", left, live[0])
	}
}

func TestALongRunIsIndexedInShortStretches(t *testing.T) {
	s := created(t, vfs.NewMem())
	const length = 2*stretchEntries + 7
	entries := make([]Entry, length)
	for i := range entries {
		entries[i] = Entry{Index: uint64(i), Seq: uint64(i), Envelope: []byte{1}, Private: Private{State: event.Absent}}
	}
	check(t, s.Commit(entries, make([]merkle.Hash, length)))
	check(t, s.flushTail())
	for seq, left := range map[uint64]int{0: stretchEntries, stretchEntries - 1: 1, stretchEntries: stretchEntries, length - 1: 1} {
		indexes, err := s.runIndexes(0, seq)
		check(t, err)
		same(t, []uint64{indexes[0], uint64(len(indexes))}, []uint64{seq, uint64(left)})
	}
	stored, err := s.RunLength(0)
	check(t, err)
	same(t, stored, uint64(length))
}

func TestAWriterRaisesTheFormatAndAReaderDoesNot(t *testing.T) {
	files := vfs.NewMem()
	check(t, Create(files, "store", []byte("secret")))
	s, err := Open(files, "store", false)
	check(t, err)
	check(t, s.StartWriting())
	check(t, s.write(func(b *pebble.Batch) error { return b.Set(keyVersion, number(1), nil) }))
	check(t, s.Close())
	wantVersion := func(want uint64) {
		t.Helper()
		s, err := Open(files, "store", true)
		check(t, err)
		if got, err := s.getNumber(keyVersion); got != want {
			t.Errorf("the format is %d (%v), want %d", got, err, want)
		}
		check(t, s.Close())
	}
	wantVersion(1)
	wantVersion(1)
	check(t, RaiseFormat(files, "store"))
	wantVersion(2)
}
