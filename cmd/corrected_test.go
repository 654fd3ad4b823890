package cmd

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func TestACorrectedRunIsMarkedAndCountsOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ledger")
	l, err := ledger.Create(dir, ledger.Setup{}, ledger.Options{})
	testkit.Check(t, err)
	// Each has a call without a result, which is a finding.
	for continues, details := range []string{"", `,"corrects":1,"reader":2`} {
		_, err := l.Start(t.Context(), ledger.Opening{
			Continues: uint64(continues), Details: fmt.Appendf(nil, `{"format":"openai-chat","file":"a.json"%s}`, details),
			Events: []event.Draft{
				{Body: event.ToolCall{Tool: "pay"}, Payload: []byte(`{"tool":"pay"}`)},
				{Body: event.RunSealed{End: event.Ended}},
			},
		})
		testkit.Check(t, err)
	}
	testkit.Check(t, l.Close())

	const leftOut = "run 1 was misread, and is left out for run 4"
	for command, counts := range map[string]map[string]int{
		"runs":                {"corrected by 4": 1},
		"runs --json":         {`"corrected_by":4`: 1, "corrected_by": 1},
		"replay --json":       {leftOut: 1, `"tool_calls":1`: 1},
		"audit":               {leftOut: 1, "1 finding in 1 run": 1},
		"audit 1":             {"run 4 corrects it": 1, "1 finding in 1 run": 1},
		"audit --html -":      {"1 finding in 1 run: 1 warning. That leaves out 1 run": 1, "run 4</a> corrects it": 1},
		"audit --csv -":       {"run 4 corrects it": 1, "call_without_result": 1},
		"erase 1 1 --dry-run": {"run 4 corrects run 1, and has its own copy": 1},
		"erase 1 --dry-run":   {"own copy": 0, "of run 4, which continues run 1": 1},
	} {
		out, err := exec.Command("docket", append([]string{"--dir", dir}, strings.Fields(command)...)...).CombinedOutput()
		for text, want := range counts {
			if got := strings.Count(string(out), text); err != nil || got != want {
				t.Errorf("%s has %q %d times, want %d (%v): %.600s", command, text, got, want, err, out)
			}
		}
	}
}
