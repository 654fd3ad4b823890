package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/ledger"
)

func (a *app) initCommand() *cobra.Command {
	var setup ledger.Setup
	var key keyFlags
	var mirror mirrorFlags
	command := a.command("init", "Create a ledger", 0, 0, func([]string) (err error) {
		if setup.KeyType, setup.TPM, err = key.parse(); err != nil {
			return err
		}
		if setup.Mirror, err = mirror.parse(); err != nil {
			return err
		}
		var options ledger.Options
		if _, err := os.Stat(setup.KeyFile); err == nil {
			options.Passphrase = a.passphrase("Passphrase of the log key: ")
		} else if key.encrypt {
			passphrase, err := a.newPassphrase()
			if err != nil {
				return err
			}
			options.Passphrase = func() ([]byte, error) { return passphrase, nil }
		}
		// Here a person asks for a new ledger, so a missing parent is no sign that an old one is out of sight.
		if err := os.MkdirAll(filepath.Dir(filepath.Clean(a.dir)), 0o700); err != nil {
			return err
		}
		l, err := ledger.Create(a.dir, setup, options)
		if errors.Is(err, ledger.ErrExists) && setup.Succeeds != "" {
			return hinted{err, "a successor needs a folder of its own; name it with --dir"}
		}
		if errors.Is(err, ledger.ErrFenced) && setup.Succeeds != "" {
			return hinted{err, "use the ledger that has taken over"}
		}
		if errors.Is(err, ledger.ErrKeyAbsent) {
			return hinted{err, "if the key is lost for good, the same log goes on with docket key rotate --old-key-lost; for a successor all the same, give --old-key-lost here"}
		}
		if err != nil {
			return err
		}
		keyFile, keyErr := l.KeyFile()
		warnIfUnendorsed(keyFile)
		origin := l.Status().Origin
		text := fmt.Sprintf("Created the ledger %s in %s\n", output.Line(origin), output.Line(a.dir))
		fields := map[string]any{"origin": origin, "dir": a.dir}
		var succession string
		if setup.Succeeds != "" {
			succession, err = describeSuccession(l, fields)
		}
		err = cmp.Or(keyErr, err, l.Close(), a.result(fields, text+succession), a.out.Flush())
		if err == nil && setup.Guard == "" && !mirror.isGuard() {
			fmt.Fprintln(os.Stderr, "note: the guard sits beside the store, so a rollback of the whole folder goes unnoticed; --guard puts it on another volume")
		}
		return err
	})
	flags := command.Flags()
	flags.StringVar(&setup.Origin, "origin", "", "the log's `NAME` in its checkpoints, such as example.com/agents (default random)")
	key.addTo(command)
	mirror.addToInit(command)
	flags.StringVar(&setup.KeyFile, "key", "", "keep the log key in this OpenSSH `FILE`, which is created if it is missing")
	flags.StringVar(&setup.Guard, "guard", "", "keep the guard against rollbacks in this `FOLDER`")
	flags.StringVar(&setup.Succeeds, "succeeds", "", "take over from the ledger in the folder `OLD`, which cannot go on, and cite its last checkpoint and the loss")
	flags.BoolVar(&setup.OldKeyLost, "old-key-lost", false, "with --succeeds: the old ledger's key is lost for good, and not in a KMS or on a volume that is away")
	return command
}

// describeSuccession says what a new successor has taken over, in words and in fields.
func describeSuccession(l *ledger.Ledger, fields map[string]any) (string, error) {
	first, err := l.Event(event.LedgerRun, 0)
	if err != nil {
		return "", err
	}
	period, err := l.Retention()
	if err != nil {
		return "", err
	}
	creation, _ := first.Body.(event.LedgerCreated)
	fields["succeeds"], fields["retention_seconds"] = creation.Succeeds, int64(period/time.Second)
	retention := "Retention, as last known: " + timeline.Retention(period)
	if period == ledger.UnknownRetention {
		retention = "The old retention period cannot be read, so nothing can be erased until you set it: docket retention PERIOD"
	}
	return "It " + timeline.Succession(creation.Succeeds) + "\n" + retention + "\n" +
		"It knows none of the old runs, so no governed run opens until they are accounted for: docket settle\n" +
		"Auditors need its new trust file: docket trust\n", nil
}

func (a *app) trustCommand() *cobra.Command {
	return a.command("trust", "Print the trust file to hand to an auditor", 0, 0, func([]string) error {
		return a.reading(func(l *ledger.Ledger) error {
			trust, err := l.TrustFile()
			if err != nil {
				return err
			}
			return a.result(map[string]string{"origin": l.Status().Origin, "trust": trust}, trust)
		})
	})
}
