package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/server"
)

func (a *app) serveCommand() *cobra.Command {
	var config server.Config
	var policy, logLevel string
	var command *cobra.Command
	command = a.command("serve", "Serve the ledger over HTTP: the API, the console and OTLP", 0, 0, func([]string) error {
		var level slog.Level
		switch {
		case level.UnmarshalText([]byte(logLevel)) != nil:
			return usage("--log-level must be debug, info, warn or error")
		case (config.CertFile == "") != (config.KeyFile == ""):
			return usage("--tls-cert and --tls-key go together")
		case min(config.MaxBody, config.MaxMemory) <= 0 || config.MaxRequests <= 0 || min(config.Timeout, config.TraceSettle, config.TraceIdle) <= 0:
			return usage("--max-body, --max-memory, --max-requests, --timeout, --trace-settle and --trace-idle must be above 0")
		case config.Address == "" || policy == "" && command.Flag("policy").Changed:
			return usage("--listen and --policy cannot be empty")
		}
		options := &slog.HandlerOptions{Level: level}
		if config.Logger = slog.New(slog.NewTextHandler(os.Stderr, options)); a.json {
			config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
		}
		return a.serve(config, policy)
	})
	flags := command.Flags()
	flags.StringVar(&config.Address, "listen", server.DefaultAddress, "the `ADDRESS` to listen on; the port 0 takes any")
	flags.StringVar(&policy, "policy", "", "the policy `FILE` of governed runs; without one, reads are allowed and writes halted")
	flags.StringVar(&config.CertFile, "tls-cert", "", "serve HTTPS with the certificate chain in this `FILE`")
	flags.StringVar(&config.KeyFile, "tls-key", "", "the `FILE` with the certificate's key")
	flags.BoolVar(&config.AllowCleartext, "allow-cleartext", false, "permit an address that is not loopback without TLS, as behind a proxy")
	flags.StringArrayVar(&config.Hosts, "host", nil, "a `NAME` that requests may be addressed to, beside localhost and the certificate's; may be repeated")
	flags.Int64Var(&config.MaxBody, "max-body", server.DefaultMaxBody, "the largest request, in `BYTES`")
	flags.Int64Var(&config.MaxMemory, "max-memory", server.DefaultMaxMemory, "the `BYTES` that the requests of all tenants may hold together, beside one that overdraws")
	flags.IntVar(&config.MaxRequests, "max-requests", server.DefaultMaxRequests, "the `NUMBER` of writes, and of reads, that one tenant may have under way")
	flags.IntVar(&config.MaxConnections, "max-connections", server.DefaultMaxConnections, "the `NUMBER` of connections that may be open, up to half of the limit on open files")
	flags.DurationVar(&config.Timeout, "timeout", server.DefaultTimeout, "the `TIME` for a write, for a body to arrive, and for a reader to go on")
	flags.DurationVar(&config.TraceSettle, "trace-settle", server.DefaultTraceSettle, "seal a trace's run when no span has come for this `TIME`")
	flags.DurationVar(&config.TraceIdle, "trace-idle", server.DefaultTraceIdle, "the same `TIME` for a trace whose root span has not come")
	subjectAttributeFlag(command, &config.SubjectAttributes)
	flags.StringVar(&logLevel, "log-level", "info", "the least `LEVEL` to log; debug has every request")
	return command
}

func (a *app) serve(config server.Config, policy string) (err error) {
	tenants, err := a.tenants()
	if err != nil {
		return err
	}
	if own, found := tenants[server.DefaultTenant]; found {
		tenants[server.DefaultTenant] = tenantEntry{own.Dir, policy}
	} else if policy != "" {
		return usage("--policy is for the ledger of --dir, which has none; %s names each tenant's policy", tenantsFile)
	}
	config.Expected, config.Tokens = slices.Sorted(maps.Keys(tenants)), server.TokensIn(a.dir)
	if err := checkTenants(tenants, config.Tokens); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(a.ctx)
	defer cancel()
	go limitHeap(ctx, config.MaxMemory)
	opener := a.openTenants(ctx, tenants, config)
	defer func() { err = cmp.Or(err, opener.close()) }()
	if err := opener.awaitFirst(); err != nil {
		return err
	}
	s, err := server.Start(config)
	switch {
	case errors.Is(err, server.ErrCleartext):
		return hinted{err, "give --tls-cert and --tls-key or, behind a proxy that ends TLS, --allow-cleartext"}
	case errors.Is(err, syscall.EADDRINUSE):
		return hinted{err, "another server, or an OpenTelemetry collector, has that port; choose one with --listen"}
	case err != nil:
		return err
	}
	if err := opener.attachTo(s); err != nil {
		return errors.Join(err, s.Close())
	}
	if tokens, err := config.Tokens.List(); err != nil {
		warn("%v", err)
	} else if len(tokens) == 0 {
		warn("there is no token yet. Make one now, with the same --dir: docket token create --role write (or read, for the console)")
	}
	if err = cmp.Or(a.result(map[string]string{"url": s.URL()}, "Listening on "+s.URL()+"\n"), a.out.Flush()); err == nil {
		err = s.Wait(a.ctx)
	}
	config.Logger.Info("shutting down")
	return cmp.Or(err, s.Close())
}

// cachesOf returns what the caches of all ledgers share, beside the requests' memory.
func cachesOf(maxMemory int64) int64 { return maxMemory / 5 * 2 }

// heapMargin is room for the request that overdraws, beside those within --max-memory.
const heapMargin = 384 << 20

// limitHeap makes the collector free what large requests leave behind before the heap doubles. The limit follows what
// is in use, since one below that, as with many busy tenants, would keep the collector running all the time.
func limitHeap(ctx context.Context, maxMemory int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for {
		metrics.Read(live)
		debug.SetMemoryLimit(max(maxMemory+heapMargin, int64(live[0].Value.Uint64()/4*5)))
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
}
