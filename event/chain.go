package event

import (
	"errors"
	"fmt"
	"io"
	"time"
)

var (
	// ErrSealed marks an event after its run's seal.
	ErrSealed = errors.New("the run is sealed")
	// ErrGap marks an event that comes too early: those before it are missing.
	ErrGap = errors.New("missing from the run")
	// ErrBrokenChain marks an event that cannot be part of its run's one history.
	ErrBrokenChain = errors.New("broken chain")
)

// Head is the end of a run's chain of envelopes. The zero Head is a run with no events.
type Head struct {
	Events uint64    `json:"events"` // and so the next sequence number
	Hash   Hash      `json:"head"`
	Time   time.Time `json:"last_time"`
	Sealed bool      `json:"sealed"`
}

// Head returns the head of the chain that ends with e.
func (e Event) Head() Head {
	_, sealed := e.Body.(RunSealed)
	return Head{Events: e.Seq + 1, Hash: e.Hash, Time: e.Time, Sealed: sealed}
}

// Next makes the event that follows h, with a salt from random. Its time is now,
// or that of h if the clock is behind. The caller gives the event its place.
func (h Head) Next(draft Draft, now time.Time, random io.Reader) (Event, error) {
	if len(draft.Payload) > MaxPayloadSize {
		return Event{}, fmt.Errorf("%w: the payload has %d bytes, and the payload limit is 64 MiB", ErrLimit, len(draft.Payload))
	}
	e := Event{Seq: h.Events, Prev: h.Hash, Body: draft.Body, Payload: Payload{State: Absent}}
	if now.Before(h.Time) {
		now = h.Time
	}
	var err error
	if e.Time, err = recordable(now); err != nil {
		return Event{}, err
	}
	if !draft.SourceTime.IsZero() {
		if e.SourceTime, err = recordable(draft.SourceTime); err != nil {
			return Event{}, err
		}
	}
	var salt Salt
	if _, err := io.ReadFull(random, salt[:]); err != nil {
		return Event{}, fmt.Errorf("drawing a salt: %w", err)
	}
	binding := salt[:]
	if draft.Payload != nil {
		e.Payload = Payload{State: Present, Commitment: Commit(salt, draft.Payload), Salt: salt, Bytes: draft.Payload}
		binding = e.Payload.Commitment[:]
	}
	if err := e.encode(binding); err != nil {
		return Event{}, err
	}
	return e, nil
}

func recordable(t time.Time) (time.Time, error) {
	if t.Before(time.Unix(0, 0)) || t.After(time.UnixMicro(MaxInteger)) {
		return time.Time{}, malformed("the time %s is outside the years 1970 to 2255", t.UTC().Format(time.RFC3339))
	}
	return time.UnixMicro(t.UnixMicro()).UTC(), nil
}

// Follow reports whether e can be the next event after h in e's run.
func (h Head) Follow(e Event) error {
	if err := e.CheckPlace(); err != nil {
		return err
	}
	switch {
	case h.Sealed:
		return fmt.Errorf("%w by event %d", ErrSealed, h.Events-1)
	case e.Seq < h.Events:
		return fmt.Errorf("%w: a second or misplaced event %d, where event %d was due", ErrBrokenChain, e.Seq, h.Events)
	case e.Time.Before(h.Time):
		return fmt.Errorf("%w: its time is before that of the event it follows", ErrBrokenChain)
	case e.Seq == h.Events+1:
		return fmt.Errorf("event %d is %w", h.Events, ErrGap)
	case e.Seq > h.Events:
		return fmt.Errorf("events %d to %d are %w", h.Events, e.Seq-1, ErrGap)
	case e.Prev != h.Hash:
		return fmt.Errorf("%w: it links to another version of the event before it", ErrBrokenChain)
	}
	return nil
}

// CheckPlace reports whether an event of this type and number can stand at its index in its run.
func (e Event) CheckPlace() error {
	opening, opensRun := e.Body.(RunOpened)
	_, opensLedger := e.Body.(LedgerCreated)
	_, custom := e.Body.(Custom)
	var problem string
	switch {
	case e.Body == nil:
		problem = "it has no type"
	case e.Run > e.Index || e.Seq > e.Index-e.Run:
		problem = "it stands earlier in the log than its run and number allow"
	case (e.Seq == 0) != (e.Run == e.Index):
		problem = "a run's id must be the index of its first event"
	case (e.Seq == 0) != (opensRun || opensLedger):
		problem = "a run's first event, and no other, must be its opening"
	case !custom && belongsToLedger(e.Body) != (e.Run == LedgerRun):
		problem = fmt.Sprintf("a %s event does not belong in run %d", e.Body.Type(), e.Run)
	case opensRun && opening.Continues >= e.Run:
		problem = "it continues a run that is not an earlier one"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrBrokenChain, problem)
}
