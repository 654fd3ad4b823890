package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/engine/internal/watch"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/verify"
)

// cachedPolicies is more than a capsule usually has, and bounds the memory if it has more.
const cachedPolicies = 64

// NewJudge returns the plug-in with which [verify.Evidence] evaluates policies again.
func NewJudge() verify.Judge { return &judge{policies: map[string]*Policy{}} }

type judge struct {
	mu       sync.Mutex
	policies map[string]*Policy
}

func (j *judge) policy(text string) (*Policy, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if policy, cached := j.policies[text]; cached {
		return policy, nil
	}
	policy, err := Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	if len(j.policies) == cachedPolicies {
		clear(j.policies)
	}
	j.policies[text] = policy
	return policy, nil
}

func (j *judge) Begin(opening event.Event) (verify.RunJudge, error) {
	body, _ := opening.Body.(event.RunOpened)
	terms, err := action.ReadTerms(opening)
	if errors.Is(err, action.ErrNoTerms) || body.Charter == nil {
		return &runJudge{partial: true}, nil
	}
	if err != nil {
		return nil, err
	}
	if digestOf(terms.Policy) != body.Charter.Policy || terms.CommitAgent() != body.Charter.Agent {
		return nil, errors.New("the policy or the agent in the opening is not the one that the run commits to")
	}
	policy, err := j.policy(terms.Policy)
	if err != nil {
		// A later version may have more keys.
		return nil, fmt.Errorf("the policy (%w) %w", err, event.ErrUnsupported)
	}
	run := &runJudge{policy: policy, terms: terms, undecided: map[uint64]proposal{}, answers: map[uint64]answer{}}
	run.watch, err = watch.New(opening)
	return run, cmp.Or(policy.Check(body.Charter), err)
}

// runJudge has no policy if the opening withholds it.
type runJudge struct {
	policy    *Policy
	terms     action.Terms
	key       []byte
	undecided map[uint64]proposal
	// answers holds the open calls that are answers and are disclosed.
	answers map[uint64]answer
	// watch is nil if no finding binds the run.
	watch   *watch.Watch
	partial bool
}

type proposal struct {
	call   event.ToolCall
	action action.Action
}

func (j *runJudge) Complete() bool { return !j.partial }

func (j *runJudge) Judge(e event.Event, state *projections.Run) error {
	if j.policy == nil {
		return nil
	}
	if err := j.interventions(e); err != nil {
		return err
	}
	defer maps.DeleteFunc(j.answers, func(call uint64, _ answer) bool { return state.Calls[call].Stage == "" })
	switch body := e.Body.(type) {
	case event.FingerprintKey:
		j.key = e.Payload.Bytes
	case event.ToolCall:
		return j.proposal(e, body, state.Governance.Charter)
	case event.Argument:
		return j.argument(e, body)
	case event.ToolResult:
		return j.result(e, body)
	case event.CallAbandoned:
		delete(j.undecided, body.Call)
	case event.Decision:
		// The rules and the scope would have to be evaluated on what is hidden.
		j.partial = j.partial || len(body.Proof) > 0 && (!j.policy.shadow.WaivesRules || len(j.terms.Scope) > 0)
		if p, disclosed := j.undecided[body.Call]; disclosed {
			delete(j.undecided, body.Call)
			return j.decision(p, body, state)
		}
	}
	return nil
}

func (j *runJudge) proposal(e event.Event, call event.ToolCall, charter *event.Charter) error {
	if j.partial = j.partial || j.key == nil || e.Payload.State != event.Present; e.Payload.State != event.Present {
		return nil
	}
	if call.Hidden != nil {
		return checkHiddenPayload(e.Payload.Bytes)
	}
	a, err := action.Read(e.Payload.Bytes)
	if err != nil {
		return err
	}
	// Arguments with a fault are halted whatever a reader makes of them.
	if a.Fault == nil && !a.IsUnambiguous() {
		return errors.New("the call's payload can be read in more than one way")
	}
	if declared, _ := charter.Tool(a.Tool); declared.Name != call.Tool {
		return errors.New("the call's payload and its envelope name different tools")
	}
	if j.key != nil && a.Fingerprint(j.key) != call.Fingerprint {
		return errors.New("the call's fingerprint is not that of its action, which would hide a loop")
	}
	j.undecided[e.Seq] = proposal{call, a}
	return j.answer(e.Seq, call, a, charter)
}

func (j *runJudge) decision(p proposal, got event.Decision, state *projections.Run) error {
	charter := state.Governance.Charter
	want := event.Decision{Outcome: event.Halt}
	var reason string
	want.Cause, reason = j.terms.Screen(p.action, charter)
	switch {
	// The rules have checked the budget, and a tool's schema is not in the record.
	case got.Cause.IsBudget() || got.Cause == event.BadArguments:
		return nil
	case want.Cause != "":
	case charter.OwnGate:
		return nil
	default:
		tool, _ := charter.Tool(p.action.Tool)
		tool.Name = p.action.Tool
		answer, err := j.policy.Decide(context.Background(), newRequest(state, got.Call, p.call, tool, p.action.Arguments))
		want, reason = action.Decision(action.Answer(answer), err, charter)
	}
	if want.Call = got.Call; !reflect.DeepEqual(got, want) {
		return fmt.Errorf("call %d is recorded as %s, and the run's policy gives %s (%.200s)", got.Call, inWords(got), inWords(want), reason)
	}
	return nil
}

func inWords(d event.Decision) string {
	text := string(d.Outcome)
	if d.Approvals > 0 {
		text += fmt.Sprintf(" to %d", d.Approvals)
	}
	if d.Rule != "" {
		text += " by rule " + d.Rule
	}
	if d.Review != "" {
		text += " after the review " + d.Review
	}
	if d.Cause != "" {
		text += " for " + string(d.Cause)
	}
	return text
}
