package ledger

import (
	"errors"
	"sync"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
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

	// wake gives the caller its result, or the lead.
	wake chan struct{}
	done bool
	err  error
}

// sequencer gives requests their place in the log. It has no goroutine and no
// timer: a caller that finds it idle commits for itself and for all who queued
// meanwhile, and then hands the lead to the first who came too late.
type sequencer struct {
	store *store.Store

	mu      sync.Mutex
	queue   []*request
	leading bool

	// The leader's scratch space.
	entries []store.Entry
	leaves  []merkle.Hash
}

// submit returns once the request is durable or has failed.
func (s *sequencer) submit(r *request) error {
	s.mu.Lock()
	s.queue = append(s.queue, r)
	if s.leading {
		r.wake = make(chan struct{}, 1)
		s.mu.Unlock()
		if <-r.wake; r.done {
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
		member.wake <- struct{}{}
	}
	s.mu.Lock()
	if s.leading = len(s.queue) > 0; s.leading {
		s.queue[0].wake <- struct{}{}
	}
	s.mu.Unlock()
	return r.err
}

func (s *sequencer) takeGroup() []*request {
	n := 1
	for size := 0; n < len(s.queue) && size+s.queue[n].bytes <= groupBytes; n++ {
		size += s.queue[n].bytes
	}
	group := s.queue[:n]
	s.queue = append([]*request(nil), s.queue[n:]...)
	return group
}

func (s *sequencer) commit(group []*request) {
	next := s.store.Size()
	claimed := map[store.Label]bool{}
	for _, r := range group {
		if r.leaves == nil {
			if r.err = s.claimLabels(r, claimed); r.err != nil {
				continue
			}
			placeOpening(r, next)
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
		_, stored, err := s.store.Find(label)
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

func placeOpening(r *request, run uint64) {
	for i := range r.entries {
		r.entries[i].Run = run
		r.leaves = append(r.leaves, hashLeaf(r.entries[i].Leaf()))
	}
}

func hashLeaf(leaf event.Leaf) merkle.Hash { return merkle.HashLeaf(leaf.Encode()) }
