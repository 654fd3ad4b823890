package store

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/merkle"
)

// Pebble fails every read that passes a damaged table, whatever it is after. So when a store that is open for reading
// meets one, it goes on with a view of its folder in memory. There each damaged table holds only its sound records, and
// what can be derived is derived again. A read then fails only if it needs an event that is lost. The folder never changes.

// sector is how much a disk's failed read is taken to lose.
const sector = 4 << 10

// salvaged is such a view.
type salvaged struct {
	view   *snapshot
	damage error
	// lost says that the view lacks some of the log.
	lost bool
}

// salvageTables reports whether a read that failed in db is worth repeating. Only its first call looks at the tables.
func (s *Store) salvageTables(db *pebble.DB) bool {
	s.life.Lock()
	defer s.life.Unlock()
	if s.db != db || s.examined {
		return s.db != db
	}
	s.examined = true
	view, err := takeSnapshot(s.fuse.FS, s.dir)
	if err != nil {
		return false
	}
	v := &salvaged{view: view}
	next, err := v.open(s)
	if err != nil || next == nil {
		_ = view.Close() // the read's own error says more
		return false
	}
	_ = db.Close() // it was only read
	s.db = next
	s.salvaged.Store(v)
	return true
}

// open returns nil if no table of the store is damaged.
func (v *salvaged) open(from *Store) (*pebble.DB, error) {
	s := &Store{fuse: newFuse(v.view), dir: v.view.dir}
	options := s.options(false)
	options.DisableConsistencyCheck, options.DisableAutomaticCompactions, options.L0StopWritesThreshold = true, true, math.MaxInt32
	options.EnsureDefaults()
	var damaged [][]byte // the largest key of each
	for name, last := range tablesOf(from.db) {
		content, err := v.view.readTable(name)
		if err != nil {
			return nil, err
		}
		if isSoundTable(content, options) {
			continue
		}
		if content, err = salvageTable(content, last, options); err != nil {
			return nil, err
		}
		if err := v.view.replaceTable(name, content); err != nil {
			return nil, err
		}
		if damaged = append(damaged, last); v.damage == nil {
			v.damage = corrupt("%v", damagedTable(name))
		}
	}
	if len(damaged) == 0 {
		return nil, nil
	}
	if len(damaged) > 1 {
		v.damage = fmt.Errorf("%w, with %d more", v.damage, len(damaged)-1)
	}
	if err := v.view.putWALs(v.view.walBytes()); err != nil {
		return nil, err
	}
	if err := s.openPebble(options); err != nil {
		return nil, err
	}
	var err error
	if v.lost, err = s.rederive(damaged); err != nil {
		return nil, errors.Join(err, s.closePebble())
	}
	return s.db, nil
}

// tablesOf yields the name and the largest key of each table. DB.SSTables would fail on one that is missing.
func tablesOf(db *pebble.DB) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, level := range db.DebugCurrentVersion().Levels {
			for table := range level.All() {
				if !yield(table.TableBacking.DiskFileNum.String()+".sst", table.Largest().UserKey) {
					return
				}
			}
		}
	}
}

