package projections

import (
	"cmp"
	"slices"

	"github.com/docket-ledger/docket/event"
)

// Grant returns what the token for the next dispatch of an open call must say.
func (r *Run) Grant(call Call) event.Grant {
	g := r.governed()
	return event.Grant{
		Run: g.Ref, Agent: g.Charter.Agent, Proposal: call.Proposal, Action: call.Action,
		Attempt: call.Attempts + 1, Capabilities: r.Terms(call).Capabilities,
	}
}

// Writes reports whether an open call of a governed run is of a tool that changes the world.
func (r *Run) Writes(call Call) bool { return r.Terms(call).Risk == event.Write }

func (r *Run) dispatch(e event.Event, body event.Dispatch) error {
	call, err := r.callAt(body.Call, "a dispatch of", Ready, Doubtful)
	if err != nil {
		return err
	}
	tool := r.Terms(call)
	switch {
	case call.Stage == Doubtful && !tool.Idempotent:
		return violation("a repeat of call %d, which is in doubt and whose tool is not idempotent", call.ID)
	case call.Stage == Ready && tool.Risk == event.Write && r.anyCall(Doubtful):
		return violation("a dispatch of the write %d while another write is in doubt", call.ID)
	case body.Attempt != call.Attempts+1:
		return violation("a dispatch of call %d as attempt %d, where attempt %d was due", call.ID, body.Attempt, call.Attempts+1)
	case !call.Approved(e.Time):
		return because(event.Expired, "a dispatch of call %d after an approval that it needs has expired", call.ID)
	}
	for _, name := range r.BreakersOf(call) {
		if !r.BreakerAdmits(name) {
			return because(event.BreakerOpen, "a dispatch of call %d while the circuit breaker of %s forbids it", call.ID, name)
		}
	}
	if err := cmp.Or(r.checkUnpaused("a dispatch"), r.mayAct()); err != nil {
		return err
	}
	if err := r.checkToken(e, body.Token, call); err != nil {
		return err
	}
	r.begin(call, body.Attempt)
	return nil
}

func (r *Run) begin(call Call, attempt uint64) {
	call.Stage, call.Attempts = Dispatched, attempt
	r.Calls[call.ID] = call
	r.Governance.Dispatches++
	r.Governance.noteDispatch(call)
}

func (r *Run) checkToken(e event.Event, signed []byte, call Call) error {
	want := r.Grant(call)
	if len(signed) == 0 {
		if len(want.Capabilities) > 0 {
			return violation("a dispatch of call %d without the token that its capabilities need", call.ID)
		}
		return nil
	}
	token, err := event.OpenToken(signed, r.Governance.Charter.GateKey, e.Time)
	if err != nil {
		return violation("a dispatch of call %d: %v", call.ID, err)
	}
	if !token.Grant.Equal(want) {
		return violation("a dispatch of call %d with a token for another run, action or attempt", call.ID)
	}
	return nil
}

func (r *Run) settle(e event.Event, body event.ToolResult) error {
	stage := Dispatched
	if body.Status == event.StatusRecovered {
		stage = Doubtful
	}
	call, err := r.callAt(body.Call, "a result of", stage)
	if err != nil {
		return err
	}
	if body.Status == event.StatusInferred || body.Status == event.StatusInvalid && r.Writes(call) {
		return violation("the result of call %d is recorded as %s, which does not say whether it had its effect", call.ID, body.Status)
	}
	if body.Status == event.StatusErred && !r.CanErr(call) {
		return violation("call %d is recorded as erred, which only a write under version 2 of the rules can be", call.ID)
	}
	r.conclude(e, call, body.Status)
	return nil
}

// CanErr reports whether the rules know an erred result of the call. If not, a write that errs is in doubt.
func (r *Run) CanErr(call Call) bool { return r.Rules >= 2 && r.Writes(call) }

// RepeatsErred reports whether an open call could have a second time the effect of one that erred.
func (r *Run) RepeatsErred(call Call) bool {
	return slices.Contains(r.governed().Erred, call.Fingerprint) && !r.Terms(call).Idempotent
}

func (r *Run) conclude(e event.Event, call Call, status event.Status) {
	g := r.Governance
	r.noteOutcome(call, status.Succeeded())
	if status == event.StatusErred && !slices.Contains(g.Erred, call.Fingerprint) {
		g.Erred = slices.Concat(g.Erred, []event.Hash{call.Fingerprint})
	}
	switch {
	case status.Succeeded():
		r.succeed(call, e.Seq)
	case call.Doubted:
		call.Stage, call.Request = Doubtful, e.Hash
		r.Calls[call.ID] = call
	case status == event.StatusTransient:
		call.Stage = Ready
		r.Calls[call.ID] = call
	default:
		delete(r.Calls, call.ID)
	}
}

func (r *Run) succeed(call Call, evidence uint64) {
	g := r.Governance
	g.LastSuccess = evidence
	if r.Writes(call) {
		g.LastEffect = evidence
	}
	delete(r.Calls, call.ID)
}

func (r *Run) doubt(e event.Event, body event.Doubt) error {
	call, err := r.callAt(body.Call, "doubt about", Dispatched, Doubtful)
	if err != nil {
		return err
	}
	if !r.Writes(call) {
		return violation("doubt about call %d, which only reads", call.ID)
	}
	if call.Stage == Dispatched {
		r.noteOutcome(call, false)
		call.Stage, call.Doubted, call.Request = Doubtful, true, e.Hash
		r.Calls[call.ID] = call
	}
	return nil
}

func (r *Run) abandon(e event.Event, body event.CallAbandoned) error {
	call, err := r.callAt(body.Call, "giving up", Proposed, InReview, Revising, FallingBack, AwaitingApproval, Ready)
	if err != nil {
		return err
	}
	return r.closeUnrun(call, body.Cause, e)
}
