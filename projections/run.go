// Package projections folds events into state. It reads no clock and does no I/O.
//
// [Run.Apply] is the one copy of the rules. The engine calls it to admit an
// event, replay calls it to rebuild state, and the verifier calls it to judge a
// run. An observed run takes every event that continues its chain. A governed
// run also refuses, with a [Violation], an event that its charter does not allow.
package projections

import (
	"fmt"
	"maps"
	"time"

	"github.com/docket-ledger/docket/event"
)

// Phase is where a run stands: one of the constants below or, once sealed, its [event.End].
type Phase string

// The phases of an open run.
const (
	Running            Phase = "running"
	WaitingForApproval Phase = "waiting_for_approval"
	InDoubt            Phase = "in_doubt"
)

// Run is the state of a run after some of its events. The zero Run awaits an opening.
//
// Most of its methods ask the charter. A run without Governance answers as if its charter permitted nothing.
type Run struct {
	ID    uint64     `json:"id"`
	Name  string     `json:"name"` // empty if there is none or the opening's payload is not at hand
	Mode  event.Mode `json:"mode"`
	Phase Phase      `json:"phase"`
	event.Head
	Opened    time.Time `json:"opened"`
	Continues uint64    `json:"continues,omitempty"`
	// Rules is the version of the rules that the run opened under.
	Rules uint64 `json:"rules"`

	Messages    uint64 `json:"messages"`
	ToolCalls   uint64 `json:"tool_calls"`
	ToolResults uint64 `json:"tool_results"`
	// FailedResults and UnmatchedResults are among the ToolResults.
	FailedResults       uint64 `json:"failed_results"`
	UnmatchedResults    uint64 `json:"unmatched_results"`
	ConsecutiveFailures uint64 `json:"consecutive_failures"`
	Unparsed            uint64 `json:"unparsed"`
	Tokens              uint64 `json:"tokens"`

	// Calls holds the calls that are not finished, by id.
	Calls map[uint64]Call  `json:"open_calls"`
	Seal  *event.RunSealed `json:"seal,omitempty"`
	// Governance is nil in an observed run.
	Governance *Governance `json:"governance,omitempty"`
}

// Call is a tool call that is not finished.
type Call struct {
	ID    uint64 `json:"id"`
	Tool  string `json:"tool"`
	Stage Stage  `json:"stage"`

	// Proposal is the hash of the call's envelope, and Action the commitment to its payload.
	Proposal event.Hash `json:"proposal,omitzero"`
	Action   event.Hash `json:"action,omitzero"`
	// Fingerprint is equal for equal actions of the run.
	Fingerprint event.Hash `json:"fingerprint,omitzero"`
	// Hidden is set if the tool and its arguments are not recorded. Action is then its value.
	Hidden *event.ShadowCommitment `json:"hidden,omitempty"`
	// Request is the hash of the envelope that last asked for a person.
	Request event.Hash `json:"request,omitzero"`
	// Needed is how many Approvals the decision or its review demands.
	Needed    uint64     `json:"needed,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
	Attempts  uint64     `json:"attempts,omitempty"`
	// Doubted says that some attempt may have had the effect, whatever later ones report.
	Doubted bool `json:"doubted,omitempty"`

	// Confidence is the planner's, and 0 if it gave none.
	Confidence uint64 `json:"confidence,omitempty"`
	Review     Review `json:"review,omitzero"`
	// FellBack says that the call stands in for another, and so has no fallback of its own.
	FellBack bool `json:"fell_back,omitempty"`
}

// Violation is the refusal of an event that a governed run's rules do not allow.
type Violation struct {
	// Cause is set where the vocabulary has a word for the fault.
	Cause  event.Cause
	Detail string
}

func (v *Violation) Error() string { return v.Detail }

func violation(format string, args ...any) error { return because("", format, args...) }

func because(cause event.Cause, format string, args ...any) error {
	return &Violation{Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

// Clone returns a copy that Apply can change without changing r.
func (r *Run) Clone() *Run {
	clone := *r
	clone.Calls = maps.Clone(r.Calls)
	if r.Governance != nil {
		clone.Governance = r.Governance.clone()
	}
	return &clone
}

// Apply advances the state by one event, or refuses the event and changes
// nothing. The error is a [Violation], or one of package event's.
func (r *Run) Apply(e event.Event) error {
	if r.Events > 0 && e.Run != r.ID {
		return fmt.Errorf("%w: an event of run %d cannot continue run %d", event.ErrBrokenChain, e.Run, r.ID)
	}
	if err := r.Follow(e); err != nil {
		return err
	}
	var err error
	switch {
	case e.Seq == 0:
		err = r.open(e)
	case r.Governance != nil:
		err = r.govern(e)
	default:
		r.observe(e)
	}
	if err != nil {
		return err
	}
	r.advance(e)
	return nil
}

func (r *Run) advance(e event.Event) {
	r.count(e)
	r.Head = e.Head()
	r.Phase = r.phase()
}

func (r *Run) open(e event.Event) error {
	state := Run{ID: e.Run, Name: e.Heading().Name, Mode: event.Observed, Opened: e.Time, Calls: map[uint64]Call{}}
	if opening, ok := e.Body.(event.RunOpened); ok {
		if opening.Rules > event.RulesVersion {
			return fmt.Errorf("version %d of the rules %w", opening.Rules, event.ErrUnsupported)
		}
		state.Mode, state.Rules, state.Continues = opening.Mode, opening.Rules, opening.Continues
		if opening.Charter != nil {
			state.Governance = newGovernance(e, opening)
		}
	}
	*r = state
	return nil
}

func (r *Run) observe(e event.Event) {
	switch body := e.Body.(type) {
	case event.ToolCall:
		r.Calls[e.Seq] = Call{ID: e.Seq, Tool: body.Tool, Stage: Proposed}
	case event.ToolResult:
		if _, open := r.Calls[body.Call]; !open {
			r.UnmatchedResults++
		}
		delete(r.Calls, body.Call)
		r.countOutcome(body.Status.Succeeded())
	}
}

func (r *Run) countOutcome(succeeded bool) {
	if r.ConsecutiveFailures++; succeeded {
		r.ConsecutiveFailures = 0
	}
}

func (r *Run) count(e event.Event) {
	switch body := e.Body.(type) {
	case event.Message:
		r.Messages++
	case event.ModelCall:
		r.Tokens = min(r.Tokens+body.InputTokens+body.OutputTokens, event.MaxInteger)
	case event.ToolCall:
		r.ToolCalls++
	case event.ToolResult:
		r.ToolResults++
		if !body.Status.Succeeded() {
			r.FailedResults++
		}
	case event.Unparsed:
		r.Unparsed++
	case event.RunSealed:
		r.Seal = &body
	}
}

func (r *Run) phase() Phase {
	switch {
	case r.Seal != nil:
		return Phase(r.Seal.End)
	case r.Governance == nil:
		return Running
	case r.anyCall(Doubtful) || r.Governance.Restored:
		return InDoubt
	case r.anyCall(AwaitingApproval) || r.IsPaused():
		return WaitingForApproval
	}
	return Running
}

func (r *Run) anyCall(stage Stage) bool {
	for _, call := range r.Calls {
		if call.Stage == stage {
			return true
		}
	}
	return false
}
