package ledger

import (
	"bytes"
	"crypto/ed25519"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

const heirHome = "/docket-heir"

func TestASuccessorCitesTheLastCheckpointAndTheLoss(t *testing.T) {
	base := closedWith(t, "a")
	store := continued(t, base, "b")
	own, ahead, other := guardOn(t, store), guardOn(t, continued(t, store, "c")), guardOn(t, continued(t, base, "other"))
	guarding := func(note []byte) func(*disk) *disk {
		return func(d *disk) *disk { check(t, replaceFile(d, guardFile, note)); return d }
	}
	without := func(path string) func(*disk) *disk {
		return func(d *disk) *disk { check(t, d.RemoveAll(home+path)); return d }
	}
	for name, c := range map[string]struct {
		harm         func(*disk) *disk
		old          string
		loss         event.Loss
		cited        []byte
		signed, kept uint64
	}{
		"rolled back":                    {guarding(ahead), home, event.LossRolledBack, ahead, 5, 4},
		"diverged":                       {guarding(other), home, event.LossDiverged, other, 4, 0},
		"diverged, and an index damaged": {func(d *disk) *disk { return guarding(other)(tamper(t, d, editing('u', firstKey, drop))) }, home, event.LossDiverged, other, 4, 0},
		"guard lost":                     {without("/guard"), home, event.LossGuard, own, 4, 4},
		"store lost":                     {without("/store"), home, event.LossDamaged, own, 4, 0},
		"guard alone":                    {without("/store"), home + "/guard", event.LossDamaged, own, 4, 0},
		"key lost":                       {func(d *disk) *disk { return d }, home, event.LossKey, own, 4, 4},
		"damaged":                        {func(d *disk) *disk { return tamper(t, d, editing('p', lastKey, drop)) }, home, event.LossDamaged, own, 4, 3},
	} {
		t.Run(name, func(t *testing.T) {
			d := c.harm(store.afterKill())
			options := Options{Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), fs: d}
			wantMessage(t, errorOf(createLocal(heirHome, Setup{Succeeds: c.old, Origin: "example.com/log", OldKeyLost: true}, options)), "origin of its own")
			l := createIn(t, heirHome, Setup{Succeeds: c.old, OldKeyLost: true}, options)
			first, err := l.Event(event.LedgerRun, 0)
			check(t, err)
			got := *first.Body.(event.LedgerCreated).Succeeds
			equal(t, "the succession", got, event.Succession{Loss: c.loss, Origin: "example.com/log", Ledger: got.Ledger, Checkpoint: string(c.cited), Signed: c.signed, Kept: c.kept})
			equal(t, "whether the old ledger is named by its hash", got.Ledger != event.Hash{}, exists(d, home+"/store"))

			capsule, _ := capsuleOf(t, l, Selection{Runs: []uint64{start(t, l, "", seal)}})
			verified(t, l, capsule, verify.Options{})
			equal(t, "whether a capsule carries the citation", bytes.Contains(capsule, c.cited), true)
		})
	}
}

func TestOnlyALedgerThatCannotGoOnIsSucceeded(t *testing.T) {
	d := closedWith(t, "a")
	wantMessage(t, errorOf(createLocal(heirHome, Setup{Succeeds: home}, on(d))), "needs no successor")
	wantError(t, errorOf(createLocal(heirHome, Setup{Succeeds: "/nowhere"}, on(d))), ErrNoLedger)
	wantError(t, errorOf(createLocal(home, Setup{Succeeds: home}, on(d))), ErrExists)
	wantMessage(t, errorOf(createLocal(heirHome, Setup{Succeeds: home}, on(tamper(t, d, editing('u', firstKey, drop))))), "rebuild it first")
	openIn(t, home, on(d))
	wantError(t, errorOf(createLocal(heirHome, Setup{Succeeds: home}, on(d))), ErrLocked)
	wantError(t, errorOf(d.Stat(heirHome)), fs.ErrNotExist)
}

