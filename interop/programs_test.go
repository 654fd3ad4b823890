package interop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { os.Exit(withPrograms(m)) }

// built is the folder of docket and docket-verify.
var built string

func withPrograms(m *testing.M) int {
	built = must(os.MkdirTemp("", "docket-interop-"))
	defer os.RemoveAll(built)
	// From the root module, so that they have the dependencies that they are shipped with.
	build := exec.Command("go", "build", "-o", built, "./cmd/docket", "./cmd/docket-verify")
	build.Dir = ".."
	if out, err := build.CombinedOutput(); err != nil {
		fmt.Printf("%s%v\n", out, err)
		return 1
	}
	return m.Run()
}

// need skips a test whose programs are missing, except in CI.
func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs programs in a folder of its own.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T) *shell {
	t.Parallel()
	// Shorter than t.TempDir, since a socket's path has a limit.
	dir := must(os.MkdirTemp("", "docket-"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return &shell{t: t, dir: dir, env: []string{"DOCKET_DIR=ledger"}}
}

func (s *shell) path(name string) string { return filepath.Join(s.dir, name) }
func (s *shell) read(name string) string { return string(must(os.ReadFile(s.path(name)))) }

func (s *shell) write(name, content string) {
	s.t.Helper()
	check(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

// command splits a line at spaces.
func (s *shell) command(line string) *exec.Cmd {
	args := strings.Fields(line)
	if strings.HasPrefix(args[0], "docket") {
		args[0] = filepath.Join(built, args[0])
	}
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Env = s.dir, append(os.Environ(), s.env...)
	return command
}

// exits runs a line, demands an exit code and that the output has each part, and returns stdout.
func (s *shell) exits(code int, line string, parts ...string) string {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	command := s.command(line)
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	all := stdout.String() + stderr.String()
	if command.ProcessState.ExitCode() != code {
		s.t.Fatalf("%s: %v, want exit code %d\n%s", line, err, code, all)
	}
	for _, part := range parts {
		if !strings.Contains(all, part) {
			s.t.Fatalf("%s does not say %q:\n%s", line, part, all)
		}
	}
	return stdout.String()
}

func (s *shell) run(line string, parts ...string) string {
	s.t.Helper()
	return s.exits(0, line, parts...)
}

func (s *shell) lacks(name string) {
	s.t.Helper()
	if _, err := os.Stat(s.path(name)); err == nil {
		s.t.Fatalf("%s was left behind", name)
	}
}

// transcript writes a file to import, which makes a run of some messages, and returns its name.
func (s *shell) transcript(name string, messages int) string {
	list := make([]map[string]string, messages)
	for i := range list {
		list[i] = map[string]string{"role": "user", "content": fmt.Sprint(name, i)}
	}
	s.write(name+".json", string(must(json.Marshal(list))))
	return name + ".json"
}

// witnessKey returns the key that the ledger's witnesses are to know it by.
func (s *shell) witnessKey() string {
	_, key, _ := strings.Cut(s.run("docket key list"), "for-witnesses")
	return strings.TrimSpace(key)
}
