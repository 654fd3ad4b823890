package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// gateTimeout bounds a gate of the user's own.
const gateTimeout = time.Minute

// CallOption says more about a proposal.
type CallOption func(*proposal)

type proposal struct {
	key        string
	confidence *float64
	hidden     bool

	action action.Action
	body   event.ToolCall
}

// WithKey names the call within its run. A repeat with that key, in any process, gets
// the first call's outcome and has no effect; another action gets [ErrKeyConflict].
// Give one to every write of code that may start again from its top.
func WithKey(key string) CallOption { return func(p *proposal) { p.key = key } }

// WithConfidence tells the gate how sure the planner is, from 0 to 1.
func WithConfidence(confidence float64) CallOption {
	return func(p *proposal) { p.confidence = &confidence }
}

func newProposal(tool string, arguments any, options []CallOption) (*proposal, error) {
	p := &proposal{}
	for _, option := range options {
		option(p)
	}
	var text []byte
	var err error
	switch arguments := arguments.(type) {
	case nil:
	case json.RawMessage:
		text = arguments
	case []byte:
		text = arguments
	case string:
		text = []byte(arguments)
	default:
		text, err = action.Marshal(arguments)
	}
	if err == nil && p.key != "" {
		err = event.CheckName(p.key)
	}
	if err == nil {
		p.action, err = action.New(p.key, tool, text)
	}
	if err != nil {
		return nil, fmt.Errorf("the call of %.128q: %w", tool, err)
	}
	if p.confidence != nil {
		if confidence, inRange := millionths(*p.confidence); inRange {
			p.body.Confidence = &confidence
		}
	}
	return p, nil
}

// Call proposes a tool call and, if it is allowed, makes it. The arguments are a JSON
// object: its text as a string or bytes, or any value that encoding/json can marshal.
//
// Without a result, the error is a [HaltError], an [EndedError], [ErrAwaitingApproval],
// [ErrInDoubt] or [ErrToolFailed], or says why the run cannot act now. It is always about this call.
// Test for ErrInDoubt first: it can come with any other, such as a context's or the tool's own.
//
// Repeating a call that is unfinished goes on with it, and proposes nothing new. While it
// is unfinished, other reads work, and other writes are not proposed and get a [BlockedError].
//
// If a review replaces the call with a revision or a fallback, the outcome is that of the replacement.
func (r *Run) Call(ctx context.Context, tool string, arguments any, options ...CallOption) (observation *Observation, err error) {
	p, err := newProposal(tool, arguments, options)
	if err != nil {
		return nil, err
	}
	err = r.claimed(ctx, func() (err error) {
		if err = r.catchUp(ctx); err == nil {
			observation, err = r.call(ctx, p)
		}
		if end, ok := errors.AsType[*EndedError](err); ok && len(end.InDoubt) > 0 {
			earlier, findErr := r.findEarlier(p)
			known := findErr == nil || errors.Is(findErr, ErrKeyConflict)
			end.unlisted = known && !slices.Contains(end.InDoubt, r.journal.calls.latest(earlier))
		}
		return err
	})
	return observation, err
}

// Continue goes on with the oldest unfinished call, exactly as it was proposed. If there is none, it returns the outcome
// of the latest write whose doubt was settled while its caller was away, once. If there is no such write either and the
// run is not paused, it returns nil and nil. After a Resume, a [Hidden] call gives [ErrHidden].
func (r *Run) Continue(ctx context.Context) (observation *Observation, err error) {
	err = r.act(ctx, func() (err error) {
		if open := openCalls(r.state()); len(open) > 0 {
			observation, err = r.advance(ctx, open[0].ID, nil)
		} else if settled := r.journal.calls.undelivered; len(settled) > 0 {
			observation, err = r.outcome(ctx, settled[len(settled)-1].call, nil)
		} else {
			err = checkUnpaused(r.state())
		}
		return err
	})
	return observation, err
}

func (r *Run) call(ctx context.Context, p *proposal) (*Observation, error) {
	if err := r.checkHideable(p); err != nil {
		return nil, err
	}
	// The key is read for each call, so that an erasure stops a driver that is already at work.
	fingerprintKey, err := r.journal.fingerprintKey()
	if err != nil {
		return nil, err
	}
	earlier, err := r.findEarlier(p)
	if err != nil {
		return nil, err
	}
	if earlier != 0 {
		if call, open := r.state().Calls[r.journal.calls.latest(earlier)]; open && p.hidden && call.Hidden == nil {
			return nil, withCause(unfinished(call), errors.New("it was proposed openly and its result would be recorded, so repeat it without Hidden"))
		}
		return r.advance(ctx, earlier, nil)
	}
	// A paused run takes the proposal too, so that the call is there to go on with once the pause is lifted.
	terms, _ := r.charter.Tool(p.action.Tool)
	if open := openCalls(r.state()); len(open) > 0 && (terms.Risk == event.Write || p.hidden) {
		return nil, blockedBy(open[0])
	}
	id, next, err := r.submit(ctx, p, fingerprintKey)
	if err != nil {
		return nil, err
	}
	return r.advance(ctx, id, next)
}

// submit records a proposal with its decision and, if it may run at once, its dispatch.
func (r *Run) submit(ctx context.Context, p *proposal, fingerprintKey []byte) (uint64, *attempt, error) {
	r.describe(p, fingerprintKey)
	for {
		var id uint64
		var next *attempt
		err := r.transactDecided(ctx, p, func(tx *transaction, decision event.Decision, reason string) (err error) {
			if p.hidden {
				id, err = r.proposeHidden(ctx, tx, p, decision, reason)
			} else {
				id, err = tx.propose(p, decision, reason)
			}
			if err == nil {
				next, err = r.prepare(tx, id, nil)
			}
			return err
		})
		if !errors.Is(err, errCountersMoved) {
			return id, next, err
		}
	}
}

