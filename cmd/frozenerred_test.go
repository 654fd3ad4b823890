package cmd

import (
	"path/filepath"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/projections"
)

func TestAWriteThatErrsInARunOfVersion1IsInDoubt(t *testing.T) {
	dir, ctx := thawed(t), t.Context()
	if answer := runThawed(t, dir, "docket", "--json", "approve", "served", "--key", "supervisor.key", "--yes"); answer.Exit != 0 {
		t.Fatalf("%+v", answer)
	}
	eng, err := engine.Open(filepath.Join(dir, "ledger"), engine.Config{})
	testkit.Check(t, err)
	defer eng.Close()
	id, err := eng.Ledger().RunNamed("served")
	testkit.Check(t, err)
	run, err := eng.External(id)
	testkit.Check(t, err)
	call, err := run.Propose(ctx, "pay", []byte(`{"cents":30000}`), "claim", engine.WithKey("pay"))
	testkit.Check(t, err)
	call, err = run.Report(ctx, call.Call, call.Attempts, engine.Report{Outcome: projections.AttemptErred})
	if err != nil || call.Stage != projections.Doubtful {
		t.Errorf("got %+v, %v", call, err)
	}
}
