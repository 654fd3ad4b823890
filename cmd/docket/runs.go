package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

type runRow struct {
	ID          uint64            `json:"id"`
	Name        string            `json:"name"`
	Mode        event.Mode        `json:"mode"`
	Phase       projections.Phase `json:"phase"`
	Sealed      bool              `json:"sealed"`
	Events      uint64            `json:"events"`
	ToolCalls   uint64            `json:"tool_calls"`
	ToolResults uint64            `json:"tool_results"`
	InDoubt     []uint64          `json:"in_doubt,omitempty"`
}

func (a *app) runsCommand() *cobra.Command {
	return a.command("runs", "List the runs", 0, 0, func([]string) error {
		const columns = "%7v  %-8v  %-20v  %7v  %6v  %7v  %v\n"
		heading := fmt.Sprintf(columns, "ID", "MODE", "PHASE", "EVENTS", "CALLS", "RESULTS", "NAME")
		return a.reading(func(l *ledger.Ledger) error {
			return a.eachRun(l, nil, func(run uint64) error {
				s, err := currentState(l, run)
				if err != nil {
					return err
				}
				row, phase := runRow{s.ID, s.Name, s.Mode, s.Phase, s.Sealed, s.Events, s.ToolCalls, s.ToolResults, nil}, s.Phase
				if s.Governance != nil {
					row.InDoubt = s.Unsettled()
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
}

func currentState(l *ledger.Ledger, run uint64) (*projections.Run, error) {
	return projections.Replay(l.Events(run, ledger.Read{SkipPayloads: true}))
}
