package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// A recorded erasure is finished once the guard lists it, and neither the store nor the mirror has what it erased.
// Each of the three leaves a durable mark, so what is left to do is known after a restart, and none waits for another.

// finishPause is the least time between two attempts in the background.
const finishPause = time.Second

// finishing is how far the erasures have come in this folder.
type finishing struct {
	// lastListed is the index of the last erasure in the guard's list.
	lastListed atomic.Uint64
	// fault is why the last attempt failed, and failed tells the background of it.
	fault  atomic.Pointer[error]
	failed chan struct{}
	// attempts is odd during the first attempt at an erasure, which is under way and not yet unfinished.
	attempts atomic.Uint64
	// mirrorMark is one more than the store's mark of what is done in the mirror, or 0 if it has none.
	mirrorMark atomic.Uint64
}

// finishErasures brings the guard's list up to date, and destroys what is hidden. The caller has the turn of erasing.
func (l *local) finishErasures() error {
	err := l.listErasures()
	if l.store.Hiding() {
		err = errors.Join(err, l.store.Purge())
	}
	f := &l.custody.finishing
	if f.fault.Store(&err); err != nil {
		select {
		case f.failed <- struct{}{}:
		default:
		}
	}
	return err
}

// finishAtOpen lets a ledger open with an erasure that waits for room or for the guard.
func (l *local) finishAtOpen() error {
	err := l.finishErasures()
	if err == nil || l.store.Failure() == nil && (errors.Is(err, ErrNoSpace) || errors.Is(err, ErrGuardWrite)) {
		return nil
	}
	return fmt.Errorf("finishing an erasure: %w", err)
}

// finishForReader does what a crash has left of an erasure. If that fails, what was erased stays hidden.
func (l *local) finishForReader() {
	if !l.unfinishedHere() || l.Status().Fault != nil {
		return
	}
	l.noteFault(l.finishAtOpen())
}

func (l *local) finishInBackground() {
	ctx := l.untilClosed()
	for pause := finishPause; l.store.Failure() == nil; {
		select {
		case <-l.custody.finishing.failed:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		if l.custody.erasing.take(ctx) != nil {
			return
		}
		began := time.Now()
		_ = l.finishErasures() // Status reports the fault, and the next round tries again
		l.custody.erasing.release()
		// An attempt that runs out of room has been costly.
		pause = max(finishPause, 10*time.Since(began))
	}
}

func (l *local) unfinishedHere() bool {
	return l.store.Hiding() || l.custody.erasedSince(l.custody.finishing.lastListed.Load()+1)
}

func (l *local) unfinishedInMirror() bool {
	return l.mirror != nil && l.custody.erasedSince(l.mirror.purged.Load())
}

// beginAttempt keeps an erasure that goes well from showing as unfinished. The caller has the turn of erasing.
func (l *local) beginAttempt() (end func()) {
	if l.unfinishedHere() || l.unfinishedInMirror() {
		return func() {}
	}
	attempts := &l.custody.finishing.attempts
	attempts.Add(1)
	return func() { attempts.Add(1) }
}

// unfinished returns [ErrUnfinished] with its cause, unless every erasure is finished or going well.
func (l *local) unfinished() error {
	f := &l.custody.finishing
	before := f.attempts.Load()
	here, inMirror := l.unfinishedHere(), l.unfinishedInMirror()
	if before%2 == 1 || f.attempts.Load() != before {
		here, inMirror = false, inMirror && l.mirror.failure() != nil
	}
	var hereErr, mirrorErr error
	if here {
		hereErr = cmp.Or(loadError(&f.fault), errNeedsWriter)
	}
	if inMirror {
		mirrorErr = cmp.Or(l.mirror.failure(), loadError(&l.mirror.purgeFault), errNeedsWriter)
	}
	return unfinishedFor(hereErr, mirrorErr)
}

var errNeedsWriter = errors.New("that is left to the ledger's writer")

func unfinishedFor(here, inMirror error) error {
	switch {
	case here != nil:
		return fmt.Errorf("%w: %w", ErrUnfinished, here)
	case inMirror != nil:
		return fmt.Errorf("%w in the mirror: %w", ErrUnfinished, inMirror)
	}
	return nil
}

// preferUnfinished leaves out that a name or a tag was not found, since the unfinished erasure may have taken it.
func preferUnfinished(unfinished, err error) error {
	switch {
	case unfinished == nil:
		return err
	case errors.Is(err, ErrNotFound):
		return unfinished
	}
	return errors.Join(err, unfinished)
}

// loadMirrorMark tells what is done in the mirror until that is reached. Without a mark, as in a store that was
// just restored, a writer has to ask the mirror, and a reader leaves that to a check.
func (l *local) loadMirrorMark() {
	if l.mirror == nil {
		return
	}
	size, marked, err := l.store.PurgedInMirror()
	if l.noteFault(err); marked {
		l.custody.finishing.mirrorMark.Store(size + 1)
	} else if l.readOnly {
		size = l.store.Size()
	}
	l.mirror.purged.Store(size)
}

func (l *local) keepMirrorMark() error {
	if l.mirror == nil {
		return nil
	}
	size := l.mirror.purged.Load()
	if l.custody.finishing.mirrorMark.Swap(size+1) == size+1 {
		return nil
	}
	return l.store.MarkPurgedInMirror(size)
}
