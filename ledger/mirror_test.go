package ledger

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/objects"
)

func TestAMirrorRestoresTheSameLogWithItsNamesKeysAndTags(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	old := s.machine()
	l := old.create()
	opening := Opening{Name: "job", Key: "start", Subjects: []string{"customer"}, Events: says("one", "")}
	opened, err := l.Start(t.Context(), opening)
	check(t, err)
	batch := Batch{Key: "second", Events: says(string(noise(1, 3<<20)))}
	check(t, errorOf(l.Append(t.Context(), opened.Run, batch)))
	add(t, l, opened.Run, blanks(700)...)
	released, text := checkpointOf(t, l), textOf(t, l, opened.Run)
	old.cut()
	add(t, l, opened.Run, says("lost")...)

	_, next := s.restored()
	equal(t, "the trust file", next.TrustFile(), l.TrustFile())
	equal(t, "the payloads are the same", textOf(t, next, opened.Run) == text, true)
	equal(t, "run 0", typesOf(t, next, 0), "ledger_restored")
	again, err := next.Start(t.Context(), opening)
	check(t, err)
	repeated, err := next.Append(t.Context(), opened.Run, batch)
	check(t, err)
	tagged, err := next.HasSubject(opened.Run, "customer")
	check(t, err)
	equal(t, "the keys and the tag hold", again.Repeated && repeated.Repeated && tagged, true)
	add(t, next, opened.Run, says("two")...)
	signsPrefix(t, next, released, agreesWithLog(t, next))
	s.wantSound(next)
}

func TestAnExistingLedgerGetsAMirrorInBoundedPieces(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	m := s.machine()
	l := createIn(t, home, Setup{}, m.options())
	gone := start(t, l, "gone", says("forgotten")...)
	run := start(t, l, "long", says(string(noise(1, event.MaxPayloadSize)))...)
	for range 2 {
		add(t, l, run, blanks(9000)...)
	}
	check(t, errorOf(l.Erase(t.Context(), Erasure{Run: gone, Reason: "asked"})))
	check(t, l.Close())
	m.configure("mirror: {to: /mirror}\n")
	check(t, m.open().Close())

	segments := 0
	for name := range s.files() {
		if strings.HasPrefix(name, "envelopes/") {
			segments++
		}
	}
	equal(t, "the segments", segments, 3)
	e, err := s.copy().Event(run, 1)
	check(t, err)
	equal(t, "the largest payload is back", bytes.Equal(e.Payload.Bytes, noise(1, event.MaxPayloadSize)), true)
}

func TestOfTwoWritersOneStopsForGood(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorDispatch)
	old := s.machine()
	l := old.create()
	run := start(t, l, "job", says("one")...)
	checkpointOf(t, l)
	old.cut()
	_, next := s.restored()
	add(t, next, run, says("winner")...)
	add(t, l, run, says("loser's payload")...)
	old.mend()

	wantError(t, errorOf(l.Checkpoint(t.Context())), ErrFenced)
	wantError(t, l.Status().Fault, ErrFenced)
	wantError(t, errorOf(l.Append(t.Context(), run, Batch{Events: []event.Draft{dispatch}})), ErrFenced)
	wantError(t, errorOf(l.Start(t.Context(), Opening{})), ErrFenced)
	wantError(t, errorOf(l.Erase(t.Context(), Erasure{Run: run, Reason: "asked"})), ErrFenced)
	wantError(t, l.Close(), ErrFenced)
	wantError(t, errorOf(openLocal(home, old.options())), ErrFenced)
	equal(t, "the mirror has the loser's payload", s.holds("loser's payload"), false)
	s.wantSound(next)
}

func TestOfTwoCopiesOfAFolderOnlyTheFirstWrites(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	first, second := s.machine(), s.machine()
	check(t, first.create().Close())
	second.disk = first.disk.CrashClone(vfs.CrashCloneCfg{})
	check(t, second.open().Close())
	wantError(t, errorOf(openLocal(home, first.options())), ErrFenced)
}

