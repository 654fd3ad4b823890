package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/gateway"
	"github.com/docket-ledger/docket/internal/observer"
	"github.com/docket-ledger/docket/internal/observer/execrun"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/signer"
)

const mcpHelp = `Stand between an MCP client and the stdio server that COMMAND starts, and record
their connection as one run. Put it before the server's command in the client's configuration.

Without a policy it only observes. With one, each call of a tool passes the gate:
a halt comes back as a tool error, and an escalation waits for docket approve.

Clients start it in any folder, so it needs --dir or $DOCKET_DIR. It creates the
ledger there if need be, and any number of gateways can share one.`

func (a *app) mcpCommand() *cobra.Command {
	var config gateway.Config
	var policyFile string
	var command *cobra.Command
	command = a.command("mcp [flags] -- COMMAND...", "Record and govern the calls to an MCP server", 1, -1, func(args []string) (err error) {
		flags := command.Flags()
		if !flags.Changed("dir") && os.Getenv("DOCKET_DIR") == "" {
			return usage("name the ledger's folder with --dir or $DOCKET_DIR, since a client may start this in any folder")
		}
		if err := event.CheckName(config.Name); err != nil && flags.Changed("name") {
			return usage("--name: %w", err)
		}
		// An empty name, as from a variable that is not set, must not pass for no policy.
		if flags.Changed("policy") {
			if config.Policy, err = gate.Load(policyFile); err != nil {
				return err
			}
			for _, warning := range config.Policy.Warnings() {
				warn("%s: %s", policyFile, warning)
			}
		}
		config.Command = args
		return a.serveConnection(config)
	})
	command.Long = mcpHelp
	command.Example = `  docket mcp --dir ~/ledger --policy files.yaml -- npx -y @modelcontextprotocol/server-filesystem ~/work`
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&policyFile, "policy", "", "govern the calls by the policy in this `FILE`")
	flags.BoolVar(&config.Observe, "observe", false, "record what the server's processes really do, to compare with each call's intent (Linux)")
	flags.StringVar(&config.Name, "name", "", "begin the run's name with this `NAME`")
	return command
}

func (a *app) serveConnection(config gateway.Config) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A client that has gone must not end this process before the run is sealed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	config.Dir, config.In, config.Out, config.Signals = a.dir, os.Stdin, os.Stdout, signals
	config.Ledger.Origin = a.origin
	config.Notify = func(line string) { fmt.Fprintln(os.Stderr, "docket:", output.Line(line)) }
	// Stdin is the client's, so there is no prompt. The server has no business with the log key.
	if os.Getenv(passphraseVariable) != "" {
		config.Ledger.Passphrase = a.passphrase("")
	}
	config.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, passphraseVariable+"=") })
	switch code, err := gateway.Serve(a.ctx, config); {
	case errors.Is(err, observer.ErrNotExecuted):
		a.report(err)
		return exitStatus(execrun.ExitCode(err))
	case errors.Is(err, signer.ErrPassphrase):
		return hinted{err, "set $" + passphraseVariable + " in the client's configuration; the server does not get it"}
	case err != nil:
		return err
	default:
		return exitStatus(code)
	}
}
