package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// StartOption narrows a run.
type StartOption func(*start) error

type start struct {
	engine   *Engine
	policy   *gate.Policy
	allowed  []string
	narrowed bool
	terms    action.Terms
	host     hostTerms
	charter  event.Charter
	opening  ledger.Opening
}

// AllowOnly gives the run these tools, and not all of the engine's.
func AllowOnly(tools ...string) StartOption {
	return func(s *start) error {
		s.allowed, s.narrowed = tools, true
		return nil
	}
}

// ScopedTo binds an argument to one value, such as this one ticket. A write must have
// that argument with that value. A read must too, unless it leaves the argument out.
func ScopedTo(argument string, value any) StartOption {
	return func(s *start) (err error) {
		if s.terms.Scope[argument], err = action.Marshal(value); err != nil {
			return fmt.Errorf("the scope: %w", err)
		}
		return nil
	}
}

// RequestedBy says on whose behalf the run acts: an approver's name in the policy,
// or an OpenSSH public key line. That person can cancel the run, and cannot approve its calls.
func RequestedBy(person string) StartOption {
	return func(s *start) (err error) {
		for _, approver := range s.policy.Approvers() {
			if approver.Name == person {
				s.charter.Requester = approver.Key
				return nil
			}
		}
		if s.charter.Requester, err = event.ParsePersonKey(person); err != nil {
			return fmt.Errorf("the requester %.80q is neither an approver's name nor a public key", person)
		}
		return nil
	}
}

// Continuing says that the run continues or corrects an earlier one.
func Continuing(run uint64) StartOption {
	return func(s *start) error {
		s.opening.Continues = run
		return nil
	}
}

// Subjects tags the run, such as with a customer's number, so that [ledger.Ledger.Erase] can find it.
// A result that comes after a cancellation goes into a run of its own, which gets the
// tags only from the handle that Start returned, and not from one that Resume did.
func Subjects(tags ...string) StartOption {
	return func(s *start) error {
		s.opening.Subjects = append(s.opening.Subjects, tags...)
		return nil
	}
}

// Start opens a governed run. Its name must be new in the ledger: otherwise the error is [ledger.ErrNameTaken].
func (e *Engine) Start(ctx context.Context, name string, options ...StartOption) (*Run, error) {
	if err := event.CheckName(name); err != nil {
		return nil, err
	}
	if err := e.checkRunning(); err != nil {
		return nil, err
	}
	s, err := e.newStart(options)
	if err != nil {
		return nil, err
	}
	if err := s.listOwnTools(); err != nil {
		return nil, err
	}
	if err := s.complete(name); err != nil {
		return nil, err
	}
	opened, err := e.ledger.Start(ctx, s.opening)
	if err != nil {
		return nil, err
	}
	run, err := e.load(opened.Run)
	if err != nil {
		return nil, err
	}
	if run.driver != 0 {
		return nil, ErrSuperseded
	}
	run.subjects = s.opening.Subjects
	return run, nil
}

func (e *Engine) newStart(options []StartOption) (*start, error) {
	if flaws := e.config.Policy.Flaws(); len(flaws) > 0 {
		return nil, fmt.Errorf("no new run starts under this policy: %s", flaws[0])
	}
	return e.startUnder(e.config.Policy, options)
}

func (e *Engine) startUnder(policy *gate.Policy, options []StartOption) (*start, error) {
	s := &start{
		engine: e, policy: policy, allowed: slices.Collect(maps.Keys(e.tools)), charter: policy.Charter(),
		terms: action.Terms{Agent: e.config.Agent, AgentSalt: random(len(event.Salt{})), Policy: policy.Text(), Scope: map[string]json.RawMessage{}},
	}
	for _, option := range options {
		if err := option(s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *start) listOwnTools() error {
	e := s.engine
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.allowed))) {
		if e.tools[name] == nil {
			return fmt.Errorf("the engine has no tool called %.128q", name)
		}
		s.charter.Tools = append(s.charter.Tools, e.tools[name].terms())
		if e.config.Fallbacks[name] != nil {
			s.charter.Fallbacks = append(s.charter.Fallbacks, name)
		}
	}
	s.charter.Models, s.charter.Answers = e.config.Models, e.config.Answers && slices.Contains(s.allowed, event.AnswerTool)
	return checkVoters(s.charter.Reviews, e.config.Voters)
}

func (s *start) complete(name string) error {
	e := s.engine
	s.charter.OwnGate, s.charter.GateKey, s.charter.Agent = e.config.Gate != nil, e.gateKey, s.terms.CommitAgent()
	if s.charter.Intervene.Response == event.Pause && s.charter.EligibleApprovers() == 0 {
		return errors.New("the policy can pause the run, and its only approver is the requester, who could not lift a pause")
	}
	s.listHiddenTools()
	details, err := action.Marshal(struct {
		action.Terms
		hostTerms
	}{s.terms, s.host})
	if err != nil {
		return err
	}
	// Parsed within one more object, as it is in the opening.
	if _, err := action.ParseJSON(fmt.Appendf(nil, `{"details":%s}`, details)); err != nil {
		return fmt.Errorf("the scope: %w", err)
	}
	s.opening.Name, s.opening.Details, s.opening.Charter = name, details, &s.charter
	s.opening.Events = []event.Draft{{Body: event.FingerprintKey{}, Payload: random(32)}}
	return nil
}

