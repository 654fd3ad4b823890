package verify

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// runCheck follows one exported run up to its seal.
type runCheck struct {
	Run
	head event.Head
	// blind says that an event since head was not shown, and skips how many skips the walk had made by head.
	blind bool
	skips uint64
	keep  bool

	// state is nil once the run can no longer be judged.
	state *projections.Run
	judge RunJudge
	// lacksOpening and lacks say that the opening's payload, or that of a proposal or a refused ruling, is not at hand.
	lacksOpening, lacks bool
	// underPinnedPolicy says that a Judge has read a pinned policy and found the charter to follow from it.
	underPinnedPolicy bool
	// erased is one more than the position of the run's latest span in walk.erased.
	erased int
	// restored is the log index of its latest run_restored.
	restored uint64
	// late is set while the run has the form of a late result.
	late *lateResult

	warned []WarningCode
	// repeats counts the dispatches of writes that had several, and reached holds the writes whose sandbox touched the world.
	repeats map[uint64]uint64
	reached map[uint64]reach
}

func (w *walk) newRunCheck(id uint64) *runCheck {
	run := &runCheck{Run: Run{ID: id, Conduct: NotJudged, ButForErasure: NotJudged, Shortfall: "it was observed, under no policy"}}
	if id != event.LedgerRun {
		run.state, run.keep = &projections.Run{}, w.options.Keep != nil && w.options.Keep(id)
	}
	return run
}

func (w *walk) event(run *runCheck, l shownLeaf) error {
	switch {
	case !l.hasEnvelope:
		// Version 1 brought only those events of run 0 that the other runs need.
		if run.ID != event.LedgerRun || w.claim.Scope == ScopeAll || w.inPeriod(l.index) {
			w.failAt(Incomplete, run.ID, run.head.Events, "it is in the log, and missing from the capsule")
		} else {
			w.ledgerState.gap()
		}
		run.blind, run.state = true, nil
		return nil
	case !l.isLogged:
		w.failAt(Tampered, run.ID, run.head.Events, "the envelope is not the one that the log holds")
		run.blind, run.state = true, nil
		return nil
	case l.decodeErr != nil:
		return failure(Unreadable, "run %d, event %d: %v", run.ID, run.head.Events, l.decodeErr)
	}
	e := l.event
	e.Run, e.Index = l.Run, l.index
	w.countIgnored(e)
	w.follow(run, e)
	w.payload(run, &e, l)
	w.bindToLedger(e)
	if err := w.checkVersion(run, e); err != nil {
		return err
	}
	w.checkTime(run, e)
	if run.ID == event.LedgerRun {
		w.ledgerEvent(e)
	}
	w.judge(run, e)
	if opening, opens := e.Body.(event.RunOpened); opens {
		run.late = w.beginLate(e, opening)
	} else if run.late != nil && !run.late.takes(e.Body) {
		run.late = nil
	}
	if w.inPeriod(e.Index) {
		if w.result.Last = e.Time; e.Index == w.claim.Begin {
			w.result.First = e.Time
		}
	}
	if _, votes := e.Body.(event.Vote); votes {
		run.Votes++
	}
	if run.keep {
		run.History = append(run.History, e)
	}
	if run.head.Sealed && run.ID != event.LedgerRun {
		w.closeRun(run)
	}
	return nil
}

func (w *walk) follow(run *runCheck, e event.Event) {
	if err := run.head.Follow(e); err != nil {
		unseen := run.blind || run.skips != w.skips
		switch {
		case !errors.Is(err, event.ErrGap) || !unseen:
			w.failAt(Tampered, run.ID, e.Seq, err)
		case run.ID != event.LedgerRun:
			w.failAt(Incomplete, run.ID, e.Seq, err)
		default:
			w.ledgerState.gap()
		}
		run.state = nil
	}
	run.head, run.blind, run.skips = e.Head(), false, w.skips
}

func (w *walk) payload(run *runCheck, e *event.Event, l shownLeaf) {
	switch {
	case e.Payload.State == event.Absent:
		if l.hasPayload || l.erased {
			w.failAt(Tampered, run.ID, e.Seq, "the capsule gives it a payload, and its envelope commits to none")
		}
	case l.hasPayload:
		if e.Payload.State != event.Present {
			w.failAt(Tampered, run.ID, e.Seq, event.ErrCommitment)
		}
	case l.erased:
		e.Payload.State = event.Erased
		run.Erased++
		w.noteErased(run, e.Seq)
	default:
		run.Withheld++
	}
}

// bindToLedger ties run 0 to the checkpoint, and each opening to run 0.
func (w *walk) bindToLedger(e event.Event) {
	switch body := e.Body.(type) {
	case event.LedgerCreated:
		w.ledger, w.keys.first, w.result.Succeeds = e.Hash, body.Keys[0], body.Succeeds
		if body.Origin != w.result.Origin {
			w.failAt(Tampered, e.Run, e.Seq, "the ledger was created under another origin than its checkpoint's")
		}
	case event.RunOpened:
		if w.ledger == (event.Hash{}) {
			w.failAt(Incomplete, event.LedgerRun, 0, "the ledger's creation is missing from the capsule")
		} else if body.Ledger != w.ledger {
			w.failAt(Tampered, e.Run, e.Seq, "the run was opened in another ledger")
		}
		if body.Charter != nil {
			if err := w.trust.checkCharter(e.Run, body.Charter); err != nil {
				w.unpinned.add(err)
				w.unpinnedRuns.add(e.Run)
			}
		}
	case event.KeyRotated:
		w.rotation(e, body)
	case event.Erasure:
		w.noteErasure(body)
	}
}

func (w *walk) closeRun(run *runCheck) {
	delete(w.open, run.ID)
	run.Events, run.Sealed, run.last = run.head.Events, run.head.Sealed, run.head.Time.UnixMicro()
	if state := run.state; state != nil {
		run.Name, run.Mode, run.Phase = state.Name, state.Mode, state.Phase
		if state.Governance != nil {
			run.InDoubt = len(state.Unsettled())
			w.assess(run)
			w.warnOfRepeats(run)
		} else if run.late != nil {
			w.finishLate(run)
		}
	}
	w.result.Runs = append(w.result.Runs, run.Run)
}

// closeRuns ends the runs that have no seal, and puts all in order.
func (w *walk) closeRuns() {
	delete(w.open, event.LedgerRun)
	for _, id := range slices.Sorted(maps.Keys(w.open)) {
		if w.claim.Compact {
			w.addf(Incomplete, "run %d: from event %d on, events may be missing: a compact capsule must reach the seal", id, w.open[id].head.Events)
		}
		w.closeRun(w.open[id])
	}
	if len(w.result.Runs) == 0 {
		w.addf(Incomplete, "the capsule holds no run")
	}
	slices.SortFunc(w.result.Runs, func(a, b Run) int { return cmp.Compare(a.ID, b.ID) })
}
