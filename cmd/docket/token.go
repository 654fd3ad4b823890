package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/server"
)

func (a *app) tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "token", Short: "Create, list and revoke the tokens of docket serve",
		RunE: func(*cobra.Command, []string) error { return usage("expected: docket token create, list or revoke") },
	}
	command.AddCommand(a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
	return command
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var name, role, tenant, note string
	command := a.command("create --role ROLE", "Print a new token, for the only time", 0, 0, func([]string) error {
		if !slices.Contains([]server.Role{server.Write, server.Read, server.Admin}, server.Role(role)) {
			return usage("--role must be write (for agents), read (for the console and auditors) or admin")
		}
		tenants, err := a.tenants()
		if err != nil {
			return err
		}
		if _, known := tenants[tenant]; !known {
			names := strings.Join(slices.Sorted(maps.Keys(tenants)), ", ")
			return hinted{fmt.Errorf("there is no tenant %.80q", tenant), "--tenant takes " + names + "; " + tenantsFile + " in the folder of --dir adds others"}
		}
		secret, token, err := server.TokensIn(a.dir).CreateNamed(name, server.Role(role), tenant, note)
		if err != nil {
			return err
		}
		if !a.json {
			fmt.Fprintf(os.Stderr, "Created the %s token %s of the tenant %s. Only its hash is kept. Clients read it from $DOCKET_TOKEN.\n", role, token.ID, tenant)
		}
		return a.result(struct {
			server.Token
			Secret string `json:"token"`
		}{token, secret}, secret+"\n")
	})
	command.Flags().StringVar(&role, "role", "", "its `ROLE`: write, read or admin")
	command.Flags().StringVar(&tenant, "tenant", server.DefaultTenant, "the `NAME` of its tenant")
	command.Flags().StringVar(&name, "name", server.DefaultTokenName, "its `NAME`; a write token reaches only the runs that were started under it")
	command.Flags().StringVar(&note, "note", "", "a `TEXT` that says whose it is")
	return command
}

func (a *app) tokenListCommand() *cobra.Command {
	return a.command("list", "List the tokens", 0, 0, func([]string) error {
		tokens, failed := server.TokensIn(a.dir).List()
		if len(tokens) == 0 && failed == nil {
			_, failed = a.tenants()
		}
		const columns = "%-12s  %-5s  %-16s  %-16s  %-19s  %s\n"
		heading := fmt.Sprintf(columns, "ID", "ROLE", "TENANT", "NAME", "CREATED (UTC)", "NOTE")
		for _, t := range tokens {
			row := fmt.Sprintf(columns, t.ID, output.Line(string(t.Role)), output.Line(t.Tenant), output.Line(t.Name),
				t.Created.UTC().Format(time.DateTime), output.Line(t.Note))
			if err := a.result(t, heading+row); err != nil {
				return err
			}
			heading = ""
		}
		return failed
	})
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return a.command("revoke ID", "End a token, given by its id or itself, from the next request on", 1, 1, func(args []string) error {
		id, err := server.TokensIn(a.dir).Revoke(args[0])
		if errors.Is(err, server.ErrNoToken) {
			return hinted{err, "docket token list shows the ids"}
		} else if err != nil {
			return err
		}
		return a.result(map[string]any{"id": id, "revoked": true}, "Revoked the token "+id+"\n")
	})
}
