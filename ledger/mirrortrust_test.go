package ledger

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func (s *site) lastStep() (name string, content []byte) {
	files := s.files()
	name = slices.Max(slices.DeleteFunc(slices.Collect(maps.Keys(files)), func(name string) bool { return !strings.HasPrefix(name, "steps/") }))
	return name, files[name]
}

func TestALedgerThatOpensWhileItsMirrorIsAwayHasItsWholeLag(t *testing.T) {
	for _, mode := range []MirrorMode{MirrorCopy, MirrorGuard} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			m := newSite(t, mode).machine()
			l := m.create()
			run := start(t, l, "job", blanks(100)...)
			check(t, l.Close())
			m.configure(fmt.Sprintf("mirror: {to: /mirror, mode: %s, max_lag: 20}\n", mode))
			m.cut()
			for range 2 {
				l = m.open()
				add(t, l, run, blanks(10)...)
				wantError(t, l.Close(), ErrMirror)
			}
			wantError(t, errorOf(m.open().Append(t.Context(), run, Batch{Events: blanks(1)})), ErrLag)
		})
	}
}

func TestAFencedFolderStaysSoWhileTheMirrorIsAway(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	old := s.machine()
	l := old.create()
	start(t, l, "job")
	checkpointOf(t, l)
	s.restored()
	_, _ = l.Start(t.Context(), Opening{}) // it may have noticed already
	wantError(t, l.Close(), ErrFenced)
	old.cut()
	wantError(t, errorOf(openLocal(home, old.options())), ErrFenced)
}

func TestAWritersCheckTellsThatTheMirrorHasLostItsEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	start(t, l, "job", says("one")...)
	checkpointOf(t, l)
	// The turn keeps the writer from sending it again.
	check(t, l.mirror.turn.take(t.Context()))
	defer l.mirror.turn.release()
	last, _ := s.lastStep()
	check(t, s.store.Remove(t.Context(), last))
	checked, err := l.Check(t.Context())
	check(t, err)
	wantError(t, checked.Err(), ErrMirrorUnfit)
}

func TestAStoppedWritersErasureDoesNotUndoItsSuccessors(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	old := s.machine()
	l := old.create()
	run := start(t, l, "job", says("the loser erases this", "the winner erases this")...)
	checkpointOf(t, l)
	var once atomic.Bool
	old.through(func(verb, name string, do func() error) error {
		if verb == "list" && name == "payloads" && !once.Swap(true) {
			_, next := s.restored()
			check(t, errorOf(next.Erase(t.Context(), Erasure{Run: run, Seqs: []uint64{2}, Reason: "asked"})))
		}
		return do()
	})
	wantError(t, errorOf(l.Erase(t.Context(), Erasure{Run: run, Seqs: []uint64{1}, Reason: "asked"})), ErrFenced)
	equal(t, "the mirror has what the winner erased", s.holds("the winner erases this"), false)
}

// A step's mode is not signed, and object lock does not keep anyone from adding a step.
func TestARestoreBelievesNoStrongerModeThanItIsTold(t *testing.T) {
	t.Parallel()
	forged := func(mode MirrorMode) *site {
		s := newSite(t, mode)
		check(t, s.machine().create().Close())
		name, step := s.lastStep()
		check(t, s.store.Replace(t.Context(), name, bytes.Replace(step, []byte(`"`+mode+`"`), []byte(`"dispatch"`), 1)))
		return s
	}
	result, err := forged(MirrorGuard).machine().restore(MirrorRestore{Mirror: Mirror{Mode: MirrorGuard}})
	check(t, err)
	equal(t, "in doubt", result.InDoubt, true)

	s := forged(MirrorCopy)
	result, err = s.withoutGuard().restore(MirrorRestore{Mirror: Mirror{Mode: MirrorCopy}})
	check(t, err)
	wantError(t, result.ReadOnly, ErrGuard)
	wantMessage(t, errorOf(s.withoutGuard().restore(MirrorRestore{Mirror: Mirror{Mode: MirrorCopy}, TakeOver: true})), "its mode is copy")
}

func TestAStandbysSettingsOfTheMirrorOutliveTheRestore(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorDispatch)
	check(t, s.machine().create().Close())
	m := s.machine()
	check(t, makeFolder(m.disk, home))
	m.configure("mirror: {to: /mirror, max_lag: 7}\n")
	result, err := m.restore(MirrorRestore{})
	check(t, err)
	equal(t, "in doubt", result.InDoubt, true)
	l := m.open()
	equal(t, "the lag", l.mirror.maxLag, 7)
	equal(t, "the mode", l.Status().Mirror, MirrorGuard)
}

// The guard knows nothing of a dispatch that no checkpoint covered yet.
func TestARestoredBackupOfGovernedRunsIsInDoubt(t *testing.T) {
	t.Parallel()
	m := newSite(t, "").machine()
	l := createIn(t, home, Setup{}, m.options())
	opened, err := l.Start(t.Context(), governed("job"))
	check(t, err)
	var backup bytes.Buffer
	check(t, errorOf(l.Backup(t.Context(), &backup)))
	check(t, l.Close())
	check(t, m.disk.RemoveAll(home+"/"+storeFolder))

	result, err := Restore(t.Context(), home, &backup, Setup{}, m.options())
	check(t, err)
	equal(t, "in doubt", result.InDoubt, true)
	l = m.open()
	equal(t, "the run", typesOf(t, l, opened.Run), "fingerprint_key run_restored")
	wantError(t, errorOf(l.Start(t.Context(), governed("perhaps a lost one"))), ErrUnsettled)
}
