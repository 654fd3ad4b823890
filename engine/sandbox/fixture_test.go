package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// probe is the guest in testdata, built from source.
var probe = sync.OnceValue(func() []byte {
	dir := must(os.MkdirTemp("", "docket-guest-"))
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-buildvcs=false", "-o", filepath.Join(dir, "probe.wasm"), "./testdata/probe")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%s%v", out, err))
	}
	return must(ReadModule(filepath.Join(dir, "probe.wasm")))
})

// shared compiles each module once for all tests, which therefore do not run in parallel.
var shared = sync.OnceValue(func() *Sandbox { return must(New(ctx, Config{})) })

// fixture is a run with one sandboxed tool. Whatever address the sandbox dials, it gets the test's own server or none.
type fixture struct {
	t   *testing.T
	box *Sandbox
	eng *engine.Engine
	run *engine.Run

	names            map[string][]string
	server           string
	resolved, dialed []string
}

func newFixture(t *testing.T, manifest Manifest, edits ...func(*engine.Tool)) *fixture {
	return fixtureOf(t, probe(), manifest, edits...)
}

func fixtureOf(t *testing.T, wasm []byte, manifest Manifest, edits ...func(*engine.Tool)) *fixture {
	t.Helper()
	f := &fixture{t: t, box: shared()}
	f.box.config = Config{Resolve: f.resolve, Dial: f.dial, RootCAs: x509.NewCertPool()}
	// A busy machine must not turn another outcome into a time-out.
	manifest.Time = cmp.Or(manifest.Time, time.Minute)
	tool, err := f.box.Tool(ctx, "probe", wasm, manifest)
	testkit.Check(t, err)
	tool.Capabilities, tool.Backoff = must(manifest.Capabilities()), time.Microsecond
	for _, edit := range edits {
		edit(&tool)
	}
	policy := must(gate.Parse([]byte("default: allow\nbudgets: {consecutive_failures: unlimited, breaker_failures: unlimited, loop_window: off}")))
	f.eng = must(engine.Open(t.TempDir(), engine.Config{Policy: policy, Tools: []engine.Tool{tool}}))
	t.Cleanup(func() { _ = f.eng.Close() })
	return f
}

func asRead(tool *engine.Tool) { tool.Risk = event.Read }

func (f *fixture) resolve(_ context.Context, host string) (addresses []netip.Addr, err error) {
	f.resolved = append(f.resolved, host)
	for _, text := range f.names[host] {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	return addresses, nil
}

func (f *fixture) dial(ctx context.Context, _, address string) (net.Conn, error) {
	if f.dialed = append(f.dialed, address); f.server == "" {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", f.server)
}

type step = []string

// call makes one call in a new run, and returns what the probe reports of its steps.
func (f *fixture) call(steps ...step) (results []string, err error) {
	f.run = must(f.eng.Start(ctx, rand.Text()))
	observed, err := f.run.Call(ctx, "probe", map[string]any{"steps": steps})
	if err != nil {
		return nil, err
	}
	return results, json.Unmarshal(observed.Untrusted, &results)
}

func (f *fixture) events() []event.Event {
	return testkit.Collect(f.t, f.eng.Ledger().Events(f.run.ID(), ledger.Read{}))
}

// story is the run's events from its first dispatch on.
func (f *fixture) story() string {
	var told []string
	for _, e := range f.events()[4:] {
		switch body := e.Body.(type) {
		case event.SandboxDenied:
			told = append(told, fmt.Sprintf("denied:%s", body.Kind))
		case event.SandboxRun:
			told = append(told, "ran:"+string(body.Outcome)+map[bool]string{true: "+reached"}[body.Reached])
		case event.ToolResult:
			told = append(told, string(body.Status))
		default:
			told = append(told, body.Type())
		}
	}
	return strings.Join(told, " ")
}

func lastOf[T event.Body](events []event.Event) *event.Event {
	for i := range slices.Backward(events) {
		if _, ok := events[i].Body.(T); ok {
			return &events[i]
		}
	}
	panic(fmt.Sprintf("there is no %T", *new(T)))
}

func seqOf(events []event.Event) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	}
}

// succeeds makes a call that must give these results, and the same again offline.
func (f *fixture) succeeds(steps []step, want ...string) []string {
	f.t.Helper()
	got, err := f.call(steps...)
	if err != nil || want != nil && !slices.Equal(got, want) {
		f.t.Fatalf("%q gives %q and %v, want %q", steps, got, err, want)
	}
	f.reexecutes()
	return got
}

// fails makes a call that must end with this error and story, and the same way again offline.
func (f *fixture) fails(want error, story string, steps ...step) error {
	f.t.Helper()
	_, err := f.call(steps...)
	for _, sentinel := range outcomeErrors {
		if errors.Is(err, sentinel) != errors.Is(want, sentinel) {
			f.t.Fatalf("%.200q gives %v, want %v", steps, err, want)
		}
	}
	if got := f.story(); got != story || errors.Is(err, engine.ErrInDoubt) != strings.HasSuffix(story, "doubt") {
		f.t.Fatalf("%.200q gives %v and the story %q, want %q", steps, err, got, story)
	}
	f.reexecutes()
	return err
}

// denies makes a call that must be stopped before it has any effect, with a denial that names the resource.
func (f *fixture) denies(kind event.DenialKind, resource string, s step) {
	f.t.Helper()
	_ = f.fails(ErrDenied, fmt.Sprintf("dispatch denied:%s ran:denied failed", kind), s, step{"panic", "it went on"})
	if got := f.denial(); got.Resource != resource {
		f.t.Errorf("%q is denied as %+v, want %q", s, got, resource)
	}
}

func (f *fixture) denial() (d denial) {
	f.t.Helper()
	e := lastOf[event.SandboxDenied](f.events())
	testkit.Check(f.t, json.Unmarshal(e.Payload.Bytes, &d))
	if e.Body.(event.SandboxDenied).Call != 2 || d.Reason == "" {
		f.t.Errorf("the denial is %+v: %+v", e.Body, d)
	}
	return d
}

func (f *fixture) reexecutes() {
	f.t.Helper()
	before := len(f.resolved) + len(f.dialed)
	checks := testkit.Collect(f.t, f.box.Reexecute(ctx, seqOf(f.events())))
	if len(checks) != strings.Count(f.story(), "ran:") || len(f.resolved)+len(f.dialed) != before {
		f.t.Fatalf("the story %q has %d re-executions, which may have used the network", f.story(), len(checks))
	}
	for _, check := range checks {
		want := Same
		if check.Outcome == event.SandboxOutOfTime || check.Outcome == event.SandboxInterrupted {
			want = SameUntilStopped
		}
		if check.Verdict != want {
			f.t.Fatalf("executed again: %+v", check)
		}
	}
}
