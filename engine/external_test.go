package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

const hostedPolicy = `
default: allow
rules:
- {name: no-moves, when: tool == "move", then: halt, reason: nothing moves}
- {name: big, when: has(args.big), then: escalate}
- {name: checked, when: has(args.checked), then: allow, review: panel}
- {name: argued, when: has(args.argued), then: allow, review: debate}
reviews:
  panel: {voters: [one, two], tally: unanimous}
  debate: {debate: {red: one, blue: two, rounds: 1}}
tools:
  look: {risk: read}
  mail: {capabilities: [mail:send]}
budgets: {loop_window: off, tokens: 100}
`

// host is an external run that gets a new engine and handle whenever it restarts.
type host struct {
	*fixture
	*engine.External
}

func newHost(t *testing.T, hosting engine.Hosting) *host {
	f := newFixture(t, hostedPolicy, func(f *fixture, _ *engine.Tool) { f.config.Tools = nil })
	return &host{f, must(f.eng.StartExternal(ctx, "job", hosting))}
}

var anyTool = engine.Hosting{OtherTools: true, Tools: []event.Tool{{Name: "retry", Idempotent: true}}, Key: "start"}

func (h *host) reopen() {
	testkit.Check(h.t, h.eng.Close())
	h.eng = must(engine.Open(h.dir, h.config))
	h.External = must(h.eng.External(h.ID()))
}

func (h *host) propose(tool, arguments, claim string) engine.Progress {
	return must(h.Propose(ctx, tool, json.RawMessage(arguments), claim, engine.WithKey(tool+arguments)))
}

func (h *host) report(p engine.Progress, outcome projections.AttemptOutcome, result string) engine.Progress {
	return must(h.Report(ctx, p.Call, p.Attempts, engine.Report{Outcome: outcome, Result: []byte(result)}))
}

func (h *host) want(p engine.Progress, stage projections.Stage, granted bool) {
	h.t.Helper()
	if p.Stage != stage || (p.Grant != nil) != granted {
		h.t.Fatalf("the call is %s (%s) with the grant %v; want %s, granted %t", p.Stage, p.Reason, p.Grant, stage, granted)
	}
}

func (h *host) runs() int { return len(testkit.Collect(h.t, h.eng.Ledger().Runs())) }

func TestEachStepOfAnExternalRunCanBeRepeatedAcrossRestarts(t *testing.T) {
	h := newHost(t, anyTool)
	var p engine.Progress
	hello := event.Draft{Body: event.Message{Role: event.RoleUser}, Payload: []byte("hello")}
	steps := []func(){
		func() { must(h.eng.StartExternal(ctx, "job", anyTool)) },
		func() { must(h.Record(ctx, "m", hello)) },
		func() { testkit.Check(t, h.Resume(ctx, "r")) },
		func() { p = h.propose("pay", `{}`, ""); h.want(p, projections.Ready, false) },
		func() { p = must(h.Dispatch(ctx, p.Call, "mine")); h.want(p, projections.Dispatched, true) },
		func() { h.want(h.report(p, projections.AttemptSucceeded, "paid"), projections.Succeeded, false) },
		func() { testkit.Check(t, h.Seal(ctx, event.Completed, "")) },
	}
	for _, step := range steps {
		step()
		step()
		h.reopen()
		step()
	}
	steps[1]()
	steps[5]()
	if again := h.propose("pay", `{}`, "other"); string(again.Observation.Untrusted) != "paid" || h.runs() != 1 {
		t.Errorf("after the seal: %+v, and %d runs", again, h.runs())
	}
	h.wantLog(h, "message run_resumed tool_call decision dispatch tool_result run_sealed")
}

func TestAKeyOfAnExternalRunServesOneRequest(t *testing.T) {
	h := newHost(t, anyTool)
	_, err := h.eng.StartExternal(ctx, "other", anyTool)
	wantError(t, err, engine.ErrKeyConflict)
	_, err = h.eng.StartExternal(ctx, "job", anyTool, engine.ScopedTo("ticket", 1))
	wantError(t, err, engine.ErrKeyConflict)

	note := func(text string) event.Draft { return event.Draft{Body: event.Unparsed{}, Payload: []byte(text)} }
	must(h.Record(ctx, "k", note("a"), note("b")))
	for _, other := range [][]event.Draft{{note("a")}, {note("a"), note("c")}, {note("a"), note("b"), note("c")}} {
		_, err = h.Record(ctx, "k", other...)
		wantError(t, err, engine.ErrKeyConflict)
	}
	empty := event.Draft{Body: event.Custom{Name: "a.b"}, Payload: []byte{}}
	must(h.Record(ctx, "empty", empty))
	for _, other := range []event.Draft{{Body: empty.Body}, {Body: empty.Body, Payload: empty.Payload, SourceTime: time.Unix(1, 0)}} {
		_, err = h.Record(ctx, "empty", other)
		wantError(t, err, engine.ErrKeyConflict)
	}

	p := h.propose("pay", `{}`, "mine")
	_, err = h.Propose(ctx, "pay", json.RawMessage(`{"a":1}`), "", engine.WithKey("pay{}"))
	wantError(t, err, engine.ErrKeyConflict)
	h.report(p, projections.AttemptSucceeded, "paid")
	_, err = h.Report(ctx, p.Call, 1, engine.Report{Outcome: projections.AttemptSucceeded, Result: []byte("other")})
	wantError(t, err, engine.ErrKeyConflict)
	_, err = h.Report(ctx, p.Call, 2, engine.Report{Outcome: projections.AttemptSucceeded})
	wantError(t, err, engine.ErrInvalid)
}

