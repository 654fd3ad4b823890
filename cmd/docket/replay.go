package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

func (a *app) replayCommand() *cobra.Command {
	var at uint64
	var command *cobra.Command
	command = a.command("replay [RUN...]", "Rebuild the state of runs from the log", 0, -1, func(refs []string) error {
		return a.reading(func(l *ledger.Ledger) error {
			return a.eachRun(l, refs, func(run uint64) error {
				events := l.Events(run, ledger.Read{SkipPayloads: true})
				if command.Flag("at").Changed {
					events = projections.Until(at, events)
				}
				state, err := projections.Replay(events)
				if err != nil {
					return err
				}
				// Of all runs, the shorter ones are shown as they ended.
				if len(refs) > 0 && at >= state.Events {
					return fmt.Errorf("run %d has no event %d: its last is %d", run, at, state.Events-1)
				}
				return a.result(state, timeline.State(state))
			})
		})
	})
	command.Flags().Uint64Var(&at, "at", 0, "stop after the event with this number `SEQ`")
	return command
}
