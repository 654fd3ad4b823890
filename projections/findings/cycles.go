package findings

import (
	"fmt"
	"slices"
	"sort"

	"github.com/docket-ledger/docket/event"
)

type cycle struct {
	*span
	// order counts the cycles before it, and work the step events.
	order, work uint64
	// emptyUntil is the start of the next cycle, if no step event came before that.
	emptyUntil *mark
}

// cycles finds overlapping_cycles and empty_cycle. Whether a cycle overlaps the
// next is known only once it finishes: without a finish, it ended at the next start.
type cycles struct {
	*tally
	spans         *spans
	started, work uint64
	latest        *cycle
	unfinished    map[uint64][]*cycle
	// suspects holds, in order, the cycles that began while an earlier one was unfinished.
	suspects []*cycle
}

func (c *cycles) apply(f *fact) {
	switch body := f.body.(type) {
	case event.StepStarted, event.StepFinished, event.StepSkipped, event.ToolCall:
		c.work++
	case event.CycleStarted:
		c.start(f, body.Cycle)
	case event.CycleFinished:
		if finished, found := pop(c.unfinished, body.Cycle); found {
			c.end(f, finished)
		}
	case event.RunSealed:
		c.endUnfinished()
	}
}

func (c *cycles) start(f *fact, number uint64) {
	if previous := c.latest; previous != nil {
		if previous.ended = true; previous.work == c.work {
			previous.emptyUntil = new(f.mark)
		}
	}
	c.latest = &cycle{span: c.spans.begin(f, fmt.Sprintf("cycle %d", number)), order: c.started, work: c.work}
	if c.started++; len(c.unfinished) > 0 {
		c.suspects = append(c.suspects, c.latest)
	}
	c.unfinished[number] = append(c.unfinished[number], c.latest)
}

func (c *cycles) end(f *fact, finished *cycle) {
	if c.finish(finished.span, f); finished.work == c.work {
		c.reportEmpty(finished, f.mark)
	}
	from := sort.Search(len(c.suspects), func(i int) bool { return c.suspects[i].order > finished.order })
	to := max(from, sort.Search(len(c.suspects), func(i int) bool { return !c.suspects[i].at.Before(f.at) }))
	for _, early := range c.suspects[from:to] {
		c.report(OverlappingCycles, early.mark, fmt.Sprintf("%s started %s before %s finished", early.name, seconds(f.at.Sub(early.at)), finished.name), finished.seq, f.seq)
	}
	if c.suspects = slices.Delete(c.suspects, from, to); len(c.unfinished) == 0 {
		c.suspects = nil
	}
}

// endUnfinished takes it that no more finishes will come.
func (c *cycles) endUnfinished() {
	for _, namesakes := range c.unfinished {
		for _, unfinished := range namesakes {
			if unfinished.emptyUntil != nil {
				c.reportEmpty(unfinished, *unfinished.emptyUntil)
			}
		}
	}
	clear(c.unfinished)
}

func (c *cycles) reportEmpty(empty *cycle, end mark) {
	c.report(EmptyCycle, end, empty.name+" ended with no step", empty.seq)
}
