package cmd

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/testkit"
)

// A change is a safer default by which a frozen command fails. With the upgrade step, it still gets its old answer.
type change struct {
	// entry is the start of the change's entry in the changelog, and step the flags that it tells users to add.
	entry string
	step  []string
	// exit is today's exit code without the step, and verdict the only member that then differs, if there is output.
	exit    int
	verdict string
	// commands are the lines of the files in answers/ that it applies to.
	commands []string
}

var changes = []change{{
	entry: "A pinned policy is a demand.", step: []string{"--require-conduct", "not-judged"}, exit: 4, verdict: "incomplete",
	commands: []string{"verify:5", "verify:6", "verify:9", "extend:20", "backup:6", "mirror:9"},
}, {
	entry: "A restore needs the guard.", step: []string{"--guard-lost"}, exit: 1, commands: []string{"backup:1"},
}}

// answersToday returns what is expected in place of an old answer.
func answersToday(file string, line int, old answered) []answered {
	for _, c := range changes {
		if !slices.Contains(c.commands, fmt.Sprintf("%s:%d", file, line)) {
			continue
		}
		refused := answered{Command: old.Command, Exit: c.exit}
		if c.verdict != "" {
			report := maps.Clone(old.Lines[0].(map[string]any))
			report["verdict"] = c.verdict
			refused.Lines = []any{report}
		}
		old.Command = slices.Concat(old.Command, c.step)
		return []answered{refused, old}
	}
	return []answered{old}
}

func TestEachChangeOfAFrozenAnswerIsInTheChangelog(t *testing.T) {
	text, err := os.ReadFile("../CHANGELOG.md")
	testkit.Check(t, err)
	for _, c := range changes {
		_, rest, _ := strings.Cut(string(text), "\n| "+c.entry)
		if entry, _, _ := strings.Cut(rest, "\n"); !strings.Contains(entry, c.step[0]) {
			t.Errorf("the changelog has no entry %q that names %s", c.entry, c.step[0])
		}
	}
}
