package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// Verdict says how a second execution compares with the recorded one.
type Verdict string

// The verdicts of a re-execution.
const (
	// Same says that the module asked the same questions, wrote the same bytes and ended the same way.
	Same Verdict = "same"
	// SameUntilStopped is for one that ran out of time or was interrupted, at a moment that
	// no recording can hold. It asked the same questions up to the last that was recorded.
	SameUntilStopped Verdict = "same_until_stopped"
	Differs          Verdict = "differs"
	// NotExecuted says that something needed is missing, such as the module or an erased payload.
	NotExecuted Verdict = "not_executed"
)

// Reexecution is the check of one [event.SandboxRun].
type Reexecution struct {
	Run    uint64     `json:"run"`
	Seq    uint64     `json:"seq"`
	Call   uint64     `json:"call"`
	Tool   string     `json:"tool"`
	Module event.Hash `json:"module,omitzero"`
	// Outcome is the recorded one.
	Outcome event.SandboxOutcome `json:"outcome"`
	Verdict Verdict              `json:"verdict"`
	// Reason names the first difference, or what is missing. It may quote the module.
	Reason string `json:"reason,omitempty"`
}

// Reexecute runs each recorded execution in a run's events again, on the call's recorded arguments. Every answer
// comes from the recording: the module is given no network, folder, clock or randomness, and it never sleeps.
func (s *Sandbox) Reexecute(ctx context.Context, events iter.Seq2[event.Event, error]) iter.Seq2[Reexecution, error] {
	return func(yield func(Reexecution, error) bool) {
		w := &walk{proposals: map[uint64]event.Event{}}
		check := func(due []*attempt) bool {
			for _, a := range due {
				checked := s.reexecute(ctx, a)
				if ctx.Err() != nil {
					yield(Reexecution{}, ctx.Err())
					return false
				}
				if !yield(checked, nil) {
					return false
				}
			}
			return true
		}
		for e, err := range events {
			var due []*attempt
			if err == nil {
				due, err = w.step(e)
			}
			if err != nil {
				yield(Reexecution{}, err)
				return
			}
			if !check(due) {
				return
			}
		}
		check(w.waiting)
	}
}

// attempt is the events about one execution. The proposal and the result have no body if there is none.
type attempt struct {
	proposal, execution, result event.Event
	terms                       event.Tool
	idempotencyKey              string
}

// walk joins each execution to its proposal and its result.
type walk struct {
	state     projections.Run
	proposals map[uint64]event.Event
	waiting   []*attempt
}

// step returns the attempts that an event completes.
func (w *walk) step(e event.Event) (due []*attempt, err error) {
	if err := w.state.Apply(e); err != nil {
		return nil, fmt.Errorf("run %d, event %d: %w", e.Run, e.Seq, err)
	}
	switch body := e.Body.(type) {
	case event.ToolCall:
		w.proposals[e.Seq] = e
	case event.SandboxRun:
		a := &attempt{execution: e}
		if call := w.state.Calls[body.Call]; call.Stage == projections.Dispatched {
			a.proposal = w.proposals[call.ID]
			a.terms, _ = w.state.Governance.Charter.Tool(call.Tool)
			a.idempotencyKey = event.IdempotencyKey(w.state.Governance.Ref, call.Proposal).String()
		}
		w.waiting = append(w.waiting, a)
	}
	var waiting []*attempt
	for _, a := range w.waiting {
		if w.state.Calls[a.proposal.Seq].Stage == projections.Dispatched {
			waiting = append(waiting, a)
		} else {
			a.result, due = e, append(due, a)
		}
	}
	w.waiting = waiting
	for id := range w.proposals {
		if _, open := w.state.Calls[id]; !open || w.state.Governance == nil {
			delete(w.proposals, id)
		}
	}
	return due, nil
}

