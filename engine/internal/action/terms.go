package action

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/docket-ledger/docket/event"
)

// Terms is the details of a governed run's opening: what its charter holds only as digests.
type Terms struct {
	Agent     string `json:"agent"`
	AgentSalt []byte `json:"agent_salt"`
	Policy    string `json:"policy"`
	// Scope binds arguments, by name, to one value each.
	Scope map[string]json.RawMessage `json:"scope,omitempty"`
	// ShadowCheck recognises the secret with which the run hides calls.
	ShadowCheck []byte `json:"shadow_check,omitempty"`

	// exact says that the scope tells unpaired surrogates apart, as it does from version 2 of the rules on.
	exact bool
}

// ErrNoTerms marks an opening that does not disclose its terms.
var ErrNoTerms = errors.New("the run's opening does not hold its policy")

// ReadTerms returns the terms in a governed run's opening.
func ReadTerms(opening event.Event) (Terms, error) {
	var heading struct {
		Name    string
		Details Terms
	}
	if !bytes.HasPrefix(bytes.TrimSpace(opening.Payload.Bytes), []byte("{")) || !json.Valid(opening.Payload.Bytes) {
		return Terms{}, ErrNoTerms
	}
	// Passing over such an opening would let one odd member switch every check of the policy off.
	if err := json.Unmarshal(opening.Payload.Bytes, &heading); err != nil {
		return Terms{}, errors.New("a member of the run's opening is not of its type")
	}
	terms := heading.Details
	if _, err := ParseJSON(opening.Payload.Bytes); err != nil {
		return Terms{}, fmt.Errorf("the run's opening is ambiguous: %w", err)
	}
	if terms.Policy == "" {
		return Terms{}, ErrNoTerms
	}
	if len(terms.AgentSalt) != len(event.Salt{}) {
		return Terms{}, errors.New("the run's opening has no salt for its agent's name")
	}
	body, _ := opening.Body.(event.RunOpened)
	terms.exact = body.Rules >= 2
	return terms, nil
}

// SameScope reports whether both bind the same arguments to the same values.
func (t Terms) SameScope(other Terms) bool {
	return maps.EqualFunc(t.Scope, other.Scope, func(a, b json.RawMessage) bool {
		return reflect.DeepEqual(parseExactly(a), parseExactly(b))
	})
}

// CommitAgent returns a charter's commitment to the agent's name.
func (t Terms) CommitAgent() event.Hash {
	return event.Commit(event.Salt(t.AgentSalt), []byte(t.Agent))
}

// Screen returns why an action is halted before any gate is asked, if it is.
func (t Terms) Screen(a Action, charter *event.Charter) (event.Cause, string) {
	tool, allowed := charter.Tool(a.Tool)
	switch {
	case !allowed:
		return event.NotAllowed, fmt.Sprintf("the tool %.128q is not on the run's allow-list", a.Tool)
	case a.Fault != nil:
		return event.BadArguments, a.Fault.Error()
	}
	if _, isAnswer := a.Text(); charter.IsAnswer(a.Tool) && !isAnswer {
		return event.BadArguments, `an answer has one argument, "text", which is a string`
	}
	for _, name := range slices.Sorted(maps.Keys(t.Scope)) {
		if !t.within(a, name, tool.Risk) {
			return event.OutOfScope, fmt.Sprintf("the run is bound to %s = %s", name, t.Scope[name])
		}
	}
	return "", ""
}

// ScreenNew is Screen for a new proposal. Version 1 of the rules took one unpaired surrogate for another,
// so there an argument that is within the scope only in that way is halted as a bad one.
func (t Terms) ScreenNew(a Action, charter *event.Charter) (event.Cause, string) {
	if cause, reason := t.Screen(a, charter); cause != "" || t.exact {
		return cause, reason
	}
	t.exact = true
	if cause, reason := t.Screen(a, charter); cause != "" {
		return event.BadArguments, reason
	}
	return "", ""
}

