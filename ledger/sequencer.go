package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
)

// The queue of appends that wait for the disk takes no more once it holds this many, or this many bytes.
const (
	MaxQueuedAppends = 1 << 12
	MaxQueuedBytes   = 64 << 20
)

// groupBytes bounds one commit, beyond its first request.
const groupBytes = 8 << 20

// errLabelRace says that another run took the request's name or key first.
var errLabelRace = errors.New("the label was taken meanwhile")

// request is one atomic append, encoded and hashed by its caller.
type request struct {
	entries []store.Entry
	// leaves is nil if the entries open a run: only the sequencer knows its id.
	leaves []merkle.Hash
	bytes  int
	// first and last are the times of the first and the last entry.
	first, last time.Time
	// subjects become labels once the run has its id.
	subjects []string
	// searched is a size of the log within which no run has the opening's name or key.
	searched uint64

	// wake gives the caller its result, or the lead.
	wake sync.WaitGroup
	done bool
	err  error
}

// sequencer gives requests their place in the log. It has no goroutine and no
// timer: a caller that finds it idle commits for itself and for all who queued
// meanwhile, and then hands the lead to the first who came too late.
type sequencer struct {
	store *store.Store
	floor floor
	time  logTime

	mu      sync.Mutex
	queue   []*request
	queued  int           // the bytes in queue
	room    chan struct{} // closed when the queue next shrinks, if anyone waits for that
	leading bool

	// The leader's scratch space.
	entries []store.Entry
	leaves  []merkle.Hash
}

// submit returns once the request is durable or has failed.
func (s *sequencer) submit(ctx context.Context, r *request) error {
	if err := s.lockWithRoom(ctx); err != nil {
		return err
	}
	s.queue, s.queued = append(s.queue, r), s.queued+r.bytes
	if s.leading {
		r.wake.Add(1)
		s.mu.Unlock()
		if r.wake.Wait(); r.done {
			return r.err
		}
		s.mu.Lock()
	}
	s.leading = true
	group := s.takeGroup()
	s.mu.Unlock()

	s.commit(group)

	for _, member := range group[1:] {
		member.done = true
		member.wake.Done()
	}
	s.mu.Lock()
	if s.leading = len(s.queue) > 0; s.leading {
		s.queue[0].wake.Done()
	}
	s.mu.Unlock()
	return r.err
}

// lockWithRoom takes the lock once the queue has room.
func (s *sequencer) lockWithRoom(ctx context.Context) error {
	s.mu.Lock()
	for len(s.queue) >= MaxQueuedAppends || s.queued >= MaxQueuedBytes {
		if s.room == nil {
			s.room = make(chan struct{})
		}
		room := s.room
		s.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		}
		s.mu.Lock()
	}
	return nil
}

func (s *sequencer) takeGroup() []*request {
	n := 1
	for size := 0; n < len(s.queue) && size+s.queue[n].bytes <= groupBytes; n++ {
		size += s.queue[n].bytes
	}
	group := s.queue[:n]
	s.queue = append([]*request(nil), s.queue[n:]...)
	for _, r := range group {
		s.queued -= r.bytes
	}
	if s.room != nil {
		close(s.room)
		s.room = nil
	}
	return group
}

func (s *sequencer) commit(group []*request) {
	next := s.store.Size()
	claimed := map[store.Label]bool{}
	space := s.floor.measure()
	for _, r := range group {
		// Run 0 may use the reserve, or a full disk could not be relieved by an erasure.
		if r.entries[0].Run != event.LedgerRun {
			if r.err = space.take(r.bytes); r.err != nil {
				continue
			}
		}
		if r.err = s.time.take(r.first, r.last); r.err != nil {
			continue
		}
		if r.leaves == nil {
			if r.err = s.claimLabels(r, claimed); r.err != nil {
				continue
			}
			s.placeOpening(r, next)
		}
		for i := range r.entries {
			r.entries[i].Index = next
			next++
		}
		s.entries, s.leaves = append(s.entries, r.entries...), append(s.leaves, r.leaves...)
	}
	if len(s.entries) == 0 {
		return
	}
	if err := s.store.Commit(s.entries, s.leaves); err != nil {
		for _, r := range group {
			r.err = err
		}
	}
	clear(s.entries)
	s.entries, s.leaves = s.entries[:0], s.leaves[:0]
}

// claimLabels keeps the names and keys of new runs unique. Other keys are safe under their run's lock.
func (s *sequencer) claimLabels(r *request, claimed map[store.Label]bool) error {
	labels := r.entries[0].Labels
	for _, label := range labels {
		_, stored, err := s.store.FindSince(r.searched, label)
		if err != nil {
			return err
		}
		if stored || claimed[label] {
			return errLabelRace
		}
	}
	for _, label := range labels {
		claimed[label] = true
	}
	return nil
}

func (s *sequencer) placeOpening(r *request, run uint64) {
	for _, subject := range r.subjects {
		r.entries[0].Labels = append(r.entries[0].Labels, s.store.Label(labelSubject, run, subject))
	}
	for i := range r.entries {
		r.entries[i].Run = run
		r.leaves = append(r.leaves, hashLeaf(r.entries[i].Leaf()))
	}
}

func hashLeaf(leaf event.Leaf) merkle.Hash { return merkle.HashLeaf(leaf.Encode()) }
