package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A WAL and a manifest are blocks of chunks, and Pebble reads nothing after a chunk that fails its checksum.
// A chunk's header has these fields, of which a manifest's has the first three. The checksum covers the type and all after it.
const (
	atLength, atType, atLogNumber, atSynced = 4, 6, 7, 11

	manifestHeader = 7
	walHeader      = 19
	logBlock       = 32 << 10
)

// correctingFS is the file system that Pebble sees. It reads a WAL or a manifest with its flipped bits put right.
type correctingFS struct {
	vfs.FS
	corrected func(name string)
}

func (c correctingFS) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := c.FS.Open(path, options...)
	name := c.PathBase(path)
	switch {
	case err != nil:
		return nil, err
	case isTable(name):
		return checkedTable{file, name}, nil
	case strings.HasPrefix(name, "OPTIONS-"):
		// It has no checksum, and says nothing that this package does not set.
		return readFrom{file, bytes.NewReader(nil)}, nil
	case !isWAL(name) && !isManifest(name):
		return file, nil
	}
	content, err := readWhole(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if correctLog(name, content) {
		c.corrected(name)
	}
	return readFrom{file, bytes.NewReader(content)}, nil
}

// readFrom is a file whose content comes from elsewhere.
type readFrom struct {
	vfs.File
	content io.Reader
}

func (f readFrom) Read(p []byte) (int, error) { return f.content.Read(p) }

func readWhole(file vfs.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, err
}

// correctLog reports whether it changed the content. A torn write in a WAL could pass for a flipped bit, so
// there a correction stands only if what follows shows that the chunk had been synced.
func correctLog(name string, content []byte) (changed bool) {
	header := manifestHeader
	if isWAL(name) {
		header = walHeader
	}
	number, _ := strconv.ParseUint(strings.TrimSuffix(name, ".log"), 10, 64) // a manifest's chunks have none
	var original []byte                                                      // from the first correction that does not stand yet
	for at := 0; at < len(content); {
		rest := content[at:min(len(content), at-at%logBlock+logBlock)]
		if logBlock-at%logBlock < header {
			clear(rest) // it is padding
			at += len(rest)
			continue
		}
		if header == walHeader && bytes.HasPrefix(rest, walTrailer(number)) {
			return changed || original != nil
		}
		chunk := chunkIn(rest, header)
		if chunk == nil || !hasChecksum(chunk[atType:], chunk) {
			if chunk = correctedChunk(rest, header); chunk == nil {
				break
			}
			if original == nil {
				original = bytes.Clone(content[at:])
			}
			copy(rest, chunk)
		}
		// A WAL is written over an older one.
		if header == walHeader && binary.LittleEndian.Uint32(chunk[atLogNumber:]) != uint32(number) {
			break
		}
		if original != nil && (header == manifestHeader || binary.LittleEndian.Uint64(chunk[atSynced:]) > uint64(len(content)-len(original))) {
			changed, original = true, nil
		}
		at += len(chunk)
	}
	copy(content[len(content)-len(original):], original)
	return changed
}

// walTrailer is what a WAL ends with once it is closed.
func walTrailer(number uint64) []byte {
	return binary.LittleEndian.AppendUint32([]byte{atType: 5}, uint32(number+1))
}

// chunkIn returns the chunk that a block's rest begins with, or nil if that would not fit.
func chunkIn(rest []byte, header int) []byte {
	if len(rest) < header {
		return nil
	}
	if end := header + int(binary.LittleEndian.Uint16(rest[atLength:])); end <= len(rest) {
		return rest[:end]
	}
	return nil
}

// correctedChunk returns a sound copy of the first chunk, or nil if more than one bit is wrong.
func correctedChunk(rest []byte, header int) []byte {
	if len(rest) < header {
		return nil
	}
	rest = bytes.Clone(rest)
	for bit := range 16 {
		rest[atLength+bit/8] ^= 1 << (bit % 8)
		if chunk := chunkIn(rest, header); chunk != nil && hasChecksum(chunk[atType:], chunk) {
			return chunk
		}
		rest[atLength+bit/8] ^= 1 << (bit % 8)
	}
	if chunk := chunkIn(rest, header); chunk != nil && correct(chunk[atType:], chunk) {
		return chunk
	}
	return nil
}
