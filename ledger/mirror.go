package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/ledger/internal/mirror"
)

const (
	// mirrorPoll is how often an idle writer looks for a successor, and mirrorRetry how often a mirror that is away is tried.
	mirrorPoll  = 5 * time.Second
	mirrorRetry = 500 * time.Millisecond
	// mirrorPatience is how long a mirror may take over one segment before it counts as away.
	mirrorPatience = 30 * time.Second
)

// errErasedMeanwhile says that payloads may have been left out for an erasure that the checkpoint does not cover.
// A restore could not tell that from a loss, so the step waits for a later checkpoint.
var errErasedMeanwhile = errors.New("an erasure is not under a checkpoint yet")

// mirroring is a ledger's side of its mirror. Its turn comes after those of erasing and of signing.
type mirroring struct {
	binding
	remote mirror.Mirror
	maxLag uint64
	id     string
	wake   chan struct{}

	turn   turn
	writer *mirror.Writer // nil until the mirror has been reached
	bound  mirror.Mode    // the mode in the guard's folder
	opened uint64         // the size of the log before anything was appended under this process's mode
	// presumed is what the mirror had when the last process ended. It counts for the lag until the mirror is reached.
	presumed atomic.Uint64
	// suspect says that the mirror seems to have lost something, and repairing that it has, until it is claimed again.
	suspect, repairing bool

	repairs      atomic.Uint64
	size, purged atomic.Uint64
	fault        atomic.Pointer[error]
	fenced       atomic.Pointer[error]
	purgeFault   atomic.Pointer[error]
	since        atomic.Pointer[time.Time] // when the holder of the turn last got anywhere
}

func (m *mirroring) progress() { m.since.Store(new(time.Now())) }

func loadError(p *atomic.Pointer[error]) error {
	if err := p.Load(); err != nil {
		return *err
	}
	return nil
}

// stopped returns ErrFenced once another writer has taken over. It takes a nil mirror.
func (m *mirroring) stopped() error {
	if m == nil {
		return nil
	}
	return loadError(&m.fenced)
}

// failure returns why the mirror is not keeping up, if it is not merely busy.
func (m *mirroring) failure() error {
	if err := loadError(&m.fault); err != nil {
		return err
	}
	if since := m.since.Load(); since != nil && time.Since(*since) > mirrorPatience {
		return fmt.Errorf("%w: it has not answered for %v", ErrMirror, mirrorPatience)
	}
	return nil
}

// withMirror runs use as the mirror's writer, with no step in doubt, and notes how it went.
func (l *local) withMirror(ctx context.Context, use func(context.Context) error) error {
	m := l.mirror
	if err := m.turn.take(ctx); err != nil {
		return err
	}
	defer m.turn.release()
	if err := m.stopped(); err != nil {
		return err
	}
	m.progress()
	defer m.since.Store(nil)
	err := l.asWriter(ctx, use)
	if errors.Is(err, mirror.ErrLost) {
		err = l.asWriter(ctx, use)
	}
	if m.writer != nil {
		tip := m.writer.Tip()
		m.size.Store(tip.Size)
		m.purged.Store(tip.Purged)
		// The guard's folder learns of a weaker mode after the mirror has.
		if err == nil && tip.Mode != m.bound {
			err = l.bind(tip.Mode)
		}
	}
	switch {
	case errors.Is(err, ErrFenced):
		m.fault.Store(&err)
		m.fenced.Store(&err)
		l.claim.Fenced = m.To
		_ = l.saveClaim() // without it, the next open must hear it from the mirror
	case err == nil:
		m.fault.Store(nil)
	case ctx.Err() != nil:
		return ctx.Err()
	case !errors.Is(err, errErasedMeanwhile):
		m.fault.Store(&err)
	}
	return err
}

func (l *local) asWriter(ctx context.Context, use func(context.Context) error) (err error) {
	if m := l.mirror; m.writer == nil {
		err = l.attach(ctx)
	} else {
		err = m.writer.Settle(ctx)
	}
	if err == nil {
		err = use(ctx)
	}
	if errors.Is(err, mirror.ErrLost) {
		l.dropWriter()
	}
	return err
}

