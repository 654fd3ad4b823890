package client_test

import (
	"strings"
	"testing"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

func TestAWriteThatErredIsNotGrantedAgain(t *testing.T) {
	ctx, c := t.Context(), allowingAll(t)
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
