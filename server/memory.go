package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/docket-ledger/docket/client"
)

// memory is what the requests of all tenants may hold together. A request takes its share before it allocates.
//
// Small, medium and large shares have a pool each, so that large requests cannot keep small ones out. Beside the pools,
// one request at a time may overdraw. That lets a request through which is larger than its pool, and
// it keeps requests that have each got a part of what they need from waiting for each other for ever.
type memory struct {
	// patience is how long a request waits for its share. Meanwhile, clients that have stalled for half as long are dropped.
	patience time.Duration
	// shared says that there are several tenants, of which none may fill a pool.
	shared bool

	mu        sync.Mutex
	pools     [3]pool
	overdraft pool
	waiting   []*waiter
}

type pool struct {
	// largest bounds one share, and limit all of them.
	largest, limit, used int64
	byTenant             map[string]int64
	leases               map[*lease]struct{}
}

// lease is one request's share. Only that request resizes it.
type lease struct {
	memory     *memory
	tenant     string
	connection *connection
	size       int64
	pool       *pool // nil while the size is 0
}

type waiter struct {
	*lease
	wanted  int64
	granted chan struct{}
}

func newMemory(limit int64, patience time.Duration, shared bool) *memory {
	sized := func(largest, limit int64) pool {
		return pool{largest: largest, limit: limit, byTenant: map[string]int64{}, leases: map[*lease]struct{}{}}
	}
	pools := [...]pool{sized(limit/320, limit/8), sized(limit/20, limit/4), sized(limit/8*5, limit/8*5)}
	return &memory{patience: patience, shared: shared, pools: pools, overdraft: sized(0, 0)}
}

// grow waits until the lease has at least that size.
func (l *lease) grow(ctx context.Context, size int64) error {
	if size <= l.size {
		return nil
	}
	m := l.memory
	m.mu.Lock()
	if m.move(l, size) {
		m.mu.Unlock()
		return nil
	}
	w := &waiter{l, size, make(chan struct{})}
	m.waiting = append(m.waiting, w)
	m.mu.Unlock()
	return m.await(ctx, w)
}

// shrink gives back all but that size.
func (l *lease) shrink(size int64) {
	if size < l.size {
		l.memory.mu.Lock()
		defer l.memory.mu.Unlock()
		l.memory.move(l, size)
	}
}

func (m *memory) await(ctx context.Context, w *waiter) error {
	ctx, cancel := context.WithTimeout(ctx, m.patience)
	defer cancel()
	for ctx.Err() == nil {
		m.dropStalled(w.wanted)
		select {
		case <-w.granted:
			return nil
		case <-time.After(m.patience / 10):
		case <-ctx.Done():
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.Index(m.waiting, w)
	if i < 0 {
		return nil
	}
	m.waiting = slices.Delete(m.waiting, i, i+1)
	return refuse(client.ErrBusy, "too many large requests and answers are under way")
}

// dropStalled ends the requests that hold memory which would do for that size, and whose clients neither send nor read.
func (m *memory) dropStalled(size int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range []*pool{&m.pools[0], &m.pools[1], &m.pools[2], &m.overdraft} {
		if p != &m.overdraft && size > p.largest {
			continue
		}
		for l := range p.leases {
			if l.connection.stalledFor() > m.patience/2 {
				l.connection.drop()
			}
		}
	}
}

// move resizes a lease if it can, and passes on what that has freed, to the longest waiting first.
func (m *memory) move(l *lease, size int64) bool {
	before, grows := l.pool, size > l.size
	if !m.place(l, size) {
		return false
	}
	for freed := !grows || before != nil && before != l.pool; freed; {
		freed = false
		m.waiting = slices.DeleteFunc(m.waiting, func(w *waiter) bool {
			left := w.pool
			if !m.place(w.lease, w.wanted) {
				return false
			}
			freed = freed || left != nil && left != w.pool
			close(w.granted)
			return true
		})
	}
	return true
}

// place puts a lease into the smallest pool that has room for that size.
func (m *memory) place(l *lease, size int64) bool {
	var to *pool
	for i := 0; i < len(m.pools) && to == nil; i++ {
		if m.fits(&m.pools[i], l, size) {
			to = &m.pools[i]
		}
	}
	switch {
	case size == 0:
		to = nil
	case to != nil:
	case size <= l.size || l.pool == &m.overdraft:
		to = l.pool
	case len(m.overdraft.leases) == 0:
		to = &m.overdraft
	default:
		return false
	}
	if from := l.pool; from != nil {
		from.used -= l.size
		from.byTenant[l.tenant] -= l.size
		delete(from.leases, l)
	}
	if l.pool, l.size = to, size; to != nil {
		to.used += size
		to.byTenant[l.tenant] += size
		to.leases[l] = struct{}{}
	}
	return true
}

// fits lets a tenant take more than half of a shared pool only for a single request.
func (m *memory) fits(p *pool, l *lease, size int64) bool {
	used, ofTenant := p.used, p.byTenant[l.tenant]
	if l.pool == p {
		used, ofTenant = used-l.size, ofTenant-l.size
	}
	return size <= p.largest && used+size <= p.limit && (!m.shared || ofTenant == 0 || ofTenant+size <= p.limit/2)
}
