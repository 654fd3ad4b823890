package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

func TestARefusedBatchAppendsNothing(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	for name, c := range map[string]struct {
		rest []event.Draft
		want error
	}{
		"no body":          {[]event.Draft{{}}, event.ErrMalformed},
		"a nil pointer":    {[]event.Draft{{Body: (*event.Message)(nil)}}, event.ErrMalformed},
		"a bad attribute":  {[]event.Draft{{Body: event.Message{Role: "nobody"}}}, event.ErrMalformed},
		"run 0's type":     {[]event.Draft{{Body: event.LedgerRestarted{}}}, event.ErrBrokenChain},
		"another opening":  {[]event.Draft{{Body: event.RunOpened{Rules: 1, Mode: event.Observed}}}, event.ErrBrokenChain},
		"after the seal":   {append([]event.Draft{seal}, says("late")...), event.ErrSealed},
		"a large payload":  {[]event.Draft{{Body: event.Unparsed{}, Payload: make([]byte, event.MaxPayloadSize+1)}}, event.ErrLimit},
		"a large envelope": {[]event.Draft{{Body: event.RunSealed{End: event.Ended, InDoubt: slices.Repeat([]uint64{1 << 40}, 8000)}}}, event.ErrLimit},
		"too many events":  {blanks(MaxBatchEvents), event.ErrLimit},
	} {
		t.Run(name, func(t *testing.T) {
			drafts := append(says("fine"), c.rest...)
			wantError(t, errorOf(l.Append(t.Context(), run, Batch{Events: drafts, Key: "k"})), c.want)
			wantError(t, errorOf(l.Start(t.Context(), Opening{Name: "name", Events: drafts})), c.want)
			equal(t, "the size", l.Status().Size, 2)
		})
	}
	wantMessage(t, errorOf(l.Append(t.Context(), run, Batch{})), "at least one event")
	appended, err := l.Append(t.Context(), run, Batch{Events: says("a", "b"), Key: "k"})
	check(t, err)
	equal(t, "the next append", appended, Appended{Run: run, Seq: 1, Index: 2, Count: 2})
	start(t, l, "name")
}

func TestABatchIsLimitedInBytes(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	largest := event.Draft{Body: event.Unparsed{}, Payload: make([]byte, event.MaxPayloadSize)}
	batch := Batch{Events: slices.Repeat([]event.Draft{largest}, MaxBatchSize/event.MaxPayloadSize)}
	err := errorOf(l.Append(t.Context(), start(t, l, ""), batch))
	wantError(t, err, event.ErrLimit)
	wantMessage(t, err, "batch limit")
}

func TestOnlyRunsTakeEvents(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "", says("a")...)
	batch := Batch{Events: says("b")}
	wantMessage(t, errorOf(l.Append(t.Context(), event.LedgerRun, batch)), "the ledger's own")
	for _, other := range []uint64{run + 1, run + 2, ^uint64(0)} {
		wantError(t, errorOf(l.Append(t.Context(), other, batch)), ErrNotFound)
		wantError(t, errorOf(l.Start(t.Context(), Opening{Continues: other})), ErrNotFound)
	}
	check(t, errorOf(l.Start(t.Context(), Opening{Continues: run})))
}

func TestOneOfManyCallersGetsAnExpectedSeq(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	var won atomic.Int32
	together(16, func(int) {
		_, err := l.Append(t.Context(), run, Batch{Events: says("a", "b"), ExpectSeq: 1})
		if err == nil {
			won.Add(1)
		} else if lost, ok := errors.AsType[*SequenceError](err); !ok || *lost != (SequenceError{Run: run, Expected: 1, Next: 3}) {
			t.Error(err)
		}
	})
	equal(t, "the winners", won.Load(), 1)
	wantMessage(t, errorOf(l.Append(t.Context(), run, Batch{Events: says("c"), ExpectSeq: 4})), "is number 3, not 4")
	equal(t, "the run", textOf(t, l, run), "a b")
}

func TestTheFirstSealEndsARun(t *testing.T) {
	files := vfs.NewMem()
	l := createOn(t, files)
	run := start(t, l, "")
	var won atomic.Int32
	together(8, func(int) {
		if _, err := l.Append(t.Context(), run, Batch{Events: []event.Draft{seal}}); err == nil {
			won.Add(1)
		} else if !errors.Is(err, event.ErrSealed) {
			t.Error(err)
		}
	})
	equal(t, "the seals", won.Load(), 1)
	l = reopen(t, l, files)
	wantError(t, errorOf(l.Append(t.Context(), run, Batch{Events: says("late"), ExpectSeq: 1})), event.ErrSealed)
}

func TestNamesAreUnique(t *testing.T) {
	files := vfs.NewMem()
	l := createOn(t, files)
	var won atomic.Int32
	together(32, func(i int) {
		if _, err := l.Start(t.Context(), Opening{Name: fmt.Sprint(i % 4), Key: fmt.Sprint("key", i)}); err == nil {
			won.Add(1)
		} else if !errors.Is(err, ErrNameTaken) {
			t.Error(err)
		}
	})
	equal(t, "the runs", won.Load(), 4)
	l = reopen(t, l, files)
	wantError(t, errorOf(l.Start(t.Context(), Opening{Name: "3"})), ErrNameTaken)
	equal(t, "the events", len(agreesWithLog(t, l)), 5)
}

