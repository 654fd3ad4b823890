package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// settleRounds is ample: each round takes what is left at least one of seven levels down.
const settleRounds = 32

func spaceRange(space byte) pebble.KeyRange {
	return pebble.KeyRange{Start: []byte{space}, End: []byte{space + 1}}
}

// settle compacts all that was written to the ranges so far into the lowest level, where a key has one version.
func (s *Store) settle(ranges ...pebble.KeyRange) error {
	return s.withRoom(func() error { return s.settleOnce(ranges) })
}

func (s *Store) settleOnce(ranges []pebble.KeyRange) error {
	return s.use(func() error {
		if err := s.Failure(); err != nil {
			return err
		}
		if err := s.checkRoom(0); err != nil {
			return err
		}
		if err := s.db.Flush(); err != nil {
			return err
		}
		levels, err := s.db.SSTables()
		var newest pebble.SeqNum
		for _, table := range slices.Concat(levels...) {
			newest = max(newest, table.LargestSeqNum)
		}
		for _, keys := range ranges {
			if err == nil {
				err = s.settleRange(keys, newest)
			}
		}
		return cmp.Or(s.Failure(), err)
	})
}

// diskUsage estimates how many bytes of tables lie in the ranges.
func (s *Store) diskUsage(ranges []pebble.KeyRange) (total uint64, _ error) {
	err := s.use(func() error {
		for _, keys := range ranges {
			size, err := s.db.EstimateDiskUsage(keys.Start, keys.End)
			if total += size; err != nil {
				return err
			}
		}
		return nil
	})
	return total, err
}

// settleRange looks at the result, because one compaction by hand can be overtaken by Pebble's own.
func (s *Store) settleRange(keys pebble.KeyRange, newest pebble.SeqNum) error {
	for range settleRounds {
		levels, err := s.db.SSTables(pebble.WithKeyRangeFilter(keys.Start, keys.End))
		if err := cmp.Or(s.Failure(), err); err != nil {
			return err
		}
		upper := slices.Concat(levels[:len(levels)-1]...)
		if !slices.ContainsFunc(upper, func(table pebble.SSTableInfo) bool { return table.SmallestSeqNum <= newest }) {
			return nil
		}
		if err := s.db.Compact(context.Background(), keys.Start, keys.End, false); err != nil {
			return err
		}
	}
	return errors.New("the store's tables could not be compacted")
}

// dropOldFiles leaves no WAL and no manifest from before the call, and no table that is out of use. Pebble
// keeps WALs to write over, keeps the bounds of deleted tables in its manifest, and ignores a failed removal.
func (s *Store) dropOldFiles() error {
	if err := s.use(func() error { return s.checkRoom(0) }); err != nil {
		return err
	}
	old, err := s.reopen(false)
	if err != nil {
		return err
	}
	// A flush is sure to start a new manifest, and to make it say that no older WAL is needed.
	if err := s.write(func(b *pebble.Batch) error { return b.Set(keyVersion, number(formatVersion), nil) }); err != nil {
		return err
	}
	return s.use(func() error {
		if err := s.db.Flush(); err != nil {
			return err
		}
		for _, name := range old {
			s.remove(name)
		}
		s.fuse.syncFolder(s.dir)
		return s.Failure()
	})
}

func isWAL(name string) bool      { return strings.HasSuffix(name, ".log") }
func isTable(name string) bool    { return strings.HasSuffix(name, ".sst") }
func isMarker(name string) bool   { return strings.HasPrefix(name, "marker.") }
func isManifest(name string) bool { return strings.HasPrefix(name, "MANIFEST-") }

func (s *Store) remove(name string) {
	s.fuse.change(func() error {
		if err := s.fuse.FS.Remove(s.fuse.PathJoin(s.dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// reopen closes Pebble and opens it again, and returns the files that it has thereby left behind. Other callers wait.
func (s *Store) reopen(readOnly bool) (files []string, err error) {
	s.life.Lock()
	defer s.life.Unlock()
	if s.db == nil {
		return nil, ErrClosed
	}
	if err := s.Failure(); err != nil {
		return nil, err
	}
	if s.salvaged.Load() != nil {
		return nil, s.Damage()
	}
	if err = s.db.Close(); err == nil {
		files, err = s.fuse.List(s.dir)
	}
	if err = cmp.Or(err, s.Failure()); err == nil {
		err = s.openPebble(s.options(readOnly))
	}
	if err == nil {
		return s.leftBehind(files)
	}
	s.fuse.blow(err)
	// What was acknowledged is on the disk, and stays readable.
	options := s.options(true)
	options.FS = newFuse(s.fuse.FS)
	s.db, err = pebble.Open(s.dir, options)
	return nil, errors.Join(s.Failure(), err)
}

// leftBehind picks the WALs, the manifests and the unused tables. It must run before any reader
// does: a table that goes out of use later may still be needed by one.
func (s *Store) leftBehind(files []string) ([]string, error) {
	levels, err := s.db.SSTables()
	if err != nil {
		return nil, err
	}
	live := map[string]bool{}
	for _, table := range slices.Concat(levels...) {
		live[fmt.Sprintf("%s.sst", table.BackingSSTNum)] = true
	}
	return slices.DeleteFunc(files, func(name string) bool {
		return live[name] || !isWAL(name) && !isManifest(name) && !isTable(name)
	}), nil
}
