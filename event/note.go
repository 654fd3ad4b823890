package event

import (
	"bytes"
	"encoding/json"
)

// Note is the payload of an erasure, a hold, a release, a retention period or a settled restore, as JSON.
type Note struct {
	// By says who acted, such as "user ada". It is the operator's word.
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
}

// Encode returns the note as a payload.
func (n Note) Encode() []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(n) // strings always encode
	return bytes.TrimSpace(text.Bytes())
}

// Note reads the payload of such an event. One that version 1 recorded is a reason alone.
func (e Event) Note() Note {
	var n Note
	if json.Unmarshal(e.Payload.Bytes, &n) != nil || !bytes.Equal(n.Encode(), e.Payload.Bytes) {
		return Note{Reason: string(e.Payload.Bytes)}
	}
	return n
}
