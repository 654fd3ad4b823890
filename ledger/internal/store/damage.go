package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// checkedAtOpen is how many bytes of its newest tables a writer checks before it starts. All of them would take as long as a check.
const checkedAtOpen = 4 << 20

// Damage returns the damage that the store has met so far. A reader passes over it, and a writer commits nothing more.
func (s *Store) Damage() error {
	if v := s.salvaged.Load(); v != nil && !s.lost {
		return v.damage
	}
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

func (s *Store) noteDamage(err error) {
	if err != nil {
		s.damage.CompareAndSwap(nil, &err)
	}
}

// Lost reports whether the damage includes something that cannot be derived again.
func (s *Store) Lost() bool {
	v := s.salvaged.Load()
	return s.lost || v != nil && v.lost
}

// LacksHashes reports whether the tree has zeros in place of hashes that are lost, so that no later checkpoint can agree with it.
func (s *Store) LacksHashes() bool { return s.lacksHashes }

// damagedTable is the name of a table that fails its checksums.
type damagedTable string

func (t damagedTable) Error() string {
	return "its table " + string(t) + " is missing or fails its checksums"
}
func (damagedTable) Unwrap() error { return pebble.ErrCorruption }

// CheckTables reads every block of every table, also those that only a compaction would. Damage then has what it found.
func (s *Store) CheckTables(ctx context.Context) error { return s.checkTables(ctx, math.MaxUint64) }

// checkTables takes the newest tables that fit into limit bytes.
func (s *Store) checkTables(ctx context.Context, limit uint64) error {
	var tables []pebble.SSTableInfo
	err := s.use(func() error {
		levels, err := s.db.SSTables()
		tables = slices.Concat(levels...)
		return err
	})
	slices.SortFunc(tables, func(a, b pebble.SSTableInfo) int { return cmp.Compare(b.FileNum, a.FileNum) })
	options := s.options(true)
	options.EnsureDefaults()
	for _, table := range tables {
		if err == nil && table.Size <= limit {
			limit -= table.Size
			if err = ctx.Err(); err == nil {
				err = s.use(func() error { return s.checkTable(table, options) })
			}
		}
	}
	if errors.Is(err, ErrCorrupt) {
		s.noteDamage(err)
		return nil
	}
	return err
}

func (s *Store) checkTable(table pebble.SSTableInfo, options *pebble.Options) error {
	if s.salvaged.Load() != nil || s.Failure() != nil {
		return nil //nolint:nilerr // a salvage has checked them all, and after a failed write the newest may not be on the disk
	}
	name := table.BackingSSTNum.String() + ".sst"
	file, err := s.fuse.Open(s.fuse.PathJoin(s.dir, name))
	if err == nil {
		var content []byte
		content, err = readWhole(file)
		if err = errors.Join(err, file.Close()); err == nil && !isSoundTable(content, options) {
			err = damagedTable(name)
		}
	}
	if err == nil {
		return nil
	}
	// A compaction may have removed it meanwhile.
	levels, listErr := s.db.SSTables()
	if listErr == nil && !slices.ContainsFunc(slices.Concat(levels...), func(t pebble.SSTableInfo) bool { return t.FileNum == table.FileNum }) {
		return nil
	}
	return err
}
