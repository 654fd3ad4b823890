package merkle

import (
	"encoding/binary"
	"slices"
	"testing"
)

type fullTiles map[TileID][]Hash

func (f fullTiles) ReadTile(id TileID) ([]Hash, error) { return f[id], nil }

func TestRememberedSubtreesChangeNoProofAsATreeGrows(t *testing.T) {
	full := fullTiles{}
	edge, err := LoadEdge(0, full, nil)
	if err != nil {
		t.Fatal(err)
	}
	var trees []Tree
	for edge.Size() < 40*TileWidth {
		var leaves []Hash
		for i := range uint64(333) {
			leaves = append(leaves, HashLeaf(binary.AppendUvarint(nil, edge.Size()+i)))
		}
		var filled []Tile
		edge, filled = edge.Append(leaves...)
		for _, tile := range filled {
			full[tile.ID] = tile.Hashes
		}
		trees = append(trees, edge.Tree(full))
		// An older tree shares the memo, and so meets nodes that a later one put there.
		for _, tree := range []Tree{trees[len(trees)-1], trees[len(trees)/2]} {
			forgetful := Tree{Size: tree.Size, Tiles: struct{ TileReader }{tree.Tiles}}
			for index := tree.Size % 97; index < tree.Size; index += 97 {
				got, err := tree.ProveInclusion(index)
				want, wantErr := forgetful.ProveInclusion(index)
				if err != nil || wantErr != nil || !slices.Equal(got, want) {
					t.Fatalf("the proof of leaf %d of %d is another with the memo: %v, %v", index, tree.Size, err, wantErr)
				}
			}
		}
	}
	if len(edge.memo.nodes) == 0 {
		t.Error("nothing was remembered")
	}
}
