package audit_test

import (
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections/findings"
)

func TestALiveRunIsAuditedAsFarAsItHasCome(t *testing.T) {
	l := testkit.Ledger(t)
	earlier, err := l.Start(t.Context(), ledger.Opening{})
	testkit.Check(t, err)
	step := event.Activity{Step: "export", Item: "march", Command: "export\x1b[2J"}
	run, err := l.Start(t.Context(), ledger.Opening{Name: "nightly", Continues: earlier.Run, Events: []event.Draft{step.Draft(event.StepStarted{})}})
	testkit.Check(t, err)
	after := func(events ...event.Draft) string {
		_, err := l.Append(t.Context(), run.Run, ledger.Batch{Events: events})
		testkit.Check(t, err)
		judged, err := audit.Judge(l.Events(run.Run, ledger.Read{}), findings.Defaults())
		testkit.Check(t, err)
		return audit.Text(judged.FindingRows())
	}

	const want = `Run 2  nightly
  warning  nonzero_exit, event 2
           the command "export\x1b[2J" exited with code 7 in step "export", item "march"
  warning  result_without_call, event 3
           a tool's result answers no open call of this run; run 1, which this one continues, may explain it

`
	if got := after(step.Draft(event.Command{ExitCode: new(int64(7))}), event.Draft{Body: event.ToolResult{Status: event.StatusOK}}); got != want {
		t.Errorf("got:\n%s", got)
	}
	if got := after(event.Draft{Body: event.RunSealed{End: event.Ended}}); !strings.Contains(got, "missing_step_end, events 1, 4") {
		t.Errorf("sealed:\n%s", got)
	}
}
