package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
)

func (l *local) planErasure(ctx context.Context, erasure Erasure) ([]Erased, error) {
	runs := []uint64{erasure.Run}
	var untagged map[uint64][]uint64
	if erasure.Subject != "" {
		var err error
		if runs, untagged, err = l.runsOf(ctx, erasure.Subject); err != nil {
			return nil, err
		}
	}
	results := make([]Erased, len(runs))
	for i, run := range runs {
		var err error
		if results[i], err = l.planRun(ctx, run, erasure); err != nil {
			return nil, err
		}
		results[i].Untagged = untagged[run]
	}
	return results, nil
}

// runsOf asks each run, because a tag's label differs from run to run: nothing stored ties a person's runs together.
// untagged has, by tagged run, those that continue it without the tag.
func (l *local) runsOf(ctx context.Context, subject string) (runs []uint64, untagged map[uint64][]uint64, _ error) {
	untagged, roots := map[uint64][]uint64{}, map[uint64]uint64{}
	for run, err := range l.Runs() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		if tagged, err := l.HasSubject(run, subject); err != nil {
			return nil, nil, err
		} else if tagged {
			runs, roots[run] = append(runs, run), run
		} else if len(runs) > 0 {
			// Another run's damaged opening must not stop an erasure.
			opening, _ := l.envelopeAt(run)
			if body, _ := opening.Body.(event.RunOpened); roots[body.Continues] != 0 {
				root := roots[body.Continues]
				roots[run], untagged[root] = root, append(untagged[root], run)
			}
		}
	}
	if len(runs) == 0 {
		return nil, nil, fmt.Errorf("a run with that subject tag was %w", ErrNotFound)
	}
	return runs, untagged, nil
}

func (l *local) planRun(ctx context.Context, run uint64, erasure Erasure) (Erased, error) {
	head, err := l.Head(run)
	if err != nil {
		return Erased{}, err
	}
	result := Erased{Run: run, Open: !head.Sealed}
	if result.Kept = l.checkErasable(run, head.Time); result.Kept != nil {
		if erasure.Partial {
			return result, nil
		}
		return Erased{}, result.Kept
	}
	if i := slices.IndexFunc(erasure.Seqs, func(seq uint64) bool { return seq >= head.Events }); i >= 0 {
		return Erased{}, fmt.Errorf("event %d of run %d was %w: its last is %d", erasure.Seqs[i], run, ErrNotFound, head.Events-1)
	}
	err = l.selectEvents(ctx, &result, erasure.Seqs, head.Events)
	return result, err
}

// selectEvents fills in what is left to erase of the chosen events, or of all if none is chosen.
// It reads envelopes only, so that a damaged payload can be erased too.
func (l *local) selectEvents(ctx context.Context, result *Erased, seqs []uint64, length uint64) error {
	chosen := map[uint64]bool{}
	for _, seq := range seqs {
		chosen[seq] = true
	}
	governed := false
	for entry, err := range l.store.Run(result.Run, 0, length, envelopes) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		e, err := eventOf(entry)
		if err != nil {
			return err
		}
		if chosen[e.Seq] && e.Payload.State == event.Absent {
			return invalid("event %d of run %d has no payload to erase", e.Seq, e.Run)
		}
		selected := len(seqs) == 0 || chosen[e.Seq] || governed && e.Seq == 1
		switch body := e.Body.(type) {
		case event.RunOpened:
			governed = body.Mode == event.Governed
		case event.ToolCall:
			selected = selected || body.Message != 0 && chosen[body.Message]
		case event.ToolResult:
			selected = selected || body.Message != 0 && chosen[body.Message]
		}
		if selected && !l.custody.records(e.Run, e.Seq, event.MaxInteger) {
			result.include(e)
		}
	}
	return nil
}

func (r *Erased) include(e event.Event) {
	if e.Payload.State != event.Absent {
		r.Payloads++
	}
	if last := len(r.Spans) - 1; last >= 0 && r.Spans[last].LastSeq+1 == e.Seq {
		r.Spans[last].LastSeq = e.Seq
		return
	}
	r.Spans = append(r.Spans, event.Erasure{Run: r.Run, FirstSeq: e.Seq, LastSeq: e.Seq})
}
