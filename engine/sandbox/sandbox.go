// Package sandbox runs tools as WebAssembly modules that can use only what their [Manifest] grants.
//
// A module is a WASI command: it reads the call's arguments as JSON from standard input, and
// writes its result as JSON to standard output. Package guest helps to write one in Go.
//
// Each attempt records the module's hash and every answer that the host gave it, so
// [Sandbox.Reexecute] can run it again with no network and no folder. A module that asks for
// something that it was not granted is stopped there, and the denial is an event.
package sandbox

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/docket-ledger/docket/event"
)

// Config describes a sandbox. The zero Config keeps nothing on disk and uses the machine's network.
type Config struct {
	// Modules is a folder that keeps each tool's module under its hash, for re-execution. See [ModulesIn].
	Modules string
	// Cache is a folder that keeps compiled modules between processes. It holds
	// machine code that runs outside the sandbox, so nobody else may write to it.
	Cache string

	// Resolve returns a name's addresses. Dial is given only addresses that have passed the manifest.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	// RootCAs replaces the system's certificate authorities.
	RootCAs *x509.CertPool
	// Authorize may add headers to each request that has passed the manifest, and to each
	// redirect. Neither the module nor the ledger sees them, so this is the place for secrets.
	Authorize func(*http.Request) error
}

// Sandbox compiles and runs modules. It is safe for concurrent use, and executions share nothing.
type Sandbox struct {
	config  Config
	runtime wazero.Runtime
	cache   wazero.CompilationCache

	mu      sync.Mutex
	modules map[event.Hash]*module
}

// New returns a sandbox. Close it after the engines that have its tools.
func New(ctx context.Context, config Config) (*Sandbox, error) {
	if config.Resolve == nil {
		config.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	s := &Sandbox{config: config, cache: wazero.NewCompilationCache(), modules: map[event.Hash]*module{}}
	if config.Cache != "" {
		var err error
		if s.cache, err = wazero.NewCompilationCacheWithDir(config.Cache); err != nil {
			return nil, fmt.Errorf("the cache of compiled modules: %w", err)
		}
	}
	// Reference types would let a table grow past any memory limit.
	s.runtime = wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2&^api.CoreFeatureReferenceTypes).
		WithCloseOnContextDone(true).WithDebugInfoEnabled(false).WithCompilationCache(s.cache))
	if err := cmp.Or(provideWASI(ctx, s.runtime), provideHost(ctx, s.runtime)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close frees the compiled modules.
func (s *Sandbox) Close() error {
	return errors.Join(s.runtime.Close(context.Background()), s.cache.Close(context.Background()))
}
