package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/testkit"
)

// No test here asks the model, so its URL is never dialled.
const sound = `policy: policy.yaml
models:
  main: {api: openai, url: "http://127.0.0.1:1/v1", model: big-1}
`

func assemble(t *testing.T, text string) (*Agent, error) {
	dir := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", filepath.Join(dir, "cache"))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte("default: allow"), 0o600))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "agent.yaml"), []byte(text), 0o600))
	config, err := Load(filepath.Join(dir, "agent.yaml"))
	if err != nil {
		return nil, err
	}
	return config.Assemble(t.Context(), filepath.Join(dir, "data", "ledger"))
}

func TestAFaultInTheFileIsNamed(t *testing.T) {
	withModel := func(members string) string { return strings.Replace(sound, "big-1", "big-1, "+members, 1) }
	withManifest := func(members string) string {
		return sound + "tools: {t: {module: bin/t.wasm, manifest: {" + members + "}}}"
	}
	for text, want := range map[string]string{
		"":                                       `it needs "policy:"`,
		"policy: a: b":                           "line 1: mapping values",
		"policy: policy.yaml":                    `it needs "models:"`,
		sound + "  other: {}":                    `"planner:" to name one`,
		sound + "planer: main":                   `line 4: unknown key "planer"`,
		sound + "policy: other.yaml":             "already defined",
		sound + "---\nsystem: x":                 "more after it",
		sound + "voters: [a]":                    "line 4: expected keys with values",
		sound + "voters: {a: {model: other}}":    "the voter a needs",
		sound + "tools: {answer: {module: a}}":   "a name other than answer",
		sound + "tools: {t: {module: t.wasm}}":   "t.wasm",
		sound + "fallbacks: {answer: {tool: t}}": `the fallback "answer"`,
		withModel("key: sk-secret"):              `line 3: unknown key "key"`,
		withModel("key_env: sk-secret"):          "not the key itself",
		withModel("key_env: DOCKET_TEST_UNSET"):  "$DOCKET_TEST_UNSET",
		withModel("max_tokens: 4.096"):           "line 3: expected a whole number",
		withModel("reasoning_effort: hihg"):      "one of none, minimal, low",
		withModel("cache: false"):                "cache is for the Messages API",
		strings.Replace(withModel("reasoning_effort: none"), "openai", "anthropic", 1):         "one of low",
		strings.Replace(withModel("legacy_max_tokens: true"), "openai", "openai-responses", 1): "no legacy name",
		withModel("timeout: 30"):       "line 3: expected a duration",
		withModel("temperature: .nan"): "from 0 to 2",
		strings.Replace(withModel("temperature: 1"), "openai", "anthropic", 1): "neither temperature",
		strings.Replace(sound, "http://", "", 1):                               "must begin with http",
		withManifest("clock: true"):                                            `under "tools:" in the policy`,
		withManifest("folders: {all: {path: .}}"):                              "overlaps the ledger's",
		withManifest("folders: {keys: {path: data/ledger/keys}}"):              "overlaps the ledger's",
		withManifest("folders: {bin: {path: bin, writable: true}}"):            "is writable and holds",
	} {
		if _, err := assemble(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-secret") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAFallbackKeepsItsArgumentsAsWritten(t *testing.T) {
	a, err := assemble(t, sound+"fallbacks: {answer: {tool: answer, arguments: {text: 2030-01-02}, confidence: 1}}")
	testkit.Check(t, err)
	defer a.Close()
	if step, _ := a.Engine.Fallbacks["answer"](nil); string(step.Arguments.([]byte)) != `{"text":"2030-01-02"}` || step.Confidence != 1 {
		t.Errorf("the step is %s with the confidence %v", step.Arguments, step.Confidence)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sound + "tools: {t: {module: t, arguments: &a {x: *a}, manifest: {time: 1s}}}")
	f.Fuzz(func(t *testing.T, text string) {
		var c Config
		if decode([]byte(text), &c.file) == nil && c.check() == nil && c.file.Models[c.file.Planner].URL == "" {
			t.Error("a planner without a URL is accepted")
		}
	})
}
