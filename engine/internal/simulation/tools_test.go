package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
)

var errTool = errors.New("the tool broke")

// tools are a write with receipts to look up, an idempotent write and a read.
func (s *simulation) tools() []engine.Tool {
	return []engine.Tool{
		{Name: "pay", Run: s.runEmbedded, Lookup: s.lookUp, ResultSchema: `{"type":"object"}`, Backoff: time.Microsecond},
		{Name: "set", Run: s.runEmbedded, Idempotent: true, Backoff: time.Microsecond},
		{Name: "look", Run: s.runEmbedded, Risk: event.Read, Backoff: time.Microsecond},
	}
}

// run is one attempt of any tool. It fails before or after its effect, and marks an error only if that is true.
func (s *simulation) run(call engine.Invocation) ([]byte, error) {
	o, key := s.orderOf(call.Arguments), call.IdempotencyKey
	s.chargeWait(o.job, key)
	s.checkPermission(o, key)
	s.noteAttempt(o, key)
	fault := s.random.IntN(14)
	before := []error{engine.Transient(errTool), engine.Transient(errTool), engine.Permanent(errTool), errTool}
	if fault < len(before) {
		s.notef("  the tool of %v fails with fault %d", o, fault)
		return nil, before[fault]
	}
	result := []byte("{}")
	if o.writes() {
		result = []byte(s.makeEffect(o, key).receipt)
	}
	s.notef("  the tool of %v makes %s, with fault %d", o, result, fault)
	switch {
	case fault == 4 || fault == 5:
		return nil, errTool
	case fault == 6 && o.tool == "pay":
		return []byte("[]"), nil
	}
	return result, nil
}

func (s *simulation) makeEffect(o *order, key string) *effect {
	if earlier := s.effectUnder(key); earlier != nil && o.tool == "set" {
		return earlier
	}
	made := &effect{order: o, key: key, receipt: fmt.Sprintf(`{"receipt":%d}`, len(s.effects))}
	s.effects = append(s.effects, made)
	s.checkOnce(made)
	return made
}

func (s *simulation) noteAttempt(o *order, key string) {
	j := o.job
	for kind, is := range map[string]bool{
		"retry":                   slices.Contains(j.begun, key),
		"repeat in doubt":         slices.Contains(j.begun, key) && slices.Contains(j.doubted, key),
		"approved effect":         o.writes() && o.Sum >= onePerson,
		"effect after a pause":    o.writes() && j.wasPaused,
		"long wait that was free": j.free > wallTime,
	} {
		if is {
			s.saw(kind)
		}
	}
	j.begun, j.answered = append(j.begun, key), false
}

func (s *simulation) lookUp(_ context.Context, call engine.Invocation) (*engine.Effect, error) {
	made := s.effectUnder(call.IdempotencyKey)
	switch {
	case s.oneIn(2):
		return nil, errTool
	case made == nil:
		return nil, nil
	}
	return &engine.Effect{Result: []byte(made.receipt)}, nil
}
