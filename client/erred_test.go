package client_test

import (
	"strings"
	"testing"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/server"
)

func TestAWriteThatErredIsNotGrantedAgain(t *testing.T) {
	eng := check(engine.Open(t.TempDir(), engine.Config{Policy: check(gate.Parse([]byte("default: allow")))}))
	defer eng.Close()
	served := check(server.Share(eng))
	defer served.Close()
	ctx, c := t.Context(), check(client.New(client.Config{URL: served.URL()}))
	defer c.Close()

	run := check(c.Start(ctx, client.Start{Mode: event.Governed, OtherTools: true}))
	call := check(c.Propose(ctx, run.ID, client.Proposal{Tool: "pay", Claim: "first"}))
	report := client.Report{Attempt: 1, Outcome: projections.AttemptErred, Result: []byte("paid, and then threw")}
	if call = check(c.Report(ctx, run.ID, call.Call, report)); call.Stage != projections.Erred || call.Reason != string(report.Result) {
		t.Errorf("the call is %+v", call)
	}
	again := check(c.Propose(ctx, run.ID, client.Proposal{Tool: "pay", Claim: "second"}))
	if again.Stage != projections.Halted || again.Grant != nil || !strings.Contains(again.Reason, "idempotent") {
		t.Errorf("its repeat is %+v", again)
	}
}
