package cmd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/server"
)

// payerVariable names a folder, and makes the test binary an agent that works in it.
const payerVariable = "DOCKET_TEST_PAYER"

func openPayer(dir string, pay func(context.Context, engine.Invocation) ([]byte, error)) (*engine.Engine, error) {
	key, err := os.ReadFile(filepath.Join(dir, "ada.pub"))
	if err != nil {
		return nil, err
	}
	policy, err := gate.Parse(append([]byte("default: allow\napprovers:\n- name: ada\n  key: "), key...))
	if err != nil {
		return nil, err
	}
	tools := []engine.Tool{{Name: "pay", Run: pay, Timeout: time.Hour}}
	return engine.Open(filepath.Join(dir, "ledger"), engine.Config{Policy: policy, Tools: tools, Ledger: ledger.Options{Shared: true}})
}

// payForever has a write under way until its process is killed or its parent is gone.
func payForever(dir string) error {
	eng, err := openPayer(dir, func(context.Context, engine.Invocation) ([]byte, error) {
		fmt.Println("paying")
		return io.ReadAll(os.Stdin)
	})
	if err != nil {
		return err
	}
	run, err := eng.Start(context.Background(), "job")
	if err != nil {
		return err
	}
	_, err = run.Call(context.Background(), "pay", `{"sum":40}`)
	return err
}

func startPayer(t *testing.T, dir string) (kill func()) {
	payer := exec.CommandContext(t.Context(), os.Args[0])
	payer.Env = append(os.Environ(), payerVariable+"="+dir)
	_, err := payer.StdinPipe()
	testkit.Check(t, err)
	out, err := payer.StdoutPipe()
	testkit.Check(t, err)
	testkit.Check(t, payer.Start())
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "paying\n" {
		t.Fatal(line, err)
	}
	return func() {
		testkit.Check(t, payer.Process.Kill())
		_ = payer.Wait() // it says that the process was killed
	}
}

func docketIn(t *testing.T, dir, arguments string) string {
	t.Helper()
	program := exec.Command("docket", append(strings.Fields(arguments), "--dir", "ledger")...)
	program.Dir, program.Stderr = dir, t.Output()
	out, err := program.Output()
	if err != nil {
		t.Fatalf("docket %s: %v", arguments, err)
	}
	return string(out)
}

// wantDoubt looks at each view of a ledger, for the text that shows a write in doubt there.
func wantDoubt(t *testing.T, want bool, view func(string) string, signs [][2]string) {
	t.Helper()
	for _, sign := range signs {
		if got := view(sign[0]); strings.Contains(got, sign[1]) != want {
			t.Errorf("%s should show %q: %t, and shows\n%s", sign[0], sign[1], want, got)
		}
	}
}

// finishPayer reconciles the write, and is the agent's next process.
func finishPayer(t *testing.T, dir string) {
	docketIn(t, dir, "reconcile job --key ada --happened --yes")
	eng, err := openPayer(dir, func(context.Context, engine.Invocation) ([]byte, error) {
		t.Error("the payment was made again")
		return nil, nil
	})
	testkit.Check(t, err)
	defer eng.Close()
	run, err := eng.Resume(t.Context(), "job")
	testkit.Check(t, err)
	_, err = run.Call(t.Context(), "pay", `{"sum":40}`)
	testkit.Check(t, err)
	testkit.Check(t, run.Complete(t.Context()))
}

func TestCommandsShowAWriteInDoubtOnceItsProcessIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	docket := func(arguments string) string { return docketIn(t, dir, arguments) }
	signs := [][2]string{
		{"runs", "in_doubt"}, {"runs --open --json", `"in_doubt":[2]`}, {"pending", "call 2 is in doubt"},
		{"audit", "is in doubt"}, {"audit --html -", "is in doubt"},
	}
	docket("keygen ada")
	kill := startPayer(t, dir)
	wantDoubt(t, false, docket, signs)
	kill()
	wantDoubt(t, true, docket, signs)
	finishPayer(t, dir)
	wantDoubt(t, false, docket, signs)
	if open := docket("runs --open --json"); open != "" {
		t.Errorf("open are %s", open)
	}
}

func TestAServerShowsAWriteInDoubtOnceItsProcessIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	docketIn(t, dir, "keygen ada")
	eng, err := engine.Open(filepath.Join(dir, "ledger"), engine.Config{Ledger: ledger.Options{Shared: true}})
	testkit.Check(t, err)
	defer eng.Close()
	tokens := server.TokensIn(eng.Dir())
	token, _, err := tokens.Create(server.Read, server.DefaultTenant, "")
	testkit.Check(t, err)
	s, err := server.Start(server.Config{Tenants: map[string]*engine.Engine{server.DefaultTenant: eng}, Tokens: tokens, Address: "127.0.0.1:0"})
	testkit.Check(t, err)
	defer s.Close()
	jar, err := cookiejar.New(nil)
	testkit.Check(t, err)
	browser := &http.Client{Jar: jar}
	signedIn, err := browser.PostForm(s.URL()+"/console/sign-in", url.Values{"token": {token}})
	testkit.Check(t, err)
	testkit.Check(t, signedIn.Body.Close())
	get := func(path string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL()+path, nil)
		testkit.Check(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := browser.Do(request)
		testkit.Check(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s, %v", path, response.Status, err)
		}
		return string(body)
	}
	signs := [][2]string{
		{"/v1/runs", `"in_doubt"`}, {"/v1/runs/1/findings", "is in doubt"},
		{"/console/", "in doubt"}, {"/console/runs/1/findings", "may or may not have had its effect"},
		{"/console/pending", "docket reconcile"}, {"/v1/pending", `"in_doubt"`},
	}
	kill := startPayer(t, dir)
	wantDoubt(t, false, get, signs)
	kill()
	size := eng.Ledger().Status().Size
	wantDoubt(t, true, get, signs)
	if docketIn(t, dir, "pending"); eng.Ledger().Status().Size != size {
		t.Error("a reader added to the log")
	}
	token, _, err = tokens.Create(server.Admin, server.DefaultTenant, "")
	testkit.Check(t, err)
	if requests := get("/v1/pending"); strings.Contains(requests, "unrecorded") {
		t.Errorf("an administrator cannot answer %s", requests)
	}
	wantDoubt(t, true, get, signs)
	finishPayer(t, dir)
	wantDoubt(t, false, get, signs)
}
