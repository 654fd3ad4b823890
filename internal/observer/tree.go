//go:build linux && (amd64 || arm64)

package observer

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer/tracee"
)

// tree is the threads that are being traced.
type tree struct {
	root    *member
	threads map[int]*thread
	// used holds each pid that the run has had.
	used map[int]bool
}

// member is a process of the tree.
type member struct {
	pid, threads int
	// hidden holds the blind spots that have been recorded for its present program.
	hidden map[string]bool
}

type thread struct {
	tracee.Thread
	process *member
	call    *pendingCall
}

func newTree() tree { return tree{threads: map[int]*thread{}, used: map[int]bool{}} }

func (t *tree) addThread(tid int, process *member) *thread {
	process.threads++
	t.threads[tid] = &thread{Thread: tracee.Thread{TID: tid, PID: process.pid}, process: process}
	return t.threads[tid]
}

func (t *tree) removeThread(th *thread) {
	th.process.threads--
	delete(t.threads, th.TID)
}

func (t *tracer) addProcess(pid int) *member {
	t.process.born(pid)
	t.used[pid] = true
	return &member{pid: pid, hidden: map[string]bool{}}
}

// thread finds a thread, or takes a new one in. A new thread's first stop and
// its creator's report of it come in either order, and the report may never come.
func (t *tracer) thread(tid int, creator *member) (*thread, error) {
	if th, known := t.threads[tid]; known {
		return th, nil
	}
	status, err := tracee.StatusOf(tid)
	if err != nil {
		return nil, err
	}
	if creator != nil && status.Tracer != unix.Gettid() {
		return nil, unix.ESRCH
	}
	if first, known := t.threads[status.PID]; known {
		return t.addThread(tid, first.process), nil
	}
	if creator != nil {
		status.Parent = creator.pid
	}
	body := event.Process{PID: uint64(status.PID), PPID: uint64(status.Parent), Reused: t.used[status.PID]}
	th := t.addThread(tid, t.addProcess(status.PID))
	t.add(time.Now(), event.Draft{Body: body})
	return th, nil
}

func (t *tracer) forked(creator *thread) error {
	child, err := ptraceGet[uint64](unix.PTRACE_GETEVENTMSG, creator.TID)
	if err == nil {
		// The child may have come and gone already. If not, its own stop reports any trouble.
		_, _ = t.thread(int(child), creator.process)
	}
	return err
}
