package interop

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestThePythonClientAgainstTheServer(t *testing.T) {
	unittest(t, "python3", "tests", "-W", "error")
}

// frameworks-python is a Python with the SDKs of OpenAI and Anthropic, LangChain and LangGraph.
func TestThePythonClientUnderFrameworks(t *testing.T) {
	unittest(t, "frameworks-python", "tests/frameworks")
}

func unittest(t *testing.T, python, folder string, flags ...string) {
	t.Helper()
	need(t, python)
	t.Parallel()
	tests := exec.Command(python, append(flags, "-B", "-m", "unittest", "discover", "-s", folder)...)
	tests.Dir = "../client/python"
	path := built + string(os.PathListSeparator) + os.Getenv("PATH")
	tests.Env = append(os.Environ(), "PATH="+path, "PYTHONPATH=tests", "LANGSMITH_TRACING=false")
	if out, err := tests.CombinedOutput(); err != nil || !strings.HasSuffix(string(out), "\nOK\n") {
		t.Errorf("%v\n%s", err, out)
	}
}
