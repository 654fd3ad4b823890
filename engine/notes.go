package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/docket-ledger/docket/event"
)

// MaxAttemptEvents bounds what one attempt records. Together the payloads stay within [event.MaxPayloadSize].
const MaxAttemptEvents = 256

var errAttemptOver = errors.New("events can be recorded only while the tool's Run is under way")

// Record adds an event to the attempt. It becomes durable together with the attempt's outcome, and
// just before it, whether Run succeeds, fails, panics or times out. If the process dies, neither does.
//
// The body is an [event.Custom], or one of the sandbox's, whose call the engine fills in. None of them moves the run.
func (i Invocation) Record(body event.Body, payload []byte) error {
	switch body.(type) {
	case event.Custom, event.SandboxRun, event.SandboxDenied:
	default:
		return fmt.Errorf("a tool cannot record an event of the type %T", body)
	}
	if err := checkUnreserved(body); err != nil {
		return err
	}
	// An event that the format refuses would take the outcome down with it.
	if _, err := (event.Head{}).Next(event.Draft{Body: body}, time.Unix(0, 0), bytes.NewReader(make([]byte, len(event.Salt{})))); err != nil {
		return err
	}
	if i.notes == nil {
		return errAttemptOver
	}
	return i.notes.add(body, payload)
}

// notes holds an attempt's events until its outcome is recorded.
type notes struct {
	mu     sync.Mutex
	drafts []event.Draft
	size   int
	closed bool
}

func (n *notes) add(body event.Body, payload []byte) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return errAttemptOver
	}
	if len(n.drafts) == MaxAttemptEvents || n.size+len(payload) > event.MaxPayloadSize {
		return fmt.Errorf("%w: an attempt records at most %d events and 64 MiB", event.ErrLimit, MaxAttemptEvents)
	}
	n.drafts, n.size = append(n.drafts, event.Draft{Body: body, Payload: bytes.Clone(payload)}), n.size+len(payload)
	return nil
}

func (n *notes) close() []event.Draft {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	return n.drafts
}

// ofCall returns the drafts as events of one call, so that no tool speaks for another.
func ofCall(call uint64, drafts []event.Draft) []event.Draft {
	drafts = slices.Clone(drafts)
	for i, draft := range drafts {
		switch body := draft.Body.(type) {
		case event.SandboxRun:
			body.Call = call
			drafts[i].Body = body
		case event.SandboxDenied:
			body.Call = call
			drafts[i].Body = body
		}
	}
	return drafts
}
