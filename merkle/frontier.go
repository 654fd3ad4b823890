package merkle

import (
	"fmt"

	"github.com/transparency-dev/merkle/compact"
)

// Frontier computes a root from left to right in logarithmic space. The zero Frontier is the empty tree.
type Frontier struct {
	size     uint64
	subtrees []Hash // one for each set bit of size, largest first
}

// Size returns the number of leaves so far.
func (f *Frontier) Size() uint64 { return f.size }

// Head returns the size and root of the tree so far.
func (f *Frontier) Head() Head { return Head{Size: f.size, Root: hashFrontier(f.subtrees)} }

// Append adds one leaf.
func (f *Frontier) Append(leaf Hash) { f.appendSubtree(0, leaf) }

// AppendRange adds the leaves from Size up to end, given as their range proof.
func (f *Frontier) AppendRange(end uint64, subtrees []Hash) error {
	if end < f.size {
		return fmt.Errorf("a range that ends at %d cannot follow %d leaves: %w", end, f.size, ErrProof)
	}
	nodes := compact.RangeNodes(f.size, end, nil)
	if len(nodes) != len(subtrees) {
		return fmt.Errorf("the range from %d to %d takes %d hashes, not %d: %w", f.size, end, len(nodes), len(subtrees), ErrProof)
	}
	for i, node := range nodes {
		f.appendSubtree(node.Level, subtrees[i])
	}
	return nil
}

func (f *Frontier) appendSubtree(height uint, root Hash) {
	for carry := f.size >> height; carry&1 == 1; carry >>= 1 {
		last := len(f.subtrees) - 1
		root, f.subtrees = hashChildren(f.subtrees[last], root), f.subtrees[:last]
	}
	f.subtrees = append(f.subtrees, root)
	f.size += 1 << height
}
