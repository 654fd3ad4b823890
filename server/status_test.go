package server

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/testkit"
)

func TestHealthFailsWhileAppendsAreRefusedAndATenantMayComeLate(t *testing.T) {
	f := newFixture(t, Config{})
	testkit.Check(t, f.Close())
	dir := f.given.Tenants["a"].Dir()
	testkit.Check(t, f.given.Tenants["a"].Close())
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte("min_free: 100000TiB\n"), 0o600))
	full, late := must(engine.Open(dir, engine.Config{})), f.given.Tenants["b"]
	defer full.Close()
	f.given.Tenants, f.given.Expected = map[string]*engine.Engine{"a": full}, []string{"b"}
	f.Server = must(Start(f.given))
	defer f.Close()
	healthIs := func(statuses map[string]int) {
		t.Helper()
		for prefix, want := range statuses {
			if got, _ := f.ask("", "GET "+prefix+healthPath, ""); got != want {
				t.Errorf("%s%s: got %d", prefix, healthPath, got)
			}
		}
	}
	const start = `{"mode":"observed","key":"k"}`
	f.want("POST /v1/runs", start, 503, "nearly full")
	f.want("GET /v1/status", "", 200, "nearly full")
	f.want("GET /metrics", "", 200, `docket_ledger_fault{tenant="a"} 1`)
	f.want("GET /v1/log/checkpoint", "", 503, "nearly full")
	f.as(f.token(Write, "b"), "POST /v1/runs", start, 503, `"retry":true`)
	healthIs(map[string]int{"": 503, "/tenants/a": 503, "/tenants/b": 503, "/tenants/none": 503})
	if f.Attach("b", full) == nil || f.Attach("none", late) == nil {
		t.Error("a second tenant got a ledger, or one that is not expected")
	}
	testkit.Check(t, f.Attach("b", late))
	f.as(f.token(Write, "b"), "POST /v1/runs", start, 200, "")
	healthIs(map[string]int{"": 200, "/tenants/a": 503, "/tenants/b": 200, "/tenants/none": 200})
}

func TestOnlyARefusedArgumentIsTheCallersFault(t *testing.T) {
	f := newFixture(t, Config{})
	f.want("POST /v1/runs", `{"mode":"observed","key":"k"}`, 200, `"id":1`)
	f.want("POST /v1/erasures", `{"run":1}`, 400, "needs a reason")
	f.want("GET /v1/capsule?run=1&compact=true", "", 400, "still open")
	f.want("GET /v1/capsule?run=1&from=nonsense", "", 400, "earlier checkpoint")
	if code := answerTo(errors.New("something new")).Code; code != client.ErrInternal {
		t.Errorf("an unknown error is %s", code)
	}
}
