package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
)

// maxResultSize bounds what a model is shown of one result. The record keeps all of it.
const maxResultSize = 256 << 10

// conversation is the messages of one run, as its record has them.
type conversation struct {
	recorder *engine.Recorder
	run      uint64
	entries  []entry
	// head is the hash of the run's last event, and continues the run that it continues.
	head      event.Hash
	sealed    bool
	continues uint64
	// carried is the hash of the seal that the run's first context is linked to, if it has one from another run.
	carried event.Hash
	// context is the hash of the last context, and fresh says that a message came after it.
	context event.Hash
	fresh   bool
	// confidences are those of the calls since the last context, by call.
	confidences map[uint64]uint64
	// cutOff has the attempts at the next reply that were cut off.
	cutOff []cutOffCall
}

type cutOffCall struct {
	model string
	Parameters
}

// entry is a message, and what has come of the calls that it makes.
type entry struct {
	Message
	seq   uint64
	turns []engine.Turn
}

func readConversation(ctx context.Context, recorder *engine.Recorder, run uint64, history []engine.Turn) (*conversation, error) {
	c := &conversation{recorder: recorder, run: run, confidences: map[uint64]uint64{}}
	for e, err := range recorder.Events(ctx, run, func(body event.Body) bool { return isSpoken(body) || isCutOff(body) }) {
		if err == nil {
			err = c.note(e)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, turn := range history {
		if i, found := slices.BinarySearchFunc(c.entries, turn.Message, func(e entry, seq uint64) int { return cmp.Compare(e.seq, seq) }); found {
			c.entries[i].turns = append(c.entries[i].turns, turn)
		}
	}
	return c, nil
}

// isSpoken reports whether an event is a message of the conversation.
func isSpoken(body event.Body) bool {
	message, is := body.(event.Message)
	return is && message.Role != event.RoleOther
}

func isCutOff(body event.Body) bool {
	call, is := body.(event.ModelCall)
	return is && call.Fault == event.CutOff
}

func (c *conversation) note(e event.Event) error {
	c.head = e.Hash
	switch body := e.Body.(type) {
	case event.RunOpened:
		c.continues = body.Continues
	case event.RunSealed:
		c.sealed = true
	case event.Context:
		if c.context, c.fresh = e.Hash, false; body.Source == event.FromRun {
			c.carried = body.Previous
		}
		clear(c.confidences)
	case event.ToolCall:
		if delete(c.confidences, body.Replaces); body.Confidence != nil {
			c.confidences[e.Seq] = *body.Confidence
		}
	case event.ModelCall:
		if call := (cutOffCall{model: body.Model}); isCutOff(body) && json.Unmarshal(e.Payload.Bytes, &call.Parameters) == nil {
			c.cutOff = append(c.cutOff, call)
		}
	case event.Tally:
		c.cutOff = nil // those were the voters'
		if c.confidences[body.Call] = body.Confidence; !body.Accepted && body.Against > 0 {
			c.confidences[body.Call] = 0
		}
	case event.Message:
		if isSpoken(body) {
			return c.noteMessage(e, body.Role)
		}
	}
	return nil
}

func (c *conversation) noteMessage(e event.Event, role event.Role) error {
	if e.Payload.State == event.Erased {
		return fmt.Errorf("message %d of run %d: %w", e.Seq, c.run, engine.ErrErased)
	}
	var message Message
	// The caller's own code may have recorded plain text.
	if json.Unmarshal(e.Payload.Bytes, &message) != nil || message.Role != role {
		message = Message{Role: role, Text: string(e.Payload.Bytes)}
	}
	c.entries, c.fresh, c.cutOff = append(c.entries, entry{Message: message, seq: e.Seq}), true, nil
	return nil
}

// timesCutOff returns how often the next reply was cut off when the model was asked as it would be now.
func (c *conversation) timesCutOff(m Model) (times int) {
	now := m.parameters()
	for _, call := range c.cutOff {
		if call.model == m.Name && call.ID == now.ID && call.ReasoningEffort == now.ReasoningEffort && call.MaxTokens == now.MaxTokens {
			times++
		}
	}
	return times
}

// nextStep returns the first call of the latest reply that has not been proposed.
func (c *conversation) nextStep() (step engine.Step, due bool) {
	if len(c.entries) == 0 {
		return step, false
	}
	last := c.entries[len(c.entries)-1]
	switch {
	case last.Role != event.RoleAssistant || len(last.turns) >= max(len(last.Calls), 1):
		return step, false
	case len(last.Calls) == 0:
		step = engine.Step{Tool: event.AnswerTool, Arguments: map[string]string{"text": last.Text}}
	default:
		step = stepOf(last.Calls[len(last.turns)])
		// An empty name would tell the engine that the planner has stopped.
		step.Tool = cmp.Or(step.Tool, "(no name)")
	}
	step.Message = last.seq
	return step, true
}

// nextContext is not due if the last one was recorded for a question that got no reply.
func (c *conversation) nextContext() (next event.Context, due bool) {
	next = event.Context{Source: event.FromTools, Previous: c.context, Confidence: c.confidence()}
	if c.entries[len(c.entries)-1].Role != event.RoleAssistant {
		next.Source = event.FromUser
	}
	return next, c.fresh
}

func (c *conversation) confidence() (least *uint64) {
	for _, confidence := range c.confidences {
		if least == nil || confidence < *least {
			least = &confidence
		}
	}
	return least
}

func (c *conversation) earlier(ctx context.Context) (*conversation, error) {
	history, err := engine.History(c.recorder.Events(ctx, c.continues, nil))
	if err != nil {
		return nil, fmt.Errorf("the conversation of run %d cannot be carried over: %w", c.continues, err)
	}
	return readConversation(ctx, c.recorder, c.continues, history)
}

// carryOver returns the link to the conversation of the run that this one continues.
func (c *conversation) carryOver(ctx context.Context) (event.Context, error) {
	earlier, err := c.earlier(ctx)
	if err != nil {
		return event.Context{}, err
	}
	if !earlier.sealed {
		return event.Context{}, fmt.Errorf("run %d has not ended, so its conversation cannot be carried over", earlier.run)
	}
	return event.Context{Source: event.FromRun, Previous: earlier.head, Confidence: earlier.confidence()}, nil
}

// request returns the whole conversation, that of earlier runs included, under this run's system messages.
func (c *conversation) request(ctx context.Context) (request Request, err error) {
	var system []string
	for _, e := range c.entries {
		if e.Role == event.RoleSystem {
			system = append(system, e.Text)
		}
	}
	request.System, request.Messages = strings.Join(system, "\n\n"), c.messages()
	for c.carried != (event.Hash{}) {
		linked := c.carried
		if c, err = c.earlier(ctx); err != nil {
			return Request{}, err
		}
		if c.head != linked {
			return Request{}, fmt.Errorf("the conversation of run %d is not the one that was carried over", c.run)
		}
		request.Messages = append(c.messages(), request.Messages...)
	}
	return request, nil
}

func (c *conversation) messages() (messages []Message) {
	for _, e := range c.entries {
		if e.Role == event.RoleSystem {
			continue
		}
		outcomes := Message{Role: event.RoleUser}
		e.Calls = slices.Clone(e.Calls)
		for i := range e.Calls {
			// Some servers give no ids.
			if e.Calls[i].ID == "" {
				e.Calls[i].ID = fmt.Sprintf("call_%d_%d_%d", c.run, e.seq, i)
			}
			result := Result{ID: e.Calls[i].ID, Text: "The run ended before an outcome of this call was recorded.", Failed: true}
			if i < len(e.turns) {
				result.Text, result.Failed = inWords(e.turns[i]), e.turns[i].Err != nil
			}
			outcomes.Results = append(outcomes.Results, result)
		}
		if len(e.Calls) == 0 && len(e.turns) > 0 && (e.turns[0].Err != nil || e.turns[0].Replaced) {
			outcomes.Text = "That answer was not given to the user. " + inWords(e.turns[0])
		}
		if messages = append(messages, e.Message); outcomes.Text != "" || len(outcomes.Results) > 0 {
			messages = append(messages, outcomes)
		}
	}
	return messages
}

func inWords(turn engine.Turn) string {
	var text string
	if halt, halted := errors.AsType[*engine.HaltError](turn.Err); halted {
		text = "Refused by the policy: " + halt.Reason
	} else if turn.Err != nil {
		text = "Error: " + turn.Err.Error()
	} else {
		text = cmp.Or(string(turn.Observation.Untrusted), "(empty)")
	}
	if len(text) > maxResultSize {
		text = fmt.Sprintf("%s\n(%d more bytes are left out)", text[:maxResultSize], len(text)-maxResultSize)
	}
	if turn.Replaced {
		text = fmt.Sprintf("A review replaced this with %s %s. Its outcome:\n%s", turn.Tool, turn.Arguments, text)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