// publish returns once the mirror has a checkpoint of that size or more, and all that it covers.
func (l *local) publish(ctx context.Context, checkpoint *signedCheckpoint) error {
	return l.withMirror(ctx, func(ctx context.Context) error { return l.extendMirror(ctx, checkpoint) })
}

func (l *local) extendMirror(ctx context.Context, checkpoint *signedCheckpoint) error {
	w := l.mirror.writer
	tip := w.Tip()
	if checkpoint.Size <= tip.Size {
		return nil
	}
	if checkpoint.Size < w.Reach() {
		return errErasedMeanwhile // or for whatever reason a larger checkpoint was not released; the next one is as large
	}
	if err := w.Upload(ctx, checkpoint.Size); err != nil {
		return err
	}
	if l.custody.erasedSince(checkpoint.Size) {
		return errErasedMeanwhile
	}
	mode, err := l.promise(tip, checkpoint.Size)
	if err != nil {
		return err
	}
	return w.Commit(ctx, mirror.State{Mode: mode, Size: checkpoint.Size, Checkpoint: string(checkpoint.note), Purged: tip.Purged})
}

// guardInMirror comes between a signature and its release.
func (l *local) guardInMirror(ctx context.Context, checkpoint *signedCheckpoint) error {
	m := l.mirror
	if m == nil {
		return nil
	}
	if m.Mode.Fences() {
		return l.publish(ctx, checkpoint)
	}
	return m.stopped()
}

func (m *mirroring) noteCheckpoint() {
	if m != nil && !m.Mode.Fences() {
		m.nudge()
	}
}

// nudge has the work in the background done now, and not at the next poll.
func (m *mirroring) nudge() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// coverInMirror returns once the mirror has the log's first size events.
func (l *local) coverInMirror(ctx context.Context, size uint64) error {
	for l.mirror.size.Load() < size {
		checkpoint, err := l.sign(ctx, size)
		if err == nil && l.mirror.size.Load() < size {
			err = l.publish(ctx, checkpoint)
		}
		if !errors.Is(err, errErasedMeanwhile) {
			return err
		}
		size = l.store.Size()
	}
	return nil
}

