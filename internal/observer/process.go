//go:build linux && (amd64 || arm64)

package observer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Supported says why nothing can be observed here, or returns nil. A policy against ptrace or seccomp shows only at [Start].
func Supported() error {
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system) // fails only for a bad pointer
	release := unix.ByteSliceToString(system.Release[:])
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && (major < 5 || major == 5 && minor < 3) {
		return fmt.Errorf("%w: it needs Linux 5.3, and this is %s", ErrUnsupported, release)
	}
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return fmt.Errorf("%w: /proc is not mounted for this pid namespace", ErrUnsupported)
	}
	return nil
}

// Process is a running command and its descendants. It is safe for concurrent use.
type Process struct {
	pid          int
	queue        *queue
	standIn      *standIn
	exited, done chan struct{}
	// The tracer sets these before it closes done.
	exit Exit
	err  error

	mu sync.Mutex
	// living holds the pids that the tracer has not reaped, and that no other process can therefore have.
	living  map[int]bool
	killing bool
	killed  int
}

// Start returns once the program is executing. The command's process and intents are durable before it starts.
// The context can prevent the start, and has no effect after it.
func Start(ctx context.Context, command Command) (*Process, error) {
	if err := cmp.Or(Supported(), command.check()); err != nil {
		return nil, err
	}
	p := &Process{queue: newQueue(), exited: make(chan struct{}), done: make(chan struct{}), living: map[int]bool{}}
	if command.StandIn {
		p.standIn = catchSignals()
	}
	go func() {
		if p.queue.drain(command.Record) != nil {
			p.Kill()
		}
	}()
	t := newTracer(p, command)
	go func() {
		// The kernel knows a tracer by its thread. This one is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		err := t.run(ctx)
		p.err = cmp.Or(p.queue.close(), err)
		close(p.done)
	}()
	select {
	case <-t.executing:
	case <-p.done:
		if !t.executed {
			p.standIn.release()
			return nil, p.err
		}
	}
	if p.standIn != nil {
		go p.standIn.relay(p)
	}
	return p, nil
}

func (c Command) check() error {
	if c.Record == nil || c.Path == "" || len(c.Args) == 0 {
		return errors.New("an observed command needs a Path, Args and Record")
	}
	if slices.ContainsFunc(slices.Concat(c.Args, c.Env, []string{c.Path}), func(text string) bool { return strings.Contains(text, "\x00") }) {
		return fmt.Errorf("%w %s: an argument or a variable holds a zero byte", ErrNotExecuted, c.Path)
	}
	return nil
}

// PID is the command's process id, for intents that the caller records.
func (p *Process) PID() int { return p.pid }

// Exited is closed when the command's own process has ended. Its descendants may go on.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Flush returns once each action whose system call has returned is durable.
func (p *Process) Flush() error { return p.queue.flush() }

// Signal signals the command or, once that has ended, each process that it left.
func (p *Process) Signal(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hasExited() {
		p.signalAll(signal)
	} else {
		_ = unix.Kill(p.pid, signal) // it may have just ended
	}
}

func (p *Process) signalAll(signal syscall.Signal) {
	for pid := range p.living {
		_ = unix.Kill(pid, signal) // it may have just ended
	}
}

// Kill ends the whole tree.
func (p *Process) Kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.killing {
		p.killing, p.killed = true, len(p.living)
		p.signalAll(unix.SIGKILL)
	}
}

// Wait returns once the command and all its descendants have ended, and their actions are durable.
// After an error, actions may be missing: the caller records that, if it can.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	p.mu.Lock()
	defer p.mu.Unlock()
	exit := p.exit
	exit.Killed = p.killed
	return exit, p.err
}

func (p *Process) born(pid int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.living[pid] = true; p.killing {
		_ = unix.Kill(pid, unix.SIGKILL) // it may have just ended
	}
}

func (p *Process) reaped(pid int, status unix.WaitStatus) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.living, pid)
	if pid != p.pid || p.hasExited() {
		return
	}
	if p.exit.Code = status.ExitStatus(); status.Signaled() {
		p.exit.Code, p.exit.Signal = 128+int(status.Signal()), status.Signal()
	}
	close(p.exited)
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
