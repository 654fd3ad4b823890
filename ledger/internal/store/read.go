package store

import (
	"bytes"
	"iter"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/event"
)

// A read holds Pebble's files for this much at most, so that a slow consumer blocks nothing.
const (
	readEntries = 256
	readBytes   = 4 << 20
)

// Detail is how much of an entry to read.
type Detail int

// The levels of detail.
const (
	EnvelopeOnly Detail = iota
	LabelsOnly          // the private part without a large payload
	Everything
)

// Range yields the entries from begin up to end. detail is asked about each one, given its envelope.
func (s *Store) Range(begin, end uint64, detail func(*Entry) Detail) iter.Seq2[Entry, error] {
	return s.entries(detail, nil, func(done uint64) ([]uint64, error) {
		var indexes []uint64
		for index := begin + done; index < end && len(indexes) < readEntries; index++ {
			indexes = append(indexes, index)
		}
		return indexes, nil
	})
}

// Run yields a run's entries from one sequence number up to another. detail may be called by two goroutines at once.
func (s *Store) Run(run, begin, end uint64, detail func(*Entry) Detail) iter.Seq2[Entry, error] {
	return s.RunAhead(run, begin, end, detail, nil)
}

// RunAhead is Run that shows preview the entries that it is about to yield, in place of any that it showed before.
func (s *Store) RunAhead(run, begin, end uint64, detail func(*Entry) Detail, preview func([]Entry)) iter.Seq2[Entry, error] {
	var stretch []uint64
	var stretchStart uint64
	return s.entries(detail, preview, func(done uint64) (_ []uint64, err error) {
		if begin+done >= end {
			return nil, nil
		}
		if done == 0 || done-stretchStart >= uint64(len(stretch)) {
			if stretch, err = s.runIndexes(run, begin+done); err != nil {
				return nil, err
			}
			stretchStart = done
		}
		rest := stretch[done-stretchStart:]
		return rest[:min(uint64(len(rest)), end-begin-done, readEntries)], nil
	})
}

// entries reads the indexes that next gives, told how many were read so far, until it gives none.
func (s *Store) entries(detail func(*Entry) Detail, preview func([]Entry), next func(done uint64) ([]uint64, error)) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for done := uint64(0); ; {
			indexes, err := next(done)
			hides := s.hides.Load()
			var entries []Entry
			if err == nil && len(indexes) > 0 {
				entries, err = s.readInHalves(indexes, detail)
			}
			if preview != nil {
				preview(entries)
			}
			for _, entry := range entries {
				// What was read ahead may have been erased since, and is then read again.
				if s.hides.Load() != hides {
					err = nil
					break
				}
				if done++; !yield(entry, nil) {
					return
				}
			}
			if err != nil {
				yield(Entry{}, err)
			}
			if err != nil || len(indexes) == 0 {
				return
			}
		}
	}
}

// readInHalves is read on two cores, for indexes so far apart that each takes blocks of its own.
func (s *Store) readInHalves(indexes []uint64, detail func(*Entry) Detail) ([]Entry, error) {
	half := len(indexes) / 2
	if half < packEntries || indexes[len(indexes)-1]-indexes[0] < uint64(len(indexes))*packEntries {
		return s.read(indexes, detail)
	}
	var second []Entry
	var secondErr error
	var reading sync.WaitGroup
	reading.Go(func() { second, secondErr = s.read(indexes[half:], detail) })
	first, err := s.read(indexes[:half], detail)
	if reading.Wait(); err != nil || len(first) < half {
		return first, err
	}
	return append(first, second...), secondErr
}

// read returns the entries at the first of the rising indexes: one at least, or an error.
func (s *Store) read(indexes []uint64, detail func(*Entry) Detail) ([]Entry, error) {
	entries := make([]Entry, 0, len(indexes))
	err := s.iterate(within(spaceEntries), func(it *pebble.Iterator) error {
		r := packReader{store: s, it: it}
		for size := 0; len(entries) < len(indexes) && size < readBytes; {
			entry, err := r.entry(indexes[len(entries)], detail)
			if err != nil {
				return r.close(err)
			}
			entries = append(entries, entry)
			size += len(entry.Envelope) + len(entry.Payload)
		}
		return r.close(nil)
	})
	return entries, err
}

