package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/docket-ledger/docket/ledger/internal/mirror"
	"github.com/docket-ledger/docket/verify"
)

// idleAuditPause is the time between two audits of a mirror that has not grown. One that has gets an audit with each poll.
const idleAuditPause = time.Minute

// errMirrorClaimedAgain says that the mirror had lost something, so that what was begun before the repair must start over.
var errMirrorClaimedAgain = fmt.Errorf("%w: it was repaired meanwhile", ErrMirror)

// dropWriter has the next use of the mirror repair it and claim it again. The caller has the mirror's turn.
func (l *local) dropWriter() {
	m := l.mirror
	// The new id keeps the names of the steps to come apart from those that were lost, and that may yet come back.
	m.writer, m.id, m.suspect = nil, mirror.NewWriterID(), true
	l.claim.Mirrored = max(l.claim.Mirrored, m.size.Load())
	m.presumed.Store(l.claim.Mirrored)
	m.size.Store(0)
}

// sentTo returns how many events a mirror with that tip is known to have had.
func sentTo(tip mirror.Tip, own claim, signed uint64) uint64 {
	if tip.Mode.Fences() {
		return max(own.Mirrored, signed)
	}
	return own.Mirrored
}

// repairMirror fills the gaps before the tip, and reports whether there were any. Unless a loss is
// suspected, it looks only at the last steps and at some others, so that an open stays cheap.
func (l *local) repairMirror(ctx context.Context, tip mirror.Tip) (repaired bool, _ error) {
	m, source := l.mirror, l.mirrorSource()
	if tip.Size == 0 {
		return false, nil
	}
	repairFrom := func(first uint64) error {
		found, err := m.remote.Repair(ctx, source, first, min(first+mirror.Stretch, tip.Steps))
		repaired, m.suspect = repaired || found, m.suspect || found
		m.progress()
		return err
	}
	if last := tip.Steps - min(tip.Steps, mirror.Stretch); !m.suspect {
		if err := repairFrom(last); err != nil || last == 0 {
			return repaired, err
		}
		if err := repairFrom(rand.N(last) / mirror.Stretch * mirror.Stretch); err != nil {
			return repaired, err
		}
	}
	for first := uint64(0); m.suspect && first < tip.Steps; first += mirror.Stretch {
		if err := repairFrom(first); err != nil {
			return repaired, err
		}
	}
	return repaired, nil
}

// signPrefix returns a checkpoint of the log's first events, for a step that takes the place of lost ones.
func (l *local) signPrefix(ctx context.Context, size uint64) ([]byte, error) {
	tree := l.store.Tree()
	if size > tree.Size {
		return nil, fmt.Errorf("%w: one of its steps %w", ErrMirrorUnfit, errAhead(size, tree.Size))
	}
	tree.Size = size
	head, err := tree.Head()
	if err != nil {
		return nil, err
	}
	return l.signNote(ctx, verify.Checkpoint{Origin: l.origin, Head: head})
}

// mirrorAudit goes through the mirror's steps again and again, a stretch at a time.
type mirrorAudit struct {
	next  uint64
	steps uint64 // how many the mirror had at the last audit
	last  time.Time
}

func (a *mirrorAudit) isDue(steps uint64) bool {
	since := time.Since(a.last)
	return since >= idleAuditPause || since >= mirrorPoll && steps != a.steps
}

// auditMirror looks for gaps in the next stretch. It does so without the turn, so that checkpoints go on.
func (l *local) auditMirror(ctx context.Context, a *mirrorAudit, w *mirror.Writer, steps uint64) error {
	m := l.mirror
	if a.next >= steps {
		a.next = 0
	}
	end := min(a.next+mirror.Stretch, steps)
	found := m.remote.Audit(ctx, a.next, end)
	if a.steps, a.last = steps, time.Now(); found == nil {
		a.next = end
	}
	return l.withMirror(ctx, func(ctx context.Context) error {
		if m.writer != w {
			return nil
		}
		if errors.Is(found, mirror.ErrLost) || errors.Is(found, ErrMirrorUnfit) {
			return fmt.Errorf("%w: %w", mirror.ErrLost, found)
		}
		w.ForgetModules()
		return w.SendModules(ctx)
	})
}
