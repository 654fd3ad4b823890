package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/verify"
)

const paymentsWait = "default: allow\nrules: [{name: ask, when: tool == \"pay\", then: escalate}]"

func withEmail(f *fixture, _ *engine.Tool) {
	f.config.Tools = append(f.config.Tools, engine.Tool{Name: "email", Run: f.invoke})
}

// wantBlocked also demands that the error does not pass for the other call's.
func wantBlocked(t *testing.T, err error, tool string, stage projections.Stage) {
	t.Helper()
	blocked, ok := errors.AsType[*engine.BlockedError](err)
	if !ok || blocked.Tool != tool || blocked.Stage != stage || !errors.Is(err, engine.ErrUnfinished) ||
		errors.Is(err, engine.ErrAwaitingApproval) || errors.Is(err, engine.ErrInDoubt) {
		t.Fatalf("got %v, want a call blocked by %s, which is %s", err, tool, stage)
	}
}

func TestAWriteBesideAnUnfinishedCallIsToldThatItWasNotMade(t *testing.T) {
	f := newFixture(t, paymentsWait, withEmail)
	run := f.start()
	email := func() error { _, err := run.Call(ctx, "email", `{"to":"ada"}`); return err }

	f.call(run, "pay", `{"sum":1}`, engine.ErrAwaitingApproval)
	wantBlocked(t, email(), "pay", projections.AwaitingApproval)
	f.rule(run, event.Approve, ada)
	wantBlocked(t, email(), "pay", projections.Ready)
	f.next(returns("", errBoom))
	_, err := run.Continue(ctx)
	wantError(t, err, engine.ErrInDoubt)
	wantBlocked(t, email(), "pay", projections.Doubtful)
	f.rule(run, event.Happened, ada)

	if got := must(run.Continue(ctx)); got.Tool != "pay" {
		t.Errorf("%+v", got)
	}
	testkit.Check(t, email())
	if f.wantInvoked(2); string(f.invoked[1].Arguments) != `{"to":"ada"}` {
		t.Errorf("the last call had %s", f.invoked[1].Arguments)
	}
	f.wantConduct(run, verify.LawfulAsDeclared)
}

func TestACallThatAPauseHoldsIsTheOneThatContinues(t *testing.T) {
	f := newFixture(t, pausing, withEmail)
	run := f.start()
	testkit.Check(t, record(run, deletion("/srv/books")))
	f.pass(time.Hour)
	f.call(run, "email", `{"to":"ada"}`, engine.ErrAwaitingApproval)
	f.pass(time.Hour)
	f.wantInvoked(0)
	f.rule(run, event.Approve, ada)
	testkit.Check(t, run.Wait(ctx))
	if got := must(run.Continue(ctx)); got == nil || got.Tool != "email" {
		t.Fatalf("%+v", got)
	}
	f.wantInvoked(1)
	f.wantConduct(run, verify.LawfulAsDeclared)
}

func TestOnlyTheCallThatASealListsIsToldOfDoubt(t *testing.T) {
	f := newFixture(t, allowAll, withEmail)
	run := f.start()
	f.call(run, "email", `{"n":1}`, nil, engine.WithKey("sent"))
	f.next(returns("", errBoom))
	f.call(run, "pay", `{}`, engine.ErrInDoubt)
	must(engine.Cancel(ctx, f.eng.Ledger(), run.ID(), ""))

	f.call(run, "pay", `{}`, engine.ErrInDoubt)
	for arguments, key := range map[string]string{`{"n":1}`: "sent", `{"n":2}`: ""} {
		if _, err := run.Call(ctx, "email", arguments, engine.WithKey(key)); !errors.Is(err, event.ErrSealed) || errors.Is(err, engine.ErrInDoubt) {
			t.Errorf("%s: got %v", arguments, err)
		}
	}
}

func TestWhatAToolHeardOfItsOwnRunIsNotTheFateOfItsCall(t *testing.T) {
	inner := newFixture(t, paymentsWait+"\ntools: {look: {risk: read}}")
	innerRun := inner.start()
	_, waits := innerRun.Call(ctx, "pay", nil)
	_, blocked := innerRun.Call(ctx, "pay", `{"n":2}`)
	_, halted := innerRun.Call(ctx, "unknown", nil)
	for _, heard := range []error{waits, blocked, halted} {
		f := newFixture(t, allowAll)
		f.next(func(context.Context, engine.Invocation) ([]byte, error) { return nil, errors.Join(heard, errBoom) })
		_, err := f.start().Call(ctx, "look", nil)
		_, halts := errors.AsType[*engine.HaltError](err)
		if !errors.Is(err, engine.ErrToolFailed) || !errors.Is(err, errBoom) ||
			halts || errors.Is(err, engine.ErrAwaitingApproval) || errors.Is(err, engine.ErrUnfinished) {
			t.Errorf("after %v: %v", heard, err)
		}
	}
}
