package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/engine/internal/watch"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// journal is one reader's and writer's view of a governed run. It changes only by durable events.
type journal struct {
	ledger *ledger.Ledger
	id     uint64
	// state is replaced and never changed, so anyone may keep what it loads.
	state atomic.Pointer[projections.Run]
	calls callIndex
	// watch is nil if no finding binds the run.
	watch  *watch.Watch
	recent recent
}

func openJournal(l *ledger.Ledger, run uint64) (*journal, error) {
	j := &journal{ledger: l, id: run, calls: newCallIndex()}
	j.state.Store(&projections.Run{})
	if err := j.catchUp(); err != nil {
		return nil, err
	}
	if j.state.Load().Governance == nil {
		return nil, fmt.Errorf("run %d is not a governed run", run)
	}
	// An external call takes two methods, and each read may be a trip to another process.
	if j.state.Load().Governance.Charter.External {
		j.recent.stays = j.isNeededAgain
	}
	return j, nil
}

func (j *journal) isNeededAgain(seq uint64) bool {
	state := j.state.Load()
	_, open := state.Calls[seq]
	return !state.Sealed && (open || seq == fingerprintKeySeq)
}

const fingerprintKeySeq = 1

// catchUp takes in what others have appended: rulings, a cancellation, a new driver.
func (j *journal) catchUp() error {
	state := j.state.Load().Clone()
	defer j.state.Store(state)
	return j.calls.replay(state, j.watched(j.ledger.Events(j.id, ledger.Read{From: state.Events})))
}

// fingerprintKey fails if anything of the run was erased, because every erasure takes the key along.
func (j *journal) fingerprintKey() ([]byte, error) {
	key, err := j.event(fingerprintKeySeq)
	if err == nil && key.Payload.State != event.Present {
		err = fmt.Errorf("run %d: %w", j.id, ErrErased)
	}
	return key.Payload.Bytes, err
}

func (j *journal) checkUnerased() error {
	_, err := j.fingerprintKey()
	return err
}

// missing is the error for a payload that is needed and not present.
func missing(what string, e event.Event) error {
	if e.Payload.State == event.Erased {
		return fmt.Errorf("%s of run %d: %w", what, e.Run, ErrErased)
	}
	return fmt.Errorf("the payload with %s of run %d is %s", what, e.Run, e.Payload.State)
}

// transaction is events that become durable together.
type transaction struct {
	composer *ledger.Composer
	state    *projections.Run
	events   []indexedEvent
}

// transact appends what compose adds, unless it fails. The state that it sees is the run's latest.
func (j *journal) transact(ctx context.Context, compose func(*transaction) error) error {
	var tx transaction
	erasures := j.ledger.Erasures()
	_, err := j.ledger.Compose(ctx, j.id, func(c *ledger.Composer) error {
		if c.Head().Events != j.state.Load().Events {
			if err := j.catchUp(); err != nil {
				return err
			}
		}
		state := j.state.Load()
		if state.Sealed {
			return ended(state)
		}
		tx = transaction{composer: c, state: state.Clone()}
		return compose(&tx)
	})
	if errors.Is(err, ledger.ErrStaleTime) {
		return j.transact(ctx, compose)
	}
	if err != nil {
		j.takeBack(ctx, tx.events, err)
		return err
	}
	for _, e := range tx.events {
		j.calls.note(e)
		if j.watch != nil {
			j.watch.Observe(e.Event)
		}
		j.recent.put(e.Event, erasures)
	}
	// A driver that is superseded, or whose run has ended, can no longer act.
	before := j.state.Swap(tx.state)
	if g := tx.state.Governance; tx.state.Sealed || g.Driver != before.Governance.Driver && !g.Charter.External {
		removeLockFile(j.ledger, before)
	}
	return nil
}

func ended(state *projections.Run) error { return &EndedError{Run: state.ID, RunSealed: *state.Seal} }

// now returns the time that the transaction's events get.
func (tx *transaction) now() time.Time { return tx.composer.Time() }

// add records an event if the rules admit it. A refusal leaves the transaction as it was.
func (tx *transaction) add(body event.Body, payload []byte) error {
	return tx.addDraft(event.Draft{Body: body, Payload: payload})
}

func (tx *transaction) addDraft(draft event.Draft) error {
	if tx.speaksOfHidden(draft.Body) {
		draft.Payload = nil
	}
	return tx.composer.Add(draft, func(e event.Event) error {
		indexed, err := apply(tx.state, e)
		if err == nil {
			tx.events = append(tx.events, indexed)
		}
		return err
	})
}

func (tx *transaction) addAll(drafts []event.Draft) error {
	for _, draft := range drafts {
		if err := tx.addDraft(draft); err != nil {
			return err
		}
	}
	return nil
}

func (tx *transaction) seal(end event.End, reason event.Cause, words string) error {
	return tx.add(event.RunSealed{End: end, Reason: reason, InDoubt: tx.state.Unsettled()}, optional(words))
}

