package ledger

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/socket"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// protocolVersion rises with any change to what crosses the socket. The greetings keep their form.
const protocolVersion = 3

// The kinds of frame. A connection begins with a greeting each way, and then carries one call at a time.
// A peer cancels its call by closing its sending side.
const (
	frameGreeting = 'h'
	frameCall     = 'c' // a callHeader, and then the arguments
	frameData     = 'd' // part of a stream, before the answer
	frameAnswer   = 'a'
	frameRelease  = 'r' // ends a hold on a run's turn, and gets no answer
	frameGone     = 'g' // the holder leaves, and has done nothing that it has not answered
)

// greeting says who is at one end of a connection.
type greeting struct {
	Version           int
	ReadOnly, Offline bool

	// Tenure tells one holder from the next. It and the rest come from the holder.
	Tenure string
	Ledger event.Hash
	Size   uint64
}

type callHeader struct {
	_         struct{} `cbor:",toarray"`
	Operation string
	Again     bool
}

type answer[R any] struct {
	_      struct{} `cbor:",toarray"`
	Result R
	Err    error
	// Size and Erasures are as in the holder's standing.
	Size, Erasures uint64
}

var wireEncoder, wireDecoder = wireModes()

func wireModes() (cbor.EncMode, cbor.DecMode) {
	const errorTag = 0x646b7465
	tags := cbor.NewTagSet()
	tagErr := tags.Add(cbor.TagOptions{EncTag: cbor.EncTagRequired, DecTag: cbor.DecTagRequired}, reflect.TypeFor[wireError](), errorTag)
	encoder, encodeErr := cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncModeWithTags(tags)
	decoder, decodeErr := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecModeWithTags(tags)
	if err := errors.Join(tagErr, encodeErr, decodeErr); err != nil {
		panic(err) // the options are constants
	}
	return encoder, decoder
}

// encode joins the values' encodings into the body of one frame.
func encode(values ...any) (body []byte, _ error) {
	for _, value := range values {
		data, err := wireEncoder.Marshal(value)
		if err != nil {
			return nil, err
		}
		if body == nil {
			body = data
		} else {
			body = append(body, data...)
		}
	}
	if len(body) > socket.MaxFrame {
		return nil, fmt.Errorf("%w: %w", event.ErrLimit, socket.ErrTooLarge)
	}
	return body, nil
}

// wireEvent is an event as it crosses the socket. The receiver decodes it, and checks its payload again.
type wireEvent struct {
	_               struct{} `cbor:",toarray"`
	Run, Seq, Index uint64
	Envelope        []byte
	State           event.PayloadState
	Salt            event.Salt
	Payload         []byte
}

func wireEventOf(e store.Entry) wireEvent {
	return wireEvent{Run: e.Run, Seq: e.Seq, Index: e.Index, Envelope: e.Envelope, State: e.State, Salt: e.Salt, Payload: e.Payload}
}

func (w wireEvent) event() (event.Event, error) {
	private := store.Private{State: w.State, Salt: w.Salt, Payload: w.Payload}
	return eventOf(store.Entry{Run: w.Run, Seq: w.Seq, Index: w.Index, Envelope: w.Envelope, Private: private})
}

// wireDraft carries a draft's body and source time in an envelope that belongs to no run.
type wireDraft struct {
	_                 struct{} `cbor:",toarray"`
	Envelope, Payload []byte
}

func wireDraftsOf(drafts []event.Draft) ([]wireDraft, error) {
	wire := make([]wireDraft, len(drafts))
	for i, draft := range drafts {
		e, err := event.Head{}.Next(event.Draft{Body: draft.Body, SourceTime: draft.SourceTime}, time.Unix(0, 0), rand.Reader)
		if err != nil {
			return nil, err
		}
		wire[i] = wireDraft{Envelope: e.Envelope, Payload: draft.Payload}
	}
	return wire, nil
}

func draftsOf(wire []wireDraft) ([]event.Draft, error) {
	drafts := make([]event.Draft, len(wire))
	for i, w := range wire {
		e, err := event.Decode(w.Envelope)
		if err != nil {
			return nil, err
		}
		drafts[i] = event.Draft{Body: e.Body, SourceTime: e.SourceTime, Payload: w.Payload}
	}
	return drafts, nil
}
