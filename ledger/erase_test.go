package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

// victim opens a run with all that can be erased, and returns the bytes that stand for it in the files.
func victim(t testing.TB, l *local, name string) (run uint64, markers [][]byte) {
	t.Helper()
	opened, err := l.Start(t.Context(), Opening{Name: name, Subjects: []string{"of " + name}, Key: "key of " + name, Events: says("small words of " + name)})
	check(t, err)
	run = opened.Run
	check(t, errorOf(l.Append(t.Context(), run, Batch{Key: "k", Events: append(says(strings.Repeat("large words of "+name, 2000)), seal)})))
	for _, e := range collect(t, l.Events(run, Read{}))[:3] {
		markers = append(markers, e.Payload.Bytes[:min(len(e.Payload.Bytes), 60)], e.Payload.Salt[:])
	}
	for _, label := range [][16]byte{
		l.store.Label(labelName, 0, name), l.store.Label(labelStartKey, 0, "key of "+name),
		l.store.Label(labelSubject, run, "of "+name), l.store.Label(labelAppendKey, run, "k"),
	} {
		markers = append(markers, label[:])
	}
	return run, markers
}

func TestNoFileHoldsWhatWasErased(t *testing.T) {
	fill := func(t *testing.T, l *local) {
		run := start(t, l, "")
		for i := range scaled(24, 3) {
			add(t, l, run, event.Draft{Body: event.Unparsed{}, Payload: noise(uint64(i), 1<<20)})
		}
	}
	for name, age := range map[string]func(*testing.T, *local, string) *local{
		"in the WAL":                  func(_ *testing.T, l *local, _ string) *local { return l },
		"in tables and recycled WALs": func(t *testing.T, l *local, _ string) *local { fill(t, l); return l },
		"after restarts": func(t *testing.T, l *local, dir string) *local {
			for range 6 {
				start(t, l, "")
				check(t, l.Close())
				l = openIn(t, dir, Options{})
			}
			return l
		},
		"at the lowest level": func(t *testing.T, l *local, _ string) *local {
			erase(t, l, Erasure{Run: start(t, l, "another", says("a")...)})
			return l
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			l := createIn(t, dir, Setup{}, Options{})
			before, kept := victim(t, l, "the neighbour")
			run, markers := victim(t, l, "Ann Example")
			l = age(t, l, dir)
			wantFound(t, vfs.Default, dir, markers...)
			equal(t, "the payloads", erase(t, l, Erasure{Run: run})[0].Payloads, 3)
			wantGone(t, vfs.Default, dir, markers...)
			wantFound(t, vfs.Default, dir, kept...)
			equal(t, "the states", statesOf(t, l, run)+" "+statesOf(t, l, before), "eeea pppa")
			wantSound(t, l)
			check(t, l.Close())
			wantGone(t, vfs.Default, dir, markers...)
		})
	}
}

func TestProofsSurviveAnErasureAndShowIt(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run, _ := victim(t, l, "ann")
	earlier := checkpointOf(t, l)
	erase(t, l, Erasure{Run: run})
	for _, selection := range []Selection{{All: true}, {Runs: []uint64{run}, From: earlier}, {Runs: []uint64{run}, Compact: true}} {
		capsule, _ := capsuleOf(t, l, selection)
		proved := verified(t, l, capsule, verify.Options{From: selection.From, AllowCompact: true}).Runs[0]
		equal(t, "the events, erased and withheld", fmt.Sprint(proved.Events, proved.Erased, proved.Withheld), "4 3 0")
		equal(t, "whether the reason is exported", bytes.Contains(capsule, []byte("asked to")), false)
	}
	receipt, err := l.Receipt(t.Context(), run, 1)
	check(t, err)
	equal(t, "the proved index", verified(t, l, receipt, verify.Options{}).Index, run+1)
}

