package ledger

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/event"
)

// logTime is the highest time that this process knows to be in the log, in microseconds. New events get no earlier
// one, so that none is more than [event.ClockSkew] behind any before it, whatever the clock does.
type logTime struct{ latest atomic.Int64 }

// resume needs only the log's last event: no other is more than the skew ahead of it.
func (t *logTime) resume(last time.Time) { t.latest.Store(last.UnixMicro()) }

func (t *logTime) load() time.Time { return time.UnixMicro(t.latest.Load()) }

// take admits an append whose events have times from first to last. Only the sequencer's leader calls it.
func (t *logTime) take(first, last time.Time) error {
	latest := t.load()
	if latest.Sub(first) > event.ClockSkew {
		return ErrStaleTime
	}
	if last.After(latest) {
		t.latest.Store(last.UnixMicro())
	}
	return nil
}

// checkFresh is for events that were composed under an earlier holder, when the log had that size.
func (l *local) checkFresh(composed time.Time, size uint64) error {
	for e, err := range l.Log(Read{From: size, SkipPayloads: true}) {
		if err != nil {
			return err
		}
		if e.Time.Sub(composed) > event.ClockSkew {
			return ErrStaleTime
		}
	}
	return nil
}

// whileStale repeats an append that later ones have overtaken by too much, so that it gets a new time.
func whileStale(write func() (Appended, error)) (Appended, error) {
	for {
		if appended, err := write(); !errors.Is(err, ErrStaleTime) {
			return appended, err
		}
	}
}
