package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/agent"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/signer"
)

const maxPromptSize = 4 << 20

type runFlags struct{ config, name, resume, continues, requester, receipt string }

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	command := a.command("run --config FILE PROMPT", "Run a model as an agent, with sandboxed tools under a policy", 0, 1, func(args []string) error {
		switch {
		case f.config == "":
			return usage("expected: docket run --config FILE PROMPT")
		case f.resume != "" && (len(args) > 0 || f.name+f.continues+f.requester != ""):
			return usage("--resume goes on with a run as it was started, so it takes no prompt, --name, --continue or --requested-by")
		case f.resume != "":
			return a.runAgent(f, "")
		}
		prompt, err := readPrompt(args)
		if err != nil {
			return err
		}
		return a.runAgent(f, prompt)
	})
	flags := command.Flags()
	flags.StringVar(&f.config, "config", "", "the agent's `FILE`: its policy, models, voters and tools")
	flags.StringVar(&f.name, "name", "", "the run's `NAME`")
	flags.StringVar(&f.resume, "resume", "", "go on with a `RUN` that waited or was interrupted")
	flags.StringVar(&f.continues, "continue", "", "begin with the conversation of a `RUN` that has ended")
	flags.StringVar(&f.requester, "requested-by", "", "the approver's `NAME` or public key on whose behalf it acts, who then cannot approve")
	flags.StringVar(&f.receipt, "receipt", "", "write the answer's receipt to `FILE`")
	return command
}

func readPrompt(args []string) (string, error) {
	prompt := strings.Join(args, "")
	if prompt == "-" {
		text, err := io.ReadAll(io.LimitReader(os.Stdin, maxPromptSize+1))
		if err != nil {
			return "", err
		}
		prompt = strings.TrimPrefix(string(text), "\ufeff")
	}
	if strings.TrimSpace(prompt) == "" || len(prompt) > maxPromptSize || !utf8.ValidString(prompt) {
		return "", usage("expected a prompt in UTF-8 of up to 4 MiB, or - to read one from standard input")
	}
	return prompt, nil
}

func (a *app) runAgent(f runFlags, prompt string) error {
	config, err := agent.Load(f.config)
	if err != nil {
		return err
	}
	for _, warning := range config.Policy.Warnings() {
		warn("the policy: %s", warning)
	}
	// Looked at first, because an engine would create a ledger that is missing.
	var earlier *projections.Run
	err = a.reading(func(l *ledger.Ledger) error {
		earlier, err = earlierRun(l, f)
		return err
	})
	if err != nil {
		return err
	}
	if f.resume != "" && earlier.Phase == projections.Phase(event.Completed) {
		return a.proving(func(l *ledger.Ledger) error { return a.showAnswer(l, earlier, f) })
	}
	assembled, err := config.Assemble(a.ctx, a.dir)
	if err != nil {
		return err
	}
	defer assembled.Close()
	eng, err := a.openEngine(assembled.Engine)
	if err != nil {
		return err
	}
	assembled.Planner.Prompt = prompt
	return cmp.Or(a.drive(eng, assembled.Planner, earlier, f), eng.Close())
}

// earlierRun returns the run to resume or to continue, if there is one.
func earlierRun(l *ledger.Ledger, f runFlags) (*projections.Run, error) {
	ref := cmp.Or(f.resume, f.continues)
	if ref == "" {
		return nil, nil
	}
	run, err := findTarget(l, ref)
	if err != nil {
		return nil, err
	}
	state, err := currentState(l, run)
	if err != nil {
		return nil, err
	}
	if state.Governance == nil || !state.Governance.Charter.Answers {
		return nil, fmt.Errorf("run %d is not one of an agent that answers", run)
	}
	// Every erasure in a governed run takes its fingerprint key along.
	switch key, err := l.Event(run, 1); {
	case err != nil:
		return nil, err
	case key.Payload.State == event.Erased:
		return nil, fmt.Errorf("some of run %d was erased, so it can be neither resumed nor continued", run)
	case f.continues != "" && !state.Sealed:
		return nil, hinted{fmt.Errorf("run %d has not ended", run), "--resume goes on with it"}
	case f.resume != "" && state.Sealed && state.Seal.End != event.Completed:
		return nil, &engine.EndedError{Run: run, RunSealed: *state.Seal}
	}
	return state, nil
}