func TestAnErasureDuringAnExportIsShownAsWithheld(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	start(t, l, "", event.Draft{Body: event.Unparsed{}, Payload: noise(1, 5<<20)})
	run, _ := victim(t, l, "ann")
	w := &sealer{seal: func() { erase(t, l, Erasure{Run: run}) }}
	check(t, errorOf(l.Export(t.Context(), w, Selection{All: true})))
	proved := verified(t, l, w.Bytes(), verify.Options{}).Runs[1]
	equal(t, "erased and withheld", fmt.Sprint(proved.Erased, proved.Withheld), "0 3")
}

func TestWhatAnErasureOfEventsTakesAlong(t *testing.T) {
	call := func(message uint64) event.Draft {
		return event.Draft{Body: event.ToolCall{Message: message}, Payload: []byte("{}")}
	}
	events := slices.Concat([]event.Draft{{Body: event.FingerprintKey{}, Payload: []byte("key")}}, says("a", "b"), []event.Draft{call(2), call(3), call(0), call(2), seal})
	charter := &event.Charter{GateKey: make([]byte, 32), Budgets: event.Budgets{BreakerFailures: 1}}
	for _, c := range []struct {
		charter *event.Charter
		seqs    []uint64
		states  string
	}{
		{nil, []uint64{2}, "ppepeppea"}, {nil, []uint64{5, 6}, "pppppeepa"}, {nil, []uint64{0}, "epppppppa"},
		{charter, []uint64{3}, "pepepeppa"}, {charter, []uint64{0}, "eeppppppa"},
	} {
		l := createOn(t, vfs.NewMem())
		opened, err := l.Start(t.Context(), Opening{Name: "n", Subjects: []string{"s"}, Key: "k", Charter: c.charter, Events: events})
		check(t, err)
		erasure := Erasure{Run: opened.Run, Seqs: c.seqs}
		equal(t, "the payloads", erase(t, l, erasure)[0].Payloads, uint64(strings.Count(c.states, "e")))
		equal(t, "the states", statesOf(t, l, opened.Run), c.states)
		wantError(t, errorOf(l.RunStartedWith("k")), ErrNotFound)
		tagged, err := l.HasSubject(opened.Run, "s")
		check(t, err)
		equal(t, "whether name and tag are left", [2]bool{errorOf(l.RunNamed("n")) == nil, tagged}, [2]bool{c.seqs[0] != 0, c.seqs[0] != 0})

		size := wantSound(t, l).Events
		equal(t, "the spans of a repeat", len(erase(t, l, erasure)[0].Spans), 0)
		equal(t, "the size after a repeat", l.Status().Size, size)
		erase(t, l, Erasure{Run: opened.Run})
		equal(t, "the states after the rest", statesOf(t, l, opened.Run), "eeeeeeeea")
	}
}

func TestABadErasureErasesNothing(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run, _ := victim(t, l, "ann")
	for says, erasure := range map[string]Erasure{
		"needs a reason": {Run: run, Reason: " "}, "never erased": {Reason: "r"}, "either": {Run: run, Subject: "of ann", Reason: "r"},
		"run 2 was not found": {Run: 2, Reason: "r"}, "its last is 3": {Run: run, Seqs: []uint64{1, 4}, Reason: "r"},
		"no payload": {Run: run, Seqs: []uint64{1, 3}, Reason: "r"}, "subject tag was not found": {Subject: "ann", Reason: "r"},
		"partial": {Run: run, Partial: true, Reason: "r"},
	} {
		wantMessage(t, errorOf(l.Erase(t.Context(), erasure)), says)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, errorOf(l.Erase(cancelled, Erasure{Run: run, Reason: "r"})), context.Canceled)
	equal(t, "the payloads of a dry run", erase(t, l, Erasure{Run: run, DryRun: true})[0].Payloads, 3)
	equal(t, "the states", statesOf(t, l, run), "pppa")
	equal(t, "the size", l.Status().Size, 5)
}

