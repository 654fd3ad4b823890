package engine_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func notesAnd(then behaviour) behaviour {
	return func(ctx context.Context, call engine.Invocation) ([]byte, error) {
		payload := []byte("asked")
		if err := call.Record(event.SandboxDenied{Call: 99}, payload); err != nil {
			return nil, err
		}
		clear(payload)
		return then(ctx, call)
	}
}

func (f *fixture) recorded(run uint64) []event.Event {
	return testkit.Collect(f.t, f.eng.Ledger().Events(run, ledger.Read{}))
}

func TestAnAttemptsEventsStandBeforeItsOutcomeHoweverItEnds(t *testing.T) {
	never := make(chan struct{})
	defer close(never)
	caller, giveUp := context.WithCancel(ctx)
	defer giveUp()
	hangs := func(context.Context, engine.Invocation) ([]byte, error) {
		giveUp()
		<-never
		return nil, nil
	}
	panics := func(context.Context, engine.Invocation) ([]byte, error) { panic("boom") }
	for _, c := range []struct {
		then    behaviour
		outcome string
	}{{returns("{}", nil), "tool_result"}, {returns("", engine.Permanent(errBoom)), "tool_result"}, {panics, "doubt"}, {hangs, "doubt"}} {
		f := newFixture(t, "default: allow")
		f.next(notesAnd(c.then))
		run := f.start()
		_, _ = run.Call(caller, "pay", nil)
		if err := f.invoked[0].Record(event.Custom{Name: "too.late"}, nil); err == nil {
			t.Error("an event was taken after the attempt")
		}
		last := f.recorded(run.ID())[5:]
		if len(last) != 2 || last[0].Body != (event.SandboxDenied{Call: 2}) || string(last[0].Payload.Bytes) != "asked" || last[1].Body.Type() != c.outcome {
			t.Errorf("got %+v, want the denial and a %s", last, c.outcome)
		}
	}
}

func TestAToolRecordsNothingThatTheRulesActOn(t *testing.T) {
	f := newFixture(t, "default: allow")
	f.next(func(_ context.Context, call engine.Invocation) ([]byte, error) {
		for _, body := range []event.Body{
			event.ToolResult{Call: 2, Status: event.StatusOK}, event.Decision{Call: 2, Outcome: event.Allow}, event.RunSealed{End: event.Failed}, event.RunResumed{},
			event.ModelCall{}, event.Message{Role: event.RoleUser}, event.Custom{Name: "dispatch"}, event.SandboxRun{Outcome: "words"}, &event.SandboxDenied{}, nil,
		} {
			if call.Record(body, nil) == nil {
				t.Errorf("%#v was taken", body)
			}
		}
		if err := call.Record(event.Custom{Name: "a.b"}, make([]byte, event.MaxPayloadSize+1)); !errors.Is(err, event.ErrLimit) {
			t.Errorf("too large a payload gives %v", err)
		}
		for i := range engine.MaxAttemptEvents + 1 {
			if err := call.Record(event.Custom{Name: "a.b"}, nil); (err != nil) != (i == engine.MaxAttemptEvents) {
				t.Errorf("event %d gives %v", i, err)
			}
		}
		return nil, nil
	})
	run := f.start()
	if observed := must(run.Call(ctx, "pay", nil)); observed.Seq != 5+engine.MaxAttemptEvents {
		t.Errorf("the result is event %d", observed.Seq)
	}
}

func TestAToolHasItsGraceToRecordWhatHappened(t *testing.T) {
	f := newFixture(t, "default: allow", func(_ *fixture, pay *engine.Tool) { pay.Timeout, pay.Grace = time.Millisecond, time.Hour })
	f.next(func(ctx context.Context, call engine.Invocation) ([]byte, error) {
		time.Sleep(200 * time.Millisecond)
		return notesAnd(returns("", engine.Permanent(errBoom)))(ctx, call)
	})
	run := f.start()
	if _, err := run.Call(ctx, "pay", nil); !errors.Is(err, engine.ErrToolFailed) || f.recorded(run.ID())[5].Body != (event.SandboxDenied{Call: 2}) {
		t.Error(err)
	}
}

func TestAnAttemptsEventsOutliveACancellation(t *testing.T) {
	f := newFixture(t, "default: allow")
	run := f.start()
	f.next(notesAnd(func(ctx context.Context, _ engine.Invocation) ([]byte, error) {
		must(engine.Cancel(ctx, f.eng.Ledger(), run.ID(), ""))
		return nil, errBoom
	}))
	if _, err := run.Call(ctx, "pay", nil); !errors.Is(err, engine.ErrInDoubt) {
		t.Error(err)
	}
	late := f.recorded(slices.Max(testkit.Collect(t, f.eng.Ledger().Runs())))
	if len(late) != 3 || late[0].Body.(event.RunOpened).Continues != run.ID() || late[1].Body != (event.SandboxDenied{}) {
		t.Errorf("got %+v", late)
	}
}
