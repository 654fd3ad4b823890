package gateway

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/projections"
)

// news is what a message of the server says of a call. The zero value says that the call goes on.
type news struct {
	// outcome is set if the call is over, and result is then what it returned, or else why there is nothing.
	outcome projections.AttemptOutcome
	result  []byte
	// needsInput says that the client is to repeat the call with state, and task that it is to ask after that task.
	needsInput bool
	state      rawjson.Value
	task       rawjson.Value
	// fault says that readers could differ on all that.
	fault error
}

func unknown(why string) news { return news{outcome: projections.AttemptUnknown, result: []byte(why)} }

func erred(answer rawjson.Value) news {
	return news{outcome: projections.AttemptErred, result: answer.Bytes()}
}

func (n news) isUnknown() bool { return n.outcome == projections.AttemptUnknown }

func resultOf(result rawjson.Value) (object, error) {
	members, err := objectOf(result, "isError", "resultType", "content", "structuredContent", "requestState", "task", "taskId", "status", "result", "error")
	if err != nil {
		return nil, fmt.Errorf("its result: %w", err)
	}
	return members, nil
}

// callNews reads the response to a call's request. JSON-RPC's own codes do not show that the tool did not run: a
// tool can pass on an error that it got, and the official TypeScript SDK calls a bad result "invalid params".
func callNews(c *call, m message) news {
	switch {
	case !m.failure.Exists():
		return resultNews(m.result)
	case c.rounds == 0 && asksForRepeat(m.failure):
		return news{outcome: projections.AttemptFailed, result: m.failure.Bytes()}
	}
	return erred(m.failure)
}

// asksForRepeat knows the errors by which MCP says that a request was not taken up, and is to be sent again.
// Older servers use those codes as they like, so their data must fit too.
func asksForRepeat(failure rawjson.Value) bool {
	code, data := string(failure.Get("code").Bytes()), failure.Get("data")
	return code == urlElicitationRequired && data.Get("elicitations").IsArray() ||
		code == unsupportedProtocolVersion && data.Get("supported").IsArray()
}

func resultNews(result rawjson.Value) news {
	members, err := resultOf(result)
	if err != nil {
		return news{fault: err}
	}
	kind, failed := members["resultType"], members["isError"]
	switch {
	case failed.Exists() && !failed.IsTrue() && string(failed.Bytes()) != "false":
		return news{fault: errors.New("its isError is neither true nor false")}
	case kind.Text() == "input_required":
		return news{needsInput: true, state: members["requestState"]}
	case kind.Text() == "task" && members["taskId"].Text() != "":
		return news{task: result}
	case !kind.Exists() && !members.has("content") && members["task"].Get("taskId").Text() != "":
		return news{task: members["task"]}
	case kind.Exists() && kind.Text() != "complete":
		return unknown(fmt.Sprintf("the result is of the type %.80s, which the gateway does not know", kind.Bytes()))
	case failed.IsTrue():
		return erred(result)
	}
	return news{outcome: projections.AttemptSucceeded, result: result.Bytes()}
}

func (s *session) receiveResponse(m message) {
	r := s.requests[m.id]
	if r == nil || s.isWaiting(r.call) || r.muddled && s.governs {
		s.unsolicited(m)
		return
	}
	switch {
	case r.muddled:
		s.relayToClient(m)
	case r.call != nil:
		s.deliver(m, r.call, callNews(r.call, m))
	case s.tasks[r.task] != nil:
		s.deliver(m, s.tasks[r.task], taskResponseNews(r.method, m))
	case r.method == "tasks/list":
		s.relayToClient(m)
		for task := range m.result.Get("tasks").Elements() {
			s.noteTask(task)
		}
	default:
		s.relayToClient(m)
	}
	delete(s.requests, m.id)
}

// believed returns what is left of news once the call's past is taken into account.
func (s *session) believed(c *call, n news) news {
	switch {
	case n.outcome == "", n.outcome == projections.AttemptSucceeded && (!c.lost || s.book.inDoubt(c)):
	case c.lost:
		// An error after a cancellation does not say that nothing was done.
		return news{}
	case s.governs && c.calledOff && !n.isUnknown():
		return unknown("it failed after a cancellation, which may have cut it short")
	}
	return n
}

// deliver records what a message says of a call, and only then lets the client see it.
func (s *session) deliver(m message, c *call, n news) {
	task := n.task.Get("taskId").Text()
	if other := s.tasks[task]; other != nil && other != c && !other.lost {
		n = news{fault: fmt.Errorf("its task %.80q is another call's", task)}
	}
	switch n = s.believed(c, n); {
	case n.fault != nil:
		s.ambiguousFromServer(m.line, n.fault)
		return
	case n.isUnknown():
		s.relayToClient(m)
		s.lose(c, string(n.result))
		return
	case n.outcome != "":
		var beside []event.Draft
		if m.surplus {
			beside = append(beside, said(serverSaid, m.line))
		}
		if err := s.finish(c, n.outcome, n.result, beside...); err != nil {
			s.withholdResult(m, c, err)
		} else {
			s.send(s.toClient, m.line)
		}
		return
	case n.needsInput && !c.lost:
		key := c.retry(n.state)
		s.interrupted[key] = append(s.interrupted[key], c)
	case task != "" && (!c.lost || s.book.inDoubt(c)):
		s.tasks[task] = c
		s.relayToClient(m)
		s.noteTask(n.task)
		return
	}
	s.relayToClient(m)
}

func (s *session) withholdResult(m message, c *call, err error) {
	why := fmt.Sprintf("the call of %.128q ran, and may have had its effect, but its result is withheld: %s", c.tool, explain(err))
	if r := s.requests[m.id]; m.isResponse() && r.call == c {
		s.notify(why)
		s.send(s.toClient, c.failureLine(why))
		return
	}
	s.withholdFromClient(m, why)
}

func (s *session) finish(c *call, outcome projections.AttemptOutcome, result []byte, beside ...event.Draft) error {
	// The call's actions go before its result, which ends its intents. If they are lost, the end of the connection records that.
	_ = s.witness.flush()
	s.witness.retract(c)
	err := s.book.settle(c, outcome, result, beside...)
	if err != nil {
		s.unrecorded = fmt.Errorf("the outcome of call %d is not on record: %w", c.number, err)
	}
	delete(s.running, c.number)
	// The success of its task can still settle a doubt.
	if !s.book.inDoubt(c) {
		maps.DeleteFunc(s.tasks, func(_ string, other *call) bool { return other == c })
	}
	return err
}

// lose records that a call got no answer, which puts a write in doubt. An observed run shows that by having no result.
func (s *session) lose(c *call, why string) {
	if !s.governs || s.running[c.number] == nil {
		return
	}
	c.lost = true
	if s.finish(c, projections.AttemptUnknown, []byte(why)) == nil && s.book.inDoubt(c) {
		s.notify(fmt.Sprintf("call %d of %.128q may or may not have had its effect: %s", c.number, c.tool, why))
	}
}

// close answers all that is left once the server has gone.
func (s *session) close(why string) {
	s.hangUp()
	for _, each := range slices.Sorted(maps.Keys(s.requests)) {
		if !s.requests[each].unheeded {
			s.fail(each, why)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(s.running)) {
		s.lose(s.running[number], why)
	}
	s.closed = true
}
