package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
)

// erasurePlan finds the runs that an erasure reaches: those that it selects, and their continuations.
type erasurePlan struct {
	Erasure
	ledger *local
	// found says of each tag that is looked for whether some run has it.
	found map[string]bool
	// next is the lowest run that has not been looked at.
	next uint64
	// roots has, for each run that is reached, the earliest such run that it is a part of.
	roots map[uint64]uint64
	// kept has, by root, why those runs must be kept.
	kept map[uint64]error
	// unread says that some run's opening is damaged, so that nobody knows which run it continues.
	unread error
	// untagged are the runs that may be the subject's, and that no tag can find.
	untagged []uint64
	// lastUntagging is the index of the latest erasure of an opening that has been looked at.
	lastUntagging uint64
}

// target is what an erasure is to do in one run.
type target struct {
	Erased
	head event.Head
}

func (l *local) newErasurePlan(erasure Erasure) *erasurePlan {
	p := &erasurePlan{
		Erasure: erasure, ledger: l, next: max(erasure.Run, 1),
		found: map[string]bool{}, roots: map[uint64]uint64{}, kept: map[uint64]error{},
	}
	for _, tag := range erasure.tags() {
		p.found[tag] = false
	}
	return p
}

func (l *local) planErasure(ctx context.Context, erasure Erasure) ([]Erased, error) {
	p := l.newErasurePlan(erasure)
	targets, err := p.find(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.decide(ctx, targets); err != nil {
		return nil, err
	}
	return resultsOf(targets), p.incomplete()
}

func resultsOf(targets []target) (results []Erased) {
	for _, t := range targets {
		results = append(results, t.Erased)
	}
	return results
}

// find returns in order the runs that have opened since it was last called, and that the erasure reaches.
// It asks each run, because a tag's label differs from run to run: nothing stored ties a person's runs together.
func (p *erasurePlan) find(ctx context.Context) (targets []target, _ error) {
	if p.Run != 0 {
		if _, err := p.ledger.length(p.Run); err != nil {
			return nil, err
		}
	}
	for run, err := range p.ledger.runsFrom(p.next) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if len(p.Seqs) > 0 && run > p.Run {
			break
		}
		reached, continues, err := p.reaches(run)
		if err != nil {
			return nil, err
		}
		if p.next = run + 1; reached {
			p.roots[run] = cmp.Or(p.roots[continues], run)
			targets = append(targets, target{Erased: Erased{Run: run, Continues: continues}})
		} else if len(p.found) > 0 {
			p.noteUntagged(run)
		}
	}
	for tag, found := range p.found {
		if !found && len(p.found) > 1 {
			return nil, fmt.Errorf("a run with the subject tag %.256q was %w, so none is erased", tag, ErrNotFound)
		} else if !found {
			return nil, cmp.Or(p.incomplete(), fmt.Errorf("a run with that subject tag was %w", ErrNotFound))
		}
	}
	return targets, nil
}

func (p *erasurePlan) reaches(run uint64) (reached bool, continues uint64, err error) {
	reached = run == p.Run
	for tag := range p.found {
		tagged, err := p.ledger.bearsTag(run, tag)
		if err != nil {
			return false, 0, err
		}
		if tagged {
			reached, p.found[tag] = true, true
		}
	}
	if !reached && len(p.roots) == 0 {
		return false, 0, nil
	}
	continues, err = p.ledger.continued(run)
	if !reached && errors.Is(err, ErrCorrupt) {
		// Another run's damage must not stop an erasure, which then cannot be called complete.
		p.unread = fmt.Errorf("run %d may continue a run that is erased, and is left as it is: %w", run, err)
		return false, 0, nil
	}
	return reached || p.roots[continues] != 0, continues, err
}

// decide fills in the targets. A run and its continuations are kept or erased together,
// so that no part loses the tag that it has from another.
func (p *erasurePlan) decide(ctx context.Context, targets []target) (err error) {
	l, now, kept := p.ledger, p.ledger.now(), p.kept
	for i := range targets {
		t, root := &targets[i], p.roots[targets[i].Run]
		if t.head, err = l.Head(t.Run); err != nil {
			return err
		}
		t.Open, t.Kept = !t.head.Sealed, l.checkErasable(t.Run, t.head.Time, now)
		if t.Kept == nil && t.Run == root {
			if t.Kept, err = l.keptByAncestor(t.Run, now); err != nil {
				return err
			}
		}
		if t.Kept != nil && kept[root] == nil {
			if kept[root] = t.Kept; t.Run != root {
				kept[root] = fmt.Errorf("run %d is kept with a continuation: %w", root, t.Kept)
			}
		}
	}
	for i := range targets {
		t := &targets[i]
		if t.Kept = cmp.Or(t.Kept, kept[p.roots[t.Run]]); t.Kept == nil {
			err = p.selectEvents(ctx, t)
		} else if !p.Partial {
			err = t.Kept
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keptByAncestor returns why a run that this one is a part of must be kept, if one must.
func (l *local) keptByAncestor(run uint64, now time.Time) (kept, _ error) {
	for ancestor, err := range l.withAncestors(run) {
		if err != nil {
			return nil, err
		}
		head, err := l.Head(ancestor)
		if err != nil {
			return nil, err
		}
		if kept := l.checkErasable(ancestor, head.Time, now); kept != nil {
			return fmt.Errorf("run %d is kept with the run that it continues: %w", run, kept), nil
		}
	}
	return nil, nil
}

// selectEvents fills in what is left to erase of the chosen events, or of all if none is chosen.
// It reads envelopes only, so that a damaged payload can be erased too.
func (p *erasurePlan) selectEvents(ctx context.Context, result *target) error {
	l, seqs, length := p.ledger, p.Seqs, result.head.Events
	if i := slices.IndexFunc(seqs, func(seq uint64) bool { return seq >= length }); i >= 0 {
		return fmt.Errorf("event %d of run %d was %w: its last is %d", seqs[i], result.Run, ErrNotFound, length-1)
	}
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
