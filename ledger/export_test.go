package ledger

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

// history is a ledger of interleaved runs, some of them open, and what it holds.
type history struct {
	*local
	log         []event.Event
	runs        map[uint64][]event.Event
	checkpoints [][]byte
}

func randomHistory(t *testing.T, random *rand.Rand, steps int) history {
	h := history{local: createOn(t, vfs.NewMem()), runs: map[uint64][]event.Event{}}
	h.checkpoints = append(h.checkpoints, checkpointOf(t, h.local))
	var open []uint64
	for step := range steps {
		marker := func() string { return fmt.Sprintf("marker-%016x", random.Uint64()) }
		i := random.IntN(max(len(open), 1))
		switch n := random.IntN(12); {
		case len(open) == 0 || n < 2:
			open = append(open, start(t, h.local, marker()))
		case n < 4:
			add(t, h.local, open[i], seal)
			open = slices.Delete(open, i, i+1)
		case n == 4:
			check(t, h.record(event.Draft{Body: event.LedgerRestarted{}, Payload: []byte(marker())}))
		case n == 5 && step%4 == 0:
			add(t, h.local, open[i], blanks(200)...)
		default:
			add(t, h.local, open[i], says(marker(), marker())[random.IntN(2):]...)
		}
		if random.IntN(4) == 0 {
			h.checkpoints = append(h.checkpoints, checkpointOf(t, h.local))
		}
	}
	h.log = collect(t, h.Log(Read{}))
	for _, e := range h.log {
		if e.Run != event.LedgerRun {
			h.runs[e.Run] = append(h.runs[e.Run], e)
		}
	}
	return h
}

func (h history) isSealed(run uint64) bool { return h.runs[run][len(h.runs[run])-1].Head().Sealed }

// randomSelection also returns the runs that it selects.
func (h history) randomSelection(random *rand.Rand) (s Selection, want []uint64) {
	want = slices.Sorted(maps.Keys(h.runs))
	s.Withhold = random.IntN(3) == 0
	if random.IntN(2) == 0 {
		s.From = h.checkpoints[random.IntN(len(h.checkpoints))]
	}
	switch form := random.IntN(6); form {
	case 0:
		s.All = true
	case 1, 2:
		within := want[random.IntN(len(want))]
		s.Begin, s.End = random.Uint64N(within+1), within+1+random.Uint64N(uint64(len(h.log)))>>random.IntN(8)
		want = slices.DeleteFunc(want, func(run uint64) bool {
			return run >= s.End || h.isSealed(run) && h.runs[run][len(h.runs[run])-1].Index < s.Begin
		})
	default:
		for range 1 + random.IntN(3) {
			s.Runs = append(s.Runs, want[random.IntN(len(want))])
		}
		want = slices.Compact(slices.Sorted(slices.Values(s.Runs)))
		s.Compact = form > 3 && !slices.ContainsFunc(want, func(run uint64) bool { return !h.isSealed(run) })
	}
	return s, want
}

func (h history) isProved(t *testing.T, s Selection, want []uint64, result *verify.Result) (events uint64) {
	equal(t, "the runs", len(result.Runs), len(want))
	equal(t, "compact", result.Compact, s.Compact)
	equal(t, "whether the scope is all", result.Scope == verify.ScopeAll, s.All)
	equal(t, "whether the scope is a period", result.Scope == verify.ScopePeriod, s.End != 0)
	equal(t, "whether it extends a checkpoint", result.Extends != nil, s.From != nil)
	for i, run := range result.Runs {
		equal(t, "the run", run.ID, want[i])
		equal(t, "sealed", run.Sealed, h.isSealed(run.ID))
		if !slices.EqualFunc(run.History, h.runs[run.ID], func(got, want event.Event) bool {
			return got.Hash == want.Hash && (s.Withhold || bytes.Equal(got.Payload.Bytes, want.Payload.Bytes))
		}) {
			t.Fatalf("the capsule has other events of run %d than the log", run.ID)
		}
		events += run.Events
	}
	return events
}

func (h history) leaksNothing(t *testing.T, s Selection, want []uint64, capsule []byte) {
	for _, e := range h.log {
		exported := slices.Contains(want, e.Run)
		if got := bytes.Contains(capsule, e.Envelope); got != (exported || e.Run == event.LedgerRun) {
			t.Fatalf("the envelope of event %d of run %d is in the capsule: %v", e.Seq, e.Run, got)
		}
		if s.Compact && !exported && e.Run != event.LedgerRun && bytes.Contains(capsule, e.Leaf().Encode()) {
			t.Fatalf("a compact capsule has the leaf at index %d", e.Index)
		}
		if e.Payload.State != event.Present {
			continue
		}
		for _, private := range [][]byte{e.Payload.Bytes, e.Payload.Salt[:]} {
			if got := bytes.Contains(capsule, private); got != (exported && !s.Withhold) {
				t.Fatalf("the payload or salt of event %d of run %d is in the capsule: %v", e.Seq, e.Run, got)
			}
		}
	}
}

