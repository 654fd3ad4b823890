package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func (m *memory) used() (total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.pools {
		total += p.used
	}
	return total + m.overdraft.used
}

func TestLeasesThatGrowStayWithinTheLimitAndAllEnd(t *testing.T) {
	const limit, largest = 3200, 4000
	m := newMemory(limit, time.Hour, true)
	var all sync.WaitGroup
	for seed := range uint64(32) {
		all.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 50 {
				l := &lease{memory: m, tenant: fmt.Sprint(seed % 3), connection: &connection{}}
				for size := int64(1); size <= largest; size *= 2 + random.Int64N(20) {
					if err := l.grow(t.Context(), size); err != nil || m.used() > limit+largest {
						t.Errorf("%d bytes are leased: %v", m.used(), err)
					}
				}
				l.shrink(random.Int64N(l.size))
				l.shrink(0)
			}
		})
	}
	if all.Wait(); m.used() != 0 {
		t.Errorf("%d bytes stay leased", m.used())
	}
}

func TestOneTenantsLargeRequestsLeaveRoomForItsSmallOnesAndForOthers(t *testing.T) {
	m := newMemory(3200, time.Millisecond, true)
	take := func(tenant string, size int64) error {
		return (&lease{memory: m, tenant: tenant, connection: &connection{}}).grow(t.Context(), size)
	}
	testkit.Check(t, errors.Join(take("a", 900), take("a", 900)))
	if err := take("a", 900); !errors.Is(err, client.ErrBusy) {
		t.Errorf("a third got %v", err)
	}
	testkit.Check(t, errors.Join(take("a", 5), take("a", 100), take("b", 900)))
}

// exhaust leaves a server room for no request that needs more than a page's memory.
func (f *fixture) exhaust() {
	for _, size := range []int64{f.memory.pools[2].limit, 1 << 40} {
		testkit.Check(f.t, (&lease{memory: f.memory, tenant: "b", connection: &connection{}}).grow(f.t.Context(), size))
	}
	f.memory.mu.Lock()
	defer f.memory.mu.Unlock()
	f.memory.patience = time.Millisecond
}

func TestEveryRouteThatReadsALargePayloadWaitsForMemory(t *testing.T) {
	f := newFixture(t, Config{})
	f.largeRun()
	f.want("POST /v1/runs", `{"mode":"governed","key":"g","other_tools":true}`, 200, `"id":5`)
	f.want("POST /v1/runs/5/calls", `{"key":"k","tool":"pay","arguments":{"a":"`+strings.Repeat("x", 4<<20)+`"}}`, 200, "awaiting_approval")
	f.want("POST /v1/runs", `{"mode":"observed","key":"small"}`, 200, "")
	small := must(f.tenants["a"].ledger.RunStartedWith(keyPrefix + "small"))
	f.exhaust()
	for _, line := range []string{
		"GET /v1/runs/1/events?from=3", "GET /v1/runs/1/findings", "GET /v1/capsule?run=1", "GET /v1/capsule?all=true", "GET /v1/backup",
		"POST /v1/erasures", "GET /v1/pending", "GET /v1/runs/5/pending", "GET /v1/runs/5/calls/2", "POST /v1/runs/5/calls/2/abandon",
		"POST /v1/runs/5/cancel",
	} {
		f.want(line, "", 429, `"retry":true`)
	}
	f.want("POST /v1/runs", strings.Repeat(" ", 6<<20), 429, "")
	f.want("POST "+tracesPath, strings.Repeat(" ", 6<<20), 429, "")
	for _, line := range []string{"GET /v1/tail?from=1", "GET /v1/tail?run=1"} {
		f.want(line, "", 200, `"code":"busy"`)
	}
	signedIn := f.signIn()
	for _, page := range []string{"runs/1", "runs/1/state?at=1", "runs/1/events/1/payload", "runs/1/capsule", "runs/1/findings"} {
		if status, _ := f.ask("", "GET /console/"+page, "", "Cookie", signedIn); status != 429 {
			t.Errorf("the console's %s got %d", page, status)
		}
	}
	f.want("POST /v1/runs/1/events", `{"key":"k","events":[{"type":"a.b"}]}`, 200, "")
	for _, line := range []string{"/v1/runs", "/v1/runs/1", "/v1/runs/1/events?withhold=true", fmt.Sprintf("/v1/runs/%d/events", small)} {
		f.want("GET "+line, "", 200, "")
	}
}

