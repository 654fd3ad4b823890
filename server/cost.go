package server

import (
	"net/http"

	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/server/internal/console"
)

// What requests take in memory at their height, as measured.
const (
	// baseCost is that of any request, and valueCost that of each JSON value in a body.
	baseCost, valueCost = 64 << 10, 192
	// pageCost is that of reading a run's small payloads, of which the ledger reads 4 MiB ahead.
	pageCost = 8 << 20
	// A large payload is in memory several times: as it is stored, unpacked, decoded, parsed and encoded.
	writeCopies, readCopies, parseCopies = 4, 3, 8
	// maxValues bounds the JSON values in one body, which take many times their text.
	maxValues = 1 << 20
)

// cost is what reading payloads of these sizes takes.
type cost func(ledger.PayloadSizes) int64

func costOfOpening(s ledger.PayloadSizes) int64 { return parseCopies * int64(s.Opening) }

func costOfReading(s ledger.PayloadSizes) int64 {
	return pageCost + max(readCopies*int64(s.Largest), costOfOpening(s))
}

func costOf(read ledger.Read) cost {
	if read.SkipPayloads {
		return costOfOpening
	}
	return costOfReading
}

// costOfDriving is that of a step of a governed run, which reads a few of its events.
func costOfDriving(s ledger.PayloadSizes) int64 { return parseCopies * int64(s.Largest) }

// costOfJudging is that of parsing each payload in turn.
func costOfJudging(s ledger.PayloadSizes) int64 {
	return pageCost + costOfDriving(s) + valueCost*min(int64(s.Largest)/2, maxValues)
}

// costOfHistory is that of holding all payloads at once.
func costOfHistory(s ledger.PayloadSizes) int64 { return costOfJudging(s) + 2*int64(s.Total) }

// reserve waits for that much memory, beside what the request holds until its end.
func (x *exchange) reserve(size int64) error { return x.lease.grow(x.ctx, x.held+size) }

// reserveFor is reserve for work on a run's payloads.
func (x *exchange) reserveFor(run uint64, of cost) error {
	return x.reserveBy(of, func() (ledger.PayloadSizes, error) { return x.tenant.ledger.RunSizes(run) })
}

// reserveForLog is reserve for work on the payloads of any runs, from a log index on.
func (x *exchange) reserveForLog(from uint64, of cost) error {
	return x.reserveBy(of, func() (ledger.PayloadSizes, error) {
		sizes, err := x.tenant.ledger.LogSizes()
		if sizes.End <= from {
			sizes = ledger.PayloadSizes{}
		}
		return sizes, err
	})
}

// reserveBy asks again after it has grown the lease, because a larger payload may have come during the wait.
func (x *exchange) reserveBy(of cost, measure func() (ledger.PayloadSizes, error)) error {
	for {
		sizes, err := measure()
		if err != nil || x.held+of(sizes) <= x.lease.size {
			return err
		}
		if err := x.reserve(of(sizes)); err != nil {
			return err
		}
	}
}

// rest gives back what the request does not need while it waits.
func (x *exchange) rest() { x.lease.shrink(0) }

// readingAll is for a handler that may read or rewrite any payload.
func readingAll(handle func(*exchange) (any, error)) func(*exchange) (any, error) {
	return func(x *exchange) (any, error) {
		if err := x.reserveForLog(0, costOfReading); err != nil {
			return nil, err
		}
		return handle(x)
	}
}

// pageMemory is that of one of the console's pages.
type pageMemory struct {
	*exchange
	leave func()
}

func (s *Server) admitPage(who caller, r *http.Request) (console.Memory, error) {
	leave, err := who.tenant.lanes.enter(browsing, "tenant")
	if err != nil {
		return nil, err
	}
	x := &exchange{server: s, caller: who, r: r}
	x.begin()
	return pageMemory{x, leave}, nil
}

func (p pageMemory) Reserve(run uint64, work console.Work) error {
	switch work {
	case console.Naming:
		return p.reserveFor(run, costOfOpening)
	case console.Reading:
		return p.reserveFor(run, costOfReading)
	case console.Ruling:
		return p.reserveForRequests(run)
	}
	return p.reserveFor(run, costOfJudging)
}

func (p pageMemory) Keep(size int) { p.lease.shrink(baseCost + int64(size)) }

func (p pageMemory) Release() {
	p.rest()
	p.leave()
}
