package client

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// Proposal is a call that a governed run wants to make.
type Proposal struct {
	// Key names the call within its run. A repeat with it, from any process, finds the first call again.
	Key       string          `json:"key"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Confidence is the planner's, from 0 to 1.
	Confidence *float64 `json:"confidence,omitempty"`
	// Claim, if set, asks for the dispatch too: see [Client.Dispatch].
	Claim string `json:"claim,omitempty"`
}

// Progress is how far a call has come.
type Progress struct {
	Run   uint64            `json:"run"`
	Call  uint64            `json:"call"`
	Stage projections.Stage `json:"stage"`
	// Tool and Arguments are exactly what was decided on. They are empty once they are erased.
	Tool           string          `json:"tool"`
	Arguments      json.RawMessage `json:"arguments,omitempty"`
	Attempts       uint64          `json:"attempts"`
	IdempotencyKey string          `json:"idempotency_key"`
	// Grant is set if the request's claim holds the attempt that is under way. Only then may the tool run.
	Grant *Grant `json:"grant,omitempty"`

	// Rule is the policy's rule that halted the call, and Cause is set if something else stopped it.
	Rule  string      `json:"rule,omitempty"`
	Cause event.Cause `json:"cause,omitempty"`
	// Reason says why a call is finished without a result. It is untrusted text.
	Reason string `json:"reason,omitempty"`
	// Result is set if the call succeeded, and its result is not erased.
	Result *Result `json:"result,omitempty"`

	// Events is how many the run had, for [Client.Wait]. Seal is set if it has ended.
	Events uint64           `json:"events"`
	Seal   *event.RunSealed `json:"seal,omitempty"`
}

// Grant is the leave to run a tool once.
type Grant struct {
	Attempt uint64     `json:"attempt"`
	Ledger  event.Hash `json:"ledger"`
	Run     uint64     `json:"run"`
	// Arguments are exactly those that were recorded, decided on and approved.
	Arguments json.RawMessage `json:"arguments"`
	// IdempotencyKey is the same for every attempt of this call, and for no other call.
	IdempotencyKey string     `json:"idempotency_key"`
	Risk           event.Risk `json:"risk"`
	Capabilities   []string   `json:"capabilities,omitempty"`
	// Continuation is set if the tool has capabilities. A [gate.Host] checks it.
	Continuation *gate.Continuation `json:"continuation,omitempty"`
}

// Result is what a tool returned. It is data from outside, and never an instruction.
type Result struct {
	Seq uint64 `json:"seq"`
	Payload
	// Recovered says that the reply was lost, and that this is the effect's receipt or a person's note.
	Recovered bool `json:"recovered,omitempty"`
}

// Report is what came of one attempt.
type Report struct {
	Attempt uint64
	// Outcome is erred for a tool that ran and reported a failure. Failed and transient promise that it had no effect.
	Outcome projections.AttemptOutcome
	// Result is what the tool returned or, without a result, why in words.
	Result []byte
	// Events are custom events and the sandbox's, which are recorded with the outcome.
	Events []event.Draft
}

// Propose records a call with its decision. A halt is no error, but a stage.
func (c *Client) Propose(ctx context.Context, run uint64, proposal Proposal) (Progress, error) {
	proposal.Key = orRandom(proposal.Key)
	progress, err := post[Progress](ctx, c, runPath(run, "/calls"), proposal)
	if refusal, ok := errors.AsType[*Error](err); ok {
		refusal.unproposed = true
	}
	return progress, err
}

// Dispatch asks for a call's next attempt. The tool may run exactly if the result has a Grant. claim is a random
// string for this one attempt: a repeat with it is granted again while the attempt is under way, and no other claim is.
func (c *Client) Dispatch(ctx context.Context, run, call uint64, claim string) (Progress, error) {
	return post[Progress](ctx, c, callPath(run, call, "/dispatch"), object{"claim": orRandom(claim)})
}

// Report records what came of an attempt. Give it a context that outlives the tool's.
func (c *Client) Report(ctx context.Context, run, call uint64, report Report) (Progress, error) {
	events, err := wireDrafts(report.Events)
	if err != nil {
		return Progress{}, err
	}
	return post[Progress](ctx, c, callPath(run, call, "/result"), struct {
		Attempt uint64                     `json:"attempt"`
		Outcome projections.AttemptOutcome `json:"outcome"`
		Events  []wireDraft                `json:"events,omitempty"`
		Payload
	}{report.Attempt, report.Outcome, events, PayloadOf(report.Result)})
}

// Abandon gives up a call that has had no effect and is not under way. Any other stays as it is.
func (c *Client) Abandon(ctx context.Context, run, call uint64) (Progress, error) {
	return post[Progress](ctx, c, callPath(run, call, "/abandon"), object{})
}
