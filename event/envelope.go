package event

import (
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"
)

const envelopeVersion = 1

type wireEnvelope struct {
	_          struct{} `cbor:",toarray"`
	Version    uint64
	Seq        uint64
	Prev       []byte
	Type       string
	Critical   bool
	Time       int64
	SourceTime *int64
	Attributes cbor.RawMessage
	// Binding is the payload's commitment, or a salt where there is no payload.
	Binding []byte
}

// encode fills in e.Envelope and e.Hash from the other fields.
func (e *Event) encode(binding []byte) error {
	if err := CheckBody(e.Body); err != nil {
		return err
	}
	attributes, err := MarshalCBOR(e.Body)
	if err != nil {
		return err
	}
	_, custom := e.Body.(Custom)
	wire := wireEnvelope{
		Version: envelopeVersion, Seq: e.Seq, Type: e.Body.Type(), Critical: !custom,
		Time: e.Time.UnixMicro(), Attributes: attributes, Binding: binding,
	}
	if e.Seq > 0 {
		wire.Prev = e.Prev[:]
	}
	if !e.SourceTime.IsZero() {
		wire.SourceTime = new(e.SourceTime.UnixMicro())
	}
	e.Envelope = wire.frame()
	e.Hash = HashEnvelope(e.Envelope)
	return checkEnvelopeSize(e.Envelope)
}

// Decode reads an envelope. The result has no place in the log yet, its payload
// is Absent or Withheld, and it keeps a reference to envelope.
func Decode(envelope []byte) (Event, error) {
	if err := checkEnvelopeSize(envelope); err != nil {
		return Event{}, err
	}
	if wire, ok := unframe(envelope); ok && wire.Version == envelopeVersion && wire.check() == nil {
		if body, ok := decodeKnown(wire.Type, wire.Attributes); ok && body.valid() {
			return wire.event(envelope, body), nil
		}
	}
	return decodeAny(envelope)
}

// decodeAny is Decode for all that may come: unknown types and attributes, later versions, and faults.
func decodeAny(envelope []byte) (Event, error) {
	var wire wireEnvelope
	if err := UnmarshalCBOR(envelope, &wire); err != nil || wire.Version != envelopeVersion {
		return Event{}, explainVersion(envelope, err)
	}
	if err := wire.check(); err != nil {
		return Event{}, err
	}
	body, ignored, err := decodeBody(&wire)
	if err != nil {
		return Event{}, err
	}
	e := wire.event(envelope, body)
	e.Ignored = ignored
	return e, nil
}

func (w *wireEnvelope) event(envelope []byte, body Body) Event {
	e := Event{
		Seq: w.Seq, Time: time.UnixMicro(w.Time).UTC(), Body: body,
		Payload: Payload{State: Absent}, Envelope: envelope, Hash: HashEnvelope(envelope),
	}
	copy(e.Prev[:], w.Prev)
	if w.SourceTime != nil {
		e.SourceTime = time.UnixMicro(*w.SourceTime).UTC()
	}
	if len(w.Binding) == len(Hash{}) {
		e.Payload = Payload{State: Withheld, Commitment: Hash(w.Binding)}
	}
	return e
}

// explainVersion tells a later version's envelope, whatever its shape, from a broken one.
func explainVersion(envelope []byte, cause error) error {
	var fields []cbor.RawMessage
	var version uint64
	if unmarshal(envelope, &fields) == nil && len(fields) > 0 && unmarshal(fields[0], &version) == nil && version > envelopeVersion {
		return fmt.Errorf("envelope version %d %w", version, ErrUnsupported)
	}
	if cause == nil {
		return malformed("there is no envelope version 0")
	}
	return cause
}

func (w *wireEnvelope) check() error {
	prevSize := len(Hash{})
	if w.Seq == 0 {
		prevSize = 0
	}
	switch {
	case w.Seq > MaxInteger:
		return malformed("the sequence number is out of range")
	case len(w.Prev) != prevSize:
		return malformed("the link to the previous envelope has %d bytes, not %d", len(w.Prev), prevSize)
	case !IsIdentifier(w.Type):
		return malformed("the event type is not an identifier")
	case !isTime(w.Time) || w.SourceTime != nil && !isTime(*w.SourceTime):
		return malformed("a time is out of range")
	case len(w.Binding) != len(Hash{}) && len(w.Binding) != len(Salt{}):
		return malformed("the envelope ends with neither a commitment nor a salt")
	}
	return nil
}

func isTime(micros int64) bool { return 0 <= micros && micros <= MaxInteger }

func checkEnvelopeSize(envelope []byte) error {
	if len(envelope) > MaxEnvelopeSize {
		return fmt.Errorf("%w: the envelope has %d bytes, and the envelope limit is 64 KiB", ErrLimit, len(envelope))
	}
	return nil
}
