package merkle

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type tileMap map[TileID][]Hash

var errNoTile = errors.New("no such tile")

func (m tileMap) ReadTile(id TileID) ([]Hash, error) {
	if hashes, ok := m[id]; ok {
		return hashes, nil
	}
	return nil, errNoTile
}

func (m tileMap) grow(edge Edge, leaves []Hash) Edge {
	edge, filled := edge.Append(leaves...)
	for _, tile := range filled {
		m[tile.ID] = tile.Hashes
	}
	return edge
}

func treeOf(leaves []Hash) Tree {
	full := tileMap{}
	return full.grow(Edge{}, leaves).Tree(full)
}

func someLeaves(n int) []Hash {
	leaves := make([]Hash, n)
	for i := range leaves {
		leaves[i] = HashLeaf(fmt.Append(nil, i))
	}
	return leaves
}

// headOf is the RFC's recursive definition, and shares no code with the package.
func headOf(leaves []Hash) Head {
	switch len(leaves) {
	case 0:
		return Head{0, sha256.Sum256(nil)}
	case 1:
		return Head{1, leaves[0]}
	}
	split := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	left, right := headOf(leaves[:split]).Root, headOf(leaves[split:]).Root
	return Head{uint64(len(leaves)), sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))}
}

func flipped(h Hash) Hash {
	h[31] ^= 1
	return h
}

// onlyWhole demands that check accepts path, and refuses it with a hash added, dropped or changed.
func onlyWhole(t *testing.T, path []Hash, check func([]Hash) error) {
	t.Helper()
	if err := check(path); err != nil {
		t.Fatal(err)
	}
	damaged := [][]Hash{append(slices.Clone(path), Hash{})}
	for i := range path {
		damaged = append(damaged, slices.Delete(slices.Clone(path), i, i+1), slices.Replace(slices.Clone(path), i, i+1, flipped(path[i])))
	}
	for i, bad := range damaged {
		if err := check(bad); !errors.Is(err, ErrProof) {
			t.Fatalf("damage %d to a proof of %d hashes gives %v", i, len(path), err)
		}
	}
}

func checkProofsAt(t *testing.T, tree Tree, head Head, leaves []Hash, i uint64) {
	t.Helper()
	inclusion, old := must(tree.ProveInclusion(i)), headOf(leaves[:i+1])
	consistency := must(tree.ProveConsistency(old.Size))
	onlyWhole(t, inclusion, func(path []Hash) error { return CheckInclusion(head, i, leaves[i], path) })
	onlyWhole(t, consistency, func(path []Hash) error { return CheckConsistency(head, old, path) })
	other := Head{head.Size, flipped(head.Root)}
	if slices.Contains([]error{
		CheckInclusion(head, i+1, leaves[i], inclusion), CheckInclusion(head, i, flipped(leaves[i]), inclusion),
		CheckInclusion(other, i, leaves[i], inclusion), CheckConsistency(other, old, consistency),
		CheckConsistency(head, Head{old.Size, flipped(old.Root)}, consistency),
	}, nil) {
		t.Fatalf("a proof at %d of %d passes for another index, leaf or root", i, head.Size)
	}
}

func checkRange(t *testing.T, tree Tree, head Head, leaves []Hash, begin, end uint64) {
	t.Helper()
	before := must(tree.ProveRange(0, begin))
	onlyWhole(t, slices.Concat(before, must(tree.ProveRange(end, tree.Size))), func(path []Hash) error {
		var f Frontier
		split := min(len(before), len(path))
		err := f.AppendRange(begin, path[:split])
		for _, leaf := range leaves[begin:end] {
			f.Append(leaf)
		}
		if err = errors.Join(err, f.AppendRange(tree.Size, path[split:])); err == nil && f.Head() != head {
			return ErrProof
		}
		return err
	})
}

func TestEveryProofOfEverySmallTreeHoldsUntilDamaged(t *testing.T) {
	for size := range 36 {
		leaves := someLeaves(size)
		tree, head := treeOf(leaves), headOf(leaves)
		if got := must(tree.Head()); got != head {
			t.Fatalf("got %v, want %v", got, head)
		}
		for begin := range tree.Size {
			checkProofsAt(t, tree, head, leaves, begin)
			for end := begin; end <= tree.Size; end++ {
				checkRange(t, tree, head, leaves, begin, end)
			}
		}
	}
}

func TestEdgesSurviveGrowthAndReloadingAcrossTileLevels(t *testing.T) {
	random, leaves := rand.New(rand.NewPCG(1, 2)), someLeaves(66_100)
	full, edges := tileMap{}, []Edge{{}}
	for _, size := range []uint64{1, 255, 256, 257, 512, 1000, 65_535, 65_536, 65_537, 66_100} {
		last := edges[len(edges)-1].Size()
		reloaded := must(LoadEdge(last, full, leaves[last-last%TileWidth:last]))
		grown := full.grow(edges[len(edges)-1], leaves[last:size])
		if again, _ := reloaded.Append(leaves[last:size]...); must(again.Tree(full).Head()) != must(grown.Tree(full).Head()) {
			t.Fatalf("an edge reloaded at %d grows into another tree", last)
		}
		edges = append(edges, grown)
	}
	for _, edge := range edges[1:] {
		size := edge.Size()
		head := headOf(leaves[:size])
		for _, tree := range []Tree{edge.Tree(full), {Size: size, Tiles: edges[len(edges)-1].Tree(full).Tiles}} {
			for _, i := range []uint64{0, random.Uint64N(size), size - 1} {
				checkProofsAt(t, tree, head, leaves, i)
				checkRange(t, tree, head, leaves, i, min(size, i+random.Uint64N(300)))
			}
		}
	}
}

func TestWhatIsOutsideATreeIsRefused(t *testing.T) {
	leaves := someLeaves(300)
	tree, second := treeOf(leaves), func(_ any, err error) error { return err }
	var f Frontier
	f.Append(leaves[0])
	for name, err := range map[string]error{
		"index past the end":    second(tree.ProveInclusion(300)),
		"larger old tree":       second(tree.ProveConsistency(301)),
		"range past the end":    second(tree.ProveRange(0, 301)),
		"reversed range":        second(tree.ProveRange(2, 1)),
		"missing tile":          second(Tree{300, tileMap{}}.Head()),
		"short tile":            second(Tree{3, tileMap{{}: leaves[:2]}}.Head()),
		"edge without its tile": second(LoadEdge(300, tileMap{}, leaves[256:])),
		"edge lacking a leaf":   second(LoadEdge(300, tree.Tiles, leaves[257:])),
		"frontier going back":   f.AppendRange(0, nil),
		"empty old tree":        CheckConsistency(headOf(leaves), headOf(nil), nil),
	} {
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
