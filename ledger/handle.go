package ledger

import (
	"context"
	"iter"
	"time"

	"github.com/docket-ledger/docket/event"
)

// Start opens a run, and returns once that is durable. Cancellation is as for [Ledger.Append].
func (l *Ledger) Start(ctx context.Context, opening Opening) (Appended, error) {
	if held := l.writer(); held != nil {
		return held.Start(ctx, opening)
	}
	return l.forwardStart(ctx, opening)
}

// Append adds events to a run, and returns once they are durable.
//
// A full queue makes the call wait. The context is honoured until the events are
// queued for writing. From then on the call waits for the outcome, so a context's
// error always means that nothing was appended. Only [ErrStorage] leaves that open:
// reopen, and repeat the call with its Key.
func (l *Ledger) Append(ctx context.Context, run uint64, batch Batch) (Appended, error) {
	if s := l.seat.Load(); s.local != nil && s.moves == 0 {
		return s.local.Append(ctx, run, batch)
	}
	return l.forwardAppend(ctx, run, batch)
}

// Compose is Append for events that cite each other's hashes, or that depend on
// how the run stands. Nothing else is appended to the run while compose runs, so
// it must not do so itself. If it returns nil, what it added is appended atomically.
//
// If another process holds the folder, it keeps others off the run for five seconds, and no longer than it lives.
// After that the events are appended only if the run has not changed; if it has grown, the error is a [SequenceError].
func (l *Ledger) Compose(ctx context.Context, run uint64, compose func(*Composer) error) (Appended, error) {
	if s := l.seat.Load(); s.local != nil && s.moves == 0 {
		return s.local.Compose(ctx, run, compose)
	}
	return l.forwardCompose(ctx, run, compose)
}

// Now returns the time on the ledger's clock.
// If another process holds the folder, events get their times from that one's.
func (l *Ledger) Now() time.Time {
	return l.options.Now()
}

// Head returns the end of a run, or [ErrNotFound].
func (l *Ledger) Head(run uint64) (event.Head, error) {
	return opHead.call(context.Background(), l, run)
}

// Event returns one event with its payload, or [ErrNotFound].
func (l *Ledger) Event(run, seq uint64) (event.Event, error) {
	if s := l.seat.Load(); s.local != nil {
		if e, err := s.local.Event(run, seq); !s.left.Load() {
			return e, err
		}
	}
	sent, err := opEvent.call(context.Background(), l, place{run, seq})
	if err != nil {
		return event.Event{}, err
	}
	return sent.event()
}

// Events yields the events that a run has when iteration begins. An error ends the sequence.
func (l *Ledger) Events(run uint64, read Read) iter.Seq2[event.Event, error] {
	if held := l.writer(); held != nil {
		return held.Events(run, read)
	}
	return l.walk(context.Background(), walk{Kind: overRun, Run: run, Read: read})
}

// Log yields, in order, the events of all runs that the log has when iteration begins. Each is checked against the tree.
func (l *Ledger) Log(read Read) iter.Seq2[event.Event, error] {
	if held := l.writer(); held != nil {
		return held.Log(read)
	}
	return l.walk(context.Background(), walk{Kind: overLog, Read: read})
}

// Tail is Log, and then yields each new event once it is durable. It ends with the context's error or [ErrClosed].
func (l *Ledger) Tail(ctx context.Context, read Read) iter.Seq2[event.Event, error] {
	if held := l.writer(); held != nil {
		return held.Tail(ctx, read)
	}
	return func(yield func(event.Event, error) bool) { l.tail(ctx, read, yield) }
}

// Runs yields the ids of the runs in order, run 0 left out.
func (l *Ledger) Runs() iter.Seq2[uint64, error] {
	if held := l.writer(); held != nil {
		return held.Runs()
	}
	return func(yield func(uint64, error) bool) {
		for e, err := range l.walk(context.Background(), walk{Kind: overRuns, Read: Read{From: event.LedgerRun + 1}}) {
			if !yield(e.Run, err) {
				return
			}
		}
	}
}

// RunNamed returns the id of the run with that name, or [ErrNotFound].
func (l *Ledger) RunNamed(name string) (uint64, error) {
	return opRunNamed.call(context.Background(), l, name)
}

// RunStartedWith returns the id of the run whose [Opening] had that key, or [ErrNotFound].
func (l *Ledger) RunStartedWith(key string) (uint64, error) {
	return opRunStarted.call(context.Background(), l, key)
}

// HasSubject reports whether a run, or one that it continues, was given a subject tag and still has it.
func (l *Ledger) HasSubject(run uint64, subject string) (bool, error) {
	return opHasSubject.call(context.Background(), l, runText{run, subject})
}

// Interval returns the log indexes, for a [Selection], of the events from since until before until. A zero time sets
// no bound. Intervals of consecutive times abut. Times are the ledger's own, and a capsule proves only the indexes.
func (l *Ledger) Interval(since, until time.Time) (begin, end uint64, err error) {
	i, err := opInterval.call(context.Background(), l, period{since, until})
	return i.Begin, i.End, err
}
