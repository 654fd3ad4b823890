package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

func (a *app) checkpointCommand() *cobra.Command {
	command := a.command("checkpoint", "Print a signed checkpoint that covers the whole log", 0, 0, func([]string) error {
		return a.proving(func(l *ledger.Ledger) error {
			note, err := l.Checkpoint(a.ctx)
			if err != nil {
				return err
			}
			status := l.Status()
			return a.result(map[string]any{"origin": status.Origin, "size": status.Signed, "checkpoint": string(note)}, string(note))
		})
	})
	a.offlineFlag(command)
	return command
}

func (a *app) receiptCommand() *cobra.Command {
	var path string
	var cose bool
	command := a.command("receipt RUN SEQ -o FILE", "Write the proof that one event is in the log", 2, 2, func(args []string) error {
		seq, err := parseSeq(args[1])
		if err != nil {
			return err
		}
		if path == "" {
			return errNoOutput
		}
		open, prove := a.proving, (*ledger.Ledger).Receipt
		if cose {
			open, prove = a.writing, (*ledger.Ledger).COSEReceipt
		}
		if cose && isStdout(path) && isTerminal(os.Stdout) {
			return usage("a COSE receipt is binary, and stdout is a terminal")
		}
		return open(func(l *ledger.Ledger) error {
			run, err := findRun(l, args[0])
			if err != nil {
				return err
			}
			receipt, err := prove(l, a.ctx, run, seq)
			if err != nil {
				return err
			}
			return a.saveWhole(path, receipt, map[string]any{"run": run, "seq": seq}, fmt.Sprintf("the receipt for event %d of run %d", seq, run))
		})
	})
	outputFlag(command, &path)
	a.offlineFlag(command)
	command.Flags().BoolVar(&cose, "cose", false, "write an RFC 9942 COSE receipt, which takes the log key")
	return command
}

var errNoOutput = usage("name the file to write with -o, or - for stdout")

func outputFlag(command *cobra.Command, path *string) {
	command.Flags().StringVarP(path, "output", "o", "", "write to this `FILE`, or - for stdout")
}

func isStdout(path string) bool {
	if path == "-" {
		return true
	}
	target, targetErr := os.Stat(path)
	stdout, stdoutErr := os.Stdout.Stat()
	return targetErr == nil && stdoutErr == nil && os.SameFile(target, stdout)
}

func (a *app) save(path string, write func(io.Writer) error) error {
	return a.saveAs(output.Private, path, write)
}

func (a *app) saveAs(mode os.FileMode, path string, write func(io.Writer) error) error {
	if isStdout(path) {
		return write(a.out)
	}
	return output.WriteFileAs(mode, path, write)
}

// saveWhole saves a proof that is at hand, and says so.
func (a *app) saveWhole(path string, content []byte, fields map[string]any, what string) error {
	err := a.saveAs(output.Public, path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if err != nil {
		return err
	}
	return a.saved(path, fields, what)
}

// saved says what was written, unless it went to stdout itself.
func (a *app) saved(path string, fields map[string]any, what string) error {
	if isStdout(path) {
		return nil
	}
	fields["file"] = path
	return a.result(fields, fmt.Sprintf("Wrote %s to %s\n", what, output.Line(path)))
}
