package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/projections"
)

const (
	// maxWaiting bounds the calls that wait for a person, each of which is held in memory.
	maxWaiting = 256
	// beatInterval is the time between the progress notifications of a call that waits.
	beatInterval = 5 * time.Second
	// lookInterval is the least time between two looks at the calls that wait.
	lookInterval = 20 * time.Millisecond
)

// call is one call of a tool, which may take several requests.
type call struct {
	// number is the call's id in the run, or 0 until it is recorded.
	number    uint64
	tool      string
	arguments rawjson.Value
	meta      []byte
	// claim and attempt are those of a governed call's dispatch.
	claim   string
	attempt uint64
	// rounds counts the times that the server was given more input for it.
	rounds uint64
	// lost says that it is on record as having had no answer, and calledOff that the server may have been told to drop it.
	lost, calledOff bool

	// The rest is of its latest request. line is kept until the server has it.
	request, progressToken id
	line                   []byte
	// shown says that the line itself is on record.
	shown                bool
	wantsTask, stateless bool
	// told is what was last said on stderr about its wait, and beats counts its progress notifications.
	told     string
	beats    int
	lastBeat time.Time
}

var noArguments, _ = rawjson.Parse([]byte("{}"))

func (s *session) receiveCall(m message) {
	meta, state := m.params["_meta"], m.params["requestState"]
	c := &call{tool: m.params["name"].Text(), arguments: rawjson.First(m.params["arguments"], noArguments), claim: rand.Text()}
	if meta.Exists() {
		c.meta = bytes.Clone(meta.Bytes())
	}
	c = cmp.Or(s.takeInterrupted(c, m.params), c)
	c.request, c.line, c.shown, c.progressToken = m.id, m.line, false, idOf(meta.Get("progressToken"))
	c.wantsTask, c.stateless = m.params["task"].Exists(), meta.Get("io.modelcontextprotocol/protocolVersion").Exists()
	s.requests[m.id] = &request{method: m.method, call: c}

	// What a tool_call event has no place for is on record before the server acts on it.
	beyond := c.number != 0 || m.surplus
	for name := range m.params {
		beyond = beyond || name != "name" && name != "arguments" && name != "_meta"
	}
	switch {
	case s.governs && c.number == 0 && isState(state):
		// The state may stand for other arguments than the gate would see.
		s.refuse(c, "its requestState continues no call of this connection with that tool and those arguments")
	case beyond:
		if err := s.show(c); err != nil {
			s.refuse(c, explain(err))
			return
		}
		fallthrough
	default:
		s.advance(c)
	}
}

func (s *session) show(c *call) (err error) {
	if !c.shown {
		err = s.book.record(said(clientSaid, c.line))
		c.shown = err == nil
	}
	return err
}

// advance takes a call that the server does not have as far as it can go.
func (s *session) advance(c *call) {
	// What the server has done so far may pause or stop the run.
	if err := cmp.Or(s.unrecorded, s.witness.flush()); err != nil {
		s.refuse(c, explain(err))
		return
	}
	switch v := s.book.admit(c); {
	case v.refusal != "":
		s.refuse(c, v.refusal)
	case v.awaits != "":
		s.hold(c, v.awaits)
	default:
		s.dispatch(c)
	}
}

func (s *session) dispatch(c *call) {
	if s.running[c.number] == nil {
		if err := s.witness.announce(c); err != nil {
			_ = s.book.settle(c, projections.AttemptFailed, []byte("it was not run, as its intent could not be recorded")) // else the seal lists it as in doubt
			s.refuse(c, explain(err))
			return
		}
		s.running[c.number] = c
	}
	s.release(c)
	s.send(s.toServer, c.line)
	c.line = nil
}

func (s *session) isWaiting(c *call) bool { return c != nil && c.line != nil }

func (s *session) release(c *call) {
	s.waiting = slices.DeleteFunc(s.waiting, func(other *call) bool { return other == c })
}

func (s *session) hold(c *call, awaits string) {
	if !slices.Contains(s.waiting, c) {
		if len(s.waiting) == maxWaiting {
			s.refuse(c, fmt.Sprintf("%d calls wait for a person already", maxWaiting))
			return
		}
		// A paused run takes no proposal.
		if c.number == 0 {
			if err := s.show(c); err != nil {
				s.refuse(c, explain(err))
				return
			}
		}
		s.waiting = append(s.waiting, c)
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
	if c.told != awaits {
		c.told = awaits
		s.notify(fmt.Sprintf("a call of %.128q waits: %s", c.tool, awaits))
	}
	if c.progressToken != "" && time.Since(c.lastBeat) >= beatInterval {
		c.lastBeat = time.Now()
		s.send(s.toClient, c.progressLine())
	}
}

// attend looks at the waiting calls whenever the run moves, and at least once a second.
func (s *session) attend(ctx context.Context) {
	for ctx.Err() == nil {
		idle := true
		s.step(func() {
			for _, c := range slices.Clone(s.waiting) {
				s.advance(c)
			}
			idle = len(s.waiting) == 0
		})
		if idle {
			select {
			case <-s.wake:
			case <-ctx.Done():
			}
			continue
		}
		time.Sleep(lookInterval)
		brief, cancel := context.WithTimeout(ctx, time.Second)
		s.book.awaitChange(brief)
		cancel()
	}
}

func (s *session) refuse(c *call, why string) {
	why = fmt.Sprintf("the call of %.128q was not run: %s", c.tool, why)
	s.notify(why)
	s.drop(c, why)
	s.send(s.toClient, c.failureLine(why))
}

// drop gives up a request that the server has not had. If the ledger fails here, nothing is lost that had an effect.
func (s *session) drop(c *call, why string) {
	switch {
	case c.number == 0:
		if s.show(c) == nil {
			_ = s.book.record(note(refusal, "%s", why))
		}
	case s.running[c.number] != nil:
		s.lose(c, why)
	default:
		s.book.abandon(c)
	}
	s.release(c)
	delete(s.requests, c.request)
}

// cancel passes a cancellation on even if it cannot be recorded, for it only stops things.
func (s *session) cancel(m message) {
	_ = s.book.record(said(clientSaid, m.line))
	r := s.requests[idOf(m.params["requestId"])]
	if r != nil && s.isWaiting(r.call) {
		s.drop(r.call, "the client cancelled the call while it waited")
		return
	}
	if r != nil {
		if r.unheeded = true; r.call != nil {
			s.lose(r.call, "the client cancelled the call while it was under way")
			r.call.arguments = rawjson.Value{} // the request is kept for a response that most servers never send
		}
	} else {
		for _, each := range resembling(m.params["requestId"]) {
			if like := s.requests[each]; like != nil && like.call != nil {
				like.call.calledOff = true
			}
		}
	}
	s.send(s.toServer, m.line)
}

// hangUp gives up the calls that wait, and takes nothing more from the client. It reports whether the server owes a response.
func (s *session) hangUp() (owed bool) {
	s.hungUp = true
	for _, c := range slices.Clone(s.waiting) {
		s.refuse(c, "the connection ended while it waited for a person")
	}
	for _, r := range s.requests {
		owed = owed || !r.unheeded
	}
	return owed
}

func (c *call) metaEvents() []event.Draft {
	if c.meta == nil {
		return nil
	}
	return []event.Draft{{Body: callMeta, Payload: c.meta}}
}
