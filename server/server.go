// Package server offers engines over HTTP and JSON: observed and governed runs, evidence, a console, and OTLP.
//
// It keeps nothing that the log does not, and has no rules of its own. A program that embeds the engine calls [Share].
// [Start] is all of docket serve. openapi.yaml describes the wire, and package client speaks it.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/server/internal/console"
	"github.com/docket-ledger/docket/server/internal/traces"
)

// The defaults of [Config].
const (
	DefaultAddress = "127.0.0.1:4318"
	// DefaultMaxBody has room for the largest payload in base64.
	DefaultMaxBody = 96 << 20
	// DefaultMaxMemory leaves room within 1 GiB for the ledgers' caches, and for the one request that may overdraw.
	DefaultMaxMemory      = 320 << 20
	DefaultMaxRequests    = 256
	DefaultMaxConnections = 4096
	DefaultTimeout        = 30 * time.Second
	DefaultTraceSettle    = traces.DefaultSettle
	DefaultTraceIdle      = traces.DefaultIdle
)

// DefaultTenant is the name of the one ledger of a server that has no other.
const DefaultTenant = "default"

// shutdownGrace is how long requests under way have to finish.
const shutdownGrace = 10 * time.Second

// Config describes a server. A zero stands for the default.
type Config struct {
	// Tenants are the engines by name. The caller closes them, after the server.
	Tenants map[string]*engine.Engine
	// Expected names further tenants, whose requests are refused as unavailable until [Server.Attach] brings their engines.
	Expected []string
	// Tokens says who may connect to the address.
	Tokens *Tokens
	// Address is the TCP address to listen on.
	Address string
	// CertFile and KeyFile turn TLS on. They are read again when they change.
	CertFile, KeyFile string
	// AllowCleartext permits an address that is not loopback without TLS, as behind a proxy.
	AllowCleartext bool
	// Hosts are the names that requests may be addressed to, beside localhost, IP addresses and the certificate's.
	Hosts []string

	// MaxBody bounds a request's body.
	MaxBody int64
	// MaxMemory bounds what the requests of all tenants hold together, beside one at a time that may take what it needs.
	MaxMemory int64
	// MaxRequests bounds one tenant's writes under way, and its reads. Four times as many of one token's may wait or follow
	// the log, and twice that of one tenant's.
	MaxRequests int
	// MaxConnections bounds those that are open on the address, and on each socket. For one more, an idle one is closed.
	// It is lowered to half of the files that the process may open, for the ledgers need some.
	MaxConnections int
	// Timeout bounds the work of a write or a short read, a body's arrival (with a second more for each MiB), and a reader's pause.
	Timeout time.Duration
	// A trace's run is sealed when no span has come for TraceSettle, or for TraceIdle while it lacks its root.
	TraceSettle, TraceIdle time.Duration
	// SubjectAttributes are the attributes of spans and resources whose values tag a trace's runs, beside docket.subject.
	SubjectAttributes []string
	// Logger gets no token and no payload.
	Logger *slog.Logger
}

// Server is a running server.
type Server struct {
	config      Config
	memory      *memory
	url         string
	certificate *certificate
	// closing ends long polls and tails, which would hold a shutdown up.
	closing    context.Context
	startClose context.CancelFunc
	handlers   sync.RWMutex // each request holds it for reading
	failed     chan error
	close      func() error

	mu sync.RWMutex
	// tenants has nil for one that is expected.
	tenants   map[string]*tenant
	listening []*http.Server
}

