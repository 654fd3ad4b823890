package store

import (
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/event"
)

// largePayload is the size above which a payload is in the index of sizes, and the unit to which that rounds up.
const largePayload = 256 << 10

// Sizes describes large payloads in bytes, so that a reader can set memory aside before it reads them.
type Sizes struct {
	// Opening is the size of the largest that opens a run.
	Opening, Largest, Total uint64
	// End is the log index after the last.
	End uint64
}

// unknownSizes stands for an index that could not be made or read.
var unknownSizes = Sizes{event.MaxPayloadSize, event.MaxPayloadSize, event.MaxInteger, math.MaxUint64}

func (s *Sizes) add(run, index, size uint64) {
	if index == run {
		s.Opening = max(s.Opening, size)
	}
	s.Largest, s.Total, s.End = max(s.Largest, size), s.Total+size, max(s.End, index+1)
}

// sizeIndex sums up spaceSize. Until the next open, the sum counts erased payloads too.
type sizeIndex struct {
	load sync.Once
	// unknown is set only within load.
	unknown bool
	mu      sync.Mutex
	all     Sizes
}

func (x *sizeIndex) add(run, index, size uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.all.add(run, index, size)
}

func (s *Store) putSize(b *pebble.Batch, run, index uint64, size int) error {
	if size <= largePayload {
		return nil
	}
	rounded := uint64(size+largePayload-1) / largePayload * largePayload
	s.sizes.add(run, index, rounded)
	return b.Set(key(spaceSize, run, index), number(rounded), nil)
}

// AllSizes returns the sizes of the whole log. They may be too high, and are never too low.
func (s *Store) AllSizes() Sizes {
	s.sizes.load.Do(func() {
		s.sizes.unknown = s.indexSizes() != nil || s.eachSize(within(spaceSize), s.sizes.add) != nil
	})
	if s.sizes.unknown {
		return unknownSizes
	}
	s.sizes.mu.Lock()
	defer s.sizes.mu.Unlock()
	return s.sizes.all
}

// RunSizes is AllSizes for one run.
func (s *Store) RunSizes(run uint64) (sizes Sizes) {
	if all := s.AllSizes(); all.End <= run {
		return Sizes{}
	}
	bounds := &pebble.IterOptions{LowerBound: key(spaceSize, run), UpperBound: key(spaceSize, run, math.MaxUint64)}
	if s.sizes.unknown || s.eachSize(bounds, sizes.add) != nil {
		return unknownSizes
	}
	return sizes
}

func (s *Store) eachSize(bounds *pebble.IterOptions, visit func(run, index, size uint64)) error {
	return s.iterate(bounds, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			index, err := keyNumber(it.Key(), 1)
			if err != nil {
				return err
			}
			run, _ := keyNumber(it.Key(), 0) // the key is long enough
			size, err := parseNumber(it.Value(), "size")
			if err != nil {
				return err
			}
			visit(run, index, size)
		}
		return nil
	})
}

// indexSizes makes the index in a store that was written without it. After a crash it begins again.
func (s *Store) indexSizes() error {
	if _, done, err := s.get(keySized); done || err != nil {
		return err
	}
	if s.readOnly {
		return ErrClosed
	}
	for next, end := uint64(0), s.Size(); next < end; {
		index, size, err := s.skimBlobs(next, end)
		if err == nil && size > largePayload {
			err = s.indexSize(index, size)
		}
		if err != nil {
			return err
		}
		next = index + 1
	}
	return s.write(func(b *pebble.Batch) error { return b.Set(keySized, nil, nil) })
}

// skimBlobs returns the last blob that it looked at, or end. It stops at a large one, and after as much as one read takes.
func (s *Store) skimBlobs(begin, end uint64) (index uint64, size int, _ error) {
	bounds := &pebble.IterOptions{LowerBound: key(spaceBlob, begin), UpperBound: key(spaceBlob, end)}
	err := s.iterate(bounds, func(it *pebble.Iterator) (err error) {
		total := 0
		for it.First(); it.Valid(); it.Next() {
			if size, err = blobSize(it); err != nil {
				return err
			}
			if total += size; size > largePayload || total > readBytes {
				index, err = keyNumber(it.Key(), 0)
				return err
			}
		}
		index, size = end, 0
		return nil
	})
	return index, size, err
}

func (s *Store) indexSize(index uint64, size int) error {
	entries, err := s.read([]uint64{index}, All(EnvelopeOnly))
	if err != nil {
		return err
	}
	return s.write(func(b *pebble.Batch) error { return s.putSize(b, entries[0].Run, index, size) })
}

func (s *Store) deleteSize(b *pebble.Batch, e *Entry) error {
	k := key(spaceSize, e.Run, e.Index)
	if _, found, err := s.getOpen(k); !found {
		return err
	}
	return b.Delete(k, nil)
}
