//go:build linux && (amd64 || arm64)

package observer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
)

func init() {
	// So that a scenario's other goroutines are on other threads than the first.
	if os.Getenv(scenarioVariable) != "" {
		runtime.LockOSThread()
	}
	maps.Copy(scenarios, processScenarios)
}

var processScenarios = map[string]scenario{
	"an exec by another thread": {act: func() {
		go func() { must(syscall.Exec("/bin/sh", []string{"sh", "-c", ": >after; exit 5"}, nil)) }()
		select {}
	}, code: 5, want: []string{"exec " + program("/bin/sh"), "write $/after"}},
	"an exec from memory": {act: func() {
		content, err := os.ReadFile("/bin/sh")
		must(err)
		fd := call(unix.SYS_MEMFD_CREATE, "x", 0)
		call(unix.SYS_WRITE, fd, content, len(content))
		call(unix.SYS_EXECVEAT, fd, "", []uintptr{addressOf(&[]byte("sh\x00")[0]), addressOf(&[]byte("a\x00")[0]), 0}, 0, unix.AT_EMPTY_PATH)
	}, want: lines("exec memfd:x")},
	"a script, and a file that is no program": {act: func() {
		attempt(unix.SYS_EXECVE, "la", 0, 0)
		must(os.WriteFile("script", []byte("#!/bin/sh\n"), 0o700))
		must(syscall.Exec("script", []string{"script"}, nil))
	}, want: lines("exec $/a failed; write $/script; exec $/script")},
	"threads": {act: func() {
		var threads sync.WaitGroup
		for i := range 8 {
			threads.Go(func() {
				runtime.LockOSThread()
				for j := range 50 {
					must(os.Mkdir(fmt.Sprint("d/", i, "-", j), 0o700))
				}
			})
		}
		threads.Wait()
	}},
	"a reused pid": {act: func() {
		first, errno := fork(0, 0)
		need(errorOf(errno))
		_, errno = fork(0, uintptr(first))
		need(errorOf(errno))
	}},
}

func bodies[T event.Body](r *recorder) (found []T) {
	for _, draft := range r.events {
		if body, is := draft.Body.(T); is {
			found = append(found, body)
		}
	}
	return found
}

func TestTheStartIsImpliedAndIntentsComeFirst(t *testing.T) {
	for _, kind := range []event.ActionKind{event.FileWrite, event.ProcessExec} {
		r := newRecorder(t)
		command := r.shell("exit 3")
		command.Intents = []Intent{{Kind: kind, Target: "/x/*"}}
		p := start(t, command)
		if exit := wait(t, p); exit != (Exit{Code: 3}) {
			t.Errorf("got %+v", exit)
		}
		pid := uint64(p.PID())
		want := []event.Body{event.Process{PID: pid, PPID: uint64(os.Getpid())}, event.Intent{Kind: kind, PID: pid, Lasting: true}}
		if kind == event.ProcessExec {
			want = append(want, event.Intent{Kind: kind, PID: pid, Literal: true}, event.SystemAction{Kind: kind, PID: pid})
		}
		if got := bodies[event.Body](r); !slices.Equal(got, want) {
			t.Fatalf("got %+v", got)
		}
		if words := wordsOf(r.events[0]); words.Target != program("/bin/sh") || words.Command != "sh -c 'exit 3'" {
			t.Errorf("the command is %+v", words)
		}
		if !slices.IsSortedFunc(r.events, func(a, b event.Draft) int { return a.SourceTime.Compare(b.SourceTime) }) || r.events[0].SourceTime.IsZero() {
			t.Error("the times are out of order")
		}
	}
}

func TestThreadsActForTheirProcess(t *testing.T) {
	r := newRecorder(t)
	p := start(t, r.scenario("threads"))
	wait(t, p)
	if got := r.lines(); len(got) != 400 || len(slices.Compact(slices.Sorted(slices.Values(got)))) != 400 {
		t.Errorf("%d lines", len(got))
	}
	if len(bodies[event.Process](r)) != 1 || slices.ContainsFunc(bodies[event.SystemAction](r), func(a event.SystemAction) bool { return a.PID != uint64(p.PID()) }) {
		t.Error("a thread was taken for a process")
	}
}

func TestEachActorDescendsFromTheCommand(t *testing.T) {
	r := newRecorder(t)
	p := start(t, r.shell(`for i in 1 2 3 4 5 6 7 8; do for j in 1 2 3 4 5; do ( (: >$i$j) & ) & done; done`))
	wait(t, p)
	depth := map[uint64]int{uint64(os.Getpid()): 1}
	for _, draft := range r.events {
		switch body := draft.Body.(type) {
		case event.Process:
			if depth[body.PPID] == 0 || depth[body.PID] != 0 {
				t.Fatalf("%+v has no recorded parent, or is recorded twice", body)
			}
			depth[body.PID] = depth[body.PPID] + 1
		case event.SystemAction:
			if body.Kind == event.FileWrite && depth[body.PID] < 4 {
				t.Errorf("%+v is not by a grandchild", body)
			}
		}
	}
	if got := r.lines(); len(got) != 40 {
		t.Errorf("got %q", got)
	}
}

