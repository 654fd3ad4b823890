package server

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/testkit"
)

func TestTheOpenAPIFileHasExactlyTheRoutes(t *testing.T) {
	operations := 0
	paths, _ := at(spec(), "paths").(object)
	for _, item := range paths {
		for _, method := range []string{"get", "post", "put", "patch", "delete"} {
			if at(item, method) != nil {
				operations++
			}
		}
	}
	if operations != len(routes)+1 || paths[healthPath] == nil {
		t.Errorf("it has %d operations for %d routes and the health check", operations, len(routes))
	}
	for _, r := range routes {
		operation := at(paths, strings.Replace(r.path, "...", "", 1), strings.ToLower(r.method))
		var names []string
		parameters, _ := at(operation, "parameters").([]any)
		for _, p := range parameters {
			if shared, ok := at(p, "$ref").(string); ok {
				p = at(spec(), strings.Split(shared, "/")[1:]...)
			}
			if at(p, "in") == "query" {
				names = append(names, fmt.Sprint(at(p, "name")))
			}
		}
		if roles := at(operation, "x-roles"); fmt.Sprint(roles) != fmt.Sprint(r.roles) || strings.Join(names, " ") != r.parameters {
			t.Errorf("%s %s has the roles %v and the parameters %v there", r.method, r.path, roles, names)
		}
	}
}

func TestEveryRouteRefusesAMissingTokenAWrongRoleAndAnotherTenant(t *testing.T) {
	f := newFixture(t, Config{})
	f.want("POST /v1/runs", `{"mode":"governed","name":"private-name","other_tools":true}`, 200, `"id":1`)
	f.want("POST /v1/runs/1/calls", `{"key":"k","tool":"pay","arguments":{"to":"private-name"}}`, 200, "awaiting_approval")
	revoked, stranger := f.token(Admin, "a"), f.token(Admin, "b")
	f.ask(revoked, "GET /v1/status", "")
	must(f.given.Tokens.Revoke(revoked))
	// A role of a newer version is wrong for the routes that all three may use.
	newer := f.token(Admin, "a")
	file := f.given.Tokens.path(must(f.given.Tokens.check(newer)).ID)
	testkit.Check(t, os.WriteFile(file, []byte(strings.Replace(string(must(os.ReadFile(file))), "admin", "observer", 1)), 0o600))
	byRole := map[Role]string{Write: f.token(Write, "a"), Read: f.token(Read, "a"), "observer": newer}
	before := f.tenants["a"].ledger.Status()
	for _, r := range routes {
		path := strings.NewReplacer("{run}", "1", "{call}", "2", "{seq}", "0", "{path...}", "0/000.p/1").Replace(r.path)
		refuses := func(who, token, prefix string, want int) {
			if status, answer := f.ask(token, r.method+" "+prefix+path, ""); status != want {
				t.Errorf("%s %s%s with %s: got %d %s", r.method, prefix, path, who, status, answer)
			}
		}
		for _, prefix := range []string{"", "/tenants/a"} {
			refuses("no token", "", prefix, 401)
			refuses("an unknown token", tokenPrefix+"UNKNOWN", prefix, 401)
			refuses("a revoked token", revoked, prefix, 401)
			for role, token := range byRole {
				if !slices.Contains(r.roles, role) {
					refuses(string(role), token, prefix, 403)
				}
			}
		}
		refuses("another tenant's token", stranger, "/tenants/a", 403)
		if r.method == post && slices.Contains(r.roles, Read) {
			t.Errorf("the read role may POST %s", r.path)
		}
		if r.lane == waiting {
			path += "?run=1"
		}
		status, answer := f.ask(stranger, r.method+" "+path, "")
		if strings.Contains(answer, "private-name") || strings.Contains(answer, before.Origin) || strings.Contains(answer, `tenant="a"`) || strings.Contains(r.path, "{run}") && status == 200 {
			t.Errorf("%s %s showed another tenant: %d %.200s", r.method, path, status, answer)
		}
	}
	if f.tenants["a"].ledger.Status().Size != before.Size {
		t.Error("a refused request was recorded")
	}
	f.want("GET /tenants/a/v1/runs/1", "", 200, "private-name")
	if status, _ := f.ask(byRole[Write], "GET /v1/runs/0/events", ""); status != 403 {
		t.Errorf("the write role read run 0: %d", status)
	}
	testkit.Check(t, f.Close())
	if log := f.log.text.String(); !strings.Contains(log, "tenant=a") || strings.Contains(log, tokenPrefix) || strings.Contains(log, "private-name") {
		t.Error("the log is empty, or holds a token or a payload")
	}
}

