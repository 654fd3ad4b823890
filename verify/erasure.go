package verify

import (
	"cmp"
	"slices"
	"sort"

	"github.com/docket-ledger/docket/event"
)

// erasedSpan is a stretch of a run whose payloads the capsule calls erased.
// The events of run 0 that prove it come later in the log.
type erasedSpan struct{ run, first, last uint64 }

func (w *walk) noteErased(run *runCheck, seq uint64) {
	if run.erased > 0 && w.erased[run.erased-1].last+1 == seq {
		w.erased[run.erased-1].last = seq
		return
	}
	w.erased = append(w.erased, erasedSpan{run.ID, seq, seq})
	run.erased = len(w.erased)
}

// noteErasure keeps what an erasure says of the events before it. It cannot have destroyed later ones.
func (w *walk) noteErasure(erasure event.Erasure) {
	if run := w.open[erasure.Run]; run != nil {
		if erasure.FirstSeq >= run.head.Events {
			return
		}
		erasure.LastSeq = min(erasure.LastSeq, run.head.Events-1)
	}
	if w.exported.has(erasure.Run) {
		w.erasures[erasure.Run] = append(w.erasures[erasure.Run], erasure)
	}
}

func (w *walk) checkErasures() {
	for run, erasures := range w.erasures {
		w.erasures[run] = mergeErasures(erasures)
	}
	for _, span := range w.erased {
		erasures := w.erasures[span.run]
		i := sort.Search(len(erasures), func(i int) bool { return erasures[i].LastSeq >= span.first })
		unproved := span.first
		if i < len(erasures) && erasures[i].FirstSeq <= span.first {
			unproved = erasures[i].LastSeq + 1
		}
		if unproved <= span.last {
			w.failAt(Incomplete, span.run, unproved, "its payload is said to be erased, and no erasure of it is shown in run 0")
		}
	}
}

// mergeErasures returns the same stretches, in order, with none that touch.
func mergeErasures(erasures []event.Erasure) []event.Erasure {
	slices.SortFunc(erasures, func(a, b event.Erasure) int { return cmp.Compare(a.FirstSeq, b.FirstSeq) })
	merged := erasures[:1]
	for _, next := range erasures[1:] {
		if last := &merged[len(merged)-1]; next.FirstSeq <= last.LastSeq+1 {
			last.LastSeq = max(last.LastSeq, next.LastSeq)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}