func TestOneOfManyRacingHostsIsGrantedACall(t *testing.T) {
	h := newHost(t, anyTool)
	var granted atomic.Int32
	var hosts sync.WaitGroup
	for i := range 16 {
		x := must(h.eng.External(h.ID()))
		hosts.Go(func() {
			if must(x.Propose(ctx, "pay", nil, fmt.Sprint(i), engine.WithKey("once"))).Grant != nil {
				granted.Add(1)
			}
		})
	}
	hosts.Wait()
	if granted.Load() != 1 {
		t.Errorf("%d were granted", granted.Load())
	}
	h.wantLog(h, "tool_call decision dispatch")
}

func TestAWriteWhoseHostIsGoneIsNotGrantedAgain(t *testing.T) {
	h := newHost(t, anyTool)
	p, waiting := h.propose("pay", `{}`, "dead"), h.propose("pay", `{"n":2}`, "")
	h.want(h.report(p, projections.AttemptUnknown, "its host is gone"), projections.Doubtful, false)
	h.want(h.propose("pay", `{}`, "dead"), projections.Doubtful, false)
	h.want(h.propose("pay", `{}`, "next"), projections.Doubtful, false)
	_, err := h.Dispatch(ctx, waiting.Call, "next")
	wantBlocked(t, err, "", projections.Doubtful)
	_, err = h.Propose(ctx, "pay", nil, "next")
	wantBlocked(t, err, "", projections.Doubtful)

	if settled := h.report(p, projections.AttemptSucceeded, "receipt"); !settled.Observation.Recovered {
		t.Errorf("got %+v", settled)
	}
	h.want(must(h.Dispatch(ctx, waiting.Call, "next")), projections.Dispatched, true)
	h.wantLog(h, "tool_call decision dispatch tool_call decision doubt tool_result dispatch")
}

func TestReadsAndIdempotentWritesAreGrantedAgainUnderANewClaim(t *testing.T) {
	for tool, lost := range map[string]string{"look": "tool_result", "retry": "doubt"} {
		h := newHost(t, anyTool)
		first := h.propose(tool, `{}`, "dead")
		testkit.Check(t, h.Resume(ctx, ""))
		if h.propose(tool, `{}`, "dead").Grant != nil {
			t.Error("a spent claim was granted")
		}
		second := h.propose(tool, `{}`, "next")
		if h.want(second, projections.Dispatched, true); second.Grant.IdempotencyKey != first.IdempotencyKey || second.Attempts != 2 {
			t.Errorf("got %+v after %+v", second, first)
		}
		h.wantLog(h, "tool_call decision dispatch run_resumed "+lost+" dispatch")
	}
}

func TestAResultThatComesTooLateIsKeptOnce(t *testing.T) {
	for name, overtake := range map[string]func(*host, engine.Progress){
		"a seal": func(h *host, _ engine.Progress) { testkit.Check(t, h.Seal(ctx, event.Ended, "")) },
		"a person": func(h *host, p engine.Progress) {
			h.report(p, projections.AttemptUnknown, "")
			h.rule(h, event.NotHappened, ada)
		},
	} {
		h := newHost(t, anyTool)
		p := h.propose("pay", `{}`, "slow")
		overtake(h, p)
		h.report(p, projections.AttemptSucceeded, "paid")
		h.report(p, projections.AttemptSucceeded, "paid")
		runs := testkit.Collect(t, h.eng.Ledger().Runs())
		if len(runs) != 2 || string(must(h.eng.Ledger().Event(runs[1], 1)).Payload.Bytes) != "paid" {
			t.Errorf("after %s, the runs are %v", name, runs)
		}
	}
}

