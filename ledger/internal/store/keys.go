package store

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"

	"github.com/docket-ledger/docket/merkle"
)

// A key is one of these bytes and then big-endian numbers. No key holds user
// text, because Pebble copies keys into files that erasure cannot rewrite.
const (
	// The log itself. Packs are keyed by their last index, so that a seek finds the pack of any index.
	spaceSecret  = 'a' // the key of the labels and a copy's erasures, which cannot be derived and so share no table with what can
	spaceBlob    = 'b' // index: a payload too large for its pack; index, size, offset: a part of one
	spaceEntries = 'e' // last index: the runs, numbers and envelopes of up to packEntries events
	spacePrivate = 'p' // last index: their payloads, salts and labels, which erasure rewrites

	// What is derived from the log, and the store's own records.
	spaceCheckpoint = 's' // size: a signed checkpoint
	spaceTile       = 't' // level, index: a full tile
	spaceLabel      = 'u' // scope, label: the index of the event that bears it
	spaceRun        = 'v' // run, last sequence number: the indexes of a stretch of the run
	spaceSize       = 'w' // run, index: the size of a large payload
	spaceSpare      = 'x' // another record's key: a copy of it
	spaceMeta       = 'z' // name
)

var (
	keyVersion  = metaKey("version")
	keySecret   = []byte{spaceSecret}
	keyLacking  = key(spaceSecret, 0)      // the erasures that a copy's entries show and its log lacks
	keyEdge     = metaKey("edge")          // the leaves that were in no full tile at the last kept checkpoint
	keyIndexed  = metaKey("indexed")       // the size of the log that spaceLabel and spaceRun cover
	keyPurged   = metaKey("purged")        // the size of the log whose erasures are done
	keySized    = metaKey("sized")         // present once spaceSize covers the log
	keyMirrored = metaKey("mirror-purged") // the size of the log whose erasures are done in the mirror too
	keyWriting  = metaKey("writing")       // present from a writer's open until its clean close
)

func metaKey(name string) []byte { return append([]byte{spaceMeta}, name...) }

func key(space byte, numbers ...uint64) []byte {
	k := append(make([]byte, 0, 1+8*len(numbers)), space)
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, n)
	}
	return k
}

func tileKey(id merkle.TileID) []byte { return key(spaceTile, uint64(id.Level), id.Index) }

func labelKey(scope uint64, label Label) []byte {
	k := append(make([]byte, 0, 1+8+len(label)), spaceLabel)
	return append(binary.BigEndian.AppendUint64(k, scope), label[:]...)
}

// keyNumber returns the nth number of a key.
func keyNumber(k []byte, n int) (uint64, error) {
	if len(k) < 1+8*(n+1) {
		return 0, corrupt("the key %x is too short", k)
	}
	return binary.BigEndian.Uint64(k[1+8*n:]), nil
}

func within(space byte) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: []byte{space}, UpperBound: []byte{space + 1}}
}

// splitTables returns the key before which a table that begins at start must end. Most spaces grow at their
// end only. In tables of their own, new keys then overlap no older ones, and compaction does not rewrite those.
func (s *Store) splitTables(start []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	if len(start) == 0 || start[0] >= spaceMeta {
		return pebble.SpanPolicy{}, nil, nil
	}
	var cut uint64
	switch space := start[0]; {
	case space <= spacePrivate:
		// A table with both what a purge rewrote and what was appended meanwhile would overlap all in between.
		cut = s.fence.Load()
	case space == spaceTile:
		cut = 1 // the lowest level of the tree has nearly all the tiles
	case space == spaceLabel:
		cut = openings // their labels fall anywhere among the older ones
	}
	if end = key(start[0], cut); cut == 0 || bytes.Compare(start, end) >= 0 {
		end = []byte{start[0] + 1}
	}
	return pebble.SpanPolicy{}, end, nil
}
