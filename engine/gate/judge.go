package gate

import (
	"cmp"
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

// cached is more policies and charters than a capsule usually has, and bounds the memory if it has more.
const cached = 64

// NewJudge returns the plug-in with which [verify.Evidence] evaluates policies again.
func NewJudge() verify.Judge {
	return &judge{policies: map[string]*Policy{}, charters: map[string]*event.Charter{}}
}

type judge struct {
	mu       sync.Mutex
	policies map[string]*Policy
	charters map[string]*event.Charter
}

func (j *judge) policy(text string) (*Policy, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if policy, known := j.policies[text]; known {
		return policy, nil
	}
	policy, err := ParseRecorded(text)
	if err != nil {
		return nil, err
	}
	if len(j.policies) == cached {
		clear(j.policies)
	}
	j.policies[text] = policy
	return policy, nil
}

func (j *judge) Begin(opening event.Event) (verify.RunJudge, error) {
	body, _ := opening.Body.(event.RunOpened)
	if body.Charter == nil {
		return nil, errors.New("the run has no charter")
	}
	terms, err := action.ReadTerms(opening)
	if errors.Is(err, action.ErrNoTerms) {
		return j.beginUndisclosed(body)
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
	run.found = verify.Assessment{HasPolicy: true, Flaws: policy.Flaws()}
	if run.watch, err = watch.New(opening); err != nil {
		return nil, err
	}
	return run, policy.checkOpening(body.Charter, body.Rules)
}

func (p *Policy) checkOpening(charter *event.Charter, rules uint64) error {
	if rules < p.leastRules() {
		return fmt.Errorf("the run opens under version %d of the rules, and its policy has a key of version %d", rules, p.leastRules())
	}
	return p.Check(charter)
}

// runJudge judges a run whose opening discloses its policy.
type runJudge struct {
	policy    *Policy
	terms     action.Terms
	key       []byte
	undecided map[uint64]proposal
	// answers holds the open calls that are answers and are disclosed.
	answers map[uint64]answer
	// watch is nil if no finding binds the run.
	watch *watch.Watch
	found verify.Assessment
}

type proposal struct {
	call   event.ToolCall
	action action.Action
}

func (j *runJudge) Assess() verify.Assessment { return j.found }

func (j *runJudge) Recheck(verify.RunJudge) []verify.Breach { return nil }

func (j *runJudge) Judge(e event.Event, state *projections.Run) error {
	// Both must see every event, so that the later ones can be judged after a breach.
	ignored, misjudged := j.interventions(e), j.judge(e, state)
	return cmp.Or(ignored, misjudged)
}

func (j *runJudge) judge(e event.Event, state *projections.Run) error {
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
		j.found.RulesOnHidden = j.found.RulesOnHidden || len(body.Proof) > 0 && (!j.policy.shadow.WaivesRules || len(j.terms.Scope) > 0)
		if p, disclosed := j.undecided[body.Call]; disclosed {
			delete(j.undecided, body.Call)
			return j.policy.checkDecision(newQuestion(p, body, state), j.terms, state.Governance.Charter, &j.found)
		}
	}
	return nil
}

func (j *runJudge) proposal(e event.Event, call event.ToolCall, charter *event.Charter) error {
	if j.found.LacksPayload = j.found.LacksPayload || j.key == nil; !j.discloses(e) {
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
	j.undecided[e.Seq] = proposal{call, a}
	if declared, _ := charter.Tool(a.Tool); declared.Name != call.Tool {
		return errors.New("the call's payload and its envelope name different tools")
	}
	if j.key != nil && a.Fingerprint(j.key) != call.Fingerprint {
		return errors.New("the call's fingerprint is not that of its action, which would hide a loop")
	}
	return j.answer(e.Seq, call, a, charter)
}

// question is a recorded decision, and all that it was made on.
type question struct {
	action  action.Action
	request Request
	// repeats says that the call repeats a write that erred.
	repeats bool
	got     event.Decision
}

// newQuestion is given the state after the decision, which no longer has a call that was halted.
func newQuestion(p proposal, got event.Decision, state *projections.Run) question {
	tool, _ := state.Governance.Charter.Tool(p.action.Tool)
	tool.Name = p.action.Tool
	return question{
		action: p.action, got: got, request: newRequest(state, got.Call, p.call, tool, p.action.Arguments),
		repeats: state.RepeatsErred(projections.Call{Tool: p.call.Tool, Fingerprint: p.call.Fingerprint}),
	}
}

func (p *Policy) checkDecision(q question, terms action.Terms, charter *event.Charter, found *verify.Assessment) error {
	want, got := event.Decision{Outcome: event.Halt}, q.got
	var reason string
	want.Cause, reason = terms.Screen(q.action, charter)
	switch {
	// The rules have checked the budget, and a tool's schema is not in the record.
	case got.Cause.IsBudget() || got.Cause == event.BadArguments:
		return nil
	case want.Cause != "":
	case charter.OwnGate:
		return nil
	default:
		var usedHostsWord bool
		answer, err := p.decide(q.request, &usedHostsWord)
		if want, reason = action.Decision(action.Answer(answer), err, charter); q.repeats {
			want, reason = action.Repeating(want, reason, charter)
		}
		// Of a tool that the run does not list, its host has stated nothing.
		listed, _ := charter.Tool(q.action.Tool)
		found.UsedHostsWord = found.UsedHostsWord || usedHostsWord && listed.Name != ""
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