func TestAnOpeningIsChecked(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	longest := strings.Repeat("n", event.MaxNameSize)
	wantError(t, errorOf(l.Start(t.Context(), Opening{Name: longest + "n"})), event.ErrLimit)
	wantError(t, errorOf(l.Start(t.Context(), Opening{Name: "a\x1b"})), event.ErrMalformed)
	wantError(t, errorOf(l.Start(t.Context(), Opening{Charter: &event.Charter{}})), event.ErrMalformed)
	wantMessage(t, errorOf(l.Start(t.Context(), Opening{Details: json.RawMessage("{")})), "details")

	const details = `{"n":340282366920938463463374607431768211455,"s":"<\ud800>"}`
	opened, err := l.Start(t.Context(), Opening{Name: longest, Details: json.RawMessage(details)})
	check(t, err)
	opening, err := l.Event(opened.Run, 0)
	check(t, err)
	equal(t, "the name", opening.Heading().Name, longest)
	equal(t, "the details", string(opening.Heading().Details), details)
}

func TestPayloadsComeBackByteForByte(t *testing.T) {
	files := vfs.NewMem()
	l := createOn(t, files)
	// 16 KiB is the most that a pack holds, and 9 MiB is more than Pebble puts in a memtable.
	payloads := [][]byte{nil, {}, {0}, []byte("a\x00\xff\xed\xa0\x80\r\n"), noise(1, 16<<10), noise(2, 16<<10+1), {}, noise(3, 9<<20), nil}
	var drafts []event.Draft
	for _, payload := range payloads {
		drafts = append(drafts, event.Draft{Body: event.Unparsed{}, Payload: payload})
	}
	run := start(t, l, "", drafts...)
	before := collect(t, l.Events(run, Read{}))
	l = reopen(t, l, files)
	capsule, _ := capsuleOf(t, l, Selection{Runs: []uint64{run}})
	proved := verified(t, l, capsule, verify.Options{Keep: func(uint64) bool { return true }}).Runs[0].History
	for _, events := range [][]event.Event{before, collect(t, l.Events(run, Read{})), proved} {
		for i, want := range payloads {
			state := event.Present
			if want == nil {
				state = event.Absent
			}
			if got := events[i+1].Payload; got.State != state || !bytes.Equal(got.Bytes, want) {
				t.Errorf("payload %d came back %s with %d bytes", i, got.State, len(got.Bytes))
			}
		}
	}
}

func TestTimeNeverFallsWithinARun(t *testing.T) {
	var clock atomic.Int64
	options := on(vfs.NewMem())
	options.Now = func() time.Time { return time.Unix(clock.Load(), 0) }
	clock.Store(500)
	l := createIn(t, home, Setup{}, options)
	run := start(t, l, "")
	for _, step := range []struct{ clock, want int64 }{{400, 500}, {600, 600}, {-5, 600}, {601, 601}} {
		clock.Store(step.clock)
		check(t, l.Close())
		l = openIn(t, home, options)
		e, err := l.Event(run, add(t, l, run, says("a")...).Seq)
		check(t, err)
		equal(t, "the time", e.Time.Unix(), step.want)
	}
	capsule, _ := capsuleOf(t, l, Selection{All: true})
	equal(t, "the proved events", verified(t, l, capsule, verify.Options{}).Runs[0].Events, 5)
}

// holdSyncs blocks the WAL's syncs until release is called, and counts them.
func holdSyncs(d *disk) (syncs *atomic.Int32, release func()) {
	syncs = new(atomic.Int32)
	held := make(chan struct{})
	d.intercept(func(op operation) error {
		if op.syncsWAL() {
			syncs.Add(1)
			<-held
		}
		return op.do()
	})
	return syncs, sync.OnceFunc(func() { close(held) })
}

func (s *sequencer) isLedWith(waiting int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leading && len(s.queue) == waiting
}

// inOneGroup makes n calls queue behind a commit that waits for its sync, then calls meanwhile and lets them go.
func inOneGroup(t *testing.T, l *local, d *disk, n int, call func(i int), meanwhile func()) (syncs int32) {
	count, release := holdSyncs(d)
	defer release()
	var callers sync.WaitGroup
	callers.Go(func() {
		if _, err := l.Start(t.Context(), Opening{}); err != nil {
			t.Error(err)
		}
	})
	eventually(func() bool { return count.Load() > 0 && l.sequencer.isLedWith(0) })
	callers.Go(func() { together(n, call) })
	eventually(func() bool { return l.sequencer.isLedWith(n) })
	meanwhile()
	release()
	callers.Wait()
	return count.Load()
}

