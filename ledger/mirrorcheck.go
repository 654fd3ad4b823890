package ledger

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/docket-ledger/docket/ledger/internal/store"
)

// checkMirror reads the whole mirror, as a restore would, and compares it with the store. The caller has the turn of erasing.
func (l *local) checkMirror(ctx context.Context) (size uint64, _ error) {
	remote, sent, signed := l.mirror.remote, l.mirror.size.Load(), l.Status().Signed
	tip, err := remote.Tip(ctx)
	if err != nil {
		return 0, err
	}
	if tip.Size == 0 {
		return 0, fmt.Errorf("%w: %s has none of the log", ErrMirrorUnfit, l.mirror.To)
	}
	var own claim
	if err := readJSON(l.signing.files, l.claimPath(), &own); err != nil {
		return 0, err
	}
	sent = max(sent, own.Mirrored)
	if err := l.checkTip(tip, own, sentTo(tip, own, signed)); err != nil {
		return 0, err
	}
	reader, err := remote.NewReader(ctx)
	if err != nil {
		return 0, err
	}
	next, stop := iter.Pull2(l.store.Range(0, tip.Size, store.All(store.Everything)))
	defer stop()
	var leftover error
	err = reader.Read(ctx, tip.Steps, func(mirrored store.Entry) error {
		stored, err, _ := next()
		if err != nil {
			return err
		}
		if erasures := l.custody.spansOf(mirrored.Run); mirrored.Scrub(erasures) && leftover == nil {
			leftover = fmt.Errorf("%w as it is: it still has what was erased of run %d; erase that again", ErrMirrorUnfit, mirrored.Run)
		}
		// The reader has checked the payload against the envelope.
		if mirrored.Leaf() != stored.Leaf() || mirrored.State != stored.State || !slices.Equal(mirrored.Labels, stored.Labels) {
			return fmt.Errorf("%w: the event at log index %d is not the store's", ErrMirrorUnfit, mirrored.Index)
		}
		return nil
	})
	switch {
	case err != nil:
		return 0, err
	case tip.Size < sent:
		return tip.Size, fmt.Errorf("%w: it has only %d of the %d events that were sent to it; its writer sends them again", ErrMirrorUnfit, tip.Size, sent)
	case l.readOnly && tip.Mode.Fences() && tip.Size < signed:
		return tip.Size, fmt.Errorf("%w: it is the guard, and has only %d of the %d events that were signed", ErrMirrorUnfit, tip.Size, signed)
	case leftover != nil:
		return tip.Size, leftover
	}
	if err := remote.ReadModules(ctx, func([]byte) error { return nil }); err != nil {
		return tip.Size, err
	}
	return tip.Size, l.checkMirrorLeftovers(ctx, tip.Steps)
}

// checkMirrorLeftovers looks for what was erased where a restore would not: in earlier versions, and in stray files.
func (l *local) checkMirrorLeftovers(ctx context.Context, steps uint64) error {
	indexes, err := l.indexesOf(l.custody.allErasures())
	if err != nil {
		return err
	}
	index, place, err := l.mirror.remote.Leftover(ctx, steps, indexes)
	if err != nil || place == "" {
		return err
	}
	var run uint64
	for entry, err := range l.store.Range(index, index+1, envelopes) {
		if err != nil {
			return err
		}
		run = entry.Run
	}
	return fmt.Errorf("%w as it is: what was erased of run %d may still be in %s; erase that again", ErrMirrorUnfit, run, place)
}
