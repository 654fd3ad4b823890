// Package gate decides whether a proposed tool call may run.
//
// A [Gate] answers allow, halt or escalate. A [Policy] is the built-in one: a
// YAML file of rules whose conditions are CEL. It also holds a run's budgets and
// approvers. [NewJudge] lets the offline verifier evaluate a run's decisions
// again, and a [Host] lets a tool on another machine check a continuation token.
//
// The package does not need the engine or the ledger.
package gate

import (
	"context"
	"encoding/json"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// Gate decides on proposals. An error halts the proposal.
type Gate interface {
	Decide(ctx context.Context, request Request) (Decision, error)
}

// Func is a function as a [Gate].
type Func func(ctx context.Context, request Request) (Decision, error)

// Decide implements [Gate].
func (f Func) Decide(ctx context.Context, request Request) (Decision, error) { return f(ctx, request) }

// Request is a proposal that is on its run's allow-list and within its scope.
type Request struct {
	Tool string
	// Arguments is a JSON object.
	Arguments    json.RawMessage
	Risk         event.Risk
	Capabilities []string
	// Confidence is the planner's, from 0 to 1. It is 0 if the planner gave none.
	Confidence float64
	Counters   projections.Counters
	// Rules is the version of the rules that the run opened under. 0 stands for the latest.
	Rules uint64
}

// newRequest returns what a gate is asked about a recorded call of a tool.
func newRequest(state *projections.Run, id uint64, call event.ToolCall, tool event.Tool, arguments json.RawMessage) Request {
	return Request{
		Tool: tool.Name, Arguments: arguments, Risk: tool.Risk, Capabilities: tool.Capabilities,
		Confidence: action.Confidence(call), Counters: state.Counters(id), Rules: state.Rules,
	}
}

// Decision is a gate's answer.
type Decision struct {
	Outcome event.Outcome
	// Rule names what decided, and Reason says why in words.
	Rule   string
	Reason string
	// Approvals is how many people an escalation needs: one at least.
	Approvals uint64
	// Review names one of the policy's reviews, which the call must then go through first.
	Review string
}