func TestOnlyAKeyThatIsGoneCountsAsLost(t *testing.T) {
	old, heir := t.TempDir(), filepath.Join(t.TempDir(), "heir")
	check(t, createIn(t, old, Setup{}, Options{}).Close())
	key, bound := filepath.Join(old, defaultKeyFile), filepath.Join(old, defaultGuardFolder, bindingFile)
	succeeding := func() error { return errorOf(createLocal(heir, Setup{Succeeds: old, OldKeyLost: true}, Options{})) }

	wantMessage(t, succeeding(), "needs no successor")
	check(t, os.WriteFile(key, []byte(`{"format":"docket-tpm-key/v2"}`), 0o600))
	wantMessage(t, succeeding(), "move its file away")
	check(t, os.Remove(key))
	check(t, os.WriteFile(bound, []byte(`{"to":"/elsewhere","mode":"guard"}`), 0o600))
	wantError(t, succeeding(), ErrMirrorUnfit)
	check(t, os.Remove(bound))
	createIn(t, heir, Setup{Succeeds: old, OldKeyLost: true}, Options{})
}

func TestAKeyInAKMSIsNotTakenForLost(t *testing.T) {
	d := closedWith(t, "a")
	heir := Options{Key: secondKey, fs: d}
	wantError(t, errorOf(createLocal(heirHome, Setup{Succeeds: home}, heir)), ErrKeyAbsent)
	l := openIn(t, home, on(d))
	start(t, l, "goes on")
	check(t, l.Close())

	heir.Now = func() time.Time { return time.Now().Add(-year) }
	first := must(createIn(t, heirHome, Setup{Succeeds: home}, heir).Event(event.LedgerRun, 0))
	equal(t, "the loss", first.Body.(event.LedgerCreated).Succeeds.Loss, event.LossClock)
}

func TestALedgerHasOneSuccessor(t *testing.T) {
	d := closedWith(t, "a")
	check(t, d.RemoveAll(home+"/store"))
	// A creation that fails after it has marked the old ledger can be repeated.
	d.intercept(func(op operation) error {
		if op.kind == "rename" && exists(d, home+"/guard/"+successorFile) {
			return errDisk
		}
		return op.do()
	})
	wantError(t, errorOf(createLocal(heirHome, Setup{Succeeds: home}, on(d))), errDisk)
	d = d.afterKill()
	createIn(t, heirHome, Setup{Succeeds: home}, on(d))
	for _, old := range []string{home, home + "/guard"} {
		wantError(t, errorOf(createLocal("/second-heir", Setup{Succeeds: old}, on(d))), ErrFenced)
	}
}

func TestASuccessorIsUnsettledUntilThatIsRecorded(t *testing.T) {
	d := closedWith(t, "a")
	check(t, d.RemoveAll(home+"/guard"))
	l := createIn(t, heirHome, Setup{Succeeds: home}, on(d))
	wantError(t, errorOf(l.Start(t.Context(), governed("paid before"))), ErrUnsettled)
	start(t, l, "observed")
	check(t, l.Close())
	l = openIn(t, heirHome, on(d))
	wantError(t, errorOf(l.Start(t.Context(), governed("paid before"))), ErrUnsettled)
	check(t, l.Close())
	check(t, SettleRestore(heirHome, "all accounted for", on(d)))
	check(t, errorOf(openIn(t, heirHome, on(d)).Start(t.Context(), governed("new"))))
}

