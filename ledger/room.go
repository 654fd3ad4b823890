package ledger

import (
	"context"

	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
)

// PayloadSizes bounds the payloads of more than 256 KiB, so that a reader can set memory aside before it reads them.
type PayloadSizes = store.Sizes

var (
	opLogSizes = defineFact("log-sizes", func(l *local) PayloadSizes { return l.store.AllSizes() })
	opRunSizes = define("run-sizes", reads, func(_ context.Context, v visit, run uint64) (PayloadSizes, error) {
		return v.store.RunSizes(run), nil
	})
	opAwait = define("await", reads, func(ctx context.Context, v visit, size uint64) (none, error) {
		select {
		case <-v.store.Past(size):
			return none{}, nil
		case <-ctx.Done():
			return none{}, ctx.Err()
		case <-v.closed:
			return none{}, ErrClosed
		}
	})
	opCheckAppend = define("check-append", reads, func(_ context.Context, v visit, _ none) (none, error) {
		return none{}, v.checkAppend()
	})
	opCheckSpace = define("check-space", reads, func(_ context.Context, v visit, size uint64) (none, error) {
		return none{}, v.sequencer.floor.measure().check(size)
	})
)

// LogSizes returns the sizes of all payloads. In a store that has not kept them so far, the first call reads it through.
func (l *Ledger) LogSizes() (PayloadSizes, error) {
	return opLogSizes.call(context.Background(), l, none{})
}

// RunSizes returns the sizes of one run's payloads, which are zero if there is no such run.
func (l *Ledger) RunSizes(run uint64) (PayloadSizes, error) {
	return opRunSizes.call(context.Background(), l, run)
}

// Await returns once the log has more than size events, or has grown at all. Unlike a tail, it reads none of them.
func (l *Ledger) Await(ctx context.Context, size uint64) error {
	_, err := opAwait.call(ctx, l, size)
	return err
}

// CheckSpace returns [ErrNoSpace] if that many more bytes would take the store's disk below its free-space floor.
// Whoever keeps a copy beside the ledger asks before each write.
func (l *Ledger) CheckSpace(size uint64) error {
	_, err := opCheckSpace.call(context.Background(), l, size)
	return err
}

// CheckAppend returns why even the smallest append would be refused now, if it would.
func (l *Ledger) CheckAppend() error {
	_, err := opCheckAppend.call(context.Background(), l, none{})
	return err
}

func (l *local) checkAppend() error {
	if err := l.enter(); err != nil {
		return err
	}
	defer l.writers.Done()
	if err := l.store.Failure(); err != nil {
		return err
	}
	if err := l.admit(&request{entries: make([]store.Entry, 1), leaves: make([]merkle.Hash, 1)}); err != nil {
		return err
	}
	return l.sequencer.floor.measure().check(1)
}
