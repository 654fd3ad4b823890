package event

import (
	"errors"
	"testing"
)

func activityBodies(n uint64) []Body {
	return []Body{
		RunnerStarted{}, RunnerStopped{}, CycleStarted{n}, CycleFinished{n}, StepStarted{}, StepFinished{}, StepSkipped{},
		Heartbeat{n}, Command{new(-int64(n))}, ReadError{}, Incarnation{n}, Process{n, n / 2, n%2 == 0},
		Intent{FileWrite, n, n, n == 0, true}, SystemAction{NetworkConnect, n, true}, ObservationLost{n, n},
	}
}

func TestActivityOutsideTheFormatIsNotEncoded(t *testing.T) {
	for _, body := range []Body{
		CycleStarted{MaxInteger + 1}, Heartbeat{MaxInteger + 1}, Command{new(int64(-MaxInteger - 1))}, Process{PPID: MaxInteger + 1},
		Intent{}, Intent{Kind: FileRead, Call: 1, Lasting: true}, SystemAction{Kind: "free text"},
	} {
		if _, err := first(Draft{Body: body}); !errors.Is(err, ErrMalformed) {
			t.Errorf("%#v gives %v", body, err)
		}
	}
}

func TestActivityKeepsEveryByteOfItsText(t *testing.T) {
	want := Activity{"r", "s", "i", "a && b > c", "{x}", "\x00", "e", "/tmp/\xff", "/tmp/é"}
	if got, ok := must(first(want.Draft(Command{}))).Activity(); !ok || got != want {
		t.Errorf("got %+v, %t", got, ok)
	}
}

func TestActivityIsReadFromAnyJSONObject(t *testing.T) {
	for payload, want := range map[string]*Activity{
		`{"run":"r","type":"command","step":"s","item":7,"Step":"other","template":null}`: {Step: "s", Item: "7"},
		`{}`: {}, `null`: nil, `[]`: nil, ``: nil, `{"step":`: nil,
	} {
		got, ok := must(first(Draft{Body: Command{}, Payload: []byte(payload)})).Activity()
		if ok != (want != nil) || ok && got != *want {
			t.Errorf("%s gives %+v, %t", payload, got, ok)
		}
	}
	for state, want := range map[PayloadState]bool{Absent: true, Withheld: false, Erased: false} {
		if _, ok := (Event{Payload: Payload{State: state}}).Activity(); ok != want {
			t.Errorf("a payload that is %s gives %t", state, ok)
		}
	}
}

func TestIsActivity(t *testing.T) {
	if !IsActivity(Heartbeat{7}) || !IsActivity(SandboxDenied{}) || IsActivity(Dispatch{}) || IsActivity(Custom{"command"}) || IsActivity(nil) {
		t.Error("it must admit the plain format's types, and no other")
	}
}