func (s *Sandbox) reexecute(ctx context.Context, a *attempt) Reexecution {
	body, _ := a.execution.Body.(event.SandboxRun)
	checked := Reexecution{Run: a.execution.Run, Seq: a.execution.Seq, Call: body.Call, Tool: a.terms.Name, Outcome: body.Outcome, Verdict: NotExecuted}
	p := &player{outcome: body.Outcome, reached: body.Reached}
	x, err := s.prepare(ctx, a, p)
	if checked.Module = p.Module; err != nil {
		checked.Reason = err.Error()
		return checked
	}
	switch refusal := x.grants.exceeds(a.terms.Risk, a.terms.Capabilities); {
	case refusal != nil && (body.Outcome != event.SandboxStopped || len(p.Exchanges) > 0):
		p.difference = "it should not have run: " + refusal.Error()
	case refusal != nil:
		x.end(event.SandboxStopped, "%s", refusal)
	case p.cutOff() && len(p.Exchanges) == 0:
		x.end(body.Outcome, "")
	default:
		// This machine may be the slower one.
		limit := 4*x.grants.Time + 10*time.Second
		if x.run(ctx, s.runtime, limit, wazero.NewModuleConfig()); x.outcome == event.SandboxOutOfTime && !p.stopped {
			checked.Reason = fmt.Sprintf("it did not end within %s", limit)
			return checked
		}
	}
	switch checked.Reason = cmp.Or(p.compare(x), a.compareResult(x)); {
	case checked.Reason != "":
		checked.Verdict = Differs
	case p.cutOff():
		checked.Verdict = SameUntilStopped
	default:
		checked.Verdict = Same
	}
	return checked
}

// prepare reads the recording into p, and returns an execution that p answers.
func (s *Sandbox) prepare(ctx context.Context, a *attempt, p *player) (*execution, error) {
	if a.proposal.Body == nil {
		return nil, errNoCall
	}
	for _, e := range []event.Event{a.proposal, a.execution, a.result} {
		if state := e.Payload.State; state == event.Withheld || state == event.Erased {
			return nil, fmt.Errorf("the payload of event %d is %s", e.Seq, state)
		}
	}
	if err := json.Unmarshal(a.execution.Payload.Bytes, &p.recording); p.Version > recordingVersion {
		return nil, fmt.Errorf("its recording %w", event.ErrUnsupported)
	} else if err != nil || p.Version != recordingVersion {
		return nil, fmt.Errorf("its recording cannot be read: %w", cmp.Or(err, event.ErrMalformed))
	}
	proposed, err := action.Read(a.proposal.Payload.Bytes)
	if err != nil {
		return nil, err
	}
	x := &execution{arguments: proposed.Arguments, idempotencyKey: a.idempotencyKey, source: p}
	if x.grants, err = p.Manifest.compile(); err != nil {
		return nil, err
	}
	x.module, err = s.find(ctx, p.Module)
	return x, err
}

var errNoCall = errors.New("it belongs to no call that is under way in this run, as when it ended after a cancellation")

// compareResult holds the result that the run went on with against what the module wrote.
func (a *attempt) compareResult(x *execution) string {
	switch body := a.result.Body.(type) {
	case event.ToolResult:
		if !body.Status.Succeeded() && body.Status != event.StatusInvalid {
			if x.outcome == event.SandboxOK {
				return fmt.Sprintf("it succeeds, and event %d records a failure", a.result.Seq)
			}
			return ""
		}
	case event.Doubt:
		if body.Cause != event.InvalidResult {
			return ""
		}
	default:
		return ""
	}
	if x.outcome != event.SandboxOK {
		return fmt.Sprintf("it gives no result, and event %d records one", a.result.Seq)
	}
	got, want := x.stdout, a.result.Payload.Bytes
	if bytes.Equal(got, want) {
		return ""
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Sprintf("from byte %d its output is %.60q, and the result in event %d is %.60q", at, got[at:], a.result.Seq, want[at:])
}
