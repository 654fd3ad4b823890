package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/signer"
)

const testPolicy = `rules:
  - {name: reads, when: risk == "read", then: allow}
  - {name: pay, when: tool == "pay", then: escalate}
  - {name: mail, when: tool == "mail", then: allow, review: panel}
reviews:
  panel: {voters: [first]}
tools:
  look: {risk: read}
  pay: {risk: write, capabilities: [write:payments]}
approvers:
  - name: supervisor
    key: `

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type logBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(line)
}

// fixture is a server with the tenants a and b.
type fixture struct {
	*Server
	t      *testing.T
	given  Config
	person ssh.Signer
	admin  string
	log    logBuffer
}

func newFixture(t *testing.T, config Config) *fixture {
	f := &fixture{t: t, person: must(ssh.NewSignerFromSigner(must(signer.Generate(signer.Ed25519))))}
	policy := must(gate.Parse(append([]byte(testPolicy), ssh.MarshalAuthorizedKey(f.person.PublicKey())...)))
	config.Address, config.Tokens, config.Tenants = "127.0.0.1:0", TokensIn(t.TempDir()), map[string]*engine.Engine{}
	config.Logger = slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	voters := map[string]engine.Voter{"first": struct{ engine.Voter }{}} // clients ask their own
	for _, name := range []string{"a", "b"} {
		config.Tenants[name] = must(engine.Open(t.TempDir(), engine.Config{Policy: policy, Voters: voters}))
		t.Cleanup(func() { config.Tenants[name].Close() })
	}
	f.given, f.Server = config, must(Start(config))
	t.Cleanup(func() { f.Close() })
	f.admin = f.token(Admin, "a")
	return f
}

func (f *fixture) token(role Role, tenant string) string {
	secret, _, err := f.given.Tokens.Create(role, tenant, "")
	return must(secret, err)
}

func (f *fixture) client(token string) *client.Client {
	return must(client.New(client.Config{URL: f.URL(), Token: token}))
}

// signIn returns the cookie of the admin's session in the console.
func (f *fixture) signIn() string {
	stays := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response := must(stays.PostForm(f.URL()+"/console/sign-in", url.Values{"token": {f.admin}})) //nolint:bodyclose // it is closed below
	defer response.Body.Close()
	return response.Cookies()[0].Name + "=" + response.Cookies()[0].Value
}

// ask makes a request such as "GET /v1/runs", and checks the answer against openapi.yaml.
func (f *fixture) ask(token, line, body string, headers ...string) (status int, answer string) {
	f.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(f.t.Context(), method, f.URL()+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", jsonType)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response := must(http.DefaultClient.Do(request)) //nolint:bodyclose // it is closed below
	defer response.Body.Close()
	text := must(io.ReadAll(response.Body))
	if response.Header.Get("Content-Type") == jsonType && !strings.HasSuffix(path, tracesPath) {
		f.conforms(schemaFor(line, response.StatusCode), text)
	}
	return response.StatusCode, string(text)
}

// want fails unless the admin's request gets that status, and an answer that holds the part.
func (f *fixture) want(line, body string, status int, part string) string {
	f.t.Helper()
	got, answer := f.ask(f.admin, line, body)
	if got != status || !strings.Contains(answer, part) {
		f.t.Errorf("%s %.200s: got %d %.600s, want %d with %s", line, body, got, answer, status, part)
	}
	return answer
}

func (f *fixture) conforms(pointer string, text []byte) {
	f.t.Helper()
	if err := must(schemas().Compile("api#" + pointer)).Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(text)))); err != nil {
		f.t.Errorf("%.300s: %v", text, err)
	}
}

type object = map[string]any

var spec = sync.OnceValue(func() any {
	var document any
	err := yaml.Unmarshal(openAPI, &document)
	return must(document, err)
})

var schemas = sync.OnceValue(func() *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	return must(compiler, compiler.AddResource("api", must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(spec())))))))
})

func at(value any, steps ...string) any {
	for _, step := range steps {
		parent, _ := value.(object)
		value = parent[step]
	}
	return value
}

func schemaFor(line string, status int) string {
	if status != http.StatusOK {
		return "/components/schemas/Error"
	}
	mux := http.NewServeMux()
	for _, r := range routes {
		mux.Handle(r.method+" "+r.path, http.NotFoundHandler())
	}
	method, path, _ := strings.Cut(strings.Replace(line, "/tenants/a", "", 1), " ")
	_, pattern := mux.Handler(httptest.NewRequest(method, path, nil))
	_, path, _ = strings.Cut(pattern, " ")
	method = strings.ToLower(method)
	pointer := fmt.Sprintf("/paths/%s/%s/responses/200", strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(path), method)
	if shared, ok := at(spec(), "paths", path, method, "responses", "200", "$ref").(string); ok {
		pointer = shared[1:]
	}
	return pointer + "/content/application~1json/schema"
}

func (f *fixture) await(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatal("waited in vain for", what)
		}
	}
}
