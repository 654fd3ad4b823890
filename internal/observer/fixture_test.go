//go:build linux && (amd64 || arm64)

package observer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
)

// scenario is a program that is observed in a folder with the files a, d/b, and the links la to a and ld to d.
type scenario struct {
	act func()
	// want has a line for each action or loss, with $ for the folder. A line that ends in … is a prefix.
	want  []string
	reads bool
	code  int
}

const (
	scenarioVariable = "OBSERVER_SCENARIO"
	// unavailable is the exit code of a scenario that this kernel, file system or user cannot play.
	unavailable = 77
	nobody      = 65534
)

var scenarios = map[string]scenario{}

func TestMain(m *testing.M) {
	if name := os.Getenv(scenarioVariable); name != "" {
		scenarios[name].act()
		unix.Exit(0)
	}
	os.Exit(m.Run())
}

// try makes a system call. Strings and slices are passed by address.
func try(number uintptr, arguments ...any) (int, unix.Errno) {
	var words [6]uintptr
	for i, argument := range arguments {
		if text, is := argument.(string); is {
			argument = append([]byte(text), 0)
		}
		switch value := argument.(type) {
		case int:
			words[i] = uintptr(value)
		case []byte:
			words[i] = addressOf(&value[0])
		case []uintptr:
			words[i] = addressOf(&value[0])
		}
	}
	result, _, errno := unix.Syscall6(number, words[0], words[1], words[2], words[3], words[4], words[5])
	return int(result), errno
}

// kept holds what the kernel is given by address, on the heap and alive.
var kept sync.Map

func addressOf[T any](pointer *T) uintptr {
	kept.Store(pointer, nil)
	return uintptr(unsafe.Pointer(pointer))
}

func call(number uintptr, arguments ...any) int {
	result, errno := try(number, arguments...)
	if errno == unix.ENOSYS || errno == unix.EOPNOTSUPP || errno == unix.ENOTTY {
		unix.Exit(unavailable)
	}
	must(errorOf(errno))
	return result
}

func attempt(number uintptr, arguments ...any) {
	if _, errno := try(number, arguments...); errno == 0 {
		panic("the call succeeded")
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func need(err error) {
	if err != nil {
		unix.Exit(unavailable)
	}
}

const here = unix.AT_FDCWD

func open(path string, flags int) int { return call(unix.SYS_OPENAT, here, path, flags, 0o700) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recorder stands where the ledger would.
type recorder struct {
	dir    string
	mu     sync.Mutex
	events []event.Draft
}

func newRecorder(t *testing.T) *recorder {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	t.Chdir(dir)
	check(t, os.Mkdir("d", 0o700))
	check(t, os.WriteFile("a", nil, 0o600))
	check(t, os.WriteFile("d/b", nil, 0o600))
	check(t, os.Symlink("a", "la"))
	check(t, os.Symlink("d", "ld"))
	return &recorder{dir: dir}
}

func (r *recorder) record(events []event.Draft) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, events...)
	return nil
}

func (r *recorder) scenario(name string) Command {
	return Command{Path: program("/proc/self/exe"), Args: []string{"scenario"}, Env: append(os.Environ(), scenarioVariable+"="+name), Record: r.record}
}

func (r *recorder) shell(script string) Command {
	return Command{Path: "/bin/sh", Args: []string{"sh", "-c", script}, Record: r.record}
}

func program(name string) string {
	found, err := exec.LookPath(name)
	must(err)
	found, err = filepath.EvalSymlinks(found)
	must(err)
	return found
}

func start(t *testing.T, command Command) *Process {
	t.Helper()
	p, err := Start(t.Context(), command)
	check(t, err)
	t.Cleanup(p.Kill)
	return p
}

func wait(t *testing.T, p *Process) Exit {
	t.Helper()
	exit, err := p.Wait()
	check(t, err)
	return exit
}

func wordsOf(draft event.Draft) event.Activity {
	words, ok := event.Event{Payload: event.Payload{State: event.Present, Bytes: draft.Payload}}.Activity()
	if !ok {
		panic("the payload is no JSON object: " + string(draft.Payload))
	}
	return words
}

// lines describes the actions and losses.
func (r *recorder) lines() (lines []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, draft := range r.events {
		switch body := draft.Body.(type) {
		case event.SystemAction:
			words := wordsOf(draft)
			_, kind, _ := strings.Cut(string(body.Kind), "_")
			line := kind + " " + words.Target
			if words.To != "" {
				line += " > " + words.To
			}
			if body.Failed {
				line += " failed"
			} else if words.Error != "" {
				line += " perhaps"
			}
			lines = append(lines, strings.ReplaceAll(line, r.dir, "$"))
		case event.ObservationLost:
			lines = append(lines, "lost "+strings.ReplaceAll(wordsOf(draft).Error, r.dir, "$"))
		}
	}
	return lines
}

func (r *recorder) expect(t *testing.T, want ...string) {
	t.Helper()
	got := r.lines()
	if !slices.EqualFunc(got, want, func(line, pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "…")
		return line == pattern || open && strings.HasPrefix(line, prefix)
	}) {
		t.Errorf("recorded:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestScenarios(t *testing.T) {
	for name, s := range scenarios {
		if s.want == nil {
			continue // another test's
		}
		t.Run(name, func(t *testing.T) {
			r := newRecorder(t)
			command := r.scenario(name)
			command.Reads = s.reads
			exit := wait(t, start(t, command))
			if exit.Code == unavailable {
				t.Skip("not possible here")
			}
			if exit.Code != s.code {
				t.Errorf("exit code %d, want %d", exit.Code, s.code)
			}
			// What the runtime reads as it starts is not the scenario's.
			r.events = slices.DeleteFunc(r.events, func(draft event.Draft) bool {
				action, is := draft.Body.(event.SystemAction)
				return is && s.reads && action.Kind == event.FileRead && !strings.HasPrefix(wordsOf(draft).Target, r.dir)
			})
			r.expect(t, s.want...)
		})
	}
}

func TestAllOfThisWithoutPrivilege(t *testing.T) {
	if os.Getuid() != 0 || testing.Short() {
		t.Skip("it repeats the other tests, for root alone")
	}
	dir, err := os.MkdirTemp("", "observer")
	check(t, err)
	defer os.RemoveAll(dir)
	self, err := os.ReadFile("/proc/self/exe")
	check(t, err)
	check(t, os.WriteFile(dir+"/test", self, 0o755))
	check(t, os.Chown(dir, nobody, nobody))
	tests := exec.Command(dir+"/test", fmt.Sprint("-test.v=", testing.Verbose()))
	tests.Dir, tests.Env = dir, []string{"PATH=/usr/bin:/bin", "TMPDIR=" + dir}
	tests.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := tests.CombinedOutput()
	t.Logf("%s", out)
	check(t, err)
}
