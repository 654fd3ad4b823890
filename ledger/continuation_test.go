package ledger

import (
	"errors"
	"fmt"
	"os/user"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
)

func continuing(t *testing.T, l *local, run uint64, subjects ...string) uint64 {
	t.Helper()
	return must(l.Start(t.Context(), Opening{Continues: run, Subjects: subjects, Events: says("a")})).Run
}

// fates has the state of each run's first message.
func fates(t *testing.T, l *local) (all string) {
	t.Helper()
	for _, run := range collect(t, l.Runs()) {
		all += statesOf(t, l, run)[1:2]
	}
	return all
}

func TestAnErasureTakesContinuationsAlong(t *testing.T) {
	for name, c := range map[string]struct {
		erasure Erasure
		fates   string
	}{
		"by subject":        {Erasure{Subject: "ann"}, "epepee"},
		"by run":            {Erasure{Run: 1}, "epepee"},
		"from the middle":   {Erasure{Run: 5}, "ppepep"},
		"by a later tag":    {Erasure{Subject: "bob"}, "ppepep"},
		"but not of events": {Erasure{Run: 1, Seqs: []uint64{1}}, "eppppp"},
	} {
		l := createOn(t, vfs.NewMem())
		root, other := continuing(t, l, 0, "ann"), continuing(t, l, 0)
		child := continuing(t, l, root, "bob")
		continuing(t, l, other)
		grandchild := continuing(t, l, child)
		continuing(t, l, root)
		equal(t, "the tags", [3]bool{
			must(l.HasSubject(grandchild, "ann")), must(l.HasSubject(root, "bob")), must(l.HasSubject(other, "ann")),
		}, [3]bool{true, false, false})
		c.erasure.DryRun = true
		planned := erase(t, l, c.erasure)
		c.erasure.DryRun = false
		equal(t, "the dry run "+name, fmt.Sprint(planned), fmt.Sprint(erase(t, l, c.erasure)))
		equal(t, name, fates(t, l), c.fates)
		wantSound(t, l)
	}
}

func TestARunAndItsContinuationsAreKeptTogether(t *testing.T) {
	var now atomic.Int64
	l := createIn(t, home, Setup{}, Options{Key: testKey, fs: vfs.NewMem(), Now: func() time.Time { return time.Unix(now.Load(), 0) }})
	refused := func(want error, erasures ...Erasure) {
		t.Helper()
		for _, erasure := range erasures {
			erasure.Reason = "r"
			wantError(t, errorOf(l.Erase(t.Context(), erasure)), want)
		}
	}
	root := continuing(t, l, 0, "ann")
	continuing(t, l, 0, "ann")
	check(t, l.Hold(t.Context(), root, ""))
	now.Store(3000)
	last := continuing(t, l, continuing(t, l, root))
	refused(ErrHeld, Erasure{Run: last}, Erasure{Run: last, Seqs: []uint64{1}}, Erasure{Subject: "ann"})
	wantError(t, l.Release(t.Context(), last, ""), ErrHeld)

	check(t, l.Release(t.Context(), root, ""))
	check(t, l.Hold(t.Context(), last, ""))
	refused(ErrHeld, Erasure{Run: root}, Erasure{Subject: "ann"})
	check(t, l.Release(t.Context(), last, ""))

	// The first run is past the period, and keeps its tag for as long as its continuations are not.
	check(t, l.SetRetention(t.Context(), time.Hour, ""))
	now.Store(4000)
	refused(ErrRetained, Erasure{Run: root}, Erasure{Subject: "ann"})
	equal(t, "the runs after the refusals", fates(t, l), "pppp")
	wantError(t, erase(t, l, Erasure{Subject: "ann", Partial: true})[0].Kept, ErrRetained)
	equal(t, "the runs after a partial erasure", fates(t, l), "pepp")
	now.Store(6600)
	erase(t, l, Erasure{Subject: "ann"})
	equal(t, "the runs at last", fates(t, l), "eeee")
}

func TestAClockThatStepsBackRecordsNoErasureWithinThePeriod(t *testing.T) {
	var ahead atomic.Int64 // for so many readings
	l := createIn(t, home, Setup{}, Options{Key: testKey, fs: vfs.NewMem(), Now: func() time.Time {
		if ahead.Add(-1) >= 0 {
			return noon.Add(2 * time.Hour)
		}
		return noon
	}})
	run := continuing(t, l, 0)
	check(t, l.SetRetention(t.Context(), time.Hour, ""))
	ahead.Store(1)
	wantError(t, errorOf(l.Erase(t.Context(), Erasure{Run: run, Reason: "r"})), ErrRetained)
	equal(t, "the run", fates(t, l), "p")
}

func TestAContinuationThatOpensDuringAnErasureIsErased(t *testing.T) {
	var during atomic.Pointer[func()]
	l := createIn(t, home, Setup{}, Options{Key: testKey, fs: vfs.NewMem(), Now: func() time.Time {
		if f := during.Swap(nil); f != nil {
			(*f)()
		}
		return noon
	}})
	erased, held := continuing(t, l, 0, "ann"), continuing(t, l, 0, "ann")
	check(t, l.Hold(t.Context(), held, ""))
	during.Store(new(func() { continuing(t, l, erased); continuing(t, l, held) }))
	erase(t, l, Erasure{Subject: "ann", Partial: true})
	equal(t, "the runs", fates(t, l), "epep")
}

