package main

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/signer/tpm"
	"github.com/docket-ledger/docket/verify"
)

func (a *app) keyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "key", Short: "List, rotate and prove the log's keys",
		RunE: func(*cobra.Command, []string) error {
			return usage("expected: docket key list, rotate, anchor or activate")
		},
	}
	command.AddCommand(a.keyListCommand(), a.keyRotateCommand(), a.keyAnchorCommand(), a.keyActivateCommand())
	return command
}

// keyFlags are the choices for a new log key.
type keyFlags struct {
	command                    *cobra.Command
	keyType, tpm, certificates string
	pcrs                       []uint
	encrypt                    bool
}

func (f *keyFlags) addTo(command *cobra.Command) {
	f.command = command
	flags := command.Flags()
	flags.StringVar(&f.keyType, "key-type", string(signer.Ed25519), "the `TYPE` of a new log key: ed25519 or p256")
	flags.BoolVar(&f.encrypt, "passphrase", false, "encrypt a new log key, with $"+passphraseVariable+" or what you type")
	flags.StringVar(&f.tpm, "tpm", "", "make the log key in the TPM at `PATH`: a device such as /dev/tpmrm0, or a swtpm socket")
	flags.UintSliceVar(&f.pcrs, "pcrs", nil, "bind the TPM key to the present values of the PCRs in this `LIST`, such as 0,2,7")
	flags.Lookup("pcrs").DefValue = ""
	flags.StringVar(&f.certificates, "tpm-certs", "", "the `FILE` with the issuers of the TPM's endorsement certificate, and that one if the TPM lacks it")
}

// parse returns either the type of a key in a file, or the set-up of one in a TPM.
func (f *keyFlags) parse() (signer.Algorithm, *tpm.Setup, error) {
	given, algorithm := f.command.Flags().Changed, signer.Algorithm(f.keyType)
	switch {
	case algorithm != signer.Ed25519 && algorithm != signer.P256:
		return "", nil, usage("--key-type takes %s or %s", signer.Ed25519, signer.P256)
	case !given("tpm") && (given("pcrs") || given("tpm-certs")):
		return "", nil, usage("--pcrs and --tpm-certs go with --tpm")
	case !given("tpm"):
		return algorithm, nil, nil
	// An unset shell variable must not lead to a weaker key.
	case f.tpm == "" || given("pcrs") && len(f.pcrs) == 0:
		return "", nil, usage("--tpm or --pcrs is empty")
	case f.encrypt || given("key-type") && algorithm != signer.P256:
		return "", nil, usage("a TPM key is P-256 and has no passphrase")
	}
	setup := &tpm.Setup{Path: f.tpm, PCRs: f.pcrs}
	if !given("tpm-certs") {
		return "", setup, nil
	}
	file, err := output.ReadSmallFile(f.certificates)
	if err != nil {
		return "", nil, err
	}
	if setup.Certificates, err = verify.ParseCertificates(file); err != nil {
		return "", nil, fmt.Errorf("%s: %w", f.certificates, err)
	}
	return "", setup, nil
}

// warnIfUnendorsed says so at once, because only a new key can mend it.
func warnIfUnendorsed(keyFile string) {
	if key, err := tpm.Load(keyFile); err == nil && !key.Endorsed() {
		warn("no auditor can prove that the key is in the TPM: %s; --tpm-certs supplies a certificate for a new key", key.Unendorsed())
	}
}

func (a *app) keyListCommand() *cobra.Command {
	return a.command("list", "List the log keys, and the key to give to witnesses", 0, 0, func([]string) error {
		return a.reading(func(l *ledger.Ledger) error {
			keys, err := l.Keys()
			if err != nil {
				return err
			}
			forWitnesses, err := l.WitnessKey()
			for i, key := range keys {
				state := "retired"
				if key.Revoked {
					state = "revoked"
				} else if i == len(keys)-1 {
					state = "current"
				}
				err = cmp.Or(err, a.listKey(state, key.Verifier, map[string]any{"id": key.ID, "since": key.Since}))
			}
			if err != nil {
				return err
			}
			return a.listKey("for-witnesses", forWitnesses, map[string]any{})
		})
	})
}

