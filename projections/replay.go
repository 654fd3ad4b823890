package projections

import (
	"fmt"
	"iter"

	"github.com/docket-ledger/docket/event"
)

// Replay returns the state after a run's events, from its opening on. With an
// error it returns the state before the event that was refused.
func Replay(events iter.Seq2[event.Event, error]) (*Run, error) {
	state := &Run{}
	for e, err := range events {
		if err != nil {
			return state, err
		}
		if err := state.Apply(e); err != nil {
			return state, fmt.Errorf("run %d, event %d: %w", e.Run, e.Seq, err)
		}
	}
	return state, nil
}

// Until yields a run's events up to and including the one numbered seq.
func Until(seq uint64, events iter.Seq2[event.Event, error]) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for e, err := range events {
			if !yield(e, err) || e.Seq >= seq {
				return
			}
		}
	}
}
