package server

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/server/internal/traces"
)

// The prefixes keep clients' keys apart from the importers', and from each other.
const keyPrefix, nameKeyPrefix = "http key ", "http name "

func checkKey(member, key string) error {
	if event.CheckName(key) != nil {
		return invalid("%s must be a string of 1 to %d bytes without control characters, which makes the request safe to repeat", member, event.MaxNameSize)
	}
	return nil
}

func (x *exchange) start() (any, error) {
	var request client.Start
	if err := x.read(&request); err != nil {
		return nil, err
	}
	key := nameKeyPrefix + request.Name
	if request.Key != "" || request.Name == "" {
		if err := checkKey("key, or else name,", request.Key); err != nil {
			return nil, err
		}
		key = keyPrefix + request.Key
	}
	if len(request.Subjects) > ledger.MaxSubjects {
		return nil, invalid("a run takes %d subjects at most", ledger.MaxSubjects)
	}
	if request.Continues != 0 {
		if err := x.checkReaches(request.Continues); err != nil {
			return nil, err
		}
	}
	key = x.startKey(key)
	if err := x.reserveForRepeat(key); err != nil {
		return nil, err
	}
	var state *projections.Run
	var err error
	switch request.Mode {
	case event.Observed:
		state, err = x.startObserved(request, key)
	case event.Governed:
		state, err = x.startGoverned(request, key)
	default:
		err = invalid("mode must be observed or governed")
	}
	if request.Key == "" && err != nil && codeOf(err) == client.ErrKeyConflict {
		err = refuse(client.ErrNameTaken, "the name is taken by a run that was started otherwise")
	}
	// The ledger's own words give the id of the run, which may be another writer's.
	if x.role == Write && errors.Is(err, ledger.ErrNameTaken) {
		err = refuse(client.ErrNameTaken, "the name is taken by a run that was started otherwise")
	}
	return state, err
}

// reserveForRepeat sets memory aside for reading the run that a key has opened before.
func (x *exchange) reserveForRepeat(key string) error {
	if sizes, err := x.tenant.ledger.LogSizes(); err != nil || sizes.Largest == 0 {
		return err
	}
	run, err := x.tenant.ledger.RunStartedWith(key)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if known, err := x.know(run); err != nil || !known.governed {
		return err
	}
	return x.reserveFor(run, costOfDriving)
}

func (x *exchange) startObserved(r client.Start, key string) (*projections.Run, error) {
	// Ignoring them would let a caller believe that its tools are governed.
	if !reflect.DeepEqual(r, client.Start{Mode: r.Mode, Key: r.Key, Name: r.Name, Subjects: r.Subjects, Continues: r.Continues, Details: r.Details}) {
		return nil, invalid("an observed run takes only key, name, subjects, continues and details")
	}
	opened, err := x.tenant.ledger.Start(x.ctx, ledger.Opening{
		Key: key, Name: r.Name, Subjects: r.Subjects, Continues: r.Continues, Details: r.Details, Served: true, Owner: x.owner(),
	})
	if err != nil {
		return nil, err
	}
	return x.stateOf(opened.Run, event.MaxInteger)
}

func (x *exchange) startGoverned(r client.Start, key string) (*projections.Run, error) {
	if r.Details != nil {
		return nil, invalid("a governed run takes no details; record them as an event")
	}
	options := []engine.StartOption{engine.Subjects(r.Subjects...), engine.Continuing(r.Continues)}
	for _, argument := range slices.Sorted(maps.Keys(r.Scope)) {
		options = append(options, engine.ScopedTo(argument, r.Scope[argument]))
	}
	if r.Requester != "" {
		options = append(options, engine.RequestedBy(r.Requester))
	}
	hosting := engine.Hosting{
		Tools: r.Tools, OtherTools: r.OtherTools, OutlivesRejection: r.OutlivesRejection, Models: r.Models, Agent: r.Agent,
		Served: true, Owner: x.owner(), Key: key,
	}
	erasures := x.tenant.forgetErased()
	handle, err := x.tenant.engine.StartExternal(x.ctx, r.Name, hosting, options...)
	if err != nil {
		return nil, err
	}
	// The cache keeps this handle, unless it was made before the latest erasure.
	_, err = x.handleOf(handle.ID(), func(run uint64) (*engine.External, error) {
		if x.tenant.ledger.Erasures() != erasures {
			return x.tenant.engine.External(run)
		}
		return handle, nil
	})
	return handle.State(), err
}

