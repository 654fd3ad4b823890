package projections

import (
	"maps"
	"slices"

	"github.com/docket-ledger/docket/event"
)

// MaxOpenCalls bounds the unfinished calls of a governed run.
const MaxOpenCalls = 1024

// Governance is the part of the state that only a governed run has.
type Governance struct {
	Ref     event.RunRef   `json:"ref"`
	Charter *event.Charter `json:"charter"`
	// Scope is the commitment to the opening's payload.
	Scope event.Hash `json:"scope"`
	// Driver counts the times that the run was resumed.
	Driver uint64 `json:"driver"`

	Dispatches uint64 `json:"dispatches"`
	// WallMicros is the time spent up to the last event, without waiting for people.
	WallMicros uint64 `json:"wall_micros"`
	// WaitedMicros is the waiting since the last move or ruling, which a move beside a waiting call is charged with.
	WaitedMicros uint64 `json:"waited_micros,omitempty"`
	// Ruled says that no move has come since the last ruling.
	Ruled bool `json:"ruled,omitempty"`
	// Erred holds the fingerprints of the writes that reported a failure and may have had an effect.
	Erred []event.Hash `json:"erred,omitempty"`
	// Recent holds the fingerprints in the loop window, oldest first.
	Recent []event.Hash `json:"recent,omitempty"`
	// Overrun is the budget that a proposal went past: steps, or the loop window.
	Overrun       event.Cause        `json:"overrun,omitempty"`
	Breakers      map[string]Breaker `json:"breakers,omitempty"`
	ModelBreakers map[string]Breaker `json:"model_breakers,omitempty"`
	// Context is the hash of the latest context's envelope.
	Context event.Hash `json:"context,omitzero"`

	// LastEffect and LastSuccess are the events on which the run could complete:
	// the latest receipt of a write, and the latest success of any tool.
	LastEffect  uint64 `json:"last_effect,omitempty"`
	LastSuccess uint64 `json:"last_success,omitempty"`
	// Ending is the end that a ruling, a budget or an intervention has settled. Nothing is dispatched after it.
	Ending event.End `json:"ending,omitempty"`
	// Reconciled says that a person settled a doubt or lifted a pause, and no driver has acted since.
	Reconciled bool `json:"reconciled,omitempty"`
	// Intervened is the number of the latest intervention. While that holds the run, Pause
	// stands for it as a call without a tool, which people rule on as on any other.
	Intervened uint64 `json:"intervened,omitempty"`
	Pause      *Call  `json:"pause,omitempty"`
	// Restored says that the pause stands for a restore, which may have lost events of the run.
	Restored bool `json:"restored,omitempty"`
}

func newGovernance(e event.Event, opening event.RunOpened) *Governance {
	return &Governance{
		Ref:     event.RunRef{Ledger: opening.Ledger, Run: e.Run, Opening: e.Hash},
		Charter: opening.Charter, Scope: e.Payload.Commitment, Breakers: map[string]Breaker{}, ModelBreakers: map[string]Breaker{},
	}
}

// clone shares slices and the pause, which are replaced and never changed in place.
func (g *Governance) clone() *Governance {
	clone := *g
	clone.Breakers, clone.ModelBreakers = maps.Clone(g.Breakers), maps.Clone(g.ModelBreakers)
	return &clone
}

// govern admits one event. Each handler checks everything before it changes anything.
func (r *Run) govern(e event.Event) error {
	g := r.Governance
	if _, isKey := e.Body.(event.FingerprintKey); isKey != (e.Seq == 1) || isKey && e.Payload.State == event.Absent {
		return violation("event 1 of a governed run, and no other, must hold its fingerprint key")
	}
	_, restores := e.Body.(event.RunRestored)
	if _, seals := e.Body.(event.RunSealed); g.Ending == event.Stopped && !seals && !restores {
		return violation("a %s event in a run that was stopped, and can only be sealed", e.Body.Type())
	}
	if err := r.refusal(e); err != nil {
		return err
	}
	clock := r.clockAfter(e)
	var err error
	switch body := e.Body.(type) {
	case event.ToolCall:
		err = r.propose(e, body)
	case event.ModelCall:
		err = r.callModel(body)
	case event.ModelBreaker:
		err = r.moveModelBreaker(e, body)
	case event.Context:
		err = r.carry(e, body)
	case event.Poll:
		err = r.poll(e, body)
	case event.Argument:
		err = r.argue(e, body)
	case event.Vote:
		err = r.vote(e, body)
	case event.Tally:
		err = r.tally(e, body)
	case event.Decision:
		err = r.decide(e, body)
	case event.Ruling:
		err = r.rule(e, body)
	case event.ApprovalExpired:
		err = r.expire(e, body)
	case event.Dispatch:
		err = r.dispatch(e, body)
	case event.ToolResult:
		err = r.settle(e, body)
	case event.Doubt:
		err = r.doubt(e, body)
	case event.CallAbandoned:
		err = r.abandon(e, body)
	case event.Breaker:
		err = r.moveBreaker(e, body)
	case event.Intervention:
		err = r.intervene(e, body)
	case event.RunRestored:
		r.restore(e)
	case event.RunResumed:
		g.Driver++
	case event.RunSealed:
		err = r.seal(e, body)
	}
	if err != nil {
		return err
	}
	g.setClock(clock, e)
	return nil
}

// callAt returns an open call that is at one of the stages.
func (r *Run) callAt(id uint64, doing string, stages ...Stage) (Call, error) {
	call, open := r.Calls[id]
	if !open {
		return Call{}, because(event.Stale, "%s call %d, which was never proposed, or was halted or finished", doing, id)
	}
	if !slices.Contains(stages, call.Stage) {
		return Call{}, because(event.Stale, "%s call %d, which %s", doing, id, stageInWords[call.Stage])
	}
	return call, nil
}

