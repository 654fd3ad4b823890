package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/cmdline"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report"
	"github.com/docket-ledger/docket/verify"
)

// execute stands in for cobra's Execute, which succeeds without running the command if it finds --help, --version or
// the name of its own hidden command anywhere. Here success reads as "verified", and the sender of a file chooses its name.
func execute(command *cobra.Command, args []string) error {
	command.InitDefaultHelpFlag()
	command.InitDefaultVersionFlag()
	if err := command.ParseFlags(args); err != nil {
		return err
	}
	if err := cmdline.RefuseRepeats(command.Flags(), args); err != nil {
		return err
	}
	help, _ := command.Flags().GetBool("help")
	version, _ := command.Flags().GetBool("version") // a tool has no such flag
	switch {
	case (help || version) && len(args) > 1:
		return errors.New("--help and --version go with no other argument; nothing was checked")
	case help:
		return command.Help()
	case version:
		_, err := io.WriteString(command.OutOrStdout(), output.VersionLine(command.Name()))
		return err
	}
	return command.RunE(command, command.Flags().Args())
}

func asksForCompletions(args []string) bool {
	return len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// complete answers a completion script. It never exits with 0, since the first argument may have been meant
// as a file of evidence. The scripts read only what is printed.
func complete(args []string, stdout, stderr io.Writer) int {
	root := new(flags).command(func(string) {})
	root.Args = cobra.ArbitraryArgs
	root.AddCommand(tools()...)
	root.SetHelpCommand(&cobra.Command{Hidden: true})
	for flag, values := range map[string][]string{
		"require-conduct": {string(verify.NotJudged), string(verify.AsRecorded), string(verify.LawfulAsDeclared), string(verify.Lawful)},
		"require-key":     {string(verify.TPMClaimed), string(verify.TPMProved)},
	} {
		_ = root.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flags exist
	}
	// Without this, the names of the tools would be offered in the place of files.
	root.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	_ = root.Execute() // it has said what was wrong
	return report.New(nil, errors.New("nothing was checked")).ExitCode()
}
