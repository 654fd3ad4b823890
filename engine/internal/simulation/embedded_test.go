package simulation

import (
	"context"
	"errors"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
)

// drive is one move of an agent that embeds the engine.
func (s *simulation) drive(j *job) {
	if j.driver == nil {
		s.saw("resume")
		s.notef("%s resumes", j.name)
		j.driver = must(s.eng.Resume(ctx, j.name))
		return
	}
	var err error
	switch n := s.random.IntN(60); {
	case n == 0:
		err = j.driver.Cancel(ctx, "")
	case n == 1:
		err = j.driver.Fail(ctx, "")
	case n < 5:
		err = j.driver.Complete(ctx)
	case n < 7:
		draft, tokens := s.modelCall()
		err = j.driver.Record(ctx, draft)
		j.tokens += tokens
	case n < 19:
		err = s.ask(j, nil, func() (*engine.Observation, error) { return j.driver.Continue(ctx) })
	default:
		o, _ := s.nextOrder(j)
		options := s.callOptions(o)
		err = s.ask(j, o, func() (*engine.Observation, error) { return j.driver.Call(ctx, o.tool, o.arguments, options...) })
	}
	s.notef("  %s gets %v", j.name, err)
	s.checkPromised(j, err)
}

// ask makes a call of an order or, given none, continues. To repeat an unkeyed order asks for the same
// effect until the agent has been told that it is done, and then for another.
func (s *simulation) ask(j *job, o *order, call func() (*engine.Observation, error)) error {
	s.notef("%s asks for %v", j.name, o)
	effects, crashed := len(s.effects), true
	defer func() {
		if crashed {
			j.loseOutcomes()
		}
	}()
	observation, err := call()
	crashed = false
	if observation == nil {
		s.checkNotDone(s.effects[effects:], err)
		return err
	}
	done := s.orderOf(observation.Arguments)
	if s.checkDone(o, done, observation); done.key == "" {
		done.wanted++
	}
	if observation.Recovered && len(s.effects) == effects {
		s.saw("outcome settled meanwhile")
	}
	return err
}

// loseOutcomes is for an agent that may have missed the end of a call. Without a key, nothing ties its repeat to that call.
func (j *job) loseOutcomes() {
	for _, o := range j.orders {
		if o.key == "" {
			o.wanted++
		}
	}
}

// runEmbedded is a tool's Run, during which anything can happen.
func (s *simulation) runEmbedded(_ context.Context, call engine.Invocation) ([]byte, error) {
	crashIn := s.clock.crashIn.Swap(0)
	defer s.clock.crashIn.Store(crashIn)
	j := s.orderOf(call.Arguments).job
	if len(j.unanswered) > 0 && j.unanswered[call.IdempotencyKey] == 0 {
		s.saw("call beside a waiting call")
	}
	result, err := s.run(call)
	cancelled := false
	switch s.random.IntN(30) {
	case 0, 1, 2:
		j.active += s.pass(false)
	case 3:
		s.saw("cancellation under a tool")
		s.cancel(j)
		cancelled = true
	case 4:
		s.saw("close under a tool")
		s.close()
		return result, err
	case 5:
		s.saw("takeover under a tool")
		s.takeOver(j)
	case 6:
		s.saw("backup under a tool")
		s.backUp()
	}
	if err != nil && !engine.IsTransient(err) || string(result) == "[]" {
		j.doubted = append(j.doubted, call.IdempotencyKey)
	}
	// A crash that is due may come before the engine has the result.
	if err == nil && crashIn <= 0 {
		if call.Risk == event.Write {
			j.handedIn = append(j.handedIn, string(result))
		}
		if cancelled {
			j.lateCalls = append(j.lateCalls, call.IdempotencyKey)
		}
	}
	return result, err
}

// takeOver resumes the run from a second engine, as another process would, while the first is at work.
func (s *simulation) takeOver(j *job) {
	s.notef("%s is taken over", j.name)
	testkit.Check(s.t, s.eng.Ledger().Share())
	config := s.config
	config.Ledger.Shared = true
	other := must(engine.Open(s.dir, config))
	if _, err := other.Resume(ctx, j.name); !errors.Is(err, event.ErrSealed) {
		testkit.Check(s.t, err)
	}
	testkit.Check(s.t, other.Close())
	j.driver = nil
}
