package server

import (
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/client"
)

// lane is a kind of request. Each has its own quota, so that no kind starves another.
type lane int

const (
	writing lane = iota
	reading
	waiting  // long polls and tails
	scanning // reads and erasures of any length
	tracing
	browsing // the console's pages
	laneCount
)

var laneNames = [laneCount]string{"write", "read", "wait", "scan", "trace", "console"}

const (
	maxScans, maxTraceRequests, maxConsoleRequests = 8, 32, 64

	// drainTime is how long the rest of a refused body is read, so that a sender which does not listen until it is done gets the answer.
	drainTime = 2 * time.Second
)

// quota is a limit that refuses at once.
type quota struct {
	limit int64
	used  atomic.Int64
}

func (q *quota) take() bool {
	for {
		used := q.used.Load()
		if used >= q.limit {
			return false
		}
		if q.used.CompareAndSwap(used, used+1) {
			return true
		}
	}
}

func (q *quota) give() { q.used.Add(-1) }

type lanes [laneCount]quota

func newLanes(c Config) *lanes {
	requests, all := int64(c.MaxRequests), &lanes{}
	limits := [laneCount]int64{requests, requests, 4 * requests, min(requests, maxScans), min(requests, maxTraceRequests), maxConsoleRequests}
	for lane, limit := range limits {
		all[lane].limit = limit
	}
	return all
}

// newTenantLanes has room for the waits of two tokens, so that one token's tails leave others theirs.
func newTenantLanes(c Config) *lanes {
	all := newLanes(c)
	all[waiting].limit *= 2
	return all
}

// enter takes a place in a lane of the holder's, which is a token or a tenant.
func (l *lanes) enter(lane lane, holder string) (leave func(), _ error) {
	if !l[lane].take() {
		return nil, refuse(client.ErrBusy, "the %s has %d requests of the kind %q under way, which is the limit", holder, l[lane].limit, laneNames[lane])
	}
	return l[lane].give, nil
}

// lanesOfToken count a request from its start. The tenant's count it only once its body has arrived, so that one
// token's stalled uploads keep no other token out.
func (x *exchange) lanesOfToken() *lanes {
	x.tenant.mu.Lock()
	defer x.tenant.mu.Unlock()
	if x.tenant.byToken[x.tokenID] == nil {
		x.tenant.byToken[x.tokenID] = newLanes(x.server.config)
	}
	return x.tenant.byToken[x.tokenID]
}