func TestWhatComesLateForAnErasedRunIsErased(t *testing.T) {
	holder, joined := pair(t, Options{Shared: true})
	state := func(opened Appended, err error) event.PayloadState {
		check(t, err)
		return must(holder.Event(opened.Run, 1)).Payload.State
	}
	run := begun(t, joined, says("a", "b")...)
	late := Opening{Continues: run, Events: append(says("late"), seal)}
	must(joined.Erase(t.Context(), Erasure{Run: run, Seqs: []uint64{1}, Reason: "r"}))
	equal(t, "after an erasure of a part", state(joined.StartLate(t.Context(), late)), event.Present)
	must(joined.Erase(t.Context(), Erasure{Run: run, Reason: "r"}))
	must(joined.Append(t.Context(), run, Batch{Events: append(says("later"), seal)}))
	equal(t, "after an erasure of all", state(joined.StartLate(t.Context(), late)), event.Erased)
	equal(t, "a run that corrects it", state(joined.Start(t.Context(), late)), event.Present)
	check(t, joined.Hold(t.Context(), run, ""))
	equal(t, "under a hold", state(joined.StartLate(t.Context(), late)), event.Present)
}

func TestRunZeroSaysWhoActed(t *testing.T) {
	holder, joined := pair(t, Options{Shared: true})
	run := begun(t, joined, says("a")...)
	ops := WithActor(t.Context(), "token ops")
	check(t, joined.Hold(ops, run, `case "7"`))
	check(t, joined.Release(t.Context(), run, ""))
	must(joined.Erase(ops, Erasure{Run: run, Reason: "asked"}))
	check(t, holder.SetRetention(ops, time.Hour, "law"))
	var notes []string
	for _, e := range collect(t, joined.Events(event.LedgerRun, Read{From: 1})) {
		notes = append(notes, e.Note().By+": "+e.Note().Reason)
		equal(t, "whether the envelope names the actor", strings.Contains(string(e.Envelope), "ops"), false)
	}
	want := `token ops: case "7"|user ` + must(user.Current()).Username + ": |token ops: asked|token ops: law"
	equal(t, "the notes", strings.Join(notes, "|"), want)
	for _, old := range []string{"a case", `{"reason":"x"}`, `{"by":"x","case":1}`, "null"} {
		equal(t, "a reason of version 1", event.Event{Payload: event.Payload{Bytes: []byte(old)}}.Note(), event.Note{Reason: old})
	}
}

func TestAnErasureBySubjectFailsWhileAnErasedRunHasGoneOn(t *testing.T) {
	holder, joined := pair(t, Options{Shared: true})
	start := func(subject string) uint64 {
		return must(holder.Start(t.Context(), Opening{Name: subject, Subjects: []string{subject}, Events: says("a")})).Run
	}
	bySubject := func(subject string) ([]Erased, error) {
		return joined.Erase(t.Context(), Erasure{Subject: subject, Reason: "r"})
	}
	open, nameless := start("ann"), start("bob")
	must(bySubject("ann"))
	must(holder.Erase(t.Context(), Erasure{Run: nameless, Seqs: []uint64{0}, Reason: "r"}))
	must(holder.Append(t.Context(), nameless, Batch{Events: says("kept")}))
	wantError(t, errorOf(bySubject("ann")), ErrNotFound)

	must(holder.Append(t.Context(), open, Batch{Events: says("later")}))
	wantError(t, errorOf(joined.Erase(t.Context(), Erasure{Subject: "ann", DryRun: true})), ErrUntagged)
	_, err := bySubject("ann")
	wantError(t, err, ErrUntagged)
	equal(t, "whether it says that there is no run", errors.Is(err, ErrNotFound), false)
	equal(t, "whether it names the run", strings.HasSuffix(err.Error(), fmt.Sprint("run ", open)), true)
	tagged := start("ann")
	erased, err := bySubject("ann")
	wantError(t, err, ErrUntagged)
	equal(t, "the runs that were erased", len(erased), 1)
	equal(t, "the run with the tag", must(holder.Event(tagged, 1)).Payload.State, event.Erased)
	equal(t, "the run without", must(holder.Event(open, 2)).Payload.State, event.Present)

	must(joined.Erase(t.Context(), Erasure{Run: open, Reason: "r"}))
	wantError(t, errorOf(bySubject("ann")), ErrNotFound)
	must(holder.Append(t.Context(), open, Batch{Events: []event.Draft{{Body: event.RunSealed{End: event.Ended}, Payload: []byte("it was erased")}}}))
	wantError(t, errorOf(bySubject("ann")), ErrNotFound)
}

func TestAnErasureBySubjectFailsWhileAContinuationOutlivesItsRun(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	ann := Erasure{Subject: "ann", Reason: "r"}
	root := continuing(t, l, 0, "ann")
	child := continuing(t, l, root)
	// Version 1 erased a run so, without its continuations.
	check(t, l.record(event.Draft{Body: event.Erasure{Run: root, LastSeq: 1}}))
	l.store.Hide(event.Erasure{Run: root, LastSeq: 1})
	continuing(t, l, root)
	_, err := l.Erase(t.Context(), ann)
	wantError(t, err, ErrUntagged)
	equal(t, "whether it names the continuation alone", strings.HasSuffix(err.Error(), fmt.Sprint("run ", child)), true)
	erase(t, l, Erasure{Run: child})
	wantError(t, errorOf(l.Erase(t.Context(), ann)), ErrNotFound)
	equal(t, "the runs", fates(t, l), "eep")
}
