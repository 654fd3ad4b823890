package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/event"
)

// turn is a lock whose wait a context can end.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

// placedErasure is an erasure and the log index of its event.
type placedErasure struct {
	event.Erasure
	index uint64
}

// custody is what run 0 says about keeping and destroying payloads.
type custody struct {
	// erasing is held by an erasure from start to end, and by whatever must not see half of one.
	erasing turn
	// deciding is held from a look at the holds and the retention until the event that rests on it is durable.
	deciding turn
	// configured says that config.yaml sets the retention period.
	configured bool

	// listed is the guard's list of erasures, and ahead those of them that this store's log lacks.
	// They change only at open and under erasing.
	listed, ahead []listedErasure
	hasList       bool
	// behind says that the log lacks an erasure that is known to have been recorded.
	behind    error
	finishing finishing

	mu        sync.Mutex
	holds     map[uint64]bool
	retention time.Duration
	erasures  map[uint64][]placedErasure // by run
	// lastErasure and lastRestore are the indexes of those events, or 0.
	lastErasure, lastRestore uint64
	unsettled                atomic.Bool

	// rules is the version that the ledger was created under or upgraded to, and 0 for version 1.
	rules     atomic.Uint64
	upgrading sync.Mutex
}

func newCustody() custody {
	return custody{
		erasing: make(turn, 1), deciding: make(turn, 1), finishing: finishing{failed: make(chan struct{}, 1)},
		holds: map[uint64]bool{}, erasures: map[uint64][]placedErasure{},
	}
}

// note takes in a durable event of run 0.
func (c *custody) note(body event.Body, index uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch body := body.(type) {
	case event.LedgerCreated:
		c.rules.Store(body.Rules)
		c.unsettled.Store(body.Succeeds != nil && body.Rules > 1)
	case event.LedgerUpgraded:
		c.rules.Store(body.Rules)
	case event.Hold:
		c.holds[body.Run] = true
	case event.HoldReleased:
		delete(c.holds, body.Run)
	case event.Retention:
		c.retention = time.Duration(body.Period) * time.Microsecond
	case event.Erasure:
		c.erasures[body.Run] = append(c.erasures[body.Run], placedErasure{body, index})
		c.lastErasure = index
	case event.LedgerRestored:
		c.lastRestore = index
		c.unsettled.CompareAndSwap(false, body.InDoubt)
	case event.RestoreSettled:
		c.unsettled.Store(false)
	}
}

func (c *custody) erasuresOf(run uint64) []placedErasure {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.erasures[run]
}

func (c *custody) spansOf(run uint64) (spans []event.Erasure) {
	for _, x := range c.erasuresOf(run) {
		spans = append(spans, x.Erasure)
	}
	return spans
}

func (c *custody) allErasures() []placedErasure {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(c.erasures))...)
}

func (x placedErasure) covers(run, seq uint64) bool {
	return x.Run == run && x.FirstSeq <= seq && seq <= x.LastSeq
}

// records reports whether an erasure of the event is among the log's first size events.
func (c *custody) records(run, seq, size uint64) bool {
	return slices.ContainsFunc(c.erasuresOf(run), func(x placedErasure) bool { return x.index < size && x.covers(run, seq) })
}

// loadCustody reads run 0, and hides what an interrupted erasure has not destroyed yet.
func (l *local) loadCustody() error {
	// Without the mark every erasure counts as unfinished, which hides no more than was erased.
	purged, markErr := l.store.Purged()
	take := func(e event.Event) {
		l.custody.note(e.Body, e.Index)
		if erasure, erases := e.Body.(event.Erasure); erases && e.Index >= purged {
			l.store.Hide(erasure)
		}
	}
	for e, err := range l.Events(event.LedgerRun, Read{SkipPayloads: true}) {
		if err != nil {
			l.salvageRunZero(take)
			return fmt.Errorf("reading run 0: %w", err)
		}
		take(e)
	}
	return markErr
}

// salvageRunZero finds run 0's events without the index, as far as they can be read.
func (l *local) salvageRunZero(take func(event.Event)) {
	clear(l.custody.erasures)
	for entry, err := range l.store.Salvage(0, l.store.Size(), envelopes) {
		if err != nil || entry.Run != event.LedgerRun {
			continue
		}
		if e, err := eventOf(entry); err == nil {
			take(e)
		}
	}
}

// deciding runs decide while no other caller changes the holds, the retention or the erasures.
func (l *local) deciding(ctx context.Context, decide func() error) error {
	if err := l.enter(); err != nil {
		return err
	}
	defer l.writers.Done()
	if err := l.custody.deciding.take(ctx); err != nil {
		return err
	}
	defer l.custody.deciding.release()
	return decide()
}
