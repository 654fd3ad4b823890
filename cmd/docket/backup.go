package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/paths"
	"github.com/docket-ledger/docket/ledger"
)

// backupFile returns the file that a path stands for: itself, or the backup in it if it is a folder.
func backupFile(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(path, "/") {
		return filepath.Join(path, "docket.backup")
	}
	return path
}

func (a *app) backupCommand() *cobra.Command {
	command := a.command("backup DEST", "Write the whole ledger, without its keys, to one file", 1, 1, func(args []string) error {
		path := backupFile(args[0])
		switch {
		case path == "":
			return usage("DEST is empty")
		case isStdout(path) && isTerminal(os.Stdout):
			return usage("a backup is binary, and stdout is a terminal")
		case !isStdout(path) && paths.Holds(a.dir, filepath.Dir(path)):
			return usage("a backup belongs outside the ledger's folder, where erasure promises to leave nothing")
		}
		return a.backup(path)
	})
	command.Long = `Write the whole ledger to one file, for docket restore. DEST may be a folder, or - for stdout.

The backup holds the payloads and the sandbox's modules, and no signing key, guard or
config.yaml. It needs no key, and another process may go on writing to the ledger meanwhile.`
	return command
}

func (a *app) backup(path string) error {
	var result ledger.BackedUp
	var lack error
	bar := newProgress()
	bar.set("backing up")
	err := a.save(path, func(w io.Writer) (err error) {
		if file, ok := w.(*os.File); ok {
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				_ = file.Chmod(0o600) // some volumes have no modes
			}
		}
		if result, err = ledger.Backup(a.ctx, a.dir, w, ledger.Options{Shared: true, Origin: a.origin}); err != nil {
			return err
		}
		if !cannotSignNow(result.Fault) {
			lack = result.Fault
		}
		if lack = cmp.Or(lack, result.DamagedModules); lack == nil {
			return nil
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !isStdout(path) {
			return hinted{fmt.Errorf("%s is left as it was, since it may hold what a new backup would lack: %w", path, lack), "back up to a new file, and keep both"}
		}
		return nil
	})
	if bar.stop(); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close() // not every system syncs a folder
	}
	if unsigned := result.Events - result.Signed; unsigned > 0 {
		warn("no checkpoint covers the last %s", output.Count(unsigned, "event"))
	}
	row := map[string]any{"events": result.Events, "signed": result.Signed, "modules": result.Modules}
	if err := a.saved(path, row, "a backup of "+output.Count(result.Events, "event")); err != nil || lack == nil {
		return err
	}
	return hinted{fmt.Errorf("the backup is written, and may not be complete: %w", lack), "keep the earlier backups too"}
}

type restoreRow struct {
	Origin   string `json:"origin"`
	Dir      string `json:"dir"`
	Events   uint64 `json:"events"`
	Signed   uint64 `json:"signed"`
	Runs     uint64 `json:"runs"`
	Erased   uint64 `json:"erased"`
	Guarded  bool   `json:"guarded"`
	Writable bool   `json:"writable"`
	Reason   string `json:"reason,omitempty"`
	InDoubt  bool   `json:"in_doubt"`
	Open     uint64 `json:"open_governed"`
	Modules  uint64 `json:"modules"`
	NeedsKey bool   `json:"needs_key"`
}

func (a *app) restoreCommand() *cobra.Command {
	var how ledger.MirrorRestore
	var mirror mirrorFlags
	var from string
	var guardLost bool
	command := a.command("restore SRC", "Check a backup or a mirror, and make a ledger from it", 1, 1, func(args []string) error {
		if isMirror(args[0]) {
			mirror.To = args[0]
		} else if how.TakeOver || from != "" {
			return usage("--take-over and --from are for a mirror, and %s is none", args[0])
		}
		source, err := mirror.parse()
		if err != nil {
			return err
		}
		bar := newProgress()
		bar.set("restoring")
		ask := a.passphrase("Passphrase of the log key: ")
		options := ledger.Options{GuardLost: guardLost, Passphrase: sync.OnceValues(func() ([]byte, error) { bar.clear(); return ask() })}
		var restored ledger.Restored
		if source != nil {
			how.Mirror = *source
			restored, err = a.restoreMirror(how, from, options)
		} else {
			restored, err = a.restoreBackup(args[0], ledger.Setup{KeyFile: how.KeyFile, Guard: how.Guard}, options)
		}
		switch bar.stop(); {
		case errors.Is(err, ledger.ErrExists):
			return hinted{err, "a restore replaces nothing; move the folder named store out of it, or name another --dir"}
		case errors.Is(err, ledger.ErrUnguarded):
			return hinted{err, "name the ledger's guard with --guard; if it is lost for good, give --guard-lost"}
		case errors.Is(err, ledger.ErrGuard):
			return hinted{err, "name this ledger's own guard with --guard; if that is lost for good, name an empty folder and give --guard-lost"}
		case errors.Is(err, ledger.ErrMirrorUnfit) && strings.Contains(err.Error(), "payloads/secret: it is missing"):
			return hinted{err, "if the payloads have a place of their own, name it with --mirror-payloads"}
		case err != nil:
			return err
		}
		return a.reportRestored(restored, how)
	})
	command.Long = `Check a backup or a mirror in full, and make a ledger from it in a folder that has no store.
SRC is a backup, - for one on stdin, a mirror's folder, or s3://BUCKET/PREFIX.

What the guard lists as erased does not come back, so a restore needs the guard, unless SRC is
a mirror that was the guard. The ledger can be written to with its key, if SRC reaches the guard
or is such a mirror. Otherwise it can be read.`
	flags := command.Flags()
	flags.StringVar(&how.KeyFile, "key", "", "the log key is in this `FILE`")
	flags.StringVar(&how.Guard, "guard", "", "the guard is in this `FOLDER`")
	flags.BoolVar(&guardLost, "guard-lost", false, "the guard is lost for good: restore without it, although erased data may come back")
	flags.BoolVar(&how.TakeOver, "take-over", false, "stop the mirror's writer for good, also if it is still at work")
	flags.StringVar(&from, "from", "", "refuse a mirror that does not extend the checkpoint in this `FILE`")
	mirror.addTo(command, "the mirror's own")
	return command
}

