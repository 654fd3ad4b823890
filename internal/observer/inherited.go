//go:build linux && (amd64 || arm64)

package observer

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/internal/observer/tracee"
)

func inheritable() (descriptors []int) {
	entries, _ := os.ReadDir("/proc/self/fd") // Supported has found /proc
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			descriptors = append(descriptors, fd)
		}
	}
	return descriptors
}

// InheritedWrites names, by descriptor, what a child of this process can write to without opening it, and so unseen.
func InheritedWrites() map[int]string {
	self, names := tracee.Thread{TID: os.Getpid(), PID: os.Getpid()}, map[int]string{}
	for _, fd := range inheritable() {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err == nil && flags&unix.O_ACCMODE != unix.O_RDONLY {
			file, _ := self.Descriptor(fd) // one without a name is still listed
			names[fd] = file.Path
		}
	}
	return names
}
