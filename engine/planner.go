package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
)

// Planner proposes a run's next step. It is a model, or plain code.
type Planner interface {
	// Plan is given the finished calls so far, oldest first. An error fails the run, unless it is [Transient].
	Plan(ctx context.Context, history []Turn) (Step, error)
}

// PlannerFunc is a function as a [Planner].
type PlannerFunc func(ctx context.Context, history []Turn) (Step, error)

// Plan implements [Planner].
func (f PlannerFunc) Plan(ctx context.Context, history []Turn) (Step, error) { return f(ctx, history) }

// Turn is a finished call. It has an Observation or an Err, which is a [HaltError] or [ErrToolFailed].
type Turn struct {
	Tool        string
	Arguments   json.RawMessage
	Observation *Observation
	Err         error
	// Message is the step's. Replaced says that Tool and Arguments are a review's revision or fallback, and not the step's.
	Message  uint64
	Replaced bool
	// Hidden says that the call was. In a history, Tool is then [event.ShadowTool], and there are no arguments and no result.
	Hidden bool
}

// Step is a planner's proposal. One without a Tool says that the planner has nothing more to propose.
type Step struct {
	Tool      string
	Arguments any
	// Confidence is from 0 to 1, and 0 if the planner does not say.
	Confidence float64
	// Usage counts against the budget, even if Plan also returns an error.
	Usage Usage
	// Message is the number of the recorded message that makes the call, if one does.
	Message uint64
}

// Usage is what a call of a model cost.
type Usage struct{ InputTokens, OutputTokens uint64 }

// ArgumentsJSON returns the step's arguments as an engine would record them, for the host of an [External] run.
// Text that is not JSON is kept as a string, which the gate halts.
func (s Step) ArgumentsJSON() (json.RawMessage, error) {
	p, err := newProposal(s.Tool, s.Arguments, nil)
	if err != nil {
		return nil, err
	}
	return p.action.Arguments, nil
}

func (s Step) options() []CallOption {
	if s.Confidence == 0 {
		return nil
	}
	return []CallOption{WithConfidence(s.Confidence)}
}

// Goal reports whether an observation shows that the run's goal holds.
type Goal func(*Observation) bool

func (g Goal) holds(history []Turn) bool {
	if g == nil || len(history) == 0 {
		return false
	}
	last := history[len(history)-1].Observation
	return last != nil && g(last)
}

// Drive asks the planner and makes its calls until the run ends or needs a person. It
// returns nil if the run completed: as soon as an observation meets the goal or, if
// goal is nil, when the planner stops after an effect. A planner that stops short fails the run.
//
// After [ErrAwaitingApproval] or [ErrInDoubt], call Drive again, here or after a Resume.
// It finishes the open call as it was proposed before it asks the planner anything.
func (r *Run) Drive(ctx context.Context, planner Planner, goal Goal) error {
	return r.act(ctx, func() error {
		var history []Turn
		for {
			if err := r.finishOpenCalls(ctx); err != nil {
				return err
			}
			if err := r.journal.checkUnerased(); err != nil {
				return err
			}
			for _, call := range r.journal.calls.order[len(history):] {
				turn, err := r.journal.turn(call)
				if err != nil {
					return err
				}
				history = append(history, turn)
			}
			// The history tells the planner of any reconciliation, so an equal proposal is a new one.
			if err := r.deliverAll(ctx); err != nil {
				return err
			}
			if goal.holds(history) {
				return r.completeOnLatest(ctx)
			}
			if done, err := r.step(ctx, planner, history, goal); done || err != nil {
				return err
			}
		}
	})
}

// goesOn reports whether a call's error is one for the planner to deal with.
func goesOn(err error) bool {
	_, halted := errors.AsType[*HaltError](err)
	return err == nil || (halted || errors.Is(err, ErrToolFailed)) && !errors.Is(err, event.ErrSealed) && !errors.Is(err, ErrInDoubt)
}

