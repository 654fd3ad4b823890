package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/projections"
)

// Ruling is a person's answer, or what was handed in as one, and whether it counted.
type Ruling struct {
	Seq uint64
	// Call is the event that asked for it: a call or a pause. It is 0 for a cancellation.
	Call uint64
	At   time.Time
	// Act and Key are empty if the ruling was refused and its payload is not at hand.
	Act event.Act
	Key string
	// Name is what the run's policy calls the holder of Key, if the policy is at hand.
	Name string
	// Signed says that the rules find it valid, and so that the holder of Key signed it.
	Signed bool
	// Needed is how many approvals its call took.
	Needed uint64
	// Counted says that it decided something. An approval counts only once a dispatch rests on it.
	Counted bool
	// Pending says that it could still count after the record ends.
	Pending bool
	// Standing says in words what came of it, where Act and Counted do not.
	Standing string
	Note     string

	expires time.Time
}

// Signer returns the name or else the key of whoever is proved to have signed, or nothing.
func (r *Ruling) Signer() string {
	if !r.Signed {
		return ""
	}
	return cmp.Or(r.Name, r.Key)
}

var refusals = map[event.Cause]string{
	event.Forged:      "its signature does not answer this request",
	event.Stale:       "nothing was waiting for it",
	event.Expired:     "it had expired",
	event.NotApprover: "the key is not an approver's",
	event.OwnRequest:  "the run acts on behalf of that key's holder",
	event.Repeated:    "that key had already approved",
}

// prior is what followRulings needs to know of the state before an event.
type prior struct {
	call projections.Call
	// pause is the event that has the run paused, or 0.
	pause uint64
	// refused is the ruling that a refusal holds, if it can be read, and valid says that the rules would have taken it.
	refused event.Ruling
	valid   bool
}

func (f *follower) before(e event.Event) prior {
	p := prior{call: f.state.Calls[callOf(e)]}
	if f.state.IsPaused() {
		p.pause = f.state.Governance.Pause.ID
	}
	var claimed event.Ruling
	if _, refuses := e.Body.(event.RulingRefused); refuses && json.Unmarshal(e.Payload.Bytes, &claimed) == nil && event.CheckBody(claimed) == nil {
		p.refused, p.valid = claimed, f.state.Admits(claimed, e)
	}
	return p
}

func (f *follower) followRulings(e event.Event, before prior, admitted bool) {
	call := f.Of(e)
	switch body := e.Body.(type) {
	case event.Ruling:
		ruling := f.note(e, body)
		ruling.Note, ruling.Signed = string(e.Payload.Bytes), admitted
		switch {
		case !admitted:
			ruling.Standing = "The rules refuse it."
		case body.Act == event.Approve && body.Call == before.pause:
			ruling.Counted, ruling.Standing = true, "It let the run go on."
		case body.Act == event.Approve && call != nil:
			call.dropExpired(e.Time)
			ruling.Needed, call.waiting = call.needed, append(call.waiting, ruling)
		case body.Act == event.Reject && call != nil:
			ruling.Counted, call.rejection = true, ruling
			call.drop(e.Time, fmt.Sprintf("It was overruled by the rejection at event %d.", e.Seq))
		default:
			ruling.Counted = body.Act != event.Approve
		}
	case event.RulingRefused:
		ruling := f.note(e, before.refused)
		if ruling.Signed = before.valid; before.valid {
			ruling.Standing = "It was valid, and the operator refused it."
		} else {
			ruling.Call = body.Call
			ruling.Standing = "The operator refused it, and says that " + cmp.Or(refusals[body.Cause], string(body.Cause)) + "."
		}
	case event.ApprovalExpired:
		if call != nil && admitted {
			call.drop(e.Time, "It lapsed when another approval of the call expired.")
		}
	case event.Dispatch:
		if call != nil {
			call.dispatch(e, before.call)
		}
	}
}

func (f *follower) note(e event.Event, body event.Ruling) *Ruling {
	ruling := &Ruling{Seq: e.Seq, Call: body.Call, At: e.Time, Act: body.Act, expires: time.UnixMicro(body.Expires).UTC()}
	if len(body.Key) > 0 {
		ruling.Key, ruling.Name = body.Key.String(), f.names[string(body.Key)]
	}
	f.Rulings = append(f.Rulings, ruling)
	return ruling
}

func (c *Call) dispatch(e event.Event, before projections.Call) {
	if c.rejection != nil {
		c.rejection.Counted, c.rejection.Standing = false, fmt.Sprintf("The call was dispatched all the same, at event %d.", e.Seq)
	}
	for _, approval := range c.waiting {
		if approval.expires.Before(e.Time) {
			approval.Standing = fmt.Sprintf("%s The call was dispatched later, at event %d.", approval.expiry(), e.Seq)
		} else if approval.Counted = before.Approved(e.Time); approval.Counted {
			approval.Standing = fmt.Sprintf("The call was dispatched on it, at event %d.", e.Seq)
			if !slices.Contains(c.Approvers, approval.Signer()) {
				c.Approvers = append(c.Approvers, approval.Signer())
			}
		} else {
			approval.Standing = fmt.Sprintf("The call was dispatched at event %d without the others that it needed.", e.Seq)
		}
	}
	c.waiting = nil
}

// neverDispatched settles the approvals that the record ends on.
func (c *Call) neverDispatched(last time.Time, isOpen bool) {
	c.dropExpired(last)
	standing := "The call was never dispatched."
	if isOpen {
		standing = "The call had not been dispatched by this checkpoint."
	}
	for _, approval := range c.waiting {
		approval.Pending = isOpen
	}
	if given := uint64(len(c.waiting)); given < c.needed {
		standing += fmt.Sprintf(" It had %d of the %d approvals that it needed.", given, c.needed)
	}
	c.drop(last, standing)
}

// drop says of the waiting approvals why they will not count. An earlier expiry is the better reason.
func (c *Call) drop(at time.Time, standing string) {
	c.dropExpired(at)
	for _, approval := range c.waiting {
		approval.Standing = standing
	}
	c.waiting = nil
}

func (c *Call) dropExpired(at time.Time) {
	c.waiting = slices.DeleteFunc(c.waiting, func(approval *Ruling) bool {
		if !approval.expires.Before(at) {
			return false
		}
		approval.Standing = approval.expiry()
		return true
	})
}

func (r *Ruling) expiry() string {
	return "It expired unused at " + r.expires.Format(time.DateTime) + " UTC."
}

// approverNames holds, for each policy that was met, its approvers' names by their keys.
type approverNames map[event.Hash]map[string]string

func (known approverNames) of(opening event.Event) map[string]string {
	body, _ := opening.Body.(event.RunOpened)
	if body.Charter == nil {
		return nil
	}
	digest := body.Charter.Policy
	if known[digest] == nil {
		terms, _ := rawjson.Parse(opening.Heading().Details)
		policy, err := gate.ParseRecorded(terms.Get("policy").Text())
		if err != nil || policy.Digest() != digest {
			return nil
		}
		known[digest] = map[string]string{}
		for _, approver := range policy.Approvers() {
			known[digest][string(approver.Key)] = approver.Name
		}
	}
	return known[digest]
}
