package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// Salt hides a payload behind its commitment. It is stored and destroyed with the payload.
type Salt [16]byte

// Commit returns the commitment to content.
func Commit(salt Salt, content []byte) Hash {
	return labelled("docket/payload/v1", salt[:], content)
}

// PayloadState says whether an event's content is at hand, and if not, why.
type PayloadState string

// The states of a payload. An empty payload is Present.
const (
	Absent   PayloadState = "absent"   // the event never had one
	Present  PayloadState = "present"  // Bytes and Salt open the commitment
	Withheld PayloadState = "withheld" // not read, or left out of the evidence
	Erased   PayloadState = "erased"   // destroyed, as an event of run 0 records
)

// Payload is an event's content.
type Payload struct {
	State      PayloadState
	Commitment Hash // zero if Absent
	Salt       Salt
	Bytes      []byte
}

// ErrCommitment is the error for content that its envelope does not commit to.
var ErrCommitment = errors.New("the payload does not match the commitment in its envelope")

// Disclose makes the payload Present, if salt and content open its commitment.
func (p *Payload) Disclose(salt Salt, content []byte) error {
	if p.State == Absent || Commit(salt, content) != p.Commitment {
		return ErrCommitment
	}
	if content == nil {
		content = []byte{}
	}
	p.State, p.Salt, p.Bytes = Present, salt, content
	return nil
}

// Heading is the payload of a run's opening, as JSON.
type Heading struct {
	Name string `json:"name,omitempty"`
	// Details is whatever else the opener says about the run.
	Details json.RawMessage `json:"details,omitempty"`
}

// Heading returns the heading of an opening whose payload is present, and otherwise an empty one.
func (e Event) Heading() Heading {
	// A struct would match names in any case, as other languages do not.
	var members map[string]json.RawMessage
	if _, opens := e.Body.(RunOpened); !opens || json.Unmarshal(e.Payload.Bytes, &members) != nil {
		return Heading{}
	}
	heading := Heading{Details: members["details"]}
	if json.Unmarshal(members["name"], &heading.Name) != nil || CheckName(heading.Name) != nil {
		heading.Name = ""
	}
	return heading
}

// Action is the payload of a [ToolCall], as JSON.
type Action struct {
	// ID is the source's or the caller's own identifier of the call, if it has one.
	ID        string          `json:"id,omitempty"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// CheckName reports whether name can name a run or an agent.
func CheckName(name string) error {
	switch {
	case name == "":
		return malformed("a name cannot be empty")
	case len(name) > MaxNameSize:
		return fmt.Errorf("%w: the name has %d bytes, and the name limit is %d", ErrLimit, len(name), MaxNameSize)
	case !utf8.ValidString(name):
		return malformed("the name %q is not UTF-8", name)
	}
	for _, r := range name {
		if unicode.IsControl(r) {
			return malformed("the name %q holds a control character", name)
		}
	}
	return nil
}

// IsIdentifier reports whether a name of a tool, model or rule may enter an
// envelope: up to 128 ASCII letters, digits and "_.-/:", led by a letter or "_".
func IsIdentifier(name string) bool {
	if name == "" || len(name) > 128 {
		return false
	}
	for i, c := range []byte(name) {
		leads := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		follows := '0' <= c && c <= '9' || c == '.' || c == '-' || c == '/' || c == ':'
		if !leads && (i == 0 || !follows) {
			return false
		}
	}
	return true
}
