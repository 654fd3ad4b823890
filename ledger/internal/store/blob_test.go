package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

func commitPayload(t *testing.T, s *Store, size int) []byte {
	e := entryAt(s, s.Size())
	e.Payload = make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(e.Index)}).Read(e.Payload)
	check(t, s.Commit([]Entry{e}, []merkle.Hash{merkle.HashLeaf(e.Leaf().Encode())}))
	return e.Payload
}

func payloadAt(s *Store, index uint64) ([]byte, error) {
	entries, err := s.read([]uint64{index}, All(Everything))
	if err != nil {
		return nil, err
	}
	return entries[0].Payload, nil
}

func TestBlobsWholeOrInPartsAreReadAndErased(t *testing.T) {
	s := created(t, vfs.NewMem())
	var payloads [][]byte
	for _, size := range []int{1, partSize, partSize + 1, 3 * partSize, 2*partSize + 1, 2 * partSize} {
		payloads = append(payloads, commitPayload(t, s, size))
	}
	// As format 1 has it.
	check(t, s.write(func(b *pebble.Batch) error {
		return errors.Join(s.deleteBlob(b, 4), b.Set(key(spaceBlob, 4), payloads[4], nil))
	}))
	for index, want := range payloads {
		if got, err := payloadAt(s, uint64(index)); !bytes.Equal(got, want) {
			t.Errorf("index %d: got %d bytes for %d, and %v", index, len(got), len(want), err)
		}
	}
	s.Hide(event.Erasure{Run: 0, FirstSeq: 1, LastSeq: 4})
	check(t, s.Purge())
	var left []byte
	check(t, s.iterate(within(spaceBlob), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			left = append(left, it.Value()...)
		}
		return nil
	}))
	if !bytes.Equal(left, payloads[5]) {
		t.Errorf("%d bytes are left, and not just the last payload's", len(left))
	}
}

func TestABlobThatLacksAPartIsDamaged(t *testing.T) {
	s := created(t, vfs.NewMem())
	for index := range uint64(3) {
		commitPayload(t, s, 3*partSize)
		check(t, s.write(func(b *pebble.Batch) error { return b.Delete(key(spaceBlob, index, 3*partSize, index*partSize), nil) }))
		if got, err := payloadAt(s, index); !errors.Is(err, ErrCorrupt) {
			t.Errorf("without part %d: got %d bytes, and %v", index, len(got), err)
		}
	}
}
