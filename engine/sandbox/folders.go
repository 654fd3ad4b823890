package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	wasi "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"

	"github.com/docket-ledger/docket/event"
)

// folders is the module's whole file system: a root that holds the manifest's folders and nothing
// else. wazero's own mounts follow links out of a folder, so each is an [os.Root] here.
type folders struct {
	wasi.UnimplementedFS
	x     *execution
	roots map[string]*os.Root
	open  map[*file]bool
	// escape is the error of a path that leaves its root, which package os does not export.
	escape  error
	written int64
}

func (f *folders) mount() error {
	f.roots, f.open = map[string]*os.Root{}, map[*file]bool{}
	for name, folder := range f.x.grants.Folders {
		root, err := os.OpenRoot(folder.Path)
		if err != nil {
			return fmt.Errorf("the folder %s: %w", name, err)
		}
		_, err = root.Stat("..")
		f.roots[name], f.escape = root, errors.Unwrap(err)
	}
	return nil
}

func (f *folders) close() {
	for opened := range f.open {
		_ = opened.Close() // the module did not wait to hear of a failure
	}
	for _, root := range f.roots {
		root.Close()
	}
}

// place is a path within a granted folder.
type place struct {
	root *os.Root
	name string
	// asked is what the module wanted, such as "read /data/a".
	asked string
}

func isTop(name string) bool { return path.Clean(name) == "." }

func (f *folders) locate(verb, name string) place {
	name = path.Clean(name)
	folder, within, _ := strings.Cut(name, "/")
	p := place{f.roots[folder], path.Clean(within), verb + " " + path.Join("/", name)}
	if p.root == nil {
		f.x.deny(deny(event.DeniedFile, p.asked, "it is in no folder of the manifest"))
	}
	if verb != "read" && !f.x.grants.Folders[folder].Writable {
		f.x.deny(deny(event.DeniedFile, p.asked, "the folder is read-only"))
	}
	return p
}

func (f *folders) errno(p place, err error) wasi.Errno {
	if err != nil && errors.Is(err, f.escape) {
		f.x.deny(deny(event.DeniedFile, p.asked, "it leaves its folder, by a symbolic link or otherwise"))
	}
	return wasi.UnwrapOSError(err)
}

// change makes a change that either happens whole or fails.
func (f *folders) change(p place, err error) wasi.Errno {
	f.x.reached = f.x.reached || err == nil
	return f.errno(p, err)
}

func (f *folders) OpenFile(name string, flag wasi.Oflag, perm fs.FileMode) (wasi.File, wasi.Errno) {
	mode, verb := openMode(flag), "read"
	if mode != os.O_RDONLY {
		verb = "write"
	} else if isTop(name) {
		return &top{names: slices.Sorted(maps.Keys(f.roots))}, 0
	}
	p := f.locate(verb, name)
	if len(f.open) == maxOpenFiles {
		f.x.pastLimit("more than %d files are open", maxOpenFiles)
	}
	if info, err := p.root.Lstat(p.name); err == nil && info.Mode()&fs.ModeSymlink != 0 && flag&wasi.O_NOFOLLOW != 0 {
		return nil, wasi.ELOOP
	}
	// Merely opening a device can act on it.
	if info, err := p.root.Stat(p.name); err == nil {
		f.refuseSpecial(p, info)
	}
	handle, err := p.root.OpenFile(p.name, mode|syscall.O_NONBLOCK, perm)
	if err != nil {
		return nil, f.errno(p, err)
	}
	opened := &file{folders: f, handle: handle, place: p, appends: flag&wasi.O_APPEND != 0, writable: verb == "write"}
	f.open[opened] = true
	f.x.reached = f.x.reached || mode&(os.O_CREATE|os.O_TRUNC) != 0
	info, err := handle.Stat()
	if err != nil {
		return nil, cmp.Or(wasi.UnwrapOSError(err), opened.Close())
	}
	f.refuseSpecial(p, info)
	opened.isDir = info.IsDir()
	return opened, 0
}

func (f *folders) refuseSpecial(p place, info fs.FileInfo) {
	if !info.IsDir() && !info.Mode().IsRegular() {
		f.x.deny(deny(event.DeniedFile, p.asked, "it is neither a plain file nor a folder"))
	}
}

