package objects

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const roleARN = "arn:aws:iam::111122223333:role/docket"

// issuer is a mock on loopback of the four services that give credentials, and of a bucket that shows which are used.
type issuer struct {
	*httptest.Server
	issued   atomic.Int64
	lifetime atomic.Int64
	signed   atomic.Value
}

func newIssuer(t *testing.T) *issuer {
	s, mux := &issuer{}, http.NewServeMux()
	s.lifetime.Store(int64(time.Hour))
	give := func(w http.ResponseWriter, allowed bool, format string) {
		if !allowed {
			fail(w, http.StatusForbidden, "AccessDenied")
			return
		}
		fmt.Fprintf(w, format, s.issued.Add(1), time.Now().Add(time.Duration(s.lifetime.Load())).Format(time.RFC3339))
	}
	const inJSON = `{"AccessKeyId":"issued%d","SecretAccessKey":"dummy","Token":"session","Expiration":%q}`
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "for ", r.Header.Get("X-Aws-Ec2-Metadata-Token-Ttl-Seconds"))
	})
	mux.HandleFunc("GET /latest/meta-data/iam/security-credentials/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "web") })
	mux.HandleFunc("GET /latest/meta-data/iam/security-credentials/web", func(w http.ResponseWriter, r *http.Request) {
		give(w, r.Header.Get("X-Aws-Ec2-Metadata-Token") == "for 60", inJSON)
	})
	mux.HandleFunc("GET /v2/credentials/task", func(w http.ResponseWriter, _ *http.Request) { give(w, true, inJSON) })
	mux.HandleFunc("GET /v1/credentials", func(w http.ResponseWriter, r *http.Request) {
		give(w, r.Header.Get("Authorization") == "identity", inJSON)
	})
	mux.HandleFunc("GET /empty", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	mux.Handle("GET /moved", http.RedirectHandler("/v2/credentials/task", http.StatusFound))
	mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		known := r.FormValue("WebIdentityToken") == "identity" || strings.Contains(r.Header.Get("Authorization"), "Credential=own/")
		give(w, known && r.FormValue("RoleArn") == roleARN, strings.ReplaceAll(
			`<ACTIONResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><ACTIONResult><Credentials>
			<AccessKeyId>issued%d</AccessKeyId><SecretAccessKey>dummy</SecretAccessKey><SessionToken>session</SessionToken>
			<Expiration>%s</Expiration></Credentials></ACTIONResult></ACTIONResponse>`, "ACTION", r.FormValue("Action")))
	})
	mux.HandleFunc("PUT /bucket/", func(_ http.ResponseWriter, r *http.Request) {
		s.signed.Store(r.Header.Get("X-Amz-Security-Token") + " " + r.Header.Get("Authorization"))
	})
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

// access has a transport that can reach the mock alone.
func (s *issuer) access(t *testing.T, role Role) Access {
	access := offline(t, s.URL, nil)
	access.transport = loopback{t, s.Server}
	if access.Role = role; role.From != fromKeys {
		access.Credentials = ""
	}
	writeFile(t, access.Files, "token", "identity\n")
	return access
}

type loopback struct {
	t      *testing.T
	server *httptest.Server
}

func (l loopback) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != l.server.Listener.Addr().String() {
		l.t.Errorf("a request is for %s", request.URL)
		return nil, http.ErrNotSupported
	}
	return l.server.Client().Transport.RoundTrip(request)
}

// offerOtherSources sets all that would lead a default chain elsewhere.
func offerOtherSources(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "", "AWS_ROLE_ARN": "other", "AWS_WEB_IDENTITY_TOKEN_FILE": "token",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": "http://other.test/", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/v2/credentials/task",
	} {
		t.Setenv(name, value)
	}
}

