package gateway

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// recordAmbiguous records a line that readers could differ on. It returns why that is kept back, or "" if it is to be passed on.
func (s *session) recordAmbiguous(sender string, line []byte, fault error) (why string) {
	kind, fate := misread, "passed on"
	if s.governs || errors.Is(fault, errTooLong) {
		kind, fate = refusal, "refused"
	}
	why = fmt.Sprintf("a line from the %s was %s: %v", sender, fate, fault)
	if err := s.book.record(said(event.Unparsed{}, line), note(kind, "%s", why)); err != nil {
		kind, why = refusal, fmt.Sprintf("a line from the %s was refused: %v; and %s", sender, fault, explain(err))
	}
	if s.notify(why); kind == misread {
		return ""
	}
	return why
}

func (s *session) ambiguousFromClient(line []byte, fault error) {
	why, seems := s.recordAmbiguous("client", line, fault), guessAt(line)
	if why == "" {
		s.muddle(seems.requests)
		for _, value := range seems.requests {
			if each := idOf(value); each != "" && s.requests[each] == nil {
				s.requests[each] = &request{unheeded: true, muddled: true}
			}
		}
		s.send(s.toServer, line)
		return
	}
	answered := map[id]bool{"": true}
	for _, value := range seems.requests {
		// An error under an id that is in use would pass for the outcome of the earlier request.
		if each := idOf(value); !answered[each] && s.requests[each] == nil {
			answered[each] = true
			s.send(s.toClient, errorLine(each, invalidRequest, why))
		}
	}
	if len(answered) == 1 && !seems.silent {
		s.send(s.toClient, errorLine("", invalidRequest, why))
	}
}

func (s *session) ambiguousFromServer(line []byte, fault error) {
	why, seems := s.recordAmbiguous("server", line, fault), guessAt(line)
	if why == "" {
		s.muddle(seems.responses)
		s.send(s.toClient, line)
		return
	}
	// No other response is to be expected, and the client must not wait for one.
	for _, value := range seems.responses {
		for _, each := range resembling(value) {
			if r := s.requests[each]; s.isOwed(r) {
				r.muddled = true
				s.fail(each, why)
			}
		}
	}
	if s.governs && !json.Valid(line) {
		s.suspectLoss(line, why)
	}
}

// unsolicited handles a response to nothing that the server was asked, such as a second one.
func (s *session) unsolicited(m message) {
	fault := fmt.Errorf("it answers the id %.80s, under which the server has no request", m.id.json())
	if s.recordAmbiguous("server", m.line, fault) == "" {
		s.muddle(guessAt(m.line).responses)
		s.send(s.toClient, m.line)
	}
}

func (s *session) muddle(ids []rawjson.Value) {
	for _, value := range ids {
		for _, each := range resembling(value) {
			if r := s.requests[each]; r != nil {
				r.muddled, r.unheeded = true, true
			}
		}
	}
}

// fail answers a request that the server has, and whose outcome is not to be learnt.
func (s *session) fail(to id, why string) {
	r := s.requests[to]
	if c := s.callOf(r); c != nil {
		s.lose(c, why)
	}
	if r.unheeded = true; r.call == nil {
		s.send(s.toClient, errorLine(to, internalError, why))
		return
	}
	s.send(s.toClient, r.call.failureLine(why+". The call may or may not have had its effect"))
}
