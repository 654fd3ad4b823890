package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sort"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/event"
)

// ContentLabel is the kind of label that may be derived from all of a run's content, and so dies with any erasure in it.
const ContentLabel = 's'

const (
	// rewritePacks bounds the packs that one batch of an erasure rewrites.
	rewritePacks = 256
	// purgeBytes bounds the stretch of the log that one compaction of an erasure spans.
	purgeBytes = 8 << 20
)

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
	s.hides.Add(1)
}

// Hides returns how often Hide was called.
func (s *Store) Hides() uint64 { return s.hides.Load() }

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

// PurgedInMirror returns what MarkPurgedInMirror was last given, if it has been called.
func (s *Store) PurgedInMirror() (size uint64, marked bool, err error) {
	value, found, err := s.get(keyMirrored)
	if !found {
		return 0, false, err
	}
	size, err = parseNumber(value, "mirror's erasure")
	return size, err == nil, err
}

// MarkPurgedInMirror records that the erasures among the log's first size entries are done in the mirror.
func (s *Store) MarkPurgedInMirror(size uint64) error {
	return s.write(func(b *pebble.Batch) error { return b.Set(keyMirrored, number(size), nil) })
}

// Lacking returns what PutLacking was given, or nil.
func (s *Store) Lacking() ([]byte, error) {
	list, _, err := s.get(keyLacking)
	return list, err
}

// PutLacking keeps, in a copy of a store, the list of erasures that its entries show and its log lacks.
func (s *Store) PutLacking(list []byte) error {
	return s.write(func(b *pebble.Batch) error { return b.Set(keyLacking, list, nil) })
}

// Purge destroys what is hidden, in every file, and then marks the log's erasures as done. It has one
// caller at a time, and nothing is hidden meanwhile. After a crash it is run again, and does the rest.
// It works on a store that is open for reading too. After [ErrNoSpace] the store is as sound as before.
func (s *Store) Purge() (err error) {
	if s.sealed {
		if err := s.makeRoomToWrite(); err != nil {
			return err
		}
		if err := s.use(func() error { return s.checkRoom(0) }); err != nil {
			return err
		}
		// A damaged store is left as it is, for a salvage or a rebuild.
		if err := s.CheckTables(context.Background()); err != nil {
			return err
		}
		if err := s.Damage(); err != nil {
			return err
		}
		if _, err := s.reopen(false); err != nil {
			return err
		}
		defer func() {
			_, reopenErr := s.reopen(true)
			err = errors.Join(err, reopenErr)
		}()
	}
	size := s.Size()
	s.fence.Store(size)
	defer s.fence.Store(0)
	// A deleted key lives on in its tombstone until that meets it at the lowest level. So the labels go there first.
	if err := s.withRoom(func() error { return s.exclusively(s.flushTailIfRoom) }); err != nil {
		return err
	}
	if err := s.settle(spaceRange(spaceLabel)); err != nil {
		return err
	}
	indexes, err := s.hiddenIndexes()
	for len(indexes) > 0 && err == nil {
		indexes, err = s.purgeSome(indexes)
	}
	if err != nil {
		return err
	}
	if err := s.settle(spaceRange(spaceLabel)); err != nil {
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

func (s *Store) flushTailIfRoom() error {
	const recordBytes = 40 // of a label or a run in a batch, roughly
	if err := s.use(func() error { return s.checkRoom(recordBytes * (len(s.tail.labels) + len(s.tail.runs))) }); err != nil {
		return err
	}
	return s.flushTail()
}

// hiddenIndexes returns the indexes of the hidden entries, in order.
func (s *Store) hiddenIndexes() (indexes []uint64, _ error) {
	s.mu.RLock()
	hidden := maps.Clone(s.hidden)
	s.mu.RUnlock()
	for run, erasures := range hidden {
		// The opening bears the run's ContentLabel.
		for _, erasure := range append([]event.Erasure{{Run: run}}, erasures...) {
			for entry, err := range s.Run(run, erasure.FirstSeq, erasure.LastSeq+1, All(EnvelopeOnly)) {
				if err != nil {
					return nil, err
				}
				if entry.Run != run || entry.Seq < erasure.FirstSeq || entry.Seq > erasure.LastSeq {
					return nil, corrupt("the index of run %d leads to another event, at index %d", run, entry.Index)
				}
				indexes = append(indexes, entry.Index)
			}
		}
	}
	slices.Sort(indexes)
	return indexes, nil
}

// payloadRanges returns the keys of the packs and the large payloads from one index to another.
func payloadRanges(first, last uint64) []pebble.KeyRange {
	return []pebble.KeyRange{
		// A pack is keyed by its last index, which may be past the last one erased.
		{Start: key(spacePrivate, first), End: key(spacePrivate, last+packEntries)},
		{Start: key(spaceBlob, first), End: key(spaceBlob, last+1)},
	}
}

// purgeSome destroys the payloads at the first of the rising indexes, and returns the rest. A compaction
// copies all that lies between its keys before it frees any, so each takes only a short stretch of the log.
func (s *Store) purgeSome(indexes []uint64) (rest []uint64, err error) {
	free, _ := s.fuse.room(s.dir)
	count := max(1, sort.Search(len(indexes), func(i int) bool {
		size, sizeErr := s.diskUsage(payloadRanges(indexes[0], indexes[i]))
		err = cmp.Or(err, sizeErr)
		return size > min(purgeBytes, free/16)
	}))
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(indexes[:count], int(s.fitted(rewritePacks))) {
		if err := s.withRoom(func() error { return s.rewrite(some) }); err != nil {
			return nil, err
		}
	}
	return indexes[count:], s.settle(payloadRanges(indexes[0], indexes[count-1])...)
}

// rewrite scrubs the packs that hold the rising indexes. One batch takes a payload, its salt and its labels together.
func (s *Store) rewrite(indexes []uint64) error {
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
			if err := closeIterator(it, r.close(err)); err != nil {
				return err
			}
			return s.checkRoom(b.Len())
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
		value, found, err := s.getOpen(labelKey(e.Scope(label), label))
		// A name is free once it is hidden, so the label may be a newer run's by now.
		if found && slices.Equal(value, number(e.Index)) && !slices.Contains(e.Labels, label) {
			err = b.Delete(labelKey(e.Scope(label), label), nil)
		}
		if err != nil {
			return err
		}
	}
	if before.isBlob() && !e.isBlob() {
		return errors.Join(s.deleteBlob(b, e.Index), s.deleteSize(b, e))
	}
	return nil
}
