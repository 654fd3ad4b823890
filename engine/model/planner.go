package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
)

var answerTool = Tool{
	Name:        event.AnswerTool,
	Description: "Give your final answer to the user. This ends your turn.",
	Schema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string","description":"The whole answer."},` +
		`"confidence":{"type":"number","minimum":0,"maximum":1,"description":"How sure you are that it is right."}},"required":["text","confidence"]}`),
}

var providerName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Planner is an [engine.Planner] that asks a model. Drive it to the goal [engine.Answered], on an engine that sets Answers.
//
// It has no state: the conversation is read from the run's record, so a reply that was recorded
// before a crash is never asked for again. A run that is [engine.Continuing] another begins with that one's conversation.
type Planner struct {
	Model Model
	// System and Prompt begin the conversation. A run keeps those that it has recorded, as when it is resumed.
	System, Prompt string
	// Tools are offered to the model, beside the tool for its answer.
	Tools []Tool
}

// Plan implements [engine.Planner]. It proposes the calls of a reply one by one, and a reply without any as the answer.
func (p Planner) Plan(ctx context.Context, history []engine.Turn) (engine.Step, error) {
	recorder := engine.RecorderOf(ctx)
	if recorder == nil {
		return engine.Step{}, errNoRun
	}
	for {
		c, err := readConversation(ctx, recorder, recorder.Run(), history)
		if err != nil {
			return engine.Step{}, err
		}
		if step, due := c.nextStep(); due {
			return step, nil
		}
		switch {
		case len(c.entries) == 0:
			err = p.begin(ctx, recorder, c)
		case p.System != "" && !slices.ContainsFunc(c.entries, func(e entry) bool { return e.Role != event.RoleUser }):
			// The caller has recorded the task, and the model must not go without its instructions.
			var system event.Draft
			if system, err = draftOf(Message{Role: event.RoleSystem, Text: p.System}); err == nil {
				err = recorder.Record(ctx, system)
			}
		default:
			err = p.converse(ctx, recorder, c)
		}
		if err != nil {
			return engine.Step{}, err
		}
	}
}

func (p Planner) begin(ctx context.Context, recorder *engine.Recorder, c *conversation) error {
	if strings.TrimSpace(p.Prompt) == "" {
		return errors.New("the run has no prompt")
	}
	var drafts []event.Draft
	if c.continues != 0 {
		carried, err := c.carryOver(ctx)
		if err != nil {
			return err
		}
		drafts = append(drafts, event.Draft{Body: carried})
	}
	for _, message := range []Message{{Role: event.RoleSystem, Text: p.System}, {Role: event.RoleUser, Text: p.Prompt}} {
		draft, err := draftOf(message)
		if err != nil {
			return err
		}
		if message.Text != "" {
			drafts = append(drafts, draft)
		}
	}
	return recorder.Record(ctx, drafts...)
}

func (p Planner) converse(ctx context.Context, recorder *engine.Recorder, c *conversation) error {
	// A host that drives the run again by itself, as Temporal does, would pay for the longest reply without end.
	if times := c.timesCutOff(p.Model); times >= max(p.Model.attempts(), 1) {
		detail := fmt.Sprintf("it is not asked the same again, as that was cut off %d times", times)
		return p.leaveCutOff(fmt.Errorf("the model %s: %w", p.Model.Name, &Error{Fault: event.CutOff, Detail: detail}))
	}
	request, err := c.request(ctx)
	if err != nil {
		return err
	}
	for _, tool := range slices.Concat(p.Tools, []Tool{answerTool}) {
		if len(tool.Schema) == 0 {
			tool.Schema = json.RawMessage(`{"type":"object"}`)
		}
		if !providerName.MatchString(tool.Name) || !json.Valid(tool.Schema) {
			return fmt.Errorf("a model cannot be offered the tool %.128q: it needs a name of up to 64 letters, digits, _ and -, and a schema in JSON", tool.Name)
		}
		request.Tools = append(request.Tools, tool)
	}
	if next, due := c.nextContext(); due {
		if err := recorder.Record(ctx, event.Draft{Body: next}); err != nil {
			return err
		}
	}
	_, err = p.Model.ask(ctx, request, true)
	// A model that was not reached or did not finish has decided nothing, so the run stays open to be driven again.
	switch failure, classified := errors.AsType[*Error](err); {
	case classified && failure.Fault == event.CutOff:
		return p.leaveCutOff(err)
	case classified && failure.Fault.IsOutage(), errors.Is(err, engine.ErrBreakerOpen):
		return engine.Transient(err)
	}
	return err
}

func (p Planner) leaveCutOff(err error) error {
	return engine.Transient(fmt.Errorf("%w; the run stays open for a max_tokens above %d, or a lower reasoning_effort", err, p.Model.parameters().MaxTokens))
}

// stepOf takes an answer's confidence out of its arguments. Arguments of any other shape go to the gate as they are.
func stepOf(call Call) engine.Step {
	step := engine.Step{Tool: call.Tool, Arguments: call.Arguments}
	value, _ := action.ParseJSON([]byte(call.Arguments))
	arguments, _ := value.(map[string]any)
	if number, stated := arguments["confidence"].(json.Number); stated && call.Tool == event.AnswerTool {
		delete(arguments, "confidence")
		step.Confidence, _ = number.Float64() // ParseJSON has checked the range
		step.Arguments = arguments
	}
	return step
}
