package console

import (
	"errors"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/internal/testkit"
)

var pagesOfRun = []string{"", "/findings", "/pending", "/capsule", "/state", "/events/1/payload"}

func (s *site) isSignedOut() {
	s.t.Helper()
	paths := []string{"/", "/console", "/console/pending", "/console/?token=a", "/console/other"}
	for _, page := range pagesOfRun {
		paths = append(paths, "/console/runs/1"+page)
	}
	for _, path := range paths {
		if a := s.get(path).shows("Sign in").lacks("secret", "acme"); !strings.HasPrefix(a.path, signInPath) || strings.Contains(a.path, "token") {
			s.t.Errorf("%s leads to %s", path, a.path)
		}
	}
}

func TestEveryPageEndsWithARevocation(t *testing.T) {
	s := newSite(t)
	s.observed("secret", said("secret"))
	s.get("/").shows("secret", "acme")
	s.tokens.Delete("a")
	s.isSignedOut()
	s.signIn("a", "").is(http.StatusForbidden, "unknown or revoked")
}

func TestSigningOutEndsTheSessionOnTheServer(t *testing.T) {
	s := newSite(t)
	s.observed("secret", said("secret"))
	address, _ := url.Parse(s.URL + home)
	cookie := s.Client().Jar.Cookies(address)[0]
	s.do(http.MethodPost, "/console/sign-out", nil)
	s.isSignedOut()
	for _, value := range []string{cookie.Value, "a"} {
		s.do(http.MethodGet, home, nil, "Cookie", cookie.Name+"="+value).shows("Sign in").lacks("secret")
	}
}

func TestATenantSeesOnlyItsOwnLedger(t *testing.T) {
	s := newSite(t)
	s.observed("secret", said("secret"))
	s.get("/console/?q=sec").shows("secret")
	s.tokens.Store("b", Access{Ledger: testkit.Ledger(t), Tenant: "other"})
	s.signIn(" b\n", "").shows("0 runs", "Nothing is recorded")
	s.get("/console/?q=sec").shows("0 runs").lacks("secret")
	for _, page := range pagesOfRun {
		s.get("/console/runs/1" + page).is(http.StatusNotFound).lacks("secret")
	}
}

func TestTheCookieIsForTheConsoleAloneAndHoldsNoToken(t *testing.T) {
	c := New(func(string) (Access, error) { return Access{}, nil }, nil)
	for _, scheme := range []string{"http", "https"} {
		request, answer := httptest.NewRequest(http.MethodPost, scheme+"://localhost:81"+signInPath, strings.NewReader("token=sesame")), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		c.ServeHTTP(answer, request)
		line := answer.Header().Get("Set-Cookie")
		cookie, err := http.ParseSetCookie(line)
		if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Path != "/console" ||
			cookie.Secure != (scheme == "https") || strings.Contains(line, "sesame") {
			t.Errorf("%s: %s", scheme, line)
		}
	}
}

func TestTheSignInTakesOnlyItsOwnFormAndLeadsOnlyIntoTheConsole(t *testing.T) {
	s := newSite(t)
	s.Client().CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, want := range map[string]string{
		"/console/pending": "/console/pending", "//elsewhere.invalid/console/": home, "https://elsewhere.invalid": home,
		"/console/../v1/runs": home, `/console/..\..\x`: "/console/..%5C..%5Cx", "/console/%2e%2e/x": "/console/%252e%252e/x",
	} {
		if got := s.signIn("a", next).is(http.StatusSeeOther).header.Get("Location"); got != want {
			t.Errorf("%s leads to %s", next, got)
		}
	}
	s.do(http.MethodPost, signInPath+"?token=a", nil).is(http.StatusForbidden)
	s.do(http.MethodPost, signInPath, url.Values{"token": {"a"}}, "Sec-Fetch-Site", "same-site").is(http.StatusForbidden)
	s.do(http.MethodPost, "/console/sign-out", nil, "Origin", "https://elsewhere.invalid").is(http.StatusForbidden)
	s.do(http.MethodPost, "/console/runs/1", nil).is(http.StatusMethodNotAllowed)
}

func TestASignInDoesNotTurnAWithheldCapsuleIntoAFullOne(t *testing.T) {
	s := newSite(t)
	s.observed("name", said("secret"))
	const capsule = "/console/runs/1/capsule"
	for query, want := range map[string]string{
		"": "run-1.capsule", "?withhold": "run-1-withheld.capsule", "?withhold=true": "run-1-withheld.capsule",
		"?withhold&token=a": "", "?whithold": "", "?withhold;": "",
	} {
		s.do(http.MethodPost, "/console/sign-out", nil)
		form := s.get(capsule + query).shows("Sign in").lacks("token=a")
		next := regexp.MustCompile(`name="next" value="([^"]*)"`).FindStringSubmatch(form.body)[1]
		got := s.signIn("a", html.UnescapeString(next)).is(http.StatusOK).header.Get("Content-Disposition")
		if !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%s leads to %q", query, got)
		}
		if want == "" {
			s.get(capsule + query).is(http.StatusBadRequest)
		}
	}
}

func TestALedgerThatCannotBeOpenedSignsNobodyOut(t *testing.T) {
	s := newSite(t)
	access, _ := s.tokens.Swap("a", errors.New("/srv/private is locked"))
	s.get(home).is(http.StatusServiceUnavailable).lacks("private")
	s.tokens.Store("a", access)
	s.get(home).shows("Sign out")
}

func TestSessionsExpireAndOneTokenCannotCrowdOutAnother(t *testing.T) {
	var s sessions
	now := time.Now()
	other, first := s.open("other", now), s.open("busy", now)
	for range maxSessions {
		s.open("busy", now.Add(time.Second))
	}
	if s.token(other, now) != "other" || s.token(first, now) != "" || s.token(other, now.Add(sessionLifetime)) != "" {
		t.Error("the wrong sessions have ended")
	}
}
