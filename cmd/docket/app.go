package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/signer/tpm"
)

// app is one invocation of the program.
type app struct {
	ctx  context.Context
	out  *bufio.Writer
	dir  string
	json bool
	// origin, unless empty, is the one that the ledger in dir must have.
	origin string
	// offline asks no witness or timestamp authority, and does not insist on a new checkpoint.
	offline bool
	// started says that the command line was understood.
	started bool
}

func newApp(ctx context.Context) *app { return &app{ctx: ctx, out: bufio.NewWriter(os.Stdout)} }

// errReported fails a command whose errors have been printed one by one.
var errReported = errors.New("failed")

type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// hinted is an error with advice on what to do about it.
type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

// wayOn is the advice for a store that cannot be written to again.
const wayOn = "restore a backup that reaches the guard with docket restore, or go on in a new folder with docket init --succeeds OLD. What is left can be read, and docket export --salvage writes it out"

var hints = []struct {
	cause error
	hint  string
}{
	{ledger.ErrUnfinished, "the erased data may still be there; mend the cause, and a running server finishes the erasure, as does its repeat"},
	{ledger.ErrNoLedger, "create one with docket init, or name its folder with --dir"},
	{ledger.ErrNoParent, "if it is on a volume, mount that; otherwise check --dir, or make the parent folder first"},
	{ledger.ErrOtherLedger, "check --dir and --expect-origin, and that the right volume is mounted"},
	{ledger.ErrLocked, "run the command again once that process has ended; docs/sharing.md says what works beside it"},
	{ledger.ErrFenced, "this folder can still be read; use the ledger that took over, or docket restore the mirror into a new folder"},
	{ledger.ErrMirror, "check the mirror's address, credentials and network, then run the command again; what was recorded is kept, and is sent then"},
	{ledger.ErrUnsettled, "find out what was done after the restored copy's last event, or by the ledger that this one succeeds, then: docket settle --reason TEXT"},
	{ledger.ErrGuard, "writing now could fork the log; put back the store and guard that belong together, or " + wayOn},
	{ledger.ErrCorrupt, "docket check says where the damage is, and whether it can be mended"},
	{ledger.ErrNoSpace, "free some space, then run the command again; reading, exporting and erasing still work"},
	{ledger.ErrHeld, "docket hold RUN --release ends a hold; with --subject, --partial erases the other runs"},
	{ledger.ErrRetained, "docket retention shows the period; with --subject, --partial erases the other runs"},
	{ledger.ErrStorage, "mend the disk, then run the command again; nothing that was acknowledged is lost"},
	{ledger.ErrRead, "the disk failed a read; run the command again, and docket check if it persists"},
	{ledger.ErrGuardWrite, "mend or free the guard's disk, then run the command again; nothing that was acknowledged is lost"},
	{tpm.ErrOtherTPM, "use the TPM that made the key; if that is gone for good, docket key rotate --old-key-lost goes on with a new key"},
	{tpm.ErrPCRs, "boot the software that the key was made under; if that is gone for good, docket key rotate --old-key-lost goes on with a new key"},
	{tpm.ErrAway, "check the path, and that you may open it; a ledger signs again once its TPM is back"},
	{ledger.ErrUnvouched, "try again later; --offline writes the evidence without them, and an auditor who demands them will find it untrusted"},
	{signer.ErrPassphrase, "type it at a terminal, or set $" + passphraseVariable},
	{context.Canceled, "what was recorded is kept; run the command again to finish"},
}

// report prints an error as one line, and a hint if there is one.
func (a *app) report(err error) {
	_ = a.out.Flush() // so that results and errors keep their order on one terminal
	message := strings.ReplaceAll(strings.Join(strings.Fields(err.Error()), " "), context.Canceled.Error(), "interrupted")
	fmt.Fprintln(os.Stderr, "docket:", output.Line(message))
	if a.origin != "" && errors.Is(err, ledger.ErrNoLedger) {
		err = ledger.ErrOtherLedger // whose hint does not advise a new ledger
	}
	if hint := hintFor(err); hint != "" {
		fmt.Fprintln(os.Stderr, "hint:", output.Line(hint))
	}
}

func hintFor(err error) string {
	if advice, ok := errors.AsType[hinted](err); ok {
		return advice.hint
	}
	for _, known := range hints {
		if errors.Is(err, known.cause) {
			return known.hint
		}
	}
	return ""
}

func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "warning:", output.Line(fmt.Sprintf(format, args...)))
}

// result prints value under --json, and otherwise text, which the caller has made safe.
func (a *app) result(value any, text string) error {
	if a.json {
		return output.JSONLine(a.out, value)
	}
	_, err := a.out.WriteString(text)
	return err
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func terminalWidth() int {
	if width, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil && width > 0 {
		return min(width, 140)
	}
	return 120
}
