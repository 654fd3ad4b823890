package server

import (
	"cmp"
	"slices"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/projections"
)

// external reads a request about a governed run, and returns the run's handle.
func (x *exchange) external(request any) (*engine.External, error) {
	if err := x.read(request); err != nil {
		return nil, err
	}
	handle, err := x.writable()
	if err == nil && handle == nil {
		err = notGoverned(x.run)
	}
	return handle, err
}

type claimed struct {
	Claim string `json:"claim"`
}

func (x *exchange) propose() (any, error) {
	var request client.Proposal
	handle, err := x.external(&request)
	if err := cmp.Or(err, checkKey("key", request.Key), checkKey("claim", cmp.Or(request.Claim, "none"))); err != nil {
		return nil, err
	}
	if request.Tool == "" {
		return nil, invalid("tool must be the name of the tool to call")
	}
	options := []engine.CallOption{engine.WithKey(request.Key)}
	if confidence := request.Confidence; confidence != nil {
		if *confidence < 0 || *confidence > 1 {
			return nil, invalid("confidence must be from 0 to 1")
		}
		options = append(options, engine.WithConfidence(*confidence))
	}
	return x.progress(handle.Propose(x.ctx, request.Tool, request.Arguments, request.Claim, options...))
}

// waitsOnOthers holds the stages that a call leaves by somebody else's doing.
var waitsOnOthers = []projections.Stage{projections.AwaitingApproval, projections.InReview, projections.Dispatched, projections.Doubtful}

func (x *exchange) getProgress() (any, error) {
	wait, after := x.patience(), x.number("after", 0)
	if x.wrong != nil {
		return nil, x.wrong
	}
	handle, err := x.readable()
	if err != nil {
		return nil, err
	}
	now, err := handle.Progress(x.ctx, x.call)
	if err != nil || wait == 0 {
		return x.progress(now, err)
	}
	ctx, cancel := x.holding(wait)
	defer cancel()
	first := now.Stage
	unchanged := func() bool { return now.Stage == first && slices.Contains(waitsOnOthers, now.Stage) }
	if x.query.Has("after") {
		unchanged = func() bool { return now.Events <= after }
	}
	for err == nil && now.Seal == nil && ctx.Err() == nil && unchanged() {
		// The call's arguments are let go, because a request that waits has no memory set aside.
		seen := now.Events
		now = engine.Progress{}
		if err = x.await(ctx, x.run, seen); err == nil {
			err = x.reserveFor(x.run, costOfDriving)
		}
		if err == nil {
			now, err = handle.Progress(x.ctx, x.call)
		}
	}
	return x.progress(now, err)
}

func (x *exchange) dispatch() (any, error) {
	var request claimed
	handle, err := x.external(&request)
	if err := cmp.Or(err, checkKey("claim", request.Claim)); err != nil {
		return nil, err
	}
	return x.progress(handle.Dispatch(x.ctx, x.call, request.Claim))
}

func (x *exchange) report() (any, error) {
	var request struct {
		Attempt uint64                     `json:"attempt"`
		Outcome projections.AttemptOutcome `json:"outcome"`
		Events  []wireDraft                `json:"events"`
		client.Payload
	}
	handle, err := x.external(&request)
	result, resultErr := contentOf(request.Payload)
	events, eventsErr := draftsOf(request.Events)
	if err := cmp.Or(err, resultErr, eventsErr); err != nil {
		return nil, err
	}
	return x.progress(handle.Report(x.ctx, x.call, request.Attempt, engine.Report{Outcome: request.Outcome, Result: result, Events: events}))
}

func (x *exchange) abandon() (any, error) {
	handle, err := x.external(&struct{}{})
	if err != nil {
		return nil, err
	}
	return x.progress(handle.Abandon(x.ctx, x.call))
}

func (x *exchange) poll() (any, error) {
	var request claimed
	handle, err := x.external(&request)
	if err := cmp.Or(err, checkKey("claim", request.Claim)); err != nil {
		return nil, err
	}
	if err := x.reserveFor(x.run, costOfHistory); err != nil {
		return nil, err
	}
	poll, err := handle.Poll(x.ctx, x.call, request.Claim)
	answer := client.Poll{Progress: x.onTheWire(poll.Progress), Motions: map[string]client.Motion{}, Argues: poll.Argues, TimeoutMS: poll.Timeout.Milliseconds()}
	for voter, motion := range poll.Motions {
		answer.Motions[voter] = x.motionOf(motion)
	}
	return answer, err
}

func (x *exchange) recordStatement() (any, error) {
	var request client.Statement
	handle, err := x.external(&request)
	if err := cmp.Or(err, checkKey("claim", request.Claim)); err != nil {
		return nil, err
	}
	if request.Voter == "" {
		return nil, invalid("voter must be the name of one whom the poll asks")
	}
	ballot := engine.Ballot{Yes: request.Yes, Confidence: request.Confidence, Reason: request.Reason}
	return x.progress(handle.RecordStatement(x.ctx, x.call, request.Claim, request.Voter, engine.Statement{Ballot: ballot, Move: request.Move, Spoiled: request.Spoiled}))
}

func (x *exchange) progress(p engine.Progress, err error) (any, error) { return x.onTheWire(p), err }

func (x *exchange) onTheWire(p engine.Progress) client.Progress {
	call := client.Progress{
		Run: x.run, Call: p.Call, Stage: p.Stage, Tool: p.Tool, Arguments: p.Arguments, Attempts: p.Attempts, IdempotencyKey: p.IdempotencyKey,
		Rule: p.Rule, Cause: p.Cause, Reason: p.Reason, Result: x.resultOf(p.Observation), Events: p.Events, Seal: p.Seal,
	}
	if g := p.Grant; g != nil {
		call.Grant = &client.Grant{
			Attempt: p.Attempts, Ledger: g.Ledger, Run: g.Run, Arguments: g.Arguments, IdempotencyKey: g.IdempotencyKey,
			Risk: g.Risk, Capabilities: g.Capabilities, Continuation: g.Continuation,
		}
	}
	return call
}

func (x *exchange) resultOf(o *engine.Observation) *client.Result {
	if o == nil {
		return nil
	}
	return &client.Result{Seq: o.Seq, Payload: x.payloads.present(o.Untrusted), Recovered: o.Recovered}
}

func (x *exchange) motionOf(m engine.Motion) client.Motion {
	motion := client.Motion{Tool: m.Tool, Arguments: m.Arguments, Task: m.Task, Side: string(m.Side), Debate: m.Debate}
	for _, turn := range m.History {
		past := client.Turn{Tool: turn.Tool, Arguments: turn.Arguments, Result: x.resultOf(turn.Observation)}
		if turn.Err != nil {
			past.Error = turn.Err.Error()
		}
		motion.History = append(motion.History, past)
	}
	return motion
}
