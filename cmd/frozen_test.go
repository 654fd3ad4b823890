package cmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/shadow"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/server"
)

const frozenV1 = "../frozen/v1"

// If a test of these files fails, users' files have stopped working too. Mend the code, and never the files or this digest.
func TestFrozenFilesAreAsReleased(t *testing.T) {
	const released = "h1:o8S2wtSwMbRy01GCTxAf1rlUhBepH8qc5Vc3kQuIFc8="
	if digest, err := dirhash.HashDir(frozenV1, "", dirhash.Hash1); digest != released {
		t.Fatal(digest, err)
	}
}

// thawed returns a copy of the frozen files, private as git cannot keep them.
func thawed(t *testing.T) string {
	dir := t.TempDir()
	testkit.Check(t, os.CopyFS(dir, os.DirFS(frozenV1)))
	testkit.Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chmod(path, 0o700))
	}))
	// The guard knows its mirror by an absolute path.
	binding := filepath.Join(dir, "ledger", "guard", "mirror")
	text, readErr := os.ReadFile(binding)
	here, _ := json.Marshal(filepath.Join(dir, "mirror"))
	testkit.Check(t, errors.Join(readErr, os.WriteFile(binding, bytes.Replace(text, []byte(`"/frozen/mirror"`), here, 1), 0o600)))
	return dir
}

func TestFrozenStoreHasEveryTypeOfVersion1(t *testing.T) {
	types := strings.Fields(`ledger_created ledger_restarted ledger_restored restore_settled erasure hold hold_released retention key_rotated
		run_opened run_sealed message model_call tool_call tool_result source_record unparsed fingerprint_key run_resumed run_restored
		decision ruling ruling_refused approval_expired dispatch doubt call_abandoned breaker model_breaker context intervention poll
		argument vote tally sandbox_run sandbox_denied runner_started runner_stopped cycle_started cycle_finished step_started step_finished
		step_skipped heartbeat command read_error incarnation process intent system_action observation_lost acme.note`)
	l, err := ledger.Open(filepath.Join(thawed(t), "ledger"), ledger.Options{ReadOnly: true})
	testkit.Check(t, err)
	defer l.Close()
	for _, e := range testkit.Collect(t, l.Log(ledger.Read{})) {
		if _, custom := e.Body.(event.Custom); custom == strings.Contains(e.Body.Type(), ".") {
			types = slices.DeleteFunc(types, func(name string) bool { return name == e.Body.Type() })
		}
	}
	if len(types) > 0 {
		t.Errorf("missing or no longer known: %v", types)
	}
}

// answered is what version 1 printed for a command.
type answered struct {
	Command []string
	Exit    int
	Lines   []any
}

func jsonLines[T any](t *testing.T, text []byte) (values []T) {
	t.Helper()
	for lines := json.NewDecoder(bytes.NewReader(text)); lines.More(); {
		var value T
		testkit.Check(t, lines.Decode(&value))
		values = append(values, value)
	}
	return values
}

// runThawed runs a program on the copy in dir.
func runThawed(t *testing.T, dir string, command ...string) answered {
	t.Helper()
	program := exec.Command(command[0], command[1:]...)
	program.Dir, program.Stderr = dir, t.Output()
	program.Env = append(program.Environ(), "DOCKET_DIR=ledger")
	out, err := program.Output()
	if program.ProcessState == nil {
		t.Fatal(err)
	}
	return answered{command, program.ProcessState.ExitCode(), jsonLines[any](t, out)}
}

// departure returns the first place where today's value lacks what the old one had. New members may come, and "*" is any text.
func departure(old, today any) string {
	switch old := old.(type) {
	case map[string]any:
		object, _ := today.(map[string]any)
		for key, value := range old {
			if member, found := object[key]; !found {
				return "." + key + " is missing"
			} else if where := departure(value, member); where != "" {
				return "." + key + where
			}
		}
		return ""
	case []any:
		list, _ := today.([]any)
		if len(list) != len(old) {
			return fmt.Sprintf(" has %d elements, and had %d", len(list), len(old))
		}
		for i := range old {
			if where := departure(old[i], list[i]); where != "" {
				return fmt.Sprintf("[%d]%s", i, where)
			}
		}
		return ""
	}
	if _, isText := today.(string); old == today || old == "*" && isText {
		return ""
	}
	return fmt.Sprintf(" is %.200v, and was %.200v", today, old)
}

func TestFrozenFilesGetTheAnswersOfVersion1(t *testing.T) {
	for _, name := range []string{"verify", "read", "extend", "backup", "mirror"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := thawed(t)
			text, err := os.ReadFile(filepath.Join(dir, "answers", name+".jsonl"))
			testkit.Check(t, err)
			for i, old := range jsonLines[answered](t, text) {
				for _, want := range answersToday(name, i+1, old) {
					today := runThawed(t, dir, want.Command...)
					if where := departure(want.Lines, today.Lines); where != "" || today.Exit != want.Exit {
						t.Fatalf("line %d: %v exits %d, and should %d: output%s", i+1, want.Command, today.Exit, want.Exit, where)
					}
				}
			}
		})
	}
}

