package findings

import (
	"maps"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
)

// Watcher follows one run as it is recorded. It keeps what is still open, the names
// of the steps and the processes that it has seen, and no finding that is finished.
//
// It goes in the order of the log, and takes a source time that lies behind an
// earlier event's as equal to it. So it finds what [Of] finds if the run has no
// source times, or if they rise with the log and each process is recorded before it acts.
type Watcher struct {
	reader reader
	tally  tally
	now    time.Time

	spans       spans
	runners     runners
	cycles      cycles
	steps       steps
	failures    failures
	correlation correlation
}

// NewWatcher returns a Watcher that awaits a run's first event.
func NewWatcher(limits Thresholds) (*Watcher, error) {
	if err := limits.Check(); err != nil {
		return nil, err
	}
	w := &Watcher{reader: reader{calls: map[uint64]*call{}}, tally: tally{limits: limits, gaps: map[Rule]Gap{}}}
	t := &w.tally
	w.spans = spans{tally: t}
	w.runners = runners{tally: t, active: map[string][]*runner{}}
	w.cycles = cycles{tally: t, spans: &w.spans, unfinished: map[uint64][]*cycle{}}
	w.steps = steps{tally: t, spans: &w.spans, open: map[subject]*step{}, started: map[subject]bool{}, denials: map[subject]*denial{}}
	w.failures = failures{tally: t, ofSteps: map[subject]*streak{}, ofTools: map[string]*streak{}}
	w.correlation = newCorrelation(t)
	return w, nil
}

// Observe takes the run's next event, and returns the findings and the matches
// that it makes certain. Each is returned once; [Of] may cite more events for it,
// such as the rest of a streak. An event cannot be taken back, so give only recorded ones.
func (w *Watcher) Observe(e event.Event) ([]Finding, []Match) {
	f, needed := w.reader.read(e)
	if f.setsClock {
		w.now = f.at
	}
	if w.advance(f.at); needed {
		w.apply(f)
	}
	return w.take()
}

// NotEvaluated returns the rules that have lacked a payload so far, in order of name.
func (w *Watcher) NotEvaluated() []Gap {
	gaps := make([]Gap, 0, len(w.tally.gaps))
	for _, rule := range slices.Sorted(maps.Keys(w.tally.gaps)) {
		gaps = append(gaps, w.tally.gaps[rule])
	}
	return gaps
}

func (w *Watcher) advance(to time.Time) {
	w.now = later(w.now, to)
	w.spans.advance(w.now)
	w.correlation.advance(w.now)
}

func (w *Watcher) apply(f *fact) {
	f.at = w.now
	w.runners.apply(f)
	w.cycles.apply(f)
	w.steps.apply(f)
	w.failures.apply(f)
	w.correlation.apply(f)
	w.tally.checkEvent(f)
}

func (w *Watcher) take() ([]Finding, []Match) {
	found, matches := make([]Finding, len(w.tally.found)), w.tally.matches
	for i, f := range w.tally.found {
		found[i] = *f
		found[i].Events = slices.Clone(f.Events)
	}
	slices.SortFunc(found, compareFindings)
	w.tally.found, w.tally.matches = nil, nil
	return found, matches
}
