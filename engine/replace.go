package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// Fallback returns the call to propose in place of one whose review has too little confidence. That call
// passes the gate like any other. A Fallback must depend on its arguments alone: after a crash it is called again.
type Fallback func(arguments json.RawMessage) (Step, error)

// replace proposes a call's revision or fallback, and returns the call to go on with.
func (r *Run) replace(ctx context.Context, call projections.Call) (uint64, *attempt, error) {
	fingerprintKey, err := r.journal.fingerprintKey()
	if err != nil {
		return 0, nil, err
	}
	proposed, err := r.journal.ledger.Event(r.ID(), call.ID)
	if err != nil {
		return 0, nil, err
	}
	old, err := actionOf(proposed, action.Decode)
	if err != nil {
		return 0, nil, err
	}
	var p *proposal
	if call.Stage == projections.Revising {
		p, err = r.revision(call.ID)
	} else if p, err = r.fallback(ctx, call.Tool, old.Arguments); err != nil && ctx.Err() == nil {
		failed := inWords(err)
		return call.ID, nil, r.transact(ctx, func(tx *transaction) error {
			return tx.add(event.CallAbandoned{Call: call.ID, Cause: event.FallbackError}, failed)
		})
	}
	if err != nil {
		return 0, nil, err
	}
	terms, _ := r.charter.Tool(p.action.Tool)
	for _, other := range openCalls(r.state()) {
		if other.ID < call.ID && terms.Risk == event.Write {
			return 0, nil, blockedBy(other)
		}
	}
	original, _ := proposed.Body.(event.ToolCall)
	p.body.Message, p.body.Replaces = original.Message, call.ID
	return r.submit(ctx, p, fingerprintKey)
}

// revision has no confidence: the planner's was about another text.
func (r *Run) revision(call uint64) (*proposal, error) {
	review, err := r.journal.review(call)
	if err != nil {
		return nil, err
	}
	text := review.Debate[len(review.Debate)-1].Revision
	if text == "" {
		return nil, errors.Join(fmt.Errorf("the revision of call %d cannot be read", call), r.journal.checkUnerased())
	}
	return newProposal(event.AnswerTool, map[string]string{"text": text}, nil)
}

func (r *Run) fallback(ctx context.Context, tool string, arguments json.RawMessage) (*proposal, error) {
	step, err := bounded(ctx, gateTimeout, func(context.Context) (Step, error) { return r.engine.config.Fallbacks[tool](arguments) })
	if err != nil {
		return nil, err
	}
	if step.Tool == "" {
		return nil, errors.New("the fallback proposes nothing")
	}
	return newProposal(step.Tool, step.Arguments, step.options())
}

// checkReviewers refuses a configuration whose reviews could not be held.
func (e *Engine) checkReviewers() error {
	for _, tool := range slices.Sorted(maps.Keys(e.config.Fallbacks)) {
		if e.tools[tool] == nil || e.config.Fallbacks[tool] == nil {
			return fmt.Errorf("the fallback for %.128q is nil, or the engine has no such tool", tool)
		}
	}
	// An engine without tools or voters serves external runs, whose hosts ask the voters.
	if err := checkModels(e.config.Models); err != nil || len(e.tools) == 0 && len(e.config.Voters) == 0 {
		return err
	}
	return checkVoters(e.config.Policy.Charter().Reviews, e.config.Voters)
}

func checkModels(models []string) error {
	for _, model := range models {
		if !event.IsIdentifier(model) {
			return fmt.Errorf("the model's name %.128q must be an identifier, made of ASCII letters, digits and \"_.-/:\" only", model)
		}
	}
	return nil
}
