package cases

import (
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

func keyOf(name string) event.PersonKey { return forge.Person(name).PublicKey().Marshal() }

// wideCharter has something for every rule. Of its approvers ada, bo and cy, the last is the requester.
func wideCharter() *event.Charter {
	review := func(name string, rule event.TallyRule, rounds, approvals uint64, voters ...string) event.ReviewTerms {
		return event.ReviewTerms{
			Name: name, Voters: voters, Rounds: rounds, Tally: rule, TimeoutMicros: 60e6, ProceedAbove: 850_000, AskAbove: 600_000, Approvals: approvals,
		}
	}
	c := charter()
	c.Approvers, c.Requester = []event.PersonKey{keyOf("ada"), keyOf("bo"), keyOf("cy")}, keyOf("cy")
	c.Budgets = event.Budgets{Steps: 99, ToolCalls: 99, ConsecutiveFailures: 99, Tokens: 99, WallMicros: 600e6, BreakerFailures: 99, BreakerMicros: 60e6}
	c.Tools = []event.Tool{
		{Name: "answer", Risk: event.Read}, {Name: "look", Risk: event.Read}, {Name: "pay", Risk: event.Write},
		{Name: "set", Risk: event.Write, Idempotent: true}, {Name: "wire", Risk: event.Write, Capabilities: []string{"bank"}},
	}
	c.Reviews = []event.ReviewTerms{
		review("debate", event.Unanimous, 1, 1, "red", "blue"), review("panel", event.TwoThirds, 0, 2, "a", "b", "c"),
		review("solo", event.Majority, 0, 3, "a"), {Name: "sure", ProceedAbove: 850_000, AskAbove: 600_000, Approvals: 1},
	}
	c.Models, c.Fallbacks, c.Answers = []string{"llm"}, []string{"set"}, true
	return c
}

// play is a governed run under wideCharter, to be judged from its envelopes. Its first call is 2.
type play struct{ *forge.Run }

type charterEdit func(*event.Charter)

func openPlay(edit charterEdit) play { return playIn(newLog(), edit) }

func playIn(l *forge.Log, edit charterEdit) play {
	c := wideCharter()
	if edit != nil {
		edit(c)
	}
	p := play{l.OpenAs(l.Opening(c), event.Heading{})}
	p.Say(event.FingerprintKey{}, fingerprintKey)
	return p
}

func (p play) pass(d time.Duration) { p.Log.Now = p.Log.Now.Add(d) }

// propose gives the call a fingerprint of its own, unless it has one.
func (p play) propose(call event.ToolCall) uint64 {
	if call.Fingerprint == (event.Hash{}) {
		call.Fingerprint = p.Head.Hash
	}
	return p.Say(call, "{}").Seq
}

func (p play) call(tool string) uint64 { return p.propose(event.ToolCall{Tool: tool}) }

// repeat proposes one read for each letter, with equal fingerprints for equal letters, and returns the last.
func (p play) repeat(actions string) (call uint64) {
	for _, action := range []byte(actions) {
		call = p.propose(event.ToolCall{Tool: "look", Fingerprint: event.Hash{action}})
	}
	return call
}

func (p play) decide(call uint64, d event.Decision) uint64 {
	d.Call = call
	p.Add(d)
	return call
}

func (p play) allow(call uint64) uint64 { return p.decide(call, event.Decision{Outcome: event.Allow}) }

func (p play) ready(tool string) uint64 { return p.allow(p.call(tool)) }

func (p play) awaiting(approvals uint64) uint64 {
	return p.decide(p.call("pay"), event.Decision{Outcome: event.Escalate, Approvals: approvals})
}

func (p play) dispatch(call uint64) uint64 {
	p.Add(event.Dispatch{Call: call, Attempt: p.State().Calls[call].Attempts + 1})
	return call
}

// dispatchWith gives the first attempt a token that is good for a minute from now, as the edit leaves it.
func (p play) dispatchWith(call uint64, edit func(*event.Token)) {
	state, now := p.State(), p.Log.Now.UnixMicro()
	token := event.Token{Grant: state.Grant(state.Calls[call]), Issued: now, Expires: now + 60e6}
	edit(&token)
	p.Add(event.Dispatch{Call: call, Attempt: 1, Token: forge.Must(token.Sign(gateKey))})
}

func (p play) running(tool string) uint64 { return p.dispatch(p.ready(tool)) }

func (p play) result(call uint64, status event.Status) uint64 {
	return p.Add(event.ToolResult{Call: call, Status: status}).Seq
}

// succeed, stumble and move are about the tool "look".
func (p play) succeed() uint64 { return p.result(p.running("look"), event.StatusOK) }

// stumble returns a call that is ready again after one failure.
func (p play) stumble() uint64 {
	call := p.running("look")
	p.result(call, event.StatusTransient)
	return call
}

func (p play) doubt(call uint64) uint64 {
	p.Add(event.Doubt{Call: call, Cause: event.Crash})
	return call
}

func (p play) doubted(tool string) uint64 { return p.doubt(p.running(tool)) }

// signed returns a person's answer to the current question, good for an hour.
func (p play) signed(name string, act event.Act, call uint64) event.Ruling {
	state := p.State()
	subject := state.Calls[call]
	if state.IsPaused() && state.Governance.Pause.ID == call {
		subject = *state.Governance.Pause
	}
	ruling := event.Ruling{Act: act, Call: call, Expires: p.Log.Now.Add(time.Hour).UnixMicro()}
	return forge.Must(ruling.Sign(state.Question(subject), forge.Person(name)))
}

func (p play) rule(name string, act event.Act, call uint64) uint64 {
	p.Add(p.signed(name, act, call))
	return call
}

func (p play) move(circuits ...event.Circuit) {
	for _, to := range circuits {
		p.Add(event.Breaker{Tool: "look", To: to})
	}
}

// halfOpen returns a ready read whose breaker, which one failure opens, admits a probe.
func (p play) halfOpen() uint64 {
	call := p.stumble()
	p.move(event.CircuitOpen)
	p.pass(59 * time.Second)
	p.move(event.CircuitHalfOpen)
	return call
}

func (p play) review(call uint64, name string) uint64 {
	return p.decide(call, event.Decision{Outcome: event.Allow, Review: name})
}

// votes polls the voters a, b and c. A number is a vote's confidence: for if positive, against if negative, spoiled if 0.
func (p play) votes(call uint64, confidences ...int64) uint64 {
	p.Add(event.Poll{Call: call})
	for i, confidence := range confidences {
		vote := event.Vote{Call: call, Voter: "abc"[i : i+1], Yes: confidence > 0, Confidence: uint64(max(confidence, -confidence))}
		if confidence == 0 {
			vote.Spoiled = event.VoterFailed
		}
		p.Add(vote)
	}
	return call
}

func (p play) panel(confidences ...int64) uint64 {
	return p.votes(p.review(p.call("pay"), "panel"), confidences...)
}

func (p play) argue(call uint64, voter string, move event.Move) uint64 {
	p.Add(event.Poll{Call: call})
	p.Say(event.Argument{Call: call, Voter: voter, Move: move}, "{}")
	return call
}

func (p play) challenged(tool string) uint64 {
	return p.argue(p.review(p.call(tool), "debate"), "red", event.Challenge)
}

func (p play) fallingBack() uint64 {
	call := p.review(p.call("set"), "sure")
	p.Add(event.Tally{Call: call, Route: event.ToFallback})
	return call
}

func (p play) intervene() uint64 {
	return p.Add(event.Intervention{Rule: "low_output", Event: p.Add(event.Heartbeat{}).Seq}).Seq
}

func (p play) end(end event.End, reason event.Cause) {
	p.Add(event.RunSealed{End: end, Reason: reason})
}

func (p play) complete(reason event.Cause, evidence uint64) {
	p.Add(event.RunSealed{End: event.Completed, Reason: reason, Evidence: evidence})
}

// refusedLast adds the vector of a run whose last event, and no earlier one, the rules refuse.
func (s *set) refusedLast(name, why string, l *forge.Log) {
	before := *l
	before.Events = l.Events[:l.Size()-1]
	(&forge.Run{Log: &before, ID: 1}).State()
	s.capsule("unlawful-"+name, l.Runs(1).Withhold()).fails(verify.Unlawful, why)
}

// admitted adds the vector of a run that the rules admit whole.
func (s *set) admitted(name, covers string, r *forge.Run) {
	result := Result{Size: r.Log.Size(), Scope: verify.ScopeRuns, Conduct: verify.AsRecorded, Runs: 1, Events: r.Head.Events}
	if !r.Head.Sealed {
		result.Open = 1
	}
	for _, e := range r.Log.Events[1:] {
		if e.Payload.State == event.Present {
			result.Withheld++
		}
	}
	s.capsule(name, r.Log.Runs(1).Withhold()).proves(result, covers)
}
