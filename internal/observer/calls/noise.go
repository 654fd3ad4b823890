//go:build linux && (amd64 || arm64)

package calls

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
)

// This file is the whole list of what is left out on purpose. docs/observing.md repeats it.

// sinks are null, zero, full, random, urandom, tty and ptmx. They go by number, as any file can be given their names.
var sinks = []uint64{
	unix.Mkdev(1, 3), unix.Mkdev(1, 5), unix.Mkdev(1, 7), unix.Mkdev(1, 8), unix.Mkdev(1, 9), unix.Mkdev(5, 0), unix.Mkdev(5, 2),
}

// keepsNothing reports whether the effect is the mere use of a sink, a pipe, memory or the caller's own terminal.
func (c *Call) keepsNothing(e effect) bool {
	switch {
	case e.kind == event.NetworkConnect || e.kind == event.ProcessExec:
		return false
	case e.target.Anonymous():
		return true
	case !c.opens || e.target.Device == 0:
		return false
	}
	return slices.Contains(sinks, e.target.Device) || isOwnTerminal(e.target.Device)
}

// isOwnTerminal reports whether a device is the terminal of the observer's own stdio.
func isOwnTerminal(device uint64) bool {
	for fd := range 3 {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Rdev == device {
			_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
			return err == nil
		}
	}
	return false
}

// isProbe reports whether a failure is only how programs find out what is there.
func isProbe(e effect, errno unix.Errno) bool {
	switch e.kind {
	case event.ProcessExec:
		// A search of PATH, whose folders may be closed to the caller.
		return !e.target.Exists
	case event.FileRead, event.NetworkConnect:
		return errno == unix.ENOENT || errno == unix.ENOTDIR
	case event.FileWrite:
		// As mkdir -p does.
		return errno == unix.EEXIST
	case event.FileDelete:
		// As remove does, which tries unlink and rmdir in turn.
		return e.target.Exists && (errno == unix.EISDIR || errno == unix.ENOTDIR)
	}
	return false
}

// namesNothing reports whether the kernel found no target either, in arguments that could not be read.
func namesNothing(errno unix.Errno) bool {
	return slices.Contains([]unix.Errno{unix.EFAULT, unix.EBADF, unix.ENOENT, unix.ENAMETOOLONG, unix.EINVAL, unix.ENOSYS}, errno)
}
