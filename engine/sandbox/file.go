package sandbox

import (
	"io"
	"io/fs"
	"os"
	"time"

	wasi "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"
)

// file is an open file or folder within a granted folder.
type file struct {
	wasi.UnimplementedFile
	folders                  *folders
	handle                   *os.File
	place                    place
	isDir, appends, writable bool
}

func (f *file) IsDir() (bool, wasi.Errno) { return f.isDir, 0 }

func (f *file) IsAppend() bool { return f.appends }

func (f *file) SetAppend(enable bool) wasi.Errno {
	if enable != f.appends {
		return wasi.ENOTSUP
	}
	return 0
}

func (f *file) Stat() (sys.Stat_t, wasi.Errno) {
	info, err := f.handle.Stat()
	return f.folders.describe(info), wasi.UnwrapOSError(err)
}

func (f *file) Ino() (sys.Inode, wasi.Errno) {
	stat, errno := f.Stat()
	return stat.Ino, errno
}

func withErrno[T any](value T, err error) (T, wasi.Errno) { return value, wasi.UnwrapOSError(err) }

func (f *file) Read(into []byte) (int, wasi.Errno) {
	f.folders.x.checkTime()
	return withErrno(f.handle.Read(into))
}

func (f *file) Pread(into []byte, offset int64) (int, wasi.Errno) {
	f.folders.x.checkTime()
	return withErrno(f.handle.ReadAt(into, offset))
}

// fileOffset keeps vet from taking wazero's Seek for a misspelt [io.Seeker].
type fileOffset = int64

func (f *file) Seek(offset fileOffset, whence int) (int64, wasi.Errno) {
	return withErrno(f.handle.Seek(offset, whence))
}

func (f *file) Readdir(n int) ([]wasi.Dirent, wasi.Errno) {
	entries, err := f.handle.Readdir(n)
	listed := make([]wasi.Dirent, len(entries))
	for i, entry := range entries {
		listed[i] = wasi.Dirent{Name: entry.Name(), Ino: sys.NewStat_t(entry).Ino, Type: entry.Mode().Type()}
	}
	return withErrno(listed, err)
}

func (f *file) Write(data []byte) (int, wasi.Errno) {
	offset, _ := f.handle.Seek(0, io.SeekCurrent)
	if errno := f.charge(offset, len(data)); errno != 0 {
		return 0, errno
	}
	return withErrno(f.handle.Write(data))
}

func (f *file) Pwrite(data []byte, offset int64) (int, wasi.Errno) {
	if errno := f.charge(offset, len(data)); errno != 0 {
		return 0, errno
	}
	return withErrno(f.handle.WriteAt(data, offset))
}

func (f *file) Truncate(length int64) wasi.Errno {
	if errno := f.charge(length, 0); errno != 0 {
		return errno
	}
	return wasi.UnwrapOSError(f.handle.Truncate(length))
}

// charge comes before a write. The hole that it leaves counts as written, since not every disk keeps holes.
func (f *file) charge(offset int64, length int) wasi.Errno {
	stat, errno := f.Stat()
	if errno != 0 || !f.writable {
		return wasi.EBADF
	}
	hole := min(max(offset, stat.Size)-stat.Size, maxWritten+1)
	if f.folders.written += hole + int64(length); f.folders.written > maxWritten {
		f.folders.x.pastLimit("more than %s is written to files", size(maxWritten))
	}
	f.folders.x.reached = true
	return 0
}

func (f *file) Sync() wasi.Errno { return wasi.UnwrapOSError(f.handle.Sync()) }

func (f *file) Datasync() wasi.Errno { return f.Sync() }

// Utimens of a file that is open only for reading is left to [folders.Utimens], which checks the folder.
func (f *file) Utimens(accessed, modified int64) wasi.Errno {
	if !f.writable {
		return wasi.ENOSYS
	}
	return f.folders.change(f.place, f.place.root.Chtimes(f.place.name, fileTime(accessed), fileTime(modified)))
}

func fileTime(nanoseconds int64) time.Time {
	if nanoseconds == wasi.UTIME_OMIT {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}

func (f *file) Close() wasi.Errno {
	delete(f.folders.open, f)
	return wasi.UnwrapOSError(f.handle.Close())
}

// top is the module's root folder.
type top struct {
	wasi.UnimplementedFile
	names  []string
	listed int
}

func (*top) IsDir() (bool, wasi.Errno) { return true, 0 }

func (*top) Stat() (sys.Stat_t, wasi.Errno) { return sys.Stat_t{Mode: fs.ModeDir | 0o500, Nlink: 1}, 0 }

// Seek is only ever asked to rewind.
func (t *top) Seek(fileOffset, int) (int64, wasi.Errno) {
	t.listed = 0
	return 0, 0
}

func (t *top) Readdir(n int) (entries []wasi.Dirent, _ wasi.Errno) {
	for ; t.listed < len(t.names) && (n <= 0 || len(entries) < n); t.listed++ {
		entries = append(entries, wasi.Dirent{Name: t.names[t.listed], Ino: sys.Inode(t.listed + 1), Type: fs.ModeDir})
	}
	return entries, 0
}
