package cases

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

var reviewPolicy = `rules:
  - {name: answers, when: tool == "answer", then: allow, review: debate}
  - {name: refunds, when: tool == "refund", then: allow, review: panel}
reviews:
  panel: {voters: [a, b, c]}
  debate:
    debate: {red: red, blue: blue, rounds: 1}
    tally: unanimous
approvers:
  - name: approver
    key: ` + string(ssh.MarshalAuthorizedKey(approver.PublicKey()))

// reviewed is a governed run under reviewPolicy. It is made from SPEC.md, without the engine.
type reviewed struct{ refunds }

func openReviewed(edits ...func(*event.Charter)) reviewed {
	salt := event.Salt{7}
	c := charter()
	c.Policy, c.Agent, c.Rules = sha256.Sum256([]byte(reviewPolicy)), event.Commit(salt, []byte("clerk")), []string{"answers", "refunds", "default"}
	c.Budgets = event.Budgets{
		Steps: 1000, ToolCalls: 1000, ConsecutiveFailures: 10, Tokens: event.Unlimited, WallMicros: 86400e6, LoopWindow: 8, BreakerFailures: 5, BreakerMicros: 30e6,
	}
	c.Tools, c.Models, c.Answers = append([]event.Tool{{Name: "answer", Risk: event.Read}}, c.Tools...), []string{"llm"}, true
	c.Reviews = []event.ReviewTerms{
		{Name: "debate", Voters: []string{"red", "blue"}, Rounds: 1, Tally: event.Unanimous, TimeoutMicros: 120e6, ProceedAbove: 850_000, AskAbove: 600_000, Approvals: 1},
		{Name: "panel", Voters: []string{"a", "b", "c"}, Tally: event.TwoThirds, TimeoutMicros: 120e6, ProceedAbove: 850_000, AskAbove: 600_000, Approvals: 1},
	}
	for _, edit := range edits {
		edit(c)
	}
	terms := map[string]any{"agent": "clerk", "agent_salt": salt[:], "policy": reviewPolicy}
	l := newLog()
	r := l.OpenAs(l.Opening(c), event.Heading{Name: "reviewed", Details: forge.Must(json.Marshal(terms))})
	r.Say(event.FingerprintKey{}, fingerprintKey)
	return reviewed{refunds{r}}
}

// poll proposes a refund, and records the votes of those voters.
func (r reviewed) poll(yes, no string) uint64 {
	call := r.propose(40)
	r.Add(event.Decision{Call: call, Outcome: event.Allow, Rule: "refunds", Review: "panel"})
	r.Add(event.Poll{Call: call})
	for i, voter := range yes + no {
		r.Add(event.Vote{Call: call, Voter: string(voter), Yes: i < len(yes), Confidence: 900_000})
	}
	return call
}

func (r reviewed) answer(text string, replaces uint64) uint64 {
	mac := hmac.New(sha256.New, []byte(fingerprintKey))
	mac.Write(forge.Must(event.MarshalCBOR([]any{"docket/action/v1", "answer", map[string]any{"text": text}})))
	proposal := event.ToolCall{Tool: "answer", Fingerprint: event.Hash(mac.Sum(nil)), Replaces: replaces}
	call := r.Say(proposal, fmt.Sprintf(`{"tool":"answer","arguments":{"text":%q}}`, text)).Seq
	r.Add(event.Decision{Call: call, Outcome: event.Allow, Rule: "answers", Review: "debate"})
	return call
}

// revise returns an answer that blue has revised to "right", and the event that does so.
func (r reviewed) revise() (call, revision uint64) {
	call = r.answer("wrong", 0)
	r.Add(event.Poll{Call: call})
	r.Say(event.Argument{Call: call, Voter: "red", Move: event.Challenge}, `{"reason":"it is wrong"}`)
	r.Add(event.Poll{Call: call})
	return call, r.Say(event.Argument{Call: call, Voter: "blue", Move: event.Revise}, `{"reason":"so it is","revision":"right"}`).Seq
}

// give has both sides accept an answer, and records that text as what was given.
func (r reviewed) give(call uint64, text string) uint64 {
	r.Add(event.Poll{Call: call})
	r.Add(event.Vote{Call: call, Voter: "blue", Yes: true, Confidence: 1_000_000})
	r.Add(event.Vote{Call: call, Voter: "red", Yes: true, Confidence: 800_001})
	r.Add(event.Tally{Call: call, Yes: 2, Accepted: true, Confidence: 900_000, Route: event.Proceed})
	r.Add(event.Dispatch{Call: call, Attempt: 1})
	return r.Say(event.ToolResult{Call: call, Status: event.StatusOK}, text).Seq
}

func twoToOne(call uint64) event.Tally {
	return event.Tally{Call: call, Yes: 2, Against: 1, Accepted: true, Confidence: 900_000, Route: event.Proceed}
}

