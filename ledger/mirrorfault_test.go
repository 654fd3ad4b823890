package ledger

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
)

// told is what a writer has told its callers.
type told struct {
	released   []byte
	dispatched uint64
	erased     bool
}

// work opens the ledger, appends, dispatches, signs and erases, and goes on after any failure.
func work(t *testing.T, m *machine) (p told) {
	l, err := openLocal(home, m.options())
	check(t, err)
	defer l.Close()
	secret, err := l.Start(t.Context(), Opening{Name: "secret", Events: says("forget me")})
	check(t, err)
	run := start(t, l, "kept", blanks(300)...)
	if appended, err := l.Append(t.Context(), run, Batch{Events: []event.Draft{dispatch}}); err == nil {
		p.dispatched = appended.Index + 1
	}
	p.erased = errorOf(l.Erase(t.Context(), Erasure{Run: secret.Run, Reason: "asked"})) == nil
	add(t, l, run, says("last")...)
	p.released, _ = l.Checkpoint(t.Context())
	return p
}

func TestEachRequestToTheMirrorFailsInTurn(t *testing.T) {
	for _, c := range []struct{ kept, lasts bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			for n, reached := 1, true; reached; n++ {
				s := newSite(t, MirrorDispatch)
				m := s.machine()
				check(t, m.create().Close())
				hasCome := m.failFrom(n, c.kept, c.lasts)
				p := work(t, m)
				if reached = hasCome(); !reached && (!p.erased || p.released == nil || n < 20) {
					t.Fatalf("without a fault, %d requests gave %+v", n, p)
				}
				// The machine is lost, and the mirror's disk loses power.
				random := rand.New(rand.NewPCG(uint64(n), 0))
				keepsPromises(t, siteOn(t, s.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * (n % 2), RNG: random}), s.mode), p)
				// Or the machine comes back.
				m.mend()
				l := m.open()
				check(t, l.Close())
				l = m.open()
				s.wantSound(l)
				equal(t, "the mirror has the erased payload", s.holds("forget me"), false)
				check(t, l.Close())
			}
		})
	}
}

func keepsPromises(t *testing.T, s *site, p told) {
	t.Helper()
	if p.erased && s.holds("forget me") {
		t.Fatal("an erasure was reported as done, and the mirror has the payload")
	}
	_, l := s.restored()
	log := agreesWithLog(t, l)
	if p.released != nil {
		signsPrefix(t, l, p.released, log)
	}
	if p.dispatched > 0 && log[p.dispatched-1].Body.Type() != "dispatch" {
		t.Fatal("a dispatch that was let through is lost")
	}
	recorded := strings.Contains(typesOf(t, l, 0), "erasure")
	if _, err := l.RunNamed("secret"); recorded && !errors.Is(err, ErrNotFound) || p.erased && !recorded {
		t.Fatalf("the erasure is recorded: %v; the run's name: %v", recorded, err)
	}
	check(t, l.Close())
	if recorded && s.holds("forget me") {
		t.Fatal("the successor has not finished the erasure")
	}
}

func TestAPowerLossAtEachRequestLeavesALedgerThatGoesOn(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorDispatch)
	m := s.machine()
	check(t, m.create().Close())
	type moment struct{ ledger, mirror *vfs.MemFS }
	var moments []moment
	turn := make(turn, 1)
	m.through(func(verb, _ string, do func() error) error {
		_ = turn.take(t.Context())
		defer turn.release()
		err := do()
		if verb != "get" && verb != "list" {
			moments = append(moments, moment{m.disk.CrashClone(vfs.CrashCloneCfg{}), s.disk.CrashClone(vfs.CrashCloneCfg{})})
		}
		return err
	})
	work(t, m)
	if len(moments) < 10 {
		t.Fatalf("there are only %d moments", len(moments))
	}
	for _, at := range moments {
		s := siteOn(t, at.mirror, s.mode)
		m := s.machine()
		m.disk = at.ledger
		check(t, m.open().Close())
		l := m.open()
		s.wantSound(l)
		if strings.Contains(typesOf(t, l, 0), "erasure") && s.holds("forget me") {
			t.Fatal("the erasure was not finished")
		}
		check(t, l.Close())
	}
}

