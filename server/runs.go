package server

import (
	"sync"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// knownRun is what the server needs to know of a run for each request.
type knownRun struct {
	// served says that a client started it, and owner is the tag of that client's name.
	served bool
	owner  event.Hash
	// external says that it is governed, and that its tools run outside the engine.
	governed, external bool
	// lateFor is the run whose late result it holds, or 0.
	lateFor uint64

	mu sync.Mutex
	// handle is nil until a request needs it. The run's requests take turns on it.
	handle *engine.External
}

// maxCachedRuns bounds each of the cache's two generations.
const maxCachedRuns = 1024

// runCache spares a busy run from being read anew for each request.
type runCache struct {
	mu         sync.Mutex
	young, old map[uint64]*knownRun
	erasures   uint64
}

func (c *runCache) get(run uint64) *knownRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.find(run)
}

func (c *runCache) find(run uint64) *knownRun {
	if known := c.old[run]; known != nil && c.young[run] == nil {
		c.add(run, known)
	}
	return c.young[run]
}

// put returns the entry to use, which is the earlier one if there is one.
func (c *runCache) put(run uint64, known *knownRun) *knownRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier := c.find(run); earlier != nil {
		return earlier
	}
	c.add(run, known)
	return known
}

func (c *runCache) add(run uint64, known *knownRun) {
	if c.young == nil || len(c.young) >= maxCachedRuns {
		c.young, c.old = map[uint64]*knownRun{}, c.young
	}
	c.young[run] = known
}

// forgetErased empties the cache after an erasure, because a handle holds its run's name and scope.
func (t *tenant) forgetErased() (erasures uint64) {
	erasures = t.ledger.Erasures()
	t.runs.mu.Lock()
	defer t.runs.mu.Unlock()
	if erasures != t.runs.erasures {
		t.runs.young, t.runs.old, t.runs.erasures = nil, nil, erasures
	}
	return erasures
}

// know goes by the run's opening.
func (x *exchange) know(run uint64) (*knownRun, error) {
	if known := x.tenant.runs.get(run); known != nil {
		return known, nil
	}
	if err := x.reserveFor(run, costOfOpening); err != nil {
		return nil, err
	}
	first, err := x.tenant.ledger.Event(run, 0)
	if err != nil {
		return nil, err
	}
	opening, opens := first.Body.(event.RunOpened)
	if !opens {
		return nil, refuse(client.ErrWrongMode, "run %d is the ledger's own", run)
	}
	known := &knownRun{served: opening.Served, owner: opening.Owner, governed: opening.Mode == event.Governed}
	known.external = known.governed && opening.Charter.External
	if details, _ := rawjson.Parse(first.Heading().Details); !known.served && details.Get("late_result_of_call").Exists() {
		known.lateFor = opening.Continues
	}
	return x.tenant.runs.put(run, known), nil
}

// handleOf returns the handle of an external run, and sets memory aside for a step of it.
// open makes the handle if the cache has none.
func (x *exchange) handleOf(run uint64, open func(run uint64) (*engine.External, error)) (*engine.External, error) {
	if err := x.reserveFor(run, costOfDriving); err != nil {
		return nil, err
	}
	x.tenant.forgetErased()
	known, err := x.know(run)
	if err != nil {
		return nil, err
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.handle != nil {
		return known.handle, nil
	}
	handle, err := open(run)
	if err != nil {
		return nil, err
	}
	// A handle holds what its opening says, and nothing counts the cache's memory.
	if sizes, err := x.tenant.ledger.RunSizes(run); err == nil && sizes.Opening == 0 {
		known.handle = handle
	}
	return handle, nil
}

// writable returns the handle of a governed run, nil for an observed one, and an error for any that clients may not write to.
func (x *exchange) writable() (*engine.External, error) {
	switch known, err := x.know(x.run); {
	case err != nil:
		return nil, err
	case !known.served || known.governed && !known.external:
		return nil, notOurs(x.run)
	case !known.governed:
		return nil, nil
	}
	return x.handleOf(x.run, x.tenant.engine.External)
}

// readable returns a governed run's handle for reading.
func (x *exchange) readable() (*engine.External, error) {
	switch known, err := x.know(x.run); {
	case err != nil:
		return nil, err
	case !known.governed:
		return nil, notGoverned(x.run)
	case !known.external:
		return nil, notOurs(x.run)
	}
	return x.handleOf(x.run, x.tenant.engine.External)
}

// checkGoverned also sets memory aside for the engine's reading of the run.
func (x *exchange) checkGoverned() error {
	known, err := x.know(x.run)
	if err != nil {
		return err
	}
	if !known.governed {
		return notGoverned(x.run)
	}
	return x.reserveFor(x.run, costOfJudging)
}

func notOurs(run uint64) error {
	return refuse(client.ErrWrongMode, "run %d was not started through the API, and is driven by the program that started it", run)
}

func notGoverned(run uint64) error {
	return refuse(client.ErrWrongMode, "run %d is observed, and this takes a governed run", run)
}
