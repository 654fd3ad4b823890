package client_test

import (
	"errors"
	"testing"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

func TestAWriteThatWasNotMadeIsToldWhichCallBlocksIt(t *testing.T) {
	ctx, c := t.Context(), allowingAll(t)
	run := check(c.Start(ctx, client.Start{Mode: event.Governed, OtherTools: true}))
	pay := check(c.Propose(ctx, run.ID, client.Proposal{Tool: "pay", Claim: "first"}))
	check(c.Report(ctx, run.ID, pay.Call, client.Report{Attempt: 1, Outcome: projections.AttemptUnknown}))
	_, err := c.Propose(ctx, run.ID, client.Proposal{Tool: "email", Claim: "second"})
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.BlockedBy != pay.Call || !errors.Is(err, client.ErrUnfinished) {
		t.Errorf("beside the doubt: %#v", err)
	}
	check(c.Cancel(ctx, run.ID, ""))
	if _, err = c.Propose(ctx, run.ID, client.Proposal{Tool: "email"}); !errors.Is(err, client.ErrSealed) || errors.Is(err, client.ErrInDoubt) {
		t.Errorf("after the seal: %#v", err)
	}
}
