package server

import (
	"net"
	"net/http"
	"sync"
	"time"
)

// A parsed header takes some thirty times its text if its lines are short, and a client needs no token to send one.
const (
	maxHeaderBytes, maxHeaderLines = 64 << 10, 128
	// maxArriving bounds the bytes of all headers that have not come whole yet.
	maxArriving = 8 << 20
)

func hasTooManyLines(header http.Header) bool {
	lines := 0
	for _, values := range header {
		lines += len(values)
	}
	return lines > maxHeaderLines
}

// headerListener keeps its connections within maxArriving, by closing those whose headers began longest ago.
type headerListener struct {
	*net.TCPListener

	mu       sync.Mutex
	arriving map[*headerConn]arrival
	total    int
}

type arrival struct {
	began time.Time
	size  int
}

type headerConn struct {
	*net.TCPConn
	listener *headerListener
	// active says that the latest request's header has come. The listener's lock guards it.
	active bool
}

func limitHeaders(listener *net.TCPListener) net.Listener {
	return &headerListener{TCPListener: listener, arriving: map[*headerConn]arrival{}}
}

func (l *headerListener) Accept() (net.Conn, error) {
	accepted, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &headerConn{TCPConn: accepted, listener: l}, nil
}

func (c *headerConn) Read(buffer []byte) (int, error) {
	n, err := c.TCPConn.Read(buffer)
	if n > 0 {
		for _, oldest := range c.listener.count(c, n) {
			_ = oldest.Close()
		}
	}
	return n, err
}

// count returns the connections that have to go.
func (l *headerListener) count(c *headerConn, size int) (excess []*headerConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.active {
		return nil
	}
	a := l.arriving[c]
	if a.size == 0 {
		a.began = time.Now()
	}
	l.arriving[c], l.total = arrival{a.began, a.size + size}, l.total+size
	for l.total > maxArriving {
		var oldest *headerConn
		var began time.Time
		for other, a := range l.arriving {
			if oldest == nil || a.began.Before(began) {
				oldest, began = other, a.began
			}
		}
		l.forget(oldest)
		excess = append(excess, oldest)
	}
	return excess
}

func (l *headerListener) forget(c *headerConn) {
	l.total -= l.arriving[c].size
	delete(l.arriving, c)
}

// changed follows net/http, which calls a connection active once it has read a header.
func (c *headerConn) changed(state http.ConnState) {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	c.listener.forget(c)
	c.active = state != http.StateNew && state != http.StateIdle
}
