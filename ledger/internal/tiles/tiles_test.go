package tiles

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"testing"

	"github.com/docket-ledger/docket/merkle"
)

type memory map[merkle.TileID][]merkle.Hash

func (m memory) ReadTile(id merkle.TileID) ([]merkle.Hash, error) { return m[id], nil }

func logOf(t *testing.T, size uint64) Log {
	log := Log{Note: fmt.Append(nil, size), Entries: func(begin, end uint64) iter.Seq2[[]byte, error] {
		return func(yield func([]byte, error) bool) {
			for i := begin; i < end && yield(fmt.Append(nil, i), nil); i++ {
				continue
			}
		}
	}}
	var leaves []merkle.Hash
	for entry := range log.Entries(0, size) {
		leaves = append(leaves, merkle.HashLeaf(entry))
	}
	edge, filled := merkle.Edge{}.Append(leaves...)
	full := memory{}
	for _, tile := range filled {
		full[tile.ID] = tile.Hashes
	}
	log.Tree = edge.Tree(full)
	var err error
	if log.Head, err = log.Tree.Head(); err != nil {
		t.Fatal(err)
	}
	return log
}

func TestAFolderThatGrewHasAllThatAFreshOneHas(t *testing.T) {
	grown, published := t.TempDir(), uint64(0)
	// Each step writes one bundle and one tile for each 256 entries that it touches, and the tile above if that grew.
	for _, step := range [][2]uint64{{1, 2}, {255, 2}, {256, 3}, {256, 0}, {257, 2}, {1000, 7}} {
		log, fresh := logOf(t, step[0]), t.TempDir()
		files, err := Write(t.Context(), grown, log, published)
		if _, freshErr := Write(t.Context(), fresh, log, 0); errors.Join(err, freshErr) != nil || uint64(files) != step[1] {
			t.Fatalf("size %d: %d files, %v, %v", step[0], files, err, freshErr)
		}
		published = step[0]
		_ = fs.WalkDir(os.DirFS(fresh), ".", func(path string, entry fs.DirEntry, _ error) error {
			want, _ := os.ReadFile(filepath.Join(fresh, path))
			if got, err := os.ReadFile(filepath.Join(grown, path)); !entry.IsDir() && (err != nil || !bytes.Equal(got, want)) {
				t.Errorf("size %d: %s differs: %v", published, path, err)
			}
			return nil
		})
	}
	if _, err := os.Stat(filepath.Join(grown, "tile/0/000.p")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the partial tiles of a full one are kept: %v", err)
	}
}

func TestEntriesThatMissTheRootGetNoCheckpoint(t *testing.T) {
	log, dir := logOf(t, 300), t.TempDir()
	log.Head.Root[0] ^= 1
	_, err := Write(t.Context(), dir, log, 0)
	if _, statErr := os.Stat(filepath.Join(dir, CheckpointFile)); !errors.Is(err, ErrMismatch) || statErr == nil {
		t.Errorf("got %v and %v", err, statErr)
	}
}

func TestPathsGroupThreeDigits(t *testing.T) {
	for index, want := range map[uint64]string{5: "tile/0/005", 1000: "tile/0/x001/000", 2048001: "tile/0/x002/x048/001"} {
		if got := tilePath("0", index); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
