package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "ledger")
	defer os.RemoveAll(dir)

	policy, _ := gate.Parse([]byte(`
default: halt
rules:
  - name: small-refunds
    when: tool == "refund" && args.amount > 0 && args.amount <= 100
    then: allow
`))
	refund := engine.Tool{Name: "refund", Run: func(_ context.Context, call engine.Invocation) ([]byte, error) {
		// A real tool hands call.IdempotencyKey to its payment provider.
		return fmt.Appendf(nil, "refunded %s", call.Arguments), nil
	}}
	eng, err := engine.Open(dir, engine.Config{Policy: policy, Tools: []engine.Tool{refund}})
	if err != nil {
		log.Panic(err)
	}
	defer eng.Close()

	run, err := eng.Start(ctx, "refund-4711")
	if err != nil {
		log.Panic(err)
	}
	for _, amount := range []int{5000, 40} {
		out, err := run.Call(ctx, "refund", map[string]int{"amount": amount})
		if halt, ok := errors.AsType[*engine.HaltError](err); ok {
			fmt.Println("halted by rule", halt.Rule)
		} else if err == nil {
			fmt.Println(string(out.Untrusted))
		}
	}
	fmt.Println(run.Complete(ctx), run.State().Phase)
	// Output:
	// halted by rule default
	// refunded {"amount":40}
	// <nil> completed
}
