// Package action reads and writes the payloads of a governed run, the same way for the engine and for its judge.
package action

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"

	"github.com/docket-ledger/docket/event"
)

// Action is a proposed call.
type Action struct {
	event.Action
	// Payload is the action as it is recorded.
	Payload []byte
	// Parsed is nil, and Fault says why, if the arguments are not one unambiguous JSON object.
	Parsed map[string]any
	Fault  error
}

// New returns the action with these arguments. Those that are not JSON are kept, as a string.
func New(id, tool string, arguments []byte) (Action, error) {
	if len(bytes.TrimSpace(arguments)) == 0 {
		arguments = []byte("{}")
	}
	// They must also fit within one more level of nesting.
	if !json.Valid(arguments) || !json.Valid(slices.Concat([]byte("["), arguments, []byte("]"))) {
		var err error
		if arguments, err = Marshal(string(arguments)); err != nil {
			return Action{}, err
		}
	}
	payload, err := Marshal(event.Action{ID: id, Tool: tool, Arguments: arguments})
	if err != nil {
		return Action{}, err
	}
	return Read(payload)
}

// Decode returns the id, tool and arguments in a payload, for a caller that only passes them on.
func Decode(payload []byte) (event.Action, error) {
	var a event.Action
	if json.Unmarshal(payload, &a) != nil {
		return event.Action{}, errors.New("the call's payload is not an action")
	}
	if len(a.Arguments) == 0 {
		a.Arguments = json.RawMessage("{}")
	}
	return a, nil
}

// Read returns the action in a payload, with its arguments parsed.
func Read(payload []byte) (Action, error) {
	decoded, err := Decode(payload)
	if err != nil {
		return Action{}, err
	}
	a := Action{Action: decoded, Payload: payload}
	value, err := ParseJSON(a.Arguments)
	if object, ok := value.(map[string]any); ok {
		a.Parsed = object
	} else if a.Fault = err; err == nil {
		a.Fault = errors.New("the arguments are not a JSON object")
	}
	return a, nil
}

// IsUnambiguous reports whether every reader finds the same id, tool and arguments in the payload.
func (a Action) IsUnambiguous() bool {
	value, err := parseJSON(a.Payload, -1)
	members, _ := value.(map[string]any)
	for name := range members {
		if name != "id" && name != "tool" && name != "arguments" {
			return false
		}
	}
	return err == nil && members != nil
}

// canonical is the same for actions that differ only in id, layout, escapes, the order of keys or unpaired surrogates.
func (a Action) canonical() []byte {
	var arguments any = []byte(a.Arguments)
	if a.Parsed != nil {
		arguments = mapNumbers(a.Parsed, func(n json.Number) any { return []byte(n) })
	}
	encoded, _ := event.MarshalCBOR([]any{"docket/action/v1", a.Tool, arguments}) // parsed JSON always encodes
	return encoded
}

// Same reports whether both call one tool with the same arguments.
func (a Action) Same(other Action) bool {
	return bytes.Equal(a.canonical(), other.canonical()) && (a.Parsed == nil || sameSurrogates(a.Arguments, other.Arguments))
}

// Fingerprint returns the action's fingerprint under a run's key.
func (a Action) Fingerprint(key []byte) event.Hash {
	mac := hmac.New(sha256.New, key)
	mac.Write(a.canonical())
	return event.Hash(mac.Sum(nil))
}

// Marshal is json.Marshal that leaves "<", ">" and "&" as they are.
func Marshal(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}

// Text returns the text of an answer, which is its only argument.
func (a Action) Text() (text string, isAnswer bool) {
	text, isAnswer = a.Parsed["text"].(string)
	return text, isAnswer && len(a.Parsed) == 1
}
