// Package merkle is the RFC 6962 tree over a log, with SHA-256. It does no I/O.
//
// The tree's hashes are kept in tiles, as C2SP tlog-tiles has them: a tile of
// level L holds up to 256 neighbouring nodes of height 8L. A writer keeps the
// unfinished tiles in an [Edge] and stores each tile that fills. A [Tree] reads
// tiles to make proofs.
//
// Inclusion and consistency proofs are those of the RFC. A range proof stands
// for the leaves that a reader is not shown: it is the roots of the largest
// whole subtrees that cover them, left to right. A [Frontier] takes leaves and
// range proofs in order, and ends with the root.
package merkle

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
)

// Hash is the hash of a leaf or of a subtree.
type Hash [sha256.Size]byte

// ErrProof marks a proof that does not prove what it should.
var ErrProof = errors.New("the proof does not lead to the root")

// HashLeaf returns the hash of a log entry.
func HashLeaf(entry []byte) Hash {
	var short [64]byte
	return sha256.Sum256(append(short[:1], entry...))
}

func hashChildren(left, right Hash) Hash {
	var input [1 + 2*sha256.Size]byte
	input[0] = 1
	copy(input[1:], left[:])
	copy(input[1+sha256.Size:], right[:])
	return sha256.Sum256(input[:])
}

// hashSubtree returns the root over nodes, whose number is a power of two.
func hashSubtree(nodes []Hash) Hash {
	if len(nodes) == 1 {
		return nodes[0]
	}
	half := len(nodes) / 2
	return hashChildren(hashSubtree(nodes[:half]), hashSubtree(nodes[half:]))
}

// hashFrontier returns the root over whole subtrees of falling size.
func hashFrontier(subtrees []Hash) Hash {
	if len(subtrees) == 0 {
		return sha256.Sum256(nil)
	}
	root := subtrees[len(subtrees)-1]
	for i := len(subtrees) - 2; i >= 0; i-- {
		root = hashChildren(subtrees[i], root)
	}
	return root
}

// Head names one state of a tree.
type Head struct {
	Size uint64
	Root Hash
}

// CheckInclusion checks that the tree has leaf at index.
func CheckInclusion(tree Head, index uint64, leaf Hash, path []Hash) error {
	if proof.VerifyInclusion(rfc6962.DefaultHasher, index, tree.Size, leaf[:], asBytes(path), tree.Root[:]) != nil {
		return fmt.Errorf("inclusion of leaf %d among %d: %w", index, tree.Size, ErrProof)
	}
	return nil
}

// CheckConsistency checks that tree extends old, which must not be empty.
func CheckConsistency(tree, old Head, path []Hash) error {
	if old.Size == 0 ||
		proof.VerifyConsistency(rfc6962.DefaultHasher, old.Size, tree.Size, asBytes(path), old.Root[:], tree.Root[:]) != nil {
		return fmt.Errorf("consistency from %d leaves to %d: %w", old.Size, tree.Size, ErrProof)
	}
	return nil
}

func asBytes(hashes []Hash) [][]byte {
	result := make([][]byte, len(hashes))
	for i := range hashes {
		result[i] = hashes[i][:]
	}
	return result
}
