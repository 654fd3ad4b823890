package store

import (
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/event"
)

// ContentLabel is the kind of label that may be derived from all of a run's content, and so dies with any erasure in it.
const ContentLabel = 's'

// rewritePacks bounds the packs that one batch of an erasure rewrites.
const rewritePacks = 256

// Scrub removes from an entry what the erasures of its run destroy, and reports whether there was any.
func (e *Entry) Scrub(erasures []event.Erasure) bool {
	labels, state := len(e.Labels), e.State
	switch {
	case slices.ContainsFunc(erasures, func(x event.Erasure) bool { return x.FirstSeq <= e.Seq && e.Seq <= x.LastSeq }):
		if e.Private = (Private{State: state}); state == event.Present {
			e.State = event.Erased
		}
	case len(erasures) > 0 && e.Seq == 0:
		e.Labels = slices.DeleteFunc(slices.Clone(e.Labels), func(label Label) bool { return label[0] == ContentLabel })
	}
	return len(e.Labels) != labels || e.State != state
}

// Hide makes every reader see an erasure as done. It lasts until Purge has done it, or the store is closed.
func (s *Store) Hide(erasure event.Erasure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hidden == nil {
		s.hidden = map[uint64][]event.Erasure{}
	}
	s.hidden[erasure.Run] = append(s.hidden[erasure.Run], erasure)
	s.hiding.Store(true)
}

// Hiding reports whether some erasure is hidden and not yet done.
func (s *Store) Hiding() bool { return s.hiding.Load() }

func (s *Store) scrub(e *Entry) bool {
	if !s.Hiding() {
		return false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return e.Scrub(s.hidden[e.Run])
}

// Purged returns the size of the log whose erasures are all done.
func (s *Store) Purged() (uint64, error) {
	value, found, err := s.get(keyPurged)
	if !found {
		return 0, err
	}
	return parseNumber(value, "erasure")
}

// MarkPurged records that the erasures among the log's first size entries are done.
func (s *Store) MarkPurged(size uint64) error {
	return s.write(func(b *pebble.Batch) error { return b.Set(keyPurged, number(size), nil) })
}

// Purge destroys what is hidden, in every file, and then marks the log's erasures as done. It has one
// caller at a time, and nothing is hidden meanwhile. After a crash it is run again, and does the rest.
// It works on a store that is open for reading too.
func (s *Store) Purge() (err error) {
	if s.sealed {
		if _, err := s.reopen(false); err != nil {
			return err
		}
		defer func() {
			_, reopenErr := s.reopen(true)
			err = errors.Join(err, reopenErr)
		}()
	}
	size := s.Size()
	// A deleted key lives on in its tombstone until that meets it at the lowest level. So the labels go there first.
	if err := s.exclusively(func() error { return s.flushTail() }); err != nil {
		return err
	}
	if err := s.settle(spaceRange(spaceLabel)); err != nil {
		return err
	}
	first, last, err := s.rewriteHidden()
	if err != nil {
		return err
	}
	// A pack is keyed by its last index, which may be past the last one erased.
	packs := pebble.KeyRange{Start: key(spacePrivate, first), End: key(spacePrivate, last+packEntries)}
	blobs := pebble.KeyRange{Start: key(spaceBlob, first), End: key(spaceBlob, last+1)}
	if err := s.settle(packs, blobs, spaceRange(spaceLabel)); err != nil {
		return err
	}
	if err := s.dropOldFiles(); err != nil {
		return err
	}
	if err := s.MarkPurged(size); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hidden = nil
	s.hiding.Store(false)
	return nil
}

// rewriteHidden rewrites the packs of the hidden entries, and returns the lowest and highest index among those.
func (s *Store) rewriteHidden() (first, last uint64, err error) {
	s.mu.RLock()
	hidden := maps.Clone(s.hidden)
	s.mu.RUnlock()
	first = s.Size()
	var indexes []uint64
	for _, run := range slices.Sorted(maps.Keys(hidden)) {
		// The opening bears the run's ContentLabel.
		for _, erasure := range append([]event.Erasure{{Run: run}}, hidden[run]...) {
			for entry, err := range s.Run(run, erasure.FirstSeq, erasure.LastSeq+1, All(EnvelopeOnly)) {
				if err != nil {
					return 0, 0, err
				}
				if entry.Run != run || entry.Seq < erasure.FirstSeq || entry.Seq > erasure.LastSeq {
					return 0, 0, corrupt("the index of run %d leads to another event, at index %d", run, entry.Index)
				}
				first, last = min(first, entry.Index), max(last, entry.Index)
				if indexes = append(indexes, entry.Index); len(indexes) < rewritePacks {
					continue
				}
				if err := s.rewrite(indexes); err != nil {
					return 0, 0, err
				}
				indexes = indexes[:0]
			}
		}
	}
	return min(first, last), last, s.rewrite(indexes)
}

// rewrite scrubs the packs that hold the indexes. One batch takes a payload, its salt and its labels together.
func (s *Store) rewrite(indexes []uint64) error {
	slices.Sort(indexes)
	return s.exclusively(func() error {
		return s.write(func(b *pebble.Batch) error {
			it, err := s.db.NewIter(within(spaceEntries))
			if err != nil {
				return err
			}
			r := packReader{store: s, it: it}
			for _, index := range indexes {
				if err == nil && !r.holds(index) {
					err = r.rewritePack(b, index)
				}
			}
			return closeIterator(it, err)
		})
	})
}

// unreadBlob stands for a large payload in a pack that is written again without reading it.
var unreadBlob = make([]byte, maxPackedPayload+1)

func (r *packReader) rewritePack(b *pebble.Batch, index uint64) error {
	if err := r.seek(index); err != nil {
		return err
	}
	err := r.loadPrivate()
	changed := false
	for i := 0; i < len(r.entries) && err == nil; i++ {
		e := &r.entries[i]
		if e.Private = r.private[i]; e.State == event.Present && e.Payload == nil {
			e.Payload = unreadBlob
		}
		before := e.Private
		if r.store.scrub(e) {
			changed = true
			err = r.store.deleteScrubbed(b, e, before)
		}
	}
	if err != nil || !changed {
		return err
	}
	return b.Set(key(spacePrivate, r.entries[len(r.entries)-1].Index), appendPrivate(nil, r.entries), nil)
}

// deleteScrubbed deletes what an entry had outside its pack, and has no more.
func (s *Store) deleteScrubbed(b *pebble.Batch, e *Entry, before Private) error {
	for _, label := range before.Labels {
		value, found, err := s.getOpen(labelKey(label))
		// A name is free once it is hidden, so the label may be a newer run's by now.
		if found && slices.Equal(value, number(e.Index)) && !slices.Contains(e.Labels, label) {
			err = b.Delete(labelKey(label), nil)
		}
		if err != nil {
			return err
		}
	}
	if before.isBlob() && !e.isBlob() {
		return b.Delete(key(spaceBlob, e.Index), nil)
	}
	return nil
}
