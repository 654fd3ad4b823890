package engine_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

// externalStart is the arguments of a StartExternal.
type externalStart struct {
	engine.Hosting
	name, requester string
	scope           json.RawMessage
	subjects        []string
	continues       uint64
}

func fullStart() externalStart {
	return externalStart{
		Hosting: engine.Hosting{
			Tools: []event.Tool{{Name: "pay"}, {Name: "look", Risk: event.Read}}, Models: []string{"a", "b"},
			Agent: "clerk", Served: true, Owner: "worker", Key: "start",
		},
		name: "job", requester: "cy", scope: json.RawMessage(`{"a":1,"b":"\ud800"}`), subjects: []string{"x", "y"},
	}
}

func (s externalStart) on(eng *engine.Engine) (*engine.External, error) {
	return eng.StartExternal(ctx, s.name, s.Hosting,
		engine.RequestedBy(s.requester), engine.ScopedTo("order", s.scope), engine.Subjects(s.subjects...), engine.Continuing(s.continues))
}

func TestARepeatedStartWithAnyOtherSettingIsAConflict(t *testing.T) {
	f := newFixture(t, allowAll)
	earlier := must(f.eng.Ledger().Start(ctx, ledger.Opening{})).Run
	first := must(fullStart().on(f.eng)).ID()
	changes := map[string]func(*externalStart){
		"name":          func(s *externalStart) { s.name = "other" },
		"fewer tools":   func(s *externalStart) { s.Tools = s.Tools[:1] },
		"risk":          func(s *externalStart) { s.Tools[0].Risk = event.Read },
		"idempotent":    func(s *externalStart) { s.Tools[0].Idempotent = true },
		"capabilities":  func(s *externalStart) { s.Tools[0].Capabilities = []string{"money"} },
		"other tools":   func(s *externalStart) { s.OtherTools = true },
		"rejection":     func(s *externalStart) { s.OutlivesRejection = true },
		"models":        func(s *externalStart) { s.Models = s.Models[:1] },
		"agent":         func(s *externalStart) { s.Agent = "" },
		"served":        func(s *externalStart) { s.Served, s.Owner = false, "" },
		"owner":         func(s *externalStart) { s.Owner = "stranger" },
		"in process":    func(s *externalStart) { s.InProcess = true },
		"requester":     func(s *externalStart) { s.requester = "bo" },
		"scope":         func(s *externalStart) { s.scope = json.RawMessage(`{"a":1,"b":"\udc00"}`) },
		"fewer tags":    func(s *externalStart) { s.subjects = s.subjects[:1] },
		"another tag":   func(s *externalStart) { s.subjects[0] = "z" },
		"continuations": func(s *externalStart) { s.continues = earlier },
	}
	// Under the later policies, the engine would not open such a run.
	for _, policy := range []*gate.Policy{f.config.Policy, policyOf("default: halt\ntools: {pay: {risk: read}}"), must(gate.Parse([]byte(allowAll)))} {
		testkit.Check(t, f.eng.Close())
		f.config.Policy, f.config.Tools = policy, nil
		f.eng = must(engine.Open(f.dir, f.config))
		for name, change := range changes {
			other := fullStart()
			change(&other)
			if _, err := other.on(f.eng); !errors.Is(err, engine.ErrKeyConflict) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		same := fullStart()
		slices.Reverse(same.Tools)
		same.Models, same.subjects = []string{"b", "a", "b"}, []string{"y", "x", "y"}
		same.scope = json.RawMessage(`{"b":"\uD800", "a":1}`)
		if again, err := same.on(f.eng); err != nil || again.ID() != first {
			t.Errorf("a true repeat got %v", err)
		}
	}
	if runs := testkit.Collect(t, f.eng.Ledger().Runs()); len(runs) != 2 {
		t.Errorf("the runs are %v", runs)
	}
}
