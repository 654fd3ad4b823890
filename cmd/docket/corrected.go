package main

import (
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/ledger"
)

// eachRunOnce is eachRun for a command that adds runs up. Of all runs it leaves out those that were corrected.
func (a *app) eachRunOnce(l *ledger.Ledger, refs []string, visit func(run uint64) error) error {
	correctionOf := importer.Corrections(l)
	return a.eachRun(l, refs, func(run uint64) error {
		by, err := correctionOf(run)
		switch {
		case err != nil:
			return err
		case by != 0 && len(refs) == 0:
			warnLeftOut(run, by)
			return nil
		case by != 0:
			warn("run %d was misread, and run %d corrects it", run, by)
		}
		return visit(run)
	})
}

func warnLeftOut(run, by uint64) {
	warn("run %d was misread, and is left out for run %d, which corrects it", run, by)
}

// warnOfCorrection is for an erasure of single events, which takes no continuation along.
func warnOfCorrection(l *ledger.Ledger, run uint64) error {
	by, err := importer.Corrections(l)(run)
	if by != 0 {
		warn("run %d corrects run %d, and has its own copy of these events, which this erasure does not reach", by, run)
	}
	return err
}
