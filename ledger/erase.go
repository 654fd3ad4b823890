package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/event"
)

// Erasure says what to erase. Give a Run or a Subject.
type Erasure struct {
	Run uint64
	// Seqs, if any, narrows a Run to these events. A message takes its tool calls along,
	// and any erasure in a governed run takes the key of its fingerprints.
	Seqs []uint64
	// Subject selects every run that was opened with this tag.
	Subject string
	// Reason is required. It is kept in run 0, is left out of evidence, and can never be erased.
	Reason string
	// Partial passes over the subject's runs that a hold or the retention period keeps, instead of erasing none.
	Partial bool
	// DryRun only says what would be erased.
	DryRun bool
}

// Erased is what an erasure did in one run.
type Erased struct {
	Run uint64
	// Spans are the erasure events that it recorded. There are none if all was erased before.
	Spans []event.Erasure
	// Payloads counts those that it destroyed.
	Payloads uint64
	// Open says that the run has no seal, and so may get new payloads.
	Open bool
	// Kept is why a Partial erasure passed over the run: [ErrHeld] or [ErrRetained].
	Kept error
	// Untagged are the runs that continue this one and lack the Subject's tag. They may be about the same person, and are not erased.
	Untagged []uint64
}

func (e Erasure) check() error {
	switch {
	case strings.TrimSpace(e.Reason) == "" && !e.DryRun:
		return invalid("an erasure needs a reason")
	case e.Subject != "" && (e.Run != 0 || len(e.Seqs) > 0):
		return invalid("erase either by run or by subject")
	case e.Subject == "" && e.Run == event.LedgerRun:
		return invalid("run 0 is the ledger's own: it holds its keys and its record of erasures, and is never erased")
	case e.Subject == "" && e.Partial:
		return invalid("only an erasure by subject can be partial")
	}
	return nil
}

func (l *local) Erase(ctx context.Context, erasure Erasure) ([]Erased, error) {
	if err := erasure.check(); err != nil {
		return nil, err
	}
	if erasure.DryRun {
		return l.planErasure(ctx, erasure)
	}
	if err := l.enter(); err != nil {
		return nil, err
	}
	defer l.writers.Done()
	if err := l.custody.erasing.take(ctx); err != nil {
		return nil, err
	}
	defer l.custody.erasing.release()
	var results []Erased
	err := l.deciding(ctx, func() (err error) {
		results, err = l.recordErasures(ctx, erasure)
		return err
	})
	// Also after a refusal: this call may be the repeat of one that failed once it had hidden the run's name or tag.
	if finishErr := l.finishErasures(); finishErr != nil {
		return results, errors.Join(err, fmt.Errorf("an erasure is recorded, and not finished: %w", finishErr))
	}
	if mirrorErr := l.eraseInMirror(context.WithoutCancel(ctx), results); mirrorErr != nil {
		l.mirror.nudge()
		return results, errors.Join(err, fmt.Errorf("an erasure is done here, and not finished in the mirror: %w", mirrorErr))
	}
	return results, err
}

// recordErasures returns the runs that it has dealt with, also with an error.
func (l *local) recordErasures(ctx context.Context, erasure Erasure) ([]Erased, error) {
	results, err := l.planErasure(ctx, erasure)
	if err != nil {
		return nil, err
	}
	for i, planned := range results {
		// Under the run's turn the plan is made again, since the run may have grown.
		_, err := l.withRun(ctx, planned.Run, func(*Composer) (_ Appended, err error) {
			if results[i], err = l.planRun(ctx, planned.Run, erasure); err != nil {
				return Appended{}, err
			}
			results[i].Untagged = planned.Untagged
			return Appended{}, l.recordSpans(results[i].Spans, erasure.Reason)
		})
		if err != nil {
			return results[:i], err
		}
		ctx = context.WithoutCancel(ctx)
	}
	return results, nil
}

func (l *local) recordSpans(spans []event.Erasure, reason string) error {
	if len(spans) == 0 {
		return nil
	}
	drafts := make([]event.Draft, len(spans))
	for i, span := range spans {
		drafts[i] = because(span, reason)
	}
	// A crash before this leaves the run whole. After it, the next open finds the events and goes on.
	if err := l.record(drafts...); err != nil {
		return err
	}
	for _, span := range spans {
		l.store.Hide(span)
	}
	return nil
}

// finishErasures brings the guard's list up to date, and destroys what is hidden.
func (l *local) finishErasures() error {
	if err := l.listErasures(); err != nil || !l.store.Hiding() {
		return err
	}
	return l.store.Purge()
}
