package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

func commitPayload(t *testing.T, s *Store, size int) []byte {
	e := entryAt(s, s.Size())
	e.Payload = make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(e.Index)}).Read(e.Payload)
	check(t, s.Commit([]Entry{e}, []merkle.Hash{merkle.HashLeaf(e.Leaf().Encode())}))
	return e.Payload
}

func payloadAt(s *Store, index uint64) ([]byte, error) {
	entries, err := s.read([]uint64{index}, All(Everything))
	if err != nil {
		return nil, err
	}
	return entries[0].Payload, nil
}

func TestBlobsWholeOrInPartsAreReadAndErased(t *testing.T) {
	s := created(t, vfs.NewMem())
	var payloads [][]byte
	for _, size := range []int{1, partSize, partSize + 1, 3 * partSize, 2*partSize + 1, 2 * partSize} {
		payloads = append(payloads, commitPayload(t, s, size))
	}
	// As format 1 has it.
	check(t, s.write(func(b *pebble.Batch) error {
		return errors.Join(s.deleteBlob(b, 4), b.Set(key(spaceBlob, 4), payloads[4], nil))
	}))
	for index, want := range payloads {
		if got, err := payloadAt(s, uint64(index)); !bytes.Equal(got, want) {
			t.Errorf("index %d: got %d bytes for %d, and %v", index, len(got), len(want), err)
		}
	}
	s.Hide(event.Erasure{Run: 0, FirstSeq: 1, LastSeq: 4})
	check(t, s.Purge())
	var left []byte
	check(t, s.iterate(within(spaceBlob), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			left = append(left, it.Value()...)
		}
		return nil
	}))
	if !bytes.Equal(left, payloads[5]) {
		t.Errorf("%d bytes are left, and not just the last payload's", len(left))
	}
}

func TestABlobThatLacksAPartIsDamaged(t *testing.T) {
	s := created(t, vfs.NewMem())
	for index := range uint64(3) {
		commitPayload(t, s, 3*partSize)
		check(t, s.write(func(b *pebble.Batch) error { return b.Delete(key(spaceBlob, index, 3*partSize, index*partSize), nil) }))
		if got, err := payloadAt(s, index); !errors.Is(err, ErrCorrupt) {
			t.Errorf("without part %d: got %d bytes, and %v", index, len(got), err)
		}
	}
}

// smallDisk makes the store's tables small.
type smallDisk struct{ vfs.FS }

func (smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 64 << 20, TotalBytes: 64 << 20}, nil
}

// filesWithParts counts the files that hold some part of a random payload.
func filesWithParts(t *testing.T, files vfs.FS, payload []byte) (count int) {
	names, err := files.List(folder)
	check(t, err)
	for _, name := range names {
		file, err := files.Open(files.PathJoin(folder, name))
		check(t, err)
		content, err := readWhole(file)
		check(t, errors.Join(err, file.Close()))
		for part := range slices.Chunk(payload, partSize) {
			if bytes.Contains(content, part[100:116]) || bytes.Contains(content, part[200:216]) {
				count++
				break
			}
		}
	}
	return count
}

func TestNoFileKeepsAPartOfAnErasedBlobWhereverAPurgeCrashes(t *testing.T) {
	disk := vfs.NewCrashableMem()
	check(t, disk.MkdirAll(folder, 0o700))
	newFuse(disk).syncFolder("/")
	var mu sync.Mutex
	var crashes []*vfs.MemFS
	var purging atomic.Bool
	s := created(t, smallDisk{errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if purging.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			mu.Lock()
			defer mu.Unlock()
			crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{}))
		}
		return nil
	}))})
	commitPayload(t, s, 1)
	erased, kept := commitPayload(t, s, 5*partSize), commitPayload(t, s, partSize+1)
	check(t, s.settle(spaceRange(spaceBlob)))
	check(t, s.dropOldFiles())
	if count := filesWithParts(t, disk.CrashClone(vfs.CrashCloneCfg{}), erased); count < 2 {
		t.Fatalf("the parts are in %d tables", count)
	}
	erase := func(s *Store) {
		s.Hide(event.Erasure{Run: 0, FirstSeq: 1, LastSeq: 1})
		check(t, s.Purge())
	}
	purging.Store(true)
	erase(s)
	purging.Store(false)
	check(t, s.Close())
	for step, crashed := range append(crashes, disk) {
		s := opened(t, smallDisk{crashed})
		check(t, s.StartWriting())
		purged, err := s.Purged()
		if check(t, err); purged == 0 {
			erase(s)
		}
		if got, err := payloadAt(s, 2); !bytes.Equal(got, kept) {
			t.Errorf("step %d: the next payload has %d bytes, and %v", step, len(got), err)
		}
		check(t, s.Close())
		if count := filesWithParts(t, crashed, erased); count > 0 {
			t.Errorf("step %d: %d files hold a part", step, count)
		}
	}
}
