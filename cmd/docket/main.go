// Command docket records, replays and proves the runs of AI agents.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/cmdline"
	"github.com/docket-ledger/docket/internal/completion"
	"github.com/docket-ledger/docket/internal/output"
)

func main() { os.Exit(run()) }

// exitStatus ends the program with that code, and says nothing.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	a := newApp(ctx)
	command, err := a.root().ExecuteC()
	err = cmp.Or(err, a.out.Flush())
	_, misused := errors.AsType[usageError](err)
	status, decided := errors.AsType[exitStatus](err)
	switch {
	case err == nil:
		return 0
	case decided:
		return int(status)
	case misused || !a.started:
		a.report(hinted{err, "see " + command.CommandPath() + " --help"})
		return 2
	case !errors.Is(err, errReported):
		a.report(err)
	}
	return 1
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "docket",
		Long:          "Docket records the runs of AI agents in an append-only ledger, replays them,\nand exports evidence that docket-verify checks offline. Try: docket demo",
		Version:       output.Version(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: refuseRepeats,
		RunE: func(command *cobra.Command, _ []string) error {
			fmt.Fprint(os.Stderr, command.UsageString())
			return errors.New("expected a command")
		},
	}
	root.SetVersionTemplate(output.VersionLine(root.Name()))
	root.PersistentFlags().StringVar(&a.dir, "dir", cmp.Or(os.Getenv("DOCKET_DIR"), ".docket"), "the ledger's `FOLDER`, or $DOCKET_DIR")
	root.PersistentFlags().StringVar(&a.origin, "expect-origin", os.Getenv("DOCKET_ORIGIN"), "open only a ledger of this `ORIGIN`, or $DOCKET_ORIGIN")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON Lines")
	cobra.EnableCommandSorting = false
	root.AddCommand(
		a.demoCommand(), a.initCommand(), a.trustCommand(), a.keyCommand(), a.importCommand(),
		a.serveCommand(), a.tokenCommand(), a.mcpCommand(),
		a.runsCommand(), a.showCommand(), a.replayCommand(),
		a.checkpointCommand(), a.receiptCommand(), a.exportCommand(),
		a.policyCommand(), a.shadowCommand(), a.keygenCommand(), a.pendingCommand(),
		a.approveCommand(), a.rejectCommand(), a.reconcileCommand(), a.cancelCommand(),
		a.checkCommand(), a.backupCommand(), a.restoreCommand(), a.settleCommand(),
		a.eraseCommand(), a.holdCommand(), a.retentionCommand(),
		a.runCommand(), a.auditCommand(), a.execCommand(), completion.Command(),
	)
	return root
}

func refuseRepeats(command *cobra.Command, _ []string) error {
	_, args, err := command.Root().Find(os.Args[1:])
	if err != nil || command.DisableFlagParsing {
		return err
	}
	return cmdline.RefuseRepeats(command.Flags(), args)
}

// command returns a subcommand that takes from least to most arguments. A negative most sets no bound.
func (a *app) command(use, short string, least, most int, action func(args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) < least || most >= 0 && len(args) > most {
				return usage("expected: %s %s", command.Parent().CommandPath(), use)
			}
			if a.dir == "" {
				return usage("--dir is empty")
			}
			if a.origin == "" && command.Flags().Changed("expect-origin") {
				return usage("--expect-origin is empty")
			}
			a.started = true
			return action(args)
		},
	}
}
