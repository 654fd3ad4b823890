//go:build linux && (amd64 || arm64)

package cmd

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections/findings"
)

// workplace is a folder with a ledger, in which commands are observed.
type workplace struct {
	*testing.T
	dir string
}

func newWorkplace(t *testing.T) workplace {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Check(t, err)
	w := workplace{t, dir}
	w.docket("init")
	return w
}

func (w workplace) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(w.Context(), program, args...)
	command.Dir, command.Env = w.dir, append(os.Environ(), "DOCKET_DIR=.docket")
	return command
}

func (w workplace) docket(args ...string) string {
	w.Helper()
	out, err := w.command("docket", args...).CombinedOutput()
	if err != nil {
		w.Fatalf("docket %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func (w workplace) eventually(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

// dialogue is a program that the test talks to.
type dialogue struct {
	workplace
	*exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

func (w workplace) talkTo(program string, args ...string) dialogue {
	command := w.command(program, args...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := command.StdinPipe()
	testkit.Check(w, err)
	output, err := command.StdoutPipe()
	testkit.Check(w, err)
	testkit.Check(w, command.Start())
	return dialogue{w, command, input, bufio.NewReader(output)}
}

// hear reads up to a line that holds the text, and returns all that it read.
func (d dialogue) hear(text string) (heard string) {
	d.Helper()
	defer time.AfterFunc(time.Minute, func() { _ = d.Process.Kill() }).Stop()
	for !strings.Contains(heard, text) {
		line, err := d.output.ReadString('\n')
		if heard += line; err != nil {
			d.Fatalf("%v before %q, after:\n%s", err, text, heard)
		}
	}
	return heard
}

func (d dialogue) say(text string) {
	_, err := io.WriteString(d.input, text)
	testkit.Check(d.T, err)
}

func (d dialogue) exitCode() int {
	_ = d.Wait() // the code says it
	return d.ProcessState.ExitCode()
}

const strayProgram = `package main

import "os"

func main() {
	if os.WriteFile("meant.txt", []byte("x"), 0o600) != nil || os.Remove("other.txt") != nil {
		os.Exit(1)
	}
}
`

func TestExecFindsTheOneActionThatWasNotMeant(t *testing.T) {
	w := newWorkplace(t)
	testkit.Check(t, os.WriteFile(w.dir+"/stray.go", []byte(strayProgram), 0o600))
	testkit.Check(t, os.WriteFile(w.dir+"/other.txt", nil, 0o600))
	build := w.command("go", "build", "stray.go")
	build.Env = append(build.Env, "CGO_ENABLED=0")
	testkit.Check(t, build.Run())
	w.docket("exec", "--name", "stray", "--intent", "file_write:meant.txt", "--", "./stray")

	if audit := w.docket("audit", "stray", "--json"); strings.Count(audit, `"rule"`) != 1 ||
		!strings.Contains(audit, `"rule":"unexpected_action"`) || !strings.Contains(audit, w.dir+"/other.txt") {
		t.Errorf("the audit says:\n%s", audit)
	}
	l, err := ledger.Open(w.dir+"/.docket", ledger.Options{ReadOnly: true})
	testkit.Check(t, err)
	defer l.Close()
	run, err := l.RunNamed("stray")
	testkit.Check(t, err)
	result, err := findings.Of(l.Events(run, ledger.Read{}), findings.Defaults())
	testkit.Check(t, err)
	if len(result.Matches) != 1 || result.Matches[0].Kind != event.FileWrite {
		t.Errorf("matches: %+v", result.Matches)
	}
}

func TestExecPassesEachSignalOnOnce(t *testing.T) {
	d := newWorkplace(t).talkTo("docket", "exec", "--name", "signals", "--", "sh", "-c",
		`for s in INT HUP QUIT USR1 WINCH; do trap "echo $s" $s; done; trap 'rm gone; exit 9' TERM; : >gone; echo ready; while :; do :; done`)
	d.hear("ready")
	for _, signal := range []unix.Signal{unix.SIGINT, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGWINCH} {
		testkit.Check(t, d.Process.Signal(signal))
		d.hear(strings.TrimPrefix(unix.SignalName(signal), "SIG"))
	}
	// This one reaches both docket and the command.
	testkit.Check(t, unix.Kill(-d.Process.Pid, unix.SIGINT))
	heard := d.hear("INT")
	testkit.Check(t, d.Process.Signal(unix.SIGUSR1))
	if heard += d.hear("USR1"); heard != "INT\nUSR1\n" {
		t.Errorf("the command got %q", heard)
	}
	testkit.Check(t, d.Process.Signal(unix.SIGTERM))
	if code := d.exitCode(); code != 9 {
		t.Errorf("exit code %d", code)
	}
	if shown := d.docket("show", "signals", "--json"); !strings.Contains(shown, "file_delete") || !strings.Contains(shown, "run_sealed") {
		t.Errorf("the run ends early:\n%s", shown)
	}
}

func TestExecKeepsIgnoredSignalsIgnored(t *testing.T) {
	out, err := newWorkplace(t).command("sh", "-c", `trap '' HUP INT; docket exec -- sh -c 'kill -HUP $$; kill -INT $$; echo alive'`).Output()
	if string(out) != "alive\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func (w workplace) interactiveShell() dialogue {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	testkit.Check(w, err)
	w.Cleanup(func() { terminal.Close() })
	testkit.Check(w, unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPTN)
	testkit.Check(w, err)
	side, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	testkit.Check(w, err)
	defer side.Close()
	shell := w.command("sh", "-i")
	shell.Stdin, shell.Stdout, shell.Stderr = side, side, side
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	testkit.Check(w, shell.Start())
	return dialogue{w, shell, terminal, bufio.NewReader(terminal)}
}

func TestExecUnderJobControl(t *testing.T) {
	d := newWorkplace(t).interactiveShell()
	// The terminal echoes what is typed, so each answer is computed.
	d.say(`docket exec --name job -- sh -c 'test -t 0 && echo is$((1+1)) >$(tty); while read x; do echo got$x >/dev/tty; done'; echo first$?` + "\n")
	d.hear("is2")
	d.say("\x1a")
	d.hear("first148")
	d.say("fg; echo second$?\nA\n")
	d.hear("gotA")
	d.say("\x03")
	d.hear("second130")
	d.say("exit\n")
	if code := d.exitCode(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if shown := d.docket("show", "job", "--json"); strings.Contains(shown, "file_write") || !strings.Contains(shown, "ended by signal 2") {
		t.Errorf("recorded:\n%s", shown)
	}
}

func (w workplace) expectSettled(run string) {
	w.Helper()
	if audit := w.docket("audit", run, "--json"); strings.Count(audit, `"rule":"observation_lost"`) != 1 || !strings.Contains(audit, "/last") {
		w.Errorf("the audit says:\n%s", audit)
	}
	if runs := w.docket("runs", "--json"); strings.Contains(runs, `"sealed":false`) {
		w.Errorf("a run is open:\n%s", runs)
	}
}

func TestAKilledObserverTakesItsTreeAlongAndTheLossIsRecorded(t *testing.T) {
	d := newWorkplace(t).talkTo("docket", "exec", "--name", "killed", "--", "sh", "-c", `sleep 600 & : >last; kill -9 $PPID; wait`)
	// The pipe ends when no process of the tree holds it.
	_, err := io.ReadAll(d.output)
	testkit.Check(t, err)
	d.exitCode()
	d.eventually("the watchdog has settled the run", func() bool {
		claims, _ := filepath.Glob(d.dir + "/.docket/observing-*")
		return len(claims) == 0
	})
	d.expectSettled("killed")
}

func TestTheNextExecRecordsTheLossIfTheWatchdogDiedToo(t *testing.T) {
	d := newWorkplace(t).talkTo("docket", "exec", "--name", "killed", "--sync", "--", "sh", "-c", `: >last; echo ready; read line`)
	d.hear("ready")
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", d.Process.Pid))
	if len(lists) == 0 {
		t.Skip("this kernel does not list children")
	}
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.HasPrefix(string(name), "docket-watchdog") {
				testkit.Check(t, exec.Command("sh", "-c", "kill -9 "+child).Run())
			}
		}
	}
	testkit.Check(t, d.Process.Kill())
	d.exitCode()
	if out := d.docket("exec", "--", "true"); !strings.Contains(out, "had lost its observer") {
		t.Errorf("got %q", out)
	}
	d.expectSettled("killed")
}
