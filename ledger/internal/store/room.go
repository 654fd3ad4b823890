package store

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A purge writes new tables before it frees the old ones, and often runs on a disk that is nearly full. A failed write
// would stop the store. So a purge looks before it writes to the WAL, and a compaction gives up short of the disk's end.

// ErrNoSpace marks what was refused for want of room, and has done no harm.
var ErrNoSpace = errors.New("the disk is nearly full")

const (
	// spareRoom is what a purge or a compaction leaves, for the manifest, the guard and the events of run 0.
	spareRoom = 1 << 20
	// A compaction looks at the disk after each lookBytes. Pebble retries one that was refused, after refusalPause.
	lookBytes    = 256 << 10
	refusalPause = 250 * time.Millisecond
)

// room returns the disk's free and total bytes. Where the file system does not say, they have no bound.
func (f *fuse) room(dir string) (free, total uint64) {
	usage, err := f.FS.GetDiskUsage(dir)
	if err != nil || usage.TotalBytes == 0 {
		return math.MaxUint64, math.MaxUint64
	}
	return usage.AvailBytes, usage.TotalBytes
}

func (f *fuse) checkRoom(dir string, needed uint64) error {
	if free, _ := f.room(dir); free < needed {
		return fmt.Errorf("%w: there is no room to rewrite the tables that hold what was erased", ErrNoSpace)
	}
	return nil
}

// admit refuses a compaction's write into the spare room. Pebble then drops that compaction, and keeps its inputs.
func (f *fusedFile) admit(size int) error {
	if f.category != "pebble-compaction" || f.written+int64(size) <= f.admitted {
		return nil
	}
	if err := f.fuse.checkRoom(f.fuse.PathDir(f.name), spareRoom+lookBytes+uint64(size)); err != nil {
		time.Sleep(refusalPause)
		return err
	}
	f.admitted = f.written + int64(size) + lookBytes
	return nil
}

// fitted returns a size that suits a disk of 2 GiB or more, scaled down for a smaller one as the floor is.
func (s *Store) fitted(size uint64) uint64 {
	const ample = 2 << 30
	_, total := s.fuse.room(s.dir)
	return max(size/16, size*min(total, ample)/ample)
}

// checkRoom fails unless a batch of that size can be written, and flushed with all that the WAL has.
// The caller is within use.
func (s *Store) checkRoom(batch int) error {
	return s.fuse.checkRoom(s.dir, s.db.Metrics().WAL.Size+2*uint64(batch)+spareRoom)
}

// withRoom repeats a step that had no room, once the WALs and the replaced tables are gone.
func (s *Store) withRoom(step func() error) error {
	if err := step(); !errors.Is(err, ErrNoSpace) {
		return err
	}
	if err := s.dropOldFiles(); err != nil {
		return err
	}
	return step()
}

// makeRoomToWrite removes the tables that a write to a full disk has left half done. Pebble would do so only after
// it has flushed the WAL, for which they leave no room. Pebble must still be open for reading only.
func (s *Store) makeRoomToWrite() error {
	return s.use(func() error {
		if s.checkRoom(0) == nil {
			return nil
		}
		files, err := s.fuse.List(s.dir)
		if err != nil {
			return err
		}
		if files, err = s.leftBehind(files); err != nil {
			return err
		}
		// What the manifest says of unused tables must outlast a power loss before they go.
		for _, name := range files {
			if isManifest(name) {
				s.fuse.change(func() error { return syncFile(s.fuse.FS, s.fuse.PathJoin(s.dir, name)) })
			}
		}
		for _, name := range files {
			if isTable(name) {
				s.remove(name)
			}
		}
		return s.Failure()
	})
}

func syncFile(files vfs.FS, path string) error {
	file, err := files.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
