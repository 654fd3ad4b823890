package simulation

import (
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// clock moves only when it is told to, and by whole minutes.
type clock struct {
	offset atomic.Int64
	// forward and back sum its steps in each direction.
	forward, back time.Duration
	// crashIn counts its readings down to a crash. It is not positive while none is due.
	crashIn atomic.Int64
}

var (
	epoch    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	errCrash = errors.New("the agent crashed")
)

func (c *clock) now() time.Time { return epoch.Add(time.Duration(c.offset.Load())) }

// read is the ledger's clock. Each transaction reads it first, so a panic here is a crash between two of them.
func (c *clock) read() time.Time {
	if c.crashIn.Add(-1) == 0 {
		panic(errCrash)
	}
	return c.now()
}

func (s *simulation) crashesIn(act func()) (crashed bool) {
	if s.oneIn(14) {
		s.clock.crashIn.Store(1 + s.random.Int64N(5))
	}
	defer func() {
		s.clock.crashIn.Store(0)
		if cause := recover(); cause != nil && cause != any(errCrash) {
			panic(cause)
		} else if cause != nil {
			crashed = true
		}
	}()
	act()
	return false
}

// timesheet sorts the time of a run by what an onlooker is sure of. The rest may count as wall time or not.
type timesheet struct {
	// forwardAtStart and backAtStart are the clock's sums when the run began.
	forwardAtStart, backAtStart time.Duration
	// active is time in which a tool worked, or nobody was asked anything, or after which the agent went on unanswered.
	active time.Duration
	// free is time in which the agent did nothing but wait, up to a person's answer. idle is the same, with no answer yet.
	free, idle time.Duration
	// unanswered is how long each question has been open since the last answer, by the key of its call.
	// It is replaced, and never changed in place.
	unanswered map[string]time.Duration
	// answered says that a person has answered, and that no tool has begun since.
	answered bool
	// atMost bounds the wall time at the agent's latest move in the open run.
	atMost time.Duration
}

// pass moves the clock forward, and sorts that time for no run.
func (s *simulation) pass(long bool) time.Duration {
	d := pick(s, 2*time.Minute, 2*time.Minute, 12*time.Minute)
	if long || s.oneIn(6) {
		d = pick(s, 12*time.Minute, 35*time.Minute, 70*time.Minute)
	}
	s.notef("%v pass", d)
	s.clock.offset.Add(int64(d))
	s.clock.forward += d
	return d
}

// wait lets time pass while no agent acts.
func (s *simulation) wait() {
	if s.oneIn(12) {
		s.saw("clock steps back")
		s.notef("the clock steps back")
		s.clock.offset.Add(int64(-time.Minute))
		s.clock.back += time.Minute
		return
	}
	live := s.liveJobs()
	inboxes, long := make([]inbox, len(live)), false
	for i, j := range live {
		inboxes[i] = s.inboxOf(j)
		long = long || len(inboxes[i]) > 0 || j.answered
	}
	d := s.pass(long && s.oneIn(2))
	for i, j := range live {
		switch in := inboxes[i]; {
		case j.isAtWork():
			if j.active += d; j.answered {
				s.saw("work after an answer")
			}
		case len(in) == 0 && !j.answered:
			j.active += d
		default:
			j.noteWait(in, d)
		}
	}
}

func (j *job) noteWait(in inbox, d time.Duration) {
	// An agent that is gone may have left a call under way.
	if len(in) > 0 && (j.driver != nil || j.handle != nil) {
		j.idle += d
	}
	unanswered := map[string]time.Duration{}
	for _, key := range in.waitingCalls() {
		unanswered[key] = j.unanswered[key] + d
	}
	j.unanswered = unanswered
}

func (t *timesheet) noteAnswer() {
	t.free, t.idle, t.unanswered, t.answered = t.free+t.idle, 0, nil, true
}

// beforeMove keeps only the questions that are still open as the agent acts.
func (s *simulation) beforeMove(j *job) {
	if j.idle = 0; len(j.unanswered) > 0 {
		waiting := s.inboxOf(j).waitingCalls()
		j.unanswered = maps.Clone(j.unanswered)
		maps.DeleteFunc(j.unanswered, func(key string, _ time.Duration) bool { return !slices.Contains(waiting, key) })
	}
}

// chargeWait is for an attempt that begins. If no person was asked about its call, then the agent was not waiting for one.
func (s *simulation) chargeWait(j *job, key string) {
	if slices.Contains(j.doubted, key) || slices.ContainsFunc(j.approvals, func(a signature) bool { return a.key == key }) {
		// A repeat can settle its own doubt, and then that question is a new one.
		j.unanswered = maps.Clone(j.unanswered)
		delete(j.unanswered, key)
		return
	}
	if len(j.unanswered) > 0 {
		s.saw("wait that was charged")
		j.active, j.unanswered = j.active+slices.Max(slices.Collect(maps.Values(j.unanswered))), nil
	}
}

// leastWallTime and mostWallTime bound what the run has spent. A clock that steps back can hide time, or move it.
func (c *clock) leastWallTime(j *job) time.Duration { return j.active - (c.back - j.backAtStart) }

func (c *clock) mostWallTime(j *job) time.Duration {
	return c.forward - j.forwardAtStart - j.free + (c.back - j.backAtStart)
}
