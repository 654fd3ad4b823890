package store

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/merkle"
)

// Commit appends entries, whose indexes continue the log, with the hashes of their leaves.
// It returns once they are durable, and only then can anyone read them.
func (s *Store) Commit(entries []Entry, leaves []merkle.Hash) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	if err := s.Damage(); err != nil {
		return err
	}
	if s.readOnly && !s.sealed {
		if err := s.StartWriting(); err != nil {
			return err
		}
	}
	if s.tail.isFull() {
		// A crash here loses nothing: the tail is rebuilt from the log.
		if err := s.flushTail(); err != nil {
			return err
		}
	}
	edge, tiles := s.edge.Append(leaves...)
	// One batch: a crash leaves all of these entries and their tiles, or none.
	err := s.write(func(b *pebble.Batch) error {
		return errors.Join(s.putPacks(b, entries), putTiles(b, tiles))
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.edge = edge
	for i := range entries {
		s.tail.add(&entries[i])
	}
	if s.grown != nil {
		close(s.grown)
		s.grown = nil
	}
	return nil
}

// exclusively runs f between two commits.
func (s *Store) exclusively(f func() error) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	return f()
}

func (s *Store) putPacks(b *pebble.Batch, entries []Entry) error {
	for len(entries) > 0 {
		pack := entries[:packLength(entries)]
		entries = entries[len(pack):]
		last := pack[len(pack)-1].Index
		s.scratch = appendEntries(s.scratch[:0], pack)
		err := b.Set(key(spaceEntries, last), s.scratch, nil)
		if slices.ContainsFunc(pack, isOfRunZero) {
			err = errors.Join(err, b.Set(spareKey(key(spaceEntries, last)), s.scratch, nil))
		}
		s.scratch = appendPrivate(s.scratch[:0], pack)
		err = errors.Join(err, b.Set(key(spacePrivate, last), s.scratch, nil))
		for i := range pack {
			if pack[i].isBlob() {
				err = errors.Join(err, putBlob(b, pack[i].Index, pack[i].Payload))
				err = errors.Join(err, s.putSize(b, pack[i].Run, pack[i].Index, len(pack[i].Payload)))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func packLength(entries []Entry) int {
	n := 0
	for size := 0; n < min(len(entries), packEntries) && size < packBytes; n++ {
		if size += len(entries[n].Envelope); !entries[n].isBlob() {
			size += len(entries[n].Payload)
		}
	}
	return n
}

// Size returns the number of durable entries.
func (s *Store) Size() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.edge.Size()
}

// Past returns a channel that is closed if the log has more than size entries, and otherwise when it next grows.
func (s *Store) Past(size uint64) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.edge.Size() > size {
		already := make(chan struct{})
		close(already)
		return already
	}
	if s.grown == nil {
		s.grown = make(chan struct{})
	}
	return s.grown
}