func TestAStalledClientGivesUpItsMemoryToOneThatWaits(t *testing.T) {
	f := newFixture(t, Config{MaxMemory: large, Timeout: time.Hour})
	f.largeRun()
	f.memory.mu.Lock()
	f.memory.patience = time.Second
	f.memory.mu.Unlock()
	const page = "GET /v1/runs/1/events?from=1"
	for _, line := range []string{page, "GET /v1/tail?from=2"} {
		must(io.ReadFull(f.stall(line, ""), make([]byte, 4096)))
		f.await("a second large answer beside "+line, func() bool {
			status, _ := f.ask(f.admin, page, "")
			return status == 200
		})
	}
}

func TestStalledUploadsTakeNeitherMemoryNorAnotherTokensPlace(t *testing.T) {
	f := newFixture(t, Config{MaxRequests: 2})
	for range 2 {
		must(io.WriteString(f.stall("POST /v1/runs", fmt.Sprintf("Content-Type: application/json\r\nContent-Length: %d\r\n", DefaultMaxBody)), "{"))
	}
	f.await("the uploads", func() bool { return f.memory.used() == 2*(4<<10) })
	const start = `{"mode":"observed","key":"k"}`
	f.want("POST /v1/runs", start, 429, "the token has 2 requests")
	f.as(f.token(Write, "a"), "POST /v1/runs", start+strings.Repeat(" ", 1<<20), 200, "")
}

func TestArgumentsOfTooManyValuesAreRefusedBeforeTheyAreParsed(t *testing.T) {
	f := newFixture(t, Config{})
	f.want("POST /v1/runs", `{"mode":"governed","key":"g","other_tools":true}`, 200, `"id":1`)
	f.want("POST /v1/runs/1/calls", `{"key":"k","tool":"look","arguments":{"a":[`+strings.Repeat("0,", maxValues)+`0]}}`, 413, "JSON values")
	f.want("POST /v1/runs/1/calls", `{"key":"k","tool":"look","arguments":{"a":"\"`+strings.Repeat("0,", maxValues)+`"}}`, 200, "")
}

func TestPayloadsThatAreSentInPiecesArriveWhole(t *testing.T) {
	f := newFixture(t, Config{})
	f.want("POST /v1/runs", `{"mode":"observed","key":"k"}`, 200, `"id":1`)
	var drafts []event.Draft
	for _, unit := range []string{"\x00\"é<\u2028😀\\\n", "😀", "\xff\x00"} {
		for _, size := range []int{maxInline, maxInline + 1, piece, 3*piece + 1} {
			drafts = append(drafts, event.Draft{Body: event.Custom{Name: "a.b"}, Payload: []byte("." + strings.Repeat(unit, size/len(unit)))})
		}
	}
	must(f.tenants["a"].ledger.Append(t.Context(), 1, ledger.Batch{Events: drafts}))
	f.want("GET /v1/runs/1/events", "", 200, `"payload":".\u0000\"é<`)
	c := f.client(f.admin)
	listed := testkit.Collect(t, c.Events(t.Context(), 1, 1))
	for e, err := range c.Tail(t.Context(), 2) {
		testkit.Check(t, err)
		if want := drafts[e.Seq-1].Payload; !bytes.Equal(e.Payload.Bytes, want) || !bytes.Equal(listed[e.Seq-1].Payload.Bytes, want) {
			t.Errorf("event %d has another payload", e.Seq)
		}
		if int(e.Seq) == len(drafts) {
			break
		}
	}
}

func TestTheConsoleReadsNoLargeOpeningWithoutMemory(t *testing.T) {
	f := newFixture(t, Config{})
	f.want("POST /v1/runs", `{"mode":"observed","name":"large","details":{"a":"`+strings.Repeat("x", 4<<20)+`"}}`, 200, "")
	signedIn := f.signIn()
	f.exhaust()
	for _, page := range []string{"?q=none", "pending"} {
		if status, _ := f.ask("", "GET /console/"+page, "", "Cookie", signedIn); status != 429 {
			t.Errorf("the console's %s got %d", page, status)
		}
	}
}

func TestAnUploadsWaitForMemoryIsNotCountedAgainstIt(t *testing.T) {
	const timeout = time.Second
	f := newFixture(t, Config{MaxMemory: 1, Timeout: timeout})
	other := &lease{memory: f.memory, tenant: "b", connection: &connection{}}
	testkit.Check(t, other.grow(t.Context(), 1))
	f.memory.mu.Lock()
	f.memory.patience = time.Hour
	f.memory.mu.Unlock()
	time.AfterFunc(2*timeout, func() { other.shrink(0) })
	f.want("POST /v1/runs", `{"mode":"unknown","key":"k"}`+strings.Repeat(" ", 16<<10), 400, "mode must be")
}
