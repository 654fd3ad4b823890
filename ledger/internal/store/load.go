package store

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/merkle"
)

func (s *Store) load() error {
	version, err := s.getNumber(keyVersion)
	if err == nil && version > formatVersion {
		return fmt.Errorf("%w: it has format version %d, and this one knows %d", ErrNewer, version, formatVersion)
	}
	if err := s.tolerate(err); err != nil {
		return err
	}
	var found bool
	if s.secret, found, err = s.get(keySecret); err != nil || !found {
		// No event is missing for it, but a copy could not find its names and keys again.
		s.lost = true
		if err := s.tolerate(cmp.Or(err, corrupt("the key of its labels is missing"))); err != nil {
			return err
		}
	}
	_, s.Interrupted, err = s.get(keyWriting)
	if err := s.tolerate(err); err != nil {
		return err
	}
	size, err := s.loadSize()
	if err != nil {
		return err
	}
	if err := s.loadEdge(size); err != nil {
		return err
	}
	return s.tolerate(s.loadTail(size))
}

// tolerate lets a store that is open for reading pass over damage, so that it can be examined and what is left exported.
func (s *Store) tolerate(err error) error {
	if !s.sealed || !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrRead) {
		return err
	}
	s.noteDamage(err)
	return nil
}

func (s *Store) loadSize() (size uint64, err error) {
	err = s.iterate(within(spaceEntries), func(it *pebble.Iterator) error {
		if !it.Last() {
			return nil
		}
		last, err := keyNumber(it.Key(), 0)
		size = last + 1
		return err
	})
	if err == nil || s.tolerate(err) != nil {
		return size, err
	}
	// The log's end cannot be read, and its indexes say how far it went at least.
	s.lost = true
	if size, indexErr := s.Indexed(); indexErr == nil {
		return size, nil
	}
	return 0, err
}

func (s *Store) loadEdge(size uint64) (err error) {
	var leaves []merkle.Hash
	for entry, err := range s.Salvage(size-size%merkle.TileWidth, size, All(EnvelopeOnly)) {
		if err := s.tolerate(err); err != nil {
			return err
		}
		if entry.Envelope == nil {
			leaf := s.spareEdge().leaf(entry.Index)
			leaves, s.lacksHashes = append(leaves, leaf), s.lacksHashes || leaf == merkle.Hash{}
		} else {
			leaves = append(leaves, merkle.HashLeaf(entry.Leaf().Encode()))
		}
	}
	s.edge, err = merkle.LoadEdge(size, tolerantTiles{s}, leaves)
	return err
}

// tolerantTiles gives zeros for a damaged tile. No checkpoint agrees with a tree that has them.
type tolerantTiles struct{ store *Store }

func (t tolerantTiles) ReadTile(id merkle.TileID) ([]merkle.Hash, error) {
	hashes, err := fullTiles(t).ReadTile(id)
	if err != nil {
		t.store.lacksHashes = true
		return make([]merkle.Hash, merkle.TileWidth), t.store.tolerate(err)
	}
	return hashes, nil
}
