package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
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
	if isWAL(name) && hasLostChunk(name, content) {
		return nil, errors.Join(corrupt("its file %s fails its checksums", name), file.Close())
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
// there a correction stands only if a sound chunk follows that was written after another sync.
func correctLog(name string, content []byte) (changed bool) {
	header := manifestHeader
	if isWAL(name) {
		header = walHeader
	}
	number, _ := strconv.ParseUint(strings.TrimSuffix(name, ".log"), 10, 64) // a manifest's chunks have none
	var original []byte                                                      // from the first correction that does not stand yet
	var synced uint64                                                        // that chunk's count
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
				if original = bytes.Clone(content[at:]); header == walHeader {
					synced = syncedBefore(chunk)
				}
			}
			copy(rest, chunk)
		}
		// A WAL is written over an older one.
		if header == walHeader && binary.LittleEndian.Uint32(chunk[atLogNumber:]) != uint32(number) {
			break
		}
		if original != nil && (header == manifestHeader || syncedBefore(chunk) > synced) {
			changed, original = true, nil
		}
		at += len(chunk)
	}
	copy(content[len(content)-len(original):], original)
	return changed
}

// syncedBefore returns a WAL's chunk's count of the bytes that had been synced. It grows with each sync, but
// Pebble leaves full blocks out of it, so after a large record it is far below the true offset.
func syncedBefore(chunk []byte) uint64 { return binary.LittleEndian.Uint64(chunk[atSynced:]) }

// hasLostChunk reports whether a WAL has a damaged chunk that later ones show to have been synced. Pebble takes that
// for a torn write in the last block, and wherever the count of synced bytes has fallen behind. This goes by the
// chunks' lengths and never searches, since a payload can look like a chunk.
func hasLostChunk(name string, content []byte) bool {
	number, _ := strconv.ParseUint(strings.TrimSuffix(name, ".log"), 10, 64) // Pebble has parsed it too
	damaged := uint64(math.MaxUint64)
	var counts []uint64 // the distinct ones after the damage
	for at := 0; at < len(content); {
		end := at - at%logBlock + logBlock
		chunk := chunkIn(content[at:min(len(content), end)], walHeader)
		switch {
		case end-at < walHeader:
			at = end
			continue
		case chunk == nil || binary.LittleEndian.Uint32(chunk[atLogNumber:]) != uint32(number):
			damaged, at = min(damaged, uint64(at)), end
			continue
		case !hasChecksum(chunk[atType:], chunk):
			damaged = min(damaged, uint64(at))
		case damaged < uint64(at):
			// The first sync that ended after the damaged chunk may have begun before it. The second cannot have.
			if counts = slices.Compact(append(counts, syncedBefore(chunk))); len(counts) > 2 || syncedBefore(chunk) > damaged {
				return true
			}
		}
		at += len(chunk)
	}
	return false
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
