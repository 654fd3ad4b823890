package gate_test

import (
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
)

func TestInterventionEntersTheCharter(t *testing.T) {
	policy, err := gate.Parse([]byte("intervene: {then: stop, low_output_age: 1s, low_output_beats: 2, low_output_bytes: 0, loop_failures: 4, intent_window: 1m}"))
	if err != nil {
		t.Fatal(err)
	}
	want := event.InterventionTerms{Response: event.Stop, LowOutputMicros: 1e6, LowOutputBeats: 2, LoopFailures: 4, IntentWindowMicros: 60e6}
	if got := policy.Charter().Intervene; got != want {
		t.Errorf("got %+v", got)
	}
	for text, want := range map[string]string{
		"default: halt\nintervene: pause":           "line 2: only an approver can lift a pause",
		"intervene:":                                "expected one of [pause stop]",
		"intervene: [stop]":                         "expected one of [pause stop]",
		"intervene: {loop_failures: 2}":             "intervene needs",
		"intervene: {then: stop, loop_failures: 0}": "1 or more",
	} {
		if _, err := gate.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