func TestAWebPageFromElsewhereIsRefused(t *testing.T) {
	f := newFixture(t, Config{Hosts: []string{"Docket.test"}})
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Host", "elsewhere.test", 403}, {"Host", "localhost.elsewhere.test", 403}, {"Origin", "http://elsewhere.test", 403}, {"Origin", "null", 403},
		{"Sec-Fetch-Site", "cross-site", 403}, {"Host", "docket.test:4318", 200}, {"Host", "localhost:1", 200}, {"Origin", f.URL(), 200},
	} {
		for _, line := range []string{"GET /v1/status", "GET /console/sign-in", "GET /healthz"} {
			if status, _ := f.ask(f.admin, line, "", c.header, c.value); status != c.status {
				t.Errorf("%s with %v: got %d", line, c, status)
			}
		}
	}
}

func TestLimitsAnswerAtOnceAndSpareOthers(t *testing.T) {
	f := newFixture(t, Config{MaxBody: 1000, MaxRequests: 1})
	begin := func(size int) *bufio.Reader {
		connection := must(net.Dial("tcp", strings.TrimPrefix(f.URL(), "http://")))
		t.Cleanup(func() { connection.Close() })
		must(fmt.Fprintf(connection, "POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n{", f.admin, size))
		return bufio.NewReader(connection)
	}
	answerIs := func(answer *bufio.Reader, status int) {
		t.Helper()
		response := must(http.ReadResponse(answer, nil)) //nolint:bodyclose // it is closed below
		if err := response.Body.Close(); response.StatusCode != status || status == 429 && response.Header.Get("Retry-After") == "" {
			t.Errorf("got %v, %v, want %d", response, err, status)
		}
	}
	answerIs(begin(1001), 413)
	const start = `{"mode":"observed","key":"k"}`
	f.want("POST /v1/runs", start, 200, "")
	waiters := make(chan error)
	for range 4 {
		go func() {
			_, err := must(client.New(client.Config{URL: f.URL(), Token: f.admin, Patience: -1})).WaitRun(t.Context(), 1, 1)
			waiters <- err
		}()
	}
	f.await("four waiters", func() bool { return f.tenants["a"].lanes[waiting].used.Load() == 4 })
	f.want("GET /v1/runs/1?wait=1", "", 429, `"retry":true`)
	f.as(f.token(Read, "a"), "GET /v1/runs/1?wait=0.001", "", 200, "")
	f.want("POST /v1/runs", start, 200, "")
	t.Run("a stalled write", func(t *testing.T) {
		connection := must(net.Dial("tcp", strings.TrimPrefix(f.URL(), "http://")))
		defer connection.Close()
		must(fmt.Fprintf(connection, "POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{", f.admin))
		f.await("the stalled write", func() bool { return f.memory.used() > 0 })
		answerIs(begin(10), 429)
		if status, answer := f.ask(f.token(Write, "b"), "POST /v1/runs", start); status != 200 {
			t.Errorf("the other tenant got %d %s", status, answer)
		}
	})
	testkit.Check(t, f.Close())
	for range 4 {
		<-waiters
	}
	if strings.Contains(f.log.text.String(), "breaking off") {
		t.Error("the waiters held the shutdown up")
	}
	f = newFixture(t, Config{Timeout: 500 * time.Millisecond})
	answerIs(begin(10), 408)
}

func TestShareServesOnASocketThatOnlyTheOwnerCanUse(t *testing.T) {
	eng := must(engine.Open(filepath.Join(t.TempDir(), strings.Repeat("deep", 30)), engine.Config{}))
	defer eng.Close()
	s := must(Share(eng))
	path := filepath.Join(eng.Dir(), socketName)
	if status := must(must(client.New(client.Config{URL: s.URL()})).Status(t.Context())); status.Role != "admin" || must(os.Stat(path)).Mode().Perm() != 0o600 {
		t.Errorf("got %+v, or a socket that others can use", status)
	}
	testkit.Check(t, s.Close())
	if _, err := os.Stat(path); err == nil {
		t.Error("the socket was left behind")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"type":"tool_call","attributes":{"message":1},"payload_json":{"tool":"a b"},"source_time":"2026-01-31T09:00:00Z"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var wire wireDraft
		if decodeStrictly(text, &wire) != nil {
			return
		}
		if draft, err := wire.draft(); err == nil && clientTypes[draft.Body.Type()] == nil && !strings.Contains(wire.Type, ".") {
			t.Errorf("a client wrote a %T", draft.Body)
		}
	})
}
