package store

import (
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

func TestSizesAreKeptMadeForAnOlderStoreAndErased(t *testing.T) {
	files := vfs.NewMem()
	s := created(t, files)
	const unit = largePayload
	sizes := map[uint64]int{3: unit, 4: 2*unit + 1, 5: maxPackedPayload + 1, 7: unit + 1, runEvents: 2 * unit}
	for index := range uint64(2*runEvents + 1) {
		e := entryAt(s, index)
		if size, large := sizes[index]; large {
			e.Payload = make([]byte, size)
		}
		check(t, s.Commit([]Entry{e}, []merkle.Hash{merkle.HashLeaf(e.Leaf().Encode())}))
	}
	want := func(when string, first Sizes) {
		t.Helper()
		second := Sizes{2 * unit, 2 * unit, 2 * unit, runEvents + 1}
		got := [...]Sizes{s.RunSizes(0), s.RunSizes(runEvents), s.RunSizes(2 * runEvents)}
		if all := s.AllSizes(); got != [...]Sizes{first, second, {}} || all.Largest != 3*unit || all.End != second.End {
			t.Errorf("%s: got %v, and %v in all", when, got, all)
		}
	}
	want("as written", Sizes{0, 3 * unit, 5 * unit, 8})
	check(t, s.write(func(b *pebble.Batch) error {
		check(t, b.DeleteRange([]byte{spaceSize}, []byte{spaceSize + 1}, nil))
		return b.Delete(keySized, nil)
	}))
	check(t, s.Close())
	s = opened(t, files)
	check(t, s.StartWriting())
	want("made anew", Sizes{0, 3 * unit, 5 * unit, 8})
	s.Hide(event.Erasure{Run: 0, FirstSeq: 4, LastSeq: 4})
	check(t, s.Purge())
	want("after an erasure", Sizes{0, 2 * unit, 2 * unit, 8})
}
