package engine_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/projections/findings"
	"github.com/docket-ledger/docket/verify"
)

// wantDoubts demands that the ledger's one open run has that many writes in doubt, in every list.
func wantDoubts(t *testing.T, l *ledger.Ledger, want int) {
	t.Helper()
	runs := testkit.Collect(t, engine.OpenRuns(l))
	if len(runs) != 1 || len(runs[0].InDoubt) != want || (runs[0].Phase == projections.InDoubt) != (want > 0) {
		t.Errorf("the open runs are %+v, want one with %d in doubt", runs, want)
		return
	}
	found := slices.Concat(must(findings.Of(l.Events(runs[0].ID, ledger.Read{}), findings.Defaults())).Findings, must(engine.CutOffFindings(l, runs[0].ID)))
	if found = slices.DeleteFunc(found, func(f findings.Finding) bool { return f.Rule != findings.CallWithoutResult }); len(found) != want {
		t.Errorf("the findings are %+v, want %d", found, want)
	}
	pending := testkit.Collect(t, engine.Pending(l))
	if len(pending) != want || want > 0 && pending[0].Stage != projections.Doubtful {
		t.Errorf("pending are %+v, want %d in doubt", pending, want)
	}
}

func TestAWriteThatCloseCutsOffIsInDoubtWithoutAResume(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start()
	f.next(func(ctx context.Context, call engine.Invocation) ([]byte, error) {
		wantDoubts(t, f.eng.Ledger(), 0)
		return f.crashes(ctx, call)
	})
	f.call(run, "pay", `{"sum":1}`, engine.ErrInDoubt)

	reader := must(ledger.Open(f.dir, ledger.Options{ReadOnly: true}))
	wantDoubts(t, reader, 1)
	if _, err := must(engine.Requests(reader, run.ID()))[0].Sign(event.Happened, ada, time.Now().Add(time.Hour)); err == nil {
		t.Error("a ruling was signed for a doubt that is not on record")
	}
	testkit.Check(t, reader.Close())

	f.eng = must(engine.Open(f.dir, f.config))
	wantDoubts(t, f.eng.Ledger(), 1)
	wantDoubts(t, f.eng.Ledger(), 1)
	f.rule(run, event.Happened, ada)
	wantDoubts(t, f.eng.Ledger(), 0)
	run = f.restart()
	f.call(run, "pay", `{"sum":1}`, nil)
	f.wantInvoked(1)
	testkit.Check(t, run.Complete(ctx))
	f.wantLog(run, "tool_call decision dispatch doubt ruling run_resumed docket.outcome_delivered run_sealed")
	if left := must(os.ReadDir(filepath.Join(f.dir, "drivers"))); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAReadThatIsCutOffNeedsNoPerson(t *testing.T) {
	f := newFixture(t, allowAll)
	f.next(f.crashes)
	f.call(f.start(), "look", `{}`, ledger.ErrClosed)
	f.eng = must(engine.Open(f.dir, f.config))
	wantDoubts(t, f.eng.Ledger(), 0)
}

func TestADriverThatIsTakenForGoneKeepsItsResult(t *testing.T) {
	f := newFixture(t, allowAll)
	run := f.start()
	f.next(func(context.Context, engine.Invocation) ([]byte, error) {
		err := os.RemoveAll(filepath.Join(f.dir, "drivers"))
		wantDoubts(t, f.eng.Ledger(), 1)
		return []byte("paid"), err
	})
	f.call(run, "pay", `{}`, engine.ErrInDoubt)
	if got := f.call(run, "pay", `{}`, nil); string(got.Untrusted) != "paid" {
		t.Errorf("%+v", got)
	}
	f.wantInvoked(1)
	f.wantConduct(run, verify.LawfulAsDeclared)
}

func TestTheWritesOfAHostInProcessAreInDoubtOnceItIsGone(t *testing.T) {
	hosting := anyTool
	hosting.InProcess = true
	for name, returns := range map[string]func(*host){
		"by its id": func(h *host) { h.External = must(h.eng.External(h.ID())) },
		"by its key": func(h *host) {
			h.External = must(h.eng.StartExternal(ctx, "job", hosting))
			wantDoubts(t, h.eng.Ledger(), 1)
		},
	} {
		h := newHost(t, hosting)
		p := h.propose("retry", `{}`, "first")
		if _, err := h.eng.Resume(ctx, "job"); err == nil {
			t.Fatal("an external run was resumed")
		}
		h.pass(time.Second)
		wantDoubts(t, h.eng.Ledger(), 0)
		testkit.Check(t, h.eng.Close())
		reader := must(ledger.Open(h.dir, ledger.Options{ReadOnly: true}))
		wantDoubts(t, reader, 1)
		testkit.Check(t, reader.Close())

		// The next host neither hides the doubt by being alive, nor is taken for the one that is gone.
		h.eng = must(engine.Open(h.dir, h.config))
		returns(h)
		if p = must(h.Dispatch(ctx, p.Call, "second")); p.Grant == nil || p.Attempts != 2 {
			t.Fatalf("%s: %+v", name, p)
		}
		if pending := testkit.Collect(t, engine.Pending(h.eng.Ledger())); len(pending) > 0 {
			t.Errorf("%s: %+v", name, pending)
		}
		h.want(h.report(p, projections.AttemptSucceeded, "done"), projections.Succeeded, false)
		h.wantLog(h, "tool_call decision dispatch doubt dispatch tool_result")
	}
}

func TestTheWritesOfAHostElsewhereAreInDoubtOnceTheWallTimeIsSpent(t *testing.T) {
	h := newHost(t, anyTool)
	p := h.propose("pay", `{}`, "slow")
	h.reopen()
	h.pass(h.State().WallTimeLeft(h.eng.Ledger().Now()))
	wantDoubts(t, h.eng.Ledger(), 0)
	h.pass(time.Second)
	wantDoubts(t, h.eng.Ledger(), 1)
	h.want(h.report(p, projections.AttemptSucceeded, "paid"), projections.Succeeded, false)
	wantDoubts(t, h.eng.Ledger(), 0)
}

func TestOpenRunsListsWhatThereIsToGoOnWith(t *testing.T) {
	f := newFixture(t, paymentsWait)
	testkit.Check(t, must(f.eng.Start(ctx, "ended")).Cancel(ctx, ""))
	must(f.eng.Ledger().Start(ctx, ledger.Opening{Name: "observed"}))
	f.call(must(f.eng.Start(ctx, "waits")), "pay", `{}`, engine.ErrAwaitingApproval)
	must(f.eng.StartExternal(ctx, "elsewhere", engine.Hosting{}))
	runs := testkit.Collect(t, engine.OpenRuns(f.eng.Ledger()))
	if len(runs) != 2 || runs[0].Name != "waits" || runs[0].Phase != projections.WaitingForApproval || runs[0].External ||
		runs[1].Name != "elsewhere" || !runs[1].External {
		t.Errorf("%+v", runs)
	}
}
