package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/cmdline"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report/files"
	"github.com/docket-ledger/docket/projections/findings"
	"github.com/docket-ledger/docket/verify"
)

const auditHelp = `Say what went wrong in runs: their anomalies, and actions that no intent explains.

  docket audit [RUN...]              the named runs of the ledger, or all of them
  docket audit FILE|FOLDER...        anything that docket import reads; needs no ledger, and records nothing
  docket audit --trust FILE CAPSULE  the runs of a capsule, if it is authentic

A name that is both a run and a file is the run; write ./NAME for the file.
Findings leave the exit code 0, unless --fail-on is given. A capsule that is not verified gives 1.
If it is unlawful, or fails only a demand, it is still audited in full.`

// auditing is one invocation of docket audit.
type auditing struct {
	*app
	limits        findings.Thresholds
	reports       files.Reports
	failOn, trust string
	matches       bool
	demands       cmdline.Demands

	// failure is the verdict on evidence that is authentic and not verified.
	failure error
	summary audit.Summary
}

func (a *app) auditCommand() *cobra.Command {
	c := &auditing{app: a, limits: findings.Defaults()}
	var command *cobra.Command
	command = a.command("audit [RUN... | FILE...]", "Say what went wrong in runs, transcripts or a capsule", 0, -1, func(args []string) error {
		if err := cmdline.RefuseEmpty(command.Flags(), "dir"); err != nil {
			return usageError{err}
		}
		return c.run(args)
	})
	command.Long = auditHelp
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.failOn, "fail-on", "", "exit with 1 on a finding, or a rule not evaluated, of this `SEVERITY` or worse: info, warning or error")
	flags.StringVar(&c.reports.HTML, "html", "", "write the report to this `FILE`, as one page")
	flags.StringVar(&c.reports.CSV, "csv", "", "write the report to this `FILE`, for a spreadsheet")
	flags.BoolVar(&c.matches, "matches", false, "also list each action that an intent explains")
	flags.StringVar(&c.trust, "trust", "", "verify the capsule against this trust `FILE`")
	c.demands.AddTo(flags)
	flags.DurationVar(&c.limits.LongRunning, "long-running", c.limits.LongRunning, "the longest `TIME` that a step, cycle or call may last")
	flags.Uint64Var(&c.limits.LoopFailures, "loop-failures", c.limits.LoopFailures, "the `NUMBER` of failures in a row that make a loop")
	flags.DurationVar(&c.limits.LowOutputAge, "low-output-age", c.limits.LowOutputAge, "the `TIME` from which a step's output can be low")
	flags.Uint64Var(&c.limits.LowOutputBeats, "low-output-beats", c.limits.LowOutputBeats, "the `NUMBER` of quiet heartbeats in a row that make it so")
	flags.Uint64Var(&c.limits.LowOutputBytes, "low-output-bytes", c.limits.LowOutputBytes, "the most `BYTES` that a quiet heartbeat adds")
	flags.DurationVar(&c.limits.IntentWindow, "intent-window", c.limits.IntentWindow, "the `TIME` for which an intent holds")
	a.offlineFlag(command)
	return command
}

func (c *auditing) run(args []string) error {
	if c.failOn != "" && findings.Severity(c.failOn).Rank() == 0 {
		return usage("--fail-on takes info, warning or error, not %q", c.failOn)
	}
	if c.trust == "" && c.demands.Given() {
		return usage("demands on a capsule, such as --require-conduct, go with --trust")
	}
	inputs := slices.Concat(args, c.demands.Files(), []string{c.trust})
	if err := errors.Join(c.limits.Check(), c.reports.Check(inputs...)); err != nil {
		return usageError{err}
	}
	err := c.read(args)
	// What could be read is still summed up, after the errors of the rest.
	if err != nil && (!errors.Is(err, errReported) || c.summary.Runs == 0) {
		return err
	}
	if !c.json && !c.reportsToStdout() {
		fmt.Fprintln(c.out, c.summary)
	}
	if err != nil {
		return err
	}
	return c.verdict()
}

func (c *auditing) reportsToStdout() bool { return isStdout(c.reports.HTML) || isStdout(c.reports.CSV) }

func (c *auditing) list(run audit.Run) error {
	if c.summary.Add(run); c.reportsToStdout() {
		return nil
	} else if run.CorrectedBy != 0 {
		warnLeftOut(run.ID, run.CorrectedBy)
		return nil
	}
	rows := slices.Concat(run.FindingRows(), run.GapRows())
	if c.matches {
		rows = append(rows, run.MatchRows()...)
	}
	if !c.json {
		_, err := c.out.WriteString(audit.Text(rows))
		return err
	}
	for _, row := range rows {
		if err := output.JSONLine(c.out, row); err != nil {
			return err
		}
	}
	return nil
}

// present saves the reports, even of a failed verdict, and lists what is authentic.
func (c *auditing) present(result *verify.Result, verdict error, describe func(*audit.Audit)) error {
	audited, err := audit.New(result, verdict, c.limits)
	if err != nil {
		return err
	}
	describe(audited)
	unsaved := c.reports.Save(audited, c.save)
	if unsaved != nil || verdict != nil && !audited.Report.Authentic {
		return errors.Join(verdict, unsaved)
	}
	switch outcome := audited.Report; {
	case c.json || c.reportsToStdout():
		if verdict != nil || len(outcome.Warnings) > 0 {
			fmt.Fprint(os.Stderr, outcome.Headline())
		}
	case audited.Basis == audit.TrustFile:
		fmt.Fprintln(c.out, outcome.Text())
	case verdict != nil || len(outcome.Warnings) > 0:
		fmt.Fprintln(c.out, outcome.Headline())
	}
	c.failure = verdict
	for _, run := range audited.Runs {
		if err := c.list(run); err != nil {
			return err
		}
	}
	return nil
}

// verdict fails on a rule that was not evaluated too, or an erasure would make a run pass.
func (c *auditing) verdict() error {
	least := findings.Severity(c.failOn).Rank()
	switch {
	case c.failure != nil:
		return c.failure
	case least == 0:
	case c.summary.Worst >= least:
		return exitStatus(1)
	case c.summary.WorstGap >= least:
		fmt.Fprintf(os.Stderr, "docket: a rule of severity %s or worse was not evaluated\n", c.failOn)
		return exitStatus(1)
	}
	return nil
}
