package store

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/event"
)

// A blob is a payload that is too large for its pack. One past partSize is kept in parts, because a flush or a compaction
// holds each value about six times. A store of format 1 has them whole, whatever their size.
const partSize = largePayload

func putBlob(b *pebble.Batch, index uint64, payload []byte) error {
	if len(payload) <= partSize {
		return b.Set(key(spaceBlob, index), payload, nil)
	}
	for offset := 0; offset < len(payload); offset += partSize {
		part := payload[offset:min(offset+partSize, len(payload))]
		if err := b.Set(key(spaceBlob, index, uint64(len(payload)), uint64(offset)), part, nil); err != nil {
			return err
		}
	}
	return nil
}

// getBlob is for a caller that is within use. A blob that lacks a part is not found.
func (s *Store) getBlob(index uint64) (payload []byte, found bool, err error) {
	if payload, found, err = s.getOpen(key(spaceBlob, index)); found || err != nil {
		return payload, found, err
	}
	err = s.eachPart(index, func(it *pebble.Iterator) error {
		if payload == nil {
			size, err := blobSize(it)
			if err != nil {
				return err
			}
			payload = make([]byte, 0, size)
		}
		part, err := it.ValueAndErr()
		if bytes.Equal(it.Key(), key(spaceBlob, index, uint64(cap(payload)), uint64(len(payload)))) {
			payload = append(payload, part...)
		}
		return err
	})
	if err != nil || payload == nil || len(payload) < cap(payload) {
		return nil, false, err
	}
	return payload, true, nil
}

// deleteBlob is for a caller that is within use.
func (s *Store) deleteBlob(b *pebble.Batch, index uint64) error {
	err := s.eachPart(index, func(it *pebble.Iterator) error { return b.Delete(it.Key(), nil) })
	return errors.Join(err, b.Delete(key(spaceBlob, index), nil))
}

// eachPart sees one moment of the store, and so all parts or none of a blob that is being erased.
func (s *Store) eachPart(index uint64, visit func(*pebble.Iterator) error) error {
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: key(spaceBlob, index, 0), UpperBound: key(spaceBlob, index+1)})
	if err != nil {
		return err
	}
	for valid := it.First(); valid && err == nil; valid = it.Next() {
		err = visit(it)
	}
	return closeIterator(it, err)
}

// blobSize returns the size of the blob that the iterator is at, or at a part of.
func blobSize(it *pebble.Iterator) (int, error) {
	if len(it.Key()) == len(key(spaceBlob, 0)) {
		return len(it.Value()), nil
	}
	size, err := keyNumber(it.Key(), 1)
	if err == nil && size > event.MaxPayloadSize {
		return 0, corrupt("the key %x is of a payload past the limit", it.Key())
	}
	return int(size), err
}
