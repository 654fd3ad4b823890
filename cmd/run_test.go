package cmd

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestRunScripts gives each script the example's tool as refund.wasm, and a model server of its own for URL in its agent.yaml.
func TestRunScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/run", RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"hold": hold, "exits": exits, "replace": replace},
		Setup: func(env *testscript.Env) error {
			server := httptest.NewServer(&scriptedModels{dir: env.WorkDir, asked: map[string]int{}})
			env.Defer(server.Close)
			env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, "cache"))
			build := exec.Command("go", "build", "-o", filepath.Join(env.WorkDir, "refund.wasm"), "../examples/refunds/tool")
			build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
			if out, err := build.CombinedOutput(); err != nil {
				return fmt.Errorf("%s%w", out, err)
			}
			path := filepath.Join(env.WorkDir, "agent.yaml")
			config, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			return os.WriteFile(path, []byte(strings.ReplaceAll(string(config), "URL", server.URL)), 0o600)
		},
	})
}

// scriptedModels answers the nth request for a model with line n of MODEL.replies, which is a status and a
// message in that API's form, or a whole response of the Responses API. It keeps the request in MODEL.asked.
// KEY in a reply is the request's key.
type scriptedModels struct {
	dir   string
	mu    sync.Mutex
	asked map[string]int
}

func (s *scriptedModels) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var body json.RawMessage
	var request struct{ Model string }
	if json.NewDecoder(r.Body).Decode(&body) != nil || json.Unmarshal(body, &request) != nil {
		http.Error(w, "not JSON", http.StatusBadRequest)
		return
	}
	script, _ := os.ReadFile(filepath.Join(s.dir, request.Model+".replies"))
	replies := strings.Split(strings.ReplaceAll(string(script), "KEY", r.Header.Get("Authorization")), "\n")
	var status int
	reply := replies[min(s.asked[request.Model], len(replies)-1)]
	if _, err := fmt.Sscan(reply, &status); err != nil || os.WriteFile(filepath.Join(s.dir, request.Model+".asked"), body, 0o600) != nil {
		http.Error(w, "the script is over", http.StatusBadRequest)
		return
	}
	s.asked[request.Model]++
	form := `{"choices":[{"finish_reason":"stop","message":%s}],"usage":{"prompt_tokens":10,"completion_tokens":5}}`
	switch {
	case status != http.StatusOK:
		form = `{"error":%s}`
	case r.URL.Path == "/v1/responses":
		form = "%s"
	case r.URL.Path == "/v1/messages":
		form = `{"type":"message","stop_reason":"end_turn","content":[%s],"usage":{"input_tokens":10,"output_tokens":5}}`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, form, reply[len("200 "):])
}
