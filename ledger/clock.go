package ledger

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/event"
)

// logTime keeps every event within [event.ClockSkew] of the latest time in the log, whatever the clock does.
type logTime struct {
	// latest is the highest time that this process knows to be in the log, in microseconds.
	latest atomic.Int64
	// earliest is the lowest that a new event may have. Only the sequencer's leader touches it.
	earliest int64
}

// resume needs only the log's last event: no other is more than the skew ahead of it.
func (t *logTime) resume(last time.Time) {
	t.latest.Store(last.UnixMicro())
	t.earliest = last.UnixMicro()
}

// take admits an append whose events have times from first to last.
func (t *logTime) take(first, last time.Time) error {
	if first.UnixMicro() < t.earliest {
		return ErrStaleTime
	}
	if micros := last.UnixMicro(); micros > t.latest.Load() {
		t.latest.Store(micros)
		t.earliest = max(t.earliest, micros-event.ClockSkew.Microseconds())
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
