//go:build linux && (amd64 || arm64)

package calls

import (
	"maps"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer/tracee"
)

// newestCall is the highest number that was considered for the table. What a later call does is not known.
const newestCall = unix.SYS_RSEQ_SLICE_YIELD

// cwd stands for the folder argument of a call that has none.
const cwd = -1

const (
	write  = event.FileWrite
	remove = event.FileDelete
	permit = event.FilePermission

	follow, noFollow, entry = tracee.Follow, tracee.NoFollow, tracee.Entry
)

// setAttributesIoctl is FS_IOC_FSSETXATTR. Like chattr's, it works on a descriptor that is open only for reading.
const setAttributesIoctl = 0x401c5820

// rule says when a system call is stopped, and how to read it. Small numbers are the positions of its arguments.
type rule struct {
	name   string
	when   condition
	decode func(*Call)
}

var rules = func() map[uint64]rule {
	all := map[uint64]rule{
		unix.SYS_OPENAT:            {"openat", opensToWrite(2), func(c *Call) { c.open(0, 1, c.args[2], false) }},
		unix.SYS_OPENAT2:           {"openat2", always, (*Call).openHow},
		unix.SYS_OPEN_BY_HANDLE_AT: {"open_by_handle_at", opensToWrite(2), (*Call).openHandle},

		unix.SYS_TRUNCATE:  {"truncate", always, onPath(write, cwd, 0, follow)},
		unix.SYS_FTRUNCATE: {"ftruncate", always, onDescriptor(write)},
		unix.SYS_FALLOCATE: {"fallocate", always, onDescriptor(write)},
		unix.SYS_MKDIRAT:   {"mkdirat", always, onPath(write, 0, 1, entry)},
		unix.SYS_MKNODAT:   {"mknodat", always, onPath(write, 0, 1, entry)},
		unix.SYS_SYMLINKAT: {"symlinkat", always, func(c *Call) { c.symlink(c.path(1, 2, entry)) }},
		unix.SYS_LINKAT:    {"linkat", always, (*Call).linkAt},
		unix.SYS_UTIMENSAT: {"utimensat", always, onPathAt(write, 3)},
		unix.SYS_ACCT:      {"acct", notNull(0), onPath(write, cwd, 0, follow)},
		unix.SYS_SWAPON:    {"swapon", always, onPath(write, cwd, 0, follow)},
		unix.SYS_BIND:      {"bind", always, (*Call).bind},

		unix.SYS_UNLINKAT:  {"unlinkat", always, onPath(remove, 0, 1, entry)},
		unix.SYS_RENAMEAT:  {"renameat", always, func(c *Call) { c.rename(c.path(0, 1, entry), c.path(2, 3, entry), 0) }},
		unix.SYS_RENAMEAT2: {"renameat2", always, func(c *Call) { c.rename(c.path(0, 1, entry), c.path(2, 3, entry), c.args[4]) }},

		unix.SYS_FCHMOD:       {"fchmod", always, onDescriptor(permit)},
		unix.SYS_FCHMODAT:     {"fchmodat", always, onPath(permit, 0, 1, follow)},
		unix.SYS_FCHMODAT2:    {"fchmodat2", always, onPathAt(permit, 3)},
		unix.SYS_FCHOWN:       {"fchown", always, onDescriptor(permit)},
		unix.SYS_FCHOWNAT:     {"fchownat", always, onPathAt(permit, 4)},
		unix.SYS_FILE_SETATTR: {"file_setattr", always, onPathAt(permit, 4)},
		unix.SYS_IOCTL:        {"ioctl", oneOf(1, unix.FS_IOC_SETFLAGS, setAttributesIoctl), onDescriptor(permit)},

		unix.SYS_SETXATTR:      {"setxattr", always, onAttribute(follow)},
		unix.SYS_LSETXATTR:     {"lsetxattr", always, onAttribute(noFollow)},
		unix.SYS_FSETXATTR:     {"fsetxattr", always, onDescriptorAttribute},
		unix.SYS_SETXATTRAT:    {"setxattrat", always, onAttributeAt},
		unix.SYS_REMOVEXATTR:   {"removexattr", always, onAttribute(follow)},
		unix.SYS_LREMOVEXATTR:  {"lremovexattr", always, onAttribute(noFollow)},
		unix.SYS_FREMOVEXATTR:  {"fremovexattr", always, onDescriptorAttribute},
		unix.SYS_REMOVEXATTRAT: {"removexattrat", always, onAttributeAt},

		unix.SYS_CONNECT:  {"connect", always, (*Call).connect},
		unix.SYS_SENDTO:   {"sendto", notNull(4), func(c *Call) { c.send(c.args[4], c.args[5], 0) }},
		unix.SYS_SENDMSG:  {"sendmsg", always, func(c *Call) { c.sendMessage(c.args[1], 0) }},
		unix.SYS_SENDMMSG: {"sendmmsg", always, (*Call).sendMessages},

		unix.SYS_EXECVE:   {"execve", always, onPath(event.ProcessExec, cwd, 0, follow)},
		unix.SYS_EXECVEAT: {"execveat", always, onPathAt(event.ProcessExec, 4)},

		unix.SYS_IO_URING_SETUP:    {"io_uring_setup", always, hides("what a process does through io_uring is not seen")},
		unix.SYS_SECCOMP:           {"seccomp", anyBit(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER), hides("calls that go to another supervisor are not seen")},
		unix.SYS_CLONE:             {"clone", anyBit(0, unix.CLONE_UNTRACED), func(c *Call) { c.clone(c.args[0]) }},
		unix.SYS_CLONE3:            {"clone3", always, func(c *Call) { c.clone(c.words(c.args[0], 1)[0]) }},
		unix.SYS_PTRACE:            {"ptrace", oneOf(0, unix.PTRACE_ATTACH, unix.PTRACE_SEIZE), hides(otherProcess)},
		unix.SYS_PROCESS_VM_WRITEV: {"process_vm_writev", always, hides(otherProcess)},
		unix.SYS_PIDFD_GETFD:       {"pidfd_getfd", always, hides(unopenedFiles)},
		unix.SYS_FANOTIFY_INIT:     {"fanotify_init", anyBit(1, unix.O_ACCMODE), hides(unopenedFiles)},
		unix.SYS_INIT_MODULE:       {"init_module", always, hides(kernelCode)},
		unix.SYS_FINIT_MODULE:      {"finit_module", always, hides(kernelCode)},
		unix.SYS_MOUNT:             {"mount", always, hides(otherMounts)},
		unix.SYS_UMOUNT2:           {"umount2", always, hides(otherMounts)},
		unix.SYS_MOVE_MOUNT:        {"move_mount", always, hides(otherMounts)},
		unix.SYS_FSMOUNT:           {"fsmount", always, hides(otherMounts)},
		unix.SYS_PIVOT_ROOT:        {"pivot_root", always, hides(otherMounts)},
		unix.SYS_OPEN_TREE:         {"open_tree", anyBit(2, unix.OPEN_TREE_CLONE), hides(otherMounts)},
		unix.SYS_OPEN_TREE_ATTR:    {"open_tree_attr", anyBit(2, unix.OPEN_TREE_CLONE), hides(otherMounts)},
		unix.SYS_SETNS:             {"setns", always, hides("in another namespace, a recorded path or address may mean something else")},

		unix.SYS_KILL:              {"kill", oneOf(1, sigkill), kills},
		unix.SYS_TKILL:             {"tkill", oneOf(1, sigkill), kills},
		unix.SYS_TGKILL:            {"tgkill", oneOf(2, sigkill), kills},
		unix.SYS_PIDFD_SEND_SIGNAL: {"pidfd_send_signal", oneOf(1, sigkill), kills},
	}
	maps.Copy(all, olderRules)
	return all
}()

const sigkill = uint32(unix.SIGKILL)

const (
	otherProcess  = "what another process is made to do is not seen"
	unopenedFiles = "writes to files that the process did not open itself are not seen"
	kernelCode    = "what a kernel module does is not seen"
	otherMounts   = "after a change of mounts, a recorded path may mean another file"
)

func hides(what string) func(*Call) { return func(c *Call) { c.hides = what } }

func kills(c *Call) { c.Kills = true }

func (c *Call) clone(flags uint64) {
	if flags&unix.CLONE_UNTRACED != 0 {
		c.hides = "a child that refuses tracing is not seen"
	}
}
