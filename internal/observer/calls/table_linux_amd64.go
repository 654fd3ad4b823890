package calls

import "golang.org/x/sys/unix"

const nativeABI = unix.AUDIT_ARCH_X86_64

// olderRules are for the calls that newer architectures have only in their *at forms.
var olderRules = map[uint64]rule{
	unix.SYS_OPEN:      {"open", opensToWrite(1), func(c *Call) { c.open(cwd, 0, c.args[1], false) }},
	unix.SYS_CREAT:     {"creat", always, func(c *Call) { c.open(cwd, 0, unix.O_CREAT|unix.O_WRONLY, false) }},
	unix.SYS_MKDIR:     {"mkdir", always, onPath(write, cwd, 0, entry)},
	unix.SYS_MKNOD:     {"mknod", always, onPath(write, cwd, 0, entry)},
	unix.SYS_SYMLINK:   {"symlink", always, func(c *Call) { c.symlink(c.path(cwd, 1, entry)) }},
	unix.SYS_LINK:      {"link", always, func(c *Call) { c.link(c.path(cwd, 0, noFollow), c.path(cwd, 1, entry)) }},
	unix.SYS_UTIME:     {"utime", always, onPath(write, cwd, 0, follow)},
	unix.SYS_UTIMES:    {"utimes", always, onPath(write, cwd, 0, follow)},
	unix.SYS_FUTIMESAT: {"futimesat", always, func(c *Call) { c.add(write, c.pathAt(0)) }},
	unix.SYS_UNLINK:    {"unlink", always, onPath(remove, cwd, 0, entry)},
	unix.SYS_RMDIR:     {"rmdir", always, onPath(remove, cwd, 0, entry)},
	unix.SYS_RENAME:    {"rename", always, func(c *Call) { c.rename(c.path(cwd, 0, entry), c.path(cwd, 1, entry), 0) }},
	unix.SYS_CHMOD:     {"chmod", always, onPath(permit, cwd, 0, follow)},
	unix.SYS_CHOWN:     {"chown", always, onPath(permit, cwd, 0, follow)},
	unix.SYS_LCHOWN:    {"lchown", always, onPath(permit, cwd, 0, noFollow)},
}