func TestAnErasureWhileTheMirrorIsAwayIsReportedAndFinishedLater(t *testing.T) {
	for _, mode := range []MirrorMode{MirrorCopy, MirrorGuard} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, mode)
			m := s.machine()
			l := m.create()
			run := start(t, l, "job", says("forget me", "keep me")...)
			s.wantSound(l)
			m.cut()
			wantError(t, errorOf(l.Erase(t.Context(), Erasure{Run: run, Seqs: []uint64{1}, Reason: "asked"})), ErrMirror)
			equal(t, "what is left here", textOf(t, l, run), " keep me")
			equal(t, "the unfinished erasures", l.Status().MirrorErasures, 1)
			equal(t, "the mirror has the payload", s.holds("forget me"), true)
			m.mend()
			eventually(func() bool { return l.Status().MirrorErasures == 0 })
			equal(t, "the mirror has the payload", s.holds("forget me"), false)
			equal(t, "what a restore has", textOf(t, s.copy(), run), " keep me")
		})
	}
}

func TestErasureChangesNothingButPayloadsAndReachesALosersUploads(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	old := s.machine()
	l := old.create()
	run := start(t, l, "job", says("forget me")...)
	checkpointOf(t, l)
	// The old writer's upload arrives after its successor has begun, and it dies before it learns of that.
	var late atomic.Pointer[func() error]
	old.through(func(verb, name string, do func() error) error {
		if verb == "create" && strings.HasPrefix(name, "payloads/") {
			late.Store(&do)
		}
		return errLineCut
	})
	add(t, l, run, says("forget me too")...)
	wantError(t, l.Close(), ErrMirror)
	m, next := s.restored()
	check(t, (*late.Load())())
	equal(t, "the mirror has the loser's payload", s.holds("forget me too"), true)

	m.through(func(verb, name string, do func() error) error {
		if (verb == "replace" || verb == "remove") && !strings.HasPrefix(name, "payloads/") {
			t.Errorf("%s of %s", verb, name)
		}
		return do()
	})
	check(t, errorOf(next.Erase(t.Context(), Erasure{Run: run, Reason: "asked"})))
	equal(t, "the mirror has a payload", s.holds("forget me"), false)
	s.wantSound(next)
}

func TestPayloadsThatArePutBackIntoTheMirrorStayErased(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	run := start(t, l, "job", says("forget me")...)
	checkpointOf(t, l)
	before := s.files()
	erasure := Erasure{Run: run, Reason: "asked"}
	check(t, errorOf(l.Erase(t.Context(), erasure)))
	for name, content := range before {
		check(t, s.store.Replace(t.Context(), name, content))
	}
	restored := s.copy()
	equal(t, "what a restore has", textOf(t, restored, run), "")
	wantError(t, errorOf(restored.RunNamed("job")), ErrNotFound)
	checked, err := l.Check(t.Context())
	check(t, err)
	wantMessage(t, checked.Err(), "still has what was erased of run 1")
	check(t, errorOf(l.Erase(t.Context(), erasure)))
	equal(t, "the mirror has the payload", s.holds("forget me"), false)
	s.wantSound(l)
}

func TestAnErasureDuringAnUploadOrARestoreIsNoDamage(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorCopy)
	m := s.machine()
	l := m.create()
	m.cut()
	run := start(t, l, "first", says("one")...)
	stale := checkpointOf(t, l)
	wantError(t, errorOf(l.Erase(t.Context(), Erasure{Run: run, Reason: "asked"})), ErrMirror)
	// Nothing may publish the checkpoint from before the erasure over payloads from after it.
	check(t, l.custody.erasing.take(t.Context()))
	checkpoint, err := l.signedNote(stale)
	check(t, err)
	m.mend()
	if err := l.publish(t.Context(), checkpoint); !errors.Is(err, errErasedMeanwhile) && l.Status().Mirrored != l.Status().Size {
		t.Fatalf("a step ends before an erasure that it shows: %v", err)
	}
	l.custody.erasing.release()

	run = start(t, l, "second", says("two")...)
	s.wantSound(l)
	reader := s.withoutGuard()
	var once atomic.Bool
	reader.through(func(_, name string, do func() error) error {
		if strings.HasPrefix(name, "payloads/secret") && !once.Swap(true) {
			check(t, errorOf(l.Erase(t.Context(), Erasure{Run: run, Reason: "asked"})))
		}
		return do()
	})
	result, err := reader.restore(MirrorRestore{})
	check(t, err)
	equal(t, "the restored events", result.Events, l.Status().Size)
}

func TestADamagedMirrorIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	run := start(t, l, "job", blanks(300)...)
	checkpointOf(t, l)
	add(t, l, run, says("last")...)
	last := checkpointOf(t, l)
	check(t, l.Close())
	files, random := s.files(), rand.New(rand.NewPCG(1, 2))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		flipped := bytes.Clone(files[name])
		at := random.IntN(len(flipped))
		if strings.HasPrefix(name, "steps/") {
			at = bytes.LastIndex(flipped, []byte(`"step":`)) + 7 // not every byte of a step is signed
		}
		flipped[at] ^= 1
		for _, content := range [][]byte{nil, flipped, files[name][:len(flipped)/2]} {
			if check(t, s.store.Remove(t.Context(), name)); content != nil {
				check(t, s.store.Create(t.Context(), name, content))
			}
			m := s.machine()
			if _, err := m.restore(MirrorRestore{From: last}); !errors.Is(err, ErrMirrorUnfit) || hasStore(m.disk, home) {
				t.Fatalf("with %d of %d bytes of %s: %v", len(content), len(flipped), name, err)
			}
		}
		check(t, s.store.Replace(t.Context(), name, files[name]))
	}
	check(t, errorOf(s.machine().restore(MirrorRestore{From: last})))
}

// Whoever can write to a mirror can make its files agree with each other, and cannot sign.
func TestAMirrorThatWasExtendedWithoutTheKeyIsRefused(t *testing.T) {
	for want, forge := range map[string]func(*testing.T, *local){
		"damaged or another ledger's": func(t *testing.T, l *local) {
			ring := *l.keys.Load()
			check(t, l.arm(&ring, ed25519.NewKeyFromSeed(noise(3, ed25519.SeedSize))))
			l.keys.Store(&ring)
		},
		"no erasure of it is recorded": func(_ *testing.T, l *local) { l.store.Hide(event.Erasure{Run: 1, FirstSeq: 1, LastSeq: 1}) },
	} {
		s := newSite(t, MirrorGuard)
		l := s.machine().create()
		forge(t, l)
		start(t, l, "job", says("one")...)
		checkpointOf(t, l)
		_, err := s.machine().restore(MirrorRestore{})
		wantError(t, err, ErrMirrorUnfit)
		wantMessage(t, err, want)
	}
}

func TestCheckNamesADamagedOrRolledBackMirror(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	m := s.machine()
	l := m.create()
	start(t, l, "job", says("one")...)
	check(t, l.Close())
	checked := func(offline bool) error {
		options := m.options()
		options.ReadOnly, options.Offline = true, offline
		l := openIn(t, home, options)
		defer l.Close()
		checked, err := l.Check(t.Context())
		check(t, err)
		return checked.Err()
	}
	check(t, checked(false))
	check(t, s.store.Remove(t.Context(), "steps/000000000000/0002"))
	wantMessage(t, checked(false), "has only 1 of the 3 events")
	check(t, s.store.Replace(t.Context(), "payloads/secret", []byte("?")))
	wantMessage(t, checked(false), "payloads/secret is damaged")
	check(t, checked(true))
}

func TestAPowerLossDuringARestoresFirstOpenPausesEachRunOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	for _, name := range []string{"a", "b"} {
		check(t, errorOf(l.Start(t.Context(), governed(name))))
	}
	check(t, l.Close())
	m := s.machine()
	check(t, errorOf(m.restore(MirrorRestore{})))
	// The clock is read before each event.
	var moments []*machine
	options := m.options()
	options.Now = func() time.Time {
		at := siteOn(t, s.disk.CrashClone(vfs.CrashCloneCfg{}), s.mode).machine()
		at.disk = m.disk.CrashClone(vfs.CrashCloneCfg{})
		moments = append(moments, at)
		return time.Now()
	}
	openIn(t, home, options)
	equal(t, "the moments", len(moments), 3)
	for _, at := range moments {
		l := at.open()
		equal(t, "the runs", typesOf(t, l, 1)+", "+typesOf(t, l, 3), "fingerprint_key run_restored, fingerprint_key run_restored")
		equal(t, "run 0", typesOf(t, l, 0), "ledger_restored ledger_restarted")
	}
}
