package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func withResultSchema(f *fixture, pay *engine.Tool) {
	pay.ResultSchema, f.config.Tools[1].ResultSchema = `{"type":"object"}`, `{"type":"object"}`
}

func idempotent(_ *fixture, pay *engine.Tool) { pay.Idempotent = true }

func TestAWriteWithoutAnAnswerIsRecoveredFromItsReceipt(t *testing.T) {
	panics := func(context.Context, engine.Invocation) ([]byte, error) { panic("boom") }
	for _, mishap := range []behaviour{returns("", errBoom), returns("not json", nil), returns("[]", nil), panics} {
		f := newFixture(t, allowAll, withLookup, withResultSchema)
		run := f.start()
		f.next(f.paysAnd(mishap))
		if got := f.call(run, "pay", "{}", nil); !got.Recovered || string(got.Untrusted) != `{"receipt":1}` {
			t.Errorf("%+v", got)
		}
		f.wantInvoked(1)
		f.wantLog(run, "tool_call decision dispatch doubt tool_result")
	}
}

func TestAReadThatBreaksItsSchemaIsRejected(t *testing.T) {
	f := newFixture(t, allowAll, withResultSchema)
	run := f.start()
	f.next(returns("[]", nil))
	f.call(run, "look", "{}", engine.ErrToolFailed)
	f.wantLog(run, "tool_call decision dispatch tool_result")
}

func TestWithoutAReceiptOnlyAPersonSettlesTheDoubt(t *testing.T) {
	for _, finding := range []event.Act{event.Happened, event.NotHappened} {
		f := newFixture(t, allowAll, withLookup)
		f.next(f.crashes)
		f.call(f.start(), "pay", "{}", engine.ErrInDoubt)
		run := f.restart()
		f.call(run, "pay", "{}", engine.ErrInDoubt)
		f.call(run, "pay", `{"other":1}`, engine.ErrUnfinished)
		wantError(t, run.Complete(ctx), engine.ErrInDoubt)
		wantError(t, f.submit(run, f.sign(run, event.Reject, ada)), refusedAs(event.Stale))
		f.wantInvoked(1)
		f.rule(run, finding, ada)

		// The code starts again from its top, and asks for the same payment.
		run = f.restart()
		f.call(run, "look", "{}", nil)
		if got := f.call(run, "pay", "{}", nil); got.Recovered != (finding == event.Happened) {
			t.Errorf("%s: %+v", finding, got)
		}
		f.wantInvoked(map[event.Act]int{event.Happened: 2, event.NotHappened: 3}[finding])
		testkit.Check(t, run.Complete(ctx))
	}
}

func TestAnIdempotentWriteIsRepeatedUnderItsKey(t *testing.T) {
	f := newFixture(t, allowAll, idempotent)
	f.next(f.crashes)
	f.call(f.start(), "pay", "{}", engine.ErrInDoubt)
	run := f.restart()
	must(run.Continue(ctx))
	if f.wantInvoked(2); f.invoked[0].IdempotencyKey != f.invoked[1].IdempotencyKey {
		t.Error("the repeat has another key")
	}
	f.wantLog(run, "tool_call decision dispatch run_resumed doubt dispatch tool_result")
}

func TestAFailedRepeatDoesNotClearTheDoubt(t *testing.T) {
	f := newFixture(t, allowAll, idempotent)
	run := f.start()
	refused := returns("", engine.Permanent(errBoom))
	f.next(returns("", errBoom), refused, refused)
	f.call(run, "pay", "{}", engine.ErrInDoubt)
	f.wantInvoked(2)
	f.wantLog(run, "tool_call decision dispatch doubt dispatch tool_result")
}

func TestAKeyThatServedAnotherIntentIsAConflict(t *testing.T) {
	f := newFixture(t, allowAll, withLookup, idempotent)
	run := f.start()
	f.next(func(_ context.Context, call engine.Invocation) ([]byte, error) {
		f.receipts[call.IdempotencyKey] = &engine.Effect{Arguments: []byte(`{"sum":2}`)}
		return nil, errBoom
	})
	f.call(run, "pay", `{"sum":1}`, engine.ErrKeyConflict)
	run = f.restart()
	f.call(run, "pay", `{"sum":1}`, engine.ErrKeyConflict)
	f.call(run, "pay", `{"sum":1}`, engine.ErrInDoubt)
	f.wantInvoked(1)
	f.wantLog(run, "tool_call decision dispatch doubt doubt run_resumed")
}

