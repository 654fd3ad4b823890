package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/verify"
)

const briefRuns = paymentsWait + "\nbudgets: {wall_time: 10s}\ntools: {pay: {risk: write}, look: {risk: read}}"

// fillers are what an agent may record between its calls, none of which may stop the clock.
var fillers = map[string][]event.Draft{
	"nothing":      nil,
	"a message":    {{Body: event.Message{Role: event.RoleAssistant}, Payload: []byte("hm")}},
	"a model call": {{Body: event.ModelCall{InputTokens: 1}}},
	"an own event": {{Body: event.Custom{Name: "acme.note"}}},
}

func (f *fixture) wantOverTime(run anyRun, state *projections.Run) {
	f.t.Helper()
	if state.Seal == nil || state.Seal.Reason != event.OverWallTime {
		f.t.Errorf("the seal is %+v", state.Seal)
	}
	f.wantConduct(run, verify.LawfulAsDeclared)
}

func TestACallThatWaitsDoesNotStopTheClockForOthers(t *testing.T) {
	for name, filler := range fillers {
		for _, waits := range []error{engine.ErrAwaitingApproval, engine.ErrInDoubt} {
			t.Run(fmt.Sprint(name, "/", waits), func(t *testing.T) {
				f := newFixture(t, briefRuns)
				run := f.start()
				f.call(run, "pay", `{}`, engine.ErrAwaitingApproval)
				if errors.Is(waits, engine.ErrInDoubt) {
					f.rule(run, event.Approve, ada)
					f.next(returns("", errBoom))
					f.call(run, "pay", `{}`, waits)
				}
				for n, want := range []error{nil, nil, endedFor(event.OverWallTime)} {
					f.pass(4 * time.Second)
					if run = f.restart(); filler != nil {
						testkit.Check(t, run.Record(ctx, filler...))
					}
					f.call(run, "look", fmt.Sprintf(`{"n":%d}`, n), want)
				}
				f.wantOverTime(run, run.State())
			})
		}
	}
}

func TestACallThatWaitsDoesNotStopTheClockForAHost(t *testing.T) {
	for name, filler := range fillers {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, briefRuns, func(f *fixture, _ *engine.Tool) { f.config.Tools = nil })
			h := &host{f, must(f.eng.StartExternal(ctx, "job", engine.Hosting{OtherTools: true}))}
			h.want(h.propose("pay", `{}`, "c"), projections.AwaitingApproval, false)
			for n, granted := range []bool{true, true, false} {
				if h.pass(4 * time.Second); filler != nil {
					must(h.Record(ctx, "", filler...))
				}
				p := must(h.Propose(ctx, "look", json.RawMessage(fmt.Sprintf(`{"n":%d}`, n)), "c"))
				if (p.Grant != nil) != granted {
					t.Fatalf("after %d s: %+v", 4*(n+1), p)
				}
				if granted {
					h.report(p, projections.AttemptSucceeded, "seen")
				}
			}
			h.wantOverTime(h, h.State())
		})
	}
}

func TestAHostCannotSaveDispatchesUpBesideACallThatWaits(t *testing.T) {
	f := newFixture(t, briefRuns, func(f *fixture, _ *engine.Tool) { f.config.Tools = nil })
	h := &host{f, must(f.eng.StartExternal(ctx, "job", engine.Hosting{OtherTools: true}))}
	saved := h.propose("look", `{}`, "")
	h.want(h.propose("pay", `{}`, "c"), projections.AwaitingApproval, false)
	h.pass(time.Hour)
	h.want(must(h.Dispatch(ctx, saved.Call, "c")), projections.Abandoned, false)
	h.wantOverTime(h, h.State())
}

func TestAnHonestWaitIsFreeThoughTheAgentAsksAgain(t *testing.T) {
	f := newFixture(t, briefRuns)
	run := f.start()
	for range 3 {
		f.call(run, "pay", `{}`, engine.ErrAwaitingApproval)
		f.call(run, "pay", `{"other":1}`, engine.ErrUnfinished)
		f.pass(24 * time.Hour)
	}
	f.rule(run, event.Approve, ada)
	f.pass(time.Minute)
	f.next(returns("", errBoom))
	f.call(run, "pay", `{}`, engine.ErrInDoubt)
	f.pass(24 * time.Hour)
	f.rule(run, event.Happened, ada)
	f.pass(24 * time.Hour)
	run = f.restart()
	f.call(run, "pay", `{}`, nil)
	f.call(run, "look", `{}`, nil)
	testkit.Check(t, run.Complete(ctx))
	f.wantConduct(run, verify.LawfulAsDeclared)
}