// openEngine asks for a passphrase only if a key has one. A new gate key then gets the same.
func (a *app) openEngine(config engine.Config) (*engine.Engine, error) {
	config.Ledger.Shared, config.Ledger.Origin = true, a.origin
	eng, err := engine.Open(a.dir, config)
	if errors.Is(err, signer.ErrPassphrase) {
		config.Ledger.Passphrase = sync.OnceValues(a.passphrase("Passphrase of the ledger's keys: "))
		return engine.Open(a.dir, config)
	}
	return eng, err
}

func (a *app) takeRun(eng *engine.Engine, earlier *projections.Run, f runFlags) (*engine.Run, error) {
	if f.resume != "" {
		return eng.Resume(a.ctx, earlier.Name)
	}
	var options []engine.StartOption
	if earlier != nil {
		options = append(options, engine.Continuing(earlier.ID))
	}
	if f.requester != "" {
		options = append(options, engine.RequestedBy(f.requester))
	}
	return eng.Start(a.ctx, cmp.Or(f.name, "run-"+strings.ToLower(rand.Text()[:8])), options...)
}

func (a *app) drive(eng *engine.Engine, planner engine.Planner, earlier *projections.Run, f runFlags) error {
	run, err := a.takeRun(eng, earlier, f)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, timeline.Title(run.State()))
	err = run.Drive(a.ctx, planner, engine.Answered)
	state := run.State()
	if err == nil {
		return a.showAnswer(eng.Ledger(), state, f)
	}
	hint := fmt.Sprintf("go on with: docket run --config %s --resume %d", f.config, state.ID)
	switch {
	case state.Sealed:
		hint = fmt.Sprintf("docket show %d tells what happened", state.ID)
	case errors.Is(err, engine.ErrAwaitingApproval) || errors.Is(err, engine.ErrInDoubt):
		hint = "docket pending shows what waits; once a person has ruled, " + hint
	}
	return cmp.Or(a.result(runOutcome{Run: state.ID, Name: state.Name, Phase: state.Phase}, ""), error(hinted{err, hint}))
}

type runOutcome struct {
	Run    uint64            `json:"run"`
	Name   string            `json:"name"`
	Phase  projections.Phase `json:"phase"`
	Answer *engine.Answer    `json:"answer,omitempty"`
}

func (a *app) showAnswer(l *ledger.Ledger, state *projections.Run, f runFlags) error {
	answer, err := engine.ReadAnswer(a.ctx, l, state.ID)
	if err == nil && f.receipt != "" {
		err = output.SaveFile(f.receipt, []byte(answer.Receipt))
	}
	if err != nil {
		return hinted{err, fmt.Sprintf("the run is complete; --resume %d reads its answer again", state.ID)}
	}
	// The verdict comes first and on its own stream, so that no answer can pass for it.
	fmt.Fprintf(os.Stderr, "The answer is event %d of run %d. %s\n", answer.Seq, answer.Run, standing(answer))
	var text strings.Builder
	for line := range strings.Lines(answer.Text) {
		cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		for i, cell := range cells {
			cells[i] = output.Line(cell)
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	return a.result(runOutcome{state.ID, state.Name, state.Phase, answer}, text.String())
}

func standing(answer *engine.Answer) string {
	if answer.Review == nil {
		return "It was not reviewed."
	}
	verdict := "Not verified"
	if answer.Verified {
		verdict = "Verified"
	}
	return fmt.Sprintf("%s by the review %s: %s.", verdict, answer.Review.Name, timeline.Tally(answer.Review.Tally))
}
