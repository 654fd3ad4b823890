package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

const restoredHome = "/docket-restored"

var sameGuard = Setup{Guard: home + "/guard"}

func backupOf(t testing.TB, l *local) []byte {
	t.Helper()
	var backup bytes.Buffer
	check(t, errorOf(l.Backup(t.Context(), &backup)))
	return backup.Bytes()
}

func restoreOn(t testing.TB, files vfs.FS, backup []byte, setup Setup) (Restored, error) {
	return Restore(t.Context(), restoredHome, bytes.NewReader(backup), setup, on(files))
}

func restoreUnguarded(t testing.TB, files vfs.FS, backup []byte) (Restored, error) {
	options := on(files)
	options.GuardLost = true
	return Restore(t.Context(), restoredHome, bytes.NewReader(backup), Setup{}, options)
}

func TestABackupThatReachesTheGuardGoesOn(t *testing.T) {
	d, log := specimen(t)
	var backup bytes.Buffer
	check(t, errorOf(Backup(t.Context(), home, &backup, Options{fs: d})))
	equal(t, "whether it holds the key", bytes.Contains(backup.Bytes(), testKey.Seed()), false)
	restored, err := restoreOn(t, d, backup.Bytes(), sameGuard)
	check(t, err)
	equal(t, "the result", restored, Restored{Origin: restored.Origin, Events: 615, Signed: 615, Runs: 4})
	wantError(t, errorOf(restoreOn(t, d, backup.Bytes(), sameGuard)), ErrExists)

	d = d.afterPowerLoss(0, 0)
	l := openIn(t, restoredHome, on(d))
	if !slices.EqualFunc(agreesWithLog(t, l), log, func(a, b event.Event) bool { return a.Hash == b.Hash && bytes.Equal(a.Payload.Bytes, b.Payload.Bytes) }) {
		t.Fatal("the restored log is another")
	}
	wantError(t, errorOf(l.Erase(t.Context(), Erasure{Run: 4, Reason: "r"})), ErrHeld)
	check(t, errorOf(l.RunStartedWith("key of bob")))
	erase(t, l, Erasure{Subject: "of bob"})
	check(t, l.Close())
	wantError(t, errorOf(openLocal(home, on(d))), ErrGuard)
}

func TestAnOlderBackupDoesNotBringErasedDataBack(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	run, markers := victim(t, l, "ann")
	backup := backupOf(t, l)
	rolledBack := d.afterKill()
	erase(t, l, Erasure{Run: run})
	erase(t, l, Erasure{Run: start(t, l, "later than the backup")})
	check(t, l.Close())

	guarded := d.afterKill()
	var leaks atomic.Int32
	guarded.intercept(func(op operation) error {
		err := op.do()
		if content, _ := fileOf(guarded, op.name); op.kind == "write" && bytes.Contains(content, markers[2]) {
			leaks.Add(1)
		}
		return err
	})
	restored, err := restoreOn(t, guarded, backup, sameGuard)
	check(t, err)
	wantError(t, restored.ReadOnly, ErrGuard)
	equal(t, "erased, unguarded and ever written", fmt.Sprint(restored.Erased, restored.Unguarded, leaks.Load()), "3 false 0")
	wantGone(t, guarded, restoredHome, markers...)
	l = openIn(t, restoredHome, readOnlyOn(guarded))
	capsule, _ := capsuleOf(t, l, Selection{All: true})
	equal(t, "the withheld payloads", verified(t, l, capsule, verify.Options{}).Runs[0].Withheld, 3)
	check(t, errorOf(restoreUnguarded(t, vfs.NewMem(), backupOf(t, l))))

	restored, err = restoreUnguarded(t, vfs.NewMem(), backup)
	check(t, err)
	wantError(t, restored.ReadOnly, ErrGuard)
	equal(t, "erased and unguarded", fmt.Sprint(restored.Erased, restored.Unguarded), "0 true")

	// Nor does a store that was put back by hand show it.
	check(t, errorOf(vfs.Clone(d, rolledBack, home+"/guard", home+"/guard")))
	l = openIn(t, home, readOnlyOn(rolledBack))
	equal(t, "the states", statesOf(t, l, run), "eeea")
	wantError(t, errorOf(l.RunNamed("ann")), ErrNotFound)
}

