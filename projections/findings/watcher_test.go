package findings_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/projections/findings"
)

// randomRun returns the script of a sealed run with rising times. A live one, whose clock is "@", has tool calls too.
func randomRun(random *rand.Rand, clock string) string {
	forms := []string{
		"runner runner=r#", "stop runner=r#", "cycle cycle=#", "cycled cycle=#", "start step=s#", "finish step=s#", "beat step=s#", "beat step=s#",
		"run step=s# exit_code=#", "denied step=s#", "life number=#", "process pid=1# ppid=#", "intent pid=# target=/#", "intent lasting target=/?#", "act pid=1# target=/#",
	}
	if clock == "@" {
		forms = append(forms, "call tool=t#", "result call=^ status=failed", "result call=^", "intent call=^ target=/*")
	}
	var lines []string
	now, call := 0, 0
	for seq := 1; seq < 80; seq++ {
		form := forms[random.IntN(len(forms))]
		for strings.Contains(form, "#") {
			form = strings.Replace(form, "#", fmt.Sprint(random.IntN(2)), 1)
		}
		if random.IntN(60) == 0 {
			form += " withheld"
		}
		if now += []int{1, 1, 1, 2, 100}[random.IntN(5)]; strings.HasPrefix(form, "call") {
			call = seq
		}
		lines = append(lines, fmt.Sprint(clock, now, " ", strings.Replace(form, "^", fmt.Sprint(call), 1)))
	}
	return strings.Join(lines, ";") + "; - seal"
}

func sameFinding(told, whole findings.Finding) bool {
	return told.Rule == whole.Rule && told.At.Equal(whole.At) && len(told.Events) <= len(whole.Events) && slices.Equal(told.Events, whole.Events[:len(told.Events)])
}

// What a Watcher tells is certain, whatever follows, and by the seal it has told everything.
func TestAWatcherTellsExactlyWhatTheWholeRunShows(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(5, 6)), map[findings.Rule]bool{}
	for range 300 {
		text := randomRun(random, "@")
		events := script(text)
		told, whole := watch(t, events, findings.Defaults()), judge(t, events, findings.Defaults())
		if len(told.Findings) != len(whole.Findings) || !slices.Equal(told.Matches, whole.Matches) || !slices.Equal(told.NotEvaluated, whole.NotEvaluated) {
			t.Fatalf("%s\n told %s\nwhole %s", text, brief(told), brief(whole))
		}
		for _, f := range told.Findings {
			if seen[f.Rule] = true; !slices.ContainsFunc(whole.Findings, func(w findings.Finding) bool { return sameFinding(f, w) }) {
				t.Fatalf("%s\n%+v was not certain", text, f)
			}
		}
	}
	if len(seen) < 16 {
		t.Errorf("the runs exercise only %v", seen)
	}
}

func TestAWatcherTellsAFindingAtTheEventThatMakesItCertain(t *testing.T) {
	for text, want := range map[string]string{
		calls("a- a- a-"):   "degenerate_loop[2 4 6]",
		"@0 act target=/a":  "unexpected_action[1]",
		"0 start; 601 say":  "long_running[1]",
		"0 intent; 5.1 say": "intent_without_action[1]",
		"0 start; 1 seal":   "missing_step_end[1 2]",
		"0 cycle cycle=1; 1 cycle cycle=2; 2 skip; 3 cycled cycle=1": "overlapping_cycles[1 2 4]",
	} {
		events := script(text)
		before, after := watch(t, events[:len(events)-1], findings.Defaults()), watch(t, events, findings.Defaults())
		if brief(before) != "" || brief(after) != want {
			t.Errorf("%s gives %q, then %q", text, brief(before), brief(after))
		}
	}
}
