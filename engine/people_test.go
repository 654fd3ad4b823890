package engine_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/approval"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/verify"
)

const twoPeople = "rules: [{name: big, when: 'true', then: escalate, approvals: 2}]"

func TestAnApprovedCallRunsAsItWasProposedAndOnce(t *testing.T) {
	f := newFixture(t, "")
	run := f.start()
	f.call(run, "pay", `{"sum":1}`, engine.ErrAwaitingApproval)
	f.call(run, "pay", `{"sum":1}`, engine.ErrAwaitingApproval)
	f.call(run, "pay", `{"sum":2}`, engine.ErrUnfinished)
	wantError(t, run.Complete(ctx), engine.ErrAwaitingApproval)
	approval := f.sign(run, event.Approve, ada)
	testkit.Check(t, f.submit(run, approval))
	f.call(run, "pay", `{"sum":2}`, engine.ErrUnfinished)
	run = f.restart()
	if done := must(run.Continue(ctx)); string(done.Arguments) != `{"sum":1}` || must(run.Continue(ctx)) != nil {
		t.Errorf("%+v", done)
	}
	f.call(run, "pay", `{"sum":1}`, engine.ErrAwaitingApproval)
	wantError(t, f.submit(run, approval), refusedAs(event.Stale))
	approval.Call = f.request(run).Call
	wantError(t, f.submit(run, approval), refusedAs(event.Forged))
	f.wantInvoked(1)
	f.wantLog(run, "tool_call decision ruling run_resumed dispatch tool_result tool_call decision ruling_refused ruling_refused")
}

func TestARulingThatDoesNotCountIsRecordedAndSpoilsNothing(t *testing.T) {
	f := newFixture(t, twoPeople+"\nbudgets: {steps: 1, tool_calls: 1, consecutive_failures: 1}")
	run := f.start(engine.RequestedBy("cy"))
	f.call(run, "pay", "{}", engine.ErrAwaitingApproval)
	f.rule(run, event.Approve, ada)

	twin := must(f.eng.Start(ctx, "twin", engine.RequestedBy("cy")))
	f.call(twin, "pay", "{}", engine.ErrAwaitingApproval)
	flipped, longer := f.sign(run, event.Reject, bo), f.sign(run, event.Approve, bo)
	flipped.Act, longer.Expires = event.Approve, longer.Expires+1
	bad := []struct {
		ruling event.Ruling
		cause  event.Cause
	}{
		{f.sign(run, event.Approve, ada), event.Repeated},
		{f.sign(run, event.Approve, cy), event.OwnRequest},
		{f.sign(run, event.Approve, outsider), event.NotApprover},
		{f.sign(run, event.Cancel, outsider), event.NotApprover},
		{f.sign(twin, event.Approve, bo), event.Forged},
		{f.sign(run, event.Happened, bo), event.Stale},
		{flipped, event.Forged},
		{longer, event.Forged},
		{event.Ruling{Act: "bless", Call: 1 << 60}, event.Forged},
		{must(f.request(run).Sign(event.Approve, bo, f.eng.Ledger().Now().Add(-time.Second))), event.Expired},
	}
	for _, c := range bad {
		wantError(t, f.submit(run, c.ruling), refusedAs(c.cause))
		f.call(run, "pay", "{}", engine.ErrAwaitingApproval)
	}
	if request := f.request(run); run.State().Events != uint64(5+len(bad)) || len(request.ApprovedBy) != 1 || request.ApprovedBy[0] != "ada" {
		t.Errorf("%d events, %+v", run.State().Events, request)
	}
	f.rule(run, event.Approve, bo)
	f.call(run, "pay", "{}", nil)
	f.wantConduct(run, verify.LawfulAsDeclared)
}

func TestTheRequesterDoesNotCountAmongTheApprovers(t *testing.T) {
	f := newFixture(t, "rules: [{name: all, when: 'true', then: escalate, approvals: 3}]")
	run := f.start(engine.RequestedBy("ada"))
	f.call(run, "pay", "{}", haltedFor(event.NoApprover))
	f.wantLog(run, "tool_call decision")
}

