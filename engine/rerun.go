package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

// Caller makes tool calls. Agent code that takes a Caller runs on a [Run] and in a [Rerun] alike.
type Caller interface {
	Call(ctx context.Context, tool string, arguments any, options ...CallOption) (*Observation, error)
}

// Agent is code that makes a run's calls.
type Agent func(ctx context.Context, caller Caller) error

// Planned returns the agent that makes a planner's calls as [Run.Drive] does.
func Planned(planner Planner, goal Goal) Agent {
	return func(ctx context.Context, caller Caller) error {
		for history := []Turn(nil); !goal.holds(history); {
			step, err := planner.Plan(ctx, history)
			if err != nil || step.Tool == "" {
				return err
			}
			p, err := newProposal(step.Tool, step.Arguments, nil)
			if err != nil {
				return err
			}
			observation, err := caller.Call(ctx, step.Tool, p.action.Arguments, step.options()...)
			if !goesOn(err) {
				return err
			}
			turn := Turn{Tool: step.Tool, Arguments: p.action.Arguments, Message: step.Message, Observation: observation, Err: err}
			if observation != nil {
				turn.Tool, turn.Arguments = observation.Tool, observation.Arguments
			}
			history = append(history, turn)
		}
		return nil
	}
}

// DivergenceError is the first place at which agent code departs from a recorded run.
type DivergenceError struct {
	// Call is the id of the recorded call, or 0 if the record has no more.
	Call uint64
	// Recorded is nil if the record has no more calls, and Proposed if the agent stopped.
	Recorded, Proposed *event.Action
	// Option says which option of the call differs, if its tool and arguments do not.
	Option string
}

func (d *DivergenceError) Error() string {
	describe := func(a *event.Action) string { return fmt.Sprintf("%s %.200s", a.Tool, a.Arguments) }
	switch {
	case d.Option != "":
		return fmt.Sprintf("call %d, %s, is recorded with %s", d.Call, describe(d.Recorded), d.Option)
	case d.Recorded == nil:
		return "after the last recorded call, the agent calls " + describe(d.Proposed)
	case d.Proposed == nil:
		return fmt.Sprintf("the agent stops before call %d, %s", d.Call, describe(d.Recorded))
	}
	return fmt.Sprintf("call %d is recorded as %s, and the agent calls %s", d.Call, describe(d.Recorded), describe(d.Proposed))
}

// Rerun runs agent code against a run's events, governed or imported. No tool is
// called: each call gets its recorded outcome. In a governed run, its key and confidence must be
// the recorded ones too, and a call that still waited when the next was made waits again. It returns the first [DivergenceError] and
// otherwise the agent's own error, which is nil if the agent ended well. At a [Hidden] call it stops with [ErrHidden].
func Rerun(ctx context.Context, events iter.Seq2[event.Event, error], agent Agent) error {
	p, err := newPlayback(events)
	if err != nil {
		return err
	}
	agentErr := agent(ctx, p)
	if p.broken == nil && p.next < len(p.index.order) {
		_, p.broken = p.match(p.index.order[p.next], nil)
	}
	return cmp.Or(p.broken, agentErr)
}

// FromCapsule verifies a capsule, and returns one run's events for [Rerun].
func FromCapsule(capsule io.Reader, trust *verify.Trust, run uint64) iter.Seq2[event.Event, error] {
	result, err := verify.Evidence(capsule, trust, verify.Options{Judge: gate.NewJudge(), Keep: func(id uint64) bool { return id == run }})
	return func(yield func(event.Event, error) bool) {
		found := false
		for i := 0; err == nil && i < len(result.Runs); i++ {
			for _, e := range result.Runs[i].History {
				if found = true; !yield(e, nil) {
					return
				}
			}
		}
		if !found {
			yield(event.Event{}, cmp.Or(err, fmt.Errorf("the evidence does not hold run %d", run)))
		}
	}
}
