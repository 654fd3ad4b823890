package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/server"
	"github.com/docket-ledger/docket/signer"
)

const (
	// openPatience is how long a server's start waits for the last tenants, once one is open.
	openPatience = 10 * time.Second
	// A tenant that does not open is tried again, after pauses that grow from the first to the longest.
	firstReopen, longestReopen = time.Second, time.Minute
)

// tenantOpener opens each tenant by itself, so that one which fails or hangs keeps no other down.
type tenantOpener struct {
	app    *app
	logger *slog.Logger
	count  int
	// cacheSize is each ledger's.
	cacheSize int64
	// tried gets the outcome of each tenant's first attempt.
	tried chan error
	// asking lets one tenant at a time ask for a passphrase.
	asking sync.Mutex

	mu      sync.Mutex
	engines map[string]*engine.Engine
	server  *server.Server
	closed  bool
}

func (a *app) openTenants(ctx context.Context, tenants map[string]tenantEntry, config server.Config) *tenantOpener {
	o := &tenantOpener{
		app: a, logger: config.Logger, count: len(tenants), cacheSize: max(cachesOf(config.MaxMemory)/int64(len(tenants)), 1),
		tried: make(chan error, len(tenants)), engines: map[string]*engine.Engine{},
	}
	for name, entry := range tenants {
		go o.keepOpening(ctx, name, entry)
	}
	return o
}

func (o *tenantOpener) keepOpening(ctx context.Context, name string, entry tenantEntry) {
	for pause := firstReopen; ; pause = min(2*pause, longestReopen) {
		eng, err := o.open(name, entry, pause == firstReopen)
		if err == nil {
			o.add(name, eng)
		} else if o.count > 1 {
			o.logger.Error("a tenant is not served, because its ledger does not open", "tenant", name, "error", err)
			err = fmt.Errorf("the tenant %.80s: %w", name, err)
		}
		if pause == firstReopen {
			o.tried <- err
		}
		if err == nil {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// open asks for a passphrase only at the first attempt, when somebody may be there to give it.
func (o *tenantOpener) open(name string, entry tenantEntry, first bool) (_ *engine.Engine, err error) {
	var config engine.Config
	if entry.Policy != "" {
		if config.Policy, err = gate.Load(entry.Policy); err != nil {
			return nil, err
		}
	}
	// An engine would create a ledger that is missing.
	if err := checkIsLedger(entry.Dir); err != nil {
		return nil, err
	}
	config.Ledger.Shared, config.Ledger.CacheSize = true, o.cacheSize
	if name == server.DefaultTenant {
		config.Ledger.Origin = o.app.origin
	}
	eng, err := engine.Open(entry.Dir, config)
	if errors.Is(err, signer.ErrPassphrase) {
		config.Ledger.Passphrase = sync.OnceValues(func() ([]byte, error) { return o.passphrase(name, first) })
		eng, err = engine.Open(entry.Dir, config)
	}
	if err == nil && config.Policy != nil {
		for _, warning := range config.Policy.Warnings() {
			warn("the policy of the tenant %s: %s", name, warning)
		}
	}
	return eng, err
}

func (o *tenantOpener) passphrase(name string, mayAsk bool) ([]byte, error) {
	if !mayAsk && os.Getenv(passphraseVariable) == "" {
		return nil, signer.ErrPassphrase
	}
	prompt := "Passphrase of the ledger's keys: "
	if o.count > 1 {
		prompt = "Passphrase of the keys of the tenant " + name + ": "
	}
	o.asking.Lock()
	defer o.asking.Unlock()
	return o.app.passphrase(prompt)()
}

func (o *tenantOpener) add(name string, eng *engine.Engine) {
	// In a store that has not kept its payloads' sizes, this reads it through, which no request should wait for.
	_, _ = eng.Ledger().LogSizes() // a request meets the error again
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		_ = eng.Close() // nothing was recorded through it
		return
	}
	if o.engines[name] = eng; o.server != nil && o.attach(name) == nil {
		o.logger.Info("a tenant is served from now on", "tenant", name)
	}
}

func (o *tenantOpener) attach(name string) error {
	err := o.server.Attach(name, o.engines[name])
	if err != nil && o.count > 1 {
		o.logger.Error("a tenant is not served until the next start", "tenant", name, "error", err)
	}
	return err
}

// awaitFirst fails if no tenant opens.
func (o *tenantOpener) awaitFirst() (failed error) {
	var patience <-chan time.Time
	for range o.count {
		select {
		case err := <-o.tried:
			if failed = errors.Join(failed, err); err == nil {
				patience = time.After(openPatience)
			}
		case <-patience:
			o.logger.Warn("starting without the tenants that are still opening")
			return nil
		case <-o.app.ctx.Done():
			return o.app.ctx.Err()
		}
	}
	if patience != nil {
		return nil
	}
	return failed
}

// attachTo gives the server the tenants that are open, and later the others. It fails if the server takes none.
func (o *tenantOpener) attachTo(s *server.Server) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.server = s
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(o.engines)) {
		if err := o.attach(name); err != nil {
			failures = append(failures, fmt.Errorf("the tenant %s: %w", name, err))
		}
	}
	if len(failures) < len(o.engines) {
		return nil
	}
	return errors.Join(failures...)
}

func (o *tenantOpener) close() (failed error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	for name, eng := range o.engines {
		if err := eng.Close(); err != nil {
			failed = errors.Join(failed, fmt.Errorf("the tenant %s: %w", name, err))
		}
	}
	return failed
}
