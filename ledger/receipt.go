package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/verify"
)

func (l *local) Receipt(ctx context.Context, run, seq uint64) ([]byte, error) {
	p, err := l.include(ctx, run, seq)
	if err != nil {
		return nil, err
	}
	return verify.FormatReceipt(p.event, p.path, p.checkpoint.note)
}

func (l *local) COSEReceipt(ctx context.Context, run, seq uint64) ([]byte, error) {
	if err := l.enter(); err != nil {
		return nil, err
	}
	defer l.writers.Done()
	for {
		ring := l.keys.Load()
		p, err := l.include(ctx, run, seq)
		switch {
		case err != nil:
			return nil, err
		case ring.key == nil:
			return nil, errKeyLost
		case ring == l.keys.Load(): // or else the checkpoint may be the next key's
			receipt, err := l.signing.wait.await(ctx, func(context.Context) ([]byte, error) {
				return verify.FormatCOSEReceipt(p.event, p.path, p.checkpoint.note, ring.key)
			})
			if errors.Is(err, errKeySilent) {
				return nil, fmt.Errorf("%w: %w", ErrUnsigned, err)
			}
			return receipt, err
		}
	}
}

// inclusion is an event and its proof.
type inclusion struct {
	event      event.Event
	path       []merkle.Hash
	checkpoint *signedCheckpoint
}

func (l *local) include(ctx context.Context, run, seq uint64) (p inclusion, err error) {
	if p.event, err = l.event(run, seq, true); err != nil {
		return p, err
	}
	if p.checkpoint, err = l.vouched(ctx, p.event.Index+1); err != nil {
		return p, err
	}
	p.path, err = l.treeAt(p.checkpoint).ProveInclusion(p.event.Index)
	if err != nil || merkle.CheckInclusion(p.checkpoint.Head, p.event.Index, hashLeaf(p.event.Leaf()), p.path) != nil {
		return p, cmp.Or(err, fmt.Errorf("%w: event %d of run %d is not what was signed", ErrCorrupt, seq, run))
	}
	return p, nil
}
