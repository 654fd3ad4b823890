package store

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Label stands for a name, a subject tag or an idempotency key in the index: its kind, and a keyed hash of it.
type Label [16]byte

// labeller is the state of the keyed hash, which costs more to set up than to use.
type labeller struct {
	mac    hash.Hash
	buffer []byte
}

// Label returns the label of text, among those of one kind within one run.
func (s *Store) Label(kind byte, run uint64, text string) Label {
	l, _ := s.labellers.Get().(*labeller)
	if l == nil {
		l = &labeller{mac: hmac.New(sha256.New, s.secret)}
	}
	defer s.labellers.Put(l)
	l.mac.Reset()
	l.buffer = append(binary.BigEndian.AppendUint64(append(l.buffer[:0], kind), run), text...)
	l.mac.Write(l.buffer)
	l.buffer = l.mac.Sum(l.buffer[:1])
	return Label(l.buffer)
}

// Secret returns the key of the labels, for a copy of the store.
func (s *Store) Secret() []byte { return s.secret }

// openings is the scope of the labels that openings bear.
const openings = math.MaxUint64

// SubjectLabel is the kind of label that is found as an opening's is, whichever event bears it.
const SubjectLabel = 't'

// Scope returns where one of the entry's labels is indexed. Those of later events are indexed by run, so that
// new ones fall near each other and compaction leaves the old ones alone.
func (e *Entry) Scope(label Label) uint64 {
	if e.Seq == 0 || label[0] == SubjectLabel {
		return openings
	}
	return e.Run
}

// Find returns the index of the opening that bears a label.
func (s *Store) Find(label Label) (index uint64, found bool, err error) {
	return s.find(openings, 0, label)
}

// FindSince is Find for a label that no opening before that index bears.
func (s *Store) FindSince(since uint64, label Label) (index uint64, found bool, err error) {
	return s.find(openings, since, label)
}

// FindIn returns the index of the entry that bears a label and has that scope.
func (s *Store) FindIn(scope uint64, label Label) (index uint64, found bool, err error) {
	if scope == openings {
		return s.Find(label)
	}
	// No event of a run comes before the index that is its id.
	return s.find(scope, scope, label)
}

func (s *Store) find(scope, since uint64, label Label) (index uint64, found bool, err error) {
	hiding := s.Hiding()
	if index, found, err = s.findLabel(scope, since, label); !found || !hiding {
		return index, found, err
	}
	entries, err := s.read([]uint64{index}, All(LabelsOnly))
	if err != nil || !slices.Contains(entries[0].Labels, label) {
		return 0, false, err
	}
	return index, true, nil
}

func (s *Store) findLabel(scope, since uint64, label Label) (index uint64, found bool, err error) {
	s.mu.RLock()
	place, recent := s.tail.labels[label]
	absent := !recent && s.filter.excludes(since, label)
	s.mu.RUnlock()
	if recent || absent {
		return place.index, recent, nil
	}
	value, found, err := s.get(labelKey(scope, label))
	if !found {
		return 0, false, err
	}
	index, err = parseNumber(value, "label")
	return index, err == nil, err
}

// CountLabels returns how many stored labels lead to an index below size.
func (s *Store) CountLabels(size uint64) (count uint64, err error) {
	err = s.iterate(within(spaceLabel), func(it *pebble.Iterator) error {
		count = 0
		for it.First(); it.Valid(); it.Next() {
			index, err := parseNumber(it.Value(), "label")
			if err != nil {
				return err
			}
			if index < size {
				count++
			} else if index >= s.Size() {
				return corrupt("a label leads past the end of the log")
			}
		}
		return nil
	})
	return count, err
}
