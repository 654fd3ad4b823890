package console

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/unread"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// catalogLifetime bounds how long erased names can stay in memory if nobody visits.
const catalogLifetime = 15 * time.Minute

// catalog is what the console remembers of one ledger, which lists its runs oldest first and finds only whole
// names. Each page brings it up to the ledger. It holds names, so an erasure ends it.
type catalog struct {
	ledger   *ledger.Ledger
	erasures uint64
	judge    judge
	// stop ends the reading ahead.
	stop context.CancelFunc
	// expiry forgets the catalog once no page has used it for catalogLifetime.
	expiry *time.Timer

	listing sync.Mutex
	// ids are those of all runs that open before the log index size. They are only appended to.
	ids  []uint64
	size uint64

	reading sync.Mutex
	// entries go with the first ids.
	entries []entry
	// governed has the governed runs among the entries that were not sealed when last seen.
	governed    []uint64
	corrections unread.Corrections

	folding sync.Mutex
	// states has open governed runs, whose phase only a replay tells.
	states map[uint64]*projections.Run
}

type entry struct {
	id uint64
	// name is in lower case.
	name string
}

// newCatalog begins to read the openings, which takes seconds in a large ledger, before anybody searches.
func newCatalog(l *ledger.Ledger, erasures uint64) *catalog {
	ctx, stop := context.WithCancel(context.Background())
	c := &catalog{ledger: l, erasures: erasures, judge: judge{ledger: l}, stop: stop, states: map[uint64]*projections.Run{}}
	go func() {
		c.reading.Lock()
		defer c.reading.Unlock()
		_ = c.readOpenings(ctx, c.onlySmall) // a page that needs them goes on, or meets the error again
	}()
	return c
}

// admit is asked before a run's opening is read.
type admit func(run uint64) error

var errLargeOpening = errors.New("the opening is left to a page, which sets memory aside")

func (c *catalog) onlySmall(run uint64) error {
	sizes, err := c.ledger.RunSizes(run)
	if err == nil && sizes.Opening > 0 {
		return errLargeOpening
	}
	return err
}

// runs returns the ids of all runs, in order.
func (c *catalog) runs(ctx context.Context) ([]uint64, error) {
	c.listing.Lock()
	defer c.listing.Unlock()
	size := c.ledger.Status().Size
	source := c.ledger.Runs()
	sizes, err := c.ledger.LogSizes()
	if err != nil {
		return nil, err
	}
	// The log is read with its openings, for which no memory is set aside here.
	if size-c.size <= uint64(len(c.ids)) && (sizes.Opening == 0 || sizes.End <= c.size) {
		source = c.openedSince(c.size)
	}
	for id, err := range source {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if len(c.ids) == 0 || id > c.ids[len(c.ids)-1] {
			c.ids = append(c.ids, id)
		}
	}
	c.size = size
	return c.ids, nil
}

// openedSince is quicker than a list of all runs while there are fewer new events than runs.
func (c *catalog) openedSince(index uint64) iter.Seq2[uint64, error] {
	return func(yield func(uint64, error) bool) {
		for e, err := range c.ledger.Log(ledger.Read{From: index, SkipPayloads: true}) {
			if (err != nil || e.Seq == 0 && e.Run != event.LedgerRun) && !yield(e.Run, err) {
				return
			}
		}
	}
}

// readOpenings brings the entries up to the ledger. The caller holds the lock for reading.
func (c *catalog) readOpenings(ctx context.Context, admit admit) error {
	ids, err := c.runs(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids[len(c.entries):] {
		if err := admit(id); err != nil {
			return err
		}
		opening, err := c.ledger.Event(id, 0)
		if err := cmp.Or(ctx.Err(), unlessDamage(err)); err != nil {
			return err
		}
		c.entries = append(c.entries, entry{id, strings.ToLower(opening.Heading().Name)})
		c.corrections.Add(opening)
		// A run that cannot be read may be waiting for somebody.
		if body, _ := opening.Body.(event.RunOpened); err != nil || body.Mode == event.Governed {
			c.governed = append(c.governed, id)
		}
	}
	return nil
}

// search returns, in order, the runs whose name has the text in any case, and the one that has it as its id.
func (c *catalog) search(ctx context.Context, admit admit, text string, id uint64) (found []uint64, _ error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if err := c.readOpenings(ctx, admit); err != nil {
		return nil, err
	}
	text = strings.ToLower(text)
	for _, e := range c.entries {
		if e.id == id || strings.Contains(e.name, text) {
			found = append(found, e.id)
		}
	}
	return found, nil
}

// correctionOf returns the run that has recorded anew the source of the one that the event opens, or 0.
func (c *catalog) correctionOf(ctx context.Context, admit admit, opening event.Event) (uint64, error) {
	if !unread.Correctable(opening) {
		return 0, nil
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	if err := c.readOpenings(ctx, admit); err != nil {
		return 0, err
	}
	return c.corrections.Of(opening, func(run uint64) bool {
		head, err := c.ledger.Head(run)
		return err == nil && head.Sealed
	}), nil
}

// waiting returns, in order, the runs that may wait for a person, and those that cannot be read.
func (c *catalog) waiting(ctx context.Context, admit admit) (found []uint64, failed error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if err := c.readOpenings(ctx, admit); err != nil {
		return nil, err
	}
	c.governed = slices.DeleteFunc(c.governed, func(id uint64) bool {
		if failed = cmp.Or(failed, ctx.Err()); failed == nil {
			failed = admit(id)
		}
		if failed != nil {
			return false
		}
		head, err := c.ledger.Head(id)
		if err == nil && head.Sealed {
			c.forget(id)
			return true
		}
		if _, asks, failure := c.standing(ctx, id, head); asks || err != nil || failure != nil {
			found = append(found, id)
		}
		return false
	})
	return found, cmp.Or(failed, ctx.Err())
}

func (c *catalog) forget(id uint64) {
	c.folding.Lock()
	defer c.folding.Unlock()
	delete(c.states, id)
}

// standing returns the phase of an open governed run, and whether it has asked a person something.
func (c *catalog) standing(ctx context.Context, id uint64, head event.Head) (_ projections.Phase, asks bool, _ error) {
	c.folding.Lock()
	defer c.folding.Unlock()
	state := cmp.Or(c.states[id], &projections.Run{})
	c.states[id] = state
	if state.Events < head.Events {
		for e, err := range c.ledger.Events(id, ledger.Read{From: state.Events, SkipPayloads: true}) {
			if err = cmp.Or(err, ctx.Err()); err == nil {
				err = state.Apply(e)
			}
			if err != nil {
				return "", false, err
			}
		}
	}
	for _, call := range state.Calls {
		asks = asks || call.Stage == projections.Doubtful || call.Needed > 0 && call.Stage != projections.Ready && call.Stage != projections.Dispatched
	}
	summary, err := engine.Summarize(c.ledger, state)
	return summary.Phase, !state.Sealed && (asks || state.IsPaused() || summary.Phase == projections.InDoubt), err
}