// transactDecided is a transaction that is given the decision on a proposal. The gate may be slow, so it is asked
// before the run is locked. After errCountersMoved, which a ruling or another handle causes, it must be asked again.
func (r *Run) transactDecided(ctx context.Context, p *proposal, compose func(tx *transaction, decision event.Decision, reason string) error) error {
	counters := r.state().Counters(0)
	decision, reason := r.decide(ctx, p, counters)
	return r.transact(ctx, func(tx *transaction) error {
		if tx.state.Counters(0) != counters {
			return errCountersMoved
		}
		return compose(tx, decision, reason)
	})
}

func (r *Run) describe(p *proposal, fingerprintKey []byte) {
	terms, _ := r.charter.Tool(p.action.Tool)
	p.body.Tool, p.body.Fingerprint = terms.Name, p.action.Fingerprint(fingerprintKey)
}

var errCountersMoved = errors.New("the counters moved")

// findEarlier returns the call that p repeats, or 0.
func (r *Run) findEarlier(p *proposal) (uint64, error) {
	var candidates []uint64
	keyed, used := r.journal.calls.byKey[p.key]
	if !used && r.hiding != nil {
		keyed, used = r.journal.calls.byKey[r.hiding.recordedKey(p.key)]
	}
	if used {
		candidates = append(candidates, keyed)
	} else {
		for _, call := range openCalls(r.state()) {
			candidates = append(candidates, call.ID)
		}
		// Its caller was last told that it was in doubt, so a repeat asks how it ended.
		for _, settled := range r.journal.calls.undelivered {
			if settled.happened {
				candidates = append(candidates, settled.call)
			}
		}
	}
	for _, id := range candidates {
		// A caller repeats what it proposed, and not what a review put in its place.
		sameAction, sameKey, err := r.compare(p, r.journal.calls.origin(id))
		switch {
		case err != nil:
			return 0, err
		case sameAction && (p.key == "" || sameKey):
			return id, nil
		case p.key != "" && (sameKey || used):
			return 0, fmt.Errorf("call %d has the key %q: %w", id, p.key, ErrKeyConflict)
		}
	}
	return 0, nil
}

// compare does not mind whether p is hidden: a repeat that forgets so must not become a second effect.
func (r *Run) compare(p *proposal, call uint64) (sameAction, sameKey bool, err error) {
	proposed, err := r.journal.event(call)
	if err != nil {
		return false, false, err
	}
	recorded, err := actionOf(proposed, action.Read)
	if body, _ := proposed.Body.(event.ToolCall); err == nil && body.Hidden != nil {
		sameAction, err = r.repeatsHidden(call, *body.Hidden, p)
		return sameAction, r.hiding.recordedKey(p.key) == recorded.ID, err
	}
	return recorded.Same(p.action), p.key == recorded.ID, err
}

// decide puts a proposal to the allow-list, the scope, the tool's schema and the gate, in that order.
func (r *Run) decide(ctx context.Context, p *proposal, counters projections.Counters) (event.Decision, string) {
	if cause, reason := r.terms.ScreenNew(p.action, r.charter); cause != "" {
		return event.Decision{Outcome: event.Halt, Cause: cause}, reason
	}
	tool := r.tool(p.action.Tool)
	err := tool.arguments.Validate(p.action.Parsed)
	if err == nil && p.confidence != nil && p.body.Confidence == nil {
		err = fmt.Errorf("the confidence %v is not from 0 to 1", *p.confidence)
	}
	if err != nil {
		return event.Decision{Outcome: event.Halt, Cause: event.BadArguments}, err.Error()
	}
	if p.hidden && r.hiding.waivesRules && !r.charter.OwnGate {
		return event.Decision{Outcome: event.Allow}, ""
	}
	request := gate.Request{
		Tool: tool.Name, Arguments: slices.Clone(p.action.Arguments), Risk: tool.Risk, Capabilities: slices.Clone(tool.Capabilities),
		Confidence: action.Confidence(p.body), Counters: counters, Rules: r.state().Rules,
	}
	var answer gate.Decision
	if r.charter.OwnGate {
		answer, err = bounded(ctx, gateTimeout, func(ctx context.Context) (gate.Decision, error) { return r.gate.Decide(ctx, request) })
	} else {
		// A policy is bounded by cost and not by time, so that the verifier comes to the same answer.
		answer, err = r.gate.Decide(ctx, request)
	}
	return action.Decision(action.Answer(answer), err, r.charter)
}

// propose records a proposal and its decision.
func (tx *transaction) propose(p *proposal, decision event.Decision, reason string) (uint64, error) {
	id := tx.state.Events
	if err := tx.add(p.body, p.action.Payload); err != nil {
		return 0, err
	}
	return id, tx.decide(id, decision, reason)
}

// decide records a decision. A spent budget overrules the gate and ends the run.
func (tx *transaction) decide(id uint64, decision event.Decision, reason string) error {
	if spent := tx.state.Exhausted(tx.now()); spent != "" {
		if err := tx.add(event.Decision{Call: id, Outcome: event.Halt, Cause: spent}, fmt.Appendf(nil, "the %s budget is spent", spent)); err != nil {
			return err
		}
		return tx.seal(event.BudgetExhausted, spent, "")
	}
	if decision.Call = id; tx.state.RepeatsErred(tx.state.Calls[id]) {
		decision, reason = action.Repeating(decision, reason, tx.state.Governance.Charter)
	}
	return tx.add(decision, fmt.Appendf(nil, "%.4000s", reason))
}
