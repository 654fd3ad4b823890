package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// connection is a client's. It serves one request at a time, since the server speaks HTTP/1.1.
type connection struct {
	net.Conn
	// source is the client's address, or its IPv6 network.
	source netip.Prefix
	// stalled is since when the server has waited for the client to send or read, or nil while it works.
	stalled atomic.Pointer[time.Time]
	// polling says that the request is a long poll or a tail, which its client can simply make again.
	polling atomic.Bool
}

func (c *connection) stall(since time.Time) { c.stalled.Store(&since) }

func (c *connection) resume() { c.stalled.Store(nil) }

// stalledFor is 0 while the server works.
func (c *connection) stalledFor() time.Duration {
	if since := c.stalled.Load(); since != nil {
		return max(time.Since(*since), 1)
	}
	return 0
}

// drop does not wait for the client, as the end of TLS would.
func (c *connection) drop() { _ = withoutTLS(c.Conn).Close() }

func withoutTLS(c net.Conn) net.Conn {
	if secure, ok := c.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return c
}

type connectionKey struct{}

func connectionOf(ctx context.Context) *connection {
	c, _ := ctx.Value(connectionKey{}).(*connection)
	return c
}

// connections keeps clients, who need no token to connect, from using up the files that the ledgers need,
// and one client from keeping the others out.
type connections struct {
	limit  int
	logger *slog.Logger

	mu       sync.Mutex
	open     map[net.Conn]*connection
	bySource map[netip.Prefix]int
	warned   time.Time
}

func newConnections(limit int, logger *slog.Logger) *connections {
	return &connections{limit: limit, logger: logger, open: map[net.Conn]*connection{}, bySource: map[netip.Prefix]int{}}
}

func (cs *connections) accept(ctx context.Context, accepted net.Conn) context.Context {
	c := &connection{Conn: accepted}
	if address, ok := accepted.RemoteAddr().(*net.TCPAddr); ok {
		ip := address.AddrPort().Addr().Unmap()
		c.source = netip.PrefixFrom(ip, min(ip.BitLen(), 64)).Masked()
	}
	c.stall(time.Now())
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.open[accepted] = c
	cs.bySource[c.source]++
	if len(cs.open) > cs.limit {
		spare := cs.leastNeeded(c)
		cs.remove(spare.Conn)
		spare.drop()
		if time.Since(cs.warned) > time.Minute {
			cs.warned = time.Now()
			cs.logger.Warn("closing connections, because too many are open", "limit", cs.limit)
		}
	}
	return context.WithValue(ctx, connectionKey{}, c)
}

// leastNeeded picks from the source with the most connections: the one that has been silent longest, or else a poll.
// If the server works on all the others, it is the newcomer.
func (cs *connections) leastNeeded(newcomer *connection) *connection {
	spare, most, longest := newcomer, cs.bySource[newcomer.source], time.Duration(-1)
	for _, c := range cs.open {
		count, silence := cs.bySource[c.source], c.stalledFor()
		if c == newcomer || silence == 0 && !c.polling.Load() {
			continue
		}
		// A connection that has only just come, or been answered, is about to be used.
		if !c.polling.Load() && silence < time.Second {
			silence -= time.Second
		}
		if count > most || count == most && (spare == newcomer || silence > longest) {
			spare, most, longest = c, count, silence
		}
	}
	return spare
}

func (cs *connections) changed(c net.Conn, state http.ConnState) {
	if counted, ok := withoutTLS(c).(*headerConn); ok {
		counted.changed(state)
	}
	if state == http.StateClosed || state == http.StateHijacked {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.remove(c)
	}
}

func (cs *connections) remove(closed net.Conn) {
	c := cs.open[closed]
	if c == nil {
		return
	}
	delete(cs.open, closed)
	if cs.bySource[c.source]--; cs.bySource[c.source] == 0 {
		delete(cs.bySource, c.source)
	}
}
