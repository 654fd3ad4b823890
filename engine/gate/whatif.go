package gate

import (
	"context"
	"fmt"
	"iter"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/unread"
	"github.com/docket-ledger/docket/projections"
)

// Reconsidered is what a policy would have decided for one recorded call.
type Reconsidered struct {
	Run, Seq uint64
	Tool     string
	// Outcome is empty if the call's payload is not at hand, or the call is hidden. It is also
	// empty, as Tool is, where Seq is no call but a part of an observed run's source that was not read.
	Decision
	// Failed says that no rule gave the outcome, and Reason says why.
	Failed bool
}

// Reconsider yields what the policy's rules would have decided for each call of
// one run, observed or governed. The run is taken as it went: an answer here does
// not change the counters of later calls, and budgets and approvers play no part.
func (p *Policy) Reconsider(events iter.Seq2[event.Event, error]) iter.Seq2[Reconsidered, error] {
	return func(yield func(Reconsidered, error) bool) {
		var state projections.Run
		var missing unread.Detector
		for e, err := range events {
			if err == nil {
				if err = state.Apply(e); err != nil {
					err = fmt.Errorf("run %d, event %d: %w", e.Run, e.Seq, err)
				}
			}
			if err != nil {
				yield(Reconsidered{}, err)
				return
			}
			if missing.Observe(e) && !yield(notRead(e), nil) {
				return
			}
			if call, ok := e.Body.(event.ToolCall); ok && !yield(p.reconsider(e, call, &state), nil) {
				return
			}
		}
	}
}

// notRead stands for the calls that a part of an observed run's source may hold.
func notRead(e event.Event) Reconsidered {
	r := Reconsidered{Run: e.Run, Seq: e.Seq, Failed: true}
	r.Reason = "not evaluated: a part of the source was not read, and may hold a call"
	return r
}

func (p *Policy) reconsider(e event.Event, call event.ToolCall, state *projections.Run) Reconsidered {
	r := Reconsidered{Run: e.Run, Seq: e.Seq, Tool: call.Tool}
	if call.Hidden != nil {
		r.Failed, r.Reason = true, "not evaluated: the call is hidden"
		return r
	}
	if e.Payload.State != event.Present {
		r.Failed, r.Reason = true, "not evaluated: the call's payload is "+string(e.Payload.State)
		return r
	}
	a, err := action.Read(e.Payload.Bytes)
	if err == nil {
		r.Tool = a.Tool
		tool, declared := p.Tool(a.Tool)
		if !declared && state.Governance != nil && call.Tool != "" {
			tool, _ = state.Governance.Charter.Tool(call.Tool)
		}
		// The question is what a new run would be told.
		request := newRequest(state, e.Seq, call, tool, a.Arguments)
		request.Rules = event.RulesVersion
		r.Decision, err = p.Decide(context.Background(), request)
	}
	if err != nil {
		r.Failed, r.Outcome, r.Reason = true, event.Halt, err.Error()
	}
	return r
}
