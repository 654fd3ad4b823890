package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

func TestArgumentsThatAToolCanTellApartAreTwoActions(t *testing.T) {
	for _, c := range []struct {
		first, second string
		same          bool
	}{
		{`{"to":"\ud800"}`, `{"to":"\udc00"}`, false},
		{`{"to":"\ud800"}`, `{"to":"\ufffd"}`, false},
		{`{"to":"�"}`, `{"to":"\ud800"}`, false},
		{`{"to":"\ud800\ufffd"}`, `{"to":"\ufffd\ud800"}`, false},
		{`{"to":"\udc00\ud800"}`, `{"to":"\udc01\ud800"}`, false},
		{`{"\ud800":1}`, `{"\ud801":1}`, false},
		{`{"to":[{"a":"\ud800"},"\ud801"]}`, `{"to":[{"a":"\ud801"},"\ud800"]}`, false},
		{`{"to":"\ud83d\ude00\ud800"}`, `{"to":"😀\ud801"}`, false},
		{`{"sum":9007199254740992}`, `{"sum":9007199254740993}`, false},
		{`{"to":"\ud800","n":1}`, `{ "n":1, "to":"\uD800" }`, true},
		{`{"to":"\ud83d\ude00\u0061\ud800"}`, `{"to":"😀a\ud800"}`, true},
		{`{"to":"\\ud800"}`, `{"to":"\u005cud800"}`, true},
	} {
		f := newFixture(t, paymentsWait, withEmail)
		run := f.start()
		f.call(run, "email", c.first, nil, engine.WithKey("k"))
		_, keyed := run.Call(ctx, "email", c.second, engine.WithKey("k"))
		rerun := f.rerun(run, func(ctx context.Context, caller engine.Caller) error {
			_, err := caller.Call(ctx, "email", c.second, engine.WithKey("k"))
			return err
		})
		_, diverges := errors.AsType[*engine.DivergenceError](rerun)
		f.call(run, "pay", c.first, engine.ErrAwaitingApproval)
		_, unkeyed := run.Call(ctx, "pay", c.second)
		if errors.Is(keyed, engine.ErrKeyConflict) == c.same || diverges == c.same || errors.Is(unkeyed, engine.ErrAwaitingApproval) != c.same {
			t.Errorf("%s after %s: under its key %v, in a rerun %v, while it waits %v", c.second, c.first, keyed, rerun, unkeyed)
		}
	}
}

func TestAScopeTellsUnpairedSurrogatesApart(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start(engine.ScopedTo("to", json.RawMessage(`"\ud800"`)))
	f.call(run, "pay", `{"to":"\udc00"}`, haltedFor(event.OutOfScope))
	f.call(run, "pay", `{"to":"\ufffd"}`, haltedFor(event.OutOfScope))
	f.call(run, "pay", `{"to":"\uD800"}`, nil)
	f.wantConduct(run, verify.LawfulAsDeclared)
}
