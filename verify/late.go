package verify

import (
	"encoding/json"
	"slices"

	"github.com/docket-ledger/docket/event"
)

// lateResult follows an observed run that may hold nothing but an outcome which came after its parent's seal.
type lateResult struct {
	parent uint64
	// call is the one that the opening names, or 0 if the opening's payload is not at hand.
	call             uint64
	sandboxed, ended bool
}

// beginLate returns nil unless the opening continues a run that was sealed with calls under way.
func (w *walk) beginLate(e event.Event, opening event.RunOpened) *lateResult {
	if len(w.awaited[opening.Continues]) == 0 || opening.Mode != event.Observed || e.Payload.State == event.Absent {
		return nil
	}
	late := &lateResult{parent: opening.Continues}
	if e.Payload.State == event.Present {
		var details map[string]json.RawMessage
		if json.Unmarshal(e.Heading().Details, &details) != nil || json.Unmarshal(details["late_result_of_call"], &late.call) != nil || late.call == 0 {
			return nil
		}
	}
	return late
}

// takes reports whether a late result can go on with the event.
func (l *lateResult) takes(body event.Body) bool {
	switch body.(type) {
	case event.SandboxRun, event.SandboxDenied:
		l.sandboxed = true
		return !l.ended
	case event.ToolResult:
		first := !l.ended
		l.ended = true
		return first
	case event.RunSealed:
		return l.sandboxed || l.ended
	}
	return false
}

// finishLate gives a sealed late result one of its parent's calls, so that no call has two.
func (w *walk) finishLate(run *runCheck) {
	late := run.late
	calls := w.awaited[late.parent]
	at := slices.IndexFunc(calls, func(call uint64) bool { return call == late.call || late.call == 0 })
	if at < 0 || !run.Sealed {
		return
	}
	w.awaited[late.parent], run.LateResultOf = slices.Delete(calls, at, at+1), late.parent
	run.Conduct, run.ButForErasure, run.Shortfall = Lawful, Lawful, ""
	if late.call == 0 {
		run.lackPayload("its opening, which names the call, is")
	}
}

// inheritConduct comes last, since anything later in the log can still lower a parent's conduct.
func (r *Result) inheritConduct() {
	for i := range r.Runs {
		run := &r.Runs[i]
		parent := r.run(run.LateResultOf)
		if parent == nil || run.Conduct == Breached {
			continue
		}
		if parent.Conduct.rank() < run.Conduct.rank() {
			run.Conduct, run.Shortfall = parent.Conduct, "it is a late result, and takes the conduct of its run"
		}
		run.ButForErasure = weaker(run.ButForErasure, parent.ButForErasure)
	}
}
