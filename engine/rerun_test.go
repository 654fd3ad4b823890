package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

func (f *fixture) rerun(run anyRun, agent engine.Agent) error {
	return engine.Rerun(ctx, f.eng.Ledger().Events(run.ID(), ledger.Read{}), agent)
}

func TestARunThatOutlivedARejectionRerunsAlikeOpenAndSealed(t *testing.T) {
	h := newHost(t, engine.Hosting{OtherTools: true, OutlivesRejection: true})
	must(h.Propose(ctx, "pay", json.RawMessage(`{"big":1}`), "a"))
	h.rule(h, event.Reject, ada)
	h.report(must(h.Propose(ctx, "pay", json.RawMessage(`{"sum":1}`), "b")), projections.AttemptSucceeded, "paid")
	agent := engine.Planned(scripted(engine.Step{Tool: "pay", Arguments: `{"big":1}`}, pay), nil)
	testkit.Check(t, h.rerun(h, agent))
	testkit.Check(t, h.Seal(ctx, event.Completed, ""))
	testkit.Check(t, h.rerun(h, agent))
}

func TestARejectionThatEndedTheRunEndsItsRerun(t *testing.T) {
	f := newFixture(t, paymentsWait)
	run := f.start()
	f.call(run, "pay", `{"sum":1}`, engine.ErrAwaitingApproval)
	f.rule(run, event.Reject, ada)
	wantError(t, f.rerun(run, engine.Planned(scripted(pay, look), nil)), endedFor(event.PersonDecision))
}

func TestARerunDivergesWhereAnOptionOfACallChanged(t *testing.T) {
	key, sure := engine.WithKey, engine.WithConfidence
	type options = []engine.CallOption
	paying := func(calls ...options) engine.Agent {
		return func(ctx context.Context, caller engine.Caller) error {
			for _, given := range calls {
				if _, err := caller.Call(ctx, "pay", `{}`, given...); err != nil {
					return err
				}
			}
			return nil
		}
	}
	f := newFixture(t, allowAll)
	run, recorded := f.start(), paying(options{key("a")}, options{key("a")}, options{sure(0.5)})
	testkit.Check(t, recorded(ctx, run))
	testkit.Check(t, f.rerun(run, recorded))
	for want, agent := range map[string]engine.Agent{
		`the key "a", and the agent gives "b"`:                 paying(options{key("b")}, options{key("b")}, options{sure(0.5)}),
		`the key "a", and the agent gives ""`:                  paying(nil, options{sure(0.5)}),
		`the key "", and the agent gives "c"`:                  paying(options{key("a")}, options{key("c"), sure(0.5)}),
		`the confidence 0.5, and the agent gives 1`:            paying(options{key("a")}, options{sure(1)}),
		`in the open, and the agent hides them`:                paying(options{key("a"), engine.Hidden()}),
		`after the last recorded call, the agent calls pay {}`: paying(options{key("a")}, options{sure(0.5)}, nil),
		`the agent stops before call 6, pay {}`:                paying(options{key("a")}, options{key("a")}),
	} {
		if divergence, ok := errors.AsType[*engine.DivergenceError](f.rerun(run, agent)); !ok || !strings.HasSuffix(divergence.Error(), want) {
			t.Errorf("got %v, want %s", divergence, want)
		}
	}
}

func TestCodeThatWorksWhileACallWaitsRerunsAsItRan(t *testing.T) {
	f := newFixture(t, paymentsWait, withEmail)
	run := f.start()
	var heard []string
	agent := func(meanwhile func()) engine.Agent {
		return func(ctx context.Context, caller engine.Caller) error {
			for i, tool := range []string{"pay", "email", "look", "pay", "email"} {
				if i == 3 {
					meanwhile()
				}
				observation, err := caller.Call(ctx, tool, `{}`)
				heard = append(heard, fmt.Sprint(observation, err))
			}
			return nil
		}
	}
	testkit.Check(t, agent(func() { f.rule(run, event.Approve, ada) })(ctx, run))
	testkit.Check(t, run.Complete(ctx))
	testkit.Check(t, f.rerun(run, agent(func() {})))
	if f.wantInvoked(3); !slices.Equal(heard[:5], heard[5:]) {
		t.Errorf("the run heard\n%q\nand its rerun\n%q", heard[:5], heard[5:])
	}
}
