//go:build linux && (amd64 || arm64)

package observer

import (
	"fmt"
	"maps"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func lines(text string) []string { return strings.Split(text, "; ") }

func init() { maps.Copy(scenarios, fileScenarios) }

var fileScenarios = map[string]scenario{
	"each way to open for writing": {act: func() {
		open("a", unix.O_RDONLY)
		open("a", unix.O_PATH|unix.O_WRONLY)
		open("a", unix.O_WRONLY)
		open("d/b", unix.O_RDWR)
		open("a", unix.O_RDONLY|unix.O_TRUNC)
		open("new", unix.O_RDONLY|unix.O_CREAT)
	}, want: lines("write $/a; write $/d/b; write $/a; write $/new")},
	"reads on request": {reads: true, act: func() {
		open("la", unix.O_RDONLY)
		open("a", unix.O_PATH)
		open("a", unix.O_WRONLY)
		open("d/b", unix.O_RDWR)
		attempt(unix.SYS_OPENAT, here, "missing", unix.O_RDONLY)
	}, want: lines("read $/a; write $/a; read $/d/b; write $/d/b")},
	"openat2": {act: func() {
		call(unix.SYS_OPENAT2, here, "a", []uintptr{unix.O_RDONLY, 0, 0}, 24)
		call(unix.SYS_OPENAT2, here, "a", []uintptr{unix.O_WRONLY, 0, 0}, 24)
		call(unix.SYS_OPENAT2, open("d", 0), "/../b", []uintptr{unix.O_WRONLY, 0, unix.RESOLVE_IN_ROOT}, 24)
	}, want: lines("write $/a; write $/d/b")},
	"a file handle": {act: func() {
		handle, _, err := unix.NameToHandleAt(here, "a", 0)
		need(err)
		_, err = unix.OpenByHandleAt(open(".", 0), handle, unix.O_WRONLY)
		need(err)
	}, want: lines("write $/a")},
	"a file without a name": {act: func() {
		fd := open("d", unix.O_TMPFILE|unix.O_WRONLY)
		call(unix.SYS_LINKAT, here, fmt.Sprint("/proc/self/fd/", fd), here, "named", unix.AT_SYMLINK_FOLLOW)
	}, want: lines("write $/d/#…; write $/named > $/d/#…; write $/d/#…")},
	"sizes and times": {act: func() {
		call(unix.SYS_TRUNCATE, "la", 1)
		fd := open("d/b", unix.O_WRONLY)
		call(unix.SYS_FTRUNCATE, fd, 1)
		call(unix.SYS_FALLOCATE, fd, 0, 0, 2)
		call(unix.SYS_UTIMENSAT, fd, 0, 0, 0)
		call(unix.SYS_UTIMENSAT, here, "la", 0, unix.AT_SYMLINK_NOFOLLOW)
	}, want: lines("write $/a; write $/d/b; write $/d/b; write $/d/b; write $/d/b; write $/la")},
	"creating through a folder's descriptor": {act: func() {
		d := open("ld", 0)
		call(unix.SYS_MKDIRAT, d, "folder/", 0o700)
		call(unix.SYS_MKNODAT, d, "fifo", unix.S_IFIFO|0o600, 0)
		call(unix.SYS_SYMLINKAT, "../a", d, "soft")
		call(unix.SYS_LINKAT, here, "la", d, "hard", 0)
		call(unix.SYS_LINKAT, d, "soft", here, "followed", unix.AT_SYMLINK_FOLLOW)
	}, want: lines("write $/d/folder; write $/d/fifo; write $/d/soft > ../a; write $/d/hard > $/la; write $/la; write $/followed > $/a; write $/a")},
	"deleting a link, a file and a folder": {act: func() {
		call(unix.SYS_UNLINKAT, here, "la", 0)
		call(unix.SYS_UNLINKAT, here, "ld/b", 0)
		must(os.Remove("d"))
	}, want: lines("delete $/la; delete $/d/b; delete $/d")},
	"renaming, replacing and exchanging": {act: func() {
		d := open("d", 0)
		call(unix.SYS_RENAMEAT, here, "la", d, "moved")
		call(unix.SYS_RENAMEAT2, here, "a", d, "b", unix.RENAME_EXCHANGE)
		attempt(unix.SYS_RENAMEAT2, here, "a", d, "b", unix.RENAME_NOREPLACE)
		call(unix.SYS_RENAMEAT2, here, "a", d, "b", 0)
	}, want: lines("rename $/la > $/d/moved; rename $/a > $/d/b; rename $/d/b > $/a; rename $/a > $/d/b failed; rename $/a > $/d/b; write $/d/b")},
	"modes and owners": {act: func() {
		fd := open("d/b", 0)
		call(unix.SYS_FCHMOD, fd, 0o400)
		call(unix.SYS_FCHOWN, fd, -1, -1)
		call(unix.SYS_FCHMODAT, here, "la", 0o400)
		call(unix.SYS_FCHOWNAT, here, "la", -1, -1, unix.AT_SYMLINK_NOFOLLOW)
		call(unix.SYS_FCHOWNAT, here, "ld/", -1, -1, unix.AT_SYMLINK_NOFOLLOW)
		call(unix.SYS_FCHOWNAT, fd, "", -1, -1, unix.AT_EMPTY_PATH)
	}, want: lines("permission $/d/b; permission $/d/b; permission $/a; permission $/la; permission $/d; permission $/d/b")},
	"fchmodat2": {act: func() {
		call(unix.SYS_FCHMODAT2, open("a", unix.O_PATH), "", 0o400, unix.AT_EMPTY_PATH)
	}, want: lines("permission $/a")},
	"chattr": {act: func() {
		fd, flags := open("a", 0), make([]byte, 32)
		call(unix.SYS_IOCTL, fd, unix.FS_IOC_GETFLAGS, flags)
		call(unix.SYS_IOCTL, fd, unix.FS_IOC_SETFLAGS, flags)
	}, want: lines("permission $/a")},
	"file_setattr": {act: func() {
		attributes := make([]byte, 24)
		call(unix.SYS_FILE_GETATTR, here, "la", attributes, 24, 0)
		call(unix.SYS_FILE_SETATTR, here, "la", attributes, 24, 0)
	}, want: lines("permission $/a")},
	"extended attributes": {act: func() {
		fd := open("d/b", 0)
		call(unix.SYS_SETXATTR, "la", "user.x", "v", 1, 0)
		call(unix.SYS_REMOVEXATTR, "la", "user.x")
		attempt(unix.SYS_LSETXATTR, "la", "user.x", "v", 1, 0)
		attempt(unix.SYS_LREMOVEXATTR, "la", "user.x")
		call(unix.SYS_FSETXATTR, fd, "user.x", "v", 1, 0)
		call(unix.SYS_FREMOVEXATTR, fd, "user.x")
		call(unix.SYS_FSETXATTR, fd, "system.posix_acl_access", []byte{2, 0, 0, 0}, 4, 0)
	}, want: lines("write $/a; write $/a; write $/la failed; write $/la failed; write $/d/b; write $/d/b; permission $/d/b")},
	"extended attributes through a folder": {act: func() {
		call(unix.SYS_SETXATTRAT, open("d", 0), "b", 0, "user.x", []uintptr{0, 0}, 16)
		call(unix.SYS_REMOVEXATTRAT, open("d/b", 0), "", unix.AT_EMPTY_PATH, "user.x")
	}, want: lines("write $/d/b; write $/d/b")},

	"links are followed before dots": {act: func() {
		must(os.Mkdir("d/e", 0o700))
		must(os.Symlink("d/e", "deep"))
		must(os.Symlink("../made", "d/dangling"))
		must(os.Remove("deep/.././/b"))
		open("ld/dangling", unix.O_CREAT)
	}, want: lines("write $/d/e; write $/deep > d/e; write $/d/dangling > ../made; delete $/d/b; write $/made")},
	"the working folder is the caller's, as it is now": {act: func() {
		must(os.Chdir("ld"))
		must(os.Rename("../d", "../e"))
		must(os.Remove("b"))
	}, want: lines("rename $/d > $/e; delete $/e/b")},
	"proc self is the caller": {act: func() {
		must(os.Chdir("d"))
		must(os.Chmod(fmt.Sprint("/dev/fd/", open("../a", 0)), 0o400))
		must(os.Chmod("/proc/thread-self/cwd/b", 0o400))
		must(os.Remove("/proc/self/cwd/b"))
	}, want: lines("permission $/a; permission $/d/b; delete $/d/b")},
	"the root is the caller's": {act: func() {
		need(unix.Chroot("d"))
		must(os.Chdir("/"))
		must(os.Symlink("/b", "/../absolute"))
		must(os.Chmod("../../absolute", 0o400))
	}, want: lines("write $/d/absolute > /b; permission $/d/b")},
	"odd names": {act: func() {
		for _, name := range []string{"x (deleted)", "\xff\n\"", strings.Repeat("./", 1500) + "far"} {
			open(name, unix.O_CREAT)
		}
		fd := open("a", 0)
		must(os.Remove("a"))
		call(unix.SYS_FCHMOD, fd, 0)
	}, want: lines("write $/x (deleted); write $/\xff\n\"; write $/far; delete $/a; permission $/a")},
	"a path at the end of memory": {act: func() {
		size := os.Getpagesize()
		pages, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		must(err)
		must(unix.Mprotect(pages[size:], unix.PROT_NONE))
		pages[size-2] = 'a'
		call(unix.SYS_UNLINKAT, here, pages[size-2:], 0)
	}, want: lines("delete $/a")},

	"failed attempts": {act: func() {
		must(os.Symlink("loop", "loop"))
		attempt(unix.SYS_UNLINKAT, here, "ld/missing", 0)
		attempt(unix.SYS_UNLINKAT, here, "d", unix.AT_REMOVEDIR)
		attempt(unix.SYS_OPENAT, here, "ld/no/where", unix.O_CREAT)
		attempt(unix.SYS_TRUNCATE, "loop", 0)
	}, want: lines("write $/loop > loop; delete $/d/missing failed; delete $/d failed; write $/d/no/where failed; write $/loop failed")},
	"noise": {act: func() {
		open("/dev/null", unix.O_WRONLY)
		call(unix.SYS_FTRUNCATE, call(unix.SYS_MEMFD_CREATE, "x", 0), 1)
		_, pipe, err := os.Pipe()
		must(err)
		open(fmt.Sprint("/dev/fd/", pipe.Fd()), unix.O_WRONLY)
		attempt(unix.SYS_MKDIRAT, here, "d", 0o700)
		attempt(unix.SYS_UNLINKAT, here, "", 0)
		attempt(unix.SYS_UNLINKAT, here, 8, 0)
		attempt(unix.SYS_FCHMOD, 999, 0)
		attempt(unix.SYS_EXECVE, "missing", 0, 0)
		attempt(1000)
	}, want: []string{}},
}
