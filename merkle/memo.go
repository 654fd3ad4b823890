package merkle

import (
	"sync"

	"github.com/transparency-dev/merkle/compact"
)

const (
	// memoWidth is the fewest hashes of a tile whose root is worth remembering.
	memoWidth = 16
	memoNodes = 1 << 14
)

// memo remembers the roots of whole subtrees that many proofs share. They never change. A nil memo remembers nothing.
type memo struct {
	mu    sync.Mutex
	nodes map[compact.NodeID]Hash
}

func (m *memo) get(id compact.NodeID) (hash Hash, found bool) {
	if m == nil {
		return hash, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	hash, found = m.nodes[id]
	return hash, found
}

func (m *memo) put(id compact.NodeID, hash Hash) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.nodes) == 0 || len(m.nodes) == memoNodes {
		m.nodes = map[compact.NodeID]Hash{}
	}
	m.nodes[id] = hash
}

// memoFor returns the memo for a node of that many hashes in a tile, or nil. Few proofs pass through a full tile of leaves.
func (t Tree) memoFor(tile TileID, count uint64) *memo {
	tiles, ok := t.Tiles.(edgeTiles)
	if !ok || count < memoWidth || tile.Level == 0 && tile.Index < t.Size/TileWidth {
		return nil
	}
	return tiles.edge.memo
}
