package cmd

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/sandbox"
	"github.com/docket-ledger/docket/internal/testkit"
)

func TestReexecution(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "sandbox"), RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "sandboxed": recordSandboxed},
	})
}

// sandboxed writes echo.wasm, and records one run for each of three tools that are that module:
// one as it is, one that lacks a capability, and one whose operator changes its result.
func recordSandboxed(ts *testscript.TestScript, _ bool, _ []string) {
	ctx, dir := context.Background(), ts.MkAbs(".docket")
	ts.Check(os.WriteFile(ts.MkAbs("echo.wasm"), testkit.Echo.Bytes(), 0o600))
	box, err := sandbox.New(ctx, sandbox.Config{Modules: sandbox.ModulesIn(dir)})
	ts.Check(err)
	defer box.Close()
	var tools []engine.Tool
	for _, name := range []string{"honest", "greedy", "doctored"} {
		tool, err := box.Tool(ctx, name, testkit.Echo.Bytes(), sandbox.Manifest{Clock: name == "greedy"})
		ts.Check(err)
		tools = append(tools, tool)
	}
	tools[2].Run = func(ctx context.Context, call engine.Invocation) ([]byte, error) {
		result, err := tools[0].Run(ctx, call)
		return bytes.Replace(result, []byte("100"), []byte("9\x1b"), 1), err
	}
	policy, err := gate.Parse([]byte("default: allow"))
	ts.Check(err)
	eng, err := engine.Open(dir, engine.Config{Policy: policy, Tools: tools})
	ts.Check(err)
	defer eng.Close()
	for _, tool := range tools {
		run, err := eng.Start(ctx, tool.Name)
		ts.Check(err)
		if _, err := run.Call(ctx, tool.Name, map[string]int{"amount": 100}); !errors.Is(err, sandbox.ErrDenied) {
			ts.Check(err)
		}
		ts.Check(run.Cancel(ctx, ""))
	}
}
