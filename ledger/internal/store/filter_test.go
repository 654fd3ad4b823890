package store

import (
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

func TestTheFilterNeverExcludesALabelThatItWasGiven(t *testing.T) {
	const begin, step = 1000, filterLabels / 2
	random := rand.NewChaCha8([32]byte{1})
	f := newFilter(begin)
	var samples []placedLabel
	labels := make([]placedLabel, step)
	for size := uint64(begin); size < begin+5*step; size += step {
		for i := range labels {
			_, _ = random.Read(labels[i].label[:])
			labels[i].index = size + uint64(i)
		}
		f.add(labels, size+step)
		samples = append(append(samples, labels[:100]...), labels[step-100:]...)
		for _, given := range samples {
			if f.excludes(given.index, given.label) || f.excludes(begin, given.label) {
				t.Fatalf("at size %d, the label at index %d is excluded", size+step, given.index)
			}
		}
		excluded := 0
		for range 1000 {
			var fresh Label
			if _, _ = random.Read(fresh[:]); f.excludes(size, fresh) {
				excluded++
			}
			if f.excludes(begin-1, fresh) {
				t.Fatal("the filter speaks for entries that it never saw")
			}
		}
		if excluded < 980 {
			t.Errorf("at size %d, only %d of 1,000 new labels are excluded", size+step, excluded)
		}
	}
}

func TestARunsLabelsAreFoundInTheTailInTheIndexAndAfterReopening(t *testing.T) {
	files := vfs.NewMem()
	s := created(t, files)
	check(t, grow(s, 2))
	const run = 0
	var labels []Label
	for step := range 6 {
		e := Entry{Index: s.Size(), Run: run, Seq: s.Size(), Envelope: []byte{1}}
		labels = append(labels, s.Label('a', run, string(rune(step))))
		e.Private = Private{State: event.Absent, Labels: labels[step:], Span: 1}
		check(t, s.Commit([]Entry{e}, []merkle.Hash{{}}))
		switch step % 3 {
		case 1:
			check(t, s.flushTail())
		case 2:
			check(t, s.Close())
			s = opened(t, files)
		}
		for i, label := range labels {
			if index, found, err := s.FindIn(run, label); !found || index != uint64(2+i) {
				t.Fatalf("after step %d, label %d leads to %d, %v, %v", step, i, index, found, err)
			}
		}
		if _, found, err := s.FindIn(run, s.Label('a', run, "unused")); found || err != nil {
			t.Fatalf("an unused label is found, or %v", err)
		}
	}
}
