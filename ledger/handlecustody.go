package ledger

import (
	"context"
	"fmt"
	"io"
	"time"
)

// Check derives every commitment, chain, tile, index and checkpoint again, and compares the store with its
// guard. It streams, and appends go on meanwhile. Damage is a result; the error says that the check could not be made.
func (l *Ledger) Check(ctx context.Context) (Checked, error) {
	return opCheck.call(ctx, l, none{})
}

// Backup streams the whole log with its payloads to w, for [Restore]. It holds no signing key, guard or
// config.yaml. Every event is checked on the way. Appends go on meanwhile, and erasures wait.
// After an error, what w got is no backup.
func (l *Ledger) Backup(ctx context.Context, w io.Writer) (BackedUp, error) {
	if held := l.writer(); held != nil {
		return held.Backup(ctx, w)
	}
	x, err := opBackupExtent.call(ctx, l, none{})
	if err != nil {
		return BackedUp{}, err
	}
	return opBackup.stream(ctx, l, w, x)
}

// Erase records an erasure in run 0, and then destroys the payloads and their salts. Envelopes and
// proofs stay. An event's idempotency key goes with it, a run's name and subject tags go with its
// opening, and the Key that opened the run goes with any erasure in it.
//
// When it returns nil, the guard lists every erasure, and no file of the ledger or its mirror holds what was erased.
// The context is honoured until the first event is recorded. From that event on no reader sees the payloads. If the
// rest fails, this call and every later one return [ErrUnfinished] until the ledger has finished it, which it does by
// itself. Appends go on, but for short pauses.
// A process that has joined stops yielding what it has read ahead by the time the call returns.
func (l *Ledger) Erase(ctx context.Context, erasure Erasure) ([]Erased, error) {
	if erasure.DryRun {
		return opPlanErasure.call(ctx, l, erasure)
	}
	erased, err := opErase.write(ctx, l, erasure)
	if len(erased) > 0 && l.shared.Load() {
		time.Sleep(erasureNotice)
	}
	return erased, err
}

// StartLate is [Ledger.Start] for a continuation that holds only what its run could no longer take, such as a result
// that came after the seal. If that run has been erased whole, the continuation is erased too.
func (l *Ledger) StartLate(ctx context.Context, opening Opening) (Appended, error) {
	opened, err := l.Start(ctx, opening)
	if err != nil {
		return opened, err
	}
	if _, err := opEraseLate.write(context.WithoutCancel(ctx), l, opened.Run); err != nil {
		return opened, fmt.Errorf("run %d is recorded, and may have to be erased: %w", opened.Run, err)
	}
	return opened, nil
}

// Hold puts a run under a legal hold, which refuses every erasure in it and in its continuations until [Ledger.Release].
// A run has one hold, however often it is given. The reason may be empty, and can never be erased.
func (l *Ledger) Hold(ctx context.Context, run uint64, reason string) error {
	_, err := opHold.write(ctx, l, runText{run, reason})
	return err
}

// Release ends a run's legal hold. If it has none, the error is [ErrNotFound],
// or [ErrHeld] if it continues a run that has one.
func (l *Ledger) Release(ctx context.Context, run uint64, reason string) error {
	_, err := opRelease.write(ctx, l, runText{run, reason})
	return err
}

// Holds returns the runs that were put under a legal hold, in order. Their continuations are held with them.
func (l *Ledger) Holds() ([]uint64, error) {
	return opHolds.call(context.Background(), l, none{})
}

// Retention returns how long after a run's last event nothing of it can be erased.
func (l *Ledger) Retention() (time.Duration, error) {
	return opRetention.call(context.Background(), l, none{})
}

// SetRetention records a retention period for all runs, old and new, in place of the last.
// Nothing is erased when it ends. The reason may be empty, and can never be erased.
func (l *Ledger) SetRetention(ctx context.Context, period time.Duration, reason string) error {
	_, err := opRetain.write(ctx, l, retaining{period, reason})
	return err
}