func optional(words string) []byte {
	if words == "" {
		return nil
	}
	return []byte(words)
}

// indexedEvent is an event, with what the index needs of the state around it.
type indexedEvent struct {
	event.Event
	// finishes is the call that it finished, if it did, and fingerprint is that call's.
	finishes    uint64
	fingerprint event.Hash
	// writes says that it proposes a write.
	writes bool
	rules  uint64
}

func apply(state *projections.Run, e event.Event) (indexedEvent, error) {
	call := callOf(e.Body)
	before, wasOpen := state.Calls[call]
	if err := state.Apply(e); err != nil {
		return indexedEvent{}, err
	}
	if _, open := state.Calls[call]; open || !wasOpen {
		call = 0
	}
	proposed, proposes := state.Calls[e.Seq]
	writes := proposes && state.Governance != nil && state.Writes(proposed)
	return indexedEvent{Event: e, finishes: call, fingerprint: before.Fingerprint, writes: writes, rules: state.Rules}, nil
}

// callOf returns the call that an event could finish.
func callOf(body event.Body) uint64 {
	switch body := body.(type) {
	case event.Decision:
		return body.Call
	case event.Ruling:
		return body.Call
	case event.ToolResult:
		return body.Call
	case event.CallAbandoned:
		return body.Call
	case event.Tally:
		return body.Call
	}
	return 0
}

// callIndex finds a run's calls again.
type callIndex struct {
	// order leaves out revisions and fallbacks, to which replacedBy leads. origins leads back.
	order               []uint64
	replacedBy, origins map[uint64]uint64
	userMessages        []uint64
	byKey               map[string]uint64
	finished            map[uint64]uint64 // the number of the event that finished each call
	// conflicted holds the calls whose idempotency key has served another intent. Only a person can settle them.
	conflicted  map[uint64]bool
	undelivered deliveries
	// attempts counts each call's dispatches, in an external run.
	attempts map[uint64]uint64
	// claims holds, for each open call of an external run, the event that last dispatched it or polled its voters.
	claims map[uint64]event.Event
	// usedClaims holds the claims of all of such a call's dispatches.
	usedClaims map[uint64][]string
}

func newCallIndex() callIndex {
	return callIndex{
		byKey: map[string]uint64{}, finished: map[uint64]uint64{}, conflicted: map[uint64]bool{},
		replacedBy: map[uint64]uint64{}, origins: map[uint64]uint64{}, attempts: map[uint64]uint64{}, claims: map[uint64]event.Event{},
		usedClaims: map[uint64][]string{},
	}
}

// latest returns the call itself, or the last of those that replaced it.
func (x *callIndex) latest(call uint64) uint64 {
	for x.replacedBy[call] != 0 {
		call = x.replacedBy[call]
	}
	return call
}

// origin returns the call as its caller or planner proposed it.
func (x *callIndex) origin(call uint64) uint64 { return cmp.Or(x.origins[call], call) }

func (x *callIndex) replay(state *projections.Run, events iter.Seq2[event.Event, error]) error {
	for e, err := range events {
		if err != nil {
			return err
		}
		indexed, err := apply(state, e)
		if err != nil {
			return fmt.Errorf("run %d, event %d: %w", e.Run, e.Seq, err)
		}
		x.note(indexed)
	}
	return nil
}

func (x *callIndex) note(e indexedEvent) {
	x.undelivered = x.undelivered.after(e)
	if e.finishes != 0 {
		x.finished[e.finishes] = e.Seq
		delete(x.claims, e.finishes)
		delete(x.usedClaims, e.finishes)
	}
	switch body := e.Body.(type) {
	case event.Dispatch:
		if e.Payload.State != event.Absent {
			x.claims[body.Call], x.attempts[body.Call] = e.Event, body.Attempt
			x.usedClaims[body.Call] = append(x.usedClaims[body.Call], string(e.Payload.Bytes))
		}
	case event.Poll:
		x.claims[body.Call] = e.Event
	case event.Message:
		if body.Role == event.RoleUser {
			x.userMessages = append(x.userMessages, e.Seq)
		}
	case event.ToolCall:
		// An observed run is not held to the rule that a call replaces an earlier one.
		if body.Replaces == 0 || body.Replaces >= e.Seq {
			x.order = append(x.order, e.Seq)
		} else {
			x.replacedBy[body.Replaces], x.origins[e.Seq] = e.Seq, x.origin(body.Replaces)
		}
		var proposed struct{ ID string }
		if json.Unmarshal(e.Payload.Bytes, &proposed) == nil && proposed.ID != "" {
			x.byKey[proposed.ID] = e.Seq
		}
	case event.Doubt:
		if body.Cause == event.KeyConflict {
			x.conflicted[body.Call] = true
		}
	}
}
