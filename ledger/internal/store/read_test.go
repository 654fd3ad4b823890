package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

// scattered commits run 0 with its events that far apart, and returns them. Each has a label, and a payload of the given size.
func scattered(t *testing.T, s *Store, events, apart, payloadSize int) (run []Entry) {
	for seq := range uint64(events) {
		first := Entry{Index: s.Size(), Seq: seq, Envelope: number(seq)}
		first.Private = Private{
			State: event.Present, Payload: bytes.Repeat([]byte{byte(seq)}, payloadSize), Labels: []Label{s.Label('a', seq, "")}, Span: 1,
		}
		entries := []Entry{first}
		for other := range uint64(apart - 1) {
			entries = append(entries, Entry{
				Index: first.Index + 1 + other, Run: first.Index + 1, Seq: other, Envelope: []byte{1}, Private: Private{State: event.Absent},
			})
		}
		check(t, s.Commit(entries, make([]merkle.Hash, apart)))
		run = append(run, first)
	}
	return run
}

func sameEntry(a, b Entry) bool {
	return a.Index == b.Index && bytes.Equal(a.Envelope, b.Envelope) && bytes.Equal(a.Payload, b.Payload) && slices.Equal(a.Labels, b.Labels)
}

// readUntilError keeps all entries before any is looked at, by when Pebble's iterators have moved on.
func readUntilError(s *Store, events int, detail func(*Entry) Detail) (entries []Entry, _ error) {
	for entry, err := range s.Run(0, 0, uint64(events), detail) {
		if err != nil {
			return entries, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func TestAScatteredRunIsReadWholeAndInOrder(t *testing.T) {
	const events = 71
	// Packs that adjoin, packs that are read on two cores, and halves that each stop at the limit of bytes.
	for _, c := range []struct{ apart, payloadSize int }{{1, 8}, {3, 8}, {40, 8}, {40, readBytes / 20}} {
		s := created(t, vfs.NewMem())
		want := scattered(t, s, events, c.apart, c.payloadSize)
		for range 2 {
			if got, err := readUntilError(s, events, All(Everything)); err != nil || !slices.EqualFunc(got, want, sameEntry) {
				t.Fatalf("%+v: %d entries are read, not all as they were written, and %v", c, len(got), err)
			}
			got, err := readUntilError(s, events, func(e *Entry) Detail { return Detail(e.Seq % 2 * uint64(Everything)) })
			check(t, err)
			for seq := 1; seq < events; seq += 2 {
				if !sameEntry(got[seq], want[seq]) {
					t.Fatalf("%+v: with every other payload passed over, event %d is another", c, seq)
				}
			}
			check(t, s.db.Flush())
		}
	}
}

func TestDamageInEitherHalfEndsAReadAtThatEvent(t *testing.T) {
	const events = 70
	for _, lost := range []int{10, 60} {
		s := created(t, vfs.NewMem())
		want := scattered(t, s, events, 40, 8)
		check(t, s.write(func(b *pebble.Batch) error { return b.Delete(key(spacePrivate, want[lost].Index+packEntries-1), nil) }))
		if got, err := readUntilError(s, events, All(Everything)); err == nil || !slices.EqualFunc(got, want[:lost], sameEntry) {
			t.Errorf("without the payload of event %d, %d entries are read, and %v", lost, len(got), err)
		}
	}
}