func (l *local) mirrorInBackground() {
	m, ctx := l.mirror, l.untilClosed()
	audit := mirrorAudit{last: time.Now()}
	for pause := time.Duration(0); m.stopped() == nil; {
		select {
		case <-m.wake:
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		var w *mirror.Writer
		var steps uint64
		err := l.withMirror(ctx, func(ctx context.Context) error {
			w, steps = m.writer, m.writer.Tip().Steps
			return l.followMirror(ctx)
		})
		if err == nil && audit.isDue(steps) {
			err = l.auditMirror(ctx, &audit, w, steps)
		}
		if pause = mirrorPoll; err != nil {
			pause = mirrorRetry
		} else {
			_ = l.resumeMirrorErasures(ctx) // Status reports the fault, and the next round tries again
		}
	}
}

// followMirror sends the latest checkpoint, or else looks for a successor or a rollback. The caller has the mirror's turn.
func (l *local) followMirror(ctx context.Context) error {
	m := l.mirror
	if latest := l.checkpoints.latest.Load(); latest != nil && latest.Size > m.writer.Tip().Size {
		return l.extendMirror(ctx, latest)
	}
	if fault := loadError(&m.fault); m.Mode.Fences() && fault != nil && l.store.Size() > m.writer.Tip().Size {
		if errors.Is(fault, mirror.ErrLost) {
			return errMirrorClaimedAgain
		}
		return fault // it stands until a checkpoint gets through
	}
	return m.writer.Poll(ctx)
}

// closeMirror leaves nothing for the next writer to send.
func (l *local) closeMirror() error {
	if l.mirror == nil {
		return nil
	}
	ctx := context.Background()
	if err := l.coverInMirror(ctx, l.store.Size()); err != nil {
		return err
	}
	// With nothing to send, a rollback since the last poll would go unnoticed. A mirror that is away has all as far as is known.
	if l.mirror.failure() == nil {
		_ = l.withMirror(ctx, l.followMirror)
	}
	if err := l.coverInMirror(ctx, l.store.Size()); err != nil {
		return err
	}
	return l.resumeMirrorErasures(ctx)
}

// rememberMirrored is for the next process. Where the mirror is the guard, the last checkpoint tells that.
func (l *local) rememberMirrored() {
	if m := l.mirror; m != nil && !m.bound.Fences() && m.writer != nil {
		l.claim.Mirrored = m.size.Load()
		_ = l.saveClaim() // an older figure only makes the lag seem larger
	}
}

func (l *local) resumeMirrorErasures(ctx context.Context) error {
	if !l.unfinishedInMirror() {
		return l.keepMirrorMark()
	}
	if err := l.custody.erasing.take(ctx); err != nil {
		return err
	}
	defer l.custody.erasing.release()
	return l.eraseInMirror(ctx, nil)
}

// eraseInMirror carries out there the erasures that it lacks, and again those of some runs. The caller has the turn of erasing.
func (l *local) eraseInMirror(ctx context.Context, again []Erased) (err error) {
	if l.mirror == nil || len(l.dueInMirror(l.mirror.purged.Load(), again)) == 0 {
		return nil
	}
	defer func() { l.mirror.purgeFault.Store(&err) }()
	if err = l.purgeMirror(ctx, again); errors.Is(err, errMirrorClaimedAgain) {
		err = l.purgeMirror(ctx, again)
	}
	return err
}

func (l *local) dueInMirror(purged uint64, again []Erased) []placedErasure {
	erasures := l.custody.erasuresSince(purged)
	for _, erased := range again {
		erasures = append(erasures, l.custody.erasuresOf(erased.Run)...)
	}
	return erasures
}

func (l *local) purgeMirror(ctx context.Context, again []Erased) error {
	m, size := l.mirror, l.store.Size()
	// The record goes first: a restore then leaves the payloads out, whatever else fails.
	if err := l.coverInMirror(ctx, size); err != nil {
		return err
	}
	var w *mirror.Writer
	var tip mirror.Tip
	err := l.withMirror(ctx, func(ctx context.Context) error {
		w, tip = m.writer, m.writer.Tip()
		return w.Poll(ctx)
	})
	if err != nil {
		return err
	}
	if tip.Size < size {
		return errMirrorClaimedAgain
	}
	asSameWriter := func(ctx context.Context, use func(context.Context) error) error {
		same := true
		err := l.withMirror(ctx, func(ctx context.Context) error {
			if same = m.writer == w; !same {
				return nil
			}
			return use(ctx)
		})
		if err == nil && !same {
			return errMirrorClaimedAgain
		}
		return err
	}
	indexes, err := l.indexesOf(l.dueInMirror(tip.Purged, again))
	if err != nil {
		return err
	}
	// Without the turn, so that checkpoints go on.
	err = w.Purge(ctx, tip.Steps, indexes, func(ctx context.Context) error { return asSameWriter(ctx, w.Poll) })
	if errors.Is(err, ErrMirrorUnfit) && errors.Is(m.remote.Audit(ctx, 0, tip.Steps), mirror.ErrLost) {
		err = asSameWriter(ctx, func(context.Context) error { return mirror.ErrLost })
	}
	if err != nil {
		return err
	}
	// This step also shows that no successor had taken over, whose files the purge would have missed.
	if err := asSameWriter(ctx, func(ctx context.Context) error { return w.MarkPurged(ctx, tip.Size) }); err != nil {
		return err
	}
	return l.keepMirrorMark()
}

// indexesOf returns in order where the erasures change the log.
func (l *local) indexesOf(erasures []placedErasure) (indexes []uint64, _ error) {
	for _, x := range erasures {
		indexes = append(indexes, x.Run) // the opening bears the key that opened the run
		for entry, err := range l.store.Run(x.Run, x.FirstSeq, x.LastSeq+1, envelopes) {
			if err != nil {
				return nil, err
			}
			indexes = append(indexes, entry.Index)
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes), nil
}

func (c *custody) erasedSince(size uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastErasure > 0 && c.lastErasure >= size
}

func (c *custody) erasuresSince(size uint64) []placedErasure {
	if !c.erasedSince(size) {
		return nil
	}
	return slices.DeleteFunc(c.allErasures(), func(x placedErasure) bool { return x.index < size })
}
