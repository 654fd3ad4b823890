package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/trillian"
	"github.com/google/trillian/client"
	"github.com/google/trillian/types"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/docket-ledger/docket/merkle"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// peer is somebody else's verifier.
type peer interface {
	inclusion(tree merkle.Head, index uint64, entry []byte, path []merkle.Hash) error
	consistency(tree, old merkle.Head, path []merkle.Hash) error
}

var peers = []peer{trillianPeer{client.NewLogVerifier(rfc6962.DefaultHasher)}, tlogPeer{}}

func convert[T any](path []merkle.Hash, as func(merkle.Hash) T) []T {
	var converted []T
	for _, hash := range path {
		converted = append(converted, as(hash))
	}
	return converted
}

func asBytes(h merkle.Hash) []byte   { return h[:] }
func asTlog(h merkle.Hash) tlog.Hash { return tlog.Hash(h) }

type trillianPeer struct{ *client.LogVerifier }

func logRoot(h merkle.Head) *types.LogRootV1 {
	return &types.LogRootV1{TreeSize: h.Size, RootHash: h.Root[:]}
}

func (p trillianPeer) inclusion(tree merkle.Head, index uint64, entry []byte, path []merkle.Hash) error {
	proof := &trillian.Proof{LeafIndex: int64(index), Hashes: convert(path, asBytes)}
	return p.VerifyInclusionByHash(logRoot(tree), rfc6962.DefaultHasher.HashLeaf(entry), proof)
}

func (p trillianPeer) consistency(tree, old merkle.Head, path []merkle.Hash) error {
	_, err := p.VerifyRoot(logRoot(old), &trillian.SignedLogRoot{LogRoot: must(logRoot(tree).MarshalBinary())}, convert(path, asBytes))
	return err
}

type tlogPeer struct{}

func (tlogPeer) inclusion(tree merkle.Head, index uint64, entry []byte, path []merkle.Hash) error {
	return tlog.CheckRecord(convert(path, asTlog), int64(tree.Size), asTlog(tree.Root), int64(index), tlog.RecordHash(entry))
}

func (tlogPeer) consistency(tree, old merkle.Head, path []merkle.Hash) error {
	return tlog.CheckTree(convert(path, asTlog), int64(tree.Size), asTlog(tree.Root), int64(old.Size), asTlog(old.Root))
}

// acceptOnly demands that every peer accepts path, and refuses it with a hash added, dropped or changed.
func acceptOnly(t *testing.T, what string, path []merkle.Hash, check func(peer, []merkle.Hash) error) {
	t.Helper()
	damaged := [][]merkle.Hash{append(slices.Clone(path), merkle.Hash{})}
	for i := range path {
		changed := slices.Clone(path)
		changed[i][0] ^= 1
		damaged = append(damaged, changed, slices.Delete(slices.Clone(path), i, i+1))
	}
	for _, p := range peers {
		if err := check(p, path); err != nil {
			t.Fatalf("%T refuses %s: %v", p, what, err)
		}
		if slices.ContainsFunc(damaged, func(bad []merkle.Hash) bool { return check(p, bad) == nil }) {
			t.Fatalf("%T accepts %s when it is damaged", p, what)
		}
	}
}

type tiles map[merkle.TileID][]merkle.Hash

func (t tiles) ReadTile(id merkle.TileID) ([]merkle.Hash, error) { return t[id], nil }

// checkProofs has the peers check the proofs of every step-th entry, and from every such size.
func checkProofs(t *testing.T, entries [][]byte, step uint64) merkle.Head {
	t.Helper()
	var leaves []merkle.Hash
	for _, entry := range entries {
		leaves = append(leaves, merkle.HashLeaf(entry))
	}
	edge, filled := merkle.Edge{}.Append(leaves...)
	full := tiles{}
	for _, tile := range filled {
		full[tile.ID] = tile.Hashes
	}
	tree := edge.Tree(full)
	head := must(tree.Head())
	for i := uint64(0); i < tree.Size; i += step {
		acceptOnly(t, fmt.Sprintf("inclusion of %d in %d", i, tree.Size), must(tree.ProveInclusion(i)),
			func(p peer, path []merkle.Hash) error { return p.inclusion(head, i, entries[i], path) })
		old := must(merkle.Tree{Size: i + 1, Tiles: tree.Tiles}.Head())
		acceptOnly(t, fmt.Sprintf("consistency of %d with %d", old.Size, tree.Size), must(tree.ProveConsistency(old.Size)),
			func(p peer, path []merkle.Hash) error { return p.consistency(head, old, path) })
	}
	return head
}

func TestTrillianAndTlogAcceptOurProofsAndRefuseDamagedOnes(t *testing.T) {
	var entries [][]byte
	for i := range 66_000 {
		entries = append(entries, fmt.Append(nil, "entry ", i))
	}
	for size := 1; size <= 40; size++ {
		checkProofs(t, entries[:size], 1)
	}
	for _, size := range []int{255, 256, 257, 65_536, len(entries)} {
		checkProofs(t, entries[:size], uint64(size/50))
	}
}
