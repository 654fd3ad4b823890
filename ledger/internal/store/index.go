package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// The tail is written out when it has this many entries, or when rebuilding it would read this many bytes.
const (
	tailEntries = 32 << 10
	tailBytes   = 64 << 20
)

// stretchEntries bounds a record of the index of runs, which is decoded whole to find one event.
const stretchEntries = 1 << 10

// tail indexes the entries that the indexes in Pebble do not cover yet.
type tail struct {
	runs           map[uint64]stretch
	opened         []uint64
	labels         map[Label]place
	entries, bytes int
}

// place is where a label leads, and the scope of that entry.
type place struct{ scope, index uint64 }

type placedLabel struct {
	place
	label Label
}

// stretch holds the log indexes of consecutive events of one run.
type stretch struct {
	firstSeq uint64
	indexes  []uint64
}

func (s stretch) end() uint64 { return s.firstSeq + uint64(len(s.indexes)) }

func newTail() tail { return tail{runs: map[uint64]stretch{}, labels: map[Label]place{}} }

func (t *tail) isFull() bool { return t.entries >= tailEntries || t.bytes >= tailBytes }

func (t *tail) add(e *Entry) {
	run, known := t.runs[e.Run]
	if !known {
		run.firstSeq = e.Seq
	}
	run.indexes = append(run.indexes, e.Index)
	t.runs[e.Run] = run
	if e.Run == e.Index {
		t.opened = append(t.opened, e.Run)
	}
	for _, label := range e.Labels {
		t.labels[label] = place{e.Scope(label), e.Index}
	}
	t.entries++
	t.bytes += len(e.Envelope) + min(len(e.Payload), maxPackedPayload)
}

// sortedLabels returns the labels in the order of their keys.
func (t *tail) sortedLabels() []placedLabel {
	labels := make([]placedLabel, 0, len(t.labels))
	for label, place := range t.labels {
		labels = append(labels, placedLabel{place, label})
	}
	slices.SortFunc(labels, func(a, b placedLabel) int {
		if a.scope != b.scope {
			return cmp.Compare(a.scope, b.scope)
		}
		return bytes.Compare(a.label[:], b.label[:])
	})
	return labels
}

func (s *Store) loadTail(size uint64) error {
	s.tail, s.filter = newTail(), newFilter(size)
	indexed, err := s.Indexed()
	if err != nil {
		return err
	}
	if indexed > size {
		return corrupt("its indexes cover %d entries, and its log has %d", indexed, size)
	}
	for entry, err := range s.Range(indexed, size, All(LabelsOnly)) {
		if err != nil {
			return err
		}
		s.tail.add(&entry)
	}
	return nil
}

// flushTail moves the tail into Pebble, and deletes the given keys with it. No commit may run meanwhile.
func (s *Store) flushTail(deletions ...[]byte) error {
	labels := s.tail.sortedLabels()
	err := s.write(func(b *pebble.Batch) (err error) {
		for _, placed := range labels {
			err = errors.Join(err, b.Set(labelKey(placed.scope, placed.label), number(placed.index), nil))
		}
		for _, run := range slices.Sorted(maps.Keys(s.tail.runs)) {
			end := s.tail.runs[run].firstSeq
			for indexes := range slices.Chunk(s.tail.runs[run].indexes, stretchEntries) {
				end += uint64(len(indexes))
				err = errors.Join(err, b.Set(key(spaceRun, run, end-1), encodeRising(indexes), nil))
			}
		}
		for _, key := range deletions {
			err = errors.Join(err, b.Delete(key, nil))
		}
		return errors.Join(err, b.Set(keyIndexed, number(s.edge.Size()), nil))
	})
	if err != nil {
		return err
	}
	// Readers look in the tail first and then in Pebble, so they miss nothing in between.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filter.add(labels, s.edge.Size())
	clear(s.tail.labels)
	s.tail = tail{runs: map[uint64]stretch{}, labels: s.tail.labels}
	return nil
}

func encodeRising(numbers []uint64) (value []byte) {
	var previous uint64
	for _, n := range numbers {
		value, previous = binary.AppendUvarint(value, n-previous), n
	}
	return value
}

func parseStretch(k, value []byte) (stretch, error) {
	lastSeq, err := keyNumber(k, 1)
	if err != nil {
		return stretch{}, err
	}
	var indexes []uint64
	c := cursor{rest: value}
	for index := uint64(0); len(c.rest) > 0 && !c.broken; {
		previous := index
		if index += c.number(); len(indexes) > 0 && index <= previous {
			c.broken = true
		}
		indexes = append(indexes, index)
	}
	if c.broken || len(indexes) == 0 || uint64(len(indexes))-1 > lastSeq {
		return stretch{}, corrupt("the index record %x is malformed", k)
	}
	return stretch{firstSeq: lastSeq - uint64(len(indexes)-1), indexes: indexes}, nil
}

// Indexed returns the size of the log that the stored indexes cover.
func (s *Store) Indexed() (uint64, error) { return s.getNumber(keyIndexed) }

func (s *Store) tailOf(run uint64) (stretch, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	recent, found := s.tail.runs[run]
	return recent, found
}

// storedStretch returns the stretch of the run that seek finds, or an empty one.
func (s *Store) storedStretch(run uint64, seek func(*pebble.Iterator) bool) (found stretch, err error) {
	bounds := &pebble.IterOptions{LowerBound: key(spaceRun, run), UpperBound: key(spaceRun, run, ^uint64(0))}
	err = s.iterate(bounds, func(it *pebble.Iterator) (err error) {
		if seek(it) {
			found, err = parseStretch(it.Key(), it.Value())
		}
		return err
	})
	return found, err
}

// runIndexes returns the log indexes of a run's events from seq on: one at least.
func (s *Store) runIndexes(run, seq uint64) ([]uint64, error) {
	found, recent := s.tailOf(run)
	if !recent || seq < found.firstSeq {
		var err error
		if found, err = s.storedStretch(run, func(it *pebble.Iterator) bool { return it.SeekGE(key(spaceRun, run, seq)) }); err != nil {
			return nil, err
		}
	}
	if seq < found.firstSeq || seq >= found.end() {
		return nil, corrupt("event %d of run %d is missing from the index", seq, run)
	}
	return found.indexes[seq-found.firstSeq:], nil
}

// RunLength returns the number of a run's events: 0 if there is no such run.
func (s *Store) RunLength(run uint64) (uint64, error) {
	if recent, found := s.tailOf(run); found {
		return recent.end(), nil
	}
	last, err := s.storedStretch(run, (*pebble.Iterator).Last)
	return last.end(), err
}

// NextRun returns the lowest run id that is at least from.
func (s *Store) NextRun(from uint64) (run uint64, found bool, err error) {
	s.mu.RLock()
	opened := s.tail.opened
	s.mu.RUnlock()
	// Runs opened in the tail come after all that Pebble's index knows.
	position, _ := slices.BinarySearch(opened, from)
	if position == 0 || position == len(opened) {
		err = s.iterate(within(spaceRun), func(it *pebble.Iterator) (err error) {
			if found = it.SeekGE(key(spaceRun, from)); found {
				run, err = keyNumber(it.Key(), 0)
			}
			return err
		})
	}
	if !found && err == nil && position < len(opened) {
		return opened[position], true, nil
	}
	return run, found, err
}
