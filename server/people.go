package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/approval"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

type requestList struct {
	Requests   []approval.Request `json:"requests"`
	Unreadable []string           `json:"unreadable,omitempty"`
}

// maxRequestBytes bounds the arguments of one list of requests.
const maxRequestBytes = event.MaxPayloadSize

func (x *exchange) listPending() (any, error) {
	list, size := requestList{Requests: []approval.Request{}}, 0
	for run, err := range x.tenant.ledger.Runs() {
		var requests []approval.Request
		if err = cmp.Or(x.ctx.Err(), err); err == nil {
			requests, err = x.pendingOf(run)
		}
		more := 0
		for _, request := range requests {
			more += len(request.Payload)
		}
		switch {
		case mayPass(err):
			return nil, err
		case err != nil:
			list.Unreadable = append(list.Unreadable, err.Error())
		case more > 0 && size > 0 && size+more > maxRequestBytes/4:
			list.Unreadable = append(list.Unreadable, fmt.Sprintf("the requests of run %d do not fit this list; /v1/runs/%[1]d/pending has them", run))
		default:
			list.Requests, size = append(list.Requests, requests...), size+more
			x.held += parseCopies * int64(more)
		}
	}
	return list, x.reserve(0)
}

// pendingOf returns none for a run that is not governed, or has ended.
func (x *exchange) pendingOf(run uint64) ([]approval.Request, error) {
	if err := x.reserveFor(run, costOfOpening); err != nil {
		return nil, err
	}
	if head, err := x.tenant.ledger.Head(run); err != nil || head.Sealed {
		return nil, err
	}
	if known, err := x.know(run); err != nil || !known.governed {
		return nil, err
	}
	requests, err := x.requestsOf(run)
	return slices.DeleteFunc(requests, func(r approval.Request) bool { return r.Stage == projections.Ready }), err
}

func (x *exchange) listRequests() (any, error) {
	if err := x.checkGoverned(); err != nil {
		return nil, err
	}
	requests, err := x.requestsOf(x.run)
	return requestList{Requests: listOf(requests)}, err
}

func (x *exchange) requestsOf(run uint64) ([]approval.Request, error) {
	if err := x.reserveForRequests(run); err != nil {
		return nil, err
	}
	list := engine.Requests
	if x.role == Read {
		list = engine.PeekRequests
	}
	requests, err := list(x.tenant.ledger, run)
	if errors.Is(err, event.ErrSealed) {
		err = nil
	}
	return requests, err
}

// reserveForRequests refuses a run whose open calls may be too large to hold together.
func (x *exchange) reserveForRequests(run uint64) error {
	sizes, err := x.tenant.ledger.RunSizes(run)
	if err != nil {
		return err
	}
	open := sizes.Total
	if open > sizes.Largest {
		state, err := x.stateOf(run, event.MaxInteger)
		if err != nil {
			return err
		}
		open = min(open, uint64(len(state.Calls))*sizes.Largest)
	}
	if open > maxRequestBytes {
		return refuse(client.ErrTooLarge, "the open calls of run %d may have more than 64 MiB of arguments; docket pending shows them", run)
	}
	return x.reserve(costOfJudging(sizes) + parseCopies*int64(open-min(open, sizes.Largest)))
}

// submit takes the ruling as its own key: a repeat gets the first one's answer, and records nothing.
func (x *exchange) submit() (any, error) {
	var request struct {
		Ruling event.Ruling `json:"ruling"`
		Reason string       `json:"reason"`
	}
	if err := x.read(&request); err != nil {
		return nil, err
	}
	if err := x.checkGoverned(); err != nil {
		return nil, err
	}
	ruling := request.Ruling
	if ruling.Act == "" || len(ruling.Key) == 0 || len(ruling.Signature) == 0 {
		return nil, invalid("ruling must have an act, a key and a signature")
	}
	x.tenant.ruling.Lock()
	defer x.tenant.ruling.Unlock()
	counted, err := x.handedIn(ruling)
	if err != nil {
		return nil, err
	}
	if counted {
		return x.stateOf(x.run, event.MaxInteger)
	}
	return engine.Submit(x.ctx, x.tenant.ledger, x.run, ruling, request.Reason)
}

// handedIn looks for a ruling in the run. If it was refused, the error says so again.
func (x *exchange) handedIn(ruling event.Ruling) (counted bool, _ error) {
	text, err := json.Marshal(ruling)
	if err != nil {
		return false, err
	}
	for e, err := range x.events(x.run, ledger.Read{SkipPayloads: true}) {
		if err != nil {
			return false, err
		}
		switch body := e.Body.(type) {
		case event.Ruling:
			if reflect.DeepEqual(body, ruling) {
				return true, nil
			}
		case event.RulingRefused:
			if e, err = x.tenant.ledger.Event(x.run, e.Seq); err != nil {
				return false, err
			}
			if bytes.Equal(e.Payload.Bytes, text) {
				refusal := refuse(client.ErrRulingRefused, "the ruling was refused at event %d: %s", e.Seq, body.Cause)
				refusal.Cause = body.Cause
				return false, refusal
			}
		}
	}
	return false, nil
}
