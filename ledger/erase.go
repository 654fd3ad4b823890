package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
)

// Erasure says what to erase. Give a Run or a Subject. Unless Seqs is given, a run takes its continuations along.
type Erasure struct {
	Run uint64
	// Seqs, if any, narrows a Run to these events. A message takes its tool calls along,
	// and any erasure in a governed run takes the key of its fingerprints.
	Seqs []uint64
	// Subject selects every run that has this tag, and Subjects every run that has one of these. Each must find a run.
	Subject  string
	Subjects []string
	// Reason is required. It is kept in run 0 with who acted (see [WithActor]), is left out of evidence,
	// and can never be erased.
	Reason string
	// Partial passes over the subject's runs that a hold or the retention period keeps, instead of erasing none.
	// A run and its continuations are kept together.
	Partial bool
	// DryRun only says what would be erased.
	DryRun bool
}

// Erased is what an erasure did in one run.
type Erased struct {
	Run uint64
	// Continues is the run that it continues, or 0.
	Continues uint64
	// Spans are the erasure events that it recorded. There are none if all was erased before.
	Spans []event.Erasure
	// Payloads counts those that it destroyed.
	Payloads uint64
	// Open says that the run has no seal, and so may get new payloads.
	Open bool
	// Kept is why a Partial erasure passed over the run: [ErrHeld] or [ErrRetained].
	Kept error
}

func (e Erasure) tags() []string {
	if e.Subject == "" {
		return e.Subjects
	}
	return append([]string{e.Subject}, e.Subjects...)
}

func (e Erasure) check() error {
	switch bySubject := len(e.tags()) > 0; {
	case strings.TrimSpace(e.Reason) == "" && !e.DryRun:
		return invalid("an erasure needs a reason")
	case bySubject && (e.Run != 0 || len(e.Seqs) > 0):
		return invalid("erase either by run or by subject")
	case !bySubject && e.Run == event.LedgerRun:
		return invalid("run 0 is the ledger's own: it holds its keys and its record of erasures, and is never erased")
	case !bySubject && e.Partial:
		return invalid("only an erasure by subject can be partial")
	}
	return nil
}

func (l *local) Erase(ctx context.Context, erasure Erasure) ([]Erased, error) {
	if err := erasure.check(); err != nil {
		return nil, err
	}
	if erasure.DryRun {
		results, err := l.planErasure(ctx, erasure)
		return results, preferUnfinished(l.unfinished(), err)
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
	endAttempt := l.beginAttempt()
	err := l.deciding(ctx, func() (err error) {
		results, err = l.recordErasures(ctx, erasure)
		return err
	})
	// Also after a refusal: this call may be the repeat of one that failed once it had hidden the run's name or tag.
	hereErr := l.finishErasures()
	mirrorErr := l.eraseInMirror(context.WithoutCancel(ctx), results)
	endAttempt()
	if mirrorErr != nil {
		l.mirror.nudge()
	}
	return results, preferUnfinished(unfinishedFor(hereErr, mirrorErr), err)
}

// recordErasures returns the runs that it has dealt with, also with an error. It goes on until it finds no more,
// so a continuation that opens meanwhile is either found here or finds its run erased.
func (l *local) recordErasures(ctx context.Context, erasure Erasure) (results []Erased, _ error) {
	for p := l.newErasurePlan(erasure); ; {
		targets, err := p.find(ctx)
		if err != nil {
			return results, err
		}
		if len(targets) == 0 {
			return results, p.incomplete()
		}
		if err := p.record(ctx, targets); err != nil {
			return results, err
		}
		results = append(results, resultsOf(targets)...)
		// New runs of the subject are no part of this erasure, and might never stop coming.
		p.found, ctx = nil, context.WithoutCancel(ctx) //nolint:fatcontext // it is left soon
	}
}

// record decides and records while none of the runs can grow, since retention counts from a run's last event.
func (p *erasurePlan) record(ctx context.Context, targets []target) error {
	l := p.ledger
	for _, t := range targets {
		if head, err := l.Head(t.Run); err != nil {
			return err
		} else if head.Sealed {
			continue
		}
		slot, err := l.runs.acquire(ctx, t.Run)
		if err != nil {
			return err
		}
		defer l.runs.release(t.Run, slot)
	}
	if err := p.decide(ctx, targets); err != nil {
		return err
	}
	var drafts []event.Draft
	var youngest target
	for _, t := range targets {
		for _, span := range t.Spans {
			drafts = append(drafts, because(ctx, span, p.Reason))
		}
		if len(t.Spans) > 0 && !t.head.Time.Before(youngest.head.Time) {
			youngest = t
		}
	}
	// The clock may step back before the events get their time, by which the verifier judges them.
	admit := func(at time.Time) error { return l.checkErasable(youngest.Run, youngest.head.Time, at) }
	// If it takes several batches, the earliest runs come last: a repeat finds the others through them.
	for _, batch := range slices.Backward(slices.Collect(slices.Chunk(drafts, MaxBatchEvents))) {
		// A crash before this leaves the runs whole. After it, the next open finds the events and goes on.
		if err := l.recordIf(admit, batch...); err != nil {
			return err
		}
		for _, draft := range batch {
			span, _ := draft.Body.(event.Erasure)
			l.store.Hide(span)
		}
	}
	return nil
}
