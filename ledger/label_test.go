package ledger

import (
	"errors"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
)

func TestAKeyReturnsItsFirstResultOrAConflict(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	message := event.Message{Role: event.RoleUser}
	last := event.Draft{Body: message, Payload: []byte{}, SourceTime: time.Unix(7, 1234)}
	with := func(drafts ...event.Draft) []event.Draft { return append(says("a"), drafts...) }
	opening := Opening{Name: "run", Key: "k", Events: with(last)}
	opened, err := l.Start(t.Context(), opening)
	check(t, err)
	run := opened.Run
	batch := Batch{Key: "k", Events: with(last), ExpectSeq: 3}
	appended, err := l.Append(t.Context(), run, batch)
	check(t, err)
	equal(t, "the first result", appended, Appended{Run: run, Seq: 3, Index: 4, Count: 2})

	others := [][]event.Draft{
		with(), with(last, last), says("b", ""),
		with(event.Draft{Body: message, SourceTime: last.SourceTime}),
		with(event.Draft{Body: message, SourceTime: last.SourceTime, Payload: []byte{0}}),
		with(event.Draft{Body: message, Payload: []byte{}}),
		with(event.Draft{Body: event.Message{Role: event.RoleSystem}, SourceTime: last.SourceTime, Payload: []byte{}}),
		with(event.Draft{}), with(event.Draft{Body: (*event.Message)(nil)}),
	}
	conflicts := func(t *testing.T, err error, first Appended) {
		t.Helper()
		if conflict, ok := errors.AsType[*KeyConflictError](err); !ok || conflict.First != first {
			t.Errorf("got the error %v, want a conflict with %+v", err, first)
		}
	}
	repeats := func(t *testing.T, got Appended, err error, first Appended) {
		t.Helper()
		check(t, err)
		first.Repeated = true
		equal(t, "the repeat", got, first)
	}
	for _, stage := range []struct {
		name  string
		reach func()
	}{
		{"at once", func() {}},
		{"after the seal", func() { add(t, l, run, seal) }},
		{"after a power loss", func() { d = d.afterPowerLoss(0, 0); l = openIn(t, home, on(d)) }},
		{"after a restart", func() { l = reopen(t, l, d) }},
	} {
		stage.reach()
		t.Run(stage.name, func(t *testing.T) {
			size := l.Status().Size
			got, err := l.Start(t.Context(), opening)
			repeats(t, got, err, opened)
			got, err = l.Append(t.Context(), run, batch)
			repeats(t, got, err, appended)
			for _, other := range others {
				conflicts(t, errorOf(l.Append(t.Context(), run, Batch{Key: "k", Events: other})), appended)
				conflicts(t, errorOf(l.Start(t.Context(), Opening{Name: "run", Key: "k", Events: other})), opened)
			}
			conflicts(t, errorOf(l.Start(t.Context(), Opening{Name: "other", Key: "k", Events: opening.Events})), opened)
			equal(t, "the size", l.Status().Size, size)
			found, err := l.RunStartedWith("k")
			check(t, err)
			equal(t, "the run of the key", found, run)
		})
	}
}

func TestKeysOfOtherRunsAndKindsAreApart(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	for _, run := range []uint64{start(t, l, "k"), start(t, l, "")} {
		check(t, errorOf(l.Append(t.Context(), run, Batch{Key: "k", Events: says("a")})))
		equal(t, "the run", textOf(t, l, run), "a")
	}
	wantError(t, errorOf(l.RunStartedWith("k")), ErrNotFound)
}

func oneIsFirst(t *testing.T, results []Appended) {
	t.Helper()
	firsts := 0
	for _, result := range results {
		if !result.Repeated {
			firsts++
		}
		result.Repeated = results[0].Repeated
		equal(t, "a twin's result", result, results[0])
	}
	equal(t, "the twins that appended", firsts, 1)
}

func TestConcurrentTwinsAppendOnce(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	results, errs := make([]Appended, 8), make([]error, 8)
	opens := func(name string) func(int) {
		return func(i int) { results[i], errs[i] = l.Start(t.Context(), Opening{Name: name, Key: name}) }
	}
	inOneGroup(t, l, d, len(results), opens("in one group"), func() {})
	check(t, errors.Join(errs...))
	oneIsFirst(t, results)
	for _, name := range "abcdefghijklmnopqrst" {
		together(len(results), opens(string(name)))
		check(t, errors.Join(errs...))
		oneIsFirst(t, results)
		run := results[0].Run
		together(len(results), func(i int) { results[i], errs[i] = l.Append(t.Context(), run, Batch{Key: "k", Events: says("a")}) })
		check(t, errors.Join(errs...))
		oneIsFirst(t, results)
	}
	equal(t, "the events", len(agreesWithLog(t, l)), 3+2*20)
}
