package provider

import (
	"bytes"
	"encoding/json"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Call is one call of a tool.
type Call struct {
	// ID is empty in formats that pair a result with its call by Tool, or by order.
	ID, Tool string
	// Arguments is JSON, or a string that holds the model's own text.
	Arguments rawjson.Value
}

// Draft puts the call into the form that all runs share. The event numbered within keeps it as it was written.
func (c Call) Draft(within uint64) event.Draft {
	payload := EncodeJSON(event.Action{ID: c.ID, Tool: c.Tool, Arguments: unwrap(c.Arguments)})
	if len(payload) > event.MaxPayloadSize {
		payload = EncodeJSON(event.Action{})
	}
	return event.Draft{Body: event.ToolCall{Tool: identifier(c.Tool), Message: within}, Payload: payload}
}

// unwrap returns the JSON that most formats carry in a string. What is not JSON stays a string.
func unwrap(arguments rawjson.Value) json.RawMessage {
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
	return EncodeJSON(string(text))
}

// EncodeJSON encodes a value that is made of strings, numbers and checked JSON, and so cannot fail.
func EncodeJSON(value any) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

func identifier(name string) string {
	if event.IsIdentifier(name) {
		return name
	}
	return ""
}
