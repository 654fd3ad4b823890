package observer

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	scenarios["the older calls"] = scenario{act: func() {
		call(unix.SYS_OPEN, "a", unix.O_RDONLY)
		call(unix.SYS_OPEN, "la", unix.O_WRONLY)
		call(unix.SYS_CREAT, "c", 0o600)
		call(unix.SYS_MKDIR, "e", 0o700)
		call(unix.SYS_MKNOD, "f", unix.S_IFIFO, 0)
		call(unix.SYS_SYMLINK, "a", "g")
		call(unix.SYS_LINK, "g", "h")
		call(unix.SYS_UTIME, "la", 0)
		call(unix.SYS_UTIMES, "ld", 0)
		call(unix.SYS_FUTIMESAT, open("d", 0), "b", 0)
		call(unix.SYS_CHMOD, "la", 0o600)
		call(unix.SYS_CHOWN, "ld", -1, -1)
		call(unix.SYS_LCHOWN, "ld", -1, -1)
		call(unix.SYS_RENAME, "la", "i")
		call(unix.SYS_UNLINK, "i")
		call(unix.SYS_RMDIR, "e")
	}, want: lines("write $/a; write $/c; write $/e; write $/f; write $/g > a; write $/h > $/g; write $/g; write $/a; write $/d; write $/d/b; " +
		"permission $/a; permission $/d; permission $/ld; rename $/la > $/i; delete $/i; delete $/e")}

	scenarios["a 32-bit call"] = scenario{act: func() {
		if _, err := os.Stat("/proc/sys/abi/vsyscall32"); err != nil {
			unix.Exit(unavailable)
		}
		code, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE|unix.PROT_EXEC, unix.MAP_ANON|unix.MAP_PRIVATE)
		need(err)
		// mov eax, 20 (getpid); int 0x80; ret
		copy(code, "\xb8\x14\x00\x00\x00\xcd\x80\xc3")
		entry := &code
		getpid := *(*func())(unsafe.Pointer(&entry))
		getpid()
		getpid()
	}, want: lines("lost it makes the system calls of another architecture…")}
}
