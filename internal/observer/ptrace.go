//go:build linux && (amd64 || arm64)

package observer

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/internal/observer/calls"
)

// With EXITKILL, nothing of the tree outlives its observer.
const traceOptions = unix.PTRACE_O_EXITKILL | unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_TRACESYSGOOD |
	unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXEC

// callExitStop is the signal that TRACESYSGOOD reports when a call returns.
const callExitStop = unix.SIGTRAP | 0x80

func errorOf(errno unix.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

func ptrace(request, tid int, data uintptr) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0)
	return errorOf(errno)
}

func ptraceGet[T any](request, tid int) (value T, _ error) {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), unsafe.Sizeof(value), uintptr(unsafe.Pointer(&value)), 0, 0)
	return value, errorOf(errno)
}

func seize(pid int) error { return ptrace(unix.PTRACE_SEIZE, pid, traceOptions) }

// nextStop waits for one of the calling thread's tracees. WCLONE leaves ordinary
// children to those who started them, and does not apply to tracees.
func nextStop() (tid int, status unix.WaitStatus, err error) {
	tid, err = unix.Wait4(-1, &status, unix.WCLONE|unix.WNOTHREAD, nil)
	return tid, status, err
}

// callInfo is the kernel's ptrace_syscall_info. At a call's exit, the result is in the place of the number.
type callInfo struct {
	_      uint32
	abi    uint32
	_      [2]uint64
	number uint64
	args   [6]uint64
}

func enteredCall(tid int) (calls.Request, error) {
	info, err := ptraceGet[callInfo](unix.PTRACE_GET_SYSCALL_INFO, tid)
	return calls.Request{ABI: info.abi, Number: info.number, Args: info.args}, err
}

func callResult(tid int) (int64, error) {
	info, err := ptraceGet[callInfo](unix.PTRACE_GET_SYSCALL_INFO, tid)
	return int64(info.number), err
}

// signalInfo is the kernel's siginfo, for a signal that was sent.
type signalInfo struct {
	_      [2]int32
	code   int32
	_      int32
	sender int32
	_      [108]byte
}

// The codes of a signal from kill, and of one from a terminal.
const sentByUser, sentByKernel = 0, 0x80