func TestAGuardErasesNothingOfAnotherHistory(t *testing.T) {
	d := newDisk()
	check(t, createOn(t, d).Close())
	twin := openIn(t, home, on(d.afterKill()))
	start(t, twin, "", says("another run 1")...)
	l := openIn(t, home, on(d))
	erase(t, l, Erasure{Run: start(t, l, "", says("a")...)})
	check(t, l.Close())
	restored, err := restoreOn(t, d, backupOf(t, twin), sameGuard)
	check(t, err)
	wantError(t, restored.ReadOnly, ErrGuard)
	equal(t, "the run", textOf(t, openIn(t, restoredHome, readOnlyOn(d)), 1), "another run 1")
}

func TestARestoreNeedsAGuardThatItCanTrustOrNone(t *testing.T) {
	d, _ := specimen(t)
	l := openIn(t, home, readOnlyOn(d))
	backup := backupOf(t, l)
	check(t, l.Close())
	const list = home + "/guard/erasures"
	text, err := fileOf(d, list)
	check(t, err)
	lines := bytes.SplitAfter(text, []byte("\n"))
	for _, damaged := range [][]byte{{}, lines[0], lines[1], bytes.Replace(text, []byte(" 0 3 "), []byte(" 0 2 "), 1), append(slices.Clone(text), '\n')} {
		check(t, replaceFile(d, list, damaged))
		wantError(t, errorOf(restoreOn(t, d, backup, sameGuard)), ErrGuard)
		wantError(t, errorOf(openLocal(home, on(d))), ErrGuard)
	}
	check(t, d.Remove(list))
	check(t, openIn(t, home, on(d)).Close())
	again, err := fileOf(d, list)
	check(t, err)
	equal(t, "the list, written again", string(again), string(text))
	wantError(t, errorOf(restoreOn(t, closedWith(t, "another ledger"), backup, sameGuard)), ErrGuard)
}

// resealed gives a backup the checksum of what it now holds.
func resealed(backup []byte) []byte {
	body := backup[:len(backup)-sha256.Size]
	sum := sha256.Sum256(body)
	return slices.Concat(body, sum[:])
}

func TestADamagedBackupLeavesNothing(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	start(t, l, "run", says("needle")[0], seal)
	backup := backupOf(t, l)
	refused := func(damaged []byte) {
		t.Helper()
		files := vfs.NewMem()
		wantError(t, errorOf(restoreUnguarded(t, files, damaged)), ErrBackup)
		wantError(t, errorOf(files.Stat(restoredHome)), fs.ErrNotExist)
	}
	for i := 0; i < len(backup); i += scaled(5, 97) {
		flipped := bytes.Clone(backup)
		flipped[i] ^= 1 << (i % 8)
		refused(flipped)
		refused(backup[:i])
	}
	refused(append(bytes.Clone(backup), 0))
	// With a checksum to match, the hashes and the signature still tell.
	for _, change := range [][2]string{{"needle", "noodle"}, {"user", "usez"}, {"\n4\n", "\n3\n"}} {
		refused(resealed(bytes.Replace(backup, []byte(change[0]), []byte(change[1]), 1)))
	}
	wantMessage(t, errorOf(restoreUnguarded(t, vfs.NewMem(), bytes.Replace(backup, []byte("/v1"), []byte("/v3"), 1))), "newer")
}

func TestADamagedStoreGivesNoBackup(t *testing.T) {
	base, _ := specimen(t)
	d := tamper(t, base, editing('b', lastKey, flipLast))
	wantError(t, errorOf(Backup(t.Context(), home, io.Discard, Options{fs: d})), ErrCorrupt)
}