func TestUnlistedToolsPassTheGateAndStayOutOfEnvelopes(t *testing.T) {
	h := newHost(t, anyTool)
	if p := h.propose("move", `{}`, "c"); p.Stage != projections.Halted || p.Rule != "no-moves" || !strings.Contains(p.Reason, "nothing moves") {
		t.Errorf("got %+v", p)
	}
	for i := range 7 {
		p := h.propose("Ada's tool", fmt.Sprintf(`{"n":%d}`, i), "c")
		if body := must(h.eng.Ledger().Event(h.ID(), p.Call)).Body.(event.ToolCall); body.Tool != "" || p.Grant.Risk != event.Write {
			t.Fatalf("got %+v and %+v", body, p.Grant)
		}
		h.report(p, projections.AttemptFailed, "no")
	}
	h.wantLog(h, "tool_call decision"+strings.Repeat(" tool_call decision dispatch tool_result", 7))

	listed := newHost(t, engine.Hosting{Tools: []event.Tool{{Name: "pay"}}})
	if p := listed.propose("look", `{}`, "c"); p.Stage != projections.Halted || p.Cause != event.NotAllowed {
		t.Errorf("got %+v", p)
	}
}

func TestAHostCannotLeaveOutOrRedefineAToolOfThePolicy(t *testing.T) {
	h := newHost(t, anyTool)
	if p := h.propose("mail", `{}`, "c"); p.Grant.Continuation == nil {
		t.Error("there is no token")
	}
	_, err := h.eng.StartExternal(ctx, "", engine.Hosting{Tools: []event.Tool{{Name: "mail", Risk: event.Read}}})
	wantError(t, err, engine.ErrInvalid)
	charter := must(gate.Parse([]byte("tools: {mail: {capabilities: [x]}}"))).Charter()
	charter.OtherTools = true
	if must(gate.Parse([]byte("tools: {mail: {capabilities: [x]}}"))).Check(&charter) == nil {
		t.Error("a charter that leaves the tool unlisted is accepted")
	}
}

func TestARejectionEndsTheRunUnlessItsCharterSaysOtherwise(t *testing.T) {
	h := newHost(t, engine.Hosting{OtherTools: true, OutlivesRejection: true})
	p := h.propose("pay", `{"big":1}`, "c")
	h.want(p, projections.AwaitingApproval, false)
	short, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
	defer cancel()
	wantError(t, h.Wait(short, p.Events), context.DeadlineExceeded)
	h.rule(h, event.Reject, ada)
	testkit.Check(t, h.Wait(ctx, p.Events))
	h.want(must(h.Progress(ctx, p.Call)), projections.Rejected, false)
	p = h.propose("pay", `{"big":2}`, "c")
	h.rule(h, event.Approve, ada)
	h.want(must(h.Dispatch(ctx, p.Call, "c")), projections.Dispatched, true)
	h.want(must(h.Abandon(ctx, p.Call)), projections.Dispatched, false)
	h.want(must(h.Abandon(ctx, h.propose("pay", `{"big":3}`, "c").Call)), projections.Abandoned, false)
	testkit.Check(t, h.Seal(ctx, event.Ended, ""))
	h.want(must(h.Dispatch(ctx, p.Call, "c")), projections.Doubtful, false)
	h.wantLog(h, "tool_call decision ruling tool_call decision ruling dispatch tool_call decision call_abandoned run_sealed")

	h = newHost(t, anyTool)
	p = h.propose("pay", `{"big":1}`, "c")
	h.rule(h, event.Reject, ada)
	if p = must(h.Dispatch(ctx, p.Call, "c")); p.Stage != projections.Rejected || p.Seal.End != event.Rejected {
		t.Errorf("got %+v", p)
	}
	wantError(t, h.Seal(ctx, event.Ended, ""), event.ErrSealed)
}

func TestAHostAsksEachVoterOnce(t *testing.T) {
	h := newHost(t, anyTool)
	yes, no := engine.Statement{Ballot: engine.Ballot{Yes: true, Confidence: 1}}, engine.Statement{}
	p := h.propose("pay", `{"checked":1}`, "c")
	h.want(p, projections.InReview, false)
	poll := must(h.Poll(ctx, p.Call, "a"))
	must(h.RecordStatement(ctx, p.Call, "a", "one", poll.Hear(ctx, "one", votes(true, 1))))
	h.reopen()
	must(h.RecordStatement(ctx, p.Call, "a", "one", no))
	must(h.RecordStatement(ctx, p.Call, "stranger", "two", no))
	if again := must(h.Poll(ctx, p.Call, "a")); len(poll.Motions) != 2 || len(again.Motions) != 1 {
		t.Errorf("asked %v, then %v", poll.Motions, again.Motions)
	}
	h.want(must(h.RecordStatement(ctx, p.Call, "a", "two", yes)), projections.Ready, false)

	p = h.propose("pay", `{"checked":2}`, "c")
	must(h.Poll(ctx, p.Call, "dead"))
	h.want(must(h.Poll(ctx, p.Call, "next")).Progress, projections.AwaitingApproval, false)
	h.wantLog(h, strings.TrimSpace(strings.Repeat("tool_call decision poll vote vote tally ", 2)))
}