func random(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// Resume takes over an open run, under the policy and with the budgets that it has
// left. Earlier handles of the run can no longer act. A write that was under way is
// recorded as in doubt. Resume calls no tool: [Run.Continue] finishes what is open.
//
// After an erasure in the run the error is [ErrErased] or, if its name went too, [ledger.ErrNotFound].
func (e *Engine) Resume(ctx context.Context, name string) (*Run, error) {
	id, err := e.ledger.RunNamed(name)
	if err != nil {
		return nil, err
	}
	release, err := e.claim(ctx, id)
	if err != nil {
		return nil, err
	}
	defer release()
	run, err := e.load(id)
	if err != nil {
		return nil, err
	}
	err = run.journal.transact(ctx, func(tx *transaction) error {
		if err := tx.add(event.RunResumed{}, nil); err != nil {
			return err
		}
		run.driver = tx.state.Governance.Driver
		return tx.loseDispatched()
	})
	if err != nil {
		return nil, err
	}
	if run.journal.watch != nil {
		run.interveneIfOwed(ctx)
	}
	if state := run.state(); state.Sealed {
		return nil, ended(state)
	}
	return run, nil
}

func openCalls(state *projections.Run) []projections.Call {
	var calls []projections.Call
	for _, id := range slices.Sorted(maps.Keys(state.Calls)) {
		calls = append(calls, state.Calls[id])
	}
	return calls
}

// load makes a run's handle from the log alone.
func (e *Engine) load(id uint64) (*Run, error) {
	j, err := openJournal(e.ledger, id)
	if err != nil {
		return nil, err
	}
	state := j.state.Load()
	if state.Sealed {
		return nil, ended(state)
	}
	if err := j.checkUnerased(); err != nil {
		return nil, err
	}
	run := e.handleOf(j)
	if err = run.loadTerms(); err == nil {
		err = run.checkOwnTools()
	}
	if err != nil {
		return nil, fmt.Errorf("run %d cannot be driven: %w", id, err)
	}
	return run, nil
}

func (e *Engine) handleOf(j *journal) *Run {
	governance := j.state.Load().Governance
	return &Run{engine: e, journal: j, charter: governance.Charter, driver: governance.Driver, gate: e.config.Gate}
}

func (r *Run) loadTerms() (err error) {
	var policy *gate.Policy
	if r.terms, policy, err = termsOf(r.journal, r.engine.config.Policy); err != nil {
		return err
	}
	if err := r.loadHiding(policy); err != nil {
		return err
	}
	if !r.charter.OwnGate {
		r.gate = policy
	} else if r.gate == nil {
		return errors.New("it was started with a gate of the user's own, and this engine has none")
	}
	for _, terms := range r.charter.Tools {
		if len(terms.Capabilities) > 0 && !r.engine.gateKey.Equal(r.charter.GateKey) {
			return errors.New("it was started with another gate key")
		}
	}
	return nil
}

func (r *Run) checkOwnTools() error {
	if r.charter.External || r.charter.OtherTools {
		return errors.New("its tools run outside the engine")
	}
	for _, terms := range r.charter.Tools {
		if tool := r.engine.tools[terms.Name]; tool == nil || !reflect.DeepEqual(tool.terms(), terms) {
			return fmt.Errorf("this engine lacks the tool %s with the contract that the run was started with", terms.Name)
		}
	}
	for _, tool := range r.charter.Fallbacks {
		if r.engine.config.Fallbacks[tool] == nil {
			return fmt.Errorf("it was started with a fallback for %s, and this engine has none", tool)
		}
	}
	if r.charter.Answers && !r.engine.config.Answers {
		return errors.New("it was started to give an answer, and this engine's configuration does not set Answers")
	}
	return checkVoters(r.charter.Reviews, r.engine.config.Voters)
}

// termsOf reads a run's terms and policy from its opening. known saves parsing the policy if it is the same.
func termsOf(j *journal, known *gate.Policy) (action.Terms, *gate.Policy, error) {
	opening, err := j.ledger.Event(j.id, 0)
	if err != nil {
		return action.Terms{}, nil, err
	}
	if opening.Payload.State == event.Erased {
		return action.Terms{}, nil, missing("the terms", opening)
	}
	terms, err := action.ReadTerms(opening)
	if err == nil && (known == nil || known.Text() != terms.Policy) {
		known, err = gate.ParseRecorded(terms.Policy)
	}
	if err == nil {
		err = known.Check(j.state.Load().Governance.Charter)
	}
	return terms, known, err
}
