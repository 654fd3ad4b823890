package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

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
	// InProcess says that the tools run in the process of the engine that grants them, and so in one at a time: another
	// gets [ErrBusy]. Once it dies or closes the engine, the writes that it had under way are in doubt. Without
	// InProcess nothing shows whether the host lives, and they are in doubt once the run's wall time is spent.
	InProcess bool
	// Key makes the start safe to repeat. It is unique among the ledger's openings. A repeat
	// with another name, hosting or options is [ErrKeyConflict]. The engine's policy may have changed.
	Key string
}

// hostTerms is what an opening's details say of a host, beside the terms. No rule reads it.
type hostTerms struct {
	InProcess bool `json:"in_process,omitempty"`
	// Subjects counts the run's tags, so that a repeated start with fewer is told from the first.
	Subjects int `json:"subject_count,omitempty"`
}

func hostTermsOf(opening event.Event) hostTerms {
	var heading struct{ Details hostTerms }
	_ = json.Unmarshal(opening.Payload.Bytes, &heading) // a run whose terms cannot be read is not driven
	return heading.Details
}

// StartExternal opens an external run under the engine's policy. Its name, unless empty, must be new in the ledger.
func (e *Engine) StartExternal(ctx context.Context, name string, hosting Hosting, options ...StartOption) (*External, error) {
	if err := e.checkRunning(); err != nil {
		return nil, err
	}
	x, err := e.startExternal(ctx, name, hosting, options)
	if err != nil {
		return nil, err
	}
	if err := x.becomeHost(); err != nil {
		return nil, err
	}
	return x, nil
}

func (e *Engine) startExternal(ctx context.Context, name string, hosting Hosting, options []StartOption) (*External, error) {
	s, err := e.newStart(options)
	if err == nil {
		err = s.listHostTools(hosting)
	}
	if err == nil {
		err = s.complete(name)
	}
	if err != nil {
		// What the engine's policy refuses today, an earlier one may have allowed.
		if run, lookupErr := e.ledger.RunStartedWith(hosting.Key); hosting.Key != "" && lookupErr == nil {
			return e.startedBefore(run, name, hosting, options)
		}
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	opened, err := e.ledger.Start(ctx, s.opening)
	// Each opening has fresh salts, so the ledger takes a repeat for a conflict.
	if conflict, repeated := errors.AsType[*ledger.KeyConflictError](err); repeated {
		return e.startedBefore(conflict.First.Run, name, hosting, options)
	} else if err != nil {
		return nil, err
	}
	x, err := e.External(opened.Run)
	if err != nil {
		return nil, err
	}
	x.run.subjects = s.opening.Subjects
	return x, nil
}

// becomeHost takes the lock of a run whose tools run in process. What an earlier host left under
// way is put in doubt first, since the lock would make it seem alive.
func (x *External) becomeHost() error {
	j, locks := x.run.journal, &x.run.engine.locks
	if !x.host.InProcess || locks.holds(x.ID()) {
		return nil
	}
	if err := j.catchUp(); err != nil || j.state.Load().Sealed {
		return err
	}
	if err := j.loseCutOff(); err != nil {
		return err
	}
	return locks.take(j.ledger, j.state.Load())
}

func (s *start) listHostTools(hosting Hosting) error {
	policy, tools := s.policy, map[string]event.Tool{}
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
	s.host = hostTerms{hosting.InProcess, len(slices.Compact(slices.Sorted(slices.Values(s.opening.Subjects))))}
	s.opening.Served, s.opening.Owner = hosting.Served, hosting.Owner
	if err := event.CheckName(s.terms.Agent); err != nil {
		return fmt.Errorf("the agent's name: %w", err)
	}
	if err := checkModels(s.charter.Models); err != nil {
		return err
	}
	return policy.Check(&s.charter)
}

// startedBefore returns the run that a key has opened, if this start asks for just that run.
func (e *Engine) startedBefore(run uint64, name string, hosting Hosting, options []StartOption) (*External, error) {
	conflict := func(how string) error {
		return fmt.Errorf("run %d was started with that key, and %s: %w", run, how, ErrKeyConflict)
	}
	x, err := e.External(run)
	if errors.Is(err, ErrInvalid) {
		return nil, conflict("is not an external run")
	} else if err != nil {
		return nil, err
	}
	// The start is taken under the run's own policy, so that a change of the engine's neither makes nor hides a difference.
	_, policy, err := termsOf(x.run.journal, e.config.Policy)
	if errors.Is(err, ledger.ErrRead) || errors.Is(err, ledger.ErrClosed) {
		return nil, err
	} else if err != nil {
		return nil, conflict("its terms cannot be compared")
	}
	s, err := e.startUnder(policy, options)
	if err != nil || s.listHostTools(hosting) != nil {
		return nil, conflict("its policy does not allow these settings")
	}
	s.opening.Name = name
	setting, err := s.differs(x)
	if err != nil {
		return nil, err
	}
	if setting != "" {
		return nil, conflict("differs in its " + setting)
	}
	x.run.subjects = s.opening.Subjects
	return x, nil
}

// differs names the first setting in which a run is not the one that this start asks for.
func (s *start) differs(x *External) (string, error) {
	r := x.run
	l, state := r.journal.ledger, r.state()
	first, err := l.Event(r.ID(), 0)
	if err != nil {
		return "", err
	}
	owner, err := l.OwnerTag(s.opening.Owner)
	if err != nil {
		return "", err
	}
	// Version 1 recorded no owner, and nothing of the host's terms.
	unrecorded := state.Rules < 2
	sameSubjects := unrecorded || s.host.Subjects == x.host.Subjects
	for _, subject := range s.opening.Subjects {
		tagged, err := l.HasSubject(r.ID(), subject)
		if err != nil {
			return "", err
		}
		sameSubjects = sameSubjects && tagged
	}
	opening, _ := first.Body.(event.RunOpened)
	want, got := s.charter, r.charter
	for _, setting := range []struct {
		name string
		same bool
	}{
		{"name", s.opening.Name == state.Name},
		{"tools", reflect.DeepEqual(want.Tools, got.Tools) && want.OtherTools == got.OtherTools},
		{"models", slices.Equal(want.Models, got.Models)},
		{"agent", s.terms.Agent == r.terms.Agent},
		{"scope", s.terms.SameScope(r.terms)},
		{"requester", want.Requester.Equal(got.Requester)},
		{"subjects", sameSubjects},
		{"earlier run", s.opening.Continues == state.Continues},
		{"response to a rejection", want.OutlivesRejection == got.OutlivesRejection},
		{"host", s.opening.Served == opening.Served && (unrecorded || owner == opening.Owner && s.host.InProcess == x.host.InProcess)},
	} {
		if !setting.same {
			return setting.name, nil
		}
	}
	return "", nil
}
