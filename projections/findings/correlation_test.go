package findings_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections/findings"
)

func TestActionsMatchIntents(t *testing.T) {
	const family = "0 process pid=2 ppid=1; 0 process pid=3 ppid=2; "
	check(t, []scripted{
		{"one meant, one not", "0 intent target=/a; 1 act target=/a; 1 act kind=file_delete target=/b; - seal", "unexpected_action[3] 1>2"},
		{"another file", "0 intent kind=file_delete target=/a; 1 act kind=file_delete target=/b; - seal", "intent_without_action[1] unexpected_action[2]"},
		{"another kind", "0 intent target=/a; 1 act kind=file_delete target=/a", "unexpected_action[2]"},
		{"many for one", "0 intent target=/a; 1 act target=/a; 2 act target=/a; - seal", "1>2 1>3"},
		{"the closest of two", "0 intent target=/a; 0 intent target=/*; 1 act target=/a; - seal", "1>3"},
		{"the window's last moment", "0 intent target=/a; 5 act target=/a", "1>2"},
		{"after it", "0 intent target=/a; 5.001 act target=/a", "intent_without_action[1] unexpected_action[2]"},
		{"a window that is open", "0 intent target=/a; 5 say", ""},
		{"before the intent", "1 intent target=/a; 0.999 act target=/a", "unexpected_action[2]"},
		{"in the same second", "1 act target=/a; 1 intent target=/a", "2>1"},
		{"live, the log decides", "@1 act target=/a; @1 intent target=/a", "unexpected_action[1]"},
		{"during a call", "0 call tool=t; 0 intent call=1 target=/a; 60 act target=/a; 61 result call=1; 61 act target=/a", "unexpected_action[5] 2>3"},
		{"a call that ends", "0 call tool=t; 0 intent call=1 target=/a; 1 result call=1", "intent_without_action[2]"},
		{"a call that is halted", "governed; @0 call tool=t; @0 intent call=1 target=/a; @0 decision call=1 outcome=halt", ""},
		{"a call that is not open", "0 intent call=9 target=/a; 6 act target=/a", "intent_without_action[1] unexpected_action[2]"},
		{"lasting", "0 intent lasting target=/a; 0 intent lasting target=/b; 500 act target=/a; - seal", "intent_without_action[2] 1>3"},

		{"a grandchild", family + "1 intent target=/a; 2 act pid=3 target=/a", "3>4"},
		{"a parent", family + "1 intent pid=2 target=/a; 2 act target=/a", "unexpected_action[4]"},
		{"any process", "1 intent pid=0 target=/a; 2 act pid=9 target=/a", "1>2"},
		{"a parent that is learnt late", "0 intent target=/a; 1 act pid=2 target=/a; 2 process pid=2 ppid=1", "1>2"},
		{"a reused pid", family + "1 intent pid=2 target=/a; 2 process pid=2 ppid=1 reused; 3 act pid=2 target=/a; 3 act pid=3 target=/a", "unexpected_action[5] 3>6"},
		{"another parent", family + "1 intent target=/a; 2 process pid=3 ppid=9; 3 act pid=3 target=/a", "unexpected_action[5]"},
		{"a circle of parents", family + "0 process pid=1 ppid=3; 0 process pid=4 ppid=4; 1 intent pid=4 target=/a; 2 act pid=3 target=/a", "unexpected_action[6]"},

		{"a rename", "0 intent kind=file_rename target=/a to=/b; 1 act kind=file_rename target=/a to=/b; 1 act kind=file_rename target=/a to=/c", "unexpected_action[3] 1>2"},
		{"a failed attempt", "0 act target=/a failed", "unexpected_action[1]"},
		{"a literal", "0 intent literal target=/*; 1 act target=/a; 1 act target=/*", "unexpected_action[2] 1>3"},
		{"no target", "0 intent; 1 act", "unexpected_action[2]"},
	})
}

func TestWhatATargetCovers(t *testing.T) {
	for pattern, names := range map[string]string{
		"/w/*.txt":    "+/w/a.txt +/w/.txt -/w/d/a.txt -/w/a.txt2 -/wa.txt",
		"/w/**":       "+/w/a +/w/d/e/a -/w -/work/a -/w/../etc/passwd",
		"/w/**/a":     "+/w/a +/w/d/e/a -/w/da -/w/a/b",
		"**/a?":       "+ab +/d/ab -/d/a",
		"/w/f[0-9]":   "+/w/f1 +/w/f[0-9] -/w/fx",
		`/w/\*`:       "+/w/* -/w/a",
		"/w/[":        "+/w/[ -/w/a",
		"/w/":         "+/w +/w/. -/w/a",
		"*.a.test:44": "+x.a.test:44 -x.a.test:443 -a.test:44",
		"[::1]:*":     "+[::1]:80 -1:80",
	} {
		kind := "file_write"
		if strings.Contains(pattern, ":") {
			kind = "network_connect"
		}
		for name := range strings.FieldsSeq(names) {
			events := script(fmt.Sprintf("0 intent kind=%s target=%s; 1 act kind=%[1]s target=%[3]s", kind, pattern, name[1:]))
			if got := len(judge(t, events, findings.Defaults()).Matches) == 1; got != (name[0] == '+') {
				t.Errorf("%s covers %s: %t", pattern, name[1:], got)
			}
		}
	}
}