func (a *app) listKey(state, key string, fields map[string]any) error {
	fields["state"], fields["key"] = state, key
	return a.result(fields, fmt.Sprintf("%-13s  %s\n", state, output.Line(key)))
}

func (a *app) keyRotateCommand() *cobra.Command {
	var f keyFlags
	var options ledger.Options
	command := a.command("rotate", "Hand the log over to a new key", 0, 0, func([]string) (err error) {
		var next ledger.NewKey
		if next.Type, next.TPM, err = f.parse(); err == nil && f.encrypt {
			next.Passphrase, err = a.newPassphrase()
		}
		if err != nil {
			return err
		}
		return a.withLedger(options, func(l *ledger.Ledger) error {
			file, err := l.KeyFile()
			if err != nil {
				return err
			}
			if _, err := tpm.Load(file); err == nil && next.TPM == nil && !f.command.Flag("key-type").Changed {
				return usage("the old key is in a TPM: give --tpm PATH, or --key-type to move to a key in a file")
			}
			return a.rotate(l, next)
		})
	})
	command.Long = `Hand the log over to a new key, by an event of run 0 that both keys sign.

Auditors' trust files go on verifying old and new evidence. That is also why a rotation
does not stop a thief of the old key: for that, auditors must revoke it. See docs/keys.md.`
	f.addTo(command)
	command.Flags().BoolVar(&options.KeyLost, "old-key-lost", false, "go on without the old key's signature; auditors must then pin the new key")
	return command
}

func (a *app) rotate(l *ledger.Ledger, next ledger.NewKey) error {
	before, _ := l.WitnessKey()
	rotated, err := l.Rotate(a.ctx, next)
	if rotated.New == "" {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "From log index %d on, the log is signed by %s\nIts file is %s\n", rotated.Size, output.Line(rotated.New), output.Line(rotated.File))
	fields := map[string]any{"old": rotated.Old, "new": rotated.New, "index": rotated.Size, "file": rotated.File, "old_key_lost": rotated.Lost}
	err = cmp.Or(a.result(fields, text.String()), a.out.Flush(), err)
	warnIfUnendorsed(rotated.File)
	if rotated.Lost {
		warn("the old key did not sign, so auditors need the new trust file: docket trust")
	} else if rotated.OldFile != "" {
		fmt.Fprintf(os.Stderr, "note: auditors still trust the old key, so destroy %s and its copies\n", output.Line(rotated.OldFile))
	}
	trust, trustErr := l.TrustFile()
	if after, _ := l.WitnessKey(); after != before && strings.Contains(trust, "\nwitness ") {
		warn("the witnesses cosign again once they have this key: %s", after)
	}
	return cmp.Or(err, trustErr)
}

func (a *app) keyAnchorCommand() *cobra.Command {
	var path string
	command := a.command("anchor SIZE -o FILE", "Prove that evidence under a revoked key is part of this log", 1, 1, func(args []string) error {
		size, err := strconv.ParseUint(args[0], 10, 64)
		if err != nil {
			return usage("SIZE is the number that docket-verify asks an anchor for, not %q", args[0])
		}
		if path == "" {
			return errNoOutput
		}
		return a.proving(func(l *ledger.Ledger) error {
			anchor, err := l.Anchor(a.ctx, size)
			if err != nil {
				return err
			}
			return a.saveWhole(path, anchor, map[string]any{"size": size}, fmt.Sprint("the anchor for size ", size))
		})
	})
	outputFlag(command, &path)
	a.offlineFlag(command)
	return command
}

func (a *app) keyActivateCommand() *cobra.Command {
	var path string
	command := a.command("activate CHALLENGE -o FILE", "Have the TPM answer an auditor's challenge", 1, 1, func(args []string) error {
		if path == "" {
			return errNoOutput
		}
		challenge, err := output.ReadSmallFile(args[0])
		if err != nil {
			return err
		}
		return a.reading(func(l *ledger.Ledger) error {
			file, err := l.KeyFile()
			if err != nil {
				return err
			}
			key, err := tpm.Load(file)
			if err != nil {
				return err
			}
			secret, err := key.Activate(challenge)
			if err != nil {
				return err
			}
			return a.saveWhole(path, append(hex.AppendEncode(nil, secret), '\n'), map[string]any{}, "the response for the auditor")
		})
	})
	outputFlag(command, &path)
	return command
}
