package sandbox

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func TestReexecutionReportsARecordThatDoesNotFollowFromItsModule(t *testing.T) {
	f := newFixture(t, Manifest{Network: web.Network, Random: true, Env: map[string]string{"LANG": "de"}}).serve()
	f.succeeds([]step{{"echo", "hello"}, {"GET", "https://www.example.com/a"}, {"random"}, {"environ"}, {"env", "LANG"}})
	other := must(f.box.Load(ctx, testkit.Echo.Bytes()))
	type change func([]event.Event)
	replacing := func(find func([]event.Event) *event.Event, old, with string) change {
		return func(events []event.Event) {
			find(events).Payload.Bytes = bytes.Replace(find(events).Payload.Bytes, []byte(old), []byte(with), 1)
		}
	}
	recorded := func(edit func(*recording)) change {
		return func(events []event.Event) {
			var r recording
			e := lastOf[event.SandboxRun](events)
			testkit.Check(t, json.Unmarshal(e.Payload.Bytes, &r))
			edit(&r)
			e.Payload.Bytes = must(json.Marshal(r))
		}
	}
	answers := func(ask string, edit func(*exchange)) change {
		return recorded(func(r *recording) {
			for i := range r.Exchanges {
				if strings.HasPrefix(r.Exchanges[i].Ask, ask) {
					edit(&r.Exchanges[i])
				}
			}
		})
	}
	outcome := func(claimed event.SandboxOutcome) change {
		return func(events []event.Event) {
			lastOf[event.SandboxRun](events).Body = event.SandboxRun{Call: 2, Outcome: claimed, Reached: true}
		}
	}
	for _, c := range []struct {
		change  change
		verdict Verdict
		says    string
	}{
		{recorded(func(*recording) {}), Same, ""},
		{replacing(lastOf[event.ToolResult], "hello", "help!"), Differs, `from byte 5 its output is "lo`},
		{replacing(lastOf[event.ToolCall], "hello", "jello"), Differs, "its output has the SHA-256"},
		{replacing(lastOf[event.ToolCall], "com/a", "com/b"), Differs, `is http "GET https://www.example.com/b"`},
		{replacing(lastOf[event.SandboxRun], `"status":200`, `"status":404`), Differs, "its output has the SHA-256"},
		{answers("random_get", func(e *exchange) { clear(e.Data) }), Differs, ""},
		{answers("random_get", func(e *exchange) { e.Data = append(e.Data, 0) }), Differs, "ends as failed"},
		{answers("http", func(e *exchange) { e.Stopped = true }), Differs, "has no answer"},
		{recorded(func(r *recording) { r.Exchanges = r.Exchanges[:3] }), Differs, "after the last recorded question"},
		{recorded(func(r *recording) { r.Exchanges = append(r.Exchanges, exchange{}) }), Differs, "it ends after"},
		{recorded(func(r *recording) { r.Manifest.Env["LANG"] = "fr" }), Differs, `not what the manifest has for "LANG"`},
		{recorded(func(r *recording) {
			r.Manifest.Env["LANG"] = "fr"
			for i := range r.Exchanges {
				if strings.HasPrefix(r.Exchanges[i].Ask, "env") {
					r.Exchanges[i].Reply = []byte(`"fr"`)
				}
			}
		}), Differs, "its output has the SHA-256"},
		{recorded(func(r *recording) { r.Manifest.Network = nil }), Differs, "the manifest denies"},
		{func(events []event.Event) {
			lastOf[event.SandboxRun](events).Body = event.SandboxRun{Call: 2, Outcome: event.SandboxOK}
		}, Differs, "it reached nothing"},
		{recorded(func(r *recording) { r.Manifest.Clock = true }), Differs, "should not have run: clock"},
		{recorded(func(r *recording) { r.Stderr = "oh" }), Differs, "standard error"},
		{recorded(func(r *recording) { r.Module = other }), Differs, "its question 1"},
		{outcome(event.SandboxOutOfMemory), Differs, "ends as ok"},
		{outcome(event.SandboxOutOfTime), Differs, "gives no result"},
		{func(events []event.Event) {
			lastOf[event.ToolResult](events).Body = event.ToolResult{Call: 2, Status: event.StatusFailed}
		}, Differs, "records a failure"},
		{recorded(func(r *recording) { r.Module = event.Hash{1} }), NotExecuted, "not at hand"},
		{recorded(func(r *recording) { r.Version++ }), NotExecuted, "newer version"},
		{replacing(lastOf[event.SandboxRun], "{", "["), NotExecuted, "cannot be read"},
		{func(events []event.Event) { events[2].Payload.State = event.Erased }, NotExecuted, "event 2 is erased"},
		{func(events []event.Event) { lastOf[event.ToolResult](events).Payload.State = event.Withheld }, NotExecuted, "withheld"},
	} {
		events := slices.Clone(f.events())
		c.change(events)
		checks := testkit.Collect(t, f.box.Reexecute(ctx, seqOf(events)))
		if len(checks) != 1 || checks[0].Verdict != c.verdict || !strings.Contains(checks[0].Reason, c.says) {
			t.Errorf("got %+v, want %s and %q", checks, c.verdict, c.says)
		}
	}
	if len(f.dialed) != 1 {
		t.Errorf("dialed %v", f.dialed)
	}
}

func TestAnExecutionThatBelongsToNoCallIsNotExecuted(t *testing.T) {
	f := fixtureOf(t, testkit.Echo.Bytes(), Manifest{})
	l, late := f.eng.Ledger(), event.Draft{Body: event.SandboxRun{Outcome: event.SandboxOK}}
	run := must(l.Start(ctx, ledger.Opening{Events: []event.Draft{late}})).Run
	checks := testkit.Collect(t, f.box.Reexecute(ctx, l.Events(run, ledger.Read{})))
	if len(checks) != 1 || checks[0].Verdict != NotExecuted || !strings.Contains(checks[0].Reason, "no call") {
		t.Errorf("got %+v", checks)
	}
}

func TestRandomBytesThatWereNotGrantedMustFollowFromTheSeed(t *testing.T) {
	f := newFixture(t, Manifest{})
	f.succeeds([]step{{"random"}})
	events := f.events()
	recorded := &lastOf[event.SandboxRun](events).Payload.Bytes
	var r recording
	testkit.Check(t, json.Unmarshal(*recorded, &r))
	r.Seed[0]++
	*recorded = must(json.Marshal(r))
	checks := testkit.Collect(t, f.box.Reexecute(ctx, seqOf(events)))
	if len(checks) != 1 || checks[0].Verdict != Differs || !strings.Contains(checks[0].Reason, "the recorded seed") {
		t.Errorf("got %+v", checks)
	}
}
