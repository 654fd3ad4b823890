package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// Read says what an iterator yields. The zero value is everything.
type Read struct {
	// From is the first sequence number within a run, or the first index within the log.
	From uint64
	// SkipPayloads leaves payloads withheld, but for those of openings, which name their runs.
	SkipPayloads bool
}

func (r Read) detail(entry *store.Entry) store.Detail {
	if r.SkipPayloads && (entry.Seq > 0 || entry.Run == event.LedgerRun) {
		return store.EnvelopeOnly
	}
	return store.Everything
}

func (l *local) Events(run uint64, read Read) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		length, err := l.length(run)
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		r := runReader{ledger: l, run: run, due: read.From, tiles: lastTile{TileReader: l.store.Tree().Tiles}}
		for entry, err := range l.store.RunAhead(run, read.From, length, read.detail, r.preview) {
			var e event.Event
			if err == nil {
				e, err = r.next(entry)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func (l *local) Log(read Read) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		tree := provenTiles{tree: l.store.Tree()}
		decodeAll(l.store.Range(read.From, tree.tree.Size, read.detail), yield, func(e event.Event) error {
			return cmp.Or(l.checkTrusted(e), tree.checkLeaf(e))
		})
	}
}

func (l *local) Tail(ctx context.Context, read Read) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for next := read; ; {
			for e, err := range l.Log(next) {
				if err = cmp.Or(err, ctx.Err()); err != nil {
					yield(event.Event{}, err)
					return
				}
				if next.From++; !yield(e, nil) {
					return
				}
			}
			select {
			case <-l.store.Past(next.From):
				continue
			case <-ctx.Done():
			case <-l.closed:
			}
			yield(event.Event{}, cmp.Or(ctx.Err(), ErrClosed))
			return
		}
	}
}

func (l *local) Runs() iter.Seq2[uint64, error] { return l.runsFrom(event.LedgerRun + 1) }

func (l *local) runsFrom(first uint64) iter.Seq2[uint64, error] {
	return func(yield func(uint64, error) bool) {
		for from, size := first, l.store.Size(); ; {
			run, found, err := l.store.NextRun(from)
			if err != nil {
				yield(0, err)
			}
			if err != nil || !found || run >= size || !yield(run, nil) {
				return
			}
			from = run + 1
		}
	}
}

func (l *local) Event(run, seq uint64) (event.Event, error) { return l.event(run, seq, false) }

func (l *local) event(run, seq uint64, skipPayload bool) (event.Event, error) {
	length, err := l.length(run)
	if err != nil {
		return event.Event{}, err
	}
	if seq < length {
		for entry, err := range l.store.Run(run, seq, seq+1, Read{SkipPayloads: skipPayload}.detail) {
			if err != nil {
				return event.Event{}, err
			}
			if entry.Run != run || entry.Seq != seq {
				return event.Event{}, damaged(entry, fmt.Errorf("the index gives it as event %d of run %d", seq, run))
			}
			e, err := eventOf(entry)
			if err == nil {
				err = damaged(entry, l.checkLeaf(e))
			}
			if err != nil {
				return event.Event{}, err
			}
			return e, nil
		}
	}
	return event.Event{}, fmt.Errorf("event %d of run %d was %w: its last is %d", seq, run, ErrNotFound, length-1)
}

// envelopeAt reads an event without its payload. It needs no index and no tile, so it works where those are damaged.
func (l *local) envelopeAt(index uint64) (e event.Event, err error) {
	decodeAll(l.store.Range(index, index+1, envelopes), func(read event.Event, readErr error) bool {
		e, err = read, readErr
		return false
	}, nil)
	return e, err
}

func (l *local) Head(run uint64) (event.Head, error) {
	last, err := l.lastEvent(run)
	if err != nil {
		return event.Head{}, err
	}
	return last.Head(), nil
}

func (l *local) lastEvent(run uint64) (event.Event, error) {
	length, err := l.length(run)
	if err != nil {
		return event.Event{}, err
	}
	return l.event(run, length-1, true)
}

func (l *local) length(run uint64) (uint64, error) {
	length, err := l.store.RunLength(run)
	if err == nil && length == 0 {
		err = fmt.Errorf("run %d was %w", run, ErrNotFound)
	}
	return length, err
}

func decodeAll(entries iter.Seq2[store.Entry, error], yield func(event.Event, error) bool, check func(event.Event) error) {
	for entry, err := range entries {
		var e event.Event
		if err == nil {
			e, err = eventOf(entry)
		}
		if err == nil && check != nil {
			err = damaged(entry, check(e))
		}
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		if !yield(e, nil) {
			return
		}
	}
}

// eventOf decodes an entry, and serves no payload that its envelope does not commit to.
func eventOf(entry store.Entry) (event.Event, error) {
	e, err := event.Decode(entry.Envelope)
	if errors.Is(err, event.ErrUnsupported) {
		return event.Event{}, fmt.Errorf("event %d of run %d: %w", entry.Seq, entry.Run, err)
	}
	e.Run, e.Index = entry.Run, entry.Index
	switch {
	case err != nil:
	case e.Seq != entry.Seq:
		err = errors.New("its envelope has another number")
	case entry.State == event.Present:
		err = e.Payload.Disclose(entry.Salt, entry.Payload)
	case entry.State == event.Absent && e.Payload.State != event.Absent:
		err = errors.New("its payload is missing")
	case entry.State == event.Erased && e.Payload.State != event.Absent:
		e.Payload.State = event.Erased
	}
	if err == nil {
		err = e.CheckPlace()
	}
	return e, damaged(entry, err)
}

func damaged(entry store.Entry, cause error) error {
	if cause == nil || errors.Is(cause, ErrClosed) {
		return cause
	}
	return fmt.Errorf("%w: event %d of run %d, at log index %d: %w", ErrCorrupt, entry.Seq, entry.Run, entry.Index, cause)
}
