package sandbox

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
)

func TestAModuleRunsOnTheArgumentsAndIsRecordedWithItsHashAndLimits(t *testing.T) {
	f := newFixture(t, Manifest{})
	f.succeeds([]step{{"echo", "<é>"}, {"sleep", "20ms"}}, "<é>", "true")
	var recorded recording
	testkit.Check(t, json.Unmarshal(lastOf[event.SandboxRun](f.events()).Payload.Bytes, &recorded))
	if f.story() != "dispatch ran:ok ok" || recorded.Module != sha256.Sum256(probe()) || recorded.Manifest.Memory != 64<<20 {
		t.Errorf("got %s and %+v", f.story(), recorded)
	}
}

func TestAModuleThatPassesALimitIsStoppedAndRecorded(t *testing.T) {
	quick, roomy := Manifest{Time: 200 * time.Millisecond}, Manifest{}
	for _, c := range []struct {
		manifest Manifest
		step     step
		want     error
		outcome  string
	}{
		{quick, step{"spin"}, ErrOutOfTime, "out_of_time"},
		{quick, step{"sleep", "1000h"}, ErrOutOfTime, "out_of_time"},
		{Manifest{Time: quick.Time, Clock: true}, step{"sleep", "1000h"}, ErrOutOfTime, "out_of_time"},
		{roomy, step{"hoard"}, ErrOutOfMemory, "out_of_memory"},
		{roomy, step{"flood"}, ErrOutputLimit, "output_limit"},
		{roomy, step{"flood", "stderr"}, ErrOutputLimit, "output_limit"},
		{Manifest{Output: 4}, step{"print", "12345"}, ErrOutputLimit, "output_limit"},
		{roomy, step{"print", ""}, ErrBadOutput, "bad_output"},
		{roomy, step{"print", "{} {}"}, ErrBadOutput, "bad_output"},
		{Manifest{OutputSchema: `{"items":{"maxLength":2}}`}, step{"echo", "abc"}, ErrBadOutput, "bad_output"},
		// Go gives a panic the exit code that it gives to running out of memory.
		{roomy, step{"panic", "out of memory"}, ErrFailed, "failed"},
	} {
		t.Run(strings.Join(c.step, " "), func(t *testing.T) {
			_ = newFixture(t, c.manifest).fails(c.want, "dispatch ran:"+c.outcome+" failed", c.step)
		})
	}
}

func TestOutputAtItsLimitThatMeetsItsSchemaPasses(t *testing.T) {
	newFixture(t, Manifest{Output: 6, OutputSchema: `{"items":{"maxLength":2}}`}).succeeds([]step{{"print", `["ab"]`}}, "ab")
}

func TestAModuleSaysWhyItFailedAndWhetherToTryAgain(t *testing.T) {
	f := newFixture(t, Manifest{})
	if err := f.fails(ErrFailed, "dispatch ran:failed failed", step{"fail", "no such\x1b ticket"}); !strings.Contains(err.Error(), `exit code 1: "no such\x1b ticket"`) {
		t.Error(err)
	}
	_ = f.fails(ErrFailed, strings.Repeat("dispatch ran:failed transient ", 3)+"call_abandoned", step{"transient"})
}

func TestAModuleSeesOnlyTheVariablesOfItsManifest(t *testing.T) {
	t.Setenv("HOST_SECRET", "hunter2")
	f := newFixture(t, Manifest{Env: map[string]string{"LANG": "de"}})
	got := f.succeeds([]step{{"environ"}, {"env", "LANG"}, {"key"}})
	state := f.run.State()
	key := event.IdempotencyKey(state.Governance.Ref, f.events()[2].Hash).String()
	if want := []string{"DOCKET_IDEMPOTENCY_KEY=" + key + " LANG=de", "de", key}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	f.denies(event.DeniedEnvironment, "HOST_SECRET", step{"env", "HOST_SECRET"})
}

func TestTheClockIsRealOnlyIfGrantedAndRandomBytesNeverRepeat(t *testing.T) {
	for _, granted := range []bool{false, true} {
		f := newFixture(t, Manifest{Clock: granted, Random: !granted})
		before := time.Now()
		first, second := f.succeeds([]step{{"clock"}, {"random"}}), f.succeeds([]step{{"clock"}, {"random"}})
		told := must(time.Parse(time.RFC3339Nano, first[0]))
		if told.After(before.Add(-time.Hour)) != granted || first[1] == second[1] {
			t.Errorf("with the clock %t and randomness %t: %q, then %q", granted, !granted, first, second)
		}
	}
}

func TestAManifestCannotExceedTheTokensCapabilities(t *testing.T) {
	manifest := must(ParseManifest(fmt.Appendf(nil, `
network: [GET https://*.example.com/*, POST https://api.example.com/pay]
private_addresses: [10.0.0.5]
folders: {in: {path: %q}, out: {path: %[1]q, writable: true}}
env: {LANG: de}
clock: true
random: true`, t.TempDir())))
	all := []string{"clock", "env:LANG", "net:GET:.example.com", "net:POST:api.example.com", "private:10.0.0.5", "random", "read:in", "write:out"}
	newFixture(t, manifest, func(tool *engine.Tool) { tool.Capabilities = all }).succeeds([]step{{"echo", "a"}}, "a")
	for i, lacking := range all {
		fewer := slices.Delete(slices.Clone(all), i, i+1)
		newFixture(t, manifest, func(tool *engine.Tool) { tool.Capabilities = fewer }).denies(event.DeniedCapability, lacking, step{"echo"})
		if manifest.Check(event.Write, fewer) == nil {
			t.Errorf("Check does not miss %s", lacking)
		}
	}
	newFixture(t, manifest, func(tool *engine.Tool) { tool.Capabilities = nil }).denies(event.DeniedCapability, strings.Join(all, ", "), step{"echo"})
	newFixture(t, manifest, asRead).denies(event.DeniedCapability, "net:POST:api.example.com, write:out", step{"echo"})
}

func TestExecutionsAtOneTimeShareNothing(t *testing.T) {
	f := newFixture(t, Manifest{})
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			name := fmt.Sprint("run-", i)
			steps := []step{{"sleep", "1ms"}, {"echo", name}, {[]string{"key", "hoard"}[i%2]}}
			observed, err := must(f.eng.Start(ctx, name)).Call(ctx, "probe", map[string]any{"steps": steps})
			if i%2 == 1 && !errors.Is(err, ErrOutOfMemory) || i%2 == 0 && (err != nil || !strings.Contains(string(observed.Untrusted), name)) {
				t.Errorf("%s gives %v and %v", name, observed, err)
			}
		})
	}
	group.Wait()
}