func TestFrozenRunsGoOn(t *testing.T) {
	dir, ctx := thawed(t), t.Context()
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		testkit.Check(t, err)
		return content
	}
	succeed := func(command string) {
		if answer := runThawed(t, dir, strings.Fields(command)...); answer.Exit != 0 {
			t.Fatalf("%+v", answer)
		}
	}
	succeed("docket --json approve waiting --key supervisor.key --yes")
	succeed("docket --json approve served --key supervisor.key --yes")

	policy, policyErr := gate.Parse(read("policy.yaml"))
	prover, proverErr := shadow.Parse(read("proving.key"))
	testkit.Check(t, errors.Join(policyErr, proverErr))
	var paid []string
	pay := func(_ context.Context, call engine.Invocation) ([]byte, error) {
		paid = append(paid, string(call.Arguments))
		return []byte("paid"), nil
	}
	config := engine.Config{Policy: policy, Answers: true, Shadow: &engine.Shadow{Prover: prover, Secret: read("shadow.secret")}, Ledger: ledger.Options{Shared: true}}
	config.Tools, config.Voters = []engine.Tool{{Name: "pay", Run: pay}}, map[string]engine.Voter{}
	config.Fallbacks = map[string]engine.Fallback{"pay": func(json.RawMessage) (engine.Step, error) { return engine.Step{}, errors.New("not needed") }}
	for _, name := range []string{"red", "blue", "third"} {
		config.Voters[name] = struct{ engine.Debater }{}
	}
	eng, err := engine.Open(filepath.Join(dir, "ledger"), config)
	testkit.Check(t, err)
	defer eng.Close()

	run, err := eng.Resume(ctx, "waiting")
	testkit.Check(t, err)
	_, firstErr := run.Call(ctx, "pay", `{"cents":500}`, engine.WithKey("first"))
	_, secondErr := run.Call(ctx, "pay", `{"cents":50000}`, engine.WithKey("second"))
	_, hiddenErr := run.Call(ctx, "pay", `{"cents":7}`, engine.Hidden())
	testkit.Check(t, errors.Join(firstErr, secondErr, hiddenErr, run.Complete(ctx)))
	if want := []string{`{"cents":50000}`, `{"cents":7}`}; !slices.Equal(paid, want) {
		t.Errorf("paid %v, want %v", paid, want)
	}

	hello := []event.Draft{{Body: event.Message{Role: event.RoleUser}, Payload: []byte("hello")}}
	opened, openErr := eng.Ledger().Start(ctx, ledger.Opening{Name: "open", Key: "open"})
	greeted, err := eng.Ledger().Append(ctx, opened.Run, ledger.Batch{Key: "greeting", Events: hello})
	if !opened.Repeated || !greeted.Repeated {
		t.Errorf("a key was forgotten: %+v, %+v, %v", opened, greeted, errors.Join(openErr, err))
	}

	finishServed(t, eng, server.TokensIn(filepath.Join(dir, "ledger")), string(read("token")))
	succeed("docket --json export waiting served --from evidence/last.checkpoint -o later.capsule")
	succeed("docket-verify --json --trust evidence/trust --from evidence/last.checkpoint --require-conduct lawful --require-sealed later.capsule")
}

// finishServed is a worker that starts again from its top, with its old token.
func finishServed(t *testing.T, eng *engine.Engine, tokens *server.Tokens, token string) {
	ctx := t.Context()
	s, err := server.Start(server.Config{Tenants: map[string]*engine.Engine{server.DefaultTenant: eng}, Tokens: tokens, Address: "127.0.0.1:0"})
	testkit.Check(t, err)
	defer s.Close()
	worker, err := client.New(client.Config{URL: s.URL(), Token: token})
	testkit.Check(t, err)
	defer worker.Close()
	run, err := worker.Start(ctx, client.Start{Mode: event.Governed, Name: "served", Key: "served", OtherTools: true, OutlivesRejection: true})
	testkit.Check(t, err)
	call, err := worker.Propose(ctx, run.ID, client.Proposal{Key: "pay", Tool: "pay", Arguments: []byte(`{"cents":30000}`), Claim: "again"})
	if err != nil || call.Grant == nil {
		t.Fatalf("the approved call is not granted: %+v, %v", call, err)
	}
	_, reportErr := worker.Report(ctx, run.ID, call.Call, client.Report{Attempt: 1, Outcome: projections.AttemptSucceeded})
	_, sealErr := worker.Seal(ctx, run.ID, event.Completed, "")
	testkit.Check(t, errors.Join(reportErr, sealErr))
}
