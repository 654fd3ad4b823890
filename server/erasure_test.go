package server

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func TestAnUnfinishedErasureFailsTheHealthCheckOfALedgerThatTakesAppends(t *testing.T) {
	mirror := filepath.Join(t.TempDir(), "mirror")
	dir := t.TempDir()
	testkit.Check(t, must(ledger.Create(dir, ledger.Setup{Mirror: &ledger.Mirror{To: mirror, Mode: ledger.MirrorCopy}}, ledger.Options{})).Close())
	eng := must(engine.Open(dir, engine.Config{}))
	defer eng.Close()
	l := eng.Ledger()
	run := must(l.Start(t.Context(), ledger.Opening{Name: "n"})).Run
	testkit.Check(t, os.Rename(mirror, mirror+".away"))
	_, err := l.Erase(t.Context(), ledger.Erasure{Run: run, Reason: "asked"})
	if tenant := (&tenant{ledger: l}); !errors.Is(err, ledger.ErrUnfinished) || tenant.fault() != nil || !errors.Is(tenant.health(), ledger.ErrUnfinished) {
		t.Errorf("got %v, the fault %v and the health %v", err, tenant.fault(), tenant.health())
	}
}

func TestTheRepeatOfAnUnfinishedErasureFailsUntilItIsFinished(t *testing.T) {
	f, ctx := newFixture(t, Config{}), t.Context()
	c, l := f.client(f.admin), f.tenants["a"].ledger
	must(c.Start(ctx, client.Start{Mode: event.Observed, Name: "n", Subjects: []string{"ann"}}))
	must(l.Checkpoint(ctx))
	guard := filepath.Join(f.tenants["a"].engine.Dir(), "guard")
	testkit.Check(t, os.Rename(guard, guard+".away"))
	const erasure = `{"subject":"ann","reason":"asked"}`
	for range 2 {
		f.want("POST /v1/erasures", erasure, 503, "not finished")
	}
	f.want("GET /tenants/a/healthz", "", 503, "erasures")
	f.want("GET /metrics", "", 200, `docket_erasure_unfinished{tenant="a"} 1`)
	testkit.Check(t, os.Rename(guard+".away", guard))
	f.await("the erasure is finished", func() bool { return l.Status().Unfinished == nil })
	f.want("POST /v1/erasures", erasure, 200, `"runs":[]`)
	f.want("GET /v1/runs/0/events", "", 200, "token default (")

	must(l.Append(ctx, 1, ledger.Batch{Events: []event.Draft{{Body: event.Custom{Name: "a.later"}, Payload: []byte("x")}}}))
	f.want("POST /v1/erasures", erasure, 409, "erase by id: run 1")
}
