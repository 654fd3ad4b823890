package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/sandbox"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "docket-")
	check(err)
	defer os.RemoveAll(dir)
	wasm := testkit.Echo.Bytes() // yours comes from sandbox.ReadModule

	box, err := sandbox.New(ctx, sandbox.Config{Modules: sandbox.ModulesIn(dir)})
	check(err)
	defer box.Close()
	tool, err := box.Tool(ctx, "echo", wasm, sandbox.Manifest{OutputSchema: `{"required":["ticket"]}`})
	check(err)
	tool.Risk = event.Read
	eng, err := engine.Open(dir, engine.Config{Tools: []engine.Tool{tool}})
	check(err)
	defer eng.Close()

	run, err := eng.Start(ctx, "first")
	check(err)
	out, err := run.Call(ctx, "echo", map[string]int{"ticket": 7})
	check(err)
	fmt.Println(string(out.Untrusted))
	_, err = run.Call(ctx, "echo", nil)
	fmt.Println(errors.Is(err, sandbox.ErrBadOutput))

	for again, err := range box.Reexecute(ctx, eng.Ledger().Events(run.ID(), ledger.Read{})) {
		check(err)
		fmt.Println(again.Outcome, again.Verdict)
	}
	// Output:
	// {"ticket":7}
	// true
	// ok same
	// bad_output same
}

func ExampleManifest_Capabilities() {
	manifest, err := sandbox.ParseManifest([]byte(`
network: [GET https://*.example.com/*]
folders: {out: {path: ./reports, writable: true}}
clock: true`))
	check(err)
	fmt.Println(manifest.Capabilities())
	// Output: [clock net:GET:.example.com write:out] <nil>
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
