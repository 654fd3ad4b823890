package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/docket-ledger/docket/event"
)

// A continuation is a part of the run that it continues. Nothing is stored for that but the link in its
// opening's envelope, so subject tags, holds and erasures reach it whenever and however it was opened.

// continued returns the run that a run continues, or 0.
func (l *local) continued(run uint64) (uint64, error) {
	if run >= l.store.Size() {
		return 0, nil
	}
	opening, err := l.envelopeAt(run)
	body, _ := opening.Body.(event.RunOpened)
	return body.Continues, err
}

// withAncestors yields a run, the one that it continues, and so on.
func (l *local) withAncestors(run uint64) iter.Seq2[uint64, error] {
	return func(yield func(uint64, error) bool) {
		for next, err := run, error(nil); next != 0 || err != nil; next, err = l.continued(next) {
			if !yield(next, err) || err != nil {
				return
			}
		}
	}
}

func (l *local) HasSubject(run uint64, subject string) (bool, error) {
	for run, err := range l.withAncestors(run) {
		if err != nil {
			return false, err
		}
		if tagged, err := l.bearsTag(run, subject); tagged || err != nil {
			return tagged, err
		}
	}
	return false, nil
}

func (l *local) bearsTag(run uint64, subject string) (bool, error) {
	_, found, err := l.store.Find(l.store.Label(labelSubject, run, subject))
	return found, err
}

// eraseLate erases a run if all that the run before it had was erased. It does nothing to one that must be kept.
func (l *local) eraseLate(ctx context.Context, run uint64) error {
	earlier, err := l.continued(run)
	if err != nil {
		return err
	}
	if erased, err := l.wasErasedWhole(earlier); !erased {
		return err
	}
	_, err = l.Erase(ctx, Erasure{Run: run, Reason: fmt.Sprintf("it came late for run %d, which was erased", earlier)})
	if errors.Is(err, ErrHeld) || errors.Is(err, ErrRetained) || errors.Is(err, ErrUnfinished) {
		return nil
	}
	return err
}

// wasErasedWhole reports whether a run had no event left when its latest erasure was recorded.
func (l *local) wasErasedWhole(run uint64) (bool, error) {
	if !l.custody.records(run, 0, event.MaxInteger) {
		return false, nil
	}
	left, err := l.firstPayloadLeft(run, 0)
	erasures := l.custody.erasuresOf(run)
	return err == nil && (left.Index == 0 || erasures[len(erasures)-1].index < left.Index), err
}