func TestCancellingNeverHidesAnEffect(t *testing.T) {
	for _, hasReceipt := range []bool{true, false} {
		f := newFixture(t, allowAll, withLookup)
		if f.next(f.crashes); hasReceipt {
			f.next(f.paysAnd(f.crashes))
		}
		f.call(f.start(), "pay", "{}", engine.ErrInDoubt)
		run := f.restart()
		testkit.Check(t, run.Cancel(ctx, "enough"))
		state := run.State()
		if recorded, listed := state.Governance.LastEffect != 0, len(state.Seal.InDoubt) == 1; recorded != hasReceipt || listed == hasReceipt {
			t.Errorf("with a receipt %t: %+v", hasReceipt, state.Seal)
		}
	}
}

func TestAResultThatComesAfterACancellationIsKept(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start()
	f.next(func(context.Context, engine.Invocation) ([]byte, error) {
		_, err := engine.Cancel(ctx, f.eng.Ledger(), run.ID(), "")
		return []byte("paid"), err
	})
	f.call(run, "pay", "{}", engine.ErrInDoubt)
	f.wantLog(run, "tool_call decision dispatch run_sealed")
	late := testkit.Collect(t, f.eng.Ledger().Log(ledger.Read{From: run.ID() + 6}))
	if len(late) != 3 || late[0].Body.(event.RunOpened).Continues != run.ID() || string(late[1].Payload.Bytes) != "paid" {
		t.Errorf("%+v", late)
	}
}

func TestACancelledContextStillRecordsWhatHappened(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start()
	for tool, want := range map[string]error{"look": context.Canceled, "pay": engine.ErrInDoubt} {
		cancellable, cancel := context.WithCancel(ctx)
		f.next(func(ctx context.Context, _ engine.Invocation) ([]byte, error) { cancel(); return nil, ctx.Err() })
		_, err := run.Call(cancellable, tool, nil)
		wantError(t, err, want)
	}
	if state := run.State(); len(state.Calls) != 1 || state.Phase != "in_doubt" {
		t.Errorf("%+v", state)
	}
}

func TestAToolHostAdmitsATokenOnceAndOnlyForWhatItExpects(t *testing.T) {
	f := newFixture(t, "default: allow\ntools: {pay: {capabilities: [money, mail]}}", func(f *fixture, _ *engine.Tool) { f.config.Agent = "clerk" })
	run := f.start()
	f.call(run, "pay", `{"sum":1}`, nil, engine.WithKey("k"))
	f.call(run, "look", `{}`, nil)
	call := f.invoked[0]
	if f.invoked[1].Continuation != nil {
		t.Error("a tool without capabilities got a token")
	}
	expected := gate.Expectation{Ledger: call.Ledger, Run: run.ID(), Agent: "clerk", Tool: "pay", Arguments: []byte(`{"sum": 1}`), Capabilities: []string{"money"}}
	host := &gate.Host{GateKey: f.eng.GateKey(), Now: f.config.Ledger.Now}
	refused := func(host *gate.Host, want gate.Expectation) {
		t.Helper()
		if _, err := host.Admit(ctx, *call.Continuation, want); !errors.Is(err, gate.ErrToken) {
			t.Errorf("%+v: %v", want, err)
		}
	}
	for _, change := range []func(*gate.Expectation){
		func(e *gate.Expectation) { e.Ledger[0]++ },
		func(e *gate.Expectation) { e.Run++ },
		func(e *gate.Expectation) { e.Agent = "other" },
		func(e *gate.Expectation) { e.Tool = "look" },
		func(e *gate.Expectation) { e.Arguments = []byte(`{"sum":2}`) },
		func(e *gate.Expectation) { e.Capabilities = []string{"money", "root"} },
	} {
		other := expected
		change(&other)
		refused(host, other)
	}
	refused(&gate.Host{GateKey: newFixture(t, "").eng.GateKey()}, expected)
	refused(&gate.Host{GateKey: host.GateKey, FirstUse: func(context.Context, string, time.Time) (bool, error) { return true, errBoom }}, expected)
	f.pass(-event.ClockSkew - time.Second)
	refused(host, expected)
	f.pass(2*event.ClockSkew + event.TokenLifetime + 2*time.Second)
	refused(host, expected)
	f.pass(-time.Second)
	if key, err := host.Admit(ctx, *call.Continuation, expected); err != nil || key != call.IdempotencyKey {
		t.Errorf("%s, %v", key, err)
	}
	refused(host, expected)
}