func TestAStandbyOvertakesABusyWriter(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	run := start(t, l, "job")
	released := checkpointOf(t, l)
	stopped := make(chan error)
	go func() {
		var err error
		for err == nil {
			var note []byte
			if _, err = l.Append(t.Context(), run, Batch{Events: says("more")}); err == nil {
				note, err = l.Checkpoint(t.Context())
			}
			if err == nil {
				released = note
			}
		}
		stopped <- err
	}()

	rehearsal := s.machine()
	result, err := rehearsal.restore(MirrorRestore{})
	check(t, err)
	check(t, l.Status().Fault)
	check(t, l.Status().MirrorFault)
	standby := s.machine()
	eventually(func() bool { return l.Status().Mirrored > result.Events })
	wantError(t, errorOf(openLocal(home, rehearsal.options())), ErrFenced)

	check(t, errorOf(standby.restore(MirrorRestore{TakeOver: true})))
	wantError(t, <-stopped, ErrFenced)
	next := standby.open()
	signsPrefix(t, next, released, agreesWithLog(t, next))
	s.wantSound(next)
}

func TestAppendsGoOnWithinTheLagAndTheMirrorCatchesUp(t *testing.T) {
	for _, mode := range []MirrorMode{MirrorCopy, MirrorGuard} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, mode)
			m := s.machine()
			check(t, m.create().Close())
			m.configure(fmt.Sprintf("max_unsigned: 5\nmirror: {to: /mirror, mode: %s, max_lag: 20}\n", mode))
			l := m.open()
			m.cut()
			run := start(t, l, "job")
			if _, err := l.Checkpoint(t.Context()); mode == MirrorGuard {
				wantError(t, err, ErrMirror)
			} else {
				check(t, err)
			}
			eventually(func() bool { return l.Status().MirrorFault != nil })
			add(t, l, run, blanks(19)...)
			_, err := l.Append(t.Context(), run, Batch{Events: blanks(1)})
			wantError(t, err, ErrLag)
			wantError(t, err, ErrMirror)
			equal(t, "the lag", l.Status().Size-l.Status().Mirrored, 20)
			m.mend()
			eventually(func() bool { status := l.Status(); return status.Mirrored == 21 && status.Fault == nil })
			add(t, l, run, blanks(100)...)
			s.wantSound(l)
		})
	}
}

func TestADispatchWaitsForTheMirror(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorDispatch)
	m := s.machine()
	l := m.create()
	run := start(t, l, "job")
	first := add(t, l, run, dispatch)
	equal(t, "the mirrored events", l.Status().Mirrored, first.Index+1)

	// The line fails just when the dispatch has been appended.
	size := l.Status().Size
	m.through(func(_, _ string, do func() error) error {
		if l.Status().Size > size {
			return errLineCut
		}
		return do()
	})
	batch := Batch{Key: "second", Events: []event.Draft{dispatch}}
	second, err := l.Append(t.Context(), run, batch)
	wantError(t, err, ErrUnmirrored)
	equal(t, "the appended events", second.Count, 1)
	wantError(t, errorOf(l.Append(t.Context(), run, batch)), ErrUnmirrored)
	wantError(t, errorOf(l.Compose(t.Context(), run, func(c *Composer) error { return errorOf(c.Once("second")) })), ErrUnmirrored)
	_, err = l.Append(t.Context(), run, Batch{Events: []event.Draft{dispatch}})
	wantError(t, err, ErrMirror)
	equal(t, "the size after a dispatch under a known fault", l.Status().Size, size+1)
	add(t, l, run, event.Draft{Body: event.RunSealed{End: event.Cancelled}})

	m.mend()
	check(t, errorOf(l.Append(t.Context(), run, batch)))
	eventually(func() bool { return l.Status().MirrorFault == nil })
	cancelled := add(t, l, start(t, l, "other"), event.Draft{Body: event.RunSealed{End: event.Cancelled}})
	equal(t, "the mirrored events after a cancellation", l.Status().Mirrored, cancelled.Index+1)
}

func TestAContextThatEndsDuringTheWaitDoesNotPassForNothingAppended(t *testing.T) {
	t.Parallel()
	m := newSite(t, MirrorDispatch).machine()
	l := m.create()
	run := start(t, l, "job")
	checkpointOf(t, l)
	ctx, cancel := context.WithCancel(t.Context())
	m.through(func(verb, _ string, do func() error) error {
		if verb != "create" {
			return do()
		}
		cancel()
		return context.Canceled
	})
	_, err := l.Append(ctx, run, Batch{Events: []event.Draft{dispatch}})
	wantError(t, err, ErrUnmirrored)
	equal(t, "it is a context's error", errors.Is(err, context.Canceled), false)
}

