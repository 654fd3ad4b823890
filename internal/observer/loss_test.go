//go:build linux && (amd64 || arm64)

package observer

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
)

func init() { maps.Copy(scenarios, lossScenarios) }

// fork makes a child that exits at once, and waits for it.
func fork(flags, pid uintptr) (int, unix.Errno) {
	arguments := []uintptr{0: flags, 4: uintptr(unix.SIGCHLD), 10: 0}
	if pid != 0 {
		arguments[8], arguments[9] = addressOf(&pid), 1
	}
	child, _, errno := syscall.RawSyscall(unix.SYS_CLONE3, addressOf(&arguments[0]), uintptr(8*len(arguments)), 0)
	if errno != 0 {
		return 0, errno
	}
	if child == 0 {
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT, 0, 0, 0)
	}
	for {
		if _, err := unix.Wait4(int(child), nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return int(child), 0
		}
	}
}

var lossScenarios = map[string]scenario{
	"io_uring": {act: func() {
		for range 2 {
			_, errno := try(unix.SYS_IO_URING_SETUP, 1, make([]byte, 120))
			need(errorOf(errno))
		}
	}, want: lines("lost io_uring_setup…")},
	"a process that cannot be read": {act: func() {
		if os.Getuid() == 0 {
			unix.Exit(unavailable)
		}
		must(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
		call(unix.SYS_UNLINKAT, here, "a", 0)
		open("d/b", unix.O_WRONLY)
	}, want: lines("lost unlinkat: its target is not known…; lost openat: its target is not known…")},
	"an untraced child": {act: func() {
		_, errno := fork(unix.CLONE_UNTRACED, 0)
		need(errorOf(errno))
	}, want: lines("lost clone3: a child that refuses tracing…")},
	"another supervisor": {act: func() {
		runtime.LockOSThread()
		must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
		call(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, []uintptr{1, addressOf(&allow)})
		_, errno := try(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, []uintptr{1, addressOf(&allow)})
		need(errorOf(errno))
	}, want: lines("lost seccomp…")},
	"a mount": {act: func() {
		_, err := unix.OpenTree(here, "d", unix.OPEN_TREE_CLONE)
		need(err)
	}, want: lines("lost open_tree…")},
	"a path too long to name": {act: func() {
		name := strings.Repeat("n", 250)
		for range 17 {
			must(os.Mkdir(name, 0o700))
			must(os.Chdir(name))
		}
		must(os.Mkdir("x", 0o700))
	}},
	"waiting for a reader": {act: func() {
		must(unix.Mkfifo("d/fifo", 0o600))
		open("d/fifo", unix.O_WRONLY)
	}},
	"many deletes": {act: func() {
		for range 10 * maxBatchEvents {
			attempt(unix.SYS_UNLINKAT, here, "missing", 0)
		}
		open("finished", unix.O_CREAT)
	}},
}

func TestAPathThatCannotBeNamedIsALoss(t *testing.T) {
	r := newRecorder(t)
	exit := wait(t, start(t, r.scenario("a path too long to name")))
	if got := r.lines(); len(got) != 17+exit.Lost || !strings.Contains(got[len(got)-1], `lost mkdirat: its target is not known: finding "x"`) {
		t.Errorf("%d lost, and recorded %.60q", exit.Lost, got)
	}
}

// awaitOpen returns when a thread of the process is past its tracer, and asleep in an open.
func awaitOpen(t *testing.T, pid int) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
		for _, thread := range threads {
			_, made := os.Stat("d/fifo")
			call, _ := os.ReadFile(thread + "/syscall")
			status, _ := os.ReadFile(thread + "/status")
			if made == nil && strings.HasPrefix(string(call), fmt.Sprint(unix.SYS_OPENAT, " ")) && strings.Contains(string(status), "(sleeping)") {
				return
			}
		}
	}
	t.Fatal("the command did not block")
}

func TestACallInWhichItsThreadDiesIsRecordedAsUncertain(t *testing.T) {
	r := newRecorder(t)
	p := start(t, r.scenario("waiting for a reader"))
	awaitOpen(t, p.PID())
	p.Kill()
	wait(t, p)
	r.expect(t, "write $/d/fifo", "write $/d/fifo perhaps")
}

func TestATargetThatMovesDuringItsCallIsInDoubt(t *testing.T) {
	r := newRecorder(t)
	p := start(t, r.scenario("waiting for a reader"))
	awaitOpen(t, p.PID())
	check(t, os.Rename("d", "e"))
	reader, err := os.Open("e/fifo")
	check(t, err)
	defer reader.Close()
	wait(t, p)
	r.expect(t, "write $/d/fifo", "write $/e/fifo", "lost openat: what was $/d/fifo at the start of the call was $/e/fifo at its end")
}

func TestASlowLedgerLosesNothing(t *testing.T) {
	r := newRecorder(t)
	command := r.scenario("many deletes")
	var p atomic.Pointer[Process]
	var filled bool
	command.Record = func(events []event.Draft) error {
		if len(events) > maxBatchEvents {
			t.Errorf("a batch of %d", len(events))
		}
		for process := p.Load(); process != nil && !filled && !process.hasExited(); time.Sleep(time.Millisecond) {
			process.queue.mu.Lock()
			filled = len(process.queue.waiting) == maxBatchEvents
			process.queue.mu.Unlock()
		}
		return r.record(events)
	}
	p.Store(start(t, command))
	wait(t, p.Load())
	if got := len(r.lines()); !filled || got != 10*maxBatchEvents+1 {
		t.Errorf("%d actions, and the queue filled: %v", got, filled)
	}
}

var errDisk = errors.New("the disk is gone")

func failAt(target string) func([]event.Draft) error {
	return func(events []event.Draft) error {
		if slices.ContainsFunc(events, func(draft event.Draft) bool { return bytes.Contains(draft.Payload, []byte(target+`"`)) }) {
			return errDisk
		}
		return nil
	}
}

func TestTheTreeIsKilledWhenTheLedgerFails(t *testing.T) {
	command := newRecorder(t).scenario("many deletes")
	command.Record = failAt("/missing")
	_, err := start(t, command).Wait()
	if failure, ok := errors.AsType[*RecordError](err); !ok || !errors.Is(err, errDisk) || failure.Actions == 0 {
		t.Errorf("got %#v", err)
	}
	if _, err := os.Stat("finished"); err == nil {
		t.Error("the command went on")
	}
}

func TestWithSyncNoActionFollowsOneThatIsNotRecorded(t *testing.T) {
	command := newRecorder(t).shell(": >first; : >second")
	command.Sync, command.Record = true, failAt("/first")
	_, err := start(t, command).Wait()
	if failure, ok := errors.AsType[*RecordError](err); !ok || failure.Actions != 1 {
		t.Errorf("got %#v", err)
	}
	if _, err := os.Stat("second"); err == nil {
		t.Error("the command went on")
	}
}

func TestNothingRunsUnlessItsStartIsRecorded(t *testing.T) {
	command := newRecorder(t).shell(": >ran")
	command.Record = func([]event.Draft) error { return errDisk }
	if _, err := Start(t.Context(), command); !errors.Is(err, errDisk) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat("ran"); err == nil {
		t.Error("the command ran")
	}
}