func TestASubjectIsErasedInAllItsRunsOrInNone(t *testing.T) {
	files := vfs.NewMem()
	l := createOn(t, files)
	var runs []uint64
	for _, subjects := range [][]string{{"Ann Example"}, {"bob"}, {"bob", "Ann Example", "bob"}, nil} {
		opened, err := l.Start(t.Context(), Opening{Subjects: subjects, Events: says("a"), Key: fmt.Sprint(subjects)})
		check(t, err)
		runs = append(runs, opened.Run)
	}
	states := func() (all string) {
		for _, run := range runs {
			all += statesOf(t, l, run)[1:]
		}
		return all
	}
	wantGone(t, files, home, []byte("Ann Example"))
	if _, conflict := errors.AsType[*KeyConflictError](errorOf(l.Start(t.Context(), Opening{Subjects: []string{"eve"}, Events: says("a"), Key: "[bob]"}))); !conflict {
		t.Fatal("a repeat with another subject was taken for the first call")
	}
	wantError(t, errorOf(l.Start(t.Context(), Opening{Subjects: []string{""}})), event.ErrMalformed)
	wantError(t, errorOf(l.Start(t.Context(), Opening{Subjects: make([]string, MaxSubjects+1)})), event.ErrLimit)

	check(t, l.Hold(t.Context(), runs[2], ""))
	l = reopen(t, l, files)
	wantError(t, errorOf(l.Erase(t.Context(), Erasure{Subject: "Ann Example", Reason: "r"})), ErrHeld)
	equal(t, "the states after a refusal", states(), "pppp")
	wantError(t, erase(t, l, Erasure{Subject: "Ann Example", Partial: true})[1].Kept, ErrHeld)
	equal(t, "the states after a partial erasure", states(), "eppp")
	check(t, l.Release(t.Context(), runs[2], "settled"))
	equal(t, "the runs left to erase", len(erase(t, l, Erasure{Subject: "Ann Example"})), 1)
	equal(t, "the states", states(), "epep")
	wantError(t, errorOf(l.Erase(t.Context(), Erasure{Subject: "Ann Example", Reason: "r"})), ErrNotFound)
	wantSound(t, l)
}

func TestHoldsAndRetentionRefuseErasureAcrossRestarts(t *testing.T) {
	var now atomic.Int64
	files := vfs.NewMem()
	options := Options{Key: testKey, fs: files, Now: func() time.Time { return time.Unix(now.Load(), 0) }}
	l := createIn(t, home, Setup{}, options)
	run := start(t, l, "")
	now.Store(1000)
	add(t, l, run, says("a")...)
	try := func(seconds int64) error {
		check(t, l.Close())
		now.Store(seconds)
		l = openIn(t, home, options)
		return errorOf(l.Erase(t.Context(), Erasure{Run: run, Reason: "r"}))
	}
	wantError(t, l.Hold(t.Context(), 99, ""), ErrNotFound)
	wantError(t, l.Release(t.Context(), run, ""), ErrNotFound)
	wantMessage(t, l.SetRetention(t.Context(), -time.Hour, ""), "from 0")
	check(t, l.SetRetention(t.Context(), time.Hour, "by law"))
	wantError(t, try(4599), ErrRetained)
	wantError(t, try(5), ErrRetained) // the clock has stepped back
	check(t, l.Hold(t.Context(), run, "a dispute"))
	wantError(t, try(4600), ErrHeld)
	equal(t, "the holds", fmt.Sprint(l.Holds()), "[1]")
	check(t, l.Release(t.Context(), run, ""))

	check(t, replaceFile(files, home+"/"+configFile, []byte("retention: 1d")))
	wantError(t, try(4600), ErrRetained)
	wantMessage(t, l.SetRetention(t.Context(), 0, ""), configFile)
	check(t, try(1000+86400))
	var types []string
	for _, e := range collect(t, l.Events(event.LedgerRun, Read{From: 1})) {
		types = append(types, e.Body.Type())
	}
	equal(t, "run 0", strings.Join(types, " "), "retention hold hold_released retention erasure")
}

