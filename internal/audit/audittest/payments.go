package audittest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/signer"
)

const paymentsPolicy = `
default: allow
rules:
  - {name: payments, when: tool == "pay", then: escalate, approvals: 2}
  - {name: never, when: tool == "wipe", then: halt}
approvers:
`

// Payments audits five governed runs of one call each, whose arguments hold the note. They are named for what came of
// it: paid, which ann and bob approved; overruled, which bob rejected after her; waiting, for bob; failed; and halted.
func Payments(t testing.TB, note string) *audit.Audit {
	t.Helper()
	ctx, text, people := t.Context(), paymentsPolicy, []ssh.Signer{}
	for _, name := range []string{"ann", "bob"} {
		key, err := signer.Generate(signer.Ed25519)
		testkit.Check(t, err)
		person, err := ssh.NewSignerFromSigner(key)
		testkit.Check(t, err)
		people = append(people, person)
		text += fmt.Sprintf("  - name: %s\n    key: %s", name, ssh.MarshalAuthorizedKey(person.PublicKey()))
	}
	policy, err := gate.Parse([]byte(text))
	testkit.Check(t, err)
	succeed := func(context.Context, engine.Invocation) ([]byte, error) { return []byte("done"), nil }
	fail := func(context.Context, engine.Invocation) ([]byte, error) {
		return nil, engine.Permanent(errors.New("declined"))
	}
	tools := []engine.Tool{{Name: "pay", Run: succeed}, {Name: "refund", Run: fail}, {Name: "wipe", Run: succeed}}
	eng, err := engine.Open(t.TempDir(), engine.Config{Policy: policy, Tools: tools})
	testkit.Check(t, err)
	defer eng.Close()

	play := func(name, tool string, acts ...event.Act) {
		run, err := eng.Start(ctx, name)
		testkit.Check(t, err)
		// What came of a call is in the record, which is what the tests read.
		_, _ = run.Call(ctx, tool, map[string]string{"note": note})
		for i, act := range acts {
			requests, err := engine.Requests(eng.Ledger(), run.State().ID)
			testkit.Check(t, err)
			ruling, err := requests[0].Sign(act, people[i], time.Now().Add(time.Hour))
			testkit.Check(t, err)
			_, err = engine.Submit(ctx, eng.Ledger(), run.State().ID, ruling, "")
			testkit.Check(t, err)
		}
		if name == "paid" {
			_, err = run.Continue(ctx)
			testkit.Check(t, err)
		}
	}
	play("paid", "pay", event.Approve, event.Approve)
	play("overruled", "pay", event.Approve, event.Reject)
	play("waiting", "pay", event.Approve)
	play("failed", "refund")
	play("halted", "wipe")
	return ofLedger(t, eng.Ledger(), false)
}
