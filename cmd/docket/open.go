package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

// lockPatience lets a command that is about to end let go of the folder.
const lockPatience = 2 * time.Second

// patiently repeats what needs the folder alone while another process holds it.
func patiently[T any](a *app, open func() (T, error)) (T, error) {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(25 * time.Millisecond) {
		opened, err := open()
		if !errors.Is(err, ledger.ErrLocked) || time.Now().After(deadline) || a.ctx.Err() != nil {
			return opened, err
		}
	}
}

func (a *app) withLedger(options ledger.Options, use func(*ledger.Ledger) error) error {
	options.Passphrase, options.Offline = a.passphrase("Passphrase of the log key: "), a.offline
	options.Shared, options.Origin = true, a.origin
	l, err := ledger.Open(a.dir, options)
	if err != nil {
		return err
	}
	err, closeErr := use(l), l.Close()
	if unfinished := l.Status().Unfinished; err == nil && unfinished != nil {
		warn("%v", unfinished)
	}
	if l.Status().MirrorRepairs > 0 && !options.ReadOnly {
		warn("the mirror had lost a part of the log, which is sent again; find out why, and run docket check")
	}
	if err == nil && errors.Is(closeErr, ledger.ErrUnsigned) {
		status := l.Status()
		warn("%s recorded and not signed yet: %v", output.Count(status.Size-status.Signed, "event"), closeErr)
		return nil
	}
	if err == nil && errors.Is(closeErr, ledger.ErrMirror) {
		warn("all is recorded here, and the next command that writes sends it to the mirror: %v", closeErr)
		return nil
	}
	if unvouched := l.Status().Unvouched; err == nil && unvouched != nil {
		warn("%v", unvouched)
	}
	return cmp.Or(err, closeErr)
}

func (a *app) writing(use func(*ledger.Ledger) error) error {
	return a.withLedger(ledger.Options{}, use)
}

func (a *app) reading(use func(*ledger.Ledger) error) error {
	return a.withLedger(ledger.Options{ReadOnly: true}, func(l *ledger.Ledger) error {
		fault := l.Status().Fault
		if fault != nil && !cannotSignNow(fault) {
			warn("%v; events may be missing", fault)
		}
		// A read may be the first to meet a damaged table.
		defer func() {
			if later := l.Status().Fault; fault == nil && errors.Is(later, ledger.ErrCorrupt) {
				warn("%v; events may be missing", later)
			}
		}()
		return use(l)
	})
}

// cannotSignNow reports a fault of a writer that a reader has joined. Its events are all there.
func cannotSignNow(fault error) bool {
	return errors.Is(fault, ledger.ErrUnsigned) || errors.Is(fault, ledger.ErrGuardWrite) || errors.Is(fault, ledger.ErrMirror)
}

func (a *app) readingRun(ref string, use func(*ledger.Ledger, uint64) error) error {
	return a.reading(func(l *ledger.Ledger) error {
		run, err := findRun(l, ref)
		if err != nil {
			return err
		}
		return use(l, run)
	})
}

// proving opens the ledger under a checkpoint that covers the log. It needs the key only if the last writer left none.
func (a *app) proving(use func(*ledger.Ledger) error) error {
	mustSign := false
	err := a.reading(func(l *ledger.Ledger) error {
		status := l.Status()
		if unsigned := status.Size - status.Signed; unsigned > 0 {
			if mustSign = status.Fault == nil || cannotSignNow(status.Fault); mustSign {
				return nil
			}
			warn("no checkpoint covers the last %d events, and none can be signed", unsigned)
		}
		return use(l)
	})
	if !mustSign || err != nil {
		return err
	}
	if err = a.writing(use); a.offline && (errors.Is(err, ledger.ErrUnsigned) || errors.Is(err, ledger.ErrMirror)) {
		warn("going by the last checkpoint, which does not cover the latest events: %v", err)
		return a.reading(use)
	}
	return err
}

func (a *app) offlineFlag(command *cobra.Command) {
	command.Flags().BoolVar(&a.offline, "offline", false, "make do with the cosignatures, timestamps and, if the key cannot sign, the checkpoint at hand")
}

func findRuns(l *ledger.Ledger, refs []string) ([]uint64, error) {
	runs := make([]uint64, len(refs))
	for i, ref := range refs {
		var err error
		if runs[i], err = findRun(l, ref); err != nil {
			return nil, err
		}
	}
	return runs, nil
}

// eachRun visits the named runs, or all of them. One that fails is reported, and the others still get their turn.
func (a *app) eachRun(l *ledger.Ledger, refs []string, visit func(run uint64) error) error {
	named, err := findRuns(l, refs)
	if err != nil {
		return err
	}
	runs := l.Runs()
	if len(named) > 0 {
		runs = func(yield func(uint64, error) bool) {
			for _, run := range named {
				if !yield(run, nil) {
					return
				}
			}
		}
	}
	var failed error
	for run, err := range runs {
		if err := cmp.Or(err, a.ctx.Err()); err != nil {
			return err
		}
		if err := visit(run); err != nil {
			a.report(err)
			failed = errReported
		}
	}
	return failed
}