func TestPeriodsAndSizesAreReadExactlyOrRefused(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "90d": 90 * day, "7y": 7 * 366 * day, "36h": 36 * time.Hour, "1h30m": 90 * time.Minute, "200y": maxRetention} {
		got, err := ParsePeriod(text)
		check(t, err)
		equal(t, text, got, want)
	}
	for _, text := range []string{"", "7", "d", "-1d", "-1h", "1.5y", "201y", "9999999999999999d", "1ns", "7 years", "6m", "6M", "1y6m"} {
		wantMessage(t, errorOf(ParsePeriod(text)), "period")
	}
	for text, want := range map[string]uint64{"0": 0, "12": 12, "3KiB": 3 << 10, "2 GiB": 2 << 30} {
		got, err := parseSize(text)
		check(t, err)
		equal(t, text, got, want)
	}
	for _, text := range []string{"", "MiB", "-1", "1GB", "99999999TiB"} {
		wantMessage(t, errorOf(parseSize(text)), "size")
	}
}

func TestANameThatIsTakenAgainDuringItsErasureIsKept(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	run := start(t, l, "name", says("a")...)
	var heir uint64
	var once atomic.Bool
	d.intercept(func(op operation) error {
		if strings.HasSuffix(op.name, "erasures.new") && !once.Swap(true) {
			heir = start(t, l, "name")
		}
		return op.do()
	})
	erase(t, l, Erasure{Run: run})
	named, err := reopen(t, l, d).RunNamed("name")
	check(t, err)
	equal(t, "the run with the name", named, heir)
}

func TestReadersAndWritersGoOnDuringErasures(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	busy := start(t, l, "busy")
	var done atomic.Bool
	var latest atomic.Uint64
	calls := []func() error{
		func() error {
			return errorOf(l.Append(t.Context(), busy, Batch{Events: says("a"), Key: fmt.Sprint(l.Status().Size)}))
		},
		func() error { return firstError(l.Events(latest.Load(), Read{})) },
		func() error { return errorOf(l.RunNamed("busy")) },
		func() error {
			checked, err := l.Check(t.Context())
			return errors.Join(err, checked.Err())
		},
	}
	together(len(calls)+1, func(i int) {
		for i < len(calls) && !done.Load() {
			if err := calls[i](); err != nil {
				t.Errorf("call %d: %v", i, err)
				return
			}
			time.Sleep(200 * time.Microsecond)
		}
		defer done.Store(true)
		for n := 0; i == len(calls) && n < scaled(25, 4); n++ {
			run, _ := victim(t, l, "ann")
			latest.Store(run)
			erase(t, l, Erasure{Run: run})
		}
	})
	agreesWithLog(t, l)
}

// doom is a run that is being erased, and whether its erasure was acknowledged.
type doom struct {
	run     uint64
	markers [][]byte
	done    bool
}

// isMet reports whether the run is erased. After a crash it is that, or whole if its erasure was not acknowledged.
func (d doom) isMet(t *testing.T, l *local) bool {
	t.Helper()
	states := statesOf(t, l, d.run)
	if states == "pppa" && !d.done {
		return false
	}
	equal(t, "the states", states, "eeea")
	return true
}

func TestEachFileOperationOfAnErasureFailsBothWays(t *testing.T) {
	base := newDisk()
	l := createOn(t, base)
	run, markers := victim(t, l, "ann")
	neighbour := start(t, l, "neighbour", says("stays")...)
	check(t, l.Close())
	failures := 0
	for n, reached := int64(1), true; reached; n += int64(scaled(1, 19)) {
		for _, kept := range []bool{false, true} {
			d := base.afterKill()
			l := openIn(t, home, on(d))
			failed := d.failNth(n, kept)
			_, err := l.Erase(t.Context(), Erasure{Run: run, Reason: "r"})
			crashed := d.afterPowerLoss(50, uint64(n))
			if reached = failed(); err != nil {
				failures++
				wantError(t, err, errDisk)
			} else {
				wantGone(t, crashed, home, markers...)
			}
			d.heal()
			equal(t, "the neighbour", textOf(t, l, neighbour), "stays")
			hidden := statesOf(t, l, run) != "pppa"
			_ = l.Close() // it repeats the failure
			// An open for reading finishes the erasure too.
			l = openIn(t, home, Options{Key: testKey, fs: crashed, ReadOnly: kept})
			if (doom{run, markers, hidden}).isMet(t, l) {
				wantGone(t, crashed, home, markers...)
			}
			wantSound(t, l)
			check(t, l.Close())
		}
	}
	t.Logf("%d erasures failed", failures)
	if failures == 0 {
		t.Fatal("no failure was injected")
	}
}

