package ledger

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// DefaultMinFree is the free space that appends leave on the store's disk, for compaction and erasure.
// On a small disk it is a quarter of the whole. The key min_free in config.yaml sets another.
const DefaultMinFree = 256 << 20

// floor keeps appends from filling the disk.
type floor struct {
	fs      vfs.FS
	dir     string
	minFree uint64
	chosen  bool
}

func newFloor(files vfs.FS, dir string, c config) floor {
	minFree, err := parseSize(c.MinFree)
	return floor{fs: files, dir: files.PathJoin(dir, storeFolder), minFree: minFree, chosen: err == nil}
}

// space is the free space at one moment, and how much of it must stay free.
type space struct{ free, floor uint64 }

func (f floor) measure() space {
	usage, err := f.fs.GetDiskUsage(f.dir)
	switch {
	case err != nil || usage.TotalBytes == 0:
		// Some file systems do not say. A full one is then a failed write.
		return space{free: math.MaxUint64}
	case f.chosen:
		return space{usage.AvailBytes, f.minFree}
	}
	return space{usage.AvailBytes, min(DefaultMinFree, usage.TotalBytes/4)}
}

// take sets room aside for an append, which is written twice: to the WAL and to a table.
func (s *space) take(size int) error {
	needed := 2 * uint64(size)
	if err := s.check(needed); err != nil {
		return err
	}
	s.free -= needed
	return nil
}

func (s space) check(needed uint64) error {
	if s.free < needed || s.free-needed < s.floor {
		return fmt.Errorf("%w: %d MiB are free, and an append must leave %d MiB", ErrNoSpace, s.free>>20, s.floor>>20)
	}
	return nil
}

func parseSize(text string) (uint64, error) {
	digits, shift := text, 0
	for i, unit := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if rest, found := strings.CutSuffix(text, unit); found {
			digits, shift = strings.TrimSpace(rest), 10*(i+1)
		}
	}
	n, err := strconv.ParseUint(digits, 10, 62-shift)
	if err != nil {
		return 0, fmt.Errorf("expected a size such as 512MiB or 2GiB, not %.40q", text)
	}
	return n << shift, nil
}
