package ledger

import (
	"cmp"
	"context"
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/mirror"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// admit refuses an append to a run other than 0 that the key, the mirror, a restore or a successor does not allow now.
func (l *local) admit(r *request) error {
	if l.restoring {
		return nil
	}
	if l.succeeded != nil && !onlyEnds(r) {
		return l.succeeded
	}
	if r.leaves == nil && l.custody.unsettled.Load() && opensGoverned(r.entries[0]) {
		return ErrUnsettled
	}
	if m := l.mirror; m != nil {
		if cause := m.failure(); cause != nil {
			if dispatches, _ := l.awaited(r.entries); dispatches {
				return fmt.Errorf("no dispatch is recorded now: %w", cause)
			}
			if lag := l.store.Size() - cmp.Or(m.size.Load(), m.presumed.Load()); lag+uint64(len(r.entries)) > m.maxLag {
				return fmt.Errorf("%w: the mirror lacks %d, and the limit is %d: %w", ErrLag, lag, m.maxLag, cause)
			}
		}
	}
	return l.checkLag(len(r.entries))
}

func opensGoverned(entry store.Entry) bool {
	e, _ := event.Decode(entry.Envelope)
	opening, _ := e.Body.(event.RunOpened)
	return opening.Mode == event.Governed
}

// awaited reports whether the mode makes these events wait: for a dispatch, or for a person's word that must not be lost.
func (l *local) awaited(entries []store.Entry) (dispatches, stops bool) {
	if l.mirror == nil || l.mirror.Mode != mirror.Dispatch {
		return false, false
	}
	for i := range entries {
		e, _ := event.Decode(entries[i].Envelope)
		switch body := e.Body.(type) {
		case event.Dispatch:
			dispatches = true
		case event.Ruling:
			stops = stops || body.Act == event.Reject || body.Act == event.Cancel
		case event.RunSealed:
			stops = stops || body.End == event.Cancelled
		}
	}
	return dispatches, stops
}

// withRunAndMirror is withRun for a caller. It waits for the mirror once the run is free again.
func (l *local) withRunAndMirror(ctx context.Context, run uint64, write func(*Composer) (Appended, error)) (Appended, error) {
	if l.mirror == nil || l.mirror.Mode != mirror.Dispatch {
		return l.withRun(ctx, run, write)
	}
	var composer *Composer
	appended, err := l.withRun(ctx, run, func(c *Composer) (Appended, error) {
		composer = c
		return write(c)
	})
	if err != nil {
		return appended, err
	}
	return appended, l.awaitMirror(ctx, cmp.Or(appended, composer.first), composer.request.entries)
}

// awaitMirror returns once the mirror has what was appended, if the mode demands that. Without entries, it reads them.
func (l *local) awaitMirror(ctx context.Context, appended Appended, entries []store.Entry) error {
	m, end := l.mirror, appended.Index+appended.Count
	if m == nil || m.Mode != mirror.Dispatch || m.size.Load() >= end {
		return nil
	}
	var err error
	if len(entries) == 0 {
		for entry, readErr := range l.store.Range(appended.Index, end, envelopes) {
			entries, err = append(entries, entry), readErr
		}
	}
	switch dispatches, stops := l.awaited(entries); {
	case err != nil:
	case dispatches:
		err = l.coverInMirror(ctx, end)
	case stops && m.failure() == nil:
		_ = l.coverInMirror(ctx, end) // a run must be stoppable while the mirror is away
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w: %v", ErrUnmirrored, err) //nolint:errorlint // a context's error would say that nothing was appended
	}
	return fmt.Errorf("%w: %w", ErrUnmirrored, err)
}

func (l *local) addMirrorTo(status *Status) {
	status.Unsettled = l.custody.unsettled.Load()
	m := l.mirror
	if m == nil {
		return
	}
	if status.Mirror = MirrorMode(m.Mode); l.readOnly {
		return
	}
	status.Mirrored = min(m.size.Load(), status.Size)
	status.MirrorRepairs = m.repairs.Load()
	status.MirrorErasures = uint64(len(l.custody.erasuresSince(m.purged.Load())))
	if status.MirrorFault = m.failure(); status.MirrorFault == nil && status.MirrorErasures > 0 {
		status.MirrorFault = loadError(&m.purgeFault)
	}
	status.Fault = cmp.Or(m.stopped(), status.Fault)
}
