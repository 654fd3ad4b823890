package importer

import (
	"bytes"
	"encoding/json"
	"iter"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/chat"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// sourceRecordSize is where a record's fields go on in another event.
const sourceRecordSize = 1 << 20

// step is an event of a run, where in the file it came from, and for an unparsed one what was wrong.
type step struct {
	event.Draft
	offset  int64
	problem *problem
}

// steps yields the run's events from number 1 to its seal. Equal content gives
// equal steps, which is how an interrupted import finds its place again.
func (t transcript) steps() iter.Seq[step] {
	return func(yield func(step) bool) {
		c := &converter{yield: yield, offset: t.stretch.Start, open: map[callKey][]uint64{}}
		c.fields(t)
		for it := range t.items {
			if c.stopped {
				return
			}
			c.offset = it.Start
			c.item(it)
		}
		c.emit(event.RunSealed{End: event.Ended}, nil, nil)
	}
}

type converter struct {
	yield   func(step) bool
	stopped bool
	seq     uint64
	offset  int64
	// open holds the unanswered calls, oldest first. Sources reuse their ids.
	open map[callKey][]uint64
}

type callKey struct{ id, tool string }

func keyOf(call chat.Call) callKey {
	if call.ID != "" {
		return callKey{id: call.ID}
	}
	return callKey{tool: call.Tool}
}

func (c *converter) emit(body event.Body, payload []byte, problem *problem) uint64 {
	c.stopped = c.stopped || !c.yield(step{event.Draft{Body: body, Payload: payload}, c.offset, problem})
	c.seq++
	return c.seq
}

func (c *converter) fields(t transcript) {
	var object []byte
	flush := func() {
		if object != nil {
			object[0] = '{'
			c.emit(event.SourceRecord{}, append(object, '}'), nil)
		}
		object = nil
	}
	for key, value := range t.fields() {
		if int64(len(object))+key.Size()+value.Size() > sourceRecordSize {
			flush()
		}
		object = append(append(append(append(object, ','), key.Bytes()...), ':'), value.Bytes()...)
	}
	flush()
}

func (c *converter) item(it item) {
	if it.problem != nil {
		c.emit(event.Unparsed{}, it.Bytes(), it.problem)
		return
	}
	message := it.Loaded()
	role, isResult := chat.Role(message)
	var seq uint64
	if isResult {
		seq = c.emit(event.ToolResult{Call: c.answer(chat.Answers(message)), Status: chat.Status(message)}, message.Bytes(), nil)
	} else {
		seq = c.emit(event.Message{Role: role}, message.Bytes(), nil)
	}
	for call := range chat.Calls(message) {
		body := event.ToolCall{Message: seq}
		if event.IsIdentifier(call.Tool) {
			body.Tool = call.Tool
		}
		c.open[keyOf(call)] = append(c.open[keyOf(call)], c.emit(body, actionOf(call), nil))
	}
}

func (c *converter) answer(call chat.Call) uint64 {
	key := keyOf(call)
	waiting := c.open[key]
	if len(waiting) == 0 {
		return 0
	}
	if c.open[key] = waiting[1:]; len(waiting) == 1 {
		delete(c.open, key)
	}
	return waiting[0]
}

// actionOf puts a call into the form that all runs share. The message keeps it as it was written.
func actionOf(call chat.Call) []byte {
	action := event.Action{ID: call.ID, Tool: call.Tool, Arguments: argumentsOf(call.Arguments)}
	if payload := encodeJSON(action); len(payload) <= event.MaxPayloadSize {
		return payload
	}
	return encodeJSON(event.Action{})
}

// argumentsOf unwraps the JSON that the format carries in a string. What is not JSON stays a string.
func argumentsOf(arguments rawjson.Value) json.RawMessage {
	if !arguments.Exists() {
		return nil
	}
	text := arguments.Bytes()
	if arguments.IsString() {
		text = []byte(arguments.Text())
	}
	if _, err := rawjson.Parse(text); err == nil && json.Valid(text) {
		return text
	}
	return encodeJSON(string(text))
}

func encodeJSON(value any) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings and checked JSON always encode
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
