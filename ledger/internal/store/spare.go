package store

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

// A few records are needed for every proof or every name, so the store keeps them twice, in different tables: the key of
// the labels, the envelopes of run 0, and the leaves that are in no full tile yet.

func spareKey(k []byte) []byte { return append([]byte{spaceSpare}, k...) }

func isOfRunZero(entry Entry) bool { return entry.Run == event.LedgerRun }

// addSpares gives a store of format 1 its spare records.
func (s *Store) addSpares() error {
	if _, found, err := s.get(spareKey(keySecret)); found || err != nil {
		return err
	}
	length, err := s.RunLength(event.LedgerRun)
	if err != nil {
		return err
	}
	var indexes []uint64
	for entry, err := range s.Run(event.LedgerRun, 0, length, All(EnvelopeOnly)) {
		if err != nil {
			return err
		}
		indexes = append(indexes, entry.Index)
	}
	return s.write(func(b *pebble.Batch) error {
		it, err := s.db.NewIter(within(spaceEntries))
		if err != nil {
			return err
		}
		for _, index := range indexes {
			k := key(spaceEntries, index)
			if copied := it.Valid() && bytes.Compare(k, it.Key()) <= 0; !copied && it.SeekGE(k) {
				err = errors.Join(err, b.Set(spareKey(it.Key()), it.Value(), nil))
			}
		}
		return errors.Join(closeIterator(it, err), b.Set(spareKey(keySecret), s.secret, nil), s.putEdge(b))
	})
}

// restoreSpares puts each spare record where its original belongs.
func (s *Store) restoreSpares() error {
	return s.write(func(b *pebble.Batch) error {
		it, err := s.db.NewIter(within(spaceSpare))
		if err != nil {
			return err
		}
		for it.First(); it.Valid(); it.Next() {
			err = errors.Join(err, b.Set(it.Key()[1:], it.Value(), nil))
		}
		return closeIterator(it, err)
	})
}

// putEdge keeps the size of the log, and its leaves since the last full tile.
func (s *Store) putEdge(b *pebble.Batch) error {
	tree := s.Tree()
	value := number(tree.Size)
	if tree.Size%merkle.TileWidth > 0 {
		leaves, err := tree.Tiles.ReadTile(merkle.TileID{Index: tree.Size / merkle.TileWidth})
		if err != nil {
			return err
		}
		for _, leaf := range leaves {
			value = append(value, leaf[:]...)
		}
	}
	return b.Set(keyEdge, value, nil)
}

// spareEdge is what putEdge kept.
type spareEdge struct {
	size   uint64
	leaves []byte
}

// spareEdge returns an empty one if there is none, or if it cannot be read.
func (s *Store) spareEdge() spareEdge {
	value, _, _ := s.get(keyEdge)
	c := cursor{rest: value}
	size := c.number()
	if leaves := c.bytes(size % merkle.TileWidth * uint64(hashSize)); c.whole() {
		return spareEdge{size, leaves}
	}
	return spareEdge{}
}

// leaf returns zeros for a leaf that it lacks. No checkpoint agrees with a tree that has them.
func (e spareEdge) leaf(index uint64) merkle.Hash {
	if index >= e.size || index/merkle.TileWidth != e.size/merkle.TileWidth {
		return merkle.Hash{}
	}
	return merkle.Hash(e.leaves[index%merkle.TileWidth*uint64(hashSize):])
}
