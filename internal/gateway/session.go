package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/docket-ledger/docket/event"
)

// The events that show the connection. The payload of the first two is a line as it came.
var (
	clientSaid = event.Custom{Name: "mcp.client"}
	serverSaid = event.Custom{Name: "mcp.server"}
	// refusal and misread say in words what was wrong with the line before them, which was kept back or passed on.
	refusal = event.Custom{Name: "mcp.refused"}
	misread = event.Custom{Name: "mcp.ambiguous"}
	// callMeta is a call's _meta.
	callMeta = event.Custom{Name: "mcp.meta"}
)

var errTooLong = errors.New("it is past the payload limit of 64 MiB")

// session is the state of one connection. All but its methods step, fromClient and fromServer need mu.
type session struct {
	book book
	// governs says that there is a policy. Without one, nothing that can be recorded is kept back.
	governs bool
	// witness is nil unless the server's processes are observed.
	witness            *witness
	notify             func(string)
	toClient, toServer *outlet
	// wake tells the goroutine that attends to waiting calls that there is one.
	wake chan struct{}

	mu sync.Mutex
	// written holds the outlets that the present step has put lines in.
	written []*outlet
	// requests are the client's that have no response yet. The server's own have ids of their own, and need no pairing.
	requests map[id]*request
	// waiting holds the calls that wait for a person, oldest first.
	waiting []*call
	// running holds the calls that the server was given, until their outcome is recorded.
	running map[uint64]*call
	// interrupted are those among them that the server wants more input for, and tasks those that it works on as tasks.
	interrupted map[retry][]*call
	tasks       map[string]*call
	// unrecorded is why an outcome is missing from the run, which therefore takes no more calls.
	unrecorded error
	// hungUp says that the client has gone, and closed that the server has too.
	hungUp, closed bool
}

type request struct {
	method string
	// call is set for tools/call, and task for a request about a task.
	call *call
	task string
	// unheeded says that the client no longer waits for it. Its id stays in use, since a response may yet come.
	unheeded bool
	// muddled says that an ambiguous line may have answered it, so that no later response is taken for its result.
	muddled bool
	// suspected says that stray output may have, so that the client gets an error unless a response comes soon.
	suspected bool
}

// isOwed reports whether the server has a request, and the client waits for its response.
func (s *session) isOwed(r *request) bool { return r != nil && !r.unheeded && !s.isWaiting(r.call) }

// callOf returns the call that a request makes or asks about, if any.
func (s *session) callOf(r *request) *call { return cmp.Or(r.call, s.tasks[r.task]) }

// step runs one change of state, and then writes the lines that it has put out.
func (s *session) step(change func()) {
	s.mu.Lock()
	if !s.closed {
		change()
	}
	written := s.written
	s.written = nil
	s.mu.Unlock()
	for _, o := range written {
		o.flush()
	}
}

func (s *session) send(o *outlet, line []byte) {
	if o.put(line); !slices.Contains(s.written, o) {
		s.written = append(s.written, o)
	}
}

func said(who event.Body, line []byte) event.Draft {
	return event.Draft{Body: who, Payload: withoutEnd(line)}
}

func note(kind event.Custom, format string, args ...any) event.Draft {
	return event.Draft{Body: kind, Payload: fmt.Appendf(nil, format, args...)}
}

func read(line []byte, whole bool) (message, error) {
	if !whole {
		return message{}, errTooLong
	}
	return classify(line)
}

func isBlank(line []byte) bool { return len(bytes.Trim(line, " \t\r\n")) == 0 }

func (s *session) fromClient(line []byte, whole bool) {
	m, err := read(line, whole)
	if err == nil && s.governs {
		err = checkThroughout(line)
	}
	if err == nil && m.method == methodCall {
		s.witness.awaitStartUp()
	}
	s.step(func() {
		switch {
		case s.hungUp:
		case isBlank(line):
			s.send(s.toServer, line)
		case err != nil:
			s.ambiguousFromClient(line, err)
		case m.isRequest() && s.requests[m.id] != nil:
			s.ambiguousFromClient(line, fmt.Errorf("its id %.80s is that of a request that has no response yet", m.id.json()))
		case m.method == methodCall:
			s.receiveCall(m)
		case m.method == methodCancel && !m.isRequest():
			s.cancel(m)
		case s.taskOf(m) != nil:
			s.askAboutTask(m, s.taskOf(m))
		default:
			s.relayToServer(m)
		}
	})
}

func (s *session) fromServer(line []byte, whole bool) {
	m, err := read(line, whole)
	if err == nil && m.isResponse() {
		s.witness.endStartUp()
	}
	s.step(func() {
		switch {
		case isBlank(line):
			s.send(s.toClient, line)
		case err != nil:
			s.ambiguousFromServer(line, err)
		case m.isResponse() && m.id != "":
			s.receiveResponse(m)
		case isTaskNotification(m) && s.taskOf(m) != nil:
			s.deliver(m, s.taskOf(m), taskNews(m.rawParams))
		default:
			s.relayToClient(m)
		}
	})
}

func (s *session) relayToServer(m message) (passed bool) {
	switch err := s.book.record(said(clientSaid, m.line)); {
	case err == nil:
		if m.isRequest() {
			s.requests[m.id] = &request{method: m.method, task: m.params["taskId"].Text()}
			s.witness.expectAnswer()
		}
		s.send(s.toServer, m.line)
		return true
	case m.isRequest() && m.method == "ping":
		// A client that gives the connection up would not get to show why its calls fail.
		s.send(s.toClient, lineOf(fields{"id": m.id.json(), "result": fields{}}))
	default:
		s.withhold(m, "the message was not passed on: "+explain(err))
	}
	return false
}

func (s *session) relayToClient(m message) {
	if err := s.book.record(said(serverSaid, m.line)); err != nil {
		s.withholdFromClient(m, "the server's message was not passed on: "+explain(err))
		return
	}
	s.send(s.toClient, m.line)
}

func (s *session) withhold(m message, why string) {
	if s.notify(why); m.isRequest() {
		s.send(s.toClient, errorLine(m.id, internalError, why))
	}
}

func (s *session) withholdFromClient(m message, why string) {
	if s.notify(why); m.isResponse() && m.id != "" {
		s.send(s.toClient, errorLine(m.id, internalError, why))
	}
}
