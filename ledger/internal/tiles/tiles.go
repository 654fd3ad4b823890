// Package tiles writes a log into a folder as C2SP tlog-tiles.
package tiles

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"

	"github.com/docket-ledger/docket/merkle"
)

// CheckpointFile is the folder's one file that changes.
const CheckpointFile = "checkpoint"

// ErrMismatch marks entries that do not lead to the tree's root.
var ErrMismatch = errors.New("the entries do not lead to the signed root")

// Log is what is published.
type Log struct {
	Tree merkle.Tree
	// Entries yields the entries from begin up to end.
	Entries func(begin, end uint64) iter.Seq2[[]byte, error]
	// Head is what Note signs.
	Head merkle.Head
	Note []byte
}

// Write brings a folder that holds the log's first published entries up to its
// checkpoint, and returns the number of tiles and bundles written. The checkpoint
// comes last, so a reader or a crash never finds one without its tiles.
func Write(ctx context.Context, dir string, log Log, published uint64) (int, error) {
	w := &writer{dir: dir, touched: map[string]bool{}}
	begin := published - published%merkle.TileWidth
	if published < log.Head.Size {
		if err := w.extend(ctx, log, begin); err != nil {
			return 0, err
		}
	}
	files := w.files
	if err := w.settle(); err != nil {
		return 0, err
	}
	if err := w.put(CheckpointFile, log.Note); err != nil {
		return 0, err
	}
	// The format lets partial tiles go once the full one is there.
	for _, path := range w.full {
		_ = os.RemoveAll(filepath.Join(dir, path+".p"))
	}
	return files, w.settle()
}

type writer struct {
	dir     string
	files   int
	full    []string
	touched map[string]bool
}

// extend hashes the entries anew, so that a damaged store publishes no checkpoint over wrong tiles.
func (w *writer) extend(ctx context.Context, log Log, begin uint64) error {
	edge, err := merkle.LoadEdge(begin, log.Tree.Tiles, nil)
	if err != nil {
		return err
	}
	var bundle []byte
	for entry, err := range log.Entries(begin, log.Head.Size) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		bundle = append(binary.BigEndian.AppendUint16(bundle, uint16(len(entry))), entry...)
		var filled []merkle.Tile
		edge, filled = edge.Append(merkle.HashLeaf(entry))
		if len(filled) > 0 || edge.Size() == log.Head.Size {
			index := (edge.Size() - 1) / merkle.TileWidth
			if err := w.tile("entries", index, int(edge.Size()-index*merkle.TileWidth), bundle); err != nil {
				return err
			}
			bundle = bundle[:0]
		}
		for _, tile := range filled {
			if err := w.hashes(tile); err != nil {
				return err
			}
		}
	}
	return w.edge(edge.Tree(log.Tree.Tiles), log.Head, begin)
}

// edge writes the partial tiles that have grown since begin.
func (w *writer) edge(tree merkle.Tree, signed merkle.Head, begin uint64) error {
	if head, err := tree.Head(); err != nil || head != signed {
		return cmp.Or(err, ErrMismatch)
	}
	for level, nodes := uint(0), tree.Size; nodes > begin; level, nodes, begin = level+1, nodes/merkle.TileWidth, begin/merkle.TileWidth {
		if nodes%merkle.TileWidth == 0 {
			continue
		}
		id := merkle.TileID{Level: level, Index: nodes / merkle.TileWidth}
		hashes, err := tree.Tiles.ReadTile(id)
		if err != nil {
			return err
		}
		if err := w.hashes(merkle.Tile{ID: id, Hashes: hashes}); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) hashes(tile merkle.Tile) error {
	var content []byte
	for _, hash := range tile.Hashes {
		content = append(content, hash[:]...)
	}
	return w.tile(fmt.Sprint(tile.ID.Level), tile.ID.Index, len(tile.Hashes), content)
}

func (w *writer) tile(level string, index uint64, width int, content []byte) error {
	path := tilePath(level, index)
	if width < merkle.TileWidth {
		path += fmt.Sprint(".p/", width)
	} else {
		w.full = append(w.full, path)
	}
	w.files++
	return w.put(path, content)
}

func tilePath(level string, index uint64) string {
	path := fmt.Sprintf("%03d", index%1000)
	for index /= 1000; index > 0; index /= 1000 {
		path = fmt.Sprintf("x%03d/%s", index%1000, path)
	}
	return "tile/" + level + "/" + path
}

// put gives a file its name only once it is whole, because it may be being served.
func (w *writer) put(name string, content []byte) error {
	path, draft := filepath.Join(w.dir, name), filepath.Join(w.dir, ".partial")
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	for ; name != "."; name = filepath.Dir(name) {
		w.touched[filepath.Dir(name)] = true
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
	}
	return err
}

// settle makes the names that were given durable.
func (w *writer) settle() error {
	defer clear(w.touched)
	if runtime.GOOS == "windows" {
		return nil
	}
	for name := range w.touched {
		folder, err := os.Open(filepath.Join(w.dir, name))
		if err != nil {
			return err
		}
		if err := cmp.Or(folder.Sync(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}