func TestStrengthFallsWithEachKindOfDistance(t *testing.T) {
	events := script("0 process pid=2 ppid=1; 0 intent target=/w/a; 0 intent target=/w/b*; 0 act target=/w/a; 0 act target=/w/bcdef; 0 act pid=2 target=/w/a; 2.5 act target=/w/a")
	var got []string
	for _, m := range judge(t, events, findings.Defaults()).Matches {
		got = append(got, fmt.Sprint(m.Strength, m.DelayMS))
	}
	if want := []string{"1 0", "0.7 0", "0.8 0", "0.75 2500"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The definition, applied to every pair, must agree with the indexes.
func TestCorrelationAgreesWithItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"/a/x", "/a/y", "/b/x", "/ab", "/a/*", "/*/x", "/a?", "/?/[xy]"}
	for range 300 {
		var lines []string
		parents := map[uint64]uint64{}
		for _, i := range random.Perm(11) {
			parents[uint64(i+2)] = uint64(i + 1 - random.IntN(min(i+1, 2)))
			lines = append(lines, fmt.Sprintf("%d process pid=%d ppid=%d", random.IntN(30), i+2, parents[uint64(i+2)]))
		}
		for range 40 {
			lines = append(lines, fmt.Sprintf("%d %s pid=%d target=%s", random.IntN(30), []string{"intent", "act"}[random.IntN(2)], 1+random.IntN(12), names[random.IntN(len(names))]))
		}
		events := script(strings.Join(lines, ";") + "; - seal")
		var want, got []uint64
		for _, e := range events[12:52] {
			if !slices.ContainsFunc(events, func(other event.Event) bool { return explains(e, other, parents) || explains(other, e, parents) }) {
				want = append(want, e.Seq)
			}
		}
		for _, f := range judge(t, events, findings.Defaults()).Findings {
			got = append(got, f.Events...)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v for %s", got, want, strings.Join(lines, ";"))
		}
	}
}

func explains(i, a event.Event, parents map[uint64]uint64) bool {
	intent, announces := i.Body.(event.Intent)
	action, acts := a.Body.(event.SystemAction)
	if delay := a.SourceTime.Sub(i.SourceTime); !announces || !acts || delay < 0 || delay > 5*time.Second {
		return false
	}
	pid := action.PID
	for pid != 0 && pid != intent.PID {
		pid = parents[pid]
	}
	meant, _ := i.Activity()
	done, _ := a.Activity()
	covers, _ := path.Match(meant.Target, done.Target)
	return pid != 0 && (covers || meant.Target == done.Target)
}

// crowds are runs of n intents and n actions that would each make a search of all pairs quadratic.
var crowds = map[string]func(i int) (intent, action string){
	"targets":  func(i int) (string, string) { return fmt.Sprint("target=/f", i), fmt.Sprint("target=/f", i) },
	"one":      func(int) (string, string) { return "target=/f", "target=/f" },
	"prefixes": func(i int) (string, string) { return fmt.Sprintf("target=/f%d-*", i), fmt.Sprintf("target=/f%d-x", i) },
	"suffixes": func(i int) (string, string) { return fmt.Sprint("target=/*.", i), fmt.Sprint("target=/x.", i) },
	"processes": func(i int) (string, string) {
		return fmt.Sprint("target=/f pid=", i+1), fmt.Sprint("target=/f pid=", i+1)
	},
	"depth": func(i int) (string, string) {
		return fmt.Sprintf("target=/f; 0 process pid=%d ppid=%d", i+2, i+1), fmt.Sprint("target=/f pid=", i+2)
	},
}

func BenchmarkCorrelation(b *testing.B) {
	for name, pair := range crowds {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				var lines []string
				for i := range n {
					intent, action := pair(i)
					lines = append(lines, "0 intent "+intent, "1 act "+action)
				}
				events := script(strings.Join(lines, ";"))
				for b.Loop() {
					if got := len(judge(b, events, findings.Defaults()).Matches); got != n {
						b.Fatal(got)
					}
				}
			})
		}
	}
}

func TestTheOrderOfTheLogDoesNotMatterWhereSourceTimesDiffer(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		events := script(randomRun(random, ""))
		want := judge(t, events, findings.Defaults())
		inner := events[1 : len(events)-1]
		random.Shuffle(len(inner), func(i, j int) { inner[i], inner[j] = inner[j], inner[i] })
		if got := judge(t, events, findings.Defaults()); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s\nwant %s", brief(got), brief(want))
		}
	}
}
