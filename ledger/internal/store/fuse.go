package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fuse stands between Pebble and the disk. Pebble answers a failed write by
// exiting, panicking or retrying for ever, so it is never told of one. The first
// failure blows the fuse instead: from then on no change reaches the disk, which
// stays as a crash at that moment would have left it, and the store reports the
// failure for every write.
type fuse struct {
	vfs.FS
	cause atomic.Pointer[error]
	// discarded holds the tables that Pebble finishes after the fuse has blown.
	// It reads acknowledged events from them until the store is closed.
	discarded vfs.FS
}

func newFuse(fs vfs.FS) *fuse { return &fuse{FS: fs, discarded: vfs.NewMem()} }

func (f *fuse) blow(err error) {
	if !errors.Is(err, ErrStorage) {
		err = fmt.Errorf("%w: %w", ErrStorage, err)
	}
	f.cause.CompareAndSwap(nil, &err)
}

func (f *fuse) failure() error {
	if cause := f.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// change runs an operation that changes the disk, and reports whether it did.
func (f *fuse) change(operation func() error) bool {
	if f.failure() != nil {
		return false
	}
	if err := operation(); err != nil {
		f.blow(err)
		return false
	}
	return true
}

// Infof, Errorf and Fatalf make the fuse Pebble's logger, which must neither print nor exit.
func (f *fuse) Infof(string, ...any)              {}
func (f *fuse) Errorf(string, ...any)             {}
func (f *fuse) Fatalf(format string, args ...any) { f.blow(fmt.Errorf(format, args...)) }

func (f *fuse) create(name string, category vfs.DiskWriteCategory, open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	if f.change(func() (err error) { file, err = open(); return err }) {
		return &fusedFile{File: file, fuse: f, name: name, category: category}, nil
	}
	return f.createDiscarded(name)
}

func (f *fuse) createDiscarded(name string) (vfs.File, error) {
	return f.discarded.Create(f.PathBase(name), vfs.WriteCategoryUnspecified)
}

func (f *fuse) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if isMarker(f.PathBase(name)) {
		// Pebble creates a manifest, creates a marker that names it, removes the old
		// marker, and only then syncs the folder. A power loss may keep any of these
		// without the one before it, and the store would never open again.
		f.syncFolder(f.PathDir(name))
		defer f.syncFolder(f.PathDir(name))
	}
	return f.create(name, category, func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f *fuse) syncFolder(name string) {
	f.change(func() error {
		dir, err := f.FS.OpenDir(name)
		if err != nil {
			return err
		}
		return errors.Join(dir.Sync(), dir.Close())
	})
}

func (f *fuse) ReuseForWrite(oldname, newname string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(newname, category, func() (vfs.File, error) { return f.FS.ReuseForWrite(oldname, newname, category) })
}

func (f *fuse) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if f.failure() != nil {
		if file, err := f.discarded.Open(f.PathBase(name), options...); err == nil {
			return file, nil
		}
	}
	return f.FS.Open(name, options...)
}

func (f *fuse) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &fusedFile{File: dir, fuse: f, name: name}, nil
}

func (f *fuse) Rename(oldname, newname string) error {
	f.change(func() error { return f.FS.Rename(oldname, newname) })
	return nil
}

// Remove passes its error on: a file left behind does no harm, and Pebble copes.
func (f *fuse) Remove(name string) error {
	if f.failure() == nil {
		return f.FS.Remove(name)
	}
	_ = f.discarded.Remove(f.PathBase(name)) // most files are not there
	return nil
}

// GetDiskUsage only guides compaction, so its failure is no background error.
func (f *fuse) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := f.FS.GetDiskUsage(path)
	if err != nil {
		return usage, vfs.ErrUnsupported
	}
	return usage, nil
}

func (f *fuse) MkdirAll(dir string, _ os.FileMode) error { return f.FS.MkdirAll(dir, 0o700) }

func (f *fuse) Unwrap() vfs.FS { return f.FS }

type fusedFile struct {
	vfs.File
	fuse     *fuse
	name     string
	category vfs.DiskWriteCategory
	// admitted is how much a compaction may have written before it looks at the disk again.
	written, admitted int64
	scratch           []byte
	rescued           vfs.File // where a table goes on once the fuse has blown
}

// isTable reports whether Pebble reads the file back while it is open.
func (f *fusedFile) isTable() bool { return isTable(f.name) }

func (f *fusedFile) Write(p []byte) (int, error) {
	if err := f.admit(len(p)); err != nil {
		return 0, err
	}
	given := p
	if f.isTable() {
		// A vfs.File may scribble on what it is given, even when it fails.
		f.scratch = append(f.scratch[:0], p...)
		given = f.scratch
	}
	if f.fuse.change(func() error { _, err := f.File.Write(given); return err }) || !f.isTable() {
		f.written += int64(len(p))
		return len(p), nil
	}
	if f.rescued == nil {
		if err := f.rescue(); err != nil {
			return 0, err
		}
	}
	return f.rescued.Write(p)
}

// rescue copies the part of a table that reached the disk into memory.
func (f *fusedFile) rescue() (err error) {
	if f.rescued, err = f.fuse.createDiscarded(f.name); err != nil {
		return err
	}
	// If this fails too, reads of the table fail, and are reported as the store's failure.
	if file, err := f.fuse.FS.Open(f.name); err == nil {
		_, _ = io.CopyN(f.rescued, file, f.written)
		file.Close()
	}
	return nil
}

// Stat is asked of a recycled WAL, where an error is a panic. Pebble wants the size for its metrics alone.
func (f *fusedFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	if err != nil {
		f.fuse.blow(err)
		return f.fuse.discarded.Stat("/")
	}
	return info, nil
}

// Preallocate is left out on a disk with little room, where a few WALs would reserve what appends and erasure need.
func (f *fusedFile) Preallocate(offset, length int64) error {
	const ample = 1 << 30
	if usage, err := f.fuse.GetDiskUsage(f.fuse.PathDir(f.name)); err == nil && usage.AvailBytes < ample {
		return nil
	}
	return f.File.Preallocate(offset, length)
}

func (f *fusedFile) Sync() error {
	f.fuse.change(f.File.Sync)
	return nil
}

func (f *fusedFile) SyncData() error {
	f.fuse.change(f.File.SyncData)
	return nil
}

func (f *fusedFile) SyncTo(length int64) (fullSync bool, _ error) {
	f.fuse.change(func() (err error) { fullSync, err = f.File.SyncTo(length); return err })
	return fullSync, nil
}

func (f *fusedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.fuse.blow(err)
	}
	return nil
}
