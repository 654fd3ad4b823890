package merkle

import (
	"fmt"
	"slices"
)

const (
	tileHeight = 8
	// TileWidth is the number of hashes in a full tile.
	TileWidth = 1 << tileHeight
)

// TileID is the place of a tile: its level, and its position in the level.
type TileID struct {
	Level uint
	Index uint64
}

// Tile is a full tile.
type Tile struct {
	ID     TileID
	Hashes []Hash
}

// TileReader is the storage that proofs are made from.
type TileReader interface {
	// ReadTile returns all the hashes that the tile has so far. The caller does not change them.
	ReadTile(TileID) ([]Hash, error)
}

// Edge is the right edge of a growing tree: the unfinished tile of each level.
// It is a value that never changes, so readers can keep one while a writer goes on.
// The zero Edge is the empty tree.
type Edge struct {
	size   uint64
	levels [][]Hash
	memo   *memo
}

// LoadEdge rebuilds the edge of a tree from its full tiles and from the leaves after the last of them.
func LoadEdge(size uint64, full TileReader, lastLeaves []Hash) (Edge, error) {
	if uint64(len(lastLeaves)) != size%TileWidth {
		return Edge{}, fmt.Errorf("a tree of %d leaves has %d outside full tiles, not %d", size, size%TileWidth, len(lastLeaves))
	}
	edge := Edge{size: size, levels: [][]Hash{slices.Clone(lastLeaves)}, memo: &memo{}}
	for level, below := uint(0), size/TileWidth; below > 0; level, below = level+1, below/TileWidth {
		var roots []Hash
		for index := below - below%TileWidth; index < below; index++ {
			hashes, err := readTile(full, TileID{level, index}, TileWidth)
			if err != nil {
				return Edge{}, err
			}
			roots = append(roots, hashSubtree(hashes))
		}
		edge.levels = append(edge.levels, roots)
	}
	return edge, nil
}

func readTile(tiles TileReader, id TileID, width uint64) ([]Hash, error) {
	hashes, err := tiles.ReadTile(id)
	if err != nil {
		return nil, err
	}
	if uint64(len(hashes)) < width {
		return nil, fmt.Errorf("tile %d of level %d has %d hashes, and %d are needed", id.Index, id.Level, len(hashes), width)
	}
	return hashes[:width], nil
}

// Size returns the number of leaves.
func (e Edge) Size() uint64 { return e.size }

// Append returns the edge after more leaves, and the tiles that they fill. The
// result shares memory with e: append to each Edge once at most.
func (e Edge) Append(leaves ...Hash) (Edge, []Tile) {
	e.levels = slices.Clone(e.levels)
	var filled []Tile
	for _, hash := range leaves {
		e.size++
		for level := uint(0); ; level++ {
			if level == uint(len(e.levels)) {
				e.levels = append(e.levels, nil)
			}
			tile := append(e.levels[level], hash) //nolint:gocritic // assigned back on the next lines
			if len(tile) < TileWidth {
				e.levels[level] = tile
				break
			}
			e.levels[level] = nil
			filled = append(filled, Tile{TileID{level, e.unfinished(level) - 1}, tile})
			hash = hashSubtree(tile)
		}
	}
	return e, filled
}

// unfinished returns the index of the level's first tile that is not full.
func (e Edge) unfinished(level uint) uint64 { return e.size >> (tileHeight * (level + 1)) }

// Tree returns the tree that ends at this edge, given the store of its full tiles.
func (e Edge) Tree(full TileReader) Tree { return Tree{Size: e.size, Tiles: edgeTiles{e, full}} }

type edgeTiles struct {
	edge Edge
	full TileReader
}

func (t edgeTiles) ReadTile(id TileID) ([]Hash, error) {
	if id.Level < uint(len(t.edge.levels)) && id.Index == t.edge.unfinished(id.Level) {
		return t.edge.levels[id.Level], nil
	}
	return t.full.ReadTile(id)
}
