package traces

import (
	"sync"

	"github.com/docket-ledger/docket/event"
)

// What a request takes in memory beside its text, as measured.
const (
	// A span that is being recorded is also in the ledger's batch, its log and its tables, and a tool's is parsed.
	recordCopies = 3
	// spanCost is that of keeping track of a span, and valueCost that of each JSON value in the one that is being read.
	spanCost, valueCost = 512, 192
	// readingCost is that of reading a run back, beside its large payloads.
	readingCost = 8 << 20
	// maxAtOnce bounds the bytes of the traces that one request records at a time. A larger one is recorded alone.
	maxAtOnce = 8 << 20
)

// account is a request's memory.
type account struct {
	reserve func(size int64) error
	// held is what the request has set aside for as long as it lasts.
	held int64
	// reading lets one of its traces at a time read the ledger.
	reading sync.Mutex
}

// hold sets more aside.
func (a *account) hold(size int64) error {
	a.held += size
	return a.reserve(a.held)
}

// costOfRecording is for spans of that size in all, of which the largest has that size with its context.
func costOfRecording(total, largest int64) int64 {
	return recordCopies*min(total, maxAtOnce+min(largest, event.MaxPayloadSize)) + valueCost*min(largest/2, maxValues)
}

// beginReading sets memory aside for reading a run. The caller ends with done.
func (r *Receiver) beginReading(a *account, run uint64) (done func(), _ error) {
	a.reading.Lock()
	sizes, err := r.ledger.RunSizes(run)
	if err == nil {
		err = a.reserve(a.held + readingCost + recordCopies*int64(sizes.Largest))
	}
	if err != nil {
		a.reading.Unlock()
		return nil, err
	}
	return a.reading.Unlock, nil
}