// readTable returns nothing for a table that is missing, and zeros for what the disk cannot read.
func (s *snapshot) readTable(name string) ([]byte, error) {
	file, held := s.tables[name]
	if !held {
		return nil, nil
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content := make([]byte, info.Size())
	if isReadAt(file, content, 0) {
		return content, nil
	}
	for offset := 0; offset < len(content); offset += sector {
		if part := content[offset:min(offset+sector, len(content))]; !isReadAt(file, part, offset) {
			clear(part)
		}
	}
	return content, nil
}

func isReadAt(file vfs.File, into []byte, offset int) bool {
	n, err := file.ReadAt(into, int64(offset))
	return n == len(into) && (err == nil || errors.Is(err, io.EOF))
}

func (s *snapshot) replaceTable(name string, content []byte) error {
	if file, held := s.tables[name]; held {
		delete(s.tables, name)
		if err := file.Close(); err != nil {
			return err
		}
	}
	return s.put(name, content)
}

// rederive makes up for the damaged tables in a view, given their largest keys, and reports whether events are lost.
func (s *Store) rederive(damaged [][]byte) (lost bool, _ error) {
	if err := s.restoreSpares(); err != nil {
		return false, err
	}
	touched := func(spaces ...byte) bool {
		return slices.ContainsFunc(damaged, func(k []byte) bool { return slices.Contains(spaces, k[0]) })
	}
	indexed, _ := s.Indexed() // without the record, all is indexed again
	known := max(indexed, s.spareEdge().size)
	for _, k := range damaged {
		if last, err := keyNumber(k, 0); err == nil && k[0] == spaceEntries {
			known = max(known, last+1)
		}
	}
	size, err := s.settleEnd(known)
	if err != nil {
		return false, err
	}
	if touched(spaceTile) {
		if err := s.rederiveTiles(size); err != nil {
			return false, err
		}
	}
	if indexed > size || touched(spaceLabel, spaceRun, spaceSize, spaceMeta) {
		indexed = 0
	}
	if err := s.rederiveIndexes(indexed, size); err != nil {
		return false, err
	}
	if touched(spaceEntries) {
		for _, err := range s.Range(0, size, All(EnvelopeOnly)) {
			lost = lost || err != nil
		}
	}
	return lost || size < known, nil
}

// settleEnd returns the size of a log that is known to have reached another. If its last events are lost, it ends before
// them where a checkpoint does, so that all of it can be proved. Otherwise they stay as a gap under a later checkpoint.
func (s *Store) settleEnd(known uint64) (uint64, error) {
	size, err := s.loadSize()
	if err != nil || size >= known {
		return size, err
	}
	_, signed, err := s.get(key(spaceCheckpoint, size))
	if err != nil {
		return 0, err
	}
	if signed {
		return size, s.write(func(b *pebble.Batch) error { return b.DeleteRange([]byte{spaceLabel}, []byte{spaceRun + 1}, nil) })
	}
	return known, s.write(func(b *pebble.Batch) error { return b.Set(key(spaceEntries, known-1), nil, nil) })
}

// rederiveTiles leaves out a tile that has a lost event below it.
func (s *Store) rederiveTiles(size uint64) error {
	for level, count := uint(0), size/merkle.TileWidth; count > 0; level, count = level+1, count/merkle.TileWidth {
		for index := range count {
			id := merkle.TileID{Level: level, Index: index}
			if _, err := (fullTiles{s}).ReadTile(id); err == nil {
				continue
			}
			hashes, err := s.deriveTile(id)
			if err == nil {
				err = s.write(func(b *pebble.Batch) error { return putTiles(b, []merkle.Tile{{ID: id, Hashes: hashes}}) })
			}
			if err != nil && !errors.Is(err, ErrCorrupt) {
				return err
			}
		}
	}
	return nil
}

func (s *Store) deriveTile(id merkle.TileID) (hashes []merkle.Hash, _ error) {
	first := id.Index * merkle.TileWidth
	if id.Level == 0 {
		for entry, err := range s.Range(first, first+merkle.TileWidth, All(EnvelopeOnly)) {
			if err != nil {
				return nil, err
			}
			hashes = append(hashes, merkle.HashLeaf(entry.Leaf().Encode()))
		}
		return hashes, nil
	}
	for index := first; index < first+merkle.TileWidth; index++ {
		below, err := fullTiles{s}.ReadTile(merkle.TileID{Level: id.Level - 1, Index: index})
		if err != nil {
			return nil, err
		}
		var subtree merkle.Frontier
		for _, hash := range below {
			subtree.Append(hash)
		}
		hashes = append(hashes, subtree.Head().Root)
	}
	return hashes, nil
}

// rederiveIndexes adds to what is left of the indexes, which may know of events that are lost.
func (s *Store) rederiveIndexes(begin, end uint64) error {
	s.tail, s.filter = newTail(), newFilter(end)
	for entry := range s.Salvage(begin, end, All(LabelsOnly)) {
		// A stretch of a run has no gaps.
		if lost := entry.Envelope == nil; lost && s.tail.entries > 0 || s.tail.isFull() {
			if err := s.flushTail(); err != nil {
				return err
			}
		}
		if entry.Envelope != nil {
			s.tail.add(&entry)
		}
	}
	if err := s.flushTail(keySized); err != nil {
		return err
	}
	_, versioned, err := s.get(keyVersion)
	if err != nil {
		return err
	}
	return s.write(func(b *pebble.Batch) error {
		if !versioned {
			err = b.Set(keyVersion, number(formatVersion), nil)
		}
		return errors.Join(err, b.Set(keyIndexed, number(end), nil))
	})
}
