package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/merkle"
)

const hashSize = len(merkle.Hash{})

// Tree returns the tree over the durable entries.
func (s *Store) Tree() merkle.Tree {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.edge.Tree(fullTiles{s})
}

type fullTiles struct{ store *Store }

func (t fullTiles) ReadTile(id merkle.TileID) (hashes []merkle.Hash, err error) {
	err = t.store.use(func() error {
		return t.store.peek(tileKey(id), func(value []byte) {
			if len(value) == merkle.TileWidth*hashSize {
				hashes = make([]merkle.Hash, merkle.TileWidth)
			}
			for i := range hashes {
				hashes[i] = merkle.Hash(value[i*hashSize:])
			}
		})
	})
	if err == nil && hashes == nil {
		err = corrupt("tile %d of level %d is missing or malformed", id.Index, id.Level)
	}
	return hashes, err
}

func putTiles(b *pebble.Batch, tiles []merkle.Tile) error {
	for _, tile := range tiles {
		value := make([]byte, 0, merkle.TileWidth*hashSize)
		for _, hash := range tile.Hashes {
			value = append(value, hash[:]...)
		}
		if err := b.Set(tileKey(tile.ID), value, nil); err != nil {
			return err
		}
	}
	return nil
}

// PutCheckpoint keeps a signed checkpoint of the given size.
func (s *Store) PutCheckpoint(size uint64, note []byte) error {
	return s.write(func(b *pebble.Batch) error {
		return errors.Join(b.Set(key(spaceCheckpoint, size), note, nil), s.putEdge(b))
	})
}

// CheckpointBelow returns the largest kept checkpoint of less than limit entries, or nil.
func (s *Store) CheckpointBelow(limit uint64) (size uint64, note []byte, err error) {
	return s.checkpoint(func(it *pebble.Iterator) bool { return it.SeekLT(key(spaceCheckpoint, limit)) })
}

// CheckpointAbove returns the smallest kept checkpoint of more than limit entries, or nil.
func (s *Store) CheckpointAbove(limit uint64) (size uint64, note []byte, err error) {
	return s.checkpoint(func(it *pebble.Iterator) bool { return it.SeekGE(key(spaceCheckpoint, limit+1)) })
}

func (s *Store) checkpoint(seek func(*pebble.Iterator) bool) (size uint64, note []byte, err error) {
	err = s.iterate(within(spaceCheckpoint), func(it *pebble.Iterator) (err error) {
		if seek(it) {
			note = append([]byte{}, it.Value()...)
			size, err = keyNumber(it.Key(), 0)
		}
		return err
	})
	return size, note, err
}
