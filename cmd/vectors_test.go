package cmd

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestTheVerifierProgramGivesEachVectorItsVerdictAndExitCode(t *testing.T) {
	codes := map[string]int{"verified": 0, "tampered": 1, "unreadable": 2, "untrusted": 3, "incomplete": 4, "unlawful": 5}
	var vectors []struct {
		Name, File, Trust, Verdict string
		Options                    map[string]any
	}
	manifest, err := os.ReadFile("../testvectors/manifest.json")
	if err != nil || json.Unmarshal(manifest, &vectors) != nil || len(vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range vectors {
		check := exec.Command("docket-verify", "--json", "--trust="+v.Trust, v.File)
		for name, value := range v.Options {
			check.Args = append(check.Args, fmt.Sprintf("--%s=%v", strings.ReplaceAll(name, "_", "-"), value))
		}
		check.Dir = "../testvectors"
		out, _ := check.Output()
		var report struct{ Verdict string }
		if err := json.Unmarshal(out, &report); err != nil || report.Verdict != v.Verdict || check.ProcessState.ExitCode() != codes[v.Verdict] {
			t.Errorf("%s: exit code %d and %s, want %s", v.Name, check.ProcessState.ExitCode(), out, v.Verdict)
		}
	}
}

func TestTheVerifierSaysOfAReviewedRunThatVotesAreNotSigned(t *testing.T) {
	for capsule, want := range map[string]bool{"reviewed": true, "paused-intent-withheld": false} {
		check := exec.Command("docket-verify", "--trust=data/trust/log.txt", "data/capsule/"+capsule+".capsule")
		check.Dir = "../testvectors"
		if out, err := check.Output(); err != nil || strings.Contains(string(out), "votes are not signed") != want {
			t.Errorf("%s: %s, %v", capsule, out, err)
		}
	}
}
