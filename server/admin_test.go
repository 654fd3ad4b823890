package server

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func TestARunGoesOnFromABackup(t *testing.T) {
	f, ctx := newFixture(t, Config{}), t.Context()
	c, draft := f.client(f.admin), event.Draft{Body: event.Custom{Name: "a.b"}, Payload: []byte("kept")}
	run := must(c.Start(ctx, client.Start{Mode: event.Observed})).ID
	must(c.Append(ctx, run, "before", draft))
	var backup bytes.Buffer
	testkit.Check(t, c.Backup(ctx, &backup))
	testkit.Check(t, f.Close())
	dir := f.tenants["a"].engine.Dir()
	testkit.Check(t, f.tenants["a"].engine.Close())

	testkit.Check(t, os.RemoveAll(filepath.Join(dir, "store")))
	must(ledger.Restore(ctx, dir, &backup, ledger.Setup{}, ledger.Options{GuardLost: true}))
	f.given.Tenants["a"] = must(engine.Open(dir, engine.Config{}))
	f.Server = must(Start(f.given))
	c = f.client(f.admin)
	if before, after := must(c.Append(ctx, run, "before", draft)), must(c.Append(ctx, run, "after", draft)); before.Seq != 1 || after.Seq != 2 {
		t.Errorf("got %+v and %+v", before, after)
	}
}

func TestRetentionAndHoldsAreRecordedOnceAndKeepARun(t *testing.T) {
	f, ctx := newFixture(t, Config{}), t.Context()
	c := f.client(f.admin)
	run := must(c.Start(ctx, client.Start{Mode: event.Observed, Name: "n"})).ID
	f.want("POST /v1/retention", `{"period":"soon"}`, 400, "period")
	f.want("POST /v1/runs/9/hold", "", 404, "")
	for range 2 {
		testkit.Check(t, c.SetRetention(ctx, time.Hour, "the law"))
	}
	if _, err := c.Erase(ctx, client.Erasure{Run: run, Reason: "asked"}); !errors.Is(err, client.ErrRetained) {
		t.Errorf("got %v", err)
	}
	for range 2 {
		testkit.Check(t, c.Hold(ctx, run, "a case"))
	}
	if kept, size := fmt.Sprint(must(c.Holds(ctx)), must(c.Retention(ctx))), must(c.Status(ctx)).Size; kept != "[1] 1h0m0s" || size != run+3 {
		t.Errorf("got %v, with %d events", kept, size)
	}
	testkit.Check(t, c.Hold(ctx, run, "another case"))
	f.want("GET /v1/runs/0/events", "", 200, "another case")
}

func TestPagesOfRunsBeginAtAnyIndex(t *testing.T) {
	f, ctx := newFixture(t, Config{}), t.Context()
	c := f.client(f.admin)
	var runs []uint64
	for range 4 {
		runs = append(runs, must(c.Start(ctx, client.Start{Mode: event.Observed})).ID)
		must(c.Append(ctx, runs[0], "", event.Draft{Body: event.Custom{Name: "a.b"}}))
	}
	for from := range runs[3] + 5 {
		var got []uint64
		for _, run := range testkit.Collect(t, c.Runs(ctx, from)) {
			got = append(got, run.ID)
		}
		if first, _ := slices.BinarySearch(runs, from); !slices.Equal(got, runs[first:]) {
			t.Errorf("from %d: got %v of %v", from, got, runs)
		}
	}
	f.want("GET /v1/runs?from=2&limit=2", "", 200, `"next":7`)
}
