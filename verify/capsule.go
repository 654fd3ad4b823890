package verify

import (
	"bufio"
	"maps"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

// walk is the check of one capsule. It goes through the log from left to right.
type walk struct {
	*verifier
	sections *sectionReader
	claim    Claim

	frontier merkle.Frontier
	past     *Checkpoint // the tree at the size of the earlier checkpoint
	// Of the leaves shown: all, those that open a run, and those that open an exported run.
	shown, openings, exported indexSet
	skips                     uint64
	skippedInRun              bool

	ledger   event.Hash // of run 0's first envelope
	keys     keyHistory
	open     map[uint64]*runCheck
	erased   []erasedSpan
	erasures map[uint64][]event.Erasure

	ledgerState ledgerState
	// breached are the runs with a breach, and unpinnedRuns those under terms that the trust file does not pin.
	breached, unpinnedRuns indexSet
	// disclosers has, by digest, the judge of the first run that disclosed a policy.
	disclosers  map[event.Hash]RunJudge
	undisclosed []undisclosed
	// awaited has, by sealed run, the calls that were under way at the seal and have had no late result.
	awaited map[uint64][]uint64
}

func (v *verifier) capsule(r *bufio.Reader) error {
	sections, err := newSectionReader(r)
	if err != nil {
		return err
	}
	w := &walk{
		verifier: v, sections: sections, open: map[uint64]*runCheck{}, erasures: map[uint64][]event.Erasure{},
		shown: indexSet{}, openings: indexSet{}, exported: indexSet{}, breached: indexSet{}, unpinnedRuns: indexSet{},
		ledgerState: ledgerState{holds: map[uint64]bool{}}, disclosers: map[event.Hash]RunJudge{}, awaited: map[uint64][]uint64{},
	}
	if err := w.header(); err != nil {
		return err
	}
	w.notePast()
	for step := range steps(sections) {
		switch {
		case step.err != nil:
			err = step.err
		case step.isSkip:
			err = w.skip(step.skip)
		default:
			err = w.leaf(shownLeaf{step, w.frontier.Size()})
		}
		if err != nil {
			return err
		}
		w.notePast()
	}
	return w.finish()
}

func (w *walk) notePast() {
	if w.from != nil && w.frontier.Size() == w.from.Size {
		w.past = &Checkpoint{Head: w.frontier.Head()}
	}
}

func (w *walk) header() error {
	claim, err := w.sections.expect(sectionClaim)
	if err != nil {
		return err
	}
	if event.UnmarshalCBOR(claim, &w.claim) != nil || !w.claim.valid() {
		return failure(Unreadable, "the capsule's claim is malformed")
	}
	note, err := w.sections.expect(sectionCheckpoint)
	if err != nil {
		return err
	}
	if err := w.checkpoint(string(note)); err != nil {
		return err
	}
	result := &w.result
	result.Kind, result.Scope, result.Begin, result.End, result.Compact = KindCapsule, w.claim.Scope, w.claim.Begin, w.claim.End, w.claim.Compact
	if w.claim.End > result.Size {
		w.addf(Incomplete, "the capsule claims the log up to index %d, and its checkpoint has %d entries", w.claim.End-1, result.Size)
	}
	if w.claim.Scope == ScopeRange && w.claim.Begin > 1 {
		w.warnf(WarnRunsNotShown, event.LedgerRun, "runs that opened before log index %d are not shown, though they may have acted "+
			"within the range; ask for a period", w.claim.Begin)
	}
	return nil
}

// claims reports whether the capsule claims to hold every run that opens from begin up to end.
func (w *walk) claims(begin, end uint64) bool {
	return w.claim.Scope == ScopeAll || begin < w.claim.End && w.claim.Begin < end
}

func (w *walk) inPeriod(index uint64) bool {
	return w.claim.Scope == ScopePeriod && w.claims(index, index+1)
}

func (w *walk) skip(body []byte) error {
	begin := w.frontier.Size()
	var s skip
	if event.UnmarshalCBOR(body, &s) != nil || s.End <= begin || s.End > event.MaxInteger || w.frontier.AppendRange(s.End, s.Hashes) != nil {
		return failure(Unreadable, "the hashes that stand for the log from index %d on are malformed", begin)
	}
	if w.claims(begin, s.End) {
		w.addf(Incomplete, "log indexes %d to %d are left out, so runs may be missing", begin, s.End-1)
	}
	if !w.claim.Compact && !w.skippedInRun {
		w.checkNoRunOpen(begin, s.End)
	}
	w.skips++
	return nil
}

func (w *walk) checkNoRunOpen(begin, end uint64) {
	// Ranging over a map costs as much as it once held, which is too much for every skip.
	if len(w.open) == 1 && w.open[event.LedgerRun] != nil {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(w.open)) {
		if id != event.LedgerRun {
			w.skippedInRun = true
			w.addf(Incomplete, "run %d: from event %d on, events may be missing: log indexes %d to %d are left out before its seal",
				id, w.open[id].head.Events, begin, end-1)
			return
		}
	}
}

// shownLeaf is a leaf's step at its place in the log.
type shownLeaf struct {
	*step
	index uint64
}

func (w *walk) leaf(l shownLeaf) error {
	if l.leafErr != nil {
		return failure(Unreadable, "log index %d: %v", l.index, l.leafErr)
	}
	if l.Run == event.LedgerRun && w.note.rotatesAt(l.index) {
		w.keys.before = w.frontier.Head()
	}
	w.frontier.Append(l.leafHash)
	w.shown.add(l.index)
	if l.Run == l.index {
		w.opening(l)
	}
	run := w.open[l.Run]
	switch {
	case l.Run > l.index:
		w.addf(Tampered, "log index %d bears run %d, which cannot have opened yet", l.index, l.Run)
	case w.shown.has(l.Run) && !w.openings.has(l.Run):
		w.addf(Tampered, "log index %d bears run %d, and the leaf at index %d opens no run", l.index, l.Run, l.Run)
	case run != nil:
		return w.event(run, l)
	case w.exported.has(l.Run):
		w.addf(Tampered, "run %d: log index %d bears the run after its seal", l.Run, l.index)
	case l.hasEnvelope:
		w.addf(Incomplete, "run %d: the capsule has its event at log index %d, and not its opening", l.Run, l.index)
	case w.inPeriod(l.index):
		w.addf(Incomplete, "run %d has an event within the period, at log index %d, and is missing", l.Run, l.index)
	}
	return nil
}

// opening begins the check of a run, if the capsule exports it or should.
func (w *walk) opening(l shownLeaf) {
	w.openings.add(l.index)
	if !l.hasEnvelope {
		if w.claims(l.index, l.index+1) {
			w.addf(Incomplete, "run %d is in the log and within the capsule's scope, and is missing", l.Run)
		}
		return
	}
	w.exported.add(l.index)
	w.open[l.Run] = w.newRunCheck(l.Run)
}

func (w *walk) finish() error {
	intact, err := w.sections.finish()
	if err != nil {
		return err
	}
	if got, want := w.frontier.Head(), w.result.Head; got.Size != want.Size {
		w.addf(Tampered, "the capsule accounts for %d log entries, and its checkpoint has %d", got.Size, want.Size)
	} else if got != want {
		w.addf(Tampered, "the capsule's leaves and hashes do not lead to the signed root")
	}
	w.extends(w.past)
	w.checkRotationsShown()
	w.closeRuns()
	w.checkErasures()
	w.finishLedger()
	w.sumUpConduct()
	if !intact {
		w.addf(Tampered, "the capsule's checksum does not match: the file changed after it was written")
	}
	w.result.Ignored += w.sections.ignored
	return nil
}

// indexSet is a set of log indexes, a bit for each.
type indexSet map[uint64]uint64

func (s indexSet) add(index uint64)      { s[index/64] |= 1 << (index % 64) }
func (s indexSet) has(index uint64) bool { return s[index/64]&(1<<(index%64)) != 0 }
