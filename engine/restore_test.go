package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// mirrored is a fixture whose mirror can be taken away, as a volume can.
type mirrored struct {
	*fixture
	mirror string
}

func newMirrored(t *testing.T, policy string, mode ledger.MirrorMode) mirrored {
	m := mirrored{mirror: filepath.Join(t.TempDir(), "mirror")}
	m.fixture = newFixture(t, policy, func(f *fixture, _ *engine.Tool) {
		testkit.Check(t, must(ledger.Create(f.dir, ledger.Setup{Mirror: &ledger.Mirror{To: m.mirror, Mode: mode}}, ledger.Options{})).Close())
	})
	return m
}

func (m mirrored) cut() {
	must(m.eng.Ledger().Checkpoint(ctx))
	testkit.Check(m.t, os.Rename(m.mirror, m.mirror+".away"))
}

func (m mirrored) mend() { testkit.Check(m.t, os.Rename(m.mirror+".away", m.mirror)) }

// loseMachine goes on from the mirror and the log key alone.
func (m mirrored) loseMachine() *engine.Run {
	wantError(m.t, m.eng.Close(), ledger.ErrMirror)
	m.mend()
	how := ledger.MirrorRestore{Mirror: ledger.Mirror{To: m.mirror}, KeyFile: filepath.Join(m.dir, "keys", "log.key")}
	m.dir = m.t.TempDir()
	must(ledger.RestoreMirror(ctx, m.dir, how, ledger.Options{}))
	return m.restart()
}

func TestAfterARestoreNoRunActsUntilAPersonHasSigned(t *testing.T) {
	m := newMirrored(t, "", ledger.MirrorGuard)
	run := m.start()
	m.call(run, "pay", `{}`, engine.ErrAwaitingApproval)
	m.rule(run, event.Approve, ada)
	m.cut()
	m.call(run, "pay", `{}`, nil)

	run = m.loseMachine()
	m.call(run, "pay", `{}`, engine.ErrInDoubt)
	m.call(run, "look", `{}`, engine.ErrAwaitingApproval)
	_, err := m.eng.Start(ctx, "perhaps a lost one")
	wantError(t, err, ledger.ErrUnsettled)
	m.wantInvoked(1)
	request := m.request(run)
	if !request.Restored || request.Stage != projections.Paused || run.State().Phase != projections.InDoubt {
		t.Fatalf("the run is %s, with the request %+v", run.State().Phase, request)
	}
	request.Restored = false
	if _, err := request.Sign(event.Approve, ada, request.Since); err == nil {
		t.Error("a pause that hides its cause was signed")
	}
	wantError(t, m.submit(run, m.sign(run, event.Approve, outsider)), refusedAs(event.NotApprover))
	m.rule(run, event.Approve, bo)
	m.call(run, "pay", `{}`, nil)
	m.wantLog(run, "tool_call decision ruling run_restored run_resumed tool_call decision ruling_refused ruling dispatch tool_result")
}

func TestNoToolIsCalledBeforeTheMirrorHasItsDispatch(t *testing.T) {
	m := newMirrored(t, "default: allow", ledger.MirrorDispatch)
	run := m.start()
	m.cut()
	m.call(run, "pay", `{}`, ledger.ErrUnmirrored)
	m.call(run, "pay", `{}`, ledger.ErrMirror)
	m.wantInvoked(0)
	m.mend()
	must(m.eng.Ledger().Checkpoint(ctx))
	m.call(run, "pay", `{}`, nil)
	m.wantLog(run, "tool_call decision dispatch tool_result dispatch tool_result")
}

func TestWhereDispatchesWaitOnlyACallUnderWayIsInDoubtAfterARestore(t *testing.T) {
	m := newMirrored(t, "default: allow", ledger.MirrorDispatch)
	run := m.start()
	m.next(func(context.Context, engine.Invocation) ([]byte, error) {
		return []byte(`{}`), os.Rename(m.mirror, m.mirror+".away")
	})
	m.call(run, "pay", `{}`, nil)

	run = m.loseMachine()
	m.call(run, "pay", `{}`, engine.ErrInDoubt)
	m.wantInvoked(1)
	must(m.eng.Start(ctx, "another"))
	m.wantLog(run, "tool_call decision dispatch run_resumed doubt")
}

func TestARepeatedClaimIsNotGrantedWhileItsDispatchIsUnmirrored(t *testing.T) {
	m := newMirrored(t, "default: allow", ledger.MirrorDispatch)
	// With no lag allowed, the failed attempt cannot be closed, and stays under way.
	testkit.Check(t, m.eng.Close())
	testkit.Check(t, os.WriteFile(filepath.Join(m.dir, "config.yaml"), fmt.Appendf(nil, "mirror: {to: %q, mode: dispatch, max_lag: 0}", m.mirror), 0o600))
	m.eng = must(engine.Open(m.dir, m.config))
	x := must(m.eng.StartExternal(ctx, "job", engine.Hosting{OtherTools: true}))
	m.cut()
	for range 2 {
		_, err := x.Propose(ctx, "wire", []byte(`{}`), "claim", engine.WithKey("once"))
		wantError(t, err, ledger.ErrUnmirrored)
	}
	m.mend()
	if progress := must(x.Propose(ctx, "wire", []byte(`{}`), "claim", engine.WithKey("once"))); progress.Grant == nil {
		t.Fatalf("once the mirror is back: %+v", progress)
	}
}

func TestAnUnmirroredDispatchThatWasTakenBackIsGrantedByNoHandle(t *testing.T) {
	m := newMirrored(t, "default: allow", ledger.MirrorDispatch)
	x := must(m.eng.StartExternal(ctx, "job", engine.Hosting{OtherTools: true}))
	other := must(m.eng.External(x.ID()))
	m.cut()
	_, err := x.Propose(ctx, "wire", []byte(`{}`), "claim", engine.WithKey("once"))
	wantError(t, err, ledger.ErrUnmirrored)
	m.mend()
	must(m.eng.Ledger().Checkpoint(ctx))
	progress := must(other.Propose(ctx, "wire", []byte(`{}`), "claim", engine.WithKey("once")))
	if progress.Grant != nil || progress.Stage != projections.Ready {
		t.Fatalf("got %+v", progress)
	}
}
