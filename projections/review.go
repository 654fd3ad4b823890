package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
)

// Review is how far the review of a call has come.
type Review struct {
	// Name is that of the charter's review which the decision demands.
	Name string `json:"name,omitempty"`
	// Rounds counts the finished rounds of a debate, those on earlier versions of an answer included.
	Rounds uint64 `json:"rounds,omitempty"`
	// Last is the latest move in the debate on this call.
	Last event.Move `json:"last,omitempty"`
	// Asked are the voters who have not answered the last poll, which Driver made at the time Polled.
	Asked  []string     `json:"asked,omitempty"`
	Polled time.Time    `json:"polled,omitzero"`
	Driver uint64       `json:"driver,omitempty"`
	Votes  []event.Vote `json:"votes,omitempty"`
}

// Due returns whom the next poll on a call under review asks, and whether for an
// argument or for votes. It returns nobody once the votes have been asked for.
func (r *Run) Due(call Call) (voters []string, argues bool) {
	terms, _ := r.governed().Charter.Review(call.Review.Name)
	switch review := call.Review; {
	case review.Last == event.Challenge:
		return terms.Voters[1:], true
	case review.Last != event.Concede && review.Rounds < terms.Rounds:
		return terms.Voters[:1], true
	case len(review.Votes) > 0:
		return nil, false
	}
	return terms.Voters, false
}

// Spoilage returns why no answer to the last poll on a call can count at that time, or "".
func (r *Run) Spoilage(call Call, at time.Time) event.Spoilage {
	terms, _ := r.governed().Charter.Review(call.Review.Name)
	waited := at.UnixMicro() - call.Review.Polled.UnixMicro()
	switch {
	case call.Review.Driver != r.governed().Driver:
		return event.Lost
	case waited > 0 && uint64(waited) > terms.TimeoutMicros:
		return event.Late
	}
	return ""
}

func (r *Run) underReview(id uint64, doing string) (Call, event.ReviewTerms, error) {
	call, err := r.callAt(id, doing, InReview)
	terms, _ := r.Governance.Charter.Review(call.Review.Name)
	return call, terms, err
}

func (r *Run) poll(e event.Event, body event.Poll) error {
	call, _, err := r.underReview(body.Call, "a poll on")
	if err != nil {
		return err
	}
	due, _ := r.Due(call)
	if len(call.Review.Asked) > 0 || len(due) == 0 {
		return violation("a poll on call %d, whose voters have been asked already or that has none", call.ID)
	}
	if err := cmp.Or(r.checkUnpaused("a poll"), r.mayAct()); err != nil {
		return err
	}
	call.Review.Asked, call.Review.Polled, call.Review.Driver = due, e.Time, r.Governance.Driver
	r.Calls[call.ID] = call
	return nil
}

// answered returns the call without that voter among those who owe an answer.
func (r *Run) answered(e event.Event, id uint64, voter string, spoiled event.Spoilage) (Call, error) {
	call, _, err := r.underReview(id, "a vote or an argument on")
	if err != nil {
		return Call{}, err
	}
	_, argues := r.Due(call)
	_, isArgument := e.Body.(event.Argument)
	i := slices.Index(call.Review.Asked, voter)
	if i < 0 || argues != isArgument {
		return Call{}, violation("the %s of %s on call %d was not asked for, or is a second one", e.Body.Type(), voter, id)
	}
	if spoilage := r.Spoilage(call, e.Time); spoilage != "" && spoiled == "" {
		return Call{}, violation("the %s of %s on call %d is counted, though it is %s", e.Body.Type(), voter, id, spoilage)
	}
	call.Review.Asked = slices.Concat(call.Review.Asked[:i], call.Review.Asked[i+1:])
	return call, nil
}

func (r *Run) vote(e event.Event, body event.Vote) error {
	call, err := r.answered(e, body.Call, body.Voter, body.Spoiled)
	if err != nil {
		return err
	}
	call.Review.Votes = slices.Concat(call.Review.Votes, []event.Vote{body})
	r.Calls[call.ID] = call
	return nil
}

func (r *Run) argue(e event.Event, body event.Argument) error {
	call, err := r.answered(e, body.Call, body.Voter, body.Spoiled)
	if err != nil {
		return err
	}
	defends := body.Move == event.Rebut || body.Move == event.Revise
	switch {
	case defends != (call.Review.Last == event.Challenge):
		return violation("%s makes the other side's move, %s, on call %d", body.Voter, body.Move, call.ID)
	case body.Move == event.Revise && (!r.Governance.Charter.IsAnswer(call.Tool) || e.Payload.State == event.Absent):
		return violation("a revision of call %d, which is not an answer, or without a text", call.ID)
	case body.Move == event.Revise:
		call.Stage = Revising
	}
	if call.Review.Last = body.Move; defends {
		call.Review.Rounds++
	}
	r.Calls[call.ID] = call
	return nil
}

// inherit gives a proposal what it takes over from the call that it replaces, so that neither a debate nor a fallback starts again.
func (r *Run) inherit(call Call, replaces uint64) (Call, error) {
	old, err := r.callAt(replaces, "a replacement of", Revising, FallingBack)
	if err != nil {
		return Call{}, err
	}
	if old.Stage == FallingBack {
		call.FellBack = true
		return call, nil
	}
	if call.Tool != old.Tool {
		return Call{}, violation("the revision of call %d is not an answer", old.ID)
	}
	call.FellBack, call.Review.Rounds = old.FellBack, old.Review.Rounds
	return call, nil
}
