package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

// public is only ever compared: the fixture dials its own server.
const public = "93.184.215.14"

var web = Manifest{Network: []string{"GET https://*.example.com/*", "POST https://api.example.com/pay", "POST https://api.example.com/moved?*"}}

// serve starts the server, whose certificate is for example.com and the names below it. hang is what /hang does.
func (f *fixture) serve(hang ...func()) *fixture {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/large":
			_, _ = w.Write(make([]byte, maxHTTPBody+1))
		case "/hang":
			for _, do := range hang {
				do()
			}
			<-r.Context().Done()
		case "/private":
			fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer hunter2")
		default:
			fmt.Fprintf(w, "%s %s%s %s%s", r.Method, r.Host, r.URL, must(io.ReadAll(r.Body)), r.Header.Get("X-Note"))
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	f.t.Cleanup(server.Close)
	f.box.config.RootCAs.AddCert(server.Certificate())
	f.server = server.Listener.Addr().String()
	f.names = map[string][]string{"api.example.com": {public}, "www.example.com": {public}, "a.b.example.com": {public}}
	return f
}

func TestAModuleMakesTheRequestsThatItsPatternsMatch(t *testing.T) {
	f := newFixture(t, web).serve()
	f.succeeds([]step{
		{"GET", "https://www.example.com/a?b=c"},
		{"POST", "https://api.example.com/pay", "5\n6", "x-note: €"},
		{"GET", "https://api.example.com/moved?to=https://www.example.com/there"},
	}, "200 GET www.example.com/a?b=c ", "200 POST api.example.com/pay 5\n6€", "200 GET www.example.com/there ")
	if !slices.Equal(f.dialed, slices.Repeat([]string{public + ":443"}, 4)) {
		t.Errorf("dialed %v", f.dialed)
	}
}

func TestAnUnlistedOrLookAlikeHostIsNotEvenResolved(t *testing.T) {
	f := newFixture(t, web).serve()
	for _, url := range []string{
		"https://other.test/", "https://example.com/", "https://www.example.com.other.test/", "https://wwwexample.com/", "https://www.example.com@other.test/",
		"https://other.test/.example.com/", "https://other.test?.example.com/", "https://www.example.com:8443/", "http://www.example.com/", "file:///a", "https://a b/",
	} {
		f.denies(event.DeniedNetwork, "GET "+url, step{"GET", url})
	}
	f.denies(event.DeniedNetwork, "POST https://www.example.com/pay", step{"POST", "https://www.example.com/pay"})
	for _, header := range []string{"host: other.test", "x_http_method_override: DELETE"} {
		f.denies(event.DeniedNetwork, "GET https://www.example.com/", step{"GET", "https://www.example.com/", "", header})
	}
	if len(f.resolved)+len(f.dialed) > 0 {
		t.Errorf("resolved %v, dialed %v", f.resolved, f.dialed)
	}
	newFixture(t, Manifest{}).serve().denies(event.DeniedNetwork, "GET https://www.example.com/", step{"GET", "https://www.example.com/"})
}

func TestEveryRedirectIsHeldToTheManifest(t *testing.T) {
	f := newFixture(t, Manifest{Network: web.Network[:1]}, asRead).serve()
	f.names["inner.example.com"] = []string{"10.0.0.5"}
	for _, to := range []string{"https://other.test/", "https://www.example.com.other.test/", "http://www.example.com/", "https://inner.example.com/"} {
		f.dialed = nil
		_ = f.fails(ErrDenied, "dispatch denied:network ran:denied+reached failed", step{"GET", "https://www.example.com/moved?to=/moved?to=" + to})
		if got := f.denial(); got.Resource != "GET "+to || !strings.Contains(got.Reason, "redirected from") || len(f.dialed) != 2 {
			t.Errorf("got %+v after dialing %v", got, f.dialed)
		}
	}
	if err := f.fails(ErrFailed, "dispatch ran:failed+reached failed", step{"GET", "https://www.example.com/loop"}); !strings.Contains(err.Error(), "5 redirects") {
		t.Error(err)
	}
}