func (r *Run) finishOpenCalls(ctx context.Context) error {
	for _, call := range openCalls(r.state()) {
		_, err := r.advance(ctx, call.ID, nil)
		if _, open := r.state().Calls[r.journal.calls.latest(call.ID)]; open || !goesOn(err) {
			return err
		}
	}
	return nil
}

func (r *Run) completeOnLatest(ctx context.Context) error {
	g := r.state().Governance
	if g.LastSuccess == g.LastEffect {
		return r.complete(ctx, event.EffectReceipt, g.LastEffect)
	}
	return r.complete(ctx, event.GoalObserved, g.LastSuccess)
}

func (r *Run) step(ctx context.Context, planner Planner, history []Turn, goal Goal) (done bool, err error) {
	if err := checkUnpaused(r.state()); err != nil {
		return true, err
	}
	if err := r.engine.checkRunning(); err != nil {
		return true, err
	}
	step, err := r.plan(ctx, planner, history)
	switch {
	case err != nil:
		return true, err
	case step.Tool == "" && goal == nil && r.state().Governance.LastEffect != 0:
		return true, r.complete(ctx, event.EffectReceipt, r.state().Governance.LastEffect)
	case step.Tool == "":
		return true, r.fail(ctx, event.NoEvidence, "the planner stopped without evidence that the goal holds")
	}
	p, err := newProposal(step.Tool, step.Arguments, step.options())
	if err != nil {
		return true, r.plannerFailed(ctx, err)
	}
	p.body.Message = step.Message
	if _, err := r.call(ctx, p); !goesOn(err) {
		return true, err
	}
	return false, nil
}

// plan asks the planner within the budgets for tokens and time.
func (r *Run) plan(ctx context.Context, planner Planner, history []Turn) (Step, error) {
	if err := r.endIfSpent(ctx, event.OverTokens, event.OverWallTime); err != nil {
		return Step{}, err
	}
	left := r.state().WallTimeLeft(r.journal.ledger.Now()) + time.Millisecond
	recording, recorder := r.withRecorder(ctx)
	step, failure := bounded(recording, left, func(ctx context.Context) (Step, error) { return planner.Plan(ctx, slices.Clone(history)) })
	recorder.close()
	if step.Usage != (Usage{}) {
		spent := event.ModelCall{InputTokens: step.Usage.InputTokens, OutputTokens: step.Usage.OutputTokens}
		if err := r.record(context.WithoutCancel(ctx), event.Draft{Body: clamped(spent)}); err != nil {
			return Step{}, err
		}
	}
	if r.state().Tokens > r.charter.Budgets.Tokens || errors.Is(failure, errBudgetSpent) {
		if err := r.endIfSpent(context.WithoutCancel(ctx), event.OverTokens, event.OverWallTime); err != nil {
			return Step{}, err
		}
	}
	if failure == nil {
		return step, nil
	}
	if ctx.Err() != nil || markOf(failure) == event.StatusTransient {
		return Step{}, withCause(errors.New("the planner"), failure)
	}
	if err := r.endIfSpent(ctx, event.OverWallTime); err != nil {
		return Step{}, err
	}
	return Step{}, r.plannerFailed(ctx, failure)
}

func (r *Run) plannerFailed(ctx context.Context, failure error) error {
	return withCause(r.fail(ctx, event.PlannerError, string(inWords(failure))), failure)
}

func (r *Run) fail(ctx context.Context, cause event.Cause, words string) error {
	err := r.stop(ctx, event.Failed, cause, words)
	return endedOr(r.state(), err)
}

func (r *Run) endIfSpent(ctx context.Context, budgets ...event.Cause) error {
	err := r.transact(ctx, func(tx *transaction) error {
		for _, budget := range budgets {
			if tx.state.Spent(budget, tx.now()) {
				return tx.seal(event.BudgetExhausted, budget, "")
			}
		}
		return nil
	})
	return endedOr(r.state(), err)
}
