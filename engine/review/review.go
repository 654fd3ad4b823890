// Package review makes voters of models, for the reviews that a policy demands.
//
// In a quorum, several voters judge the same recorded plan at the same time. In a debate, red
// challenges an answer, blue rebuts or revises, and then each has one vote. The engine polls
// the voters and records what they say. Package projections counts the votes and routes the call
// by confidence, for the engine and for the verifier alike.
//
// Models can share a blind spot, and can be swayed by the text that they judge. A review is
// neither Byzantine consensus nor human oversight, and it never overrides the gate.
package review

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/event"
)

// Voter is a model as an [engine.Debater], and so as a voter in any review.
// A reply that cannot be read is not asked for again: it is a no, or a challenge.
type Voter struct {
	Model model.Model
	// Instructions say what this voter looks for, such as "You are the auditor. Refuse refunds without an order."
	Instructions string
}

// Vote implements [engine.Voter].
func (v Voter) Vote(ctx context.Context, motion engine.Motion) (engine.Ballot, error) {
	reply, err := v.ask(ctx, motion, votingTasks[motion.Side], ballotSchema)
	if err != nil {
		return engine.Ballot{}, err
	}
	stated, _ := reply[confidenceField.name].(json.Number)
	confidence, err := stated.Float64()
	return engine.Ballot{Yes: reply.text(voteField) == yes, Confidence: confidence, Reason: reply.text(reasonField)}, err
}

// Argue implements [engine.Debater].
func (v Voter) Argue(ctx context.Context, motion engine.Motion) (event.Move, event.Speech, error) {
	task, schema := attackTask, attackSchema
	switch {
	case motion.Side == engine.Blue && motion.IsAnswer:
		task, schema = defenceTask+revisionTask, revisionSchema
	case motion.Side == engine.Blue:
		task, schema = defenceTask, defenceSchema
	}
	reply, err := v.ask(ctx, motion, task, schema)
	return event.Move(reply.text(schema[0])), event.Speech{Reason: reply.text(reasonField), Revision: reply.text(revisionField)}, err
}

func (v Voter) ask(ctx context.Context, motion engine.Motion, task string, form schema) (filled, error) {
	material, err := materialOf(motion)
	if err != nil {
		return nil, err
	}
	reply, err := v.Model.Ask(ctx, systemPrompt(v.Instructions, task, form), model.Message{Role: event.RoleUser, Text: material})
	if err != nil {
		return nil, err
	}
	found, err := form.find(reply.Text, material)
	if err != nil {
		return nil, fmt.Errorf("%w: %w; it said: %.2000s", engine.ErrNonsense, err, reply.Text)
	}
	return found, nil
}
