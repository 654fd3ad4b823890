package ledger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
)

// places writes each event as run.seq, and marks a withheld payload with a dash.
func places(t *testing.T, events iter.Seq2[event.Event, error]) string {
	var all []string
	for _, e := range collect(t, events) {
		place := fmt.Sprint(e.Run, ".", e.Seq)
		if e.Payload.State == event.Withheld {
			place += "-"
		}
		all = append(all, place)
	}
	return strings.Join(all, " ")
}

func TestIteratorsYieldWhatWasAskedFor(t *testing.T) {
	files := vfs.NewMem()
	l := createOn(t, files)
	a, b := start(t, l, "a"), start(t, l, "b", says("x")...)
	add(t, l, a, says("y")...)
	l = reopen(t, l, files) // so that run a is partly in the stored index and partly in the tail
	add(t, l, a, says("z")[0], seal)

	equal(t, "the log", places(t, l.Log(Read{})), "0.0 1.0 2.0 2.1 1.1 1.2 1.3")
	equal(t, "the log's end", places(t, l.Log(Read{From: 2, SkipPayloads: true})), "2.0 2.1- 1.1- 1.2- 1.3")
	equal(t, "past the log", places(t, l.Log(Read{From: ^uint64(0)})), "")
	equal(t, "a run", places(t, l.Events(a, Read{SkipPayloads: true})), "1.0 1.1- 1.2- 1.3")
	equal(t, "a run's end", places(t, l.Events(a, Read{From: 2})), "1.2 1.3")
	equal(t, "past a run", places(t, l.Events(b, Read{From: ^uint64(0)})), "")
	wantError(t, firstError(l.Events(3, Read{})), ErrNotFound)
	wantError(t, errorOf(l.Event(b, 2)), ErrNotFound)
	wantError(t, errorOf(l.Head(99)), ErrNotFound)
	last, err := l.Event(a, 3)
	check(t, err)
	head, err := l.Head(a)
	check(t, err)
	equal(t, "the head", head, event.Head{Events: 4, Hash: last.Hash, Time: last.Time, Sealed: true})
}

func TestAnIteratorEndsWhereItsRunDidAndBlocksNothing(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "", says("a", "b")...)
	for _, err := range l.Events(run, Read{}) {
		check(t, err)
		add(t, l, run, says("more")...)
	}
	for _, err := range l.Runs() {
		check(t, err)
		start(t, l, "")
	}
	equal(t, "the size", l.Status().Size, 8)
	for range l.Log(Read{}) {
		check(t, l.Close())
		break
	}
}

func TestTailYieldsEachEventOnceAndInOrder(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	const writers, each, from = 4, 100, 3
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	together(writers+1, func(i int) {
		if i < writers {
			opened, err := l.Start(t.Context(), Opening{})
			for n := 1; n < each && err == nil; n++ {
				_, err = l.Append(t.Context(), opened.Run, Batch{Events: says("a")})
			}
			if err != nil {
				t.Error(err)
				cancel()
			}
			return
		}
		next := uint64(from)
		for e, err := range l.Tail(ctx, Read{From: from}) {
			if next > writers*each && errors.Is(err, context.Canceled) {
				return
			}
			if err != nil || e.Index != next {
				t.Errorf("got index %d and the error %v, want index %d", e.Index, err, next)
				return
			}
			if next++; next > writers*each {
				cancel()
			}
		}
		t.Error("the tail ended without an error")
	})
}

func TestCloseEndsAWaitingTail(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	next, stop := iter.Pull2(l.Tail(t.Context(), Read{}))
	defer stop()
	_, err, _ := next()
	check(t, err)
	go l.Close()
	_, err, _ = next()
	wantError(t, err, ErrClosed)
}

func TestCallsThatRaceWithCloseSucceedOrSayClosed(t *testing.T) {
	files := vfs.NewMem()
	l := createOn(t, files)
	run := start(t, l, "run", blanks(300)...)
	var acknowledged atomic.Uint64
	write := func(_ Appended, err error) error {
		if err == nil {
			acknowledged.Add(1)
		}
		return err
	}
	for range 5 {
		calls := []func() error{
			func() error { return write(l.Append(t.Context(), run, Batch{Events: says("a")})) },
			func() error { return write(l.Start(t.Context(), Opening{})) },
			func() error { return firstError(l.Events(run, Read{From: 290})) },
			func() error { return firstError(l.Log(Read{From: 290})) },
			func() error { return firstError(l.Runs()) },
			func() error { return errorOf(l.RunNamed("run")) },
			func() error { return errorOf(l.Receipt(t.Context(), run, 1)) },
			func() error { return errorOf(l.Export(t.Context(), io.Discard, Selection{All: true})) },
		}
		closed := make(chan error)
		var busy atomic.Int32
		go func() {
			eventually(func() bool { return int(busy.Load()) == len(calls) })
			closed <- l.Close()
		}()
		together(len(calls), func(i int) {
			err := calls[i]()
			for busy.Add(1); err == nil; {
				runtime.Gosched()
				err = calls[i]()
			}
			if !errors.Is(err, ErrClosed) {
				t.Errorf("call %d: %v", i, err)
			}
		})
		check(t, <-closed)
		wantError(t, l.Close(), ErrClosed)
		l = openIn(t, home, on(files))
	}
	equal(t, "the events", uint64(len(agreesWithLog(t, l))), 302+acknowledged.Load())
}
