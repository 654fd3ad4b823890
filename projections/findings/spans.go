package findings

import (
	"fmt"
	"time"
)

// span is something that lasts: a step or a cycle.
type span struct {
	mark
	name  string
	ended bool
	long  *Finding
}

// spans finds long_running, as soon as any event shows that the time is up.
type spans struct {
	*tally
	// young holds, oldest first, the spans that began within the threshold.
	young []*span
}

func (s *spans) begin(f *fact, name string) *span {
	begun := &span{mark: f.mark, name: name}
	s.young = append(s.young, begun)
	return begun
}

func (s *spans) advance(now time.Time) {
	for len(s.young) > 0 && now.Sub(s.young[0].at) > s.limits.LongRunning {
		if oldest := s.young[0]; !oldest.ended {
			oldest.long = s.report(LongRunning, oldest.mark, fmt.Sprintf("%s lasted over %s", oldest.name, seconds(s.limits.LongRunning)))
		}
		s.young = s.young[1:]
	}
}

func (t *tally) finish(s *span, f *fact) {
	s.ended = true
	lasted := f.at.Sub(s.at)
	if lasted <= t.limits.LongRunning {
		return
	}
	if s.long == nil {
		s.long = t.report(LongRunning, s.mark, "")
	}
	s.long.Message = fmt.Sprintf("%s lasted %s", s.name, seconds(lasted))
	s.long.cite(f.seq)
}
