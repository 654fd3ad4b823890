package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

type listedRun struct {
	projections.Summary
	CorrectedBy uint64 `json:"corrected_by,omitempty"`
}

func (a *app) runsCommand() *cobra.Command {
	var onlyOpen bool
	command := a.command("runs", "List the runs", 0, 0, func([]string) error {
		const columns = "%7v  %-8v  %-20v  %7v  %6v  %7v  %v\n"
		heading := fmt.Sprintf(columns, "ID", "MODE", "PHASE", "EVENTS", "CALLS", "RESULTS", "NAME")
		return a.reading(func(l *ledger.Ledger) error {
			correctionOf := importer.Corrections(l)
			return a.eachRun(l, nil, func(run uint64) error {
				if onlyOpen {
					if head, err := l.Head(run); err != nil || head.Sealed {
						return err
					}
				}
				s, err := currentState(l, run)
				if err != nil {
					return err
				}
				var row listedRun
				if row.Summary, err = engine.Summarize(l, s); err != nil {
					return err
				}
				if row.CorrectedBy, err = correctionOf(run); err != nil {
					return err
				}
				phase := row.Phase
				if row.CorrectedBy != 0 {
					phase = projections.Phase(fmt.Sprint("corrected by ", row.CorrectedBy))
				}
				if len(row.InDoubt) > 0 && s.Sealed {
					phase += ", in doubt"
				}
				text := heading + fmt.Sprintf(columns, s.ID, s.Mode, phase, s.Events, s.ToolCalls, s.ToolResults, output.Line(s.Name))
				heading = ""
				return a.result(row, text)
			})
		})
	})
	command.Flags().BoolVar(&onlyOpen, "open", false, "list only the runs that are not sealed")
	return command
}

func currentState(l *ledger.Ledger, run uint64) (*projections.Run, error) {
	return projections.Replay(l.Events(run, ledger.Read{SkipPayloads: true}))
}
