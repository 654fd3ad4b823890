package page

import (
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/internal/timeline"
)

// request is what people were asked about, as they saw it, with each answer.
type request struct {
	Run, Call uint64
	// Subject is set in place of Tool, Arguments and Scope where it is no call.
	Subject                string
	Tool, Arguments, Scope string
	Reason, Status         string
	Rulings                []ruling
}

type ruling struct {
	*audit.Ruling
	// Breaches are those at its event.
	Breaches []string
}

var deeds = map[event.Act]struct{ done, noun string }{
	event.Approve: {"Approved", "An approval"}, event.Reject: {"Rejected", "A rejection"}, event.Cancel: {"Cancelled", "A cancellation"},
	event.Happened: {"Confirmed as done", "A confirmation"}, event.NotHappened: {"Confirmed as not done", "A confirmation"},
	"": {"", "A ruling"},
}

// Deed says what the person did, and never "Approved" of what did not count.
func (r ruling) Deed() string {
	var share string
	if r.Needed > 1 {
		share = fmt.Sprintf(", one of %d needed,", r.Needed)
	}
	switch {
	case r.Pending:
		return deeds[r.Act].noun + share + " that has not counted yet"
	case !r.Counted:
		return deeds[r.Act].noun + share + " that did not count"
	case r.Needed > 1:
		return fmt.Sprintf("Approved, as one of %d", r.Needed)
	}
	return deeds[r.Act].done
}

// Class is the colour of the deed.
func (r ruling) Class() string {
	if !r.Counted {
		return "void"
	}
	return string(r.Act)
}

// requestsOf shows each request once, however many rulings it has.
func requestsOf(r *run) (requests []*request) {
	byCall := map[uint64]*request{}
	for _, ruled := range r.Calls.Rulings {
		call := ruled.Call
		if call >= ruled.Seq {
			call = ruled.Seq // a refused ruling can name anything
		}
		if byCall[call] == nil {
			byCall[call] = newRequest(r, call)
			requests = append(requests, byCall[call])
		}
		byCall[call].Rulings = append(byCall[call].Rulings, ruling{ruled, r.breaches[ruled.Seq]})
	}
	return requests
}

func newRequest(r *run, seq uint64) *request {
	asked, e := &request{Run: r.ID, Call: seq}, r.History[seq]
	switch e.Body.(type) {
	case event.RunOpened:
		asked.Subject = "The whole run"
	case event.Intervention, event.RunRestored:
		_, why, _ := timeline.Words(e, r.Mode)
		asked.Subject = "The run's pause: " + why
	case event.ToolCall:
		tool, arguments := timeline.Action(e)
		if isAmbiguous(e.Payload.Bytes) {
			arguments = string(e.Payload.Bytes)
		}
		terms, _ := rawjson.Parse(r.History[0].Heading().Details)
		asked.Tool, asked.Arguments, asked.Scope = tool, Indented([]byte(arguments)), string(terms.Get("scope").Bytes())
		call := r.Calls.Of(e)
		asked.Reason, asked.Status = call.Reason, string(call.Status)
	default:
		asked.Subject = "Nothing that was asked of a person"
	}
	return asked
}

// isAmbiguous reports whether a call's payload has a member twice, or one that another reader could take for its
// tool or arguments. A signature covers the whole payload, so the page must not choose one reading.
func isAmbiguous(payload []byte) bool {
	action, _ := rawjson.Parse(payload)
	unseen := map[string]bool{"id": true, "tool": true, "arguments": true}
	for name := range action.Members() {
		if !unseen[name.Text()] {
			return true
		}
		delete(unseen, name.Text())
	}
	return false
}
