// Command refunds runs it all: a model plans a refund, a quorum of models fails to accept it, a person
// approves it, a sandboxed tool pays it, the answer is reviewed, and the run's capsule is verified.
//
//	go run ./examples/refunds [-out FOLDER]
//
// Its models are scripted, and it plays the person too. It needs Go, to build the tool.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/review"
	"github.com/docket-ledger/docket/engine/sandbox"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/server"
	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/verify"
)

const policyText = `rules:
  - {name: refunds, when: tool == "refund" && args.amount > 0 && args.amount <= 1000, then: allow, review: panel}
  - {name: answers, when: tool == "answer", then: allow, review: panel}
reviews:
  panel: {voters: [primary, secondary, auditor]}
tools:
  refund: {risk: write, capabilities: [write:payments]}
approvers:
  - name: supervisor
    key: `

func main() {
	dir := flag.String("out", "refunds-example", "a new folder for the ledger, the payment and the capsule")
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background(), os.Stdout, *dir); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	fmt.Fprintln(out, "The models in this example are scripted, and it signs for the supervisor itself.")
	key, err := signer.Generate(signer.Ed25519)
	if err != nil {
		return err
	}
	supervisor, err := ssh.NewSignerFromSigner(key)
	if err != nil {
		return err
	}
	policy, err := gate.Parse(append([]byte(policyText), ssh.MarshalAuthorizedKey(supervisor.PublicKey())...))
	if err != nil {
		return err
	}
	box, err := sandbox.New(ctx, sandbox.Config{Modules: sandbox.ModulesIn(filepath.Join(dir, "ledger"))})
	if err != nil {
		return err
	}
	defer box.Close()
	refund, err := refundTool(ctx, box, dir)
	if err != nil {
		return err
	}
	config := engine.Config{Policy: policy, Tools: []engine.Tool{refund}, Answers: true, Models: []string{"planner"}, Voters: map[string]engine.Voter{}}
	for name, script := range voterScripts {
		config.Voters[name], config.Models = review.Voter{Model: scripted(name, votes(script))}, append(config.Models, name)
	}
	eng, err := engine.Open(filepath.Join(dir, "ledger"), config)
	if err != nil {
		return err
	}
	defer eng.Close()
	// From here on docket commands work beside this program.
	shared, err := server.Share(eng)
	if err != nil {
		return err
	}
	defer shared.Close()
	id, err := work(ctx, out, eng, supervisor)
	if err != nil {
		return err
	}
	return prove(ctx, out, eng.Ledger(), id, policy, dir)
}

func refundTool(ctx context.Context, box *sandbox.Sandbox, dir string) (engine.Tool, error) {
	module, payments := filepath.Join(dir, "refund.wasm"), filepath.Join(dir, "payments")
	build := exec.CommandContext(ctx, "go", "build", "-o", module, "github.com/docket-ledger/docket/examples/refunds/tool")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if said, err := build.CombinedOutput(); err != nil {
		return engine.Tool{}, fmt.Errorf("building the tool, from within Docket's source: %w: %s", err, said)
	}
	wasm, err := sandbox.ReadModule(module)
	if err := errors.Join(err, os.Mkdir(payments, 0o700)); err != nil {
		return engine.Tool{}, err
	}
	tool, err := box.Tool(ctx, "refund", wasm, sandbox.Manifest{Folders: map[string]sandbox.Folder{"payments": {Path: payments, Writable: true}}})
	tool.Idempotent = true
	return tool, err
}

func work(ctx context.Context, out io.Writer, eng *engine.Engine, supervisor ssh.Signer) (uint64, error) {
	planner := model.Planner{
		Model: scripted("planner", plans), Prompt: "Order A-7 arrived broken. Refund its 480.",
		Tools: []model.Tool{{Name: "refund", Description: "Pays an amount back for an order."}},
	}
	task, err := eng.Start(ctx, "refund-A-7")
	if err != nil {
		return 0, err
	}
	for {
		if err = task.Drive(ctx, planner, engine.Answered); !errors.Is(err, engine.ErrAwaitingApproval) {
			break
		}
		if err := approve(ctx, out, eng.Ledger(), task.ID(), supervisor); err != nil {
			return 0, err
		}
	}
	if err != nil {
		return 0, err
	}
	answer, err := engine.ReadAnswer(ctx, eng.Ledger(), task.ID())
	if err != nil {
		return 0, err
	}
	fmt.Fprintf(out, "Answer: %s\n  verified %v, with a confidence of %v\n", answer.Text, answer.Verified, answer.Confidence)
	return task.ID(), nil
}

// approve does what a person does with "docket pending" and "docket approve".
func approve(ctx context.Context, out io.Writer, l *ledger.Ledger, run uint64, supervisor ssh.Signer) error {
	requests, err := engine.Requests(l, run)
	if err != nil {
		return err
	}
	request := requests[0]
	fmt.Fprintf(out, "Plan: %s %s\n", request.Tool, request.Arguments)
	for _, vote := range request.Review.Votes {
		fmt.Fprintf(out, "  %-9s  yes: %-5v  %s\n", vote.Voter, vote.Yes, vote.Reason)
	}
	fmt.Fprintf(out, "Escalated with %d for and %d against. The supervisor approves.\n", request.Review.Tally.Yes, request.Review.Tally.Against)
	ruling, err := request.Sign(event.Approve, supervisor, time.Now().Add(time.Hour))
	if err == nil {
		_, err = engine.Submit(ctx, l, run, ruling, "I have seen the photos.")
	}
	return err
}

// prove does what "docket export" and "docket-verify" do.
func prove(ctx context.Context, out io.Writer, l *ledger.Ledger, run uint64, policy *gate.Policy, dir string) error {
	var capsule bytes.Buffer
	if _, err := l.Export(ctx, &capsule, ledger.Selection{Runs: []uint64{run}}); err != nil {
		return err
	}
	trustText, err := l.TrustFile()
	if err != nil {
		return err
	}
	trustText += fmt.Sprintf("policy %s\n", policy.Digest())
	capsulePath, trustPath := filepath.Join(dir, "refund.capsule"), filepath.Join(dir, "trust.txt")
	trust, err := verify.ParseTrust(strings.NewReader(trustText))
	if err := errors.Join(err, os.WriteFile(capsulePath, capsule.Bytes(), 0o600), os.WriteFile(trustPath, []byte(trustText), 0o600)); err != nil {
		return err
	}
	result, err := verify.Evidence(&capsule, trust, verify.Options{Judge: gate.NewJudge()})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Capsule: verified, and the run is %s. See for yourself:\n  docket-verify --trust %s %s\n  docket show --dir %s %d\n",
		result.Conduct, trustPath, capsulePath, filepath.Join(dir, "ledger"), run)
	return nil
}