func TestAnApprovalThatExpiresBeforeItsUseIsAskedForAgain(t *testing.T) {
	f := newFixture(t, "")
	run := f.start()
	f.call(run, "pay", "{}", engine.ErrAwaitingApproval)
	earlier := must(f.request(run).Sign(event.Approve, bo, f.eng.Ledger().Now().Add(9*time.Hour)))
	f.rule(run, event.Approve, ada)
	f.pass(time.Hour + time.Microsecond)
	f.call(run, "pay", "{}", engine.ErrAwaitingApproval)
	wantError(t, f.submit(run, earlier), refusedAs(event.Forged))
	f.wantInvoked(0)
	f.rule(run, event.Approve, ada)
	f.call(run, "pay", "{}", nil)
	f.wantLog(run, "tool_call decision ruling approval_expired ruling_refused ruling dispatch tool_result")
}

func TestARejectionEndsTheRunEvenAfterAnApproval(t *testing.T) {
	f := newFixture(t, "")
	run := f.start()
	f.call(run, "pay", "{}", engine.ErrAwaitingApproval)
	f.rule(run, event.Approve, ada)
	f.rule(run, event.Reject, bo)
	f.call(run, "pay", "{}", endedFor(event.PersonDecision))
	if f.wantInvoked(0); run.State().Seal.End != event.Rejected {
		t.Errorf("%+v", run.State().Seal)
	}
	f.wantLog(run, "tool_call decision ruling ruling run_sealed")
}

func TestWaitEndsWithThePersonsAnswer(t *testing.T) {
	f := newFixture(t, twoPeople)
	run := f.start()
	f.call(run, "pay", "{}", engine.ErrAwaitingApproval)
	f.rule(run, event.Approve, ada)
	brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	wantError(t, run.Wait(brief), context.DeadlineExceeded)
	waited := make(chan error)
	go func() { waited <- run.Wait(ctx) }()
	f.rule(run, event.Approve, bo)
	testkit.Check(t, <-waited)
	f.call(run, "pay", "{}", nil)
}

func TestPendingListsOnlyWhatWaits(t *testing.T) {
	f := newFixture(t, "")
	for _, name := range []string{"waits", "approved", "cancelled"} {
		run := must(f.eng.Start(ctx, name))
		f.call(run, "pay", `{"sum":340282366920938463463374607431768211455}`, engine.ErrAwaitingApproval)
		if name != "waits" {
			f.rule(run, map[string]event.Act{"approved": event.Approve, "cancelled": event.Cancel}[name], ada)
		}
	}
	pending := testkit.Collect(t, engine.Pending(f.eng.Ledger()))
	if len(pending) != 1 || pending[0].Name != "waits" || string(pending[0].Arguments) != `{"sum":340282366920938463463374607431768211455}` {
		t.Errorf("%+v", pending)
	}
}

func TestAPersonSignsOnlyWhatTheRequestShows(t *testing.T) {
	f := newFixture(t, escalateAll)
	run := f.start()
	f.call(run, "pay", `{"sum":1000000,"to":"<Ann>"}`, engine.ErrAwaitingApproval, engine.WithKey("k"))
	other := must(f.eng.Start(ctx, "other"))
	f.call(other, "pay", `{"sum":1}`, engine.ErrAwaitingApproval)
	expires := f.eng.Ledger().Now().Add(time.Hour)
	for i, disguise := range []func(*approval.Request){
		func(r *approval.Request) { r.Arguments = []byte(`{"sum":1}`) },
		func(r *approval.Request) { r.Tool = "look" },
		func(r *approval.Request) { r.Run = other.ID() },
		func(r *approval.Request) {
			asked := *r
			*r = f.request(other)
			r.Run, r.Question = asked.Run, asked.Question
		},
	} {
		request := f.request(run)
		disguise(&request)
		if _, err := request.Sign(event.Approve, ada, expires); err == nil {
			t.Errorf("disguise %d was signed", i)
		}
	}
	var sent approval.Request
	testkit.Check(t, json.Unmarshal(must(json.MarshalIndent(f.request(run), "", " ")), &sent))
	testkit.Check(t, f.submit(run, must(sent.Sign(event.Approve, ada, expires))))
}
