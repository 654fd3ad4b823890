//go:build unix

package gateway_test

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/gateway"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func TestAServerThatDiesLeavesItsWriteInDoubt(t *testing.T) {
	l := connect(t, policy(""))
	l.up(call(1, "put"))
	l.up(call(2, "look"))
	l.up(`{"jsonrpc":"2.0","id":3,"method":"tools/list"}`)
	l.server.say("!exit 7")
	l.client.hears(`"id":1,`, "code 7", "may or may not")
	l.client.hears(`"id":2,`, `"isError":true`)
	l.client.hears(`"id":3,`, `"error":{`)
	l.exits(7)
	if seal := l.state().Seal; seal.End != event.Failed || fmt.Sprint(seal.InDoubt) != "[2]" {
		t.Errorf("%+v", seal)
	}
}

func TestAnAnswerStillComesAfterTheClientsLastLine(t *testing.T) {
	l := connect(t, "")
	must(l.client.out.Write([]byte(call(1, "look"))))
	l.client.out.Close()
	l.server.gets(call(1, "look") + "EOF")
	l.server.say(result(1, fine) + "\n!exit 0")
	l.client.gets(result(1, fine))
	l.exits(0)
	l.shows("tool_call ok run_sealed")
}

func TestAServerThatStaysIsEnded(t *testing.T) {
	terminate := func(l *link) { testkit.Check(l.t, l.gateway.Process.Signal(syscall.SIGTERM)) }
	for _, c := range []struct {
		cause string
		end   func(*link)
		code  int
	}{
		{"the client closed the connection", func(l *link) { l.client.out.Close() }, 143},
		{"the gateway got a signal", terminate, 143},
		{"signal 9", func(l *link) { l.does("ignore"); terminate(l) }, 137},
		{"the client stopped reading", func(l *link) { l.stdout.Close(); l.server.say(cancel(1)) }, 143},
	} {
		t.Run(c.cause, func(t *testing.T) {
			l := connect(t, policy(""))
			l.quiet()
			c.end(l)
			if l.exits(c.code); l.state().Seal.End != event.Ended || !l.holds(c.cause) {
				t.Error(l.state().Seal)
			}
		})
	}
}

// serveScript serves a shell script within this process, and returns the client's side and the gateway's end.
func serveScript(t *testing.T, script string, notify func(string)) (client side, ended func()) {
	t.Parallel()
	in, toGateway := io.Pipe()
	fromGateway, out := io.Pipe()
	t.Cleanup(func() { _, _ = toGateway.Close(), out.Close() })
	config, done := gateway.Config{Dir: folder(t), Command: []string{"sh", "-c", script}, In: in, Out: out, Notify: notify}, make(chan error, 1)
	go func() {
		_, err := gateway.Serve(t.Context(), config)
		done <- err
	}()
	return newSide(t, "client", fromGateway, toGateway), func() {
		select {
		case err := <-done:
			testkit.Check(t, err)
		case <-time.After(patience):
			t.Fatal("the gateway goes on")
		}
	}
}

func TestAClientThatDoesNotReadStderrHoldsUpNothing(t *testing.T) {
	client, ended := serveScript(t, "cat", func(line string) {
		if !strings.HasPrefix(line, "recording") {
			<-t.Context().Done()
		}
	})
	client.say("not a message")
	client.gets("not a message")
	client.out.Close()
	ended()
}

func TestAServerThatStopsReadingIsEnded(t *testing.T) {
	client, ended := serveScript(t, "exec <&-; echo deaf; exec sleep 600", func(string) {})
	client.gets("deaf")
	client.say(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	ended()
}

func TestTheNextGatewaySealsTheRunOfOneThatWasKilled(t *testing.T) {
	inBothModes(t, func(t *testing.T, governing, _ string) {
		killed := connect(t, governing)
		alive := launch(t, killed.dir, "", false).ready()
		killed.up(call(1, "put"))
		killed.kill()
		next := launch(t, killed.dir, "", false)
		next.user.hears(fmt.Sprintf("run %d had lost its gateway", killed.run))
		next.ready().end()
		if seal := killed.state().Seal; seal.End != event.Failed || governing != "" && len(seal.InDoubt) != 1 {
			t.Errorf("%+v", seal)
		}
		alive.succeeds(1, "look")
		alive.end()
		if left := must(filepath.Glob(filepath.Join(killed.dir, "connection-*"))); len(left) > 0 {
			t.Error(left)
		}
	})
}

func TestTheWriteOfAGatewayIsPendingOnceItIsKilled(t *testing.T) {
	l := connect(t, policy(""))
	wantPending := func(want int) {
		t.Helper()
		l.withLedger(func(opened *ledger.Ledger) {
			if pending := testkit.Collect(t, engine.Pending(opened)); len(pending) != want {
				t.Errorf("pending are %+v, want %d", pending, want)
			}
		})
	}
	l.up(call(1, "put"))
	wantPending(0)
	l.kill()
	wantPending(1)
}

func TestGatewaysThatStartTogetherMakeOneLedger(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(folder(t), "not-yet")
	var links []*link
	for n := range 5 {
		links = append(links, launch(t, dir, []string{"", policy("")}[n%2], false))
	}
	for _, l := range links {
		l.ready().succeeds(1, "put")
	}
	for _, l := range links {
		if l.end(); l.state().ToolResults != 1 || !l.state().Sealed {
			t.Errorf("%+v", l.state())
		}
	}
}

func TestGatewaysGoOnWhenTheHolderLeavesInMidTraffic(t *testing.T) {
	for name, leave := range map[string]func(*link){"exits": (*link).end, "is killed": (*link).kill} {
		t.Run(name, func(t *testing.T) {
			const calls = 150
			holder := connect(t, "")
			var others []*link
			var underWay, finished sync.WaitGroup
			for _, governing := range []string{"", policy(""), policy("")} {
				l := launch(t, holder.dir, governing, false).ready()
				others = append(others, l)
				underWay.Add(1)
				finished.Go(func() {
					reached := sync.OnceFunc(underWay.Done)
					defer reached()
					for id := range calls {
						if l.succeeds(id, "put"); id == 10 {
							reached()
						}
					}
				})
			}
			underWay.Wait()
			leave(holder)
			finished.Wait()
			for _, l := range others {
				if l.end(); l.state().ToolCalls != calls || l.state().ToolResults != calls || len(l.findings()) > 0 {
					t.Errorf("%+v %s", l.state(), strings.Join(l.findings(), "; "))
				}
			}
		})
	}
}
