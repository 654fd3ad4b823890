package ledger

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

var errDisk = errors.New("the disk failed")

// operation is one call of the file system.
type operation struct {
	kind, name string
	do         func() error
}

func (o operation) syncsWAL() bool { return o.kind == "sync" && strings.HasSuffix(o.name, ".log") }

// fail loses the operation, or keeps it, and reports an error either way.
func (o operation) fail(kept bool) error {
	if kept {
		return errors.Join(errDisk, o.do())
	}
	return errDisk
}

// disk is a file system in memory whose changes a test can watch, delay and fail, and that can lose power.
type disk struct {
	*vfs.MemFS
	power sync.RWMutex // MemFS takes its own lock twice in some calls, and would deadlock with a clone
	hook  atomic.Pointer[func(operation) error]
}

func newDisk() *disk { return &disk{MemFS: vfs.NewCrashableMem()} }

func (d *disk) intercept(hook func(operation) error) { d.hook.Store(&hook) }

func (d *disk) heal() { d.hook.Store(nil) }

// failNth fails one operation, and returns a function that says whether it has.
func (d *disk) failNth(n int64, kept bool) (failed func() bool) {
	var count atomic.Int64
	d.intercept(func(op operation) error {
		if count.Add(1) == n {
			return op.fail(kept)
		}
		return op.do()
	})
	return func() bool { return count.Load() >= n }
}

// afterPowerLoss returns what was synced, and that percentage of the rest.
func (d *disk) afterPowerLoss(percent int, seed uint64) *disk {
	d.power.Lock()
	defer d.power.Unlock()
	return &disk{MemFS: d.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(seed, 0))})}
}

// afterKill returns all that was written.
func (d *disk) afterKill() *disk { return d.afterPowerLoss(100, 0) }

func (d *disk) run(kind, name string, do func() error) error {
	op := operation{kind, name, func() error {
		d.power.RLock()
		defer d.power.RUnlock()
		return do()
	}}
	if hook := d.hook.Load(); hook != nil {
		return (*hook)(op)
	}
	return op.do()
}

func (d *disk) file(kind, name string, open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	if err := d.run(kind, name, func() (err error) { file, err = open(); return err }); err != nil {
		return nil, err
	}
	return &diskFile{file, d, name}, nil
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.file("create", name, func() (vfs.File, error) { return d.MemFS.Create(name, category) })
}

func (d *disk) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.file("reuse", to, func() (vfs.File, error) { return d.MemFS.ReuseForWrite(from, to, category) })
}

func (d *disk) OpenDir(name string) (vfs.File, error) {
	return d.file("opendir", name, func() (vfs.File, error) { return d.MemFS.OpenDir(name) })
}

func (d *disk) Rename(from, to string) error {
	return d.run("rename", to, func() error { return d.MemFS.Rename(from, to) })
}

func (d *disk) Remove(name string) error {
	return d.run("remove", name, func() error { return d.MemFS.Remove(name) })
}

func (d *disk) MkdirAll(name string, mode os.FileMode) error {
	return d.run("mkdir", name, func() error { return d.MemFS.MkdirAll(name, mode) })
}

type diskFile struct {
	vfs.File
	disk *disk
	name string
}

func (f *diskFile) Write(p []byte) (n int, err error) {
	err = f.disk.run("write", f.name, func() (err error) { n, err = f.File.Write(p); return err })
	return n, err
}

func (f *diskFile) Stat() (info vfs.FileInfo, err error) {
	err = f.disk.run("stat", f.name, func() (err error) { info, err = f.File.Stat(); return err })
	return info, err
}

func (f *diskFile) Sync() error     { return f.disk.run("sync", f.name, f.File.Sync) }
func (f *diskFile) SyncData() error { return f.Sync() }
