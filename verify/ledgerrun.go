package verify

import (
	"fmt"
	"time"

	"github.com/docket-ledger/docket/event"
)

// ledgerState is what run 0 has said so far, and what the log's other events are held to.
type ledgerState struct {
	// rules is the highest version that the capsule has shown.
	rules uint64
	// latest is the highest time in the log, and latestSinceUpgrade the highest under version 2.
	latest, latestSinceUpgrade time.Time
	// gapped says that an event of run 0 is known to be left out.
	gapped bool

	// A gap voids the next three, since what was left out may have ended them.
	holds     map[uint64]bool
	retention uint64
	unsettled bool
	// suspects are governed openings while unsettled, which a settlement in a skip would excuse.
	suspects []uint64
	// retained are the erasures of sealed runs under a retention period. They are checked once the runs are in order.
	retained []retainedErasure
	// doubtful is the latest restore that may have lost dispatches, and owesSettlement says that none is shown after it.
	doubtful       LedgerEvent
	owesSettlement bool
}

type retainedErasure struct {
	seq, run, period uint64
	at               time.Time
}

func (l *ledgerState) gap() {
	l.gapped, l.retention, l.unsettled, l.suspects = true, 0, false, nil
	clear(l.holds)
}

// checkVersion holds an event to the version of the rules that the ledger has reached.
func (w *walk) checkVersion(run *runCheck, e event.Event) error {
	var rules uint64
	switch body := e.Body.(type) {
	case event.LedgerCreated:
		rules = body.Rules
	case event.LedgerUpgraded:
		rules = body.Rules
	case event.RunOpened:
		if rules = body.Rules; rules < w.ledgerState.rules {
			w.breachf(run, e.Seq, "it opens under version %d of the rules, in a ledger that has gone on to version %d", rules, w.ledgerState.rules)
		}
	}
	if rules > event.RulesVersion {
		return failure(Unreadable, "run %d, event %d: version %d of the rules %v", run.ID, e.Seq, rules, event.ErrUnsupported)
	}
	w.ledgerState.rules = max(w.ledgerState.rules, rules)
	return nil
}

func (w *walk) checkTime(run *runCheck, e event.Event) {
	l := &w.ledgerState
	switch {
	case l.latestSinceUpgrade.Sub(e.Time) > event.ClockSkew:
		w.breachf(run, e.Seq, "its time is %s before that of an earlier event of the log", l.latestSinceUpgrade.Sub(e.Time))
	case l.latest.Sub(e.Time) > event.ClockSkew:
		w.warnOncef(WarnClock, run, "event %d of run %d is dated %s before an earlier event of the log, so its expiries and wall time may be wrong",
			e.Seq, run.ID, l.latest.Sub(e.Time))
	}
	if e.Time.After(l.latest) {
		l.latest = e.Time
	}
	if l.rules >= 2 && e.Time.After(l.latestSinceUpgrade) {
		l.latestSinceUpgrade = e.Time
	}
}

// ledgerEvent takes in an event of run 0.
func (w *walk) ledgerEvent(e event.Event) {
	l, shown := &w.ledgerState, LedgerEvent{Seq: e.Seq, Index: e.Index, Time: e.Time, Body: e.Body}
	note := e.Note()
	shown.Note = event.Note{By: clipNote(note.By), Reason: clipNote(note.Reason)}
	shown.Withheld = e.Payload.State == event.Withheld
	w.result.Ledger = append(w.result.Ledger, shown)
	w.confirmSuspects()
	switch body := e.Body.(type) {
	case event.LedgerCreated:
		l.unsettled = body.Succeeds != nil && body.Rules >= 2
	case event.Hold:
		l.holds[body.Run] = true
	case event.HoldReleased:
		delete(l.holds, body.Run)
	case event.Retention:
		l.retention = body.Period
	case event.Erasure:
		w.checkErasable(e, body.Run)
	case event.LedgerRestored:
		if body.InDoubt {
			l.unsettled, l.owesSettlement, l.doubtful = true, true, shown
		}
	case event.RestoreSettled:
		l.unsettled, l.owesSettlement = false, false
	}
}

// clipNote bounds what is kept of run 0, whose payloads may be as large as any.
func clipNote(text string) string {
	clipped := fmt.Sprintf("%.1000s", text)
	if len(clipped) < len(text) {
		return clipped + "…"
	}
	return clipped
}

