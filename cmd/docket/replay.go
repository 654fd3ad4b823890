package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

func (a *app) replayCommand() *cobra.Command {
	var at uint64
	var policyFile string
	var reexecute bool
	var modules []string
	var command *cobra.Command
	command = a.command("replay [RUN...]", "Rebuild the state of runs from the log", 0, -1, func(refs []string) error {
		switch {
		case reexecute && (command.Flag("policy").Changed || command.Flag("at").Changed):
			return usage("--reexecute goes with neither --policy nor --at")
		case reexecute:
			return a.reexecute(refs, modules)
		case len(modules) > 0:
			return usage("--module needs --reexecute")
		}
		var policy *gate.Policy
		if command.Flag("policy").Changed {
			var err error
			if policy, err = gate.Load(policyFile); err != nil {
				return err
			}
		}
		whatIf := tally{}
		err := a.reading(func(l *ledger.Ledger) error {
			return a.eachRunOnce(l, refs, func(run uint64) error {
				events := l.Events(run, ledger.Read{SkipPayloads: policy == nil})
				if command.Flag("at").Changed {
					events = projections.Until(at, events)
				}
				if policy != nil {
					return a.reconsider(policy, events, whatIf)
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
		if policy != nil && err == nil && !a.json {
			fmt.Fprintln(a.out, whatIf)
		}
		return err
	})
	command.Flags().StringVar(&policyFile, "policy", "", "tell what the policy in this `FILE` would have decided for each call")
	command.Flags().Uint64Var(&at, "at", 0, "stop after the event with this number `SEQ`")
	command.Flags().BoolVar(&reexecute, "reexecute", false, "run each sandboxed tool again, offline, and compare it with its record")
	command.Flags().StringArrayVar(&modules, "module", nil, "a module's `FILE`, if the ledger's folder has no copy of it; may be repeated")
	return command
}
