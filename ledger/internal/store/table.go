package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A table is its data blocks, then its filter, index and properties, and then a footer that leads to those. Each block
// ends with a byte that names its compression, and a masked CRC-32C of the block and that byte.

// checkedTable fails the read of a large block that is damaged. Pebble would look for a flipped bit for the sake
// of its message, by up to 327,680 checksums of the whole block, which takes minutes for a large payload.
type checkedTable struct {
	vfs.File
	name string
}

func (t checkedTable) ReadAt(p []byte, offset int64) (int, error) {
	const large = 8 << 10 // Pebble reads so much only as one block
	n, err := t.File.ReadAt(p, offset)
	if n == len(p) && n >= large && !hasChecksum(p[:n-checksumSize], p[n-checksumSize:]) {
		return 0, damagedTable(t.name)
	}
	return n, err
}

func openTable(content []byte, options *pebble.Options) (*sstable.Reader, error) {
	readable, err := sstable.NewSimpleReadable(checkedTable{File: vfs.NewMemFile(content)})
	if err != nil {
		return nil, err
	}
	return sstable.NewReader(context.Background(), readable, options.MakeReaderOptions())
}

// isSoundTable reports whether every block of a table has its checksum.
func isSoundTable(content []byte, options *pebble.Options) bool {
	r, err := openTable(content, options)
	return err == nil && errors.Join(r.ValidateBlockChecksums(), r.Close()) == nil
}

// salvageTable returns a sound table with what is left of a damaged one, whose largest key is last.
func salvageTable(content, last []byte, options *pebble.Options) ([]byte, error) {
	var table objstorage.MemObj
	w := sstable.NewRawWriter(&table, options.MakeWriterOptions(0, pebbleFormat.MaxTableFormat()))
	var err error
	for data := range dataBlocks(content, options) {
		records := decodeBlock(data, options)
		for _, r := range records {
			err = errors.Join(err, w.Add(r.key, r.value, false))
		}
		// What follows the last data block would not decode as one.
		if n := len(records); n > 0 && bytes.Compare(records[n-1].key.UserKey, last) >= 0 {
			break
		}
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, fmt.Errorf("copying what is left of a table: %w", err)
	}
	return table.Data(), nil
}

// dataBlocks yields the blocks that are sound or can be corrected, without their checksums. If the index cannot be read,
// it goes from the table's start up to the first damage.
func dataBlocks(content []byte, options *pebble.Options) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		layout, err := layoutOf(content, options)
		if err != nil {
			for data := firstBlock(content); data != nil && yield(data); data = firstBlock(content) {
				content = content[len(data)+checksumSize:]
			}
			return
		}
		for _, handle := range layout.Data {
			if end := handle.Offset + handle.Length + block.TrailerLen; end <= uint64(len(content)) {
				if data := content[handle.Offset : end-checksumSize]; correct(data, content[end-checksumSize:]) && !yield(data) {
					return
				}
			}
		}
	}
}

func layoutOf(content []byte, options *pebble.Options) (*sstable.Layout, error) {
	r, err := openTable(content, options)
	if err != nil {
		return nil, err
	}
	layout, err := r.Layout()
	return layout, errors.Join(err, r.Close())
}

// firstBlock finds where a block ends by its checksum, or returns nil.
func firstBlock(content []byte) []byte {
	crc := ^uint32(0)
	for end := 1; end+checksumSize <= len(content); end++ {
		crc = castagnoli[byte(crc)^content[end-1]] ^ crc>>8
		if masked(^crc) == binary.LittleEndian.Uint32(content[end:]) {
			return content[:end]
		}
	}
	return nil
}

type record struct {
	key   sstable.InternalKey
	value []byte
}

// decodeBlock returns nothing for bytes that are no data block.
func decodeBlock(data []byte, options *pebble.Options) (records []record) {
	// Pebble's decoder panics on what it does not expect.
	defer func() {
		if recover() != nil {
			records = nil
		}
	}()
	compression, data := block.CompressionIndicator(data[len(data)-1]), data[:len(data)-1]
	size, err := block.DecompressedLen(compression, data)
	if err != nil || size > maxField {
		return nil
	}
	plain := make([]byte, size, (size+7)&^7) // the decoder needs it aligned
	if block.DecompressInto(compression, data, plain) != nil {
		return nil
	}
	schema := options.KeySchemas[options.KeySchema]
	var decoder colblk.DataBlockDecoder
	var it colblk.DataBlockIter
	decoder.Init(schema, plain)
	it.InitOnce(schema, options.Comparer, nil)
	if it.Init(&decoder, block.NoTransforms) != nil {
		return nil
	}
	for kv := it.First(); kv != nil; kv = it.Next() {
		records = append(records, record{kv.K.Clone(), kv.InPlaceValue()})
	}
	return records
}