func (w *walk) checkErasable(e event.Event, erased uint64) {
	l := &w.ledgerState
	erasure := retainedErasure{seq: e.Seq, run: erased, period: l.retention, at: e.Time}
	switch open := w.open[erased]; {
	case l.holds[erased] && w.exported.has(erased):
		w.breachOfCustody(erasure, "is under a legal hold")
	case l.holds[erased]:
		w.warnf(WarnErasedUnderHold, event.LedgerRun, "run %d, which the capsule does not hold, was erased under a legal hold", erased)
	case l.retention == 0:
	case open != nil:
		w.checkRetention(erasure, open.head.Time.UnixMicro())
	case w.exported.has(erased):
		l.retained = append(l.retained, erasure)
	}
}

func (w *walk) checkRetention(erasure retainedErasure, last int64) {
	if until := time.UnixMicro(last + int64(erasure.period)).UTC(); erasure.at.Before(until) {
		w.breachOfCustody(erasure, "must be kept until "+until.Format(time.RFC3339))
	}
}

func (w *walk) breachOfCustody(erasure retainedErasure, why string) {
	w.noteBreach(erasure.run, Breach{Run: event.LedgerRun, Seq: erasure.seq, Reason: fmt.Sprintf("it erases run %d, which %s", erasure.run, why)})
}

// checkRestored holds a governed run's event to what a restore that may have lost dispatches demands.
func (w *walk) checkRestored(run *runCheck, e event.Event) {
	l := &w.ledgerState
	switch e.Body.(type) {
	case event.RunOpened:
		if l.unsettled {
			if l.suspects = append(l.suspects, run.ID); w.ledgerIsCurrent() {
				w.confirmSuspects()
			}
		}
	case event.RunRestored:
		run.restored = e.Index
	case event.Dispatch:
		if restore, _ := l.doubtful.Body.(event.LedgerRestored); run.ID < l.doubtful.Index && run.restored < restore.Size {
			w.breachf(run, e.Seq, "a dispatch after a restore that may have lost some, and that did not pause the run")
		}
	}
}

// ledgerIsCurrent reports whether no event of run 0 can lie between the last one shown and the walk's place.
func (w *walk) ledgerIsCurrent() bool {
	run := w.open[event.LedgerRun]
	return run != nil && !run.blind && run.skips == w.skips
}

func (w *walk) confirmSuspects() {
	for _, run := range w.ledgerState.suspects {
		w.noteBreach(run, Breach{Run: run, Reason: "a governed run opens before a restore or a succession that may have lost others is settled"})
	}
	w.ledgerState.suspects = nil
}

// finishLedger needs the result's runs in order.
func (w *walk) finishLedger() {
	l := &w.ledgerState
	if l.gapped && l.rules >= 2 {
		w.addf(Incomplete, "run 0: some of the ledger's own events are left out, and version 2 demands all")
	}
	w.result.WholeLedger = !l.gapped && w.skips == 0
	for _, erasure := range l.retained {
		if run := w.result.run(erasure.run); run != nil {
			w.checkRetention(erasure, run.last)
		}
	}
	if l.owesSettlement && w.options.RequireAll {
		w.unmetf("the ledger was restored from a copy that may lack runs, and nobody has settled that")
	}
	w.warnOfRestores()
}

func (w *walk) warnOfRestores() {
	var settled uint64 // the index of the latest settlement
	for _, e := range w.result.Ledger {
		if _, settles := e.Body.(event.RestoreSettled); settles {
			settled = e.Index
		}
	}
	for _, e := range w.result.Ledger {
		restore, restores := e.Body.(event.LedgerRestored)
		if !restores {
			continue
		}
		lost := "it says that no dispatch was among them"
		if restore.InDoubt && e.Index < settled {
			lost = "whole runs and their effects may be among them, which the operator says are accounted for"
		} else if restore.InDoubt {
			lost = "whole runs and their effects may be among them, and no settlement is shown"
		}
		w.warnf(WarnRestored, event.LedgerRun, "on %s the ledger was restored from a copy of its first %d events, and any later ones are lost; %s",
			e.Time.Format(time.RFC3339), restore.Size, lost)
	}
}
