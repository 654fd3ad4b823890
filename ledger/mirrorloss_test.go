package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/ledger/internal/mirror"
)

// rollBack makes the files whose names have the prefix what they were.
func (s *site) rollBack(to map[string][]byte, prefix string) {
	s.t.Helper()
	for name := range s.files() {
		if _, was := to[name]; !was && strings.HasPrefix(name, prefix) {
			check(s.t, s.disk.RemoveAll(mirrorHome+"/"+name))
		}
	}
	for name, content := range to {
		if strings.HasPrefix(name, prefix) {
			check(s.t, s.store.Replace(s.t.Context(), name, content))
		}
	}
}

// step has the mirror take one more run, and returns the checkpoint.
func (s *site) step(l *local, text string) []byte {
	s.t.Helper()
	start(s.t, l, "", says(text)...)
	note := checkpointOf(s.t, l)
	check(s.t, l.coverInMirror(s.t.Context(), l.store.Size()))
	return note
}

func (s *site) wantRestores(released []byte) {
	s.t.Helper()
	m := s.machine()
	m.guardLost = s.mode == MirrorCopy
	check(s.t, errorOf(m.restore(MirrorRestore{From: released})))
}

func TestAMirrorThatIsRolledBackUnderItsWriterGetsTheRestAgain(t *testing.T) {
	for _, mode := range []MirrorMode{MirrorCopy, MirrorGuard, MirrorDispatch} {
		for _, part := range []string{"", "steps/", "payloads/", "envelopes/"} {
			t.Run(fmt.Sprint(mode, " ", part), func(t *testing.T) {
				t.Parallel()
				s := newSite(t, mode)
				l := s.machine().create()
				s.step(l, "forget me")
				before := s.files()
				erase(t, l, Erasure{Run: 1})
				s.step(l, "forget me later")
				later := l.store.Size() - 2
				s.step(l, "c")
				s.rollBack(before, part)
				if part == "envelopes/" {
					auditAll(t, l)
				}
				s.wantRestores(s.step(l, "d"))
				equal(t, "the repairs", l.Status().MirrorRepairs, 1)
				erase(t, l, Erasure{Run: later})
				equal(t, "the mirror has what was erased", s.holds("forget me"), false)
				s.wantSound(l)
				equal(t, "the mirror's mode", must(l.mirror.remote.Tip(t.Context())).Mode, mirror.Mode(mode))
			})
		}
	}
}

func auditNext(t *testing.T, l *local, a *mirrorAudit) error {
	var w *mirror.Writer
	var steps uint64
	err := l.withMirror(t.Context(), func(context.Context) error {
		w, steps = l.mirror.writer, l.mirror.writer.Tip().Steps
		return nil
	})
	if err != nil {
		return err
	}
	return l.auditMirror(t.Context(), a, w, steps)
}

// auditAll goes through two stretches, which no test's mirror exceeds.
func auditAll(t *testing.T, l *local) {
	t.Helper()
	a := new(mirrorAudit)
	for range 2 {
		check(t, auditNext(t, l, a))
	}
}

func TestNoCheckpointIsReleasedOverARollbackAtAnyRequest(t *testing.T) {
	t.Parallel()
	for n, reached := 1, true; reached; n++ {
		s := newSite(t, MirrorGuard)
		m := s.machine()
		l := m.create()
		s.step(l, "a")
		before := s.files()
		s.step(l, "b")
		s.step(l, "c")
		var mu sync.Mutex
		var writes int
		m.through(func(verb, _ string, do func() error) error {
			mu.Lock()
			defer mu.Unlock()
			// Each write is met once just before it, and once just after.
			count := func() {
				if verb != "create" {
					return
				}
				if writes++; writes == n {
					s.rollBack(before, "")
				}
			}
			count()
			defer count()
			return do()
		})
		released := s.step(l, "d")
		m.mend()
		mu.Lock()
		reached = writes >= n
		mu.Unlock()
		if !reached && n < 6 {
			t.Fatalf("a step has only %d moments", n)
		}
		s.wantRestores(released)
		s.wantSound(l)
	}
}

