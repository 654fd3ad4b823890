//go:build linux && (amd64 || arm64)

package observer

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/internal/observer/calls"
)

// Go runs no code between fork and exec, so the filter is installed by a launcher:
// this program again, under this name, which then becomes the command.
const launcherName = "docket-observer-launcher"

// launcherFailed is the launcher's exit code. The observer reports the cause.
const launcherFailed = 126

// plan is what the launcher is to execute. It comes over a socket, so that the command's environment does not steer the launcher.
type plan struct {
	Path      string
	Args, Env []string
	Reads     bool
}

func init() {
	if len(os.Args) == 2 && os.Args[0] == launcherName {
		if fd, err := strconv.Atoi(os.Args[1]); err == nil {
			becomeCommand(fd)
		}
		os.Exit(launcherFailed)
	}
}

// becomeCommand runs on the main thread, as all init functions do. That is the thread that is filtered and traced.
func becomeCommand(fd int) {
	unix.CloseOnExec(fd)
	control := os.NewFile(uintptr(fd), "control")
	defer control.Close()
	var p plan
	if gob.NewDecoder(control).Decode(&p) != nil {
		return
	}
	var problem string
	if err := installFilter(calls.Filter(p.Reads)); err != nil {
		problem = err.Error()
	}
	if gob.NewEncoder(control).Encode(problem) != nil || problem != "" {
		return
	}
	// The end of the stream, in place of a byte, means that the observer is gone.
	if _, err := control.Read(make([]byte, 1)); err == nil {
		_ = syscall.Exec(p.Path, p.Args, p.Env) // the tracer sees the failure
	}
}

func installFilter(filter []unix.SockFilter) error {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	install := func() error {
		_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
		return errorOf(errno)
	}
	err := install()
	if errors.Is(err, unix.EACCES) {
		// Without privilege, a filter is allowed only to a process that can gain none.
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
			err = install()
		}
	}
	return err
}

// launcher is the observer's end of a child that waits to become the command.
type launcher struct {
	pid     int
	control *os.File
}

// startLauncher returns a launcher that is filtered, and traced by the calling thread.
func startLauncher(command Command) (*launcher, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	l := &launcher{control: os.NewFile(uintptr(ends[0]), "control")}
	files := append(childDescriptors(command), uintptr(ends[1]))
	l.pid, err = syscall.ForkExec("/proc/self/exe", []string{launcherName, strconv.Itoa(len(files) - 1)}, &syscall.ProcAttr{Files: files})
	runtime.KeepAlive(command)
	unix.Close(ends[1])
	if err != nil {
		l.control.Close()
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	if err := l.prepare(command); err != nil {
		l.control.Close()
		for {
			if _, waitErr := unix.Wait4(l.pid, nil, 0, nil); !errors.Is(waitErr, unix.EINTR) {
				return nil, err
			}
		}
	}
	return l, nil
}

func (l *launcher) prepare(command Command) error {
	p := plan{Path: command.Path, Args: command.Args, Env: command.Env, Reads: command.Reads}
	if p.Env == nil {
		p.Env = os.Environ()
	}
	var problem string
	err := gob.NewEncoder(l.control).Encode(p)
	if err == nil {
		err = gob.NewDecoder(l.control).Decode(&problem)
	}
	if err != nil {
		return fmt.Errorf("the command's launcher ended early: %w", err)
	}
	if problem != "" {
		return fmt.Errorf("%w: the kernel refused a seccomp filter: %s", ErrUnsupported, problem)
	}
	if err := seize(l.pid); err != nil {
		return fmt.Errorf("%w: the kernel refused ptrace, as it does under another tracer or a policy against it: %w", ErrUnsupported, err)
	}
	return nil
}

// release lets the launcher execute the command, or makes it exit.
func (l *launcher) release(proceed bool) {
	if proceed {
		_, _ = l.control.Write([]byte{1}) // if it is dead, the tracer learns that
	}
	l.control.Close()
}

// childDescriptors gives the command its stdio, and under their own numbers the descriptors that any child would inherit.
func childDescriptors(command Command) []uintptr {
	const closed = ^uintptr(0)
	files := []uintptr{cmp.Or(command.Stdin, os.Stdin).Fd(), cmp.Or(command.Stdout, os.Stdout).Fd(), cmp.Or(command.Stderr, os.Stderr).Fd()}
	for _, fd := range inheritable() {
		for len(files) <= fd {
			files = append(files, closed)
		}
		if fd > unix.Stderr {
			files[fd] = uintptr(fd)
		}
	}
	return files
}