var stageInWords = map[Stage]string{
	Proposed:         "has no decision",
	InReview:         "has not passed its review",
	Revising:         "was revised",
	FallingBack:      "gave way to its fallback",
	AwaitingApproval: "lacks its approvals",
	Ready:            "is decided and not under way",
	Dispatched:       "is under way",
	Doubtful:         "is in doubt",
}

func (r *Run) propose(e event.Event, body event.ToolCall) error {
	g := r.Governance
	tool, _ := g.Charter.Tool(body.Tool)
	switch {
	case body.Hidden != nil && g.Charter.Shadow == nil:
		return violation("a hidden call in a run whose charter allows none")
	case body.Hidden == nil && body.Tool != tool.Name:
		return violation("the envelope names the tool %s, which the run does not declare", body.Tool)
	case e.Payload.State == event.Absent || body.Fingerprint == event.Hash{}:
		return violation("a proposal needs a payload and a fingerprint")
	case len(r.Calls) >= MaxOpenCalls && body.Replaces == 0:
		return violation("the limit of open calls is %d", MaxOpenCalls)
	}
	call := Call{ID: e.Seq, Tool: body.Tool, Stage: Proposed, Proposal: e.Hash, Action: e.Payload.Commitment, Fingerprint: body.Fingerprint}
	if body.Hidden != nil {
		call.Hidden, call.Action = body.Hidden, body.Hidden.Value
	}
	if body.Confidence != nil {
		call.Confidence = *body.Confidence
	}
	if body.Replaces != 0 {
		var err error
		if call, err = r.inherit(call, body.Replaces); err != nil {
			return err
		}
		delete(r.Calls, body.Replaces)
	}
	r.Calls[e.Seq] = call
	window := g.Charter.Budgets.LoopWindow
	if window > 0 {
		g.Recent = slices.Concat(g.Recent[uint64(len(g.Recent))/window:], []event.Hash{body.Fingerprint})
	}
	switch {
	case g.Overrun != "":
	case r.ToolCalls >= g.Charter.Budgets.Steps:
		g.Overrun = event.OverSteps
	case window > 0 && uint64(len(g.Recent)) == window && isLoop(g.Recent):
		g.Overrun = event.Looping
	}
	return nil
}

func (r *Run) decide(e event.Event, body event.Decision) error {
	g := r.Governance
	call, err := r.callAt(body.Call, "a decision on", Proposed)
	if err != nil {
		return err
	}
	if body.Rule != "" && !slices.Contains(g.Charter.Rules, body.Rule) {
		return violation("the decision cites the rule %s, which the run does not declare", body.Rule)
	}
	if err := checkProof(call, body); err != nil {
		return err
	}
	if body.Outcome == event.Halt {
		return r.closeUnrun(call, body.Cause, e)
	}
	if _, allowed := g.Charter.Tool(call.Tool); !allowed && call.Hidden == nil {
		return because(event.NotAllowed, "call %d was not halted, though its tool is not on the run's allow-list", call.ID)
	}
	if err := r.mayAct(); err != nil {
		return err
	}
	if body.Outcome == event.Allow && r.RepeatsErred(call) {
		return violation("call %d is allowed without a person, and repeats a write that erred and may have had its effect", call.ID)
	}
	if body.Approvals > g.Charter.EligibleApprovers() {
		return because(event.NoApprover, "the decision demands %d approvals, and %d people can give one", body.Approvals, g.Charter.EligibleApprovers())
	}
	if _, declared := g.Charter.Review(body.Review); body.Review != "" && !declared {
		return violation("the decision demands the review %s, which the run does not declare", body.Review)
	}
	r.admit(e, call, body)
	return nil
}

// admit moves a call on by a decision that is no halt.
func (r *Run) admit(e event.Event, call Call, body event.Decision) {
	switch {
	case body.Review != "":
		call.Stage, call.Needed, call.Review.Name = InReview, body.Approvals, body.Review
	case body.Outcome == event.Escalate:
		call.Stage, call.Needed, call.Request = AwaitingApproval, body.Approvals, e.Hash
	default:
		call.Stage = Ready
	}
	r.Calls[call.ID] = call
}

// closeUnrun ends a call that had no effect. A spent budget as its cause ends the run too.
func (r *Run) closeUnrun(call Call, cause event.Cause, e event.Event) error {
	if cause.IsBudget() {
		if !r.Spent(cause, e.Time) && (cause != event.OverWallTime || !r.isOverTime(r.clockAfter(e))) {
			return violation("call %d is stopped for the %s budget, which is not spent", call.ID, cause)
		}
		if r.Governance.Ending == "" {
			r.Governance.Ending = event.BudgetExhausted
		}
	}
	delete(r.Calls, call.ID)
	return nil
}

// mayAct refuses to let a call go ahead in a run that must end. [Run.Breach] sees to the wall time.
func (r *Run) mayAct() error {
	if cause := r.exhausted(false); cause != "" {
		return pastBudget(cause)
	}
	if end := r.Governance.Ending; end != "" {
		return violation("a call goes ahead in a run that must end as %s", end)
	}
	return nil
}

func pastBudget(budget event.Cause) error {
	return because(budget, "a call goes ahead past the %s budget", budget)
}

// governed gives an observed run a charter that permits nothing, so that any question can be put to any run.
func (r *Run) governed() *Governance {
	if r.Governance == nil {
		return &Governance{Charter: &event.Charter{}}
	}
	return r.Governance
}