func (a *app) restoreBackup(path string, setup ledger.Setup, options ledger.Options) (_ ledger.Restored, err error) {
	source := os.Stdin
	if path != "-" {
		if source, err = os.Open(backupFile(path)); err != nil {
			return ledger.Restored{}, err
		}
		defer source.Close()
	}
	return ledger.Restore(a.ctx, a.dir, source, setup, options)
}

func (a *app) reportRestored(r ledger.Restored, how ledger.MirrorRestore) error {
	text := fmt.Sprintf("Restored the ledger %s in %s: %s in %s\n", output.Line(r.Origin), output.Line(a.dir), output.Count(r.Events, "event"), output.Count(r.Runs, "run"))
	if r.Erased > 0 {
		text += fmt.Sprintf("Left out %s, erased since the backup\n", output.Count(r.Erased, "payload"))
	}
	if r.Modules > 0 {
		text += fmt.Sprintf("With %s of the sandbox\n", output.Count(r.Modules, "module"))
	}
	text += a.describeWritability(r)
	goesOn := !errors.Is(r.ReadOnly, ledger.ErrGuard) && !errors.Is(r.ReadOnly, ledger.ErrFenced)
	if goesOn && how.Mirror.To != "" {
		text += a.describeTakeover(r, how.TakeOver)
	} else if goesOn {
		text += a.describeDoubt(r)
	}
	row := restoreRow{
		Origin: r.Origin, Dir: a.dir, Events: r.Events, Signed: r.Signed, Runs: r.Runs, Erased: r.Erased, Modules: r.Modules,
		Guarded: !r.Unguarded, Writable: r.ReadOnly == nil, Reason: messageOf(r.ReadOnly), NeedsKey: r.NeedsKey,
		InDoubt: r.InDoubt, Open: r.Open,
	}
	err := cmp.Or(a.result(row, text), a.out.Flush())
	if r.Signed < r.Events {
		warn("no checkpoint vouches for the last %s, so they are only as trustworthy as the backup's storage", output.Count(r.Events-r.Signed, "event"))
	}
	if r.Unguarded {
		warn("there is no guard with all erasures, so data that was erased after this copy may be back")
	}
	return err
}

func (a *app) describeWritability(r ledger.Restored) string {
	dir := output.Line(a.dir)
	rotate := "if it is gone for good, go on with: docket key rotate --old-key-lost --dir " + dir + "\n"
	switch {
	case r.NeedsKey:
		return "It can be written to with its log key, which this command did not have\n" +
			"A program with the key in a KMS opens it as before. Put a key file back or, " + rotate
	case r.ReadOnly == nil:
		return "It can be written to\n"
	}
	text := "It is read-only: " + output.Line(r.ReadOnly.Error()) + "\n"
	switch {
	case errors.Is(r.ReadOnly, ledger.ErrLocked):
		return text + "Another ledger is writing to that guard. If that is the original, this copy is only for reading\n"
	case errors.Is(r.ReadOnly, ledger.ErrFenced):
		return text + "Use the ledger that has taken over\n"
	case errors.Is(r.ReadOnly, ledger.ErrWrongKey), errors.Is(r.ReadOnly, os.ErrNotExist):
		return text + "Put the key back or, " + rotate
	}
	return text + "If that cannot be put right, go on with: docket init --dir NEW --succeeds " + dir + "\n"
}
