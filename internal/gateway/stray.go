package gateway

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// A server that prints to its standard output can do so before a response on the same line, after it, or in the middle of it.

const (
	// maxEmbedded bounds the places in a line at which an object is tried, each of which may cost a pass over the line.
	maxEmbedded = 16
	// strayGrace is how long a clean response can follow what looks like one, as it does if the server logs what it sends.
	strayGrace = time.Second
)

var (
	objectStart = regexp.MustCompile(`\{\s*"`)
	anyID       = regexp.MustCompile(`"id"` + scalarPattern + `[,}]`)
	outcomeKey  = regexp.MustCompile(`"(?:result|error)"\s*:`)
	versionKey  = regexp.MustCompile(`"jsonrpc"\s*:`)
	methodKey   = regexp.MustCompile(`"method"\s*:`)
)

// buriedResponses returns the ids of the responses, whole or in part, in a line that is not JSON.
// nameless says that there is a part of one whose id cannot be made out.
func buriedResponses(line []byte) (ids []rawjson.Value, nameless bool) {
	var whole guess
	var rest []byte
	for range maxEmbedded {
		at := objectStart.FindIndex(line)
		if at == nil {
			break
		}
		rest, line = append(rest, line[:at[0]]...), line[at[0]:]
		var text json.RawMessage
		_ = json.NewDecoder(bytes.NewReader(line)).Decode(&text) // a failure leaves no text, which does not parse
		value, err := rawjson.Parse(text)
		if err != nil {
			rest, line = append(rest, line[0]), line[1:]
			continue
		}
		if line = line[len(text):]; value.Get("jsonrpc").Exists() {
			whole.addMessage(value)
		}
	}
	rest = append(rest, line...)
	if !outcomeKey.Match(rest) && (!versionKey.Match(rest) || methodKey.Match(rest)) {
		return whole.responses, false
	}
	found := anyID.FindAllSubmatch(rest, maxGuessed)
	for _, match := range found {
		value, _ := rawjson.Parse(match[1]) // what is no value resembles no id
		whole.add(value, true)
	}
	return whole.responses, len(found) == 0
}

// suspectLoss puts in doubt the writes whose response may be in a line that is not JSON.
func (s *session) suspectLoss(line []byte, why string) {
	why = "its response may be lost in stray output: " + why
	ids, nameless := buriedResponses(line)
	for _, value := range ids {
		for _, each := range resembling(value) {
			if r := s.requests[each]; s.isOwed(r) {
				s.doubt(r, why)
				s.failLater(each, r, why)
			}
		}
	}
	if nameless {
		for _, each := range slices.Sorted(maps.Keys(s.requests)) {
			if r := s.requests[each]; s.isOwed(r) {
				s.doubt(r, why)
			}
		}
	}
}

func (s *session) doubt(r *request, why string) {
	if c := s.callOf(r); c != nil && s.book.writes(c) {
		s.lose(c, why)
	}
}

// failLater keeps the client from waiting for good.
func (s *session) failLater(to id, r *request, why string) {
	if r.suspected {
		return
	}
	r.suspected = true
	time.AfterFunc(strayGrace, func() {
		s.step(func() {
			if s.requests[to] == r && s.isOwed(r) {
				r.muddled = true
				s.fail(to, why)
			}
		})
	})
}
