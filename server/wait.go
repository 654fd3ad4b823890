package server

import (
	"context"
	"strconv"
	"time"

	"github.com/docket-ledger/docket/event"
)

const (
	maxWait = time.Minute
	// maxGlance is the longest that a waiter goes without a look at its run.
	maxGlance = 100 * time.Millisecond
)

// patience reads the parameter wait.
func (x *exchange) patience() time.Duration {
	if !x.query.Has("wait") {
		return 0
	}
	seconds, err := strconv.ParseFloat(x.query.Get("wait"), 64)
	if err == nil && seconds >= 0 {
		return time.Duration(min(seconds, maxWait.Seconds()) * float64(time.Second))
	}
	x.expect("wait", "a number of seconds", x.query.Get("wait"))
	return 0
}

// holding returns a context that ends after the time, with the request, or as soon as the server begins to close.
func (x *exchange) holding(limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(x.ctx, limit)
	stop := context.AfterFunc(x.server.closing, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// await returns once the run has more than that many events or has ended, or the context has.
// It gives up the request's memory, and fails if the caller's token was revoked meanwhile.
func (x *exchange) await(ctx context.Context, run, events uint64) error {
	x.rest()
	var seen uint64
	for pause := time.Millisecond; ctx.Err() == nil; pause = min(2*pause, maxGlance) {
		// A tail would read every other run's events too, once for each waiter.
		if status := x.tenant.ledger.Status(); status.Size != seen || status.Fault != nil {
			head, err := x.headOf(run)
			if err != nil {
				return err
			}
			if seen = status.Size; head.Events > events || head.Sealed {
				break
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return x.authorize()
}

// headOf is for a request that rests. The end of a run may be its opening, which is read whole.
func (x *exchange) headOf(run uint64) (event.Head, error) {
	defer x.rest()
	sizes, err := x.tenant.ledger.RunSizes(run)
	if err == nil && sizes.Opening > 0 {
		err = x.reserve(costOfOpening(sizes))
	}
	if err != nil {
		return event.Head{}, err
	}
	return x.tenant.ledger.Head(run)
}