func reviews(s *set) {
	r := openReviewed()
	first := r.Add(event.Context{Source: event.FromUser})
	r.Add(event.ModelCall{Model: "llm", Fault: event.RateLimited})
	call := r.poll("ca", "b")
	r.Add(twoToOne(call))
	r.execute(call)
	call = r.poll("a", "b")
	r.Add(event.Vote{Call: call, Voter: "c", Spoiled: event.Late})
	r.Add(event.Tally{Call: call, Yes: 1, Against: 2, Confidence: 900_000, Route: event.ToPerson})
	approve(r.Run, call, approver)
	r.execute(call)
	r.Add(event.Context{Source: event.FromTools, Previous: first.Hash})
	call, revision := r.revise()
	given := r.give(r.answer("right", call), "right")
	r.Add(event.RunSealed{End: event.Completed, Reason: event.GoalObserved, Evidence: given})

	at := func(conduct verify.Conduct, withheld uint64) Result {
		return Result{Size: 40, Scope: verify.ScopeRuns, Conduct: conduct, Runs: 1, Events: 39, Withheld: withheld}
	}
	pinned := s.trust("review-policy", fmt.Sprintf("%spolicy %x\n", logLine, sha256.Sum256([]byte(reviewPolicy))))
	s.capsule("reviewed", r.Log.Runs(1)).under(pinned).proves(at(verify.Lawful, 0), "conduct-8 rule-34 rule-35 rule-36 rule-37 rule-38")
	s.capsule("reviewed-withheld", r.Log.Runs(1).Withhold()).under(pinned).asking(verify.AsRecorded).proves(at(verify.AsRecorded, 11), "conduct-3")
	s.capsule("reviewed-revision-withheld", r.Log.Runs(1).Set(forge.Withheld, 1+revision)).under(pinned).asking(verify.AsRecorded).proves(at(verify.AsRecorded, 1), "conduct-5 rule-52")
	s.capsule("reviewed-answer-withheld", r.Log.Runs(1).Set(forge.Withheld, 1+given)).under(pinned).asking(verify.AsRecorded).proves(at(verify.AsRecorded, 1), "conduct-5 rule-52")

	for _, c := range unlawfulReviews {
		r := openReviewed()
		c.act(r)
		capsule := r.Log.Runs(1)
		if !c.needsPayloads {
			capsule = capsule.Withhold()
		}
		s.capsule("unlawful-"+c.name, capsule).under(pinned).fails(verify.Unlawful, c.reason)
	}
	lenient := openReviewed(func(c *event.Charter) { c.Reviews[1].Voters = []string{"a"} })
	s.capsule("unlawful-own-voters", lenient.Log.Runs(1)).under(pinned).fails(verify.Unlawful, "rule-47 | reviews are not those")
}

var unlawfulReviews = []struct {
	name, reason  string
	needsPayloads bool
	act           func(r reviewed)
}{
	{"tally-miscounted", "rule-34 | does not follow from its votes", false, func(r reviewed) { r.Add(twoToOne(r.poll("a", "bc"))) }},
	{"tally-misrouted", "rule-36 | does not follow from its votes", false, func(r reviewed) {
		r.Add(event.Tally{Call: r.poll("a", "bc"), Yes: 1, Against: 2, Confidence: 900_000, Route: event.Proceed})
	}},
	{"tally-short-of-a-vote", "rule-34 | 2 of its 3 votes", false, func(r reviewed) {
		r.Add(event.Tally{Call: r.poll("ab", ""), Yes: 2, Accepted: true, Confidence: 900_000, Route: event.Proceed})
	}},
	{"vote-twice", "rule-32 | is a second one", false, func(r reviewed) { r.poll("aa", "b") }},
	{"vote-by-a-stranger", "rule-32 | was not asked for", false, func(r reviewed) { r.poll("az", "b") }},
	{"vote-late", "rule-32 | it is late", false, func(r reviewed) {
		call := r.poll("a", "b")
		r.Log.Now = r.Log.Now.Add(2 * time.Minute)
		r.Add(event.Vote{Call: call, Voter: "c", Yes: true})
	}},
	{"vote-after-a-resume", "rule-32 | it is lost", false, func(r reviewed) {
		call := r.poll("a", "b")
		r.Add(event.RunResumed{})
		r.Add(event.Vote{Call: call, Voter: "c", Yes: true})
	}},
	{"poll-twice", "rule-31 | asked already", false, func(r reviewed) { r.Add(event.Poll{Call: r.poll("", "abc")}) }},
	{"dispatch-under-review", "rule-9 rule-18 | has not passed its review", false, func(r reviewed) { dispatch(r.Run, r.poll("abc", "")) }},
	{"dispatch-without-quorum", "rule-18 rule-37 | lacks its approvals", false, func(r reviewed) {
		call := r.poll("a", "bc")
		r.Add(event.Tally{Call: call, Yes: 1, Against: 2, Confidence: 900_000, Route: event.ToPerson})
		dispatch(r.Run, call)
	}},
	{"revised-answer-given", "rule-18 rule-33 | was revised", false, func(r reviewed) {
		call, _ := r.revise()
		r.Add(event.Dispatch{Call: call, Attempt: 1})
	}},
	{"context-unlinked", "rule-40 | not linked", false, func(r reviewed) {
		r.Add(event.Context{Source: event.FromUser})
		r.Add(event.Context{Source: event.FromTools})
	}},
	{"review-skipped", "rule-51 | after the review panel", true, func(r reviewed) {
		r.Add(event.Decision{Call: r.propose(40), Outcome: event.Allow, Rule: "refunds"})
	}},
	{"other-revision", "rule-52 | was revised to", true, func(r reviewed) {
		call, _ := r.revise()
		r.answer("another", call)
	}},
	{"other-answer-than-accepted", "rule-52 | is not the text that call 8 proposed", true, func(r reviewed) {
		call, _ := r.revise()
		r.give(r.answer("right", call), "wrong")
	}},
}
