package simulation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

// start opens the run of a new job, or of one whose run a restore has lost.
func (s *simulation) start() {
	at := slices.IndexFunc(s.jobs, func(j *job) bool { return j.run == 0 })
	if at < 0 {
		j := &job{name: fmt.Sprint("job-", len(s.jobs)), external: s.oneIn(2), requester: pick(s, "", "", "cy")}
		j.outlivesRejection = j.external && s.oneIn(2)
		at, s.jobs = len(s.jobs), append(s.jobs, j)
	}
	j := s.jobs[at]
	err := s.openRun(j)
	s.notef("%s starts as run %d, external %t: %v", j.name, j.run, j.external, err)
	if errors.Is(err, ledger.ErrUnsettled) && s.unsettled {
		if s.saw("start while unsettled"); s.oneIn(2) {
			s.settle()
		}
		return
	}
	testkit.Check(s.t, err)
	s.checkStart(j)
	j.forwardAtStart, j.backAtStart, j.mustResume = s.clock.forward, s.clock.back, false
}

func (s *simulation) openRun(j *job) (err error) {
	options := []engine.StartOption{engine.ScopedTo("account", ownAccount)}
	if j.requester != "" {
		options = append(options, engine.RequestedBy(j.requester))
	}
	if !j.external {
		if j.driver, err = s.eng.Start(ctx, j.name, options...); err == nil {
			j.run = j.driver.ID()
			s.saw("embedded run")
		}
		return err
	}
	tools := []event.Tool{{Name: "pay"}, {Name: "set"}, {Name: "look"}}
	hosting := engine.Hosting{Tools: tools, OutlivesRejection: j.outlivesRejection}
	if j.handle, err = s.eng.StartExternal(ctx, j.name, hosting, options...); err == nil {
		j.run = j.handle.ID()
		s.saw("external run")
	}
	return err
}

func (s *simulation) callOptions(o *order) []engine.CallOption {
	return []engine.CallOption{engine.WithKey(o.key), engine.WithConfidence(s.random.Float64())}
}

// checkPromised ends the test on an error that the API does not promise to an honest agent.
func (s *simulation) checkPromised(j *job, err error) {
	if _, halted := errors.AsType[*engine.HaltError](err); halted || err == nil {
		return
	}
	for _, promised := range []error{
		event.ErrSealed, engine.ErrAwaitingApproval, engine.ErrInDoubt, engine.ErrToolFailed,
		engine.ErrUnfinished, engine.ErrClockBehind, engine.ErrNoEvidence,
	} {
		if errors.Is(err, promised) {
			return
		}
	}
	if lostHold := errors.Is(err, ledger.ErrClosed) || errors.Is(err, engine.ErrSuperseded); !lostHold || j.driver != nil {
		s.t.Fatalf("%s got an error that the API does not promise: %v", j.name, err)
	}
}
