package cmd

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/shadow"
	"github.com/docket-ledger/docket/internal/testkit"
)

func TestAHiddenCallGoesFromTheSetUpToTheVerdict(t *testing.T) {
	ctx, dir := context.Background(), t.TempDir()
	save := func(name, text string) { testkit.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	prints := func(line string, wants ...string) string {
		t.Helper()
		args := strings.Fields(line)
		program := exec.Command(args[0], args[1:]...)
		program.Dir, program.Env = dir, append(os.Environ(), "DOCKET_DIR=ledger")
		out, err := program.Output()
		for _, want := range wants {
			if !strings.Contains(strings.Join(strings.Fields(string(out)), " "), want) {
				t.Errorf("%s does not print %q:\n%s", line, want, out)
			}
		}
		if err != nil || strings.Contains(string(out), "Okafor") {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
		return string(out)
	}
	save("policy.yaml", strings.ReplaceAll(prints("docket shadow setup proving.key"), "\n  # ", "\n  "))
	policyPin, keyPin, _ := strings.Cut(prints("docket policy check policy.yaml", "policy ", "shadow-key "), "\n")

	policy, err := gate.Load(filepath.Join(dir, "policy.yaml"))
	testkit.Check(t, err)
	prover, err := shadow.Load(filepath.Join(dir, "proving.key"))
	testkit.Check(t, err)
	eng, err := engine.Open(filepath.Join(dir, "ledger"), engine.Config{
		Policy: policy, Shadow: &engine.Shadow{Prover: prover, Secret: []byte("thirty-two bytes, for tests only")},
		Tools: []engine.Tool{{Name: "refund", Run: func(_ context.Context, call engine.Invocation) ([]byte, error) { return call.Arguments, nil }}},
	})
	testkit.Check(t, err)
	run, err := eng.Start(ctx, "job")
	testkit.Check(t, err)
	_, err = run.Call(ctx, "refund", `{"cents":4200,"to":"Okafor"}`, engine.Hidden())
	testkit.Check(t, err)
	testkit.Check(t, run.Complete(ctx))
	testkit.Check(t, eng.Close())

	prints("docket show job", "refund up to 10000", "hidden: its tool and arguments", "with a proof", "(not recorded)")
	prints("docket replay job --policy policy.yaml", "the call is hidden")
	prints("docket export job -o run.capsule")
	prints("docket export job --withhold -o withheld.capsule")
	trust := prints("docket trust")
	save("none.txt", trust)
	save("policy.txt", trust+policyPin)
	save("key.txt", trust+keyPin)
	prints("docket-verify --trust policy.txt --html report.html --csv report.csv run.capsule", "conduct: lawful Proved", "For 1 hidden call, a proof")
	prints("docket-verify --trust none.txt run.capsule", "conduct: not-judged", "could forge")
	prints("docket-verify --trust policy.txt --require-conduct not-judged withheld.capsule", "conduct: not-judged")
	prints("docket-verify --trust key.txt --json withheld.capsule", `"conduct":"as-recorded"`, `"hidden_calls":1`)
	prints("docket audit --trust policy.txt run.capsule")
	for _, report := range []string{"report.html", "report.csv"} {
		if text, _ := os.ReadFile(filepath.Join(dir, report)); !strings.Contains(string(text), "For 1 hidden call") || strings.Contains(string(text), "Okafor") {
			t.Errorf("%s does not tell of the proof, or tells of the call", report)
		}
	}
}
