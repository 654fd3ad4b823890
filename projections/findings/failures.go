package findings

import (
	"fmt"

	"github.com/docket-ledger/docket/event"
)

type streak struct {
	count, inferred uint64
	// latest is the last failure that counted.
	latest mark
	// first holds the failures until there are enough for a finding.
	first   []uint64
	finding *Finding
}

// failures finds degenerate_loop, in the commands of each step and the results of each tool.
type failures struct {
	*tally
	ofSteps map[subject]*streak
	ofTools map[string]*streak
}

func (s *failures) apply(f *fact) {
	switch body := f.body.(type) {
	case event.Command:
		if body.ExitCode != nil {
			s.ofSteps = countOutcome(s.tally, s.ofSteps, f.subject(), f, outcome{f.subject().String, f.hidden, *body.ExitCode == 0, false})
		}
	case event.ToolResult:
		if c := f.call; c != nil && !f.declined && !s.isSibling(f) {
			name := func() string { return "tool " + quote(c.tool) }
			s.ofTools = countOutcome(s.tally, s.ofTools, c.tool, f, outcome{name, c.hidden, body.Status.Succeeded(), body.Status == event.StatusInferred})
		}
	case event.Ruling:
		if body.Act == event.Happened {
			delete(s.ofTools, f.call.tool)
		}
	}
}

// isSibling reports whether a failed call was made before its tool last failed. It then is no retry, but one of a batch.
// A governed run's policy may intervene on a loop, so there each failure counts, as the version of its rules has it.
func (s *failures) isSibling(f *fact) bool {
	last := s.ofTools[f.call.tool]
	return f.observed && !f.call.hidden && last != nil && f.call.seq < last.latest.seq && !f.call.at.After(last.latest.at)
}

type outcome struct {
	name                        func() string
	hidden, succeeded, inferred bool
}

// countOutcome returns the streaks after one more outcome.
func countOutcome[K comparable](t *tally, streaks map[K]*streak, key K, f *fact, o outcome) map[K]*streak {
	switch {
	case o.hidden:
		if t.cannotJudge(f, DegenerateLoop); o.succeeded {
			return map[K]*streak{} // it may have ended any of them
		}
	case o.succeeded:
		delete(streaks, key)
	default:
		if streaks[key] == nil {
			streaks[key] = &streak{}
		}
		streaks[key].extend(t, f, o)
	}
	return streaks
}

func (s *streak) extend(t *tally, f *fact, o outcome) {
	if s.count, s.latest = s.count+1, f.mark; o.inferred {
		s.inferred++
	}
	if s.count < t.limits.LoopFailures {
		if len(s.first) < MaxCited {
			s.first = append(s.first, f.seq)
		}
		return
	}
	if s.finding == nil {
		s.finding = t.report(DegenerateLoop, f.mark, "", s.first...)
	}
	s.finding.cite(f.seq)
	s.finding.Message = fmt.Sprintf("%s failed %d times in a row", o.name(), s.count)
	if s.count == 1 {
		s.finding.Message = o.name() + " failed"
	}
	if s.inferred > 0 {
		s.finding.Message += " (inferred from the results' text)"
	}
}
