package engine

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/docket-ledger/docket/engine/approval"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// Pending yields the [Requests] that wait, of every open governed run. A run that
// cannot be read yields an error, such as [ErrErased], and the rest follow.
func Pending(l *ledger.Ledger) iter.Seq2[approval.Request, error] {
	return func(yield func(approval.Request, error) bool) {
		for run, err := range l.Runs() {
			var requests []approval.Request
			if err == nil {
				requests, err = pendingOf(l, run)
			}
			// A run may have ended since its head was read.
			if err != nil && !errors.Is(err, event.ErrSealed) && !yield(approval.Request{}, err) {
				return
			}
			for _, request := range requests {
				if request.Stage != projections.Ready && !yield(request, nil) {
					return
				}
			}
		}
	}
}

func pendingOf(l *ledger.Ledger, run uint64) ([]approval.Request, error) {
	if open, err := isOpenGoverned(l, run); !open {
		return nil, err
	}
	return Requests(l, run)
}

// Requests returns the pause and the calls of one run that a person can rule on. Beside those
// that are pending, these are the approved ones that have not run, which can still be rejected.
//
// A write whose driver is gone is in doubt. Requests records that doubt, for a ruling to
// answer. If the ledger is open for reading only, the request is Unrecorded instead.
func Requests(l *ledger.Ledger, run uint64) ([]approval.Request, error) {
	return requestsOf(l, run, true)
}

// PeekRequests is [Requests] for a reader who may change nothing. It records no doubt.
func PeekRequests(l *ledger.Ledger, run uint64) ([]approval.Request, error) {
	return requestsOf(l, run, false)
}

func requestsOf(l *ledger.Ledger, run uint64, record bool) ([]approval.Request, error) {
	j, err := openJournal(l, run)
	if err != nil {
		return nil, err
	}
	unrecorded, why, err := cutOff(l, j.state.Load())
	if err != nil {
		return nil, err
	}
	// A doubt that the ledger cannot take is shown all the same.
	if record && len(unrecorded) > 0 && j.loseCutOff() == nil {
		unrecorded = nil
	}
	state := j.state.Load()
	if state.Sealed {
		return nil, ended(state)
	}
	var requests []approval.Request
	if state.IsPaused() {
		request, err := j.pauseRequest()
		if err != nil {
			return nil, err
		}
		requests = append(requests, request)
	}
	for _, call := range openCalls(state) {
		lost := call.Stage == projections.Dispatched && slices.ContainsFunc(unrecorded, func(c projections.Call) bool { return c.ID == call.ID })
		if lost {
			call.Stage, call.Request = projections.Doubtful, event.Hash{}
		}
		if call.Stage == projections.Doubtful || call.Needed > 0 && call.Stage != projections.Dispatched && !isDeliberated(call) {
			request, err := j.request(call)
			if errors.Is(err, ErrErased) {
				return nil, err
			}
			if err != nil {
				return nil, fmt.Errorf("run %d: %w", run, err)
			}
			if lost {
				request.Unrecorded, request.Since, request.Reason = true, state.Time, fmt.Sprintf("%s: %s", event.Crash, why)
			}
			requests = append(requests, request)
		}
	}
	return requests, nil
}

func (j *journal) request(call projections.Call) (approval.Request, error) {
	state := j.state.Load()
	terms, policy, err := termsOf(j, nil)
	if err != nil {
		return approval.Request{}, err
	}
	// Nothing more runs after an erasure, but a person can still say what happened before it.
	if call.Stage != projections.Doubtful {
		if err := j.checkUnerased(); err != nil {
			return approval.Request{}, err
		}
	}
	proposed, err := j.ledger.Event(j.id, call.ID)
	if err != nil {
		return approval.Request{}, err
	}
	a, err := actionOf(proposed, action.Read)
	if err != nil {
		return approval.Request{}, err
	}
	// What is shown must be what the signature will let run.
	if declared, _ := state.Governance.Charter.Tool(a.Tool); !a.IsUnambiguous() || declared.Name != call.Tool && call.Hidden == nil {
		return approval.Request{}, fmt.Errorf("call %d can be read in more than one way", call.ID)
	}
	r := approval.Request{
		Run: j.id, Name: state.Name, Agent: terms.Agent, Call: call.ID, Stage: call.Stage,
		Tool: a.Tool, Arguments: a.Arguments, Scope: terms.Scope, Question: state.Question(call),
		IdempotencyKey: event.IdempotencyKey(state.Governance.Ref, call.Proposal).String(),
		Needed:         call.Needed, ApprovedBy: []string{}, Approvers: policy.Approvers(),
		OutlivesRejection: state.Governance.Charter.OutlivesRejection,
		Envelope:          proposed.Envelope, Salt: proposed.Payload.Salt[:], Payload: proposed.Payload.Bytes,
	}
	for _, given := range call.Approvals {
		for _, approver := range r.Approvers {
			if approver.Key.Equal(given.Key) && given.Expires >= j.ledger.Now().UnixMicro() {
				r.ApprovedBy = append(r.ApprovedBy, approver.Name)
			}
		}
	}
	if r.Review, err = j.review(call.ID); err != nil {
		return approval.Request{}, err
	}
	return r, j.explain(call, &r)
}

// explain finds the event that asked for a person and, of a call in doubt, the last word on it since.
func (j *journal) explain(call projections.Call, r *approval.Request) error {
	var later string
	for e, err := range j.ledger.Events(j.id, ledger.Read{From: call.ID}) {
		if err != nil {
			return err
		}
		if decision, ok := e.Body.(event.Decision); ok && decision.Call == call.ID {
			r.Reason = string(e.Payload.Bytes)
		}
		if tally, ok := e.Body.(event.Tally); ok && tally.Call == call.ID {
			r.Reason += "; " + string(e.Payload.Bytes)
		}
		if doubt, ok := e.Body.(event.Doubt); ok && doubt.Call == call.ID && !r.Since.IsZero() {
			later = fmt.Sprintf("; then %s: %.1000s", doubt.Cause, e.Payload.Bytes)
		}
		if e.Hash != call.Request {
			continue
		}
		switch body := e.Body.(type) {
		case event.Doubt:
			r.Reason = fmt.Sprintf("%s: %.1000s", body.Cause, e.Payload.Bytes)
		case event.ToolResult:
			r.Reason = fmt.Sprintf("a repeat failed: %.1000s", e.Payload.Bytes)
		case event.ApprovalExpired:
			r.Reason += "; an earlier approval expired"
		}
		if r.Since = e.Time; call.Hidden != nil {
			r.Reason += "the call is hidden; its caller knows what it was, and its tool knows it by the effect key"
		}
		if call.Stage != projections.Doubtful {
			break
		}
	}
	r.Reason += later
	return nil
}