func TestAPrivateAddressIsRefusedUnlessTheManifestNamesIt(t *testing.T) {
	f := newFixture(t, Manifest{
		Network: []string{web.Network[0], "GET https://127.0.0.1/*"}, PrivateAddresses: []netip.Addr{netip.MustParseAddr("10.0.0.5")},
	}).serve()
	const url = "https://www.example.com/"
	for _, addresses := range [][]string{{"127.0.0.1"}, {"10.0.0.6"}, {"::1"}, {"::ffff:192.168.0.1"}, {public, "172.16.0.1"}} {
		f.names["www.example.com"] = addresses
		f.denies(event.DeniedNetwork, "GET "+url, step{"GET", url})
	}
	f.denies(event.DeniedNetwork, "GET https://10.0.0.5/", step{"GET", "https://10.0.0.5/"})
	f.names["www.example.com"], f.resolved = []string{"::ffff:10.0.0.5"}, nil
	f.succeeds([]step{{"GET", url}, {"GET", "https://127.0.0.1/"}})
	if !slices.Equal(f.dialed, []string{"10.0.0.5:443", "127.0.0.1:443"}) || len(f.resolved) != 1 {
		t.Errorf("resolved %v, dialed %v", f.resolved, f.dialed)
	}
}

func TestAWriteThatIsStoppedAfterItReachedTheNetworkIsInDoubt(t *testing.T) {
	f := newFixture(t, web).serve()
	pay := step{"POST", "https://api.example.com/pay"}
	_ = f.fails(ErrOutOfMemory, "dispatch ran:out_of_memory+reached doubt", pay, step{"hoard"})
	_ = f.fails(ErrFailed, "dispatch ran:failed+reached doubt", pay, step{"transient"})
	_ = f.fails(ErrDenied, "dispatch denied:network ran:denied+reached doubt", step{"POST", "https://api.example.com/moved?to=https://other.test/"})
	_ = f.fails(ErrHostLimit, "dispatch ran:host_limit+reached doubt", step{"GET", "https://www.example.com/large"})
	// The certificate covers only one label.
	if err := f.fails(ErrFailed, "dispatch ran:failed+reached doubt", step{"GET", "https://a.b.example.com/"}); !strings.Contains(err.Error(), "certificate") {
		t.Error(err)
	}
	f.server = ""
	_ = f.fails(ErrFailed, "dispatch ran:failed failed", pay)
}

func TestATimeOutWithinARequestIsTransientOnlyIfNothingCanHaveHappened(t *testing.T) {
	for _, c := range []struct {
		risk    event.Risk
		reached bool
		again   bool
	}{{event.Read, true, true}, {event.Write, false, true}, {event.Write, true, false}} {
		// The time runs out when the request has got that far, however long that takes.
		limited, expire := context.WithCancelCause(ctx)
		f := newFixture(t, Manifest{Network: web.Network[:1]}, func(tool *engine.Tool) {
			run := tool.Run
			tool.Run = func(_ context.Context, call engine.Invocation) ([]byte, error) { return run(limited, call) }
			tool.Risk, tool.Attempts = c.risk, 1
		}).serve(func() { expire(errTimeLimit) })
		if !c.reached {
			f.box.config.Resolve = func(ctx context.Context, _ string) ([]netip.Addr, error) {
				expire(errTimeLimit)
				return nil, ctx.Err()
			}
		}
		story := "dispatch ran:out_of_time" + map[bool]string{true: "+reached"}[c.reached] + map[bool]string{true: " transient call_abandoned", false: " doubt"}[c.again]
		_ = f.fails(ErrOutOfTime, story, step{"GET", "https://www.example.com/hang"})
	}
}

func TestAnExecutionIsRecordedWhenItsCallerGivesUp(t *testing.T) {
	caller, giveUp := context.WithCancel(ctx)
	defer giveUp()
	hang := map[string]any{"steps": []step{{"GET", "https://www.example.com/hang"}}}
	f := newFixture(t, web).serve(giveUp)
	f.run = must(f.eng.Start(ctx, "job"))
	if _, err := f.run.Call(caller, "probe", hang); !errors.Is(err, engine.ErrInDoubt) || f.story() != "dispatch ran:interrupted+reached doubt" {
		t.Errorf("got %v and %s", err, f.story())
	}
	f.reexecutes()
}

func TestASecretFromAuthorizeReachesTheServerAndNotTheLedger(t *testing.T) {
	f := newFixture(t, web).serve()
	f.box.config.Authorize = func(r *http.Request) error {
		if r.URL.Hostname() == "api.example.com" {
			r.Header.Set("Authorization", "Bearer hunter2")
		}
		return nil
	}
	f.succeeds([]step{{"GET", "https://api.example.com/private"}, {"GET", "https://api.example.com/moved?to=https://www.example.com/private"}}, "200 true", "200 false")
	for _, e := range testkit.Collect(t, f.eng.Ledger().Events(f.run.ID(), ledger.Read{})) {
		if bytes.Contains(e.Payload.Bytes, []byte("hunter2")) {
			t.Errorf("event %d holds the secret", e.Seq)
		}
	}
}
