package sandbox

import (
	"encoding/base64"
	"encoding/json"

	"github.com/docket-ledger/docket/event"
)

const recordingVersion = 1

// recording is the payload of an [event.SandboxRun]. With the module and the call's arguments, it determines the execution.
type recording struct {
	Version  int        `json:"version"`
	Module   event.Hash `json:"module"`
	Detail   string     `json:"detail,omitempty"`
	Manifest Manifest   `json:"manifest"`
	// Seed gives the random bytes, unless the manifest grants real ones. A recording without one had zeros.
	Seed event.Hash `json:"seed,omitzero"`
	// Output is the SHA-256 of what the module wrote, and Stderr the start of its messages.
	Output    event.Hash `json:"output"`
	Stderr    string     `json:"stderr,omitempty"`
	Exchanges []exchange `json:"exchanges"`
}

// exchange is one question of the module, and the host's answer.
type exchange struct {
	Ask string `json:"ask"`
	answer
	// Stopped says that the module was stopped in place of an answer.
	Stopped bool `json:"stopped,omitempty"`
}

// answer is an error number or data from WASI, or a reply and its body from one of Docket's own functions.
type answer struct {
	Errno uint32          `json:"errno,omitempty"`
	Data  []byte          `json:"data,omitempty"`
	Reply json.RawMessage `json:"reply,omitempty"`
}

// A source answers a module's questions. live is how the real world would.
type source interface {
	answer(x *execution, ask string, live func() answer) answer
}

// recorder answers from the real world, and keeps what it gave.
type recorder struct {
	exchanges []exchange
	size      int
}

func (r *recorder) answer(x *execution, ask string, live func() answer) answer {
	// Noted first, because live does not return if it stops the module.
	r.exchanges = append(r.exchanges, exchange{Ask: ask, Stopped: true})
	const framing = len(`{"ask":"","errno":4294967295,"data":""},`)
	r.grow(x, framing+2*len(ask)) // JSON escapes each character of it to two at most
	a := live()
	r.grow(x, base64.StdEncoding.EncodedLen(len(a.Data))+len(a.Reply))
	r.exchanges[len(r.exchanges)-1] = exchange{Ask: ask, answer: a}
	return a
}

func (r *recorder) grow(x *execution, by int) {
	if r.size += by; r.size > maxRecording {
		x.recordingFull()
	}
}

func (x *execution) recordingFull() {
	x.pastLimit("what the host gave it takes more than %s to record", size(maxRecording))
}
