package spill

import (
	"bufio"
	"cmp"
	"container/heap"
	"context"
	"encoding/binary"
	"io"
	"iter"
	"slices"
)

// Row is a few numbers. Rows sort by the first, then by the second, and so on.
type Row [7]uint64

const (
	rowSize = 8 * len(Row{})
	// memoryRows is how many rows a table holds in memory, and readRows how many it reads at once.
	memoryRows = 1 << 17
	readRows   = 256
)

func compare(a, b Row) int { return slices.Compare(a[:], b[:]) }

// Table sorts any number of rows. Add them all, call Sort, and then read them as often as needed.
// After a failure it looks shorter than it is, and Err says why.
type Table struct {
	dir   Dir
	limit int
	rows  []Row
	// file holds sorted stretches of limit rows each and, after Sort, all the rows in order.
	file   File
	stored int
	err    error
}

// NewTable returns an empty table whose files, if it needs any, go into dir.
func NewTable(dir Dir) *Table { return &Table{dir: dir, limit: memoryRows} }

// Err returns the table's first failure.
func (t *Table) Err() error { return t.err }

// Len returns the number of rows.
func (t *Table) Len() int { return t.stored + len(t.rows) }

// Discard frees the table's memory and file.
func (t *Table) Discard() {
	t.file.Discard()
	t.file, t.rows, t.stored = File{}, nil, 0
}

// Add adds a row.
func (t *Table) Add(row Row) {
	if len(t.rows) == t.limit {
		t.store()
	}
	t.rows = append(t.rows, row)
}

func (t *Table) store() {
	if !t.file.exists() && t.err == nil {
		t.file, t.err = NewFile(t.dir)
	}
	if t.err == nil {
		slices.SortFunc(t.rows, compare)
		t.err = write(t.file, slices.Values(t.rows))
	}
	t.stored, t.rows = t.stored+len(t.rows), t.rows[:0]
}

func write(file io.Writer, rows iter.Seq[Row]) error {
	w := bufio.NewWriterSize(file, 256<<10)
	encoded := make([]byte, rowSize)
	for row := range rows {
		for i, number := range row {
			binary.LittleEndian.PutUint64(encoded[8*i:], number)
		}
		if _, err := w.Write(encoded); err != nil {
			return err
		}
	}
	return w.Flush()
}

// Sort puts the rows in order.
func (t *Table) Sort(ctx context.Context) error {
	if t.stored == 0 {
		slices.SortFunc(t.rows, compare)
		return nil
	}
	t.store()
	t.rows = nil
	merged, err := NewFile(t.dir)
	if err == nil {
		err = write(merged, t.merge(ctx))
	}
	t.file.Discard()
	t.file, t.err = merged, cmp.Or(t.err, err, ctx.Err())
	return t.err
}

func (t *Table) merge(ctx context.Context) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		var stretches cursors
		for from := 0; from < t.stored; from += t.limit {
			if c := (&cursor{table: t, at: from, end: min(from+t.limit, t.stored)}); c.next() {
				heap.Push(&stretches, c)
			}
		}
		for len(stretches) > 0 && ctx.Err() == nil && yield(stretches[0].row) {
			if stretches[0].next() {
				heap.Fix(&stretches, 0)
			} else {
				heap.Pop(&stretches)
			}
		}
	}
}

// All yields the rows of a sorted table.
func (t *Table) All() iter.Seq[Row] { return t.Range(0, t.Len()) }

// Range yields the rows of a sorted table from one place up to another.
func (t *Table) Range(from, to int) iter.Seq[Row] {
	if t.stored == 0 {
		return slices.Values(t.rows[from:to])
	}
	return func(yield func(Row) bool) {
		for c := (cursor{table: t, at: from, end: to}); c.next(); {
			if !yield(c.row) {
				return
			}
		}
	}
}

// cursor reads a stretch of a table's file.
type cursor struct {
	table          *Table
	at, end        int
	buffer, unread []byte
	row            Row
}

func (c *cursor) next() bool {
	if c.at == c.end || c.table.err != nil {
		return false
	}
	if len(c.unread) == 0 {
		size := min(c.end-c.at, readRows) * rowSize
		c.buffer = slices.Grow(c.buffer[:0], size)[:size]
		if _, c.table.err = c.table.file.ReadAt(c.buffer, int64(c.at)*int64(rowSize)); c.table.err != nil {
			return false
		}
		c.unread = c.buffer
	}
	for i := range c.row {
		c.row[i] = binary.LittleEndian.Uint64(c.unread[8*i:])
	}
	c.at, c.unread = c.at+1, c.unread[rowSize:]
	return true
}

// cursors is a heap, with the lowest row on top.
type cursors []*cursor

func (h cursors) Len() int           { return len(h) }
func (h cursors) Less(i, j int) bool { return compare(h[i].row, h[j].row) < 0 }
func (h cursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)        { *h = append(*h, c.(*cursor)) }
func (h *cursors) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
