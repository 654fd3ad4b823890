package engine_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/verify"
)

// anew proposes without a key, so that each is another call.
func (h *host) anew(tool, arguments string) engine.Progress {
	return must(h.Propose(ctx, tool, json.RawMessage(arguments), "c"))
}

func (h *host) errs(tool, arguments string) engine.Progress {
	return h.report(h.anew(tool, arguments), projections.AttemptErred, "paid, and then threw")
}

func hostUnder(t *testing.T, policy string, tools ...event.Tool) *host {
	f := newFixture(t, "", func(f *fixture, _ *engine.Tool) {
		f.config.Tools, f.config.Policy = nil, must(gate.Parse([]byte(policy)))
	})
	return &host{f, must(f.eng.StartExternal(ctx, "job", engine.Hosting{OtherTools: true, Tools: tools}))}
}

func TestAWriteThatErredBlocksNothingAndItsRepeatNeedsAPerson(t *testing.T) {
	h := newHost(t, anyTool)
	p := h.errs("pay", `{"to":"bo","sum":40}`)
	if h.want(p, projections.Erred, false); p.Reason != "paid, and then threw" || p.Observation != nil {
		t.Errorf("got %+v", p)
	}
	h.want(must(h.Dispatch(ctx, p.Call, "another")), projections.Erred, false)
	h.report(h.anew("pay", `{"to":"bo","sum":41}`), projections.AttemptSucceeded, "paid")

	h.reopen()
	p = h.anew("pay", `{"sum":40, "to":"b\u006f"}`)
	h.want(p, projections.AwaitingApproval, false)
	h.rule(h, event.Approve, ada)
	h.report(must(h.Dispatch(ctx, p.Call, "c")), projections.AttemptSucceeded, "paid")
	h.want(h.anew("pay", `{"to":"bo","sum":40}`), projections.AwaitingApproval, false)
	h.wantLog(h, strings.Repeat("tool_call decision dispatch tool_result ", 2)+
		"tool_call decision ruling dispatch tool_result tool_call decision")
}

func TestWithoutAnApproverARepeatOfAWriteThatErredHalts(t *testing.T) {
	h := hostUnder(t, "default: allow")
	h.errs("pay", `{}`)
	p := h.anew("pay", `{}`)
	if h.want(p, projections.Halted, false); p.Cause != event.NoApprover || !strings.Contains(p.Reason, "idempotent") {
		t.Errorf("got %+v", p)
	}
	h.wantConduct(h, verify.LawfulAsDeclared)
}

func TestThePolicyHasTheLastWordOnWhetherAWriteThatErredCanBeRepeated(t *testing.T) {
	h := hostUnder(t, "default: allow\ntools: {granted: {idempotent: true}, denied: {idempotent: false}, left: {}}",
		event.Tool{Name: "granted"}, event.Tool{Name: "denied", Idempotent: true}, event.Tool{Name: "left", Idempotent: true})
	for tool, want := range map[string]projections.Stage{
		"granted": projections.Dispatched, "denied": projections.Halted, "left": projections.Dispatched,
	} {
		h.want(h.errs(tool, `{}`), projections.Erred, false)
		h.want(h.anew(tool, `{}`), want, want == projections.Dispatched)
	}
	h.wantConduct(h, verify.LawfulAsDeclared)
}

func TestAReadThatErredHasFailed(t *testing.T) {
	h := newHost(t, anyTool)
	h.want(h.errs("look", `{}`), projections.Failed, false)
	h.want(h.anew("look", `{}`), projections.Dispatched, true)
}
