package merkle

import (
	"fmt"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
)

// Tree is the tree over the first Size leaves of a log. Tiles may hold more.
type Tree struct {
	Size  uint64
	Tiles TileReader
}

// Head returns the tree's size and root.
func (t Tree) Head() (Head, error) {
	subtrees, err := t.ProveRange(0, t.Size)
	if err != nil {
		return Head{}, err
	}
	return Head{Size: t.Size, Root: hashFrontier(subtrees)}, nil
}

// ProveInclusion returns the proof that [CheckInclusion] takes.
func (t Tree) ProveInclusion(index uint64) ([]Hash, error) {
	return t.prove(proof.Inclusion(index, t.Size))
}

// ProveConsistency returns the proof that [CheckConsistency] takes.
func (t Tree) ProveConsistency(oldSize uint64) ([]Hash, error) {
	return t.prove(proof.Consistency(oldSize, t.Size))
}

// ProveRange returns the proof that [Frontier.AppendRange] takes for the leaves from begin up to end.
func (t Tree) ProveRange(begin, end uint64) ([]Hash, error) {
	if begin > end || end > t.Size {
		return nil, fmt.Errorf("a tree of %d leaves has no range from %d to %d", t.Size, begin, end)
	}
	return t.nodes(compact.RangeNodes(begin, end, nil))
}

func (t Tree) prove(plan proof.Nodes, err error) ([]Hash, error) {
	if err != nil {
		return nil, err
	}
	hashes, err := t.nodes(plan.IDs)
	if err != nil {
		return nil, err
	}
	joined, err := plan.Rehash(asBytes(hashes), rfc6962.DefaultHasher.HashChildren)
	if err != nil {
		return nil, err
	}
	path := make([]Hash, len(joined))
	for i, hash := range joined {
		path[i] = Hash(hash)
	}
	return path, nil
}

// nodes returns the roots of whole subtrees. Neighbours in ids mostly share a tile.
func (t Tree) nodes(ids []compact.NodeID) ([]Hash, error) {
	hashes := make([]Hash, len(ids))
	var tile []Hash
	var tileID TileID
	for i, id := range ids {
		level, count := id.Level/tileHeight, uint64(1)<<(id.Level%tileHeight)
		first := id.Index * count
		want := TileID{level, first / TileWidth}
		memo := t.memoFor(want, count)
		var known bool
		if hashes[i], known = memo.get(id); known {
			continue
		}
		if tile == nil || want != tileID {
			width := min(TileWidth, t.Size>>(tileHeight*level)-want.Index*TileWidth)
			var err error
			if tile, err = readTile(t.Tiles, want, width); err != nil {
				return nil, err
			}
			tileID = want
		}
		hashes[i] = hashSubtree(tile[first%TileWidth:][:count])
		memo.put(id, hashes[i])
	}
	return hashes, nil
}