func TestCallersShareASyncAndSeeNothingBeforeIt(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	var returned atomic.Int32
	syncs := inOneGroup(t, l, d, 64, func(i int) {
		if _, err := l.Start(t.Context(), Opening{Name: fmt.Sprint(i)}); err == nil {
			returned.Add(1)
		}
	}, func() {
		equal(t, "the callers that returned early", returned.Load(), 0)
		equal(t, "the events read and signed early", len(agreesWithLog(t, l)), 1)
	})
	// Two commits, and at most one copy of a checkpoint for each.
	if syncs > 4 {
		t.Errorf("65 appends took %d syncs", syncs)
	}
	equal(t, "the callers that returned", returned.Load(), 64)
	equal(t, "the events", len(agreesWithLog(t, l)), 66)
}

func TestAFailedCommitFailsItsWholeGroup(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	inOneGroup(t, l, d, 8, func(int) {
		if _, err := l.Start(t.Context(), Opening{}); !errors.Is(err, ErrStorage) {
			t.Errorf("got the error %v", err)
		}
	}, func() { d.intercept(func(operation) error { return errDisk }) })
	equal(t, "the size", l.Status().Size, 2)
}

func TestAQueueLargerThanAGroupIsHandedOn(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	large := []event.Draft{{Body: event.Unparsed{}, Payload: make([]byte, groupBytes/2)}}
	syncs := inOneGroup(t, l, d, 3, func(int) {
		if _, err := l.Start(t.Context(), Opening{Events: large}); err != nil {
			t.Error(err)
		}
	}, func() {})
	if syncs < 3 {
		t.Errorf("three commits took %d syncs", syncs)
	}
	equal(t, "the events", len(agreesWithLog(t, l)), 8)
}

func TestAContextsErrorMeansThatNothingWasAppended(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := l.Compose(ctx, run, func(c *Composer) error {
		waiter := make(chan error)
		go func() { waiter <- errorOf(l.Append(ctx, run, Batch{Events: says("waiting")})) }()
		eventually(func() bool {
			l.runs.mu.Lock()
			defer l.runs.mu.Unlock()
			return l.runs.slots[run].users == 2
		})
		cancel()
		wantError(t, <-waiter, context.Canceled)
		return c.Add(says("composed")[0], nil)
	})
	wantError(t, err, context.Canceled)
	wantError(t, errorOf(l.Append(ctx, run, Batch{Events: says("late")})), context.Canceled)
	wantError(t, errorOf(l.Start(ctx, Opening{})), context.Canceled)
	equal(t, "the next append", add(t, l, run, says("a")...), Appended{Run: run, Seq: 1, Index: 2, Count: 1})
}

func TestAQueuedAppendOutlastsItsContextAndClose(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	run := start(t, l, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var err error
	closed := make(chan error)
	inOneGroup(t, l, d, 1, func(int) { _, err = l.Append(ctx, run, Batch{Events: says("queued")}) }, func() {
		cancel()
		go func() { closed <- l.Close() }()
		<-l.closed
	})
	check(t, errors.Join(err, <-closed))
	l = openIn(t, home, readOnlyOn(d))
	equal(t, "the run", textOf(t, l, run), "queued")
	equal(t, "the signed size", l.Status().Signed, 4)
}

func TestARunThatLeftTheTableGoesOnWhereItEnded(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	add(t, l, run, says("a")...)
	// With every other slot in use, the run's is the one to go.
	for other := range uint64(cachedRuns) {
		check(t, errorOf(l.runs.acquire(t.Context(), 1000+other)))
	}
	equal(t, "the slots", len(l.runs.slots), cachedRuns)
	add(t, l, run, says("b")...)
	equal(t, "the run", textOf(t, l, run), "a b")
}

func TestAComposedAppendHappensOncePerKey(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	var first Appended
	compose := func(c *Composer) (err error) {
		if first, err = c.Once("key"); err != nil {
			return err
		}
		draft := event.Draft{Body: event.Message{Role: event.RoleUser}}
		return errors.Join(c.Add(draft, nil), c.Add(draft, nil))
	}
	appended, err := l.Compose(t.Context(), run, compose)
	if err != nil || first.Repeated || appended.Count != 2 {
		t.Fatalf("the first use: %+v, %+v, %v", first, appended, err)
	}
	_, err = l.Compose(t.Context(), run, compose)
	appended.Repeated = true
	if _, conflicts := errors.AsType[*KeyConflictError](err); !conflicts || first != appended {
		t.Errorf("the second use: %+v, %v; want %+v and a conflict", first, err, appended)
	}
}

func TestAKeyOfALargePayloadTellsARepeatFromAConflict(t *testing.T) {
	l := createOn(t, newDisk())
	run, text := start(t, l, "a"), string(noise(1, 20<<10))
	first := must(l.Append(t.Context(), run, Batch{Key: "k", Events: says("small", text)}))
	first.Repeated = true
	equal(t, "the repeat", must(l.Append(t.Context(), run, Batch{Key: "k", Events: says("small", text)})), first)
	for _, other := range [][]event.Draft{says("small", text+"."), says("small", ""), append(says("small"), blanks(1)...)} {
		_, err := l.Append(t.Context(), run, Batch{Key: "k", Events: other})
		if _, conflict := errors.AsType[*KeyConflictError](err); !conflict {
			t.Errorf("other events got %v", err)
		}
	}
}
