package spill

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func roomy(path string) Dir { return Dir{path, func(uint64) error { return nil }} }

func TestRowsComeBackInOrderHoweverManySpill(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 1, 299, 300, 301, 600, 2000} {
		dir := t.TempDir()
		table := &Table{dir: roomy(dir), limit: 300}
		var want []Row
		for range count {
			row := Row{random.Uint64N(4), random.Uint64N(4), 6: random.Uint64()}
			want = append(want, row)
			table.Add(row)
		}
		slices.SortFunc(want, compare)
		if err := table.Sort(t.Context()); err != nil || !slices.Equal(slices.Collect(table.All()), want) {
			t.Errorf("%d rows are not in order (%v)", count, err)
		}
		if from, to := count/3, count/2; !slices.Equal(slices.Collect(table.Range(from, to)), want[from:to]) {
			t.Errorf("%d rows: a range differs", count)
		}
		table.Discard()
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%d rows left %v", count, left)
		}
	}
}

func TestAFailedFileIsReported(t *testing.T) {
	for _, writable := range []bool{false, true} {
		table := &Table{dir: roomy(t.TempDir()), limit: 2}
		if !writable {
			table.dir.Path = filepath.Join(table.dir.Path, "missing")
		}
		for i := range uint64(5) {
			table.Add(Row{i})
		}
		if err := table.Sort(t.Context()); (err == nil) != writable {
			t.Fatalf("sorting gave %v", err)
		}
		table.file.Discard()
		if rows := slices.Collect(table.All()); len(rows) > 0 || table.Err() == nil {
			t.Errorf("got %v, %v", rows, table.Err())
		}
	}
}
