package server

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

// issue writes a new certificate to the files, and returns what trusts it alone.
func issue(t *testing.T, c Config, name string) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Check(t, err)
	template := &x509.Certificate{DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	testkit.Check(t, os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	testkit.Check(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}), 0o600))
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(must(x509.ParseCertificate(der)))
	return trust
}

func TestTLSFollowsARenewalAndOutlivesABrokenOne(t *testing.T) {
	config := Config{CertFile: filepath.Join(t.TempDir(), "cert"), KeyFile: filepath.Join(t.TempDir(), "key")}
	first := issue(t, config, "first.test")
	f := newFixture(t, config)
	reach := func(url string, trust *tls.Config) error {
		c := must(client.New(client.Config{URL: url, Token: f.admin, TLS: trust, Patience: -1}))
		defer c.Close()
		_, err := c.Status(t.Context())
		return err
	}
	testkit.Check(t, reach(f.URL(), first))
	if reach(strings.Replace(f.URL(), "https", "http", 1), nil) == nil || !f.isOwnHost("first.test:443") || f.isOwnHost("renewed.test") {
		t.Error("it answers in clear, or not to its certificate's names")
	}
	renewed := issue(t, config, "renewed.test")
	testkit.Check(t, reach(f.URL(), renewed))
	if err := reach(f.URL(), first); !is[*tls.CertificateVerificationError](err) {
		t.Errorf("a client that trusts another certificate got %v", err)
	}
	testkit.Check(t, os.WriteFile(config.KeyFile, nil, 0o600))
	testkit.Check(t, reach(f.URL(), renewed))
	if _, err := Start(f.given); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a start with a broken key got %v", err)
	}
}

func TestCleartextIsForLoopbackUnlessItIsAllowed(t *testing.T) {
	for address, refused := range map[string]bool{":1": true, "0.0.0.0:1": true, "[::]:1": true, "192.0.2.1:1": true, "127.0.0.1:1": false, "[::1]:1": false} {
		_, err := Config{Address: address}.resolve()
		if errors.Is(err, ErrCleartext) != refused {
			t.Errorf("%s: got %v", address, err)
		}
		must(Config{Address: address, AllowCleartext: true}.resolve())
		must(Config{Address: address, CertFile: "cert", KeyFile: "key"}.resolve())
	}
}

// large is more than a connection's buffers hold.
const large = 12 << 20

// largeRun records run 1, whose events 1 to 3 are large.
func (f *fixture) largeRun() {
	f.want("POST /v1/runs", `{"mode":"observed","key":"large"}`, 200, `"id":1`)
	for range 3 {
		draft := event.Draft{Body: event.Custom{Name: "a.b"}, Payload: bytes.Repeat([]byte("x"), large)}
		must(f.tenants["a"].ledger.Append(f.t.Context(), 1, ledger.Batch{Events: []event.Draft{draft}}))
	}
}

// stall sends a request's head, and reads nothing.
func (f *fixture) stall(line, headers string) net.Conn {
	connection := must(net.Dial("tcp", strings.TrimPrefix(f.URL(), "http://")))
	f.t.Cleanup(func() { connection.Close() })
	must(fmt.Fprintf(connection, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s\r\n", line, f.admin, headers))
	return connection
}

func TestOneClientCannotKeepEveryConnection(t *testing.T) {
	const limit = 4
	for name, begin := range map[string]func(f *fixture) net.Conn{
		"silent": func(f *fixture) net.Conn { return must(net.Dial("tcp", strings.TrimPrefix(f.URL(), "http://"))) },
		"idle":   func(f *fixture) net.Conn { return f.stall("GET /v1/status", "") },
		"tail":   func(f *fixture) net.Conn { return f.stall("GET /v1/tail", "") },
		"upload": func(f *fixture) net.Conn {
			return f.stall("POST /console/sign-in", "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 9\r\n")
		},
	} {
		f, ended := newFixture(t, Config{MaxConnections: limit, Timeout: time.Hour}), make(chan bool, 3*limit)
		var opened []net.Conn
		for range 3 * limit {
			connection := begin(f)
			opened = append(opened, connection)
			go func() {
				_, _ = io.Copy(io.Discard, connection)
				ended <- true
			}()
		}
		for range 2 * limit {
			<-ended
		}
		if _, err := f.client(f.admin).Status(t.Context()); err != nil {
			t.Errorf("beside connections that are %s: %v", name, err)
		}
		for _, connection := range opened {
			connection.Close()
		}
	}
}

func TestAnExporterIsToldToSendABodyAgainThatWasCutOrSlow(t *testing.T) {
	f := newFixture(t, Config{Timeout: 300 * time.Millisecond, MaxBody: 1000})
	for _, c := range []struct {
		size, status int
		cut          bool
	}{{9, 503, true}, {9, 503, false}, {1001, 413, false}} {
		connection := f.stall("POST "+tracesPath, fmt.Sprintf("Content-Type: application/json\r\nContent-Length: %d\r\n", c.size))
		if tcp, _ := connection.(*net.TCPConn); c.cut {
			testkit.Check(t, tcp.CloseWrite())
		}
		response := must(http.ReadResponse(bufio.NewReader(connection), nil)) //nolint:bodyclose // it is closed below
		if response.Body.Close(); response.StatusCode != c.status {
			t.Errorf("%+v: got %d", c, response.StatusCode)
		}
	}
}

func TestAReaderThatStallsIsDroppedAndSeesNoProperEnd(t *testing.T) {
	f := newFixture(t, Config{})
	f.largeRun()
	testkit.Check(t, f.Close())
	f.given.Timeout = time.Second
	f.Server = must(Start(f.given))
	for path, lane := range map[string]lane{"/v1/capsule?run=1": scanning, "/v1/backup": scanning, "/v1/tail?from=1": waiting} {
		response := must(http.ReadResponse(bufio.NewReader(f.stall("GET "+path, "")), nil)) //nolint:bodyclose // it is closed below
		f.await("the end of "+path, func() bool { return f.tenants["a"].lanes[lane].used.Load() == 0 })
		if _, err := io.Copy(io.Discard, response.Body); response.StatusCode != 200 || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: got %d, and %v", path, response.StatusCode, err)
		}
		response.Body.Close()
	}
}

func TestACapsuleThatFailsMidwayIsAnErrorAtTheClient(t *testing.T) {
	f := newFixture(t, Config{})
	f.largeRun()
	received, closed := 0, make(chan error, 1)
	err := f.client(f.admin).Export(t.Context(), writerFunc(func(data []byte) (int, error) {
		if received == 0 {
			go func() { closed <- f.tenants["a"].engine.Close() }()
			f.await("the ledger's end", func() bool {
				_, err := f.tenants["a"].ledger.Head(1)
				return err != nil
			})
		}
		received += len(data)
		return len(data), nil
	}), client.Selection{Runs: []uint64{1}})
	if testkit.Check(t, <-closed); !errors.Is(err, client.ErrUnreachable) || received == 0 {
		t.Errorf("got %v after %d bytes", err, received)
	}
}
