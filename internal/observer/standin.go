//go:build linux && (amd64 || arm64)

package observer

import (
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/internal/observer/tracee"
)

// relayed are the signals that are passed on. SIGTTIN and SIGTTOU go to the whole process group, and stop it.
var relayed = []unix.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
	unix.SIGTERM, unix.SIGCONT, unix.SIGTSTP, unix.SIGWINCH, unix.SIGPWR,
}

const (
	// echoWindow is how long after a signal reached the command itself that a relayed one counts as its copy.
	echoWindow = 500 * time.Millisecond
	// suspendDelay lets descendants put the terminal right, as nothing is traced while the observer is suspended.
	suspendDelay = 100 * time.Millisecond
)

// interruptWasIgnored is read before main can catch SIGINT. A shell ignores it for a command in the background.
var interruptWasIgnored = signal.Ignored(os.Interrupt)

// standIn makes the observer behave, to its own parent, as the command would. Its methods accept nil.
type standIn struct {
	signals     chan os.Signal
	suspensions chan struct{}
	suspended   atomic.Bool
	// direct holds when each signal last reached the command from elsewhere. Only the tracer uses it.
	direct map[unix.Signal]time.Time
}

func catchSignals() *standIn {
	s := &standIn{signals: make(chan os.Signal, 64), suspensions: make(chan struct{}, 1), direct: map[unix.Signal]time.Time{}}
	if interruptWasIgnored {
		signal.Ignore(os.Interrupt)
	}
	// The command inherits that a signal is ignored only if it is not caught here.
	self, _ := tracee.StatusOf(os.Getpid()) // Supported has found /proc
	for _, each := range relayed {
		if self.Ignored&(1<<(each-1)) == 0 {
			signal.Notify(s.signals, each)
		}
	}
	return s
}

func (s *standIn) release() {
	if s != nil {
		signal.Stop(s.signals)
	}
}

// relay runs until the tree has ended. Signals stay caught, so that a late one cannot keep the caller from sealing the run.
func (s *standIn) relay(p *Process) {
	var asked bool
	var due <-chan time.Time
	for {
		select {
		case <-p.done:
			return
		case received := <-s.signals:
			switch received {
			case unix.SIGTSTP:
				asked, due = true, time.After(suspendDelay)
			case unix.SIGCONT:
				asked, due = false, nil
			}
			p.Signal(received.(unix.Signal))
		case <-s.suspensions:
			due = time.After(suspendDelay)
		case <-due:
			// A command that was stopped alone may be continued alone, which needs its tracer awake. But a terminal must go back to its shell.
			if s.suspended.Load() && (asked || holdsTerminal()) || asked && p.hasExited() {
				_ = p.Flush() // Wait reports it
				asked = false
				suspendSelf()
			}
		}
	}
}

func (s *standIn) commandSuspended(suspended bool) {
	if s != nil && !s.suspended.Swap(suspended) && suspended {
		select {
		case s.suspensions <- struct{}{}:
		default:
		}
	}
}

// isEcho reports whether a signal that the command is about to get is the relayed copy of one that
// it has had. A terminal signals the whole process group, and Go does not say who sent a signal.
func (s *standIn) isEcho(tid int, arrived unix.Signal) bool {
	if s == nil {
		return false
	}
	info, err := ptraceGet[signalInfo](unix.PTRACE_GETSIGINFO, tid)
	if err != nil || info.code != sentByUser && info.code != sentByKernel {
		return false
	}
	if int(info.sender) != os.Getpid() {
		s.direct[arrived] = time.Now()
		return false
	}
	defer delete(s.direct, arrived)
	return time.Since(s.direct[arrived]) < echoWindow
}

func holdsTerminal() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	group, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// suspendSelf stops this process by SIGTSTP until it is continued. Package signal cannot bring back a default action.
func suspendSelf() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	type action [4]uint64 // the kernel's sigaction, which is the default when zero
	swap := func(next action) (former action) {
		const maskSize = 8
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP), uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&former)), maskSize, 0, 0)
		return former
	}
	defer swap(swap(action{}))
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP) // a thread can always signal itself
}