// packReader keeps the pack that it last read, in Pebble's memory.
type packReader struct {
	store     *Store
	it        *pebble.Iterator
	privateIt *pebble.Iterator // nil until a private part is wanted
	entries   []Entry
	private   []Private
	// adjoins says that privateIt is at the pack before this one.
	adjoins bool
}

// jump is SeekGE within the key's space. A second SeekGE would first try some steps, and read a block for each.
func jump(it *pebble.Iterator, k []byte) bool {
	it.SetBounds(k, []byte{k[0] + 1})
	return it.First()
}

func (r *packReader) close(err error) error {
	if r.privateIt == nil {
		return err
	}
	return closeIterator(r.privateIt, err)
}

// holds reports whether a reader that only goes forward need not seek for index.
func (r *packReader) holds(index uint64) bool {
	return len(r.entries) > 0 && index <= r.entries[len(r.entries)-1].Index
}

func (r *packReader) entry(index uint64, detail func(*Entry) Detail) (Entry, error) {
	if !r.holds(index) {
		if err := r.seek(index); err != nil {
			return Entry{}, err
		}
	}
	if index < r.entries[0].Index {
		return Entry{}, corrupt("the entry at index %d is missing", index)
	}
	position := index - r.entries[0].Index
	entry := r.entries[position]
	entry.Envelope = bytes.Clone(entry.Envelope)
	wanted := detail(&entry)
	if wanted == EnvelopeOnly {
		return entry, nil
	}
	if err := r.loadPrivate(); err != nil {
		return Entry{}, err
	}
	entry.Private = r.private[position]
	entry.Payload, entry.Labels = bytes.Clone(entry.Payload), slices.Clone(entry.Labels)
	r.store.scrub(&entry)
	if wanted == Everything && entry.State == event.Present && entry.Payload == nil {
		var found bool
		var err error
		if entry.Payload, found, err = r.store.getBlob(index); err != nil {
			return Entry{}, err
		} else if !found && (!r.store.scrub(&entry) || entry.State != event.Erased) { // an erasure may have just taken it
			return Entry{}, corrupt("the payload at index %d is missing", index)
		}
	}
	return entry, nil
}

func (r *packReader) seek(index uint64) error {
	var found bool
	if len(r.entries) > 0 && index == r.entries[len(r.entries)-1].Index+1 {
		found = r.it.Next()
	} else {
		found = jump(r.it, key(spaceEntries, index))
	}
	if !found {
		return corrupt("the entry at index %d is missing", index)
	}
	last, err := keyNumber(r.it.Key(), 0)
	if err != nil {
		return err
	}
	pack, err := r.it.ValueAndErr()
	if err != nil {
		return err
	}
	if len(pack) == 0 { // it only marks the end of a gap
		return corrupt("the entry at index %d is missing", index)
	}
	r.adjoins = len(r.private) > 0 && index == r.entries[len(r.entries)-1].Index+1
	r.private = r.private[:0]
	r.entries, err = parseEntries(r.entries[:0], last, pack)
	return err
}

func (r *packReader) loadPrivate() error {
	if len(r.private) > 0 {
		return nil
	}
	last := r.entries[len(r.entries)-1].Index
	var err error
	if r.privateIt == nil {
		if r.privateIt, err = r.store.db.NewIter(within(spacePrivate)); err != nil {
			return err
		}
	}
	var pack []byte
	k := key(spacePrivate, last)
	if (r.adjoins && r.privateIt.Next() || !r.adjoins && jump(r.privateIt, k)) && bytes.Equal(r.privateIt.Key(), k) {
		if pack, err = r.privateIt.ValueAndErr(); err != nil {
			return err
		}
	}
	r.private, err = parsePrivate(r.private, last, len(r.entries), pack)
	return err
}

// All asks for the same detail of every entry.
func All(detail Detail) func(*Entry) Detail { return func(*Entry) Detail { return detail } }

// Salvage is Range that goes on after damage. With each error it yields an entry that has its
// Index, and its envelope if that could be read.
func (s *Store) Salvage(begin, end uint64, detail func(*Entry) Detail) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for next := begin; next < end; {
			for entry, err := range s.Range(next, end, detail) {
				if err != nil {
					entry = Entry{Index: next}
					if bare, err := s.read([]uint64{next}, All(EnvelopeOnly)); err == nil {
						entry = bare[0]
					}
				}
				if next++; !yield(entry, err) {
					return
				}
			}
		}
	}
}
