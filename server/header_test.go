package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestAHeaderOfTooManyLinesIsRefusedWithoutItsBody(t *testing.T) {
	f := newFixture(t, Config{})
	for lines, want := range map[int]int{maxHeaderLines - 2: 413, maxHeaderLines - 1: 431} {
		headers := fmt.Sprintf("Content-Length: %d\r\n", DefaultMaxBody+1) + strings.Repeat("A: b\r\n", lines)
		response := must(http.ReadResponse(bufio.NewReader(f.stall("POST /v1/runs", headers)), nil)) //nolint:bodyclose // it is closed below
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("with %d more lines: got %d, want %d", lines, response.StatusCode, want)
		}
	}
}

func TestTheOldestUnfinishedHeaderGivesWay(t *testing.T) {
	l := limitHeaders(must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})))
	defer l.Close()
	connections := newConnections(10, nil)
	// receive has a connection in that state read that many bytes.
	receive := func(state http.ConnState, size int) net.Conn {
		sender, accepted := must(net.Dial("tcp", l.Addr().String())), must(l.Accept())
		t.Cleanup(func() { _, _ = sender.Close(), accepted.Close() })
		connections.changed(accepted, state)
		go func() { _, _ = sender.Write(make([]byte, size)) }()
		must(io.CopyN(io.Discard, accepted, int64(size)))
		return accepted
	}
	isOpen := func(c net.Conn) bool {
		_, err := c.Write([]byte("."))
		return err == nil
	}
	finished := receive(http.StateNew, maxArriving)
	connections.changed(finished, http.StateActive)
	oldest, upload := receive(http.StateIdle, 1), receive(http.StateActive, 2*maxArriving)
	second := receive(http.StateNew, maxArriving-1)
	if !isOpen(oldest) {
		t.Error("a connection was closed within the limit")
	}
	newest := receive(http.StateNew, 1)
	if isOpen(oldest) || !isOpen(finished) || !isOpen(upload) || !isOpen(second) || !isOpen(newest) {
		t.Error("past the limit, the oldest header and no other must go")
	}
}
