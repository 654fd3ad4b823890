package page

import (
	"encoding/json"
	"time"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/timeline"
)

// ruling is who approved, or otherwise ruled on, what and when.
type ruling struct {
	Run, Seq, Call uint64
	At             time.Time
	// Name is what the run's policy calls the holder of Key, if the policy is at hand.
	Name, Key string
	Act       event.Act
	Deed      string
	Subject   string
	Note      string
}

var deeds = map[event.Act]string{
	event.Approve: "Approved", event.Reject: "Rejected", event.Cancel: "Cancelled",
	event.Happened: "Confirmed as done", event.NotHappened: "Confirmed as not done",
}

// rulingsOf passes over an observed run, whose rulings nobody has checked the signatures of.
func rulingsOf(r audit.Run, names approverNames) (rulings []ruling) {
	if r.Mode != event.Governed {
		return nil
	}
	for _, e := range r.History {
		body, rules := e.Body.(event.Ruling)
		if !rules {
			continue
		}
		ruled := ruling{
			Run: r.ID, Seq: e.Seq, Call: body.Call, At: e.Time, Act: body.Act, Deed: deeds[body.Act], Subject: "the whole run",
			Key: body.Key.String(), Name: names.of(r.History[0])[string(body.Key)], Note: output.Clip(string(e.Payload.Bytes), dataBytes),
		}
		if body.Call != 0 && body.Call < e.Seq {
			_, call, _ := timeline.Words(r.History[body.Call], r.Mode)
			ruled.Subject = output.Clip(call, speechBytes)
		}
		rulings = append(rulings, ruled)
	}
	return rulings
}

// approverNames holds, for each policy that was met, its approvers' names by their keys.
type approverNames map[event.Hash]map[string]string

func (known approverNames) of(opening event.Event) map[string]string {
	body, _ := opening.Body.(event.RunOpened)
	var terms struct {
		Policy string `json:"policy"`
	}
	if body.Charter == nil || json.Unmarshal(opening.Heading().Details, &terms) != nil {
		return nil
	}
	digest := body.Charter.Policy
	if known[digest] == nil {
		policy, err := gate.ParseRecorded(terms.Policy)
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
