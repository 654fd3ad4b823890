package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

// mirrorFlags are the settings of a mirror, for init and restore.
type mirrorFlags struct{ ledger.Mirror }

func (f *mirrorFlags) addTo(command *cobra.Command, defaultMode string) {
	flags := command.Flags()
	flags.StringVar((*string)(&f.Mode), "mirror-mode", "", "what waits for the mirror: nothing with the `MODE` copy, checkpoints with guard, tool calls too with dispatch (default "+defaultMode+")")
	flags.StringVar(&f.Payloads, "mirror-payloads", "", "the mirror's payloads are at this other `ADDRESS`, so that the rest can be under object lock")
	flags.StringVar(&f.Endpoint, "mirror-endpoint", "", "the `URL` of the S3 service")
	flags.StringVar(&f.Region, "mirror-region", "", "the bucket's `REGION` (default that of an AWS endpoint, or else us-east-1)")
	flags.StringVar(&f.Credentials, "mirror-credentials", "", "read AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY from this `FILE`, and not from the environment")
	flags.StringVar(&f.Role.From, "mirror-role", "", "get temporary credentials from this `SOURCE`: instance, container, web-identity or keys")
	flags.StringVar(&f.Role.Endpoint, "mirror-role-endpoint", "", "the `URL` of the service that gives the role's credentials")
	flags.StringVar(&f.Role.ARN, "mirror-role-arn", "", "the `ARN` of the role, with web-identity and keys")
	flags.StringVar(&f.Role.TokenFile, "mirror-role-token-file", "", "the `FILE` with the web identity, or with a container's token")
}

func (f *mirrorFlags) addToInit(command *cobra.Command) {
	command.Flags().StringVar(&f.To, "mirror", "", "copy the ledger continuously to this `ADDRESS`: a folder, or s3://BUCKET/PREFIX")
	f.addTo(command, "guard")
}

// parse returns nil if no mirror is asked for.
func (f *mirrorFlags) parse() (*ledger.Mirror, error) {
	switch f.Mode {
	case "", ledger.MirrorCopy, ledger.MirrorGuard, ledger.MirrorDispatch:
	default:
		return nil, usage("--mirror-mode is copy, guard or dispatch")
	}
	switch {
	case f.To != "":
		return &f.Mirror, nil
	case f.Mirror != ledger.Mirror{}:
		return nil, usage("the --mirror-* flags need a mirror")
	}
	return nil, nil
}

func (f *mirrorFlags) isGuard() bool { return f.To != "" && f.Mode != ledger.MirrorCopy }

// isMirror tells a mirror's address from a backup's.
func isMirror(source string) bool {
	_, err := os.Stat(filepath.Join(source, "docket-mirror"))
	return err == nil || strings.Contains(source, "://")
}

// restoreMirror also opens a ledger that has taken over, so that its paused runs show at once.
func (a *app) restoreMirror(how ledger.MirrorRestore, from string, options ledger.Options) (restored ledger.Restored, err error) {
	if from != "" {
		if how.From, err = os.ReadFile(from); err != nil {
			return restored, err
		}
	}
	if restored, err = ledger.RestoreMirror(a.ctx, a.dir, how, options); err != nil || !how.TakeOver || restored.ReadOnly != nil || restored.NeedsKey {
		return restored, err
	}
	l, err := ledger.Open(a.dir, options)
	if err == nil {
		err = l.Close()
	}
	if err != nil {
		return restored, hinted{fmt.Errorf("the ledger is restored, and its first write failed: %w", err), "the next command that writes tries again"}
	}
	return restored, nil
}

// describeTakeover says what is left to do after a restore from a mirror.
func (a *app) describeTakeover(r ledger.Restored, tookOver bool) string {
	if tookOver {
		return "The old writer is stopped for good\n" + a.describeDoubt(r)
	}
	return "The mirror is untouched: the first write here stops the old writer, unless that has written meanwhile\n" + a.describeDoubt(r)
}

func (a *app) describeDoubt(r ledger.Restored) (text string) {
	if r.InDoubt {
		text += "The copy may lack the old writer's last dispatches, so "
		if r.Open > 0 {
			text += fmt.Sprintf("the first write pauses %s (docket pending), and ", output.Count(r.Open, "open governed run"))
		}
		text += "no governed run opens until docket settle\n"
	}
	if _, err := os.Stat(filepath.Join(a.dir, "keys", "gate.key")); err != nil && r.Open > 0 {
		text += "A run whose tools take tokens needs the old keys/gate.key, which no mirror or backup holds; put it back before an engine opens the ledger\n"
	}
	return text
}

func (a *app) settleCommand() *cobra.Command {
	var reason string
	command := a.command("settle", "Let governed runs open again after a restore or a succession", 0, 0, func([]string) error {
		if strings.TrimSpace(reason) == "" {
			return usage("--reason is required")
		}
		options := ledger.Options{Shared: true, Origin: a.origin, Passphrase: a.passphrase("Passphrase of the log key: ")}
		if err := ledger.SettleRestore(a.dir, reason, options); err != nil {
			return err
		}
		return cmp.Or(a.result(map[string]bool{"settled": true}, "Governed runs can be opened again; those that are paused stay so\n"), a.out.Flush())
	})
	command.Long = `Record that the runs which a restore may have lost are accounted for.

A backup, or a mirror whose mode was not dispatch, can lack whole runs that had effects. Their names are
free again, so a caller that retries would repeat those. Find out from the tools' own
records what was done after the copy's last event, and then give this command.
A successor knows none of the old ledger's runs and keys, and needs it too.`
	command.Flags().StringVar(&reason, "reason", "", "who has checked what; this `TEXT` can never be erased")
	return command
}
