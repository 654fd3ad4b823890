package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
)

// wantUnfinished checks that nothing calls the erasure of ann done.
func wantUnfinished(t *testing.T, l *local, cause error) {
	t.Helper()
	for _, erasure := range []Erasure{{Subject: "of ann", Reason: "r"}, {Run: 1, Reason: "r"}, {Subject: "of ann", DryRun: true}} {
		if l.readOnly && !erasure.DryRun {
			continue
		}
		err := errorOf(l.Erase(t.Context(), erasure))
		wantError(t, err, ErrUnfinished)
		wantError(t, err, cause)
		equal(t, "whether the subject is called unknown", errors.Is(err, ErrNotFound), false)
	}
	wantError(t, l.Status().Unfinished, ErrUnfinished)
	wantError(t, must(l.Check(visitor{offline: true}.into(t.Context()))).Err(), ErrUnfinished)
}

func awaitFinished(t *testing.T, l *local) {
	t.Helper()
	eventually(func() bool { return l.Status().Unfinished == nil })
	wantSound(t, l)
}

func TestAnErasureIsUnfinishedWhileTheMirrorIsAway(t *testing.T) {
	s := newSite(t, MirrorCopy)
	m := s.machine()
	l := m.create()
	victim(t, l, "ann")
	check(t, l.Close())
	l = m.open()
	m.cut()
	wantUnfinished(t, l, ErrMirror)
	wantError(t, l.Close(), ErrMirror)

	options := m.options()
	options.ReadOnly = true
	l = openIn(t, home, options)
	wantUnfinished(t, l, ErrUnfinished)
	check(t, l.Close())
	l = m.open()
	wantError(t, l.Status().Unfinished, ErrMirror)
	equal(t, "whether the mirror has the data", s.holds("words of ann"), true)
	m.mend()
	awaitFinished(t, l)
	equal(t, "whether the mirror has the data at last", s.holds("words of ann"), false)

	// What is finished stays so when the mirror goes away again.
	check(t, l.Close())
	m.cut()
	check(t, m.open().Status().Unfinished)
}

func TestAnErasureIsUnfinishedWhileTheGuardIsAway(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	_, markers := victim(t, l, "ann")
	d.intercept(func(op operation) error {
		if strings.Contains(op.name, "/guard") {
			return errDisk
		}
		return op.do()
	})
	wantUnfinished(t, l, ErrGuardWrite)
	wantGone(t, d, home, markers...)

	// After a crash, a reader lists it.
	reader := openIn(t, home, readOnlyOn(d.afterKill()))
	wantSound(t, reader)
	listed, _, err := reader.checkpoints.guard.readErasures(reader.store)
	check(t, err)
	equal(t, "the listed erasures", len(listed), 1)

	d.heal()
	awaitFinished(t, l)
}

func TestAnErasureThatGoesWellIsNeverUnfinished(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	run, _ := victim(t, l, "ann")
	looks := 0
	d.intercept(func(op operation) error {
		if strings.HasSuffix(op.name, "erasures.new") {
			looks++
			check(t, l.Status().Unfinished)
		}
		return op.do()
	})
	erase(t, l, Erasure{Run: run})
	equal(t, "whether it looked", looks > 0, true)
}

func TestAnErasureWithoutRoomWaitsAndStopsNothing(t *testing.T) {
	files := &gauged{FS: vfs.NewMem()}
	files.free.Store(1 << 30)
	l := createOn(t, files)
	_, markers := victim(t, l, "ann")
	files.free.Store(512 << 10)
	wantUnfinished(t, l, ErrNoSpace)
	l = reopen(t, l, files)
	wantUnfinished(t, l, ErrNoSpace)
	check(t, l.Status().Fault)
	files.free.Store(1 << 30)
	awaitFinished(t, l)
	wantGone(t, files, home, markers...)
}

// roomy hides the size of a disk, so that the store lays itself out as on a large one.
type roomy struct{ vfs.FS }

func (r roomy) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := r.FS.GetDiskUsage(path)
	usage.TotalBytes = 100 << 30
	return usage, err
}

func TestARunInEveryTableIsErasedOnARealDiskThatIsNearlyFull(t *testing.T) {
	volume := onSmallDisk(t)
	if volume == "" {
		return
	}
	dir, ballast := filepath.Join(volume, "ledger"), filepath.Join(volume, "ballast")
	for _, files := range []vfs.FS{vfs.Default, roomy{vfs.Default}} {
		l := createIn(t, dir, Setup{}, Options{fs: files})
		l.sequencer.floor.fs = vfs.Default
		runs := []uint64{start(t, l, ""), start(t, l, ""), start(t, l, "")}
		var err error
		for i := 0; err == nil; i++ {
			drafts := make([]event.Draft, 50)
			for j := range drafts {
				payload := append([]byte{'r', 'u', 'n', '-', '-', '-', byte('0' + i%3)}, noise(uint64(50*i+j), 2000)...)
				drafts[j] = event.Draft{Body: event.Unparsed{}, Payload: payload}
			}
			_, err = l.Append(t.Context(), runs[i%3], Batch{Events: drafts})
		}
		wantError(t, err, ErrNoSpace)
		wantFound(t, vfs.Default, dir, []byte("run---0"))
		if files != vfs.Default {
			check(t, l.Close())
			l = openIn(t, dir, Options{})
		}
		erase(t, l, Erasure{Run: runs[0]})
		wantGone(t, vfs.Default, dir, []byte("run---0"))

		// Another program takes nearly all that is left, and a compaction has to give up.
		check(t, os.WriteFile(ballast, make([]byte, l.sequencer.floor.measure().free-(1400<<10)), 0o600))
		wantError(t, errorOf(l.Erase(t.Context(), Erasure{Run: runs[1], Reason: "r"})), ErrNoSpace)
		check(t, errors.Join(l.Status().Fault, l.Close(), os.Remove(ballast)))

		// A table that was half written when the disk filled must not keep the ledger from opening.
		wantError(t, os.WriteFile(filepath.Join(dir, storeFolder, "999999.sst"), make([]byte, 96<<20), 0o600), syscall.ENOSPC)
		l = openIn(t, dir, Options{})
		wantGone(t, vfs.Default, dir, []byte("run---1"))
		wantSound(t, l)
		check(t, errors.Join(l.Close(), os.RemoveAll(dir)))
	}
}
