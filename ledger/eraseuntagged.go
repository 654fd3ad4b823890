package ledger

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/event"
)

// An erasure of a whole run takes its tags. A part of the run can outlive it: what an open run records later, and a
// continuation that version 1 did not take along. That part may be any subject's, so no erasure by subject is complete.

// incomplete says why the erasure may have missed a run, if it may have.
func (p *erasurePlan) incomplete() error {
	if len(p.untagged) == 0 {
		return p.unread
	}
	const shown = 16
	ids := strings.Trim(fmt.Sprint(p.untagged[:min(len(p.untagged), shown)]), "[]")
	if more := len(p.untagged) - shown; more > 0 {
		ids += fmt.Sprintf(" and %d more", more)
	}
	return errors.Join(p.unread, fmt.Errorf("%w, and may be this subject's; erase by id: run %s", ErrUntagged, ids))
}

// noteUntagged is given, in order, the runs that an erasure by subject does not reach.
func (p *erasurePlan) noteUntagged(run uint64) {
	switch untagged, err := p.isUntagged(run); {
	case err != nil:
		p.unread = fmt.Errorf("run %d may be a part of a run that is erased, and is left as it is: %w", run, err)
	case untagged:
		p.untagged = append(p.untagged, run)
	}
}

func (p *erasurePlan) isUntagged(run uint64) (bool, error) {
	l := p.ledger
	if x, erased := l.custody.erasureOfOpening(run); erased {
		p.lastUntagging = max(p.lastUntagging, x.index)
		left, err := l.firstPayloadLeft(run, x.LastSeq+1)
		// An erased run has to be ended, and the reason for that must not fail everybody else's erasures.
		_, ends := left.Body.(event.RunSealed)
		return left.Index > x.index && !ends, err
	}
	// A run's id is the index of its opening, and one that opens after the erasure is new data.
	if run > p.lastUntagging {
		return false, nil
	}
	earlier, err := l.continued(run)
	if x, erased := l.custody.erasureOfOpening(earlier); err != nil || !erased || run > x.index {
		return false, err
	}
	if whole, err := l.wasErasedWhole(earlier); !whole {
		return false, err
	}
	left, err := l.firstPayloadLeft(run, 0)
	return left.Index != 0, err
}

func (c *custody) erasureOfOpening(run uint64) (placedErasure, bool) {
	erasures := c.erasuresOf(run)
	if i := slices.IndexFunc(erasures, func(x placedErasure) bool { return x.covers(run, 0) }); i >= 0 {
		return erasures[i], true
	}
	return placedErasure{}, false
}

// firstPayloadLeft returns a run's first event, from a number on, whose payload is not erased, or the zero event.
func (l *local) firstPayloadLeft(run, from uint64) (event.Event, error) {
	for e, err := range l.Events(run, Read{From: from, SkipPayloads: true}) {
		if err != nil {
			return event.Event{}, err
		}
		if e.Payload.State != event.Absent && !l.custody.records(run, e.Seq, event.MaxInteger) {
			return e, nil
		}
	}
	return event.Event{}, nil
}