func TestABackupIsWholeWhileAppendsGoOn(t *testing.T) {
	dir := t.TempDir()
	l := createIn(t, dir, Setup{}, Options{})
	run := start(t, l, "run")
	var done atomic.Bool
	together(2, func(i int) {
		for n := 0; i == 0 && !done.Load(); n++ {
			if _, err := l.Append(t.Context(), run, partsOf(fmt.Sprint(n), 3, 100)); err != nil {
				t.Error(err)
				return
			}
		}
		defer done.Store(true)
		// The second finds the folder locked, as another process would.
		for _, backUp := range []func(io.Writer) (BackedUp, error){
			func(w io.Writer) (BackedUp, error) { return l.Backup(t.Context(), w) },
			func(w io.Writer) (BackedUp, error) { return Backup(t.Context(), dir, w, Options{}) },
		}[:2*i] {
			var backup bytes.Buffer
			files := vfs.NewMem()
			result, err := backUp(&backup)
			restored, restoreErr := restoreUnguarded(t, files, backup.Bytes())
			if err := errors.Join(err, restoreErr); err != nil || restored.Events != result.Events || (result.Events-2)%3 != 0 {
				t.Errorf("backed up %+v, and restored %+v: %v", result, restored, err)
			}
		}
	})
}

func FuzzBackup(f *testing.F) {
	l := createOn(f, vfs.NewMem())
	start(f, l, "run", says("a")...)
	whole := backupOf(f, l)
	f.Add(whole)
	f.Add(whole[:len(whole)/2])
	f.Fuzz(func(t *testing.T, backup []byte) {
		files := vfs.NewMem()
		if _, err := restoreUnguarded(t, files, backup); err == nil {
			equal(t, "the run", textOf(t, openIn(t, restoredHome, readOnlyOn(files)), 1), "a")
		} else {
			wantError(t, errorOf(files.Stat(restoredHome)), fs.ErrNotExist)
		}
	})
}

func TestACopyRemembersTheErasuresThatItsLogLacks(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	run, _ := victim(t, l, "ann")
	backup, before := backupOf(t, l), guardOn(t, d)
	erase(t, l, Erasure{Run: run})
	check(t, errors.Join(l.Close(), errorOf(restoreOn(t, d, backup, sameGuard))))
	// The guard is now as if the erasure had never reached it.
	check(t, errors.Join(replaceFile(d, guardFile, before), d.Remove(home+"/guard/erasures")))
	for range 2 {
		wantError(t, errorOf(openLocal(restoredHome, on(d))), ErrGuard)
		checked, err := Rebuild(t.Context(), restoredHome, readOnlyOn(d))
		check(t, err)
		wantError(t, checked.Err(), ErrGuard)
		var again bytes.Buffer
		check(t, errors.Join(errorOf(Backup(t.Context(), restoredHome, &again, Options{fs: d})), d.RemoveAll(restoredHome)))
		options := on(d)
		options.GuardLost = true
		check(t, errorOf(Restore(t.Context(), restoredHome, &again, sameGuard, options)))
	}
}

func TestAGuardWhoseCheckpointCannotBeCheckedStillKeepsErasedDataOut(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	run, markers := victim(t, l, "ann")
	backup := backupOf(t, l)
	erase(t, l, Erasure{Run: run})
	check(t, l.Close())
	// Nothing in the backup vouches for a key that came in without the old one's signature.
	l = openIn(t, home, Options{KeyLost: true, fs: d})
	check(t, errors.Join(errorOf(l.Rotate(t.Context(), NewKey{Key: secondKey})), l.Close()))
	restored, err := restoreOn(t, d, backup, sameGuard)
	check(t, err)
	wantError(t, restored.ReadOnly, ErrGuard)
	wantGone(t, d, restoredHome, markers...)
}

func TestABackupBesideAWriterThatCannotSignSaysWhatItLacks(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	d.intercept(func(op operation) error {
		if op.kind == "create" && op.name == guardFile+".new" {
			return errDisk
		}
		return op.do()
	})
	start(t, l, "", says("unsigned")...)
	result, err := Backup(t.Context(), home, io.Discard, Options{fs: d})
	check(t, err)
	wantMessage(t, result.Fault, "2 events")
	d.heal()
	checkpointOf(t, l)
	result, err = Backup(t.Context(), home, io.Discard, Options{fs: d})
	check(t, err)
	equal(t, "the result", result, BackedUp{Events: 3, Signed: 3})
}

