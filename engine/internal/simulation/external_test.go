package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/projections"
)

// hosted is a call that a host has proposed, and has not seen finished.
type hosted struct {
	order *order
	call  uint64
}

// attempt is a tool that a host has begun, and has not reported on.
type attempt struct {
	hosted
	key    string
	number uint64
	report engine.Report
	// givenUp says that the engine no longer waits for the report.
	givenUp bool
}

func (j *job) isAtWork() bool {
	return slices.ContainsFunc(j.attempts, func(a *attempt) bool { return !a.givenUp })
}

func (j *job) giveUp(which func(*attempt) bool) {
	for _, a := range j.attempts {
		a.givenUp = a.givenUp || which(a)
	}
}

// host is one move of an agent that runs its own tools, several at a time.
func (s *simulation) host(j *job) {
	if j.handle == nil {
		s.reconnect(j)
		return
	}
	var err error
	switch n := s.random.IntN(60); {
	case len(j.attempts) > 0 && (n < 22 || !s.isOpen(j)):
		s.report(j, pick(s, j.attempts...))
	case n == 0:
		err = j.handle.Seal(ctx, pick(s, event.Ended, event.Failed, event.Cancelled), "")
	case n < 4:
		err = j.handle.Seal(ctx, event.Completed, "")
	case n < 6:
		draft, tokens := s.modelCall()
		_, err = j.handle.Record(ctx, "", draft)
		j.tokens += tokens
	case n == 28:
		s.cancel(j)
	case n == 29 && len(j.calls) > 0:
		c := pick(s, j.calls...)
		s.notef("%s abandons call %d", j.name, c.call)
		_, err = j.handle.Abandon(ctx, c.call)
	case n%2 == 0 && len(j.calls) > len(j.attempts):
		c := pick(s, j.calls...)
		var progress engine.Progress
		if progress, err = j.handle.Dispatch(ctx, c.call, s.claim()); err == nil {
			s.follow(c.order, progress)
		}
	default:
		err = s.propose(j)
	}
	if err != nil {
		s.notef("  %s gets %v", j.name, err)
	}
	s.checkPromised(j, err)
}

// reconnect says that the last host is gone only if it is. One that outlived the engine goes on with its attempts.
func (s *simulation) reconnect(j *job) {
	s.notef("%s connects, and resumes: %t", j.name, j.mustResume)
	handle := must(s.eng.External(j.run))
	if j.mustResume {
		s.saw("resume of a host")
		if err := handle.Resume(ctx, ""); !errors.Is(err, event.ErrSealed) {
			testkit.Check(s.t, err)
		}
		for _, a := range j.attempts {
			j.doubted = append(j.doubted, a.key)
		}
	}
	j.handle, j.mustResume = handle, false
}

func (s *simulation) claim() string { return fmt.Sprint("claim-", s.random.Uint64()) }

// propose makes a new call unless the order has a key. It leaves some for a later dispatch.
func (s *simulation) propose(j *job) error {
	o, repeated := s.nextOrder(j)
	if repeated && o.key == "" {
		o.wanted++
	}
	claim := s.claim()
	if s.oneIn(5) {
		claim = ""
	}
	s.notef("%s proposes %v", j.name, o)
	progress, err := j.handle.Propose(ctx, o.tool, must(json.Marshal(o.arguments)), claim, s.callOptions(o)...)
	if err != nil {
		return err
	}
	if slices.Contains(j.erred, o) {
		s.saw("repeat of an erred write")
		j.repeatsErred = append(j.repeatsErred, progress.IdempotencyKey)
	}
	if c := (hosted{o, progress.Call}); !slices.Contains(j.calls, c) {
		j.calls = append(j.calls, c)
	}
	s.follow(o, progress)
	return nil
}

// follow does what a call's progress asks of its host.
func (s *simulation) follow(o *order, progress engine.Progress) {
	j, c := o.job, hosted{o, progress.Call}
	s.notef("  call %d of %v is %s %s", c.call, o, progress.Stage, progress.Cause)
	switch progress.Stage {
	case projections.Dispatched:
		if progress.Grant != nil {
			s.begin(c, progress)
		}
		return
	case projections.Doubtful:
		j.doubted = append(j.doubted, progress.IdempotencyKey)
		return
	case projections.Ready, projections.AwaitingApproval:
		return
	case projections.Succeeded:
		s.checkReceipt(o, progress.Observation)
	case projections.Erred:
	default:
		s.checkNoEffect(progress.IdempotencyKey, progress.Stage)
	}
	j.calls = slices.DeleteFunc(j.calls, func(open hosted) bool { return open == c })
}

func (s *simulation) begin(c hosted, progress engine.Progress) {
	j := c.order.job
	if j.isAtWork() {
		s.saw("calls side by side")
	}
	if len(j.unanswered) > 0 && j.unanswered[progress.IdempotencyKey] == 0 {
		s.saw("call beside a waiting call")
	}
	result, err := s.run(*progress.Grant)
	report := engine.Report{Outcome: projections.AttemptSucceeded, Result: result}
	switch {
	case engine.IsTransient(err):
		report.Outcome = projections.AttemptTransient
	case err == errTool: //nolint:errorlint // only the bare error leaves open what the tool did
		report.Outcome = projections.AttemptErred
		if s.oneIn(3) {
			report.Outcome = projections.AttemptUnknown
		}
	case err != nil:
		report.Outcome = projections.AttemptFailed
	case string(result) == "[]":
		report.Outcome = projections.AttemptInvalid
	case c.order.tool == "pay" && s.oneIn(3):
		report.Outcome = projections.AttemptErred // it paid, and then threw
	}
	j.attempts = append(j.attempts, &attempt{hosted: c, key: progress.IdempotencyKey, number: progress.Attempts, report: report})
}

// report hands an attempt's outcome in. After a crash the host hands it in again.
func (s *simulation) report(j *job, a *attempt) {
	s.notef("%s reports attempt %d of call %d as %s, given up: %t", j.name, a.number, a.call, a.report.Outcome, a.givenUp)
	late := !s.isOpen(j)
	if a.givenUp {
		s.saw("report of an attempt given up")
		j.strays++
	}
	progress := must(j.handle.Report(ctx, a.call, a.number, a.report))
	j.attempts = slices.DeleteFunc(j.attempts, func(other *attempt) bool { return other == a })
	switch outcome := a.report.Outcome; {
	case a.givenUp || outcome == projections.AttemptUnknown:
	case late:
		s.saw("late report")
		j.lateCalls = append(j.lateCalls, a.key)
	case outcome == projections.AttemptErred && a.order.tool == "pay" && a.order.key == "":
		j.erred = append(j.erred, a.order)
	}
	if a.report.Outcome == projections.AttemptSucceeded && a.order.writes() {
		j.handedIn = append(j.handedIn, string(a.report.Result))
	}
	s.follow(a.order, progress)
}
