package server

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/server/internal/traces"
)

// tenant is one ledger, with limits and metrics that no other shares.
type tenant struct {
	name    string
	engine  *engine.Engine
	ledger  *ledger.Ledger
	lanes   *lanes
	metrics *metrics
	runs    runCache
	// tiling, ruling and holds each let one request at a time look and then write.
	tiling, ruling, holds sync.Mutex
	// tiled is the size of the log when its tiles were last copied.
	tiled uint64

	mu      sync.Mutex
	byToken map[string]*lanes

	receiver  func() *traces.Receiver
	receiving atomic.Bool
}

var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// checkName is for the name of a tenant or a token.
func checkName(whose, name string) error {
	if !plainName.MatchString(name) {
		return fmt.Errorf("a %s's name is up to 63 lower-case letters, digits, \"_\" and \"-\", and not %.80q", whose, name)
	}
	return nil
}

func newTenant(c Config, name string, eng *engine.Engine) *tenant {
	t := &tenant{name: name, engine: eng, ledger: eng.Ledger(), lanes: newTenantLanes(c), byToken: map[string]*lanes{}}
	t.metrics = newMetrics(t)
	t.receiver = sync.OnceValue(func() *traces.Receiver {
		t.receiving.Store(true)
		return traces.New(t.ledger, traces.Options{
			MaxBody: min(c.MaxBody, traces.DefaultMaxBody), Settle: c.TraceSettle, Idle: c.TraceIdle,
			SubjectAttributes: c.SubjectAttributes, Logger: c.Logger.With("tenant", name),
		})
	})
	return t
}

// Attach serves one of the tenants that [Config.Expected] names from now on. The caller closes the engine, after the server.
func (s *Server) Attach(name string, eng *engine.Engine) error {
	// Close waits for this as for a request, and so finds the receiver.
	if !s.handlers.TryRLock() {
		return errNotExpected
	}
	defer s.handlers.RUnlock()
	t, _, err := s.attach(name, eng)
	if err == nil {
		// Now, so that the traces which an earlier process left open are sealed.
		t.receiver()
	}
	return err
}

var errNotExpected = errors.New("the server does not expect it, or is closing")

// attach also shares the tenant, and returns the address of its socket.
func (s *Server) attach(name string, eng *engine.Engine) (_ *tenant, url string, err error) {
	if eng == nil {
		return nil, "", errors.New("it has no engine")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, expected := s.tenants[name]; known != nil || !expected || s.closing.Err() != nil {
		return nil, "", errNotExpected
	}
	for _, other := range s.tenants {
		if other != nil && output.SameFile(other.engine.Dir(), eng.Dir()) {
			return nil, "", fmt.Errorf("%s and %s have one ledger, and would see each other's runs", other.name, name)
		}
	}
	t := newTenant(s.config, name, eng)
	if url, err = s.share(t); err == nil {
		s.tenants[name] = t
	}
	return t, url, err
}

// tenantCalled refuses a tenant that is not attached.
func (s *Server) tenantCalled(name string) (*tenant, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch t, known := s.tenants[name]; {
	case !known:
		return nil, refuse(client.ErrForbidden, "this server does not serve the token's tenant")
	case t == nil:
		return nil, refuse(client.ErrUnavailable, "the tenant's ledger is not open; the server's log says why")
	default:
		return t, nil
	}
}

func (s *Server) attached() []*tenant {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(s.tenants)), func(t *tenant) bool { return t == nil })
}

// fault is why the tenant is not in order, if it is not.
func (t *tenant) fault() error {
	if fault := t.ledger.Status().Fault; fault != nil {
		return fault
	}
	return t.ledger.CheckAppend()
}

func (t *tenant) close() {
	if t.receiving.Load() {
		t.receiver().Close()
	}
}
