package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
)

// A doubt can be settled while its caller is away: by a person, or by a driver that was superseded. The outcome is then
// undelivered, and a repeat of the call asks for it. Once it is delivered, an equal call is a new one. These events keep
// that in the log. They move no call, so they are custom events, which the rules of every version admit.
const (
	// settledLate follows the result that a superseded driver has recorded.
	settledLate = "docket.settled_late"
	// outcomeDelivered says that a driver has handed such an outcome to its caller.
	outcomeDelivered = "docket.outcome_delivered"
)

// aboutCall is the payload of both.
type aboutCall struct {
	Call uint64 `json:"call"`
}

func (tx *transaction) addAbout(name string, call uint64) error {
	return tx.add(event.Custom{Name: name}, fmt.Appendf(nil, `{"call":%d}`, call))
}

// checkUnreserved keeps callers, tools and planners from writing those events.
func checkUnreserved(body event.Body) error {
	if custom, _ := body.(event.Custom); custom.Name == settledLate || custom.Name == outcomeDelivered {
		return fmt.Errorf("only the engine records a %s event", custom.Name)
	}
	return nil
}

// undelivered is a write whose caller was last told that it is in doubt.
type undelivered struct {
	call        uint64
	happened    bool
	fingerprint event.Hash
}

// deliveries is a run's undelivered writes, oldest first.
type deliveries []undelivered

func (d deliveries) has(call uint64) bool {
	return slices.ContainsFunc(d, func(u undelivered) bool { return u.call == call })
}

// after returns the list once an event has come.
func (d deliveries) after(e indexedEvent) deliveries {
	switch body := e.Body.(type) {
	case event.Ruling:
		if body.Act == event.Happened || body.Act == event.NotHappened {
			return append(d, undelivered{body.Call, body.Act == event.Happened, e.fingerprint})
		}
	case event.ToolCall:
		// Version 1 recorded no deliveries, so there the next write has to stand for one.
		if e.writes && e.rules < 2 {
			return nil
		}
		return slices.DeleteFunc(d, func(u undelivered) bool { return !u.happened && u.fingerprint == body.Fingerprint })
	case event.Custom:
		var about aboutCall
		if checkUnreserved(body) == nil || json.Unmarshal(e.Payload.Bytes, &about) != nil {
			return d
		}
		if body.Name == settledLate {
			return append(d, undelivered{call: about.Call, happened: true})
		}
		return slices.DeleteFunc(d, func(u undelivered) bool { return u.call == about.Call })
	}
	return d
}

// deliver records that the caller is about to get a call's outcome, if that was undelivered.
func (r *Run) deliver(ctx context.Context, call uint64) error {
	if !r.journal.calls.undelivered.has(call) {
		return nil
	}
	err := r.transact(ctx, func(tx *transaction) error { return tx.addAbout(outcomeDelivered, call) })
	if err != nil && !errors.Is(err, event.ErrSealed) {
		return fmt.Errorf("call %d: %w: it is settled, and handing its outcome over could not be recorded: %w", call, ErrInDoubt, err)
	}
	return nil
}

// deliverAll is for a planner, whose history holds every outcome.
func (r *Run) deliverAll(ctx context.Context) error {
	for _, u := range slices.Clone(r.journal.calls.undelivered) {
		if err := r.deliver(ctx, u.call); err != nil {
			return err
		}
	}
	return nil
}
