package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// External is a handle on a governed run whose tools run elsewhere: behind a gateway, or in a
// client of the server. That host proposes a call, runs the tool once its dispatch is granted, and reports.
//
// The handle keeps nothing that the log does not. It is safe for concurrent use, a run may have
// several calls under way and several handles in several processes, and each method can be repeated.
type External struct {
	run *Run
	// unusable is why the run can get no decision or dispatch from this engine.
	unusable error
	turn     chan struct{}
}

// Hosting describes the host of an external run.
type Hosting struct {
	// Tools are the host's contracts. What one leaves out defaults as in a [Tool].
	Tools []event.Tool
	// OtherTools allows the policy's tools too, and lets its rules decide on any other as a write.
	OtherTools bool
	// OutlivesRejection makes a person's rejection refuse that call only, and not end the run.
	OutlivesRejection bool
	// Models are the names that recorded model calls may bear in their envelopes. Other names are left out.
	Models []string
	// Agent is the name to which continuation tokens are bound. The default is the engine's.
	Agent string
	// Served lets the clients of a server be the host.
	Served bool
	// Owner is the name of that client, if it has one.
	Owner string
	// Key makes the start safe to repeat. It is unique among the ledger's openings.
	Key string
}

// StartExternal opens an external run under the engine's policy. Its name, unless empty, must be new in the ledger.
func (e *Engine) StartExternal(ctx context.Context, name string, hosting Hosting, options ...StartOption) (*External, error) {
	s, err := e.newStart(options)
	if err == nil {
		err = s.listHostTools(hosting)
	}
	if err == nil {
		err = s.complete(name)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	opened, err := e.ledger.Start(ctx, s.opening)
	// Each opening has fresh salts, so the ledger takes a repeat for a conflict.
	conflict, repeated := errors.AsType[*ledger.KeyConflictError](err)
	if repeated {
		opened = conflict.First
	} else if err != nil {
		return nil, err
	}
	x, err := e.External(opened.Run)
	if repeated && (errors.Is(err, ErrInvalid) || err == nil && !s.opened(x.run)) {
		return nil, fmt.Errorf("run %d was started with that key: %w", opened.Run, ErrKeyConflict)
	}
	if err != nil {
		return nil, err
	}
	x.run.subjects = s.opening.Subjects
	if !repeated {
		return x, nil
	}
	// A repeat must not seem to have given the run a tag that an erasure would not find.
	for _, subject := range x.run.subjects {
		if tagged, err := e.ledger.HasSubject(opened.Run, subject); !tagged {
			return nil, cmp.Or(err, fmt.Errorf("run %d was started with that key, and other subjects: %w", opened.Run, ErrKeyConflict))
		}
	}
	return x, nil
}

func (s *start) listHostTools(hosting Hosting) error {
	policy, tools := s.engine.config.Policy, map[string]event.Tool{}
	if s.narrowed {
		return errors.New("an external run's allow-list is its host's list of tools")
	}
	for _, tool := range hosting.Tools {
		if _, listed := tools[tool.Name]; listed {
			return fmt.Errorf("two tools are called %s", tool.Name)
		}
		tools[tool.Name] = withDefaults(tool, policy)
	}
	for _, declared := range policy.Tools() {
		if _, listed := tools[declared.Name]; hosting.OtherTools && !listed {
			tools[declared.Name] = declared
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		if err := checkContract(tools[name]); err != nil {
			return fmt.Errorf("the tool %.128q: %w", name, err)
		}
		s.charter.Tools = append(s.charter.Tools, tools[name])
	}
	s.charter.External, s.charter.OtherTools, s.charter.OutlivesRejection = true, hosting.OtherTools, hosting.OutlivesRejection
	s.charter.Models = slices.Compact(slices.Sorted(slices.Values(hosting.Models)))
	s.terms.Agent, s.opening.Key = cmp.Or(hosting.Agent, s.terms.Agent), hosting.Key
	s.opening.Served, s.opening.Owner = hosting.Served, hosting.Owner
	if err := event.CheckName(s.terms.Agent); err != nil {
		return fmt.Errorf("the agent's name: %w", err)
	}
	return cmp.Or(checkModels(s.charter.Models), policy.Check(&s.charter))
}

// opened reports whether the run is the one that this start asks for. The policy may have changed since.
func (s *start) opened(r *Run) bool {
	want, got := s.charter, r.charter
	sameTools := want.Policy != got.Policy || reflect.DeepEqual(want.Tools, got.Tools)
	return sameTools && s.opening.Name == r.state().Name && s.opening.Continues == r.state().Continues && s.terms.Agent == r.terms.Agent &&
		want.OtherTools == got.OtherTools && want.OutlivesRejection == got.OutlivesRejection && want.Requester.Equal(got.Requester) &&
		fmt.Sprintf("%s", s.terms.Scope) == fmt.Sprintf("%s", r.terms.Scope)
}

// External returns a handle on an external run, open or ended. It records nothing.
func (e *Engine) External(run uint64) (*External, error) {
	opening, err := e.ledger.Event(run, 0)
	if err != nil {
		return nil, err
	}
	if body, _ := opening.Body.(event.RunOpened); body.Charter == nil || !body.Charter.External {
		return nil, fmt.Errorf("%w: run %d is not a governed run whose tools run outside the engine", ErrInvalid, run)
	}
	j, err := openJournal(e.ledger, run)
	if err != nil {
		return nil, err
	}
	x := &External{run: e.handleOf(j), turn: make(chan struct{}, 1)}
	// Such a run still takes the reports of calls that were under way, and can be ended.
	if err := x.run.loadTerms(); errors.Is(err, ledger.ErrRead) || errors.Is(err, ledger.ErrClosed) {
		return nil, err
	} else if err != nil {
		x.unusable = fmt.Errorf("run %d cannot be driven: %w", run, err)
	}
	return x, nil
}

// ID returns the run's id in the ledger.
func (x *External) ID() uint64 { return x.run.ID() }

// State returns the run's state as this handle last saw it.
func (x *External) State() *projections.Run { return x.run.State() }

// inTurn keeps the journal to one goroutine.
func inTurn[T any](ctx context.Context, x *External, f func() (T, error)) (T, error) {
	select {
	case x.turn <- struct{}{}:
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
	defer func() { <-x.turn }()
	x.run.journal.recent.begin()
	defer x.run.journal.recent.end()
	return f()
}

// once is a transaction under an idempotency key, unless that is empty. If
// the key was used before, compose is not called, and first says what that use appended.
func (x *External) once(ctx context.Context, key string, compose func(*transaction) error) (first ledger.Appended, err error) {
	if key == "" {
		return first, x.run.transact(ctx, compose)
	}
	err = x.run.transact(ctx, func(tx *transaction) (err error) {
		if first, err = tx.composer.Once(key); err != nil || first.Repeated {
			return err
		}
		return compose(tx)
	})
	if !errors.Is(err, event.ErrSealed) {
		return first, err
	}
	_, lookupErr := x.run.journal.ledger.Compose(ctx, x.ID(), func(c *ledger.Composer) (err error) {
		first, err = c.Once(key)
		return err
	})
	if lookupErr != nil || first.Repeated {
		return first, lookupErr
	}
	return first, err
}

// Wait returns once the run has more than that many events, or has ended. [Progress] says how many it had.
func (x *External) Wait(ctx context.Context, events uint64) error {
	// A tail would read every other run's events too, once for each waiter.
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if head, err := x.run.journal.ledger.Head(x.ID()); err != nil || head.Events > events || head.Sealed {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Resume says that the run's last host is gone: each write that it had under way is then in doubt.
// key, unless empty, makes it safe to repeat.
func (x *External) Resume(ctx context.Context, key string) error {
	_, err := inTurn(ctx, x, func() (ledger.Appended, error) {
		return x.once(ctx, keyFor("resume", key), func(tx *transaction) error {
			return cmp.Or(tx.add(event.RunResumed{}, nil), tx.loseDispatched())
		})
	})
	return err
}

func keyFor(purpose, key string) string {
	if key == "" {
		return ""
	}
	return purpose + "/" + key
}

// Seal ends the run as [event.Completed], which needs a call that succeeded and none that is open, or as
// [event.Ended], [event.Failed] or [event.Cancelled]. A run that has ended in that way already is no error.
func (x *External) Seal(ctx context.Context, end event.End, reason string) error {
	if !slices.Contains([]event.End{event.Completed, event.Ended, event.Failed, event.Cancelled}, end) {
		return fmt.Errorf("%w: a host ends a run as completed, ended, failed or cancelled, and not as %.40q", ErrInvalid, end)
	}
	_, err := inTurn(ctx, x, func() (struct{}, error) {
		return struct{}{}, x.run.transact(ctx, func(tx *transaction) error {
			switch g := tx.state.Governance; {
			case end != event.Completed:
				return tx.seal(end, event.CallerDecision, reason)
			case g.LastEffect != 0:
				return tx.complete(event.EffectReceipt, g.LastEffect, reason)
			default:
				return tx.complete(event.GoalObserved, g.LastSuccess, reason)
			}
		})
	})
	if sealed, ok := errors.AsType[*EndedError](err); ok && sealed.End == end {
		return nil
	}
	return err
}
