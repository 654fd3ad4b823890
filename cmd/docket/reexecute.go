package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/engine/sandbox"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

func (a *app) reexecute(refs, moduleFiles []string) error {
	// No cache of machine code is used: the folder may be someone else's.
	box, err := sandbox.New(a.ctx, sandbox.Config{Modules: sandbox.ModulesIn(a.dir)})
	if err != nil {
		return err
	}
	defer box.Close()
	for _, file := range moduleFiles {
		wasm, err := sandbox.ReadModule(file)
		if err != nil {
			return err
		}
		if _, err := box.Load(a.ctx, wasm); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	counts := verdicts{}
	err = a.reading(func(l *ledger.Ledger) error {
		return a.eachRun(l, refs, func(run uint64) error {
			for check, err := range box.Reexecute(a.ctx, l.Events(run, ledger.Read{})) {
				if err != nil {
					return err
				}
				counts[check.Verdict]++
				if err := cmp.Or(a.result(check, reexecutionLine(check)), a.out.Flush()); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	if !a.json {
		fmt.Fprintln(a.out, counts)
	}
	return counts.failure()
}

func reexecutionLine(check sandbox.Reexecution) string {
	line := fmt.Sprintf("run %-6d call %-5d %-20s  %-13s  %s", check.Run, check.Call, cmp.Or(check.Tool, "-"), check.Outcome, check.Verdict)
	if check.Reason != "" {
		line += ": " + check.Reason
	}
	return output.Line(line) + "\n"
}

// verdicts counts re-executions.
type verdicts map[sandbox.Verdict]int

func (v verdicts) String() string {
	var parts []string
	for _, verdict := range []sandbox.Verdict{sandbox.Same, sandbox.SameUntilStopped, sandbox.Differs, sandbox.NotExecuted} {
		if v[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", output.Number(v[verdict]), verdict))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no sandboxed execution is recorded")
}

func (v verdicts) failure() error {
	switch {
	case v[sandbox.Differs] > 0:
		return fmt.Errorf("the record does not match %s", output.Count(v[sandbox.Differs], "execution"))
	case v[sandbox.NotExecuted] > 0:
		return hinted{fmt.Errorf("%s could not be run again", output.Count(v[sandbox.NotExecuted], "execution")), "if a module is missing, name its file with --module"}
	}
	return nil
}