func (x *exchange) appendEvents() (any, error) {
	var request struct {
		Key       string      `json:"key"`
		Events    []wireDraft `json:"events"`
		ExpectSeq *uint64     `json:"expect_seq"`
	}
	if err := x.read(&request); err != nil {
		return nil, err
	}
	drafts, err := draftsOf(request.Events)
	if err := cmp.Or(checkKey("key", request.Key), err); err != nil {
		return nil, err
	}
	if len(drafts) == 0 {
		return nil, invalid("events must hold at least one event")
	}
	handle, err := x.writable()
	if err != nil {
		return nil, err
	}
	batch := ledger.Batch{Key: keyPrefix + request.Key, Events: drafts}
	if request.ExpectSeq != nil {
		if batch.ExpectSeq = *request.ExpectSeq; handle != nil || batch.ExpectSeq == 0 {
			return nil, invalid("expect_seq is for observed runs, and from 1 on")
		}
	}
	answer := &client.Appended{Run: x.run, Count: uint64(len(drafts))}
	if handle != nil {
		answer.Seq, err = handle.Record(x.ctx, batch.Key, drafts...)
		answer.Seal = handle.State().Seal
		return answer, err
	}
	appended, err := x.tenant.ledger.Append(x.ctx, x.run, batch)
	if batch.ExpectSeq != 0 && is[*ledger.SequenceError](err) {
		return nil, refuse(client.ErrSequence, "%v", err)
	}
	answer.Seq = appended.Seq
	return answer, x.withSeal(err)
}

// withSeal says how an observed run ended, as the engine does of a governed one.
func (x *exchange) withSeal(refusal error) error {
	if !errors.Is(refusal, event.ErrSealed) {
		return refusal
	}
	head, err := x.tenant.ledger.Head(x.run)
	if err != nil {
		return err
	}
	for last, err := range x.events(x.run, ledger.Read{From: head.Events - 1, SkipPayloads: true}) {
		if err != nil {
			return err
		}
		if seal, isSeal := last.Body.(event.RunSealed); isSeal {
			answer := refuse(client.ErrSealed, "run %d has ended: %s", x.run, seal.End)
			answer.Seal = &seal
			return answer
		}
	}
	return refusal
}

func (x *exchange) resume() (any, error) {
	var request struct {
		Key string `json:"key"`
	}
	handle, err := x.external(&request)
	if err := cmp.Or(err, checkKey("key", request.Key)); err != nil {
		return nil, err
	}
	err = handle.Resume(x.ctx, keyPrefix+request.Key)
	return handle.State(), err
}

type reasoned struct {
	Reason string `json:"reason"`
}

func (x *exchange) seal() (any, error) {
	var request struct {
		End event.End `json:"end"`
		reasoned
	}
	if err := x.read(&request); err != nil {
		return nil, err
	}
	end := cmp.Or(request.End, event.Ended)
	if !slices.Contains([]event.End{event.Ended, event.Completed, event.Failed, event.Cancelled}, end) {
		return nil, invalid("end must be ended, completed, failed or cancelled")
	}
	handle, err := x.writable()
	if err != nil {
		return nil, err
	}
	if handle != nil {
		err = handle.Seal(x.ctx, end, request.Reason)
		return handle.State(), err
	}
	seal := event.Draft{Body: event.RunSealed{End: end}}
	if request.Reason != "" {
		seal.Payload = []byte(request.Reason)
	}
	_, err = x.tenant.ledger.Append(x.ctx, x.run, ledger.Batch{Events: []event.Draft{seal}})
	return x.ended(end, x.withSeal(err))
}

func (x *exchange) cancel() (any, error) {
	var request reasoned
	if err := x.read(&request); err != nil {
		return nil, err
	}
	if err := x.checkGoverned(); err != nil {
		return nil, err
	}
	_, err := engine.Cancel(x.ctx, x.tenant.ledger, x.run, request.Reason)
	return x.ended(event.Cancelled, err)
}

// ended answers a request to end a run. That it has ended in this way before is no error.
func (x *exchange) ended(end event.End, err error) (any, error) {
	if err != nil {
		if seal := answerTo(err).Seal; seal == nil || seal.End != end {
			return nil, err
		}
	}
	return x.stateOf(x.run, event.MaxInteger)
}

func (x *exchange) traces() (any, error) {
	body := x.body
	x.body = nil
	x.tenant.receiver().Receive(x.w, x.r, body, traces.Sender{Name: x.owner(), Reserve: x.reserve})
	return nil, nil
}
