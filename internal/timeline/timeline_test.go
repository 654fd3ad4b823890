package timeline

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/docket-ledger/docket/event"
)

func shown(t *testing.T, page Timeline, body event.Body, payload string) []string {
	var out strings.Builder
	page.Out = &out
	if err := page.Write(event.Event{Seq: 3, Body: body, Payload: event.Payload{State: event.Present, Bytes: []byte(payload)}}); err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")[1:]
}

func TestFullShowsEveryWordWithinTheWidth(t *testing.T) {
	text := strings.Repeat("lorem 日本語 ipsum ", 80) + strings.Repeat("x", 200)
	lines := shown(t, Timeline{Width: 80, Full: true}, event.Unparsed{}, text)
	var words string
	for _, line := range lines {
		if columnsOf(line) > 80 {
			t.Errorf("too wide: %q", line)
		}
		words += line[indent:]
	}
	if strings.ReplaceAll(words, " ", "") != strings.ReplaceAll(text, " ", "") {
		t.Errorf("text was lost: %s", words)
	}
	if short := shown(t, Timeline{Width: 80}, event.Unparsed{}, text); len(short) != dataLines+1 || !strings.HasSuffix(short[dataLines], "more bytes") {
		t.Errorf("%q", short)
	}
}

// FuzzWrite holds that recorded text neither acts on the terminal nor passes for another event.
func FuzzWrite(f *testing.F) {
	f.Add("\x1b]0;x\x07\r    4  sealed\n    5  sealed\x9b")
	f.Add(`{"role":"user","content":[{"text":"\u001b[2J\n    4 x"},{"type":"image_url"},7]}`)
	f.Add(`{"tool":"\u009b","arguments":"\u0008"}`)
	f.Add(`{"traceId":"1","name":"\u001b","status":{"code":2,"message":"\n    4 x"},"attributes":[]}`)
	f.Add(`{"type":"\u001b","payload":{"message":"\n    4 x"}}`)
	f.Fuzz(func(t *testing.T, payload string) {
		for _, body := range []event.Body{event.Message{Role: event.RoleUser}, event.ToolCall{}, event.ToolResult{}, event.SourceRecord{}, event.RunOpened{}, event.ModelCall{}} {
			for _, full := range []bool{false, true} {
				for i, line := range shown(t, Timeline{Full: full}, body, payload) {
					if strings.ContainsFunc(line, unicode.IsControl) || i > 0 && line != "" && strings.TrimSpace(line[:indent]) != "" {
						t.Fatalf("%s: %q", body.Type(), line)
					}
				}
			}
		}
	})
}

func TestAnActionShowsItsCommandAndItsError(t *testing.T) {
	body := event.SystemAction{Kind: event.ProcessExec, PID: 7, Failed: true}
	got := shown(t, Timeline{Width: 200}, body, `{"target":"/bin/rm","command":"rm -r data","error":"permission denied"}`)[0]
	if !strings.HasSuffix(got, "process exec /bin/rm: rm -r data: permission denied") {
		t.Errorf("%q", got)
	}
}

func TestAGovernedRunIsShownByTheLedgersTimeEvenIfItClaimsToBeAnImport(t *testing.T) {
	for mode, want := range map[event.Mode]string{event.Governed: "2026-01-01", event.Observed: "2019-01-01"} {
		var out strings.Builder
		opening := event.Event{
			Body: event.RunOpened{Mode: mode}, Payload: event.Payload{State: event.Present, Bytes: []byte(`{"details":{"file":"a"}}`)},
			Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), SourceTime: time.Date(2019, 1, 1, 0, 0, 0, 0, time.UTC),
		}
		if err := (&Timeline{Out: &out}).Write(opening); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%s: %s, %v", mode, &out, err)
		}
	}
}

func TestWhatMayHaveHadAnEffectOrChangedTheRulesIsPutInWords(t *testing.T) {
	for want, body := range map[string]event.Body{
		"version 2 of the rules":        event.LedgerUpgraded{Rules: 2},
		"may have had an effect":        event.ToolResult{Call: 1, Status: event.StatusErred},
		"far ahead of the clock":        event.LedgerCreated{Succeeds: &event.Succession{Loss: event.LossClock}},
		"a tool ran without a decision": event.Custom{Name: event.UngovernedCall},
	} {
		if got := shown(t, Timeline{Width: 300}, body, "")[0]; !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