func TestAReusedPidIsMarked(t *testing.T) {
	r := newRecorder(t)
	if wait(t, start(t, r.scenario("a reused pid"))).Code == unavailable {
		t.Skip("choosing a pid takes privilege")
	}
	if got := bodies[event.Process](r); len(got) != 3 || got[1].PID != got[2].PID || got[1].Reused || !got[2].Reused {
		t.Errorf("got %+v", got)
	}
}

// converse starts a command on pipes. It returns the writer of its stdin and the reader of its stdout.
func converse(t *testing.T, command Command) (*Process, io.WriteCloser, *bufio.Reader) {
	var input, output *os.File
	var err error
	command.Stdin, input, err = os.Pipe()
	check(t, err)
	output, command.Stdout, err = os.Pipe()
	check(t, err)
	t.Cleanup(func() { input.Close(); output.Close() })
	defer command.Stdin.Close()
	defer command.Stdout.Close()
	return start(t, command), input, bufio.NewReader(output)
}

func TestAServerOnPipesIsFlushedCallByCall(t *testing.T) {
	r := newRecorder(t)
	p, input, output := converse(t, r.shell(`while read name; do : >$name; echo done; done`))
	var want []string
	for i := range 20 {
		fmt.Fprintln(input, i)
		_, err := output.ReadString('\n')
		check(t, errors.Join(err, p.Flush()))
		want = append(want, fmt.Sprint("write $/", i))
		r.expect(t, want...)
		// The tracer must not reap a child that is not its own.
		check(t, exec.Command("/bin/sh", "-c", ":").Run())
	}
	input.Close()
	if _, err := output.ReadByte(); !errors.Is(err, io.EOF) || wait(t, p).Code != 0 {
		t.Errorf("the server did not end: %v", err)
	}
}

func TestTwoTreesAreKeptApart(t *testing.T) {
	one := newRecorder(t)
	two := &recorder{dir: one.dir}
	first, input, _ := converse(t, one.shell(`read line; (: >one)`))
	wait(t, start(t, two.shell(`(: >two)`)))
	input.Close()
	wait(t, first)
	one.expect(t, "write $/one")
	two.expect(t, "write $/two")
}

func TestDescendantsThatOutliveTheCommand(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*Process, io.Closer)
		want []string
		exit Exit
	}{
		"are observed":    {func(_ *Process, input io.Closer) { input.Close() }, lines("write $/late"), Exit{Code: 4}},
		"get its signals": {func(p *Process, _ io.Closer) { p.Signal(unix.SIGTERM) }, nil, Exit{Code: 4}},
		"can be killed":   {func(p *Process, _ io.Closer) { p.Kill() }, nil, Exit{Code: 4, Killed: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecorder(t)
			p, input, _ := converse(t, r.shell(`exec 3<&0; { read line <&3; : >late; } & exit 4`))
			<-p.Exited()
			c.end(p, input)
			if exit := wait(t, p); exit != c.exit {
				t.Errorf("got %+v", exit)
			}
			r.expect(t, c.want...)
		})
	}
}

func TestASignalIsTheExitCode(t *testing.T) {
	p, _, _ := converse(t, newRecorder(t).shell("read line"))
	p.Signal(unix.SIGTERM)
	if exit := wait(t, p); exit != (Exit{Code: 143, Signal: unix.SIGTERM}) {
		t.Errorf("got %+v", exit)
	}
}

func TestAProgramThatCannotBeExecuted(t *testing.T) {
	r := newRecorder(t)
	for path, cause := range map[string]error{"missing": unix.ENOENT, "a": unix.EACCES, "a\x00": ErrNotExecuted} {
		_, err := Start(t.Context(), Command{Path: path, Args: []string{path}, Record: r.record})
		if !errors.Is(err, ErrNotExecuted) || !errors.Is(err, cause) {
			t.Errorf("%q: %v", path, err)
		}
	}
}

func TestAnInterruptedStartRunsNothing(t *testing.T) {
	r := newRecorder(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Start(ctx, r.shell(": >ran")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	r.expect(t)
}

func TestALongCommandLineIsMarkedAsCut(t *testing.T) {
	r := newRecorder(t)
	command := r.shell(`exec sh -c : "$0" "$1"`)
	command.Args = append(command.Args, strings.Repeat("x", maxCommandLine/2), strings.Repeat("y", maxCommandLine/2))
	wait(t, start(t, command))
	if line := wordsOf(r.events[len(r.events)-1]).Command; !strings.HasSuffix(line, "y # cut short") {
		t.Errorf("it ends in %q", line[len(line)-20:])
	}
}
