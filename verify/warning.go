package verify

import (
	"fmt"
	"maps"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// Warning is something on record that a reader should know of. By itself it changes neither conduct nor verdict.
type Warning struct {
	Code WarningCode `json:"code"`
	// Run is the run that it is about, or 0 for the ledger.
	Run uint64 `json:"run"`
	// Message may quote the evidence, so treat it as untrusted text.
	Message string `json:"message"`
}

// WarningCode is a kind of warning. SPEC.md says when each is given.
type WarningCode string

// The kinds of warning.
const (
	WarnRestored        WarningCode = "restored"
	WarnRunsNotShown    WarningCode = "runs_not_shown"
	WarnRepeatedWrite   WarningCode = "repeated_write"
	WarnClock           WarningCode = "clock"
	WarnPolicy          WarningCode = "policy"
	WarnErasedUnderHold WarningCode = "erased_under_hold"
	WarnActivity        WarningCode = "activity"
	WarnUnread          WarningCode = "unread"
	WarnTokens          WarningCode = "tokens"
)

func (w *walk) warnf(code WarningCode, run uint64, format string, args ...any) {
	w.result.Warnings = append(w.result.Warnings, Warning{Code: code, Run: run, Message: fmt.Sprintf(format, args...)})
}

// warnOncef gives a run no more than one warning of a kind.
func (w *walk) warnOncef(code WarningCode, run *runCheck, format string, args ...any) {
	if !slices.Contains(run.warned, code) {
		run.warned = append(run.warned, code)
		w.warnf(code, run.ID, format, args...)
	}
}

// watchEffects warns of what a governed run's record says, or may say, beside its decisions. It is given the state before the event.
func (w *walk) watchEffects(run *runCheck, e event.Event) {
	state := run.state
	switch body := e.Body.(type) {
	case event.Dispatch:
		if call := state.Calls[body.Call]; call.Attempts > 0 && (state.Writes(call) || call.Needed > 0) {
			if run.repeats == nil {
				run.repeats = map[uint64]uint64{}
			}
			run.repeats[call.ID] = call.Attempts + 1
		}
	case event.SandboxRun:
		if call := state.Calls[body.Call]; body.Reached && state.Writes(call) {
			w.watchSandbox(run, call)
		}
	case event.ToolResult:
		if body.Status == event.StatusErred {
			run.Erred++
		} else if run.reached[body.Call].unanswered && !body.Status.Succeeded() {
			w.warnOncef(WarnActivity, run, "call %d of run %d is said to have had no effect, and its sandbox made a connection or changed a folder", body.Call, run.ID)
		}
		if seen, reached := run.reached[body.Call]; reached {
			run.reached[body.Call] = reach{count: seen.count}
		}
	case event.ModelCall:
		// It is recorded after the fact, and voters work side by side, so no rule can refuse it.
		if body.InputTokens+body.OutputTokens > 0 && state.Spent(event.OverTokens, e.Time) {
			w.warnOncef(WarnTokens, run, "run %d shows a model call at event %d, when its %d tokens were already spent",
				run.ID, e.Seq, state.Governance.Charter.Budgets.Tokens)
		}
	case event.Command:
		w.watchActivity(run, e)
	case event.SystemAction:
		if !body.Failed && body.Kind != event.FileRead {
			w.watchActivity(run, e)
		}
	case event.Unparsed, event.ReadError, event.ObservationLost:
		w.warnOncef(WarnUnread, run, "run %d says at event %d (%s) that something was not read or not seen", run.ID, e.Seq, body.Type())
	}
}

// reach counts the sandboxes of one write that made a connection or changed a folder.
type reach struct {
	count uint64
	// unanswered says that no result has come since the last.
	unanswered bool
}

func (w *walk) watchSandbox(run *runCheck, call projections.Call) {
	if run.reached == nil {
		run.reached = map[uint64]reach{}
	}
	count := run.reached[call.ID].count + 1
	if run.reached[call.ID] = (reach{count: count, unanswered: true}); count > call.Attempts {
		w.warnOncef(WarnActivity, run, "call %d of run %d has more sandboxes that made a connection or changed a folder than dispatches",
			call.ID, run.ID)
	}
}

func (w *walk) watchActivity(run *runCheck, e event.Event) {
	if len(underWay(run.state)) == 0 {
		w.warnOncef(WarnActivity, run, "run %d shows a %s at event %d while no call was under way, and no decision covers it", run.ID, e.Body.Type(), e.Seq)
	}
}

// underWay returns, in order, the calls whose tool may still be at work.
func underWay(state *projections.Run) (calls []uint64) {
	for id, call := range state.Calls {
		if call.Stage == projections.Dispatched || call.Stage == projections.Doubtful {
			calls = append(calls, id)
		}
	}
	slices.Sort(calls)
	return calls
}

func (w *walk) warnOfRepeats(run *runCheck) {
	for _, call := range slices.Sorted(maps.Keys(run.repeats)) {
		w.warnf(WarnRepeatedWrite, run.ID, "call %d of run %d was dispatched %d times on one decision; "+
			"that it had its effect only once is the operator's word", call, run.ID, run.repeats[call])
	}
}
