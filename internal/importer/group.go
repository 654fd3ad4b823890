package importer

import (
	"context"
	"encoding/binary"
	"iter"

	"github.com/docket-ledger/docket/internal/importer/spill"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// group tells apart the runs of a file in which they are interleaved.
type group [2]uint64

func groupOf(id []byte) group {
	return group{binary.BigEndian.Uint64(id), binary.BigEndian.Uint64(id[8:])}
}

func groupNamed(name string) group {
	digest := rawjson.DigestBytes([]byte(name))
	return groupOf(digest[:])
}

// grouping gathers the items of each run, on disk if there are many.
type grouping struct {
	file *file
	// rows has each item's group, its start and end, its broken mark, and two numbers of the format's.
	// The zero group is for strays, each of which is kept in a run of its own.
	rows *spill.Table
}

func newGrouping(f *file) grouping { return grouping{f, f.newTable()} }

func brokenMark(it item) uint64 {
	if it.IsValue() {
		return 0
	}
	return 1
}

func (g grouping) add(to group, it item, more ...uint64) error {
	if !fits(it.Value) {
		return tooLarge(it)
	}
	row := spill.Row{to[0], to[1], uint64(it.Start), uint64(it.End), brokenMark(it)}
	copy(row[5:], more)
	g.rows.Add(row)
	return nil
}

func (g grouping) item(row spill.Row) item {
	start, end := int64(row[2]), int64(row[3])
	if row[4] == 0 {
		return item{Value: g.file.source.Again(start, end)}
	}
	line := g.file.source.Whole().Slice(start, end)
	return item{line, firstSyntaxProblem(line)}
}

// keptSize bounds the items of a run that stay in memory, since they are gone through more than once.
const keptSize = 2 << 20

func (g grouping) items(rows iter.Seq[spill.Row]) iter.Seq[item] {
	var kept []item
	room := int64(keptSize)
	return func(yield func(item) bool) {
		place := 0
		for row := range rows {
			var it item
			if place < len(kept) {
				it = kept[place]
			} else if it = g.item(row); room > 0 {
				const overhead = 64
				kept, room = append(kept, it), room-it.Size()-overhead
			}
			if place++; g.file.source.Err() != nil || !yield(it) {
				return
			}
		}
	}
}

// transcripts yields the groups in the order in which they begin in the file. A stray is not what was expected.
func (g grouping) transcripts(ctx context.Context, expected string, of func(iter.Seq[spill.Row]) transcript) (iter.Seq[transcript], error) {
	if err := g.rows.Sort(ctx); err != nil {
		return nil, err
	}
	// A row of order has the start of a group's first item, the group's range of rows, and 1 for a stray.
	order := g.file.newTable()
	var open spill.Row
	var latest group
	place := uint64(0)
	for row := range g.rows.All() {
		if id := group(row[:2]); id != latest || id == (group{}) {
			if place > 0 {
				order.Add(open)
			}
			if open, latest = (spill.Row{row[2], place}), id; id == (group{}) {
				open[3] = 1
			}
		}
		place++
		open[2] = place
	}
	if place > 0 {
		order.Add(open)
	}
	return func(yield func(transcript) bool) {
		for run := range order.All() {
			rows := g.rows.Range(int(run[1]), int(run[2]))
			if run[3] == 0 {
				if !yield(of(rows)) {
					return
				}
				continue
			}
			for it := range g.items(rows) {
				if !yield(stray(it, expected)) {
					return
				}
			}
		}
	}, order.Sort(ctx)
}