func TestAResultThatCouldNotBeRecordedIsRecoveredWithoutAResume(t *testing.T) {
	const unrecordable = 250 * 365 * 24 * time.Hour
	f := newFixture(t, allowAll, withLookup)
	run := f.start()
	f.next(f.paysAnd(func(context.Context, engine.Invocation) ([]byte, error) { f.pass(unrecordable); return nil, nil }))
	f.call(run, "pay", "{}", engine.ErrInDoubt)
	f.pass(-unrecordable)
	if got := f.call(run, "pay", "{}", nil); !got.Recovered {
		t.Errorf("%+v", got)
	}
	f.wantInvoked(1)
	f.wantLog(run, "tool_call decision dispatch doubt tool_result")
}

func TestACancellationDuringTheLookupStillTellsOfTheDoubt(t *testing.T) {
	cancellable, cancel := context.WithCancel(ctx)
	defer cancel()
	f := newFixture(t, allowAll, func(_ *fixture, pay *engine.Tool) {
		pay.Lookup = func(context.Context, engine.Invocation) (*engine.Effect, error) { cancel(); return nil, nil }
	})
	f.next(returns("", errBoom))
	_, err := f.start().Call(cancellable, "pay", nil)
	wantError(t, err, engine.ErrInDoubt)
	wantError(t, err, context.Canceled)
}

func TestAMarkSpeaksOnlyForTheErrorThatItWraps(t *testing.T) {
	inner := newFixture(t, allowAll)
	busy := returns("", engine.Transient(errBoom))
	inner.next(busy, busy, busy)
	innerRun := inner.start()
	_, ofCall := innerRun.Call(ctx, "look", nil)
	ofDrive := innerRun.Drive(ctx, engine.PlannerFunc(func(context.Context, []engine.Turn) (engine.Step, error) {
		return engine.Step{}, engine.Transient(errBoom)
	}), nil)
	for _, failure := range []error{errors.Join(errBoom, engine.Transient(errBoom)), ofCall, ofDrive} {
		f := newFixture(t, allowAll)
		f.next(returns("", failure))
		f.call(f.start(), "pay", "{}", engine.ErrInDoubt)
		f.wantInvoked(1)
	}
}

func TestMarkingNoErrorDoesNotRepeatTheEffect(t *testing.T) {
	for _, mark := range []func(error) error{engine.Transient, engine.Permanent} {
		f := newFixture(t, allowAll)
		f.next(returns("paid", mark(nil)))
		f.call(f.start(), "pay", "{}", nil)
		f.wantInvoked(1)
	}
}

func TestALateResultThatBreaksItsSchemaIsNoReceipt(t *testing.T) {
	f := newFixture(t, allowAll, withResultSchema)
	run := f.start()
	f.next(func(context.Context, engine.Invocation) ([]byte, error) {
		_, err := engine.Cancel(ctx, f.eng.Ledger(), run.ID(), "")
		return []byte("[]"), err
	})
	f.call(run, "pay", "{}", engine.ErrInDoubt)
	if late := must(f.eng.Ledger().Event(run.ID()+6, 1)); late.Body != (event.ToolResult{Status: event.StatusInvalid}) {
		t.Errorf("%+v", late.Body)
	}
}

func TestDriveStopsAtAnOpenCallWhateverItsToolSaid(t *testing.T) {
	f := newFixture(t, escalateAll)
	run := f.start()
	f.call(run, "pay", "{}", engine.ErrAwaitingApproval)
	f.rule(run, event.Approve, ada)
	f.next(func(context.Context, engine.Invocation) ([]byte, error) {
		f.pass(2 * time.Hour)
		return nil, engine.Transient(engine.ErrToolFailed)
	})
	err := run.Drive(ctx, engine.PlannerFunc(func(context.Context, []engine.Turn) (engine.Step, error) { return engine.Step{}, nil }), nil)
	wantError(t, err, engine.ErrAwaitingApproval)
}

func TestTheResultOfADriverThatAnotherProcessSupersededIsKept(t *testing.T) {
	f := newFixture(t, "default: allow", func(f *fixture, _ *engine.Tool) { f.config.Ledger.Shared = true })
	other := must(engine.Open(f.dir, f.config))
	defer other.Close()
	run := f.start()
	f.next(func(context.Context, engine.Invocation) ([]byte, error) {
		_, err := other.Resume(ctx, "job")
		return []byte("paid"), err
	})
	f.call(run, "pay", `{}`, engine.ErrInDoubt)
	f.wantLog(run, "tool_call decision dispatch run_resumed doubt tool_result docket.settled_late")
	if got := f.call(must(other.Resume(ctx, "job")), "pay", `{}`, nil); string(got.Untrusted) != "paid" {
		t.Errorf("the next driver got %+v", got)
	}
	f.wantInvoked(1)
}
