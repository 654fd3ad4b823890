package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// clientTypes are the events that a client may write. Those that open, seal, decide, approve or
// dispatch are not among them, so that not even an observed run can be made to look governed.
var clientTypes = typesByName(
	event.Message{}, event.ModelCall{}, event.ToolCall{}, event.ToolResult{}, event.SourceRecord{}, event.Unparsed{},
	event.RunnerStarted{}, event.RunnerStopped{}, event.CycleStarted{}, event.CycleFinished{}, event.StepStarted{}, event.StepFinished{},
	event.StepSkipped{}, event.Heartbeat{}, event.Command{}, event.ReadError{}, event.Incarnation{}, event.Process{},
	event.Intent{}, event.SystemAction{}, event.ObservationLost{}, event.SandboxDenied{}, event.SandboxRun{},
)

func typesByName(bodies ...event.Body) map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, body := range bodies {
		types[body.Type()] = reflect.TypeOf(body)
	}
	return types
}

// wireDraft is an event as a client writes it.
type wireDraft struct {
	Type       string          `json:"type"`
	Attributes json.RawMessage `json:"attributes"`
	SourceTime time.Time       `json:"source_time"`
	client.Payload
}

func draftsOf(wire []wireDraft) ([]event.Draft, error) {
	drafts := make([]event.Draft, len(wire))
	for i := range wire {
		var err error
		if drafts[i], err = wire[i].draft(); err != nil {
			return nil, invalid("events[%d]: %v", i, err)
		}
	}
	return drafts, nil
}

func contentOf(p client.Payload) ([]byte, error) {
	if p.Text != nil && (p.JSON != nil || p.Binary != nil) || p.JSON != nil && p.Binary != nil {
		return nil, invalid("give only one of payload, payload_json and payload_base64")
	}
	return p.Bytes(), nil
}

func (w *wireDraft) draft() (draft event.Draft, err error) {
	draft.SourceTime = w.SourceTime
	if draft.Payload, err = contentOf(w.Payload); err != nil {
		return draft, err
	}
	if draft.Body, err = w.body(); err != nil {
		return draft, err
	}
	switch body := draft.Body.(type) {
	case event.Message:
		if body.Role == "" {
			err = errors.New(`a message needs "attributes": {"role": ...}, which is system, user, assistant or other`)
		}
	case event.ToolResult:
		body.Status = cmp.Or(body.Status, event.StatusOK)
		draft.Body = body
	case event.ToolCall:
		err = completeCall(&draft, body)
	case event.ModelCall:
		err = completeModelCall(&draft, body)
	}
	return draft, err
}

func (w *wireDraft) body() (event.Body, error) {
	bodyType, known := clientTypes[w.Type]
	if !known && !strings.Contains(w.Type, ".") {
		return nil, fmt.Errorf("a client cannot write the type %.40q; a type of your own has a dot, such as acme.review", w.Type)
	} else if !known {
		bodyType = reflect.TypeFor[event.Custom]()
	}
	target := reflect.New(bodyType).Elem()
	if w.Attributes != nil {
		attributes, err := rawjson.Parse(w.Attributes)
		if err != nil {
			return nil, err
		}
		if wrong := decodeValue(attributes, target); wrong != nil {
			return nil, fmt.Errorf("attributes%s: %s", wrong.path, wrong.problem)
		}
	}
	if !known {
		return event.Custom{Name: w.Type}, nil
	}
	body, _ := target.Interface().(event.Body)
	return body, nil
}

// completeCall makes envelope and payload name one tool. A name that may not enter an envelope is in the payload only.
func completeCall(draft *event.Draft, body event.ToolCall) (err error) {
	if body.Fingerprint != (event.Hash{}) || body.Replaces != 0 {
		return errors.New("only the engine gives a tool_call a fingerprint, or lets it replace another")
	}
	action := event.Action{Tool: body.Tool}
	if draft.Payload == nil {
		draft.Payload, err = compact(action)
	} else if action.Tool = ""; decodeStrictly(draft.Payload, &action) != nil {
		action.Tool = ""
	}
	if action.Tool == "" || body.Tool != "" && body.Tool != action.Tool {
		return errors.New(`a tool_call's payload is {"tool": NAME, "arguments": ...} with perhaps an "id", and its attributes name no other tool`)
	}
	if body.Tool = action.Tool; !event.IsIdentifier(body.Tool) {
		body.Tool = ""
	}
	draft.Body = body
	return err
}

// completeModelCall keeps a name that may not enter an envelope as the payload, unless there is one.
func completeModelCall(draft *event.Draft, body event.ModelCall) (err error) {
	if body.Model == "" || event.IsIdentifier(body.Model) {
		return nil
	}
	if draft.Payload == nil {
		draft.Payload, err = compact(map[string]string{"model": body.Model})
	}
	body.Model = ""
	draft.Body = body
	return err
}

func compact(value any) ([]byte, error) {
	text, err := encode(value)
	return bytes.TrimSpace(text), err
}

// wireEvent has all that docket show --json prints, and what it takes to check the payload.
type wireEvent struct {
	Run          uint64             `json:"run"`
	Seq          uint64             `json:"seq"`
	Index        uint64             `json:"index"`
	Type         string             `json:"type"`
	Time         time.Time          `json:"time"`
	SourceTime   time.Time          `json:"source_time,omitzero"`
	Attributes   event.Body         `json:"attributes"`
	PayloadState event.PayloadState `json:"payload_state"`
	client.Payload
	Salt     []byte     `json:"salt,omitempty"`
	Hash     event.Hash `json:"hash"`
	Envelope []byte     `json:"envelope"`
}

func (p *payloads) wireEventOf(e event.Event, withhold bool) wireEvent {
	wire := wireEvent{
		Run: e.Run, Seq: e.Seq, Index: e.Index, Type: e.Body.Type(), Time: e.Time, SourceTime: e.SourceTime,
		Attributes: e.Body, PayloadState: e.Payload.State, Hash: e.Hash, Envelope: bytes.Clone(e.Envelope),
	}
	if e.Payload.State == event.Present && withhold {
		wire.PayloadState = event.Withheld
	} else if e.Payload.State == event.Present {
		wire.Payload, wire.Salt = p.present(e.Payload.Bytes), e.Payload.Salt[:]
	}
	return wire
}
