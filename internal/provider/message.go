package provider

import (
	"cmp"
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Message is a message of any format.
type Message struct {
	// Format is empty if the message is plain text, which several formats write alike.
	Format Format
	Raw    rawjson.Value
	// ID is the source's name for the message, if it has one.
	ID string
	// Session is set if it opens a session, and names that.
	Session rawjson.Value
	// Revised says that the source writes a message again as it grows, so that a message, a call or a result
	// with an id that came before is the same one.
	Revised bool
	// Role is empty for an item that stands among messages and that nobody speaks, such as a call by itself.
	Role event.Role
	// Parts are in the order in which they were written.
	Parts []Part
	// Usage is what the message cost, if it says so.
	Usage *event.ModelCall
	// Counts is what Usage was read from.
	Counts rawjson.Value
	// Time is zero unless the source gives one.
	Time time.Time
	// Unread says why the Parts may lack a call or a result that the message holds. It is empty if they lack none.
	Unread string
}

// Kind is what a part of a message is.
type Kind uint8

// The kinds of part.
const (
	OpaquePart    Kind = iota // anything else, such as an image, which only its provider understands
	TextPart                  // what is said
	ReasoningPart             // what a model thought, perhaps signed or encrypted
	CallPart                  // a call of a tool
	ResultPart                // a tool's answer
)

// Part is one piece of a message.
type Part struct {
	Kind Kind
	// Type is the source's word for it, if it has one.
	Type string
	// Raw is the part as it was written, with its signatures and other opaque members.
	Raw rawjson.Value
	// Content is the text, the reasoning, or what the tool returned without the format's wrapper.
	Content rawjson.Value
	// Call is the call. For a result it is as much as the result says of the call that it answers.
	Call Call
	// Status is how a result's call went.
	Status event.Status
	// Declined says of a failure that the tool did not fail: a person refused the call, or it was cancelled.
	Declined bool
}

func (p Part) declinedIf(declined bool) Part {
	if declined {
		p.Status, p.Declined = event.StatusFailed, true
	}
	return p
}

// maxParts bounds the memory that one message takes.
const maxParts = 1 << 16

func (m *Message) add(p Part) {
	if len(m.Parts) == maxParts {
		m.cannotRead("the message has more than 65,536 parts")
		return
	}
	if m.Parts = append(m.Parts, p); p.Kind == CallPart && p.Call.Tool == "" {
		m.cannotRead(NamelessCall)
	}
}

func (m *Message) shows(format Format)   { m.Format = cmp.Or(m.Format, format) }
func (m *Message) cannotRead(why string) { m.Unread = cmp.Or(m.Unread, why) }

func (m *Message) measure(model, usage rawjson.Value) {
	if usage.IsObject() {
		m.Usage, m.Counts = new(Usage(model.ShortText(), usage)), usage
	}
}

// AsResult returns the result that the message is, if it holds one and nothing else.
func (m Message) AsResult() (Part, bool) {
	if len(m.Parts) == 1 && m.Parts[0].Kind == ResultPart {
		return m.Parts[0], true
	}
	return Part{}, false
}

// Count returns how many parts of a kind the message has.
func (m Message) Count(kind Kind) (n int) {
	for _, p := range m.Parts {
		if p.Kind == kind {
			n++
		}
	}
	return n
}

// Has reports whether the message has a part of that kind.
func (m Message) Has(kind Kind) bool { return m.Count(kind) > 0 }

// RoleNamed returns the role for a source's word, and whether that word stands for a tool.
func RoleNamed(name string) (role event.Role, isTool bool) {
	switch strings.ToLower(name) {
	case "system", "developer":
		return event.RoleSystem, false
	case "user", "human":
		return event.RoleUser, false
	case "assistant", "agent", "model", "ai", "gemini":
		return event.RoleAssistant, false
	case "tool", "function":
		return event.RoleOther, true
	}
	return event.RoleOther, false
}