func TestARolesCredentialsAreKeptUntilTheyNearTheirEnd(t *testing.T) {
	offerOtherSources(t)
	for _, role := range []Role{
		{From: fromInstance}, {From: fromContainer}, {From: fromContainer, Endpoint: "/v1/credentials", TokenFile: "token"},
		{From: fromWebIdentity, ARN: roleARN, TokenFile: "token"}, {From: fromKeys, ARN: roleARN},
	} {
		s := newIssuer(t)
		role.Endpoint = s.URL + role.Endpoint
		store := opened(t, "s3://bucket", s.access(t, role))
		s.lifetime.Store(int64(-time.Minute))
		for _, want := range []string{"issued1", "issued2", "issued2"} {
			err := store.Create(t.Context(), "a", nil)
			if got := fmt.Sprint(s.signed.Load()); err != nil || !strings.HasPrefix(got, "session AWS4-HMAC-SHA256 Credential="+want+"/") {
				t.Errorf("%v: got %q and %v, want %s", role, got, err, want)
			}
			s.lifetime.Store(int64(time.Hour))
		}
	}
}

func TestNoOtherSourceIsAskedAndNothingIsSentUnsigned(t *testing.T) {
	offerOtherSources(t)
	s := newIssuer(t)
	for says, role := range map[string]Role{
		"lacks AWS_ACCESS_KEY_ID": {},
		"the status 403":          {From: fromContainer, Endpoint: s.URL + "/v1/credentials"},
		"the status 302":          {From: fromContainer, Endpoint: s.URL + "/moved"},
		"its answer has none":     {From: fromContainer, Endpoint: s.URL + "/empty"},
		"does not exist":          {From: fromWebIdentity, Endpoint: s.URL, ARN: roleARN, TokenFile: "gone"},
		"the role's credentials":  {From: fromWebIdentity, Endpoint: s.URL, ARN: "other", TokenFile: "token"},
	} {
		wantSaid(t, opened(t, "s3://bucket", s.access(t, role)).Create(t.Context(), "a", nil), says)
	}
	if s.issued.Load() > 0 || s.signed.Load() != nil {
		t.Errorf("%d were issued, and the bucket saw %v", s.issued.Load(), s.signed.Load())
	}
}

// Whoever knows the path that ECS gives a task can fetch its credentials.
func TestNoErrorShowsATasksPath(t *testing.T) {
	s := newIssuer(t)
	s.Close()
	for _, path := range []string{"/v2/credentials/secret", "/v2/credentials/secret%"} {
		t.Setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", path)
		err := opened(t, "s3://bucket", s.access(t, Role{From: fromContainer, Endpoint: s.URL})).Create(t.Context(), "a", nil)
		if wantSaid(t, err, "the role's credentials"); strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

func TestARoleHasNoDefaults(t *testing.T) {
	const at = "http://127.0.0.1:1"
	for says, role := range map[string]Role{
		"and not from":           {Endpoint: at},
		"there is no default":    {From: fromInstance},
		"https://HOST[:PORT]":    {From: fromContainer, Endpoint: "http://user@127.0.0.1:1/path"},
		"needs an arn":           {From: fromKeys, Endpoint: at},
		"takes no arn":           {From: fromInstance, Endpoint: at, ARN: roleARN},
		"needs a token_file":     {From: fromWebIdentity, Endpoint: at, ARN: roleARN},
		"takes no token_file":    {From: fromInstance, Endpoint: at, TokenFile: "token"},
		"no file of credentials": {From: fromInstance, Endpoint: at},
	} {
		_, err := Open("s3://bucket", Access{Files: vfs.NewMem(), Endpoint: at, Credentials: "keys", Role: role})
		wantSaid(t, err, says)
	}
}

func TestARequestToSTSIsSignedForItsOwnRegion(t *testing.T) {
	for endpoint, want := range map[string]string{
		"https://sts.amazonaws.com": "us-east-1", "https://sts.eu-west-2.amazonaws.com": "eu-west-2", "https://sts.test": "",
	} {
		if got := stsRegion(endpoint); got != want {
			t.Errorf("%s is in %q, want %q", endpoint, got, want)
		}
	}
}
