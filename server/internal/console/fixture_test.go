package console

import (
	"context"
	"errors"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/signer"
)

var ctx = context.Background()

// site is a console with one browser, which has signed in with the token "a".
type site struct {
	t testing.TB
	*httptest.Server
	engine *engine.Engine
	ledger *ledger.Ledger
	person ssh.Signer
	// tokens has an Access or an error for each.
	tokens sync.Map
}

func newSite(t testing.TB) *site {
	key, err := signer.Generate(signer.Ed25519)
	testkit.Check(t, err)
	s := &site{t: t}
	s.person, err = ssh.NewSignerFromSigner(key)
	testkit.Check(t, err)
	policy, err := gate.Parse([]byte(`
default: allow
rules: [{name: payments, when: tool == "pay", then: escalate}]
budgets: {tool_calls: 50}
approvers:
  - name: supervisor
    key: ` + string(ssh.MarshalAuthorizedKey(s.person.PublicKey()))))
	testkit.Check(t, err)
	s.engine, err = engine.Open(t.TempDir(), engine.Config{Policy: policy, Tools: []engine.Tool{
		{Name: "pay", Run: func(context.Context, engine.Invocation) ([]byte, error) { return []byte("paid"), nil }},
		{Name: "send", Run: func(context.Context, engine.Invocation) ([]byte, error) { return nil, errors.New("the line broke") }},
	}})
	testkit.Check(t, err)
	t.Cleanup(func() { s.engine.Close() })
	s.ledger = s.engine.Ledger()
	s.tokens.Store("a", Access{Ledger: s.ledger, Tenant: "acme", Flags: []string{"--dir", "/srv/it's here"}})
	s.Server = httptest.NewTLSServer(New(s.authorize, slog.New(slog.DiscardHandler)))
	t.Cleanup(s.Close)
	s.Client().Jar, _ = cookiejar.New(nil)
	s.signIn("a", "")
	return s
}

func (s *site) authorize(token string) (Access, error) {
	switch found, _ := s.tokens.Load(token); found := found.(type) {
	case Access:
		found.Admit = func(*http.Request) (Memory, error) { return unlimited{}, nil }
		return found, nil
	case error:
		return Access{}, found
	}
	return Access{}, ErrDenied
}

type unlimited struct{}

func (unlimited) Reserve(uint64, Work) error { return nil }
func (unlimited) Keep(int)                   {}
func (unlimited) Release()                   {}

type answer struct {
	t      testing.TB
	status int
	header http.Header
	// path is where the redirects ended.
	path, body string
}

func (s *site) do(method, path string, form url.Values, header ...string) answer {
	s.t.Helper()
	request, err := http.NewRequest(method, s.URL+path, strings.NewReader(form.Encode()))
	testkit.Check(s.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := s.Client().Do(request)
	testkit.Check(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Check(s.t, err)
	return answer{s.t, response.StatusCode, response.Header, response.Request.URL.RequestURI(), string(body)}
}

func (s *site) get(path string) answer { return s.do(http.MethodGet, path, nil) }

func (s *site) signIn(token, next string) answer {
	return s.do(http.MethodPost, signInPath, url.Values{"token": {token}, "next": {next}})
}

var markup = regexp.MustCompile(`(?s)<style>.*</style>|<[^>]*>`)

func (a answer) text() string { return html.UnescapeString(markup.ReplaceAllString(a.body, "")) }

func (a answer) is(status int, parts ...string) answer {
	a.t.Helper()
	text := a.text()
	if a.status != status {
		a.t.Fatalf("%s answers %d, want %d: %.2000s", a.path, a.status, status, text)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			a.t.Errorf("%s lacks %q: %.2000s", a.path, part, text)
		}
	}
	return a
}

func (a answer) shows(parts ...string) answer {
	a.t.Helper()
	return a.is(http.StatusOK, parts...)
}

func (a answer) lacks(parts ...string) answer {
	a.t.Helper()
	for _, part := range parts {
		if strings.Contains(a.text(), part) {
			a.t.Errorf("%s has %q", a.path, part)
		}
	}
	return a
}

// all returns what the pattern's group matches in the markup.
func (a answer) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func (s *site) observed(name string, events ...event.Draft) uint64 {
	s.t.Helper()
	opened, err := s.ledger.Start(ctx, ledger.Opening{Name: name})
	testkit.Check(s.t, err)
	s.append(opened.Run, events...)
	return opened.Run
}

func (s *site) append(run uint64, events ...event.Draft) {
	s.t.Helper()
	for batch := range slices.Chunk(events, 5000) {
		_, err := s.ledger.Append(ctx, run, ledger.Batch{Events: batch})
		testkit.Check(s.t, err)
	}
}

func said(text string) event.Draft {
	return event.Draft{Body: event.Message{Role: event.RoleUser}, Payload: []byte(text)}
}

// stray is a result for no call, which is a finding.
var stray = event.Draft{Body: event.ToolResult{Status: event.StatusOK}, Payload: []byte("stray")}
