package engine_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/verify"
)

const swallowed = `rules:
  - name: small
    when: >
      tool == "pay" // payments only
      && args.amount <= 100
    then: allow
`

func TestNoRunStartsUnderAPolicyWithAFlaw(t *testing.T) {
	f := newFixture(t, "", func(f *fixture, _ *engine.Tool) { f.config.Policy = must(gate.ParseRecorded(swallowed)) })
	_, err := f.eng.Start(ctx, "job")
	_, externalErr := f.eng.StartExternal(ctx, "job", anyTool)
	for _, err := range []error{err, externalErr} {
		if err == nil || !strings.Contains(err.Error(), "line 5") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAStoredRunGoesOnUnderItsPolicyInSpiteOfAFlaw(t *testing.T) {
	f := newFixture(t, "default: halt")
	policy := must(gate.ParseRecorded(swallowed))
	terms := action.Terms{Agent: "agent", AgentSalt: make([]byte, len(event.Salt{})), Policy: swallowed}
	charter := policy.Charter()
	charter.Agent, charter.Tools = terms.CommitAgent(), []event.Tool{{Name: "pay", Risk: event.Write}}
	charter.GateKey = f.start().State().Governance.Charter.GateKey
	must(f.eng.Ledger().Start(ctx, ledger.Opening{
		Name: "stored", Charter: &charter, Details: must(json.Marshal(terms)),
		Events: []event.Draft{{Body: event.FingerprintKey{}, Payload: make([]byte, 32)}},
	}))

	run := must(f.eng.Resume(ctx, "stored"))
	f.call(run, "pay", `{"amount":1000}`, nil)
	testkit.Check(t, run.Complete(ctx))
	f.wantConduct(run, verify.LawfulAsDeclared)
}