func TestARestoreWithoutTheGuardIsRefusedUnlessThatIsLost(t *testing.T) {
	s := newSite(t, MirrorCopy)
	m := s.machine()
	l := m.create()
	run := start(t, l, "", says("forget me")...)
	backup := backupOf(t, l)
	check(t, l.Close())
	// The ledger drops its mirror, so neither copy learns of the erasure.
	m.configure("")
	l = m.open()
	erase(t, l, Erasure{Run: run})
	check(t, l.Close())

	for name, restore := range map[string]func(guard string, options Options) (Restored, error){
		"backup": func(guard string, options Options) (Restored, error) {
			return Restore(t.Context(), restoredHome, bytes.NewReader(backup), Setup{Guard: guard}, options)
		},
		"mirror": func(guard string, options Options) (Restored, error) {
			return RestoreMirror(t.Context(), restoredHome, MirrorRestore{Mirror: Mirror{To: mirrorHome}, Guard: guard}, options)
		},
	} {
		options := m.options()
		for _, guard := range []string{"", "/not-mounted/guard", home + "/keys"} {
			for _, options.ReadOnly = range []bool{true, false} {
				wantError(t, errorOf(restore(guard, options)), ErrUnguarded)
				wantError(t, errorOf(m.disk.Stat(restoredHome)), fs.ErrNotExist)
			}
		}
		// A guard that is there counts, whatever the caller says.
		options.GuardLost = true
		for guard, want := range map[string]string{"": "forget me", sameGuard.Guard: ""} {
			restored, err := restore(guard, options)
			check(t, err)
			equal(t, name+" is unguarded", restored.Unguarded, guard == "")
			copied := openIn(t, restoredHome, readOnlyOn(m.disk))
			equal(t, "what the "+name+" gives", textOf(t, copied, run), want)
			check(t, errors.Join(copied.Close(), m.disk.RemoveAll(restoredHome)))
		}
	}
}

func TestARestoreWithoutTheCallersKeyIsNotReadOnly(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	backup := backupOf(t, l)
	check(t, l.Close())
	restore := func(setup Setup, options Options) Restored {
		check(t, d.RemoveAll(restoredHome))
		options.fs = d
		return must(Restore(t.Context(), restoredHome, bytes.NewReader(backup), setup, options))
	}
	wantError(t, restore(Setup{Guard: sameGuard.Guard, KeyFile: "/no-such-folder/log.key"}, Options{}).ReadOnly, fs.ErrNotExist)
	wantError(t, restore(sameGuard, Options{Key: secondKey}).ReadOnly, ErrWrongKey)
	restored := restore(sameGuard, Options{})
	check(t, restored.ReadOnly)
	equal(t, "it needs its key", restored.NeedsKey, true)
	l = openIn(t, restoredHome, on(d))
	start(t, l, "goes on")
	check(t, l.Close())

	restored = restore(sameGuard, Options{})
	wantError(t, restored.ReadOnly, ErrGuard)
	equal(t, "the key is all that one behind its guard needs", restored.NeedsKey, false)
}

func TestARestoreOfALedgerThatHasASuccessorIsReadOnly(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	backup := backupOf(t, l)
	check(t, errors.Join(l.Close(), d.RemoveAll(home+"/"+storeFolder)))
	createIn(t, heirHome, Setup{Succeeds: home}, on(d))
	wantError(t, must(restoreOn(t, d, backup, sameGuard)).ReadOnly, ErrFenced)
}

func TestAnOldCopyOfTheGuardDoesNotPassForIt(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	old := d.afterKill()
	start(t, l, "", says("erased after the backup")...)
	backup := backupOf(t, l)
	// The copy would reach that guard, and could sign a second history.
	for _, lost := range []bool{false, true} {
		options := on(old)
		options.GuardLost = lost
		_, err := Restore(t.Context(), restoredHome, bytes.NewReader(backup), sameGuard, options)
		wantError(t, err, ErrGuard)
		wantMessage(t, err, "an old copy")
		wantError(t, errorOf(old.Stat(restoredHome)), fs.ErrNotExist)
	}
}
