package server

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/merkle"
)

// tilesFolder, in the ledger's, is a copy that may be deleted.
const tilesFolder = "served-tiles"

var tilePath = regexp.MustCompile(`^((entries|[0-9]|[1-6][0-9])/(?:x[0-9]{3}/){0,6}[0-9]{3})(?:\.p/([1-9][0-9]{0,2}))?$`)

// withTiles brings the copy up to the whole log, and reads from it before that can happen again.
func (x *exchange) withTiles(read func(dir string) ([]byte, error)) ([]byte, error) {
	x.tenant.tiling.Lock()
	defer x.tenant.tiling.Unlock()
	dir := x.tenant.tilesDir()
	_, err := os.Stat(filepath.Join(dir, "checkpoint"))
	if err != nil || x.tenant.tiled != x.tenant.ledger.Status().Size {
		if err := x.tenant.checkSpaceForTiles(); err != nil {
			return nil, err
		}
		// Not under the timeout of a short read, because the first copy of a long log takes long.
		published, err := x.tenant.ledger.ExportTiles(x.r.Context(), dir)
		if err != nil {
			return nil, err
		}
		x.tenant.tiled = published.Size
	}
	return read(dir)
}

// tileBytes is ample for one event in the copy: its leaf, and its hashes.
const tileBytes = 96

// checkSpaceForTiles keeps the copy from taking the disk below the ledger's floor.
func (t *tenant) checkSpaceForTiles() error {
	var copied uint64
	// The second line of a checkpoint is its size. Without one, all is still to be copied.
	note, _ := os.ReadFile(filepath.Join(t.tilesDir(), "checkpoint"))
	if lines := strings.Split(string(note), "\n"); len(lines) > 1 {
		copied, _ = strconv.ParseUint(lines[1], 10, 64)
	}
	if missing := lag(t.ledger.Status().Size, copied); missing > 0 {
		return t.ledger.CheckSpace(missing * tileBytes)
	}
	return nil
}

func (t *tenant) tilesDir() string { return filepath.Join(t.engine.Dir(), tilesFolder) }

func (x *exchange) tiledCheckpoint() (any, error) {
	note, err := x.withTiles(func(dir string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, "checkpoint")) })
	return x.sendWhole(textType, note, err)
}

func (x *exchange) tile() (any, error) {
	missing := refuse(client.ErrNotFound, "the log has no such tile")
	parts := tilePath.FindStringSubmatch(x.r.PathValue("path"))
	if parts == nil {
		return nil, missing
	}
	width := merkle.TileWidth
	if parts[3] != "" {
		if width, _ = strconv.Atoi(parts[3]); width >= merkle.TileWidth {
			return nil, missing
		}
	}
	read := func(dir string) ([]byte, error) {
		return readTile(filepath.Join(dir, "tile", filepath.FromSlash(parts[1])), parts[2] == "entries", width)
	}
	content, err := read(x.tenant.tilesDir())
	if errors.Is(err, fs.ErrNotExist) {
		content, err = x.withTiles(read)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing
	}
	return x.sendWhole(bytesType, content, err)
}

// readTile cuts a tile from any wider one, so that the tiles of every checkpoint are there, however it was got.
func readTile(full string, isBundle bool, width int) ([]byte, error) {
	content, err := os.ReadFile(full)
	partials, _ := os.ReadDir(full + ".p") // there may be none
	for _, partial := range partials {
		if held, _ := strconv.Atoi(partial.Name()); errors.Is(err, fs.ErrNotExist) && held >= width {
			content, err = os.ReadFile(filepath.Join(full+".p", partial.Name()))
		}
	}
	if err != nil {
		return nil, err
	}
	end := 0
	for range width {
		switch {
		case !isBundle:
			end += len(merkle.Hash{})
		case end+2 <= len(content):
			end += 2 + int(binary.BigEndian.Uint16(content[end:]))
		default:
			end += 2
		}
	}
	if end > len(content) {
		return nil, errors.New("a tile is cut short; delete the folder " + tilesFolder)
	}
	return content[:end], nil
}
