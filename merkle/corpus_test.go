package merkle

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func corpus(t *testing.T, folder string) string {
	if os.Getenv("DOCKET_CORPUS") == "" {
		t.Skip("DOCKET_CORPUS is not set")
	}
	return filepath.Join(os.Getenv("DOCKET_CORPUS"), "vectors", folder)
}

func padded(raw []byte) (h Hash) {
	copy(h[:], raw)
	return h
}

func TestAgreesWithTheRFC6962Vectors(t *testing.T) {
	dir := corpus(t, "rfc6962")
	var files []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "expected.json" {
			files = append(files, path)
		}
		return err
	})
	if err != nil || len(files) != 196 {
		t.Fatalf("found %d cases, want 196 (%v)", len(files), err)
	}
	for _, file := range files {
		var c struct {
			LeafIdx, TreeSize, Size1, Size2 uint64
			Root, LeafHash, Root1, Root2    []byte
			Proof                           [][]byte
			WantErr                         bool
		}
		if err := json.Unmarshal(must(os.ReadFile(file)), &c); err != nil {
			t.Fatal(err)
		}
		var path []Hash
		for _, raw := range c.Proof {
			path = append(path, padded(raw))
		}
		// A short root is padded otherwise than a short leaf, so that padding does not make the two equal.
		root := padded(append(c.Root, 1))
		err := CheckInclusion(Head{c.TreeSize, root}, c.LeafIdx, padded(c.LeafHash), path)
		if strings.HasPrefix(file, filepath.Join(dir, "consistency")) {
			err = CheckConsistency(Head{c.Size2, padded(c.Root2)}, Head{c.Size1, padded(c.Root1)}, path)
		}
		if (err != nil) != c.WantErr {
			t.Errorf("%s: got %v", file, err)
		}
	}
}

func TestTilesAndRootsAreThoseOfATiledLog(t *testing.T) {
	dir := corpus(t, "tlog-tiles")
	read := func(format string, n int) []byte {
		return must(os.ReadFile(filepath.Join(dir, fmt.Sprintf(format, n))))
	}
	for size := 1; size <= 15; size++ {
		var leaves, tile []Hash
		for bundle := read("tile/entries/000.p/%d", size); len(bundle) > 0; {
			end := 2 + int(bundle[0])<<8 + int(bundle[1])
			leaves, bundle = append(leaves, HashLeaf(bundle[2:end])), bundle[end:]
		}
		for hash := range slices.Chunk(read("tile/0/000.p/%d", size), len(Hash{})) {
			tile = append(tile, Hash(hash))
		}
		tree := treeOf(leaves)
		root := must(tree.Head()).Root
		if !slices.Equal(must(tree.Tiles.ReadTile(TileID{})), tile) ||
			base64.StdEncoding.EncodeToString(root[:]) != strings.Split(string(read("checkpoint.%d", size)), "\n")[2] {
			t.Errorf("the tile or root of size %d differs", size)
		}
	}
}
