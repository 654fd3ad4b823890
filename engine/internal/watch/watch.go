// Package watch says which intervention a governed run owes, the same way for the engine and for its judge.
package watch

import (
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections/findings"
)

// maxKept bounds the findings that are kept to be shown to a person.
const maxKept = 100

// Watch follows the recorded events of one run whose findings bind.
type Watch struct {
	// watcher is nil once a payload was not at hand: the rules might then find what they would not have with it.
	watcher *findings.Watcher
	owed    event.Intervention
	// recent are the findings since the last intervention, and held those that the pause at event pause covers.
	recent, held batch
	pause        uint64
	// otherTools says that a call can run whose tool only its payload names.
	otherTools bool
}

type batch struct {
	first []findings.Finding
	count uint64
}

func (b *batch) add(found []findings.Finding, count uint64) {
	b.first, b.count = append(b.first, found[:min(len(found), maxKept-len(b.first))]...), b.count+count
}

// New returns a Watch that has seen a run's opening, or nil if no finding binds that run.
func New(opening event.Event) (*Watch, error) {
	body, _ := opening.Body.(event.RunOpened)
	if body.Charter == nil || body.Charter.Intervene.Response == "" {
		return nil, nil
	}
	terms, limits := body.Charter.Intervene, findings.Defaults()
	limits.LowOutputAge, limits.IntentWindow = micros(terms.LowOutputMicros), micros(terms.IntentWindowMicros)
	limits.LowOutputBeats, limits.LowOutputBytes, limits.LoopFailures = terms.LowOutputBeats, terms.LowOutputBytes, terms.LoopFailures
	watcher, err := findings.NewWatcher(limits)
	if err != nil {
		return nil, err
	}
	w := &Watch{watcher: watcher, otherTools: body.Charter.OtherTools}
	w.Observe(opening)
	return w, nil
}

func micros(n uint64) time.Duration { return time.Duration(n) * time.Microsecond }

// Observe takes the run's next event, which the state machine has admitted.
func (w *Watch) Observe(e event.Event) {
	switch body := e.Body.(type) {
	case event.Intervention:
		w.held.add(w.recent.first, w.recent.count)
		w.owed, w.recent, w.pause = event.Intervention{}, batch{}, e.Seq
	case event.RunRestored:
		w.pause = e.Seq
	case event.Ruling:
		if body.Call == w.pause {
			w.held = batch{}
		}
	}
	if state := e.Payload.State; (state == event.Withheld || state == event.Erased) && w.needsPayload(e.Body) {
		w.watcher = nil
	}
	if w.watcher == nil {
		return
	}
	found, _ := w.watcher.Observe(e)
	found = slices.DeleteFunc(found, func(f findings.Finding) bool { return f.Escalation != findings.Intervene })
	if len(found) > 0 && w.recent.count == 0 {
		w.owed = event.Intervention{Rule: string(found[0].Rule), Event: e.Seq}
	}
	w.recent.add(found, uint64(len(found)))
}

func (w *Watch) needsPayload(body event.Body) bool {
	call, proposes := body.(event.ToolCall)
	return event.IsActivity(body) || proposes && call.Tool == "" && w.otherTools
}

// Owed returns the intervention that must come before the run's next dispatch, if one must.
func (w *Watch) Owed() (event.Intervention, bool) { return w.owed, w.recent.count > 0 }

// Blind reports whether the rules have lacked a payload, so that the run may owe more than Owed says.
func (w *Watch) Blind() bool { return w.watcher == nil }

// Held returns the first of the findings that an approval of the pause would lift, and how many there are.
func (w *Watch) Held() ([]findings.Finding, uint64) { return slices.Clone(w.held.first), w.held.count }

// CheckReadable refuses an activity that the rules cannot read. They would give it the benefit
// of the doubt, so one such intent would explain every action. A denial is a finding whatever it says.
func CheckReadable(e event.Event) error {
	if _, denied := e.Body.(event.SandboxDenied); denied || e.Payload.State != event.Present || !event.IsActivity(e.Body) {
		return nil
	}
	if _, readable := e.Activity(); !readable {
		return fmt.Errorf("the payload of the %s event is not a JSON object", e.Body.Type())
	}
	return nil
}
