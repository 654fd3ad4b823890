package cases

import (
	"fmt"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

const (
	pastNumbers = event.MaxInteger + 1
	disallowed  = " | has an attribute with a value that the format does not allow"
)

// logAny logs an event whose attributes the format need not allow.
func logAny(r *forge.Run, body event.Body) event.Event {
	return r.Edited(message, func(e *forge.Envelope) {
		e.Type, e.Attributes = body.Type(), nil
		if err := event.UnmarshalCBOR(forge.Must(event.MarshalCBOR(body)), &e.Attributes); err != nil {
			panic(err)
		}
	})
}

// malformed adds the receipt of such an event. Wherever it stands, it is unreadable first.
func (s *set) malformed(name, covers string, body event.Body) {
	l := newLog()
	s.add("receipt/malformed-"+name, l.Receipt(logAny(l.Open("alpha"), body))).fails(verify.Unreadable, "R1 "+covers+disallowed)
}

// grammar breaks each structure of the vocabulary, and each demand of a comment there, in one way at a time.
func grammar(s *set) {
	for _, c := range malformedBodies() {
		s.malformed(strings.ReplaceAll(c.body.Type(), "_", "-")+"-"+c.name, "cddl-"+c.body.Type()+" "+c.more, c.body)
	}
	for _, c := range malformedCharters {
		opening := newLog().Opening(wideCharter())
		c.edit(opening.Charter)
		s.malformed("charter-"+c.name, c.covers, opening)
	}
	everyType(s)
}

func everyType(s *set) {
	l := newLog()
	opening := l.Opening(nil)
	opening.Served = true
	r := l.OpenAs(opening, event.Heading{})
	s.capsule("served", l.Runs(1)).proves(Result{Size: 2, Scope: verify.ScopeRuns, Runs: 1, Open: 1, Events: 1}, "cddl-run_opened")
	for _, body := range []event.Body{
		message, event.ModelCall{}, event.ToolCall{Confidence: new(uint64(0))}, event.ToolResult{Status: event.StatusInferred}, event.SourceRecord{}, event.Unparsed{},
		event.FingerprintKey{}, event.RunResumed{}, event.RunRestored{}, event.Decision{Outcome: event.Allow}, event.Ruling{Act: event.Cancel, Key: keyOf("ada")},
		event.RulingRefused{Cause: event.Forged}, event.ApprovalExpired{}, event.Dispatch{}, event.Doubt{Cause: event.Crash}, event.CallAbandoned{Cause: event.Crash},
		event.Breaker{Tool: "look", To: event.CircuitOpen}, event.ModelBreaker{Model: "llm", To: event.CircuitOpen}, event.Context{Source: event.FromUser, Confidence: new(uint64(0))},
		event.Intervention{Rule: "low_output"}, event.Poll{}, event.Argument{Voter: "red", Move: event.Concede}, event.Vote{Voter: "a"}, event.Tally{Route: event.ToNobody},
		event.SandboxRun{Outcome: event.SandboxOK}, event.SandboxDenied{}, event.RunnerStarted{}, event.RunnerStopped{}, event.CycleStarted{}, event.CycleFinished{},
		event.StepStarted{}, event.StepFinished{}, event.StepSkipped{}, event.Heartbeat{OutputBytes: event.MaxInteger}, event.Command{ExitCode: new(int64(0))}, event.ReadError{},
		event.Incarnation{}, event.Process{}, event.Intent{Kind: event.FileRead}, event.SystemAction{Kind: event.ProcessExec}, event.ObservationLost{}, seal,
	} {
		r.Add(body)
	}
	for _, body := range []event.Body{
		event.LedgerRestarted{}, event.LedgerRestored{Size: 1}, event.RestoreSettled{}, event.Retention{}, event.Hold{Run: 1}, event.HoldReleased{Run: 1}, event.Erasure{Run: 1},
	} {
		l.Ledger.Add(body)
	}
	l.Rotate(thirdKey)
	s.capsule("every-type", l.All()).warns(verify.WarnRestored).proves(Result{Size: 52, Scope: verify.ScopeAll, Runs: 1, Events: 43}, "#types-and-attributes conduct-1")
}

type malformedBody struct {
	name, more string
	body       event.Body
}

func malformedBodies() []malformedBody {
	keys := []string{logKey.Verifier}
	succeeding := func(old event.Succession) event.Body {
		return event.LedgerCreated{Origin: origin, Keys: keys, Succeeds: &old}
	}
	rotation := func(edit func(*event.KeyRotated)) event.Body {
		r := rotated().Annex.Rotations[0]
		edit(&r)
		return r
	}
	hidden, tooSure := &event.ShadowCommitment{Algorithm: "a"}, new(uint64(event.FullConfidence+1))
	return []malformedBody{
		{"long-origin", "limit-name-of-a-run", event.LedgerCreated{Origin: strings.Repeat("a", event.MaxNameSize+1), Keys: keys}},
		{"control-character", "", event.LedgerCreated{Origin: "a\u0085", Keys: keys}},
		{"no-key", "", event.LedgerCreated{Origin: origin}},
		{"unknown-loss", "cddl-succession", succeeding(event.Succession{Loss: "other"})},
		{"size-without-checkpoint", "cddl-succession", succeeding(event.Succession{Loss: event.LossKey, Signed: 1})},
		{"more-kept-than-signed", "cddl-succession", succeeding(event.Succession{Loss: event.LossKey, Checkpoint: "a", Signed: 1, Kept: 2})},
		{"empty", "", event.LedgerRestored{}},
		{"of-run-0", "", event.Erasure{}},
		{"backwards", "", event.Erasure{Run: 1, FirstSeq: 1}},
		{"of-run-0", "", event.Hold{}},
		{"of-run-0", "", event.HoldReleased{}},
		{"too-long", "limit-numbers", event.Retention{Period: pastNumbers}},
		{"same-key", "", rotation(func(r *event.KeyRotated) { r.New = r.Old })},
		{"lost-key-signs", "", rotation(func(r *event.KeyRotated) { r.Lost = true })},
		{"without-the-old-key", "", rotation(func(r *event.KeyRotated) { r.OldSignature = nil })},
		{"without-the-new-key", "", rotation(func(r *event.KeyRotated) { r.NewSignature = nil })},
		{"governed-without-charter", "", event.RunOpened{Rules: 1, Mode: event.Governed}},
		{"observed-with-charter", "", event.RunOpened{Rules: 1, Mode: event.Observed, Charter: charter()}},
		{"rules-0", "", event.RunOpened{Mode: event.Observed}},
		{"unknown-end", "", event.RunSealed{End: "other"}},
		{"unknown-reason", "", event.RunSealed{End: event.Failed, Reason: "other"}},
		{"unknown-role", "", event.Message{Role: "other words"}},
		{"long-model", "limit-identifier", event.ModelCall{Model: strings.Repeat("a", 129)}},
		{"unknown-fault", "", event.ModelCall{Fault: "other"}},
		{"words-as-tool", "", event.ToolCall{Tool: "two words"}},
		{"too-sure", "", event.ToolCall{Confidence: tooSure}},
		{"hidden-and-named", "", event.ToolCall{Tool: "pay", Hidden: hidden}},
		{"hidden-replacement", "", event.ToolCall{Tool: event.ShadowTool, Hidden: hidden, Replaces: 1}},
		{"unknown-status", "", event.ToolResult{Status: "other"}},
		{"escalation-to-nobody", "", event.Decision{Outcome: event.Escalate}},
		{"allow-with-approvals", "", event.Decision{Outcome: event.Allow, Approvals: 1}},
		{"allow-with-a-cause", "", event.Decision{Outcome: event.Allow, Cause: event.BadArguments}},
		{"halt-with-a-review", "", event.Decision{Outcome: event.Halt, Review: "panel"}},
		{"halt-with-a-proof", "", event.Decision{Outcome: event.Halt, Proof: []byte{1}}},
		{"unknown-act", "", event.Ruling{Act: "other", Key: keyOf("ada")}},
		{"key-with-a-tail", "", event.Ruling{Act: event.Cancel, Key: append(keyOf("ada"), 0)}},
		{"no-cause", "", event.RulingRefused{}},
		{"too-late", "", event.ApprovalExpired{Call: pastNumbers}},
		{"too-many", "", event.Dispatch{Attempt: pastNumbers}},
		{"no-cause", "", event.Doubt{}},
		{"no-cause", "", event.CallAbandoned{}},
		{"no-tool", "", event.Breaker{To: event.CircuitOpen}},
		{"unknown-circuit", "", event.ModelBreaker{Model: "llm", To: "other"}},
		{"unknown-source", "", event.Context{Source: "other"}},
		{"rule-that-does-not-bind", "", event.Intervention{Rule: "long_running"}},
		{"too-late", "", event.Poll{Call: pastNumbers}},
		{"spoiled-concession", "", event.Argument{Voter: "red", Move: event.Concede, Spoiled: event.Late}},
		{"spoiled-yes", "", event.Vote{Voter: "a", Yes: true, Spoiled: event.Late}},
		{"too-sure", "", event.Vote{Voter: "a", Confidence: *tooSure}},
		{"no-route", "", event.Tally{}},
		{"no-outcome", "", event.SandboxRun{}},
		{"unknown-kind", "", event.SandboxDenied{Kind: "other"}},
		{"too-many", "", event.CycleStarted{Cycle: pastNumbers}},
		{"too-many", "", event.CycleFinished{Cycle: pastNumbers}},
		{"too-much", "", event.Heartbeat{OutputBytes: pastNumbers}},
		{"too-low", "", event.Command{ExitCode: new(int64(-pastNumbers))}},
		{"too-many", "", event.Incarnation{Number: pastNumbers}},
		{"too-high", "", event.Process{PPID: pastNumbers}},
		{"two-ends", "", event.Intent{Kind: event.FileRead, Call: 1, Lasting: true}},
		{"no-kind", "", event.SystemAction{}},
		{"too-many", "", event.ObservationLost{Count: pastNumbers}},
	}
}

func hidingPay(edit charterEdit) charterEdit {
	return func(c *event.Charter) {
		c.Shadow = &event.ShadowTerms{Circuit: "a", Key: []byte{1}, Amount: "amount", Limits: []event.ShadowLimit{{Tool: "pay"}}}
		edit(c)
	}
}

var malformedCharters = []struct {
	name, covers string
	edit         charterEdit
}{
	{"short-gate-key", "cddl-charter", func(c *event.Charter) { c.GateKey = c.GateKey[1:] }},
	{"approver-twice", "cddl-charter", func(c *event.Charter) { c.Approvers[1] = c.Approvers[0] }},
	{"requester-is-no-key", "cddl-charter", func(c *event.Charter) { c.Requester = []byte("cy") }},
	{"tool-twice", "cddl-charter", func(c *event.Charter) { c.Tools[2].Name = "look" }},
	{"reviews-out-of-order", "cddl-charter", func(c *event.Charter) { slices.Reverse(c.Reviews) }},
	{"models-out-of-order", "cddl-charter", func(c *event.Charter) { c.Models = []string{"b", "a"} }},
	{"unlisted-fallback", "cddl-charter", func(c *event.Charter) { c.Fallbacks = []string{"wipe"} }},
	{"unlisted-answer", "cddl-charter", func(c *event.Charter) { c.Tools = c.Tools[1:] }},
	{"hiding-and-external", "cddl-charter", hidingPay(func(c *event.Charter) { c.External = true })},
	{"hiding-and-other-tools", "cddl-charter", hidingPay(func(c *event.Charter) { c.OtherTools = true })},
	{"hiding-and-a-tool-called-shadow", "cddl-charter", hidingPay(func(c *event.Charter) { c.Tools[4].Name = event.ShadowTool })},
	{"hiding-a-read", "cddl-shadow", hidingPay(func(c *event.Charter) { c.Shadow.Limits[0].Tool = "look" })},
	{"hiding-too-many", "cddl-shadow limit-tools-that-may-be-hidden", hidingPay(func(c *event.Charter) {
		for i := range event.MaxShadowTools {
			name := fmt.Sprintf("x%02d", i)
			c.Tools, c.Shadow.Limits = append(c.Tools, event.Tool{Name: name, Risk: event.Write}), append(c.Shadow.Limits, event.ShadowLimit{Tool: name})
		}
	})},
	{"no-beats", "cddl-intervene", func(c *event.Charter) { responding(event.Stop)(c); c.Intervene.LowOutputBeats = 0 }},
	{"voter-twice", "cddl-review", func(c *event.Charter) { c.Reviews[1].Voters[2] = "a" }},
	{"too-many-voters", "cddl-review limit-reviews-of-a-policy", func(c *event.Charter) {
		for i := range event.MaxVoters {
			c.Reviews[2].Voters = append(c.Reviews[2].Voters, fmt.Sprint("v", i))
		}
	}},
	{"too-many-rounds", "cddl-review limit-reviews-of-a-policy", func(c *event.Charter) { c.Reviews[0].Rounds = event.MaxRounds + 1 }},
	{"debate-of-three", "cddl-review", func(c *event.Charter) { c.Reviews[1].Rounds = 1 }},
	{"voters-without-a-timeout", "cddl-review", func(c *event.Charter) { c.Reviews[1].TimeoutMicros = 0 }},
	{"tally-without-voters", "cddl-review", func(c *event.Charter) { c.Reviews[3].Tally = event.Majority }},
	{"asks-above-proceeding", "cddl-review", func(c *event.Charter) { c.Reviews[1].AskAbove = 850_001 }},
	{"asks-nobody", "cddl-review", func(c *event.Charter) { c.Reviews[1].Approvals = 0 }},
	{"window-of-one", "cddl-budgets", window(1)},
	{"window-too-large", "cddl-budgets limit-loop-window", window(event.MaxLoopWindow + 1)},
	{"breaker-always-open", "cddl-budgets", func(c *event.Charter) { c.Budgets.BreakerFailures = 0 }},
	{"unknown-risk", "cddl-tool", func(c *event.Charter) { c.Tools[2].Risk = "other" }},
}
