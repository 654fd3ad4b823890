package forge

import (
	"encoding/json"

	"github.com/fxamacker/cbor/v2"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// Run adds events to one run of a log. A copy of it is a second branch.
type Run struct {
	Log  *Log
	ID   uint64
	Head event.Head
}

// Open opens an observed run.
func (l *Log) Open(name string) *Run {
	return l.OpenAs(l.Opening(nil), event.Heading{Name: name})
}

// Opening returns the honest opening of a run, which is governed if there is a charter.
func (l *Log) Opening(charter *event.Charter) event.RunOpened {
	opening := event.RunOpened{Ledger: l.Events[0].Hash, Rules: l.Rules, Mode: event.Observed}
	if charter != nil {
		opening.Mode, opening.Charter = event.Governed, charter
	}
	return opening
}

// OpenAs opens a run with any opening.
func (l *Log) OpenAs(opening event.RunOpened, heading event.Heading) *Run {
	run := &Run{Log: l, ID: l.Size()}
	run.Say(opening, string(Must(json.Marshal(heading))))
	return run
}

// Next makes the run's next event and does not log it.
func (r *Run) Next(draft event.Draft) event.Event {
	e := Must(r.Head.Next(draft, r.Log.Now, r.Log.random))
	e.Run, r.Head, r.Log.Now = r.ID, e.Head(), r.Log.Now.Add(1e9)
	return e
}

// Add logs an event without a payload.
func (r *Run) Add(body event.Body) event.Event { return r.Log.Put(r.Next(event.Draft{Body: body})) }

// Say logs an event with a payload.
func (r *Run) Say(body event.Body, payload string) event.Event {
	return r.Log.Put(r.Next(event.Draft{Body: body, Payload: []byte(payload)}))
}

// Envelope is the fields of an envelope, free of the format's rules.
type Envelope struct {
	_          struct{} `cbor:",toarray"`
	Version    uint64
	Seq        uint64
	Prev       []byte
	Type       string
	Critical   bool
	Time       int64
	SourceTime *int64
	Attributes map[int64]cbor.RawMessage
	Binding    []byte
}

// Edited logs an event whose envelope edit has changed. The run goes on from the changed one.
func (r *Run) Edited(body event.Body, edit func(*Envelope)) event.Event {
	e := r.Next(event.Draft{Body: body})
	var envelope Envelope
	check(event.UnmarshalCBOR(e.Envelope, &envelope))
	edit(&envelope)
	e.Envelope = Must(event.MarshalCBOR(envelope))
	e.Hash = event.HashEnvelope(e.Envelope)
	r.Head.Hash = e.Hash
	return r.Log.Put(e)
}

// State folds the run's logged events, which must have kept to the rules so far.
// It gives the questions that rulings answer and the grants that tokens carry.
func (r *Run) State() *projections.Run {
	state := &projections.Run{}
	for _, e := range r.Log.Events {
		if e.Run == r.ID {
			check(state.Apply(e))
		}
	}
	return state
}
