package findings

import (
	"fmt"

	"github.com/docket-ledger/docket/event"
)

type runner struct {
	seq     uint64
	name    string
	stopped bool
	// life is the number of restarts before it started.
	life int
}

// runners finds duplicate_runner and incarnation_boundary.
type runners struct {
	*tally
	active map[string][]*runner
	// order holds the runners as they started. Its last is active.
	order []*runner

	incarnation *fact
	restarts    int
}

func (r *runners) apply(f *fact) {
	switch body := f.body.(type) {
	case event.RunnerStarted:
		r.start(f)
	case event.RunnerStopped:
		if f.hidden {
			r.cannotJudge(f, DuplicateRunner)
			r.active, r.order = map[string][]*runner{}, nil
		}
		r.stop(f.text.Runner)
	case event.Incarnation:
		if r.incarnation != nil && r.incarnation.body != f.body {
			before, _ := r.incarnation.body.(event.Incarnation)
			r.restart(f, fmt.Sprintf("the process restarted: incarnation %d follows %d", body.Number, before.Number), r.incarnation.seq)
		}
		r.incarnation = f
	case event.RunResumed:
		if !f.expected {
			r.restart(f, "a new driver took over while the run was not waiting for a person")
		}
	}
}

func (r *runners) restart(f *fact, message string, others ...uint64) {
	r.restarts++
	r.report(IncarnationBoundary, f.mark, message, others...)
}

func (r *runners) start(f *fact) {
	if f.hidden {
		r.cannotJudge(f, DuplicateRunner)
		return
	}
	name := f.text.Runner
	// A runner that comes back after a restart takes its own place.
	if namesakes := r.active[name]; len(namesakes) > 0 && namesakes[len(namesakes)-1].life < r.restarts {
		r.stop(name)
	}
	if len(r.order) > 0 {
		other := r.order[len(r.order)-1]
		r.report(DuplicateRunner, f.mark, fmt.Sprintf("runner %s started while runner %s was active", quote(name), quote(other.name)), other.seq)
	}
	started := &runner{seq: f.seq, name: name, life: r.restarts}
	r.active[name], r.order = append(r.active[name], started), append(r.order, started)
}

func (r *runners) stop(name string) {
	if stopped, found := pop(r.active, name); found {
		stopped.stopped = true
	}
	for len(r.order) > 0 && r.order[len(r.order)-1].stopped {
		r.order = r.order[:len(r.order)-1]
	}
}

// pop takes the latest value of a key, and leaves no empty stack behind.
func pop[K comparable, V any](stacks map[K][]V, key K) (latest V, found bool) {
	stack := stacks[key]
	if len(stack) == 0 {
		return latest, false
	}
	if stacks[key] = stack[:len(stack)-1]; len(stack) == 1 {
		delete(stacks, key)
	}
	return stack[len(stack)-1], true
}