func TestTheModeInForceAtTheLossDecidesWhatIsInDoubt(t *testing.T) {
	for _, c := range []struct {
		before, after MirrorMode
		inDoubt       bool
	}{{MirrorGuard, MirrorDispatch, true}, {MirrorDispatch, MirrorDispatch, false}} {
		t.Run(string(c.before), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.before)
			l := s.machine().create()
			open, err := l.Start(t.Context(), governed("open"))
			check(t, err)
			ended, err := l.Start(t.Context(), governed("ended"))
			check(t, err)
			add(t, l, ended.Run, seal)
			observed := start(t, l, "observed")
			check(t, l.Close())

			m := s.machine()
			result, err := m.restore(MirrorRestore{Mirror: Mirror{Mode: c.after}})
			check(t, err)
			equal(t, "in doubt", result.InDoubt, c.inDoubt)
			equal(t, "the open governed runs", result.Open, 1)
			next := m.open()
			equal(t, "paused", typesOf(t, next, open.Run) == "fingerprint_key run_restored", c.inDoubt)
			equal(t, "the observed run", typesOf(t, next, observed), "")
			start(t, next, "observed too")
			if _, err := next.Start(t.Context(), governed("new")); !c.inDoubt {
				check(t, err)
				return
			}
			check(t, next.Close())
			next = m.open()
			wantError(t, errorOf(next.Start(t.Context(), governed("new"))), ErrUnsettled)
			check(t, next.Close())
			check(t, SettleRestore(home, "checked with the bank", m.options()))
			wantMessage(t, SettleRestore(home, "again", m.options()), "no restore")
			next = m.open()
			check(t, errorOf(next.Start(t.Context(), governed("new"))))
			equal(t, "run 0", typesOf(t, next, 0), "ledger_restored restore_settled")
		})
	}
}

// A mirror must not say "dispatch" while dispatches, or the pauses that stand for them, are outside it.
func TestAStrongerModeCountsOnlyOnceTheMirrorHasCaughtUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	m := s.machine()
	l := m.create()
	check(t, errorOf(l.Start(t.Context(), governed("job"))))
	checkpointOf(t, l)
	m.cut()
	add(t, l, 1, dispatch)
	wantError(t, l.Close(), ErrMirror)
	noUploads := func(_, name string, do func() error) error {
		if strings.HasPrefix(name, "envelopes/") {
			return errLineCut
		}
		return do()
	}
	m.configure("mirror: {to: /mirror, mode: dispatch}\n")
	m.through(noUploads)
	wantError(t, m.open().Close(), ErrMirror)

	for range 2 {
		m = s.machine()
		result, err := m.restore(MirrorRestore{Mirror: Mirror{Mode: MirrorDispatch}})
		check(t, err)
		equal(t, "in doubt", result.InDoubt, true)
		m.through(noUploads)
		wantError(t, m.open().Close(), ErrMirror)
	}
}

func TestALedgerCannotGoOnBehindItsMirrorsBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	m := s.machine()
	check(t, m.create().Close())
	for _, config := range []string{"", "mirror: {to: /elsewhere}\n"} {
		m.configure(config)
		wantMessage(t, errorOf(openLocal(home, m.options())), "/mirror is this ledger's guard")
	}
	m.configure("mirror: {to: /mirror, mode: copy}\n")
	m.cut()
	wantMessage(t, errorOf(openLocal(home, m.options())), "no longer guard")
	m.mend()
	check(t, m.open().Close())
	m.configure("")
	start(t, m.open(), "unmirrored")

	result, err := s.withoutGuard().restore(MirrorRestore{})
	check(t, err)
	wantError(t, result.ReadOnly, ErrGuard)
	wantMessage(t, errorOf(s.withoutGuard().restore(MirrorRestore{TakeOver: true})), "its mode is copy")
}

