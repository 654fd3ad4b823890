package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

func TestALostOrMangledFileIsNamedOrHarmless(t *testing.T) {
	base, _ := specimen(t)
	l := openIn(t, home, on(base))
	// Half of the WAL ends within these events, and not within the checkpoint after them.
	start(t, l, "in the WAL", append(says("a", "b"), event.Draft{Body: event.Unparsed{}, Payload: noise(1, 10_000)})...)
	log := agreesWithLog(t, l)
	check(t, l.Close())
	for name, mangle := range map[string]func([]byte) []byte{
		"lost":      drop,
		"empty":     func(content []byte) []byte { return content[:0] },
		"cut short": func(content []byte) []byte { return content[:len(content)/2] },
		"zeros":     func(content []byte) []byte { return make([]byte, len(content)) },
		"noise":     func(content []byte) []byte { return noise(1, len(content)+100) },
	} {
		for i, path := range slices.Sorted(maps.Keys(contentsOf(t, base, home+"/store"))) {
			if i%scaled(1, 7) != 0 {
				continue
			}
			t.Run(base.PathBase(path)+" "+name, func(t *testing.T) {
				d := base.afterKill()
				content, err := fileOf(d, path)
				check(t, errors.Join(err, d.Remove(path)))
				if content = mangle(content); content != nil {
					check(t, replaceFile(d, path, content))
				}
				if isNoticed(t, d.afterKill(), log) {
					wantAWayOn(t, d)
				}
			})
		}
	}
}

// wantAWayOn demands that a ledger that fails its check can be rebuilt or succeeded.
func wantAWayOn(t *testing.T, d *disk) {
	t.Helper()
	if checked, err := Rebuild(t.Context(), home, readOnlyOn(d)); err != nil || checked.Err() != nil {
		createIn(t, heirHome, Setup{Succeeds: home}, on(d))
	}
}

func TestWhatALostTableDidNotHoldIsExported(t *testing.T) {
	base, log := specimen(t)
	path := holding(contentsOf(t, base, home), log[613].Payload.Bytes)[0]
	for _, harm := range []func(*disk) error{
		func(d *disk) error { return d.Remove(path) },
		func(d *disk) error { return replaceFile(d, path, []byte("cut")) },
	} {
		d := base.afterKill()
		check(t, harm(d))
		wantError(t, errorOf(openLocal(home, on(d))), ErrCorrupt)
		checked := checkOn(t, d)
		equal(t, "the damage's index and runs", fmt.Sprint(checked.Damage[0].Index, checked.Touched), "613 [611]")
		l := openIn(t, home, readOnlyOn(d))
		capsule, _ := capsuleOf(t, l, Selection{Runs: []uint64{1}})
		equal(t, "the proved run", verified(t, l, capsule, verify.Options{}).Runs[0].Name, "first")
	}
}

func TestAFailedReadIsATypedErrorAndLosesNothing(t *testing.T) {
	base := newDisk()
	l := createOn(t, base)
	run, markers := victim(t, l, "ann")
	l = reopen(t, l, base)
	told := appendUntilFailure(t, l, start(t, l, "neighbour"))
	base = base.afterKill()
	for n, reached := int64(1), true; reached; n += int64(scaled(1, 13)) {
		d := base.afterKill()
		var count atomic.Int64
		files := errorfs.Wrap(d, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsRead && strings.HasPrefix(op.Path, home+"/store/") && count.Add(1) == n {
				return errDisk
			}
			return nil
		}))
		l, err := openLocal(home, on(files))
		if err == nil {
			_, backupErr := l.Backup(t.Context(), io.Discard)
			_, eraseErr := l.Erase(t.Context(), Erasure{Run: run, Reason: "r"})
			err = errors.Join(backupErr, eraseErr, l.Close())
		}
		if reached = count.Load() >= n; err != nil && !errors.Is(err, ErrStorage) && !errors.Is(err, ErrRead) && !errors.Is(err, ErrCorrupt) {
			t.Errorf("read %d gives %v", n, err)
		}
		l = openIn(t, home, on(d))
		told.dooms = []doom{{run, markers, err == nil}}
		told.keptIn(t, l, d, home)
		check(t, l.Close())
	}
}

// The checksum is no signature, so all that counts must be checked behind it.
func TestABackupWithAFittingChecksumIsRefusedOrHasTheSameEvents(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	start(t, l, "run", says("needle")[0], seal)
	backup, log := backupOf(t, l), agreesWithLog(t, l)
	for i := 0; i < len(backup)-32; i += scaled(3, 97) {
		changed, files := bytes.Clone(backup), vfs.NewMem()
		changed[i] ^= 1 << (i % 8)
		if _, err := restoreUnguarded(t, files, resealed(changed)); err != nil {
			if !errors.Is(err, event.ErrUnsupported) {
				wantError(t, err, ErrBackup)
			}
			continue
		}
		restored := openIn(t, restoredHome, readOnlyOn(files))
		equal(t, "the events", len(agreesWithLog(t, restored)), len(log))
		servesNothingFalse(t, restored, log)
	}
}
