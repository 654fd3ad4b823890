//go:build linux && (amd64 || arm64)

package observer

import (
	"sync"
	"time"

	"github.com/docket-ledger/docket/event"
)

// One batch waits while another is written, so a crash loses at most two.
const (
	maxBatchEvents = 1024
	maxBatchBytes  = 4 << 20
)

// gatherTime is how long a batch that nobody waits for may grow. A sync for every few events would take the command's share of the machine.
const gatherTime = 5 * time.Millisecond

// queue carries events from the tracer to the ledger. It drops none: when it is full, the tracer waits.
type queue struct {
	mu      sync.Mutex
	changed sync.Cond

	waiting        []event.Draft
	bytes          int
	added, written uint64
	// due is how many events are to be written without further delay.
	due uint64
	// unrecorded counts the actions that were added and not written.
	unrecorded int
	closed     bool
	err        error
}

func newQueue() *queue {
	q := &queue{}
	q.changed.L = &q.mu
	return q
}

func (q *queue) add(draft event.Draft) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.err == nil && (len(q.waiting) >= maxBatchEvents || q.bytes >= maxBatchBytes) {
		q.hurry()
		q.changed.Wait()
	}
	q.added, q.unrecorded = q.added+1, q.unrecorded+countActions(draft)
	if q.err == nil {
		q.waiting, q.bytes = append(q.waiting, draft), q.bytes+len(draft.Payload)
	}
	if len(q.waiting) == 1 {
		time.AfterFunc(gatherTime, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.hurry()
		})
	}
}

func (q *queue) hurry() {
	if q.due < q.added {
		q.due = q.added
		q.changed.Broadcast()
	}
}

func countActions(drafts ...event.Draft) (count int) {
	for _, draft := range drafts {
		if _, is := draft.Body.(event.SystemAction); is {
			count++
		}
	}
	return count
}

// drain writes batches until the queue is closed and empty, or a write fails.
func (q *queue) drain(record func([]event.Draft) error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.err == nil && (len(q.waiting) > 0 || !q.closed) {
		if q.due <= q.written {
			q.changed.Wait()
			continue
		}
		batch := q.waiting
		q.waiting, q.bytes = nil, 0
		q.changed.Broadcast()
		q.mu.Unlock()
		actions, err := countActions(batch...), record(batch)
		q.mu.Lock()
		if q.err = err; err == nil {
			q.written, q.unrecorded = q.written+uint64(len(batch)), q.unrecorded-actions
		}
		q.changed.Broadcast()
	}
	return q.err
}

// flush waits until what was added before it is durable.
func (q *queue) flush() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hurry()
	for goal := q.added; q.err == nil && q.written < goal; {
		q.changed.Wait()
	}
	if q.err != nil {
		return &RecordError{Actions: q.unrecorded, Err: q.err}
	}
	return nil
}

func (q *queue) close() error {
	q.mu.Lock()
	q.closed = true
	q.hurry()
	q.changed.Broadcast()
	q.mu.Unlock()
	return q.flush()
}
