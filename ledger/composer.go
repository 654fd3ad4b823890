package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
)

// Limits of one atomic append.
const (
	MaxBatchEvents = 1 << 14
	MaxBatchSize   = 256 << 20
)

// Composer builds one atomic append, event by event. See [Ledger.Compose].
type Composer struct {
	// ledger is nil if another process holds the folder. Then ask looks a key up.
	ledger *local
	ask    func(key string) (Appended, error)
	random io.Reader
	run    uint64
	head   event.Head
	// now is the clock's reading, and latest the highest time in the log then.
	now, latest time.Time
	// first is what an earlier use of the append's key appended.
	first Appended
	// request holds the events so far. The first one needs no memory of its own.
	request    request
	key        *string
	firstEntry [1]store.Entry
	firstLeaf  [1]merkle.Hash
}

func (l *local) newComposer(run uint64, head event.Head) *Composer {
	c := &Composer{ledger: l, random: l.random, run: run, head: head, now: l.now(), latest: l.sequencer.time.load()}
	if c.request.entries = c.firstEntry[:0]; head.Events > 0 {
		c.request.leaves = c.firstLeaf[:0]
	}
	return c
}

// Head returns the end of the run, with what has been added so far.
func (c *Composer) Head() event.Head { return c.head }

// Now returns the reading of the ledger's clock.
func (c *Composer) Now() time.Time { return c.now }

// Time returns the time that these events get: the clock's, unless the log is already later.
func (c *Composer) Time() time.Time {
	return time.UnixMicro(max(c.now.UnixMicro(), c.latest.UnixMicro(), c.head.Time.UnixMicro())).UTC()
}

// Once gives the append an idempotency key, of the same kind as a [Batch]'s. If the key was used in
// the run before, the result is Repeated and says what that use appended, and nothing may be added.
func (c *Composer) Once(key string) (Appended, error) {
	ask := c.ask
	if ask == nil {
		ask = func(key string) (Appended, error) { return c.ledger.appendedWith(c.run, key) }
	}
	first, err := ask(key)
	if first.Repeated {
		c.first = first
	} else if err == nil {
		c.key = &key
	}
	return first, err
}

// appendedWith returns, marked Repeated, what a key has appended to a run, if it was used there.
func (l *local) appendedWith(run uint64, key string) (Appended, error) {
	index, used, err := l.store.FindIn(run, l.store.Label(labelAppendKey, run, key))
	if err != nil || !used {
		return Appended{}, err
	}
	for entry, err := range l.store.Range(index, index+1, store.All(store.LabelsOnly)) {
		first := appendedAt(entry)
		first.Repeated = err == nil
		return first, err
	}
	return Appended{}, fmt.Errorf("%w: a key leads to index %d, which the log lacks", ErrCorrupt, index)
}

// labels returns the label of the key that Once was given, if it was.
func (c *Composer) labels() []store.Label {
	if c.key == nil {
		return nil
	}
	return []store.Label{c.ledger.store.Label(labelAppendKey, c.run, *c.key)}
}

// Add makes the next event, and adds it unless admit, which may be nil, refuses it.
// The event's Index is provisional. The payload is copied, so the caller may reuse its buffer.
func (c *Composer) Add(draft event.Draft, admit func(event.Event) error) error {
	if len(draft.Payload) <= event.MaxPayloadSize {
		draft.Payload = bytes.Clone(draft.Payload)
	}
	return c.add(draft, admit)
}

func (c *Composer) add(draft event.Draft, admit func(event.Event) error) error {
	if c.first.Repeated {
		return &KeyConflictError{First: c.first}
	}
	e, err := c.head.Next(draft, c.Time(), c.random)
	if err != nil {
		return err
	}
	return c.take(e, admit)
}

// take adds an event that is made already.
func (c *Composer) take(e event.Event, admit func(event.Event) error) error {
	e.Run, e.Index = c.run, c.run+e.Seq
	if err := c.head.Follow(e); err != nil {
		return err
	}
	r := &c.request
	size := r.bytes + len(e.Envelope) + len(e.Payload.Bytes)
	if len(r.entries) == MaxBatchEvents || size > MaxBatchSize {
		return fmt.Errorf("%w: the batch limit is %d events and 256 MiB", event.ErrLimit, MaxBatchEvents)
	}
	if admit != nil {
		if err := admit(e); err != nil {
			return err
		}
		if c.head.Events != e.Seq {
			return fmt.Errorf("%w: another event %d was added while this one was being admitted", event.ErrBrokenChain, e.Seq)
		}
	}
	if r.last = e.Time; len(r.entries) == 0 {
		r.first = e.Time
	}
	if r.entries, r.bytes, c.head = append(r.entries, entryOf(e)), size, e.Head(); r.leaves != nil {
		r.leaves = append(r.leaves, hashLeaf(e.Leaf()))
	}
	return nil
}

func (c *Composer) addAll(drafts []event.Draft) error {
	if len(drafts) == 0 {
		return errors.New("a batch needs at least one event")
	}
	c.request.entries = slices.Grow(c.request.entries, min(len(drafts), MaxBatchEvents))
	for _, draft := range drafts {
		if err := c.add(draft, nil); err != nil {
			return err
		}
	}
	return nil
}

// commit makes the events durable. The labels lead to the first of them.
func (c *Composer) commit(ctx context.Context, labels []store.Label) (Appended, error) {
	if err := ctx.Err(); err != nil {
		return Appended{}, err
	}
	r := &c.request
	// Run 0 is never held up: an erasure cannot wait for a key, and a rotation is itself there.
	if c.run != event.LedgerRun {
		c.ledger.signing.handover.RLock()
		defer c.ledger.signing.handover.RUnlock()
		if err := c.ledger.admit(r); err != nil {
			return Appended{}, err
		}
	}
	first := &r.entries[0]
	first.Labels, first.Span = labels, uint64(len(r.entries))
	if err := c.ledger.sequencer.submit(ctx, r); err != nil {
		return Appended{}, err
	}
	c.ledger.store.FlushIfLarge(r.bytes)
	return appendedAt(*first), nil
}

func entryOf(e event.Event) store.Entry {
	private := store.Private{State: e.Payload.State, Salt: e.Payload.Salt, Payload: e.Payload.Bytes}
	return store.Entry{Index: e.Index, Run: e.Run, Seq: e.Seq, Envelope: e.Envelope, Private: private}
}

func appendedAt(first store.Entry) Appended {
	return Appended{Run: first.Run, Seq: first.Seq, Index: first.Index, Count: first.Span}
}