// Share lets docket commands, such as docket approve, use the engine's ledger while this process holds it. It also
// serves the API on a socket in the ledger's folder, which needs no token and which only the owner can use.
// Close the server before the engine.
func Share(eng *engine.Engine) (*Server, error) {
	s, err := newServer(Config{Tenants: map[string]*engine.Engine{DefaultTenant: eng}})
	if err != nil {
		return nil, err
	}
	if _, s.url, err = s.attach(DefaultTenant, eng); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Start serves the tenants on a TCP address, and shares each as [Share] does.
func Start(config Config) (*Server, error) {
	if config.Tokens == nil {
		return nil, errors.New("a server needs tokens")
	}
	s, err := newServer(config)
	if err != nil {
		return nil, err
	}
	listener, err := s.listen()
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	for _, name := range slices.Sorted(maps.Keys(config.Tenants)) {
		if err := s.Attach(name, config.Tenants[name]); err != nil {
			return nil, errors.Join(fmt.Errorf("the tenant %s: %w", name, err), listener.Close(), s.Close())
		}
	}
	mux := s.api(s.byToken)
	pages := console.New(s.consoleAccess, s.config.Logger)
	mux.Handle("/console/", pages)
	mux.Handle("GET /{$}", pages)
	s.serve(listener, s.ownSiteOnly(mux))
	return s, nil
}

func newServer(c Config) (*Server, error) {
	if c.MaxBody < 0 || c.MaxBody > 1<<32 || c.MaxRequests < 0 || c.MaxRequests > 1<<20 ||
		c.MaxConnections < 0 || c.MaxMemory < 0 || min(c.Timeout, c.TraceSettle, c.TraceIdle) < 0 {
		return nil, errors.New("a limit is negative, or past 4 GiB for a body or 1,048,576 requests")
	}
	c.Address, c.Logger = cmp.Or(c.Address, DefaultAddress), cmp.Or(c.Logger, slog.Default())
	c.MaxBody, c.MaxRequests, c.Timeout = cmp.Or(c.MaxBody, DefaultMaxBody), cmp.Or(c.MaxRequests, DefaultMaxRequests), cmp.Or(c.Timeout, DefaultTimeout)
	c.MaxConnections, c.MaxMemory = cmp.Or(c.MaxConnections, DefaultMaxConnections), cmp.Or(c.MaxMemory, DefaultMaxMemory)
	c.MaxConnections = int(min(uint64(c.MaxConnections), maxOpenFiles()/2))
	s := &Server{config: c, tenants: map[string]*tenant{}, failed: make(chan error, 1)}
	for _, name := range slices.AppendSeq(slices.Clone(c.Expected), maps.Keys(c.Tenants)) {
		if err := checkName("tenant", name); err != nil {
			return nil, err
		}
		s.tenants[name] = nil
	}
	if len(s.tenants) == 0 {
		return nil, errors.New("a server needs a tenant")
	}
	s.memory = newMemory(c.MaxMemory, min(c.Timeout/3, 10*time.Second), len(s.tenants) > 1)
	s.closing, s.startClose = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	return s, nil
}

func (s *Server) share(t *tenant) (url string, _ error) {
	if err := t.ledger.Share(); err != nil {
		return "", err
	}
	socket, err := listenInFolder(t.engine.Dir())
	if err != nil {
		return "", fmt.Errorf("the socket in the ledger's folder: %w", err)
	}
	s.serve(socket, s.api(func(*http.Request) (caller, error) {
		return caller{tenant: t, role: Admin, name: DefaultTokenName}, nil
	}))
	return "unix:" + socket.path, nil
}

// URL returns the address for a client: that of the TCP listener or, after [Share], the socket's.
func (s *Server) URL() string { return s.url }

// Wait returns nil once the context ends or the server is closed, and an error if it can no longer listen.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case err := <-s.failed:
		return err
	case <-ctx.Done():
	case <-s.closing.Done():
	}
	return nil
}

// Close takes no more requests, ends long polls and tails, and gives the others ten seconds. The engines stay open.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() error {
	// Under the lock, so that no tenant is attached from here on.
	s.mu.Lock()
	s.startClose()
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	var all sync.WaitGroup
	failures := make([]error, len(s.listening))
	for i, server := range s.listening {
		all.Go(func() {
			if failures[i] = server.Shutdown(ctx); errors.Is(failures[i], context.DeadlineExceeded) {
				s.config.Logger.Warn("breaking off the requests that are still under way")
				failures[i] = server.Close()
			}
		})
	}
	all.Wait()
	s.handlers.Lock()
	defer s.handlers.Unlock()
	for _, t := range s.attached() {
		t.close()
	}
	return errors.Join(failures...)
}