func TestAnIdleOrClosingWriterNoticesARollback(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	before := s.files()
	released := s.step(l, "a")
	s.rollBack(before, "")
	l.mirror.nudge()
	eventually(func() bool { status := l.Status(); return status.MirrorRepairs == 1 && status.Mirrored == status.Size })
	s.wantRestores(released)
	s.rollBack(before, "")
	check(t, l.Close())
	s.wantRestores(released)
}

func TestAReplicaThatComesBackIsNoOtherWriter(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	s.step(l, "a")
	behind := s.files()
	for range 4 {
		s.step(l, "b")
	}
	ahead := s.files()
	s.rollBack(behind, "")
	s.step(l, "c")
	s.rollBack(ahead, "")
	s.wantRestores(s.step(l, "d"))
	s.wantSound(l)
}

func TestAMirrorThatIsRolledBackToAForgottenWriterIsStillTheLedgers(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	m := s.machine()
	check(t, m.create().Close())
	before := s.files()
	for range knownWriters + 3 {
		l := m.open()
		start(t, l, "")
		check(t, l.Close())
	}
	s.rollBack(before, "")
	l := m.open()
	s.wantSound(l)
	equal(t, "the repairs", l.Status().MirrorRepairs, 1)
}

func TestAWriterStopsIfAStandbyHasGoneOnFromItsRolledBackMirror(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	old := s.machine()
	l := old.create()
	before := s.files()
	for range 6 {
		s.step(l, "lost")
	}
	old.cut()
	s.rollBack(before, "")
	_, next := s.restored()
	s.step(next, "the standby's")
	start(t, l, "")
	old.mend()
	wantError(t, errorOf(l.Checkpoint(t.Context())), ErrFenced)
	s.wantSound(next)
}

func TestAnyFileThatIsDeletedFromAMirrorIsSentAgainOrStopsCheckpoints(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	m := s.machine()
	l := m.create()
	s.step(l, "forget me")
	start(t, l, "", blanks(300)...)
	s.step(l, "b")
	erase(t, l, Erasure{Run: 1})
	s.step(l, "c")
	check(t, l.Close())
	vital := []string{mirror.FormatFile, "payloads/secret", "steps/000000000000/0000"}
	for _, name := range slices.Sorted(maps.Keys(s.files())) {
		for _, running := range []bool{false, true} {
			s := siteOn(t, s.disk.CrashClone(vfs.CrashCloneCfg{}), s.mode)
			next := s.machine()
			next.disk = m.disk.CrashClone(vfs.CrashCloneCfg{})
			if !running {
				check(t, s.store.Remove(t.Context(), name))
			}
			l, err := openLocal(home, next.options())
			if running {
				check(t, err)
				check(t, s.store.Remove(t.Context(), name))
				_ = auditNext(t, l, new(mirrorAudit)) // the checkpoint shows what came of it
			}
			var released []byte
			if err == nil {
				start(t, l, "")
				released, err = l.Checkpoint(t.Context())
				l.Close()
			}
			if slices.Contains(vital, name) != (err != nil) {
				t.Fatalf("without %s, running %v: %v", name, running, err)
			}
			if err == nil {
				s.wantRestores(released)
				equal(t, "the mirror has what was erased", s.holds("forget me"), false)
			}
		}
	}
}

// A bucket, unlike a folder, takes writes after it has been emptied.
func TestAMirrorThatIsEmptiedUnderItsWriterStopsCheckpoints(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	s.step(l, "a")
	before := s.files()
	s.rollBack(nil, "")
	start(t, l, "")
	wantMessage(t, errorOf(l.Checkpoint(t.Context())), "is empty")
	wantError(t, l.Status().Fault, ErrMirror)
	s.rollBack(before, "")
	s.wantRestores(s.step(l, "b"))
}

func TestGapsAreFoundAcrossStretches(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	for range mirror.Stretch + 20 {
		s.step(l, "a")
	}
	auditAll(t, l)
	equal(t, "the repairs of a whole mirror", l.Status().MirrorRepairs, 0)
	for n := mirror.Stretch - 3; n < mirror.Stretch+3; n++ {
		check(t, s.store.Remove(t.Context(), fmt.Sprintf("steps/000000000000/%04d", n)))
	}
	auditAll(t, l)
	equal(t, "the repairs", l.Status().MirrorRepairs, 1)
	s.wantRestores(s.step(l, "b"))
}
