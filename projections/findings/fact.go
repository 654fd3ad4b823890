package findings

import (
	"encoding/json"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/unread"
)

// mark is an event's place in its run and in time.
type mark struct {
	seq uint64
	at  time.Time
}

// fact is what the rules need of an event.
type fact struct {
	mark
	body event.Body
	// setsClock marks an import's first source time. Until then, the time was that of the import.
	sourced, setsClock bool
	text               event.Activity
	// hidden says that its payload is needed and cannot be read.
	hidden bool
	// unread says that it stands for a part of the source that was not read.
	unread bool
	// incomplete says that the run has admitted to lacking calls or results, so that one without the other shows nothing.
	incomplete bool

	// call is the open tool call that it belongs to, and ends says that it closes that call.
	call *call
	ends bool
	// began is the start of the attempt that a result answers. It is zero if the two have different clocks.
	began mark
	// observed marks a failure in an observed run, and declined one whose call a person refused, or that was cancelled.
	observed, declined bool
	// expected says that a resumption follows a wait for a person.
	expected bool
	// unanswered are the calls that a seal leaves without a result.
	unanswered []*call
}

type call struct {
	mark
	// tool is empty if the name is in a payload that cannot be read, and then hidden is set.
	tool   string
	hidden bool

	attempt mark
	sourced bool
	// latest is the time of its last event, before which it cannot end.
	latest time.Time
	// ran says that the tool was ever called, underWay that its last attempt has no result,
	// and doubted that some attempt may have had an effect.
	ran, underWay, doubted bool
}

// liveLag is how far a source time may be from the ledger's for both to count as one clock.
const liveLag = 5 * time.Second

// reader turns events into facts. It goes in the order of the log, in which events refer to each other.
type reader struct {
	governed, sourced, sealed bool
	unread                    unread.Detector
	// past says that the latest source time was not live: the ledger's clock only tells when the run was imported.
	past     bool
	previous time.Time
	calls    map[uint64]*call
	// waiting says that the driver's last act was to ask a person.
	waiting bool
}

// read returns e as a fact, and whether any rule needs more of it than its time.
func (r *reader) read(e event.Event) (*fact, bool) {
	if opening, opens := e.Body.(event.RunOpened); opens {
		r.governed = opening.Mode == event.Governed
	}
	if r.governed {
		// Nothing proves a source time, and one in the far future would stop the rules' clock and keep every intent open.
		e.SourceTime = time.Time{}
	}
	f := &fact{mark: mark{e.Seq, r.timeOf(e)}, body: e.Body, sourced: !e.SourceTime.IsZero()}
	f.unread = r.unread.Observe(e)
	f.incomplete = r.unread.Incomplete()
	f.setsClock, r.sourced = r.past && !r.sourced, r.sourced || f.sourced
	defer r.noteWaiting(e)
	switch body := e.Body.(type) {
	case event.RunOpened:
	case event.RunResumed:
		f.expected = r.waiting
	case event.RunSealed:
		r.sealed = true
		for _, c := range r.calls {
			if (c.underWay || c.doubted) && !f.incomplete {
				f.unanswered = append(f.unanswered, c)
			}
		}
	case event.CycleStarted, event.CycleFinished, event.Incarnation, event.Process:
	case event.Intent:
		f.readText(e)
		r.attach(f, body.Call)
	case event.SandboxDenied:
		f.readText(e)
		r.attach(f, body.Call)
	case event.RunnerStarted, event.RunnerStopped, event.StepStarted, event.StepFinished, event.StepSkipped,
		event.Heartbeat, event.Command, event.ReadError, event.SystemAction, event.ObservationLost:
		f.readText(e)
	default:
		return f, r.followCall(f, e) || f.unread
	}
	return f, true
}

func (r *reader) timeOf(e event.Event) time.Time {
	switch {
	case !e.SourceTime.IsZero():
		r.previous, r.past = e.SourceTime, e.Time.Sub(e.SourceTime).Abs() > liveLag
	case !r.past:
		r.previous = e.Time
	}
	return r.previous
}

func (f *fact) readText(e event.Event) {
	text, readable := e.Activity()
	f.text, f.hidden = text, !readable
}

func (r *reader) noteWaiting(e event.Event) {
	switch body := e.Body.(type) {
	case event.Decision:
		r.waiting = body.Outcome == event.Escalate
	case event.Tally:
		r.waiting = r.waiting || body.Route == event.ToPerson
	case event.Doubt, event.ApprovalExpired, event.Intervention, event.RunRestored:
		r.waiting = true
	case event.ToolCall, event.Dispatch:
		r.waiting = false
	}
}

// attach ties a fact to an open call, and reports whether there is one.
func (r *reader) attach(f *fact, id uint64) bool {
	if f.call = r.calls[id]; f.call != nil {
		f.call.latest = later(f.call.latest, f.at)
	}
	return f.call != nil
}

func (r *reader) end(f *fact, id uint64) bool {
	if f.ends = r.attach(f, id); f.ends {
		f.at = f.call.latest
		delete(r.calls, id)
	}
	return f.ends
}

func (r *reader) followCall(f *fact, e event.Event) bool {
	switch body := e.Body.(type) {
	case event.ToolCall:
		f.call = &call{mark: f.mark, attempt: f.mark, sourced: f.sourced, latest: f.at, ran: !r.governed, underWay: !r.governed}
		f.call.tool, f.call.hidden = toolOf(e, body)
		r.calls[e.Seq] = f.call
		return true
	case event.Dispatch:
		if r.attach(f, body.Call) {
			f.call.attempt, f.call.ran, f.call.underWay = f.mark, true, true
		}
	case event.Doubt:
		if r.attach(f, body.Call) {
			f.call.doubted = true
		}
	case event.ToolResult:
		if r.answer(f, body); !r.governed && !body.Status.Succeeded() {
			result, _ := provider.RecordedResult(e.Payload.Bytes)
			f.observed, f.declined = true, result.Declined
		}
		return true
	case event.Decision:
		return body.Outcome == event.Halt && r.end(f, body.Call)
	case event.Tally:
		return (body.Route == event.ToNobody || body.Route == event.ToFallback) && r.end(f, body.Call)
	case event.CallAbandoned:
		return r.end(f, body.Call)
	case event.Ruling:
		return body.Act != event.Approve && r.end(f, body.Call)
	}
	return false
}

func (r *reader) answer(f *fact, body event.ToolResult) {
	if !r.attach(f, body.Call) {
		return
	}
	c := f.call
	// A receipt that was looked up later says nothing of how long the attempt took.
	if c.underWay = false; c.sourced == f.sourced && body.Status != event.StatusRecovered {
		f.began = c.attempt
	}
	if mayRepeat := body.Status == event.StatusTransient || c.doubted; !r.governed || body.Status.Succeeded() || !mayRepeat {
		r.end(f, body.Call)
	}
}

func toolOf(e event.Event, body event.ToolCall) (tool string, hidden bool) {
	if body.Tool != "" || e.Payload.State == event.Absent {
		return body.Tool, false
	}
	var action struct {
		Tool string `json:"tool"`
	}
	err := json.Unmarshal(e.Payload.Bytes, &action)
	return action.Tool, err != nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
