package findings

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
)

// Of judges one run, given its events in the order of the log. Findings and matches
// are in order of time. It holds what the rules read of each event, and no message or result.
func Of(events iter.Seq2[event.Event, error], limits Thresholds) (Result, error) {
	w, err := NewWatcher(limits)
	if err != nil {
		return Result{}, err
	}
	facts, last, err := w.reader.readAll(events)
	if err != nil {
		return Result{}, err
	}
	slices.SortFunc(facts, compareFacts)
	w.correlation.tree.foresee(facts)
	for _, f := range facts {
		w.advance(f.at)
		w.apply(f)
	}
	w.advance(last)
	w.cycles.endUnfinished()
	for _, c := range w.reader.calls {
		if c.doubted && !w.reader.sealed {
			w.tally.found = append(w.tally.found, new(InDoubt(c.seq, c.tool, c.attempt.at)))
		}
	}
	found, matches := w.take()
	return Result{Findings: found, Matches: append([]Match{}, matches...), NotEvaluated: w.NotEvaluated()}, nil
}

// InDoubt returns the finding for a write of an open run that is in doubt, and whose last attempt began at that time.
func InDoubt(id uint64, tool string, at time.Time) Finding {
	c := &call{mark: mark{id, at}, tool: tool}
	return *new(tally).report(CallWithoutResult, c.mark, c.String()+" is in doubt: it may or may not have had its effect")
}

// readAll returns the facts that the rules need, and the latest time of any event.
func (r *reader) readAll(events iter.Seq2[event.Event, error]) (facts []*fact, last time.Time, err error) {
	for e, err := range events {
		if err != nil {
			return nil, last, err
		}
		f, needed := r.read(e)
		if f.setsClock {
			backdate(facts, f, e.SourceTime)
			last = f.at
		}
		last = later(last, f.at)
		if _, seals := f.body.(event.RunSealed); seals {
			f.at = last
		}
		if needed {
			facts = append(facts, f)
		}
	}
	return facts, last, nil
}

// backdate moves what came before an import's first source time to that time.
func backdate(facts []*fact, first *fact, to time.Time) {
	for _, f := range append(slices.Clip(facts), first) {
		if f.at = to; f.call != nil {
			f.call.at, f.call.attempt.at, f.call.latest = to, to, to
		}
	}
}

// compareFacts keeps the log's order within one instant, except that a source's
// coarse clock must not put an action before its intent.
func compareFacts(a, b *fact) int {
	rank := func(f *fact) int {
		switch f.body.(type) {
		case event.Intent, event.Process:
			if f.sourced {
				return 0
			}
		}
		return 1
	}
	return cmp.Or(a.at.Compare(b.at), rank(a)-rank(b), cmp.Compare(a.seq, b.seq))
}

func compareFindings(a, b Finding) int {
	return cmp.Or(a.At.Compare(b.At), slices.Compare(a.Events, b.Events), cmp.Compare(a.Rule, b.Rule))
}
