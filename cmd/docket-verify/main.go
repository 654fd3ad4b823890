// Command docket-verify checks Docket evidence offline, against a trust file.
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/cmdline"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report"
	"github.com/docket-ledger/docket/internal/report/files"
	"github.com/docket-ledger/docket/projections/findings"
	"github.com/docket-ledger/docket/verify"
)

const help = `Check a capsule, a receipt or a checkpoint. Nothing but the two files is needed,
and nothing is trusted but what the trust file pins. EVIDENCE may be - for stdin.

Exit codes:
  0  verified    everything claimed was proved
  1  tampered    a hash, proof or signature does not match, or the log's structure is broken
  2  unreadable  not evidence, cut short, past a limit, of a newer version, or wrong usage
  3  untrusted   no trust file, another or a revoked key, too few witnesses, or a policy, TPM or timestamp that is not pinned
  4  incomplete  an event, a run, or something that was required is missing
  5  unlawful    the record is true, and shows that a run or the ledger broke its rules

If the trust file pins a policy, every run must be lawful, unless --require-conduct asks for less.

To make lines for a trust file, see --help after: pin, tpm-challenge, tpm-confirm.
For a shell's completion script: docket-verify completion bash|zsh|fish|powershell.`

type flags struct {
	trust, entry string
	demands      cmdline.Demands
	reports      files.Reports
	json         bool
	// digest, if set, is given the evidence as it is read.
	digest hash.Hash
}

func main() { os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if asksForCompletions(args) {
		return complete(args, stdout, stderr)
	}
	if tool := toolNamed(args); tool != nil {
		return runTool(tool, args[1:], stdin, stdout, stderr)
	}
	var f flags
	var outcome *report.Report
	var unsaved error
	command := f.command(func(evidence string) { outcome, unsaved = f.check(evidence, stdin) })
	command.SetOut(stdout)
	if err := execute(command, args); err != nil {
		fmt.Fprintf(stderr, "docket-verify: %s\nhint: see docket-verify --help\n", output.Line(err.Error()))
		if outcome = report.New(nil, err); !f.json && !slices.Contains(args, "--json") {
			return outcome.ExitCode()
		}
		f.json = true
	}
	if outcome == nil {
		return 0
	}
	var err error
	if f.json {
		err = output.JSONLine(stdout, outcome)
	} else {
		_, err = io.WriteString(stdout, outcome.Text())
	}
	if err != nil {
		fmt.Fprintf(stderr, "docket-verify: writing the verdict: %v\n", err)
		return report.New(nil, err).ExitCode()
	}
	if unsaved != nil {
		fmt.Fprintf(stderr, "docket-verify: %s\n", output.Line(unsaved.Error()))
		return cmp.Or(outcome.ExitCode(), report.New(nil, unsaved).ExitCode())
	}
	return outcome.ExitCode()
}

// check verifies the evidence, and writes the reports that were asked for, whatever the verdict.
func (f *flags) check(path string, stdin io.Reader) (_ *report.Report, unsaved error) {
	if !f.reports.Wanted() {
		return report.New(f.verify(path, stdin)), nil
	}
	f.digest = sha256.New()
	result, err := f.verify(path, stdin)
	audited, auditErr := audit.New(result, err, findings.Defaults())
	if auditErr != nil {
		return report.New(result, err), auditErr
	}
	audited.OfEvidence(path, f.digest)
	return audited.Report, f.reports.Save(audited, output.WriteFile)
}

func (f *flags) command(check func(evidence string)) *cobra.Command {
	command := &cobra.Command{
		Use: "docket-verify --trust FILE EVIDENCE", Long: help, Version: output.Version(),
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("expected one file of evidence")
			}
			// An empty --trust is no trust file, which has a verdict of its own.
			if err := cmdline.RefuseEmpty(command.Flags(), "trust"); err != nil {
				return err
			}
			if f.reports.HTML == "-" || f.reports.CSV == "-" {
				return errors.New("a report needs a file, since the verdict goes to stdout")
			}
			if err := f.reports.Check(append(f.demands.Files(), args[0], f.trust, f.entry)...); err != nil {
				return err
			}
			check(args[0])
			return nil
		},
	}
	set := command.Flags()
	set.StringVar(&f.trust, "trust", "", "the trust `FILE`, from a source that you rely on")
	f.demands.AddTo(set)
	set.StringVar(&f.entry, "entry", "", "the `FILE` with the entry that another log's tlog-proof proves")
	set.StringVar(&f.reports.HTML, "html", "", "write the report to this `FILE`, as one page")
	set.StringVar(&f.reports.CSV, "csv", "", "write the report to this `FILE`, for a spreadsheet")
	set.BoolVar(&f.json, "json", false, "print one JSON object")
	return command
}

func (f *flags) verify(path string, evidence io.Reader) (*verify.Result, error) {
	options, err := f.demands.Options()
	if err != nil {
		return nil, err
	}
	if options.Entry, err = cmdline.ReadOptional(f.entry); err != nil {
		return nil, err
	}
	if f.reports.Wanted() {
		options.Keep = audit.KeepAll
	}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		evidence = file
	}
	if f.digest != nil {
		evidence = io.TeeReader(evidence, f.digest)
	}
	// With no usable trust the evidence is still read, because unreadable comes before untrusted.
	trust, trustErr := f.readTrust()
	result, err := verify.Evidence(evidence, trust, options)
	if trustErr != nil && verify.VerdictOf(err) != verify.Unreadable {
		return nil, trustErr
	}
	return result, err
}

func (f *flags) readTrust() (*verify.Trust, error) {
	if f.trust == "" {
		return nil, &verify.Failure{Verdict: verify.Untrusted, Reason: "no trust file was given, so no key is trusted; name one with --trust"}
	}
	file, err := os.Open(f.trust)
	if err != nil {
		return nil, &verify.Failure{Verdict: verify.Untrusted, Reason: "the trust file: " + err.Error()}
	}
	defer file.Close()
	return verify.ParseTrust(file)
}