func TestASuccessorCarriesTheRetentionPeriodOver(t *testing.T) {
	retaining := func(d *disk, period time.Duration) *disk {
		d = d.afterKill()
		l := openIn(t, home, on(d))
		check(t, l.SetRetention(t.Context(), period, ""))
		check(t, l.Close())
		return d
	}
	none := closedWith(t, "a")
	long := retaining(none, 7*year)
	short := retaining(long, day)
	for name, c := range map[string]struct {
		store, guard *disk
		lost         []string
		config, old  string
		want         time.Duration
	}{
		"guard lost":                  {long, long, []string{"/guard"}, "", home, 7 * year},
		"store lost":                  {long, long, []string{"/store"}, "", home, 7 * year},
		"guard alone":                 {long, long, []string{"/store"}, "", home + "/guard", 7 * year},
		"store lost, and none set":    {none, none, []string{"/store"}, "", home, 0},
		"set after the copy":          {none, long, nil, "", home, 7 * year},
		"shortened after the copy":    {long, short, nil, "", home, day},
		"a guard without it":          {long, short, []string{"/guard/retention"}, "", home, 7 * year},
		"only in config.yaml":         {long, long, []string{"/store", "/guard/retention"}, "retention: 90d", home, 90 * day},
		"nowhere, and so the longest": {long, long, []string{"/store", "/guard/retention"}, "", home, UnknownRetention},
	} {
		t.Run(name, func(t *testing.T) {
			d := c.store.afterKill()
			for _, file := range []string{guardFile, home + "/guard/retention"} {
				check(t, replaceFile(d, file, must(readSmallFile(c.guard, file))))
			}
			for _, path := range c.lost {
				check(t, d.RemoveAll(home+path))
			}
			check(t, replaceFile(d, home+"/"+configFile, []byte(c.config)))
			check(t, createIn(t, heirHome, Setup{Succeeds: c.old}, on(d)).Close())
			l := openIn(t, heirHome, on(d))
			equal(t, "the period", l.Retention(), c.want)
			check(t, must(l.Check(t.Context())).Err())
		})
	}
}

func TestALedgerFarAheadOfTheClockIsSucceededAndStops(t *testing.T) {
	d, now := closedWith(t, "a"), time.Now()
	at := func(ahead time.Duration) Options {
		options := on(d)
		options.Now = func() time.Time { return now.Add(ahead).Truncate(time.Second) }
		return options
	}
	l := openIn(t, home, at(year))
	open := start(t, l, "open")
	check(t, l.Close())

	l = openIn(t, home, at(0))
	equal(t, "how far the clock is behind", l.standing().ClockBehind, year)
	wantMessage(t, must(l.Check(t.Context())).Err(), "no call is dispatched until")
	check(t, l.Close())
	wantMessage(t, errorOf(createLocal(heirHome, Setup{Succeeds: home}, at(year-time.Minute))), "reaches its time in 1m0s")

	heir := createIn(t, heirHome, Setup{Succeeds: home}, at(0))
	succession := must(heir.Event(event.LedgerRun, 0)).Body.(event.LedgerCreated).Succeeds
	equal(t, "the loss", succession.Loss, event.LossClock)
	equal(t, "the events that are kept", succession.Kept, succession.Signed)
	equal(t, "how far the clock is behind the successor", heir.standing().ClockBehind, 0)

	// Either mark is enough: a restored folder has only the guard's.
	check(t, d.Remove(home+"/"+successorFile))
	l = openIn(t, home, at(2*year))
	wantError(t, l.Status().Succeeded, ErrFenced)
	wantError(t, errorOf(l.Start(t.Context(), Opening{Events: []event.Draft{seal}})), ErrFenced)
	wantError(t, errorOf(l.Append(t.Context(), open, Batch{Events: says("more")})), ErrFenced)
	add(t, l, open, seal)
	check(t, errorOf(l.Erase(t.Context(), Erasure{Run: open, Reason: "asked"})))
}

func TestACopyIsNotSucceededWhileTheOriginalWrites(t *testing.T) {
	original, copied, heir := t.TempDir(), t.TempDir(), t.TempDir()
	l := createIn(t, original, Setup{}, Options{})
	var backup bytes.Buffer
	must(l.Backup(t.Context(), &backup))
	start(t, l, "later")
	checkpointOf(t, l)
	must(Restore(t.Context(), copied, &backup, Setup{Guard: filepath.Join(original, defaultGuardFolder)}, Options{}))
	wantError(t, errorOf(createLocal(heir, Setup{Succeeds: copied}, Options{})), ErrLocked)
	wantError(t, errorOf(openLocal(heir, Options{})), ErrNoLedger)
}

func TestASuccessorCanUseTheFolderOfAGuardThatIsLost(t *testing.T) {
	d := closedWith(t, "a")
	check(t, d.RemoveAll(home+"/guard"))
	check(t, d.MkdirAll(home+"/guard", 0o700))
	start(t, createIn(t, heirHome, Setup{Succeeds: home, Guard: home + "/guard"}, on(d)), "new")
}