func TestAHostHoldsADebate(t *testing.T) {
	h := newHost(t, anyTool)
	p := h.propose("pay", `{"argued":1}`, "c")
	for step := 0; p.Stage == projections.InReview; step++ {
		poll := must(h.Poll(ctx, p.Call, fmt.Sprint(step)))
		for voter, motion := range poll.Motions {
			move := map[engine.Side]event.Move{engine.Red: event.Challenge, engine.Blue: event.Rebut}[motion.Side]
			p = must(h.RecordStatement(ctx, p.Call, fmt.Sprint(step), voter, engine.Statement{Move: move, Ballot: engine.Ballot{Yes: true, Confidence: 1}}))
		}
	}
	h.want(p, projections.Ready, false)
	h.wantLog(h, "tool_call decision poll argument poll argument poll vote vote tally")
}

func TestAHostsTokensCountAndItsModelsMustBeDeclared(t *testing.T) {
	h := newHost(t, engine.Hosting{Models: []string{"known"}})
	used := func(model string) event.Draft {
		return event.Draft{Body: event.ModelCall{Model: model, InputTokens: 60}}
	}
	for range 2 {
		must(h.Record(ctx, "k", used("known"), used("unknown")))
	}
	if seal := h.State().Seal; seal == nil || seal.Reason != event.OverTokens {
		t.Errorf("the seal is %+v", seal)
	}
	h.wantLog(h, "model_call model_call run_sealed")
	_, err := newHost(t, anyTool).Record(ctx, "", event.Draft{Body: event.Decision{Outcome: event.Allow}})
	wantError(t, err, engine.ErrInvalid)
}

func TestExternalAndEmbeddedRunsAreKeptApart(t *testing.T) {
	f := newFixture(t, "default: allow")
	_, err := f.eng.External(f.start().ID())
	wantError(t, err, engine.ErrInvalid)
	must(f.eng.StartExternal(ctx, "outside", engine.Hosting{}))
	if _, err := f.eng.Resume(ctx, "outside"); err == nil {
		t.Error("an external run was resumed in the engine")
	}
}

func TestAnErasedExternalRunGrantsNothingAndStillTakesAReport(t *testing.T) {
	h := newHost(t, anyTool)
	p, ready := h.propose("pay", `{}`, "c"), h.propose("pay", `{"n":2}`, "")
	must(h.eng.Ledger().Erase(ctx, ledger.Erasure{Run: h.ID(), Reason: "asked"}))
	h.reopen()
	_, err := h.Dispatch(ctx, ready.Call, "c")
	wantError(t, err, engine.ErrErased)
	h.want(h.report(p, projections.AttemptSucceeded, "paid"), projections.Succeeded, false)
	testkit.Check(t, h.Seal(ctx, event.Cancelled, ""))
}

func TestAToolAttemptedOutsideReportsAsInTheEngine(t *testing.T) {
	for want, run := range map[projections.AttemptOutcome]behaviour{
		projections.AttemptSucceeded: notesAnd(returns(`{}`, nil)), projections.AttemptInvalid: returns(`[]`, nil), projections.AttemptUnknown: returns("", errBoom),
		projections.AttemptFailed: returns("", engine.Permanent(errBoom)), projections.AttemptTransient: returns("", engine.Transient(errBoom)),
	} {
		h := newHost(t, anyTool)
		p := h.propose("pay", `{}`, "c")
		report := engine.Tool{Name: "pay", Run: run, ResultSchema: `{"type":"object"}`}.Attempt(ctx, *p.Grant)
		if must(h.Report(ctx, p.Call, 1, report)); report.Outcome != want || (len(report.Events) > 0) != (want == projections.AttemptSucceeded) {
			t.Errorf("got %+v, want %s", report, want)
		}
	}
}

func TestARepeatIsKnownAfterItsPayloadWasErased(t *testing.T) {
	h := newHost(t, anyTool)
	note := event.Draft{Body: event.Custom{Name: "a.b"}, Payload: []byte("personal"), SourceTime: time.Unix(1, 0)}
	// The key goes with the first event, and would be erased with it.
	seq := must(h.Record(ctx, "k", note, note))
	must(h.eng.Ledger().Erase(ctx, ledger.Erasure{Run: h.ID(), Seqs: []uint64{seq + 1}, Reason: "asked"}))
	if again := must(h.Record(ctx, "k", note, note)); again != seq {
		t.Errorf("event %d was recorded again as %d", seq, again)
	}
}
