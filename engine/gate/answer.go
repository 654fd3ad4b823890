package gate

import (
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
)

// answer is the text that was proposed, and what a debate revised it to, if it did and that is disclosed.
type answer struct {
	text     string
	revision *string
}

func (j *runJudge) answer(id uint64, call event.ToolCall, a action.Action, charter *event.Charter) error {
	text, isAnswer := a.Text()
	if revision := j.answers[call.Replaces].revision; revision != nil && (!isAnswer || text != *revision) {
		return fmt.Errorf("the answer is not the text that call %d was revised to", call.Replaces)
	}
	if charter.IsAnswer(call.Tool) {
		j.answers[id] = answer{text: text}
	}
	return nil
}

func (j *runJudge) argument(e event.Event, body event.Argument) error {
	if body.Move != event.Revise || !j.discloses(e) {
		return nil
	}
	value, _ := action.ParseJSON(e.Payload.Bytes)
	speech, _ := value.(map[string]any)
	revision, isText := speech["revision"].(string)
	if !isText {
		return errors.New("the revision's payload does not hold one text")
	}
	j.answers[body.Call] = answer{revision: &revision}
	return nil
}

// result holds an answer that is given to the very text that was decided on, reviewed and approved.
func (j *runJudge) result(e event.Event, body event.ToolResult) error {
	proposed, isAnswer := j.answers[body.Call]
	if isAnswer && body.Status.Succeeded() && j.discloses(e) && string(e.Payload.Bytes) != proposed.text {
		return fmt.Errorf("the answer that was given is not the text that call %d proposed", body.Call)
	}
	return nil
}

// discloses notes a payload that is needed and not at hand. One that never was counts as empty.
func (j *runJudge) discloses(e event.Event) bool {
	hidden := e.Payload.State == event.Withheld || e.Payload.State == event.Erased
	j.found.LacksPayload = j.found.LacksPayload || hidden
	return !hidden
}