func TestAReadUnderWayYieldsNothingThatWasErasedMeanwhile(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run, states := start(t, l, "name", says("a", "b", "c")...), ""
	for e, err := range l.Events(run, Read{}) {
		if check(t, err); e.Seq == 0 {
			erase(t, l, Erasure{Run: run})
		}
		states += string(e.Payload.State[0])
	}
	equal(t, "the states", states, "peee")
}

func TestAnErasureIsFinishedAndListedWithoutTheKey(t *testing.T) {
	d := newDisk()
	var away atomic.Bool
	options := Options{fs: d, Key: device{testKey, func() error {
		if away.Load() {
			return errors.New("the device is away")
		}
		return nil
	}}}
	l := createIn(t, home, Setup{}, options)
	run, markers := victim(t, l, "ann")
	backup := backupOf(t, l)
	away.Store(true)
	erase(t, l, Erasure{Run: run})
	wantGone(t, d, home, markers...)
	wantError(t, l.Close(), ErrUnsigned)

	// The backup reaches the guard's checkpoint, and still lacks an acknowledged event.
	lost := d.afterKill()
	restored, err := restoreOn(t, lost, backup, sameGuard)
	check(t, err)
	wantError(t, restored.ReadOnly, ErrGuard)
	wantGone(t, lost, restoredHome, markers...)
	l = openIn(t, restoredHome, readOnlyOn(lost))
	checked, err := l.Check(t.Context())
	check(t, errors.Join(err, l.Close()))
	wantError(t, checked.Err(), ErrGuard)
	first, err := createIn(t, heirHome, Setup{Succeeds: restoredHome}, on(lost)).Event(event.LedgerRun, 0)
	check(t, err)
	equal(t, "the loss", first.Body.(event.LedgerCreated).Succeeds.Loss, event.LossRolledBack)

	l = openIn(t, home, Options{KeyLost: true, fs: d})
	check(t, errorOf(l.Rotate(t.Context(), NewKey{Key: secondKey})))
	wantSound(t, l)
}

func TestAHoldThatIsBeingRecordedRefusesAnErasure(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	run := start(t, l, "", says("a")...)
	check(t, l.Close())
	l = openIn(t, home, on(d))
	outcome := make(chan error, 1)
	var once atomic.Bool
	d.intercept(func(op operation) error {
		if op.syncsWAL() && !once.Swap(true) {
			go func() { outcome <- errorOf(l.Erase(t.Context(), Erasure{Run: run, Reason: "r"})) }()
			time.Sleep(20 * time.Millisecond) // for an erasure that does not wait to get ahead
		}
		return op.do()
	})
	check(t, l.Hold(t.Context(), run, ""))
	wantError(t, <-outcome, ErrHeld)
}

func TestAnErasureThatCannotBeFinishedStopsNoBackup(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	run, markers := victim(t, l, "ann")
	d.intercept(func(op operation) error {
		if op.kind == "write" && strings.HasSuffix(op.name, ".sst") {
			return errDisk
		}
		return op.do()
	})
	wantError(t, errorOf(l.Erase(t.Context(), Erasure{Run: run, Reason: "r"})), ErrStorage)
	wantError(t, l.Close(), ErrStorage)
	var backup bytes.Buffer
	result, err := Backup(t.Context(), home, &backup, Options{fs: d})
	check(t, err)
	wantError(t, result.Fault, ErrStorage)
	equal(t, "whether it holds an erased payload", bytes.Contains(backup.Bytes(), markers[2]), false)
	check(t, errorOf(restoreUnguarded(t, vfs.NewMem(), backup.Bytes())))
}
