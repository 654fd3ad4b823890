package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/engine/internal/watch"
	"github.com/docket-ledger/docket/event"
)

// Record adds events that move no call, all or none: messages, model calls, custom events, source
// records, unparsed input, and activities, such as [event.Activity.Draft] makes.
//
// A model call's tokens count against the budget, and its model's name is kept only if it is one of [Config.Models].
// Going past the budget ends the run. Under a policy that intervenes, an activity can pause the run,
// or stop it. If the events end the run they are recorded all the same, and the error is an [EndedError].
func (r *Run) Record(ctx context.Context, drafts ...event.Draft) error {
	drafts, err := r.admissible(drafts)
	if err != nil {
		return err
	}
	// The tokens are gone, whatever has become of the context.
	if slices.ContainsFunc(drafts, func(d event.Draft) bool { _, spends := d.Body.(event.ModelCall); return spends }) {
		ctx = context.WithoutCancel(ctx)
	}
	return r.act(ctx, func() error { return r.record(ctx, drafts...) })
}

func (r *Run) record(ctx context.Context, drafts ...event.Draft) error {
	err := r.transact(ctx, func(tx *transaction) error { return tx.record(drafts) })
	return endedOr(r.state(), err)
}

// record adds the drafts, and ends the run if it is then past its budget of tokens.
func (tx *transaction) record(drafts []event.Draft) error {
	if err := tx.addAll(drafts); err != nil || tx.state.Tokens <= tx.state.Governance.Charter.Budgets.Tokens {
		return err
	}
	return tx.seal(event.BudgetExhausted, event.OverTokens, "")
}

// admissible returns a caller's drafts as they are to be recorded.
func (r *Run) admissible(drafts []event.Draft) ([]event.Draft, error) {
	if len(drafts) == 0 {
		return nil, fmt.Errorf("there is no event to record in run %d", r.ID())
	}
	drafts = slices.Clone(drafts)
	for i, draft := range drafts {
		if err := checkUnreserved(draft.Body); err != nil {
			return nil, err
		}
		switch body := draft.Body.(type) {
		case event.Message, event.Custom, event.SourceRecord, event.Unparsed:
		case event.ModelCall:
			if !slices.Contains(r.charter.Models, body.Model) {
				body.Model = ""
			}
			drafts[i].Body = clamped(body)
		default:
			if err := checkActivity(body, draft.Payload); err != nil {
				return nil, err
			}
		}
	}
	return drafts, nil
}

// clamped keeps a count that the format cannot hold from escaping the budget.
func clamped(call event.ModelCall) event.ModelCall {
	call.InputTokens, call.OutputTokens = min(call.InputTokens, event.MaxInteger), min(call.OutputTokens, event.MaxInteger)
	return call
}

func checkActivity(body event.Body, payload []byte) error {
	if denied, _ := body.(event.SandboxDenied); denied.Call != 0 {
		return errors.New("only a call's own tool can record a denial of that call")
	}
	if !event.IsActivity(body) {
		return fmt.Errorf("only messages, model calls, activities and custom events can be recorded, not a %T", body)
	}
	var e event.Event
	if e.Body, e.Payload.Bytes = body, payload; payload != nil {
		e.Payload.State = event.Present
	}
	return watch.CheckReadable(e)
}
