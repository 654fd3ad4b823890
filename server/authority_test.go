package server

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

func TestAClientCannotWriteToARunThatAnotherProgramDrives(t *testing.T) {
	f, ctx := newFixture(t, Config{}), t.Context()
	a, worker := f.tenants["a"], f.token(Write, "a")
	gateway := must(a.engine.StartExternal(ctx, "gateway", engine.Hosting{OtherTools: true}))
	call := must(gateway.Propose(ctx, "look", []byte(`{}`), "its own")).Call
	embedded := must(a.engine.Start(ctx, "embedded")).ID()
	imported := must(a.ledger.Start(ctx, ledger.Opening{Name: "imported"})).Run
	size := a.ledger.Status().Size
	for _, run := range []uint64{gateway.ID(), embedded, imported} {
		for _, request := range []string{
			`events {"key":"k","events":[{"type":"a.b"}]}`, `calls {"key":"k","tool":"look"}`, `calls/N/dispatch {"claim":"c"}`,
			`calls/N/result {"attempt":1,"outcome":"transient"}`, `calls/N/abandon {}`, `calls/N/poll {"claim":"c"}`,
			`calls/N/statement {"claim":"c","voter":"first"}`, `resume {"key":"k"}`, `cancel {}`, `seal {}`,
		} {
			path, body, _ := strings.Cut(strings.Replace(request, "N", fmt.Sprint(call), 1), " ")
			line := fmt.Sprintf("POST /v1/runs/%d/%s", run, path)
			if f.as(worker, line, body, 404, "not_found"); path != "cancel" || run == imported {
				f.want(line, body, 409, "wrong_mode")
			}
		}
	}
	if a.ledger.Status().Size != size {
		t.Fatal("a refused request was recorded")
	}
	f.want(fmt.Sprintf("GET /v1/runs/%d/calls/%d", gateway.ID(), call), "", 200, `"dispatched"`)
	f.want(fmt.Sprintf("POST /v1/runs/%d/seal", gateway.ID()), "", 409, "wrong_mode")
	for _, run := range []uint64{gateway.ID(), embedded} {
		f.want(fmt.Sprintf("POST /v1/runs/%d/cancel", run), "", 200, `"end":"cancelled"`)
	}
}

func TestAnErasureChangesNoRunsWriter(t *testing.T) {
	f, ctx := newFixture(t, Config{}), t.Context()
	c := f.client(f.token(Write, "a"))
	for _, mode := range []event.Mode{event.Observed, event.Governed} {
		run := must(c.Start(ctx, client.Start{Mode: mode})).ID
		must(c.Append(ctx, run, "", event.Draft{Body: event.Custom{Name: "a.b"}, Payload: []byte("private")}))
		must(f.client(f.admin).Erase(ctx, client.Erasure{Run: run, Reason: "asked"}))
		must(c.Seal(ctx, run, event.Ended, ""))
	}
	l := f.tenants["a"].ledger
	other := must(l.Start(ctx, ledger.Opening{Name: "imported"})).Run
	must(l.Erase(ctx, ledger.Erasure{Run: other, Reason: "asked"}))
	f.want(fmt.Sprintf("POST /v1/runs/%d/seal", other), "", 409, "wrong_mode")
}

func TestARepeatedStartCannotSeemToAddASubject(t *testing.T) {
	f := newFixture(t, Config{})
	for _, mode := range []event.Mode{event.Observed, event.Governed} {
		start := fmt.Sprintf(`{"mode":%q,"key":%[1]q,"subjects":["ann"]}`, mode)
		f.want("POST /v1/runs", start, 200, "")
		f.want("POST /v1/runs", start, 200, "")
		f.want("POST /v1/runs", strings.Replace(start, "ann", "bo", 1), 409, "key_conflict")
	}
}

func TestALateRepeatOfAnOldClaimTakesNoAttempt(t *testing.T) {
	f, ctx := newFixture(t, Config{}), t.Context()
	c := f.client(f.admin)
	run := must(c.Start(ctx, client.Start{Mode: event.Governed, OtherTools: true})).ID
	call := must(c.Propose(ctx, run, client.Proposal{Tool: "look"})).Call
	for _, claim := range []string{"first", "second"} {
		grant := must(c.Dispatch(ctx, run, call, claim)).Grant
		must(c.Report(ctx, run, call, client.Report{Attempt: grant.Attempt, Outcome: "transient"}))
	}
	if late := must(c.Dispatch(ctx, run, call, "first")); late.Grant != nil || late.Attempts != 2 {
		t.Errorf("got %+v", late)
	}
	if must(c.Dispatch(ctx, run, call, "third")).Grant == nil {
		t.Error("a new claim got no grant")
	}
}

func TestResumeAndCancelAreRecordedOnceAndLeaveAWriteInDoubt(t *testing.T) {
	f, ctx := newFixture(t, Config{}), t.Context()
	c := f.client(f.token(Write, "a"))
	run := must(c.Start(ctx, client.Start{Mode: event.Governed, OtherTools: true})).ID
	call := must(c.Propose(ctx, run, client.Proposal{Tool: "mail"})).Call
	must(c.Poll(ctx, run, call, "p"))
	must(c.RecordStatement(ctx, run, call, client.Statement{Claim: "p", Voter: "first", Yes: true, Confidence: 1}))
	granted := must(c.Dispatch(ctx, run, call, "dead worker"))
	for range 2 {
		if state := must(c.Resume(ctx, run, "k")); state.Events != granted.Events+2 {
			t.Errorf("the run has %d events after %d", state.Events, granted.Events)
		}
	}
	for _, claim := range []string{"dead worker", "new worker"} {
		if now := must(c.Dispatch(ctx, run, call, claim)); now.Grant != nil || now.Stage != "in_doubt" {
			t.Errorf("the %s got %+v", claim, now)
		}
	}
	if _, err := c.Propose(ctx, run, client.Proposal{Tool: "pay"}); !errors.Is(err, client.ErrInDoubt) {
		t.Errorf("another write got %v", err)
	}
	for range 2 {
		if state := must(c.Cancel(ctx, run, "enough")); state.Events != granted.Events+3 || len(state.Seal.InDoubt) != 1 {
			t.Errorf("got %d events, and the seal %+v", state.Events, state.Seal)
		}
	}
	log := f.tenants["a"].ledger
	size := log.Status().Size
	for range 2 {
		must(c.Report(ctx, run, call, client.Report{Attempt: 1, Outcome: "succeeded", Result: []byte("sent")}))
	}
	if late := must(c.Run(ctx, size)); late.Continues != run || log.Status().Size != size+late.Events {
		t.Errorf("the late result is not in one run of its own: %+v", late)
	}
	f.as(f.writer("other"), fmt.Sprint("GET /v1/runs/", size), "", 404, "")
}

func TestTheLedgersErrorsSayWhetherARepeatCanHelp(t *testing.T) {
	// A sequence error comes of a change of holder, unless the client has set expect_seq.
	for _, cause := range []error{ledger.ErrMirror, ledger.ErrUnmirrored, ledger.ErrFenced, ledger.ErrLag, &ledger.SequenceError{}} {
		if answer := answerTo(fmt.Errorf("run 1: %w", cause)); statuses[answer.Code] != http.StatusServiceUnavailable || !answer.Retry {
			t.Errorf("%v is %s, with retry %t", cause, answer.Code, answer.Retry)
		}
	}
	// A client that fails open would take it for an outage, and repeat a lost run's effects.
	if answer := answerTo(ledger.ErrUnsettled); answer.Retry || answer.Code != "unsettled" {
		t.Errorf("got %+v", *answer)
	}
}