func TestEveryCapsuleProvesItsSelectionAndLeaksNothingElse(t *testing.T) {
	for seed := range uint64(scaled(16, 6)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			h := randomHistory(t, random, 1+5*int(seed))
			for range 20 {
				s, want := h.randomSelection(random)
				capsule, exported := capsuleOf(t, h.local, s)
				result := verified(t, h.local, capsule, verify.Options{From: s.From, AllowCompact: s.Compact, Keep: func(uint64) bool { return true }})
				events := h.isProved(t, s, want, result)
				equal(t, "the counts", exported, Exported{Runs: uint64(len(want)), Events: events, Size: uint64(len(h.log))})
				h.leaksNothing(t, s, want, capsule)
			}
		})
	}
}

func TestEveryEventHasAReceipt(t *testing.T) {
	h := randomHistory(t, rand.New(rand.NewPCG(1, 0)), 30)
	start(t, h.local, "past a tile", blanks(256)...)
	for _, e := range collect(t, h.Log(Read{})) {
		receipt, err := h.Receipt(t.Context(), e.Run, e.Seq)
		check(t, err)
		result := verified(t, h.local, receipt, verify.Options{})
		equal(t, "the index", result.Index, e.Index)
		equal(t, "the leaf", result.Event.Leaf(), e.Leaf())
		equal(t, "the payload's length", len(result.Event.Payload.Bytes), 0)
	}
	wantError(t, errorOf(h.Receipt(t.Context(), 1, 9999)), ErrNotFound)
}

// sealer seals a run when the capsule's first bytes arrive.
type sealer struct {
	bytes.Buffer
	seal func()
}

func (s *sealer) Write(p []byte) (int, error) {
	if s.Len() == 0 {
		s.seal()
	}
	return s.Buffer.Write(p)
}

func TestACapsuleEndsAtItsCheckpointWhileTheRunGoesOn(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "", append(says(string(noise(1, 1<<20))), blanks(600)...)...)
	capsule := &sealer{seal: func() { add(t, l, run, seal) }}
	check(t, errorOf(l.Export(t.Context(), capsule, Selection{Runs: []uint64{run}})))
	proved := verified(t, l, capsule.Bytes(), verify.Options{}).Runs[0]
	equal(t, "the events", proved.Events, 602)
	equal(t, "sealed", proved.Sealed, false)
}

func TestAnExportThatCannotBeProvedIsRefused(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	export := func(s Selection) error { return errorOf(l.Export(t.Context(), io.Discard, s)) }
	wantError(t, export(Selection{All: true}), ErrNotFound)
	open := []uint64{start(t, l, "", says("a")...)}
	for _, c := range []struct {
		Selection
		says string
	}{
		{Selection{}, "select either"},
		{Selection{All: true, Runs: open}, "select either"},
		{Selection{All: true, End: 2}, "select either"},
		{Selection{Runs: open, End: 2}, "select either"},
		{Selection{All: true, Compact: true}, "takes named runs"},
		{Selection{Runs: open, Compact: true}, "still open"},
		{Selection{Runs: []uint64{0}}, "the ledger's own"},
		{Selection{Runs: []uint64{2}}, "not found"},
		{Selection{Begin: 3, End: 99}, "not found"},
		{Selection{Begin: 9, End: 2}, "not found"},
		{Selection{All: true, From: []byte("text")}, "damaged or another ledger's"},
		{Selection{All: true, From: checkpointOf(t, createOn(t, vfs.NewMem()))}, "damaged or another ledger's"},
	} {
		wantMessage(t, export(c.Selection), c.says)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, errorOf(l.Export(ctx, io.Discard, Selection{All: true})), context.Canceled)
	reader, writer := io.Pipe()
	reader.CloseWithError(errDisk)
	wantError(t, errorOf(l.Export(t.Context(), writer, Selection{All: true})), errDisk)
}

func TestIntervalsOfConsecutiveTimesAbut(t *testing.T) {
	var clock atomic.Int64
	options := on(vfs.NewMem())
	options.Now = func() time.Time { return time.Unix(clock.Load(), 0) }
	l := createIn(t, home, Setup{}, options)
	for _, second := range []int64{10, 20, 30, 25, 40} {
		clock.Store(second)
		start(t, l, "")
	}
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	for _, c := range []struct {
		since, until time.Time
		want         [2]uint64
	}{
		{want: [2]uint64{1, 6}},
		{until: at(20), want: [2]uint64{1, 2}},
		{at(20), at(30), [2]uint64{2, 3}},
		{at(30), at(35), [2]uint64{3, 5}},
		{since: at(35), want: [2]uint64{5, 6}},
	} {
		begin, end, err := l.Interval(c.since, c.until)
		check(t, err)
		equal(t, "the interval", [2]uint64{begin, end}, c.want)
	}
	_, _, err := l.Interval(at(41), time.Time{})
	wantError(t, err, ErrNotFound)
}