func openMode(flag wasi.Oflag) (mode int) {
	for from, to := range map[wasi.Oflag]int{
		wasi.O_RDWR: os.O_RDWR, wasi.O_WRONLY: os.O_WRONLY, wasi.O_APPEND: os.O_APPEND, wasi.O_CREAT: os.O_CREATE,
		wasi.O_EXCL: os.O_EXCL, wasi.O_TRUNC: os.O_TRUNC, wasi.O_SYNC: os.O_SYNC, wasi.O_DSYNC: os.O_SYNC,
	} {
		if flag&from != 0 {
			mode |= to
		}
	}
	return mode
}

func (f *folders) Stat(name string) (sys.Stat_t, wasi.Errno) { return f.stat(name, (*os.Root).Stat) }

func (f *folders) Lstat(name string) (sys.Stat_t, wasi.Errno) { return f.stat(name, (*os.Root).Lstat) }

func (f *folders) stat(name string, stat func(*os.Root, string) (fs.FileInfo, error)) (sys.Stat_t, wasi.Errno) {
	if isTop(name) {
		return new(top).Stat()
	}
	p := f.locate("read", name)
	info, err := stat(p.root, p.name)
	return f.describe(info), f.errno(p, err)
}

func (f *folders) describe(info fs.FileInfo) (stat sys.Stat_t) {
	if info != nil {
		stat = sys.NewStat_t(info)
	}
	// A file that was just made would tell the time.
	if !f.x.grants.Clock {
		stat.Atim, stat.Mtim, stat.Ctim = 0, 0, 0
	}
	return stat
}

func (f *folders) Readlink(name string) (string, wasi.Errno) {
	if isTop(name) {
		return "", wasi.EINVAL
	}
	p := f.locate("read", name)
	to, err := p.root.Readlink(p.name)
	return to, f.errno(p, err)
}

func (f *folders) Mkdir(name string, perm fs.FileMode) wasi.Errno {
	p := f.locate("create", name)
	return f.change(p, p.root.Mkdir(p.name, perm))
}

func (f *folders) Rmdir(name string) wasi.Errno { return f.remove(name, true, wasi.ENOTDIR) }

func (f *folders) Unlink(name string) wasi.Errno { return f.remove(name, false, wasi.EISDIR) }

func (f *folders) remove(name string, wantDir bool, otherwise wasi.Errno) wasi.Errno {
	p := f.locate("delete", name)
	if info, err := p.root.Lstat(p.name); err == nil && info.IsDir() != wantDir {
		return otherwise
	}
	return f.change(p, p.root.Remove(p.name))
}

func (f *folders) Rename(from, to string) wasi.Errno {
	source, destination := f.locate("rename", from), f.locate("rename to", to)
	if source.root != destination.root {
		return wasi.ENOTSUP
	}
	source.asked += " to " + path.Join("/", to)
	if err := f.refuseLinks(source); err != nil {
		return f.errno(source, err)
	}
	return f.change(source, source.root.Rename(source.name, destination.name))
}

// refuseLinks denies the move of a link, or of a folder that holds one. A moved link is as good as a
// new one: it leads elsewhere, and could take the place of a folder that a manifest grants.
func (f *folders) refuseLinks(p place) error {
	refuse := func(mode fs.FileMode) {
		if f.x.checkTime(); mode&fs.ModeSymlink != 0 {
			f.x.deny(deny(event.DeniedFile, p.asked, "a module cannot move a symbolic link, or a folder that holds one"))
		}
	}
	info, err := p.root.Lstat(p.name)
	if err != nil {
		return err
	}
	if refuse(info.Mode()); !info.IsDir() {
		return nil
	}
	return fs.WalkDir(p.root.FS(), p.name, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			refuse(entry.Type())
		}
		return err
	})
}

func (f *folders) Utimens(name string, accessed, modified int64) wasi.Errno {
	p := f.locate("touch", name)
	return f.change(p, p.root.Chtimes(p.name, fileTime(accessed), fileTime(modified)))
}

// Symlink is refused because whatever reads the folder later might follow the link.
func (f *folders) Symlink(to, name string) wasi.Errno {
	f.x.deny(deny(event.DeniedFile, "link "+path.Join("/", name)+" to "+to, "a module cannot make links"))
	return wasi.EPERM
}

func (f *folders) Link(to, name string) wasi.Errno { return f.Symlink(path.Join("/", to), name) }
