package findings_test

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections/findings"
)

var (
	sourceEpoch = time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	ledgerEpoch = sourceEpoch.AddDate(1, 0, 0)
)

func decode[T event.Body](object []byte) event.Body {
	var body T
	_ = json.Unmarshal(object, &body) // a mistyped script fails its test
	return body
}

var bodies = map[string]func([]byte) event.Body{
	"runner": decode[event.RunnerStarted], "stop": decode[event.RunnerStopped],
	"cycle": decode[event.CycleStarted], "cycled": decode[event.CycleFinished],
	"start": decode[event.StepStarted], "finish": decode[event.StepFinished], "skip": decode[event.StepSkipped],
	"beat": decode[event.Heartbeat], "run": decode[event.Command], "denied": decode[event.SandboxDenied],
	"read_error": decode[event.ReadError], "life": decode[event.Incarnation], "lost": decode[event.ObservationLost],
	"process": decode[event.Process], "intent": decode[event.Intent], "act": decode[event.SystemAction],
	"call": decode[event.ToolCall], "result": decode[event.ToolResult], "say": decode[event.Message],
	"decision": decode[event.Decision], "dispatch": decode[event.Dispatch], "doubt": decode[event.Doubt],
	"pause": decode[event.Intervention], "unparsed": decode[event.Unparsed],
	"unread": func([]byte) event.Body { return event.Custom{Name: event.Unread} },
	"note":   func([]byte) event.Body { return event.Custom{Name: "a.note"} },
	"tally":  decode[event.Tally], "ruling": decode[event.Ruling], "resumed": decode[event.RunResumed], "seal": decode[event.RunSealed],
}

// script makes a run of events that are parted by ";". Each is a time, a word of bodies, and
// members as NAME=VALUE. The time is a source's seconds, the ledger's after "@", or "-" for
// none. The member "withheld" withholds the payload, and a leading "governed;" sets the mode.
func script(text string) []event.Event {
	opening := event.RunOpened{Mode: event.Observed}
	text, governed := strings.CutPrefix(text, "governed;")
	if governed {
		opening.Mode = event.Governed
	}
	events, now := []event.Event{{Body: opening, Time: ledgerEpoch}}, ledgerEpoch
	for line := range strings.SplitSeq(text, ";") {
		words := strings.Fields(line)
		e := event.Event{Seq: uint64(len(events)), Payload: event.Payload{State: event.Present}}
		offset, _ := time.ParseDuration(strings.TrimPrefix(words[0], "@") + "s")
		if words[0][0] == '@' {
			now = ledgerEpoch.Add(offset)
		} else if words[0] != "-" {
			e.SourceTime = sourceEpoch.Add(offset)
		}
		members := map[string]any{"kind": "file_write", "pid": 1, "status": "ok"}
		for _, word := range words[2:] {
			name, value, _ := strings.Cut(word, "=")
			if members[name] = value; value == "" {
				members[name] = true
			} else if number, err := strconv.Atoi(value); err == nil {
				members[name] = number
			}
		}
		e.Payload.Bytes, _ = json.Marshal(members)
		e.Time, e.Body = now, bodies[words[1]](e.Payload.Bytes)
		if members["withheld"] != nil {
			e.Payload = event.Payload{State: event.Withheld}
		}
		events = append(events, e)
	}
	return events
}

func each(events []event.Event) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func judge(t testing.TB, events []event.Event, limits findings.Thresholds) findings.Result {
	t.Helper()
	result, err := findings.Of(each(events), limits)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// brief gives findings as rule[events], matches as intent>action, and gaps as rule?.
func brief(result findings.Result) string {
	var words []string
	for _, f := range result.Findings {
		words = append(words, fmt.Sprint(f.Rule, f.Events))
	}
	for _, m := range result.Matches {
		words = append(words, fmt.Sprintf("%d>%d", m.Intent, m.Action))
	}
	for _, gap := range result.NotEvaluated {
		words = append(words, string(gap.Rule)+"?")
	}
	return strings.Join(words, " ")
}

type scripted struct{ name, script, want string }

func check(t *testing.T, cases []scripted) {
	t.Helper()
	for _, c := range cases {
		if got := brief(judge(t, script(c.script), findings.Defaults())); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

// watch gives the events to a Watcher, and returns all that it says, in the order of Of.
func watch(t testing.TB, events []event.Event, limits findings.Thresholds) findings.Result {
	t.Helper()
	w, err := findings.NewWatcher(limits)
	if err != nil {
		t.Fatal(err)
	}
	var result findings.Result
	for _, e := range events {
		found, matches := w.Observe(e)
		result.Findings, result.Matches = append(result.Findings, found...), append(result.Matches, matches...)
	}
	slices.SortStableFunc(result.Findings, func(a, b findings.Finding) int { return a.At.Compare(b.At) })
	result.NotEvaluated = w.NotEvaluated()
	return result
}