// within lets a read leave the argument out. A write without it could reach anything.
func (t Terms) within(a Action, name string, risk event.Risk) bool {
	bound, err := ParseJSON(t.Scope[name])
	for key, value := range a.Parsed {
		if Fold(key) == Fold(name) {
			return err == nil && key == name && reflect.DeepEqual(value, bound) && (!t.exact || t.exactlyWithin(a, name))
		}
	}
	return risk == event.Read
}

func (t Terms) exactlyWithin(a Action, name string) bool {
	if !escapedSurrogate.Match(a.Arguments) && !escapedSurrogate.Match(t.Scope[name]) {
		return true
	}
	arguments, _ := parseExactly(a.Arguments).(map[string]any)
	value, given := arguments[name]
	return given && reflect.DeepEqual(value, parseExactly(t.Scope[name]))
}

// Answer is a gate's answer, in the form that the gate's package and the engine share.
type Answer struct {
	Outcome   event.Outcome
	Rule      string
	Reason    string
	Approvals uint64
	Review    string
}

// Decision returns the event that records a gate's answer or failure, and its reason in words.
func Decision(answer Answer, failure error, charter *event.Charter) (event.Decision, string) {
	d := event.Decision{Outcome: answer.Outcome}
	if slices.Contains(charter.Rules, answer.Rule) {
		d.Rule = answer.Rule
	}
	reason, needed := answer.Reason, max(answer.Approvals, 1)
	if answer.Rule != "" {
		reason = fmt.Sprintf("rule %s: %s", answer.Rule, reason)
	}
	if _, declared := charter.Review(answer.Review); failure == nil && answer.Review != "" && !declared {
		failure = fmt.Errorf("it demands the review %.128q, which the policy does not have", answer.Review)
	}
	switch {
	case failure != nil:
		d.Outcome, d.Cause, reason = event.Halt, event.GateError, "the gate failed: "+failure.Error()
	case d.Outcome == event.Escalate && needed > charter.EligibleApprovers():
		d.Outcome, d.Cause = event.Halt, event.NoApprover
		reason += fmt.Sprintf("; that needs %s and the run has %d: make a key with \"docket keygen FILE\", "+
			"and add a name and the line in FILE.pub under \"approvers:\" in the policy", Approvers(needed), charter.EligibleApprovers())
	case d.Outcome == event.Escalate:
		d.Approvals = needed
	case d.Outcome != event.Allow && d.Outcome != event.Halt:
		d.Outcome, d.Cause, reason = event.Halt, event.GateError, fmt.Sprintf("the gate answered %.40q, which is no outcome", answer.Outcome)
	}
	if d.Outcome != event.Halt {
		d.Review = answer.Review
	}
	return d, reason
}

// Approvers returns a number of approvers in words.
func Approvers(n uint64) string {
	if n == 1 {
		return "1 approver"
	}
	return fmt.Sprintf("%d approvers", n)
}

// Repeating returns the decision on a call that repeats a write which erred, given the gate's: a person must allow it.
func Repeating(d event.Decision, reason string, charter *event.Charter) (event.Decision, string) {
	if d.Outcome != event.Allow {
		return d, reason
	}
	reason = "the same call reported a failure before, and may have had its effect all the same"
	if charter.EligibleApprovers() == 0 {
		return event.Decision{Call: d.Call, Outcome: event.Halt, Rule: d.Rule, Cause: event.NoApprover}, reason +
			`; a repeat needs an approver, or "idempotent: true" for the tool under "tools:" in the policy if a repeat does no harm`
	}
	d.Outcome, d.Approvals = event.Escalate, 1
	return d, reason + ", and its tool is not idempotent"
}

// Confidence returns a call's confidence as a gate sees it: from 0 to 1, and 0 if the planner gave none.
func Confidence(call event.ToolCall) float64 {
	if call.Confidence == nil {
		return 0
	}
	return float64(*call.Confidence) / event.FullConfidence
}