func TestAMirrorThatHasVanishedIsNotBegunAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	m := s.machine()
	l := m.create()
	check(t, s.disk.RemoveAll(mirrorHome))
	start(t, l, "job")
	wantError(t, l.Close(), ErrMirror)
	l = m.open()
	wantMessage(t, errorOf(l.Checkpoint(t.Context())), "is empty, and has held this ledger")
	equal(t, "the folder is back", exists(s.disk, mirrorHome), false)
	wantError(t, l.Close(), ErrMirror)
	check(t, m.disk.Remove(filepath.Join(home, defaultGuardFolder, bindingFile)))
	s.wantSound(m.open())
}

func TestAPromiseToTheMirrorThatIsNotUnderstoodStopsTheWriter(t *testing.T) {
	for text, want := range map[string]string{`{"to":"/m","mode":"quorum"}`: "newer version", `{"to":"/m","mode":"copy","also":"/n"}`: `"also"`} {
		d := closedWith(t, "a")
		check(t, replaceFile(d, filepath.Join(home, defaultGuardFolder, bindingFile), []byte(text)))
		wantMessage(t, errorOf(openLocal(home, on(d))), want)
	}
}

// careless is a store that ignores If-None-Match.
type careless struct {
	objects.Store
	on *atomic.Bool
}

func (c careless) Create(ctx context.Context, name string, content []byte) error {
	if c.on.Load() {
		return c.Replace(ctx, name, content)
	}
	return c.Store.Create(ctx, name, content)
}

func TestAStoreThatIgnoresConditionsCannotBeTheGuard(t *testing.T) {
	t.Parallel()
	var ignores atomic.Bool
	s := newSite(t, MirrorGuard)
	s.store = careless{s.store, &ignores}
	m := s.machine()
	ignores.Store(true)
	wantMessage(t, errorOf(createLocal(home, Setup{Mirror: &Mirror{To: mirrorHome}}, m.options())), "in spite of If-None-Match")
	ignores.Store(false)
	check(t, m.create().Close())
	ignores.Store(true)
	wantError(t, errorOf(openLocal(home, m.options())), ErrMirrorUnfit)
	m.configure("mirror: {to: /mirror, mode: copy}\n")
	s.wantSound(m.open())
}

func TestBadMirrorSettingsAreRefusedBeforeThereIsALedger(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	s.machine().create()
	for want, settings := range map[string]Mirror{
		"holds a ledger already":   {To: mirrorHome},
		"copy, guard or dispatch":  {To: "/other", Mode: "fast"},
		"outside the ledger's":     {To: home + "/mirror"},
		"there is no default":      {To: "s3://bucket"},
		"https://HOST[:PORT]":      {To: "s3://bucket", Endpoint: "http://user:secret@127.0.0.1:1"},
		"the bucket's name":        {To: "s3://", Endpoint: "http://127.0.0.1:1"},
		"a folder or s3://BUCKET/": {To: "gs://bucket"},
	} {
		m := s.machine()
		wantMessage(t, errorOf(createLocal(home, Setup{Mirror: &settings}, m.options())), want)
		equal(t, "there is a store", hasStore(m.disk, home), false)
	}
	other := s.machine()
	check(t, createIn(t, home, Setup{}, other.options()).Close())
	other.configure("mirror: {to: /mirror}\n")
	wantMessage(t, errorOf(openLocal(home, other.options())), "holds another ledger")
}

func TestARestoredLedgerGoesOnUnderASuccessorKey(t *testing.T) {
	t.Parallel()
	s := newSite(t, MirrorGuard)
	l := s.machine().create()
	start(t, l, "job", says("one")...)
	released := checkpointOf(t, l)
	check(t, l.Close())
	m := s.machine()
	check(t, errorOf(m.restore(MirrorRestore{From: released})))
	options := m.options()
	options.Key, options.KeyLost = nil, true
	next := openIn(t, home, options)
	rotated, err := next.Rotate(t.Context(), NewKey{Key: ed25519.NewKeyFromSeed(noise(2, ed25519.SeedSize))})
	check(t, err)
	equal(t, "the old key is lost", rotated.Lost, true)
	signsPrefix(t, next, released, agreesWithLog(t, next))
	equal(t, "the keys in the mirror", len(s.copy().Keys()), 2)
}
