package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/paths"
)

// windDown is how long the engine waits for a stopped module's recording.
const windDown = 30 * time.Second

// Tool returns a tool that runs a module under a manifest. Relative folders start at the working directory.
//
// Its risk and capabilities are left to the policy, or for the caller to fill in, like the rest of its
// contract. A call is denied unless they cover the manifest: see [Manifest.Capabilities].
func (s *Sandbox) Tool(ctx context.Context, name string, wasm []byte, manifest Manifest) (engine.Tool, error) {
	t, err := s.newTool(ctx, wasm, manifest)
	if err != nil {
		return engine.Tool{}, fmt.Errorf("the tool %.128q: %w", name, err)
	}
	return engine.Tool{Name: name, Run: t.run, Timeout: t.grants.Time + windDown, Grace: windDown}, nil
}

type tool struct {
	sandbox *Sandbox
	module  *module
	grants  *grants
}

func (s *Sandbox) newTool(ctx context.Context, wasm []byte, manifest Manifest) (t tool, err error) {
	t.sandbox = s
	if t.grants, err = manifest.compile(); err != nil {
		return t, err
	}
	for name, folder := range t.grants.Folders {
		if folder.Path, err = existingFolder(folder.Path); err != nil {
			return t, fmt.Errorf("the folder %s: %w", name, err)
		}
		if own := s.reachedBy(folder); own != "" {
			return t, fmt.Errorf("the folder %s overlaps %s, which no module may reach; give it a folder of its own", name, own)
		}
		t.grants.Folders[name] = folder
	}
	if t.module, err = s.load(ctx, wasm); err != nil {
		return t, err
	}
	if err := t.module.fits(t.grants.Memory); err != nil {
		return t, err
	}
	if err := s.keep(t.module.hash, wasm); err != nil {
		return t, fmt.Errorf("keeping its module: %w", err)
	}
	return t, nil
}

// reachedBy returns the sandbox's own folder that a grant would expose, if there is one.
// The modules lie beside the ledger's keys, and the cache has code that runs outside the sandbox.
func (s *Sandbox) reachedBy(folder Folder) string {
	switch modules, cache := s.config.Modules, s.config.Cache; {
	case modules != "" && paths.Overlap(folder.Path, modules):
		return modules
	case cache != "" && folder.Writable && paths.Overlap(folder.Path, cache):
		return cache
	}
	return ""
}

func existingFolder(path string) (string, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return "", err
	}
	defer root.Close()
	return filepath.Abs(path)
}

func (t tool) run(ctx context.Context, call engine.Invocation) ([]byte, error) {
	given := &recorder{exchanges: []exchange{}}
	x := &execution{
		module: t.module, grants: t.grants, arguments: call.Arguments, idempotencyKey: call.IdempotencyKey, source: given, config: &t.sandbox.config,
	}
	if !t.grants.Random {
		rand.Read(x.seed[:])
	}
	files := &folders{x: x}
	defer files.close()
	if x.denial = t.grants.exceeds(call.Risk, call.Capabilities); x.denial != nil {
		x.end(event.SandboxStopped, "%s", x.denial)
	} else if err := files.mount(); err != nil {
		x.end(event.SandboxInterrupted, "%v", err)
	} else {
		x.run(ctx, t.sandbox.runtime, t.grants.Time, x.world(files))
	}
	if err := x.record(call, given.exchanges); err != nil {
		// No result is handed on without its recording.
		x.outcome, x.detail = event.SandboxHostLimit, fmt.Sprintf("it cannot be recorded: %v", err)
	}
	if err := x.failure(call.Risk, given.waitedForNetwork()); err != nil {
		return nil, err
	}
	return x.stdout, nil
}

// waitedForNetwork reports whether the module was stopped within a request, which might be quicker another time.
func (r *recorder) waitedForNetwork() bool {
	last := len(r.exchanges) - 1
	return last >= 0 && r.exchanges[last].Stopped && strings.HasPrefix(r.exchanges[last].Ask, "http ")
}

func (x *execution) record(call engine.Invocation, exchanges []exchange) error {
	note := func(body event.Body, content any) error {
		payload, err := action.Marshal(content)
		if err != nil {
			return err
		}
		return call.Record(body, payload)
	}
	if x.denial != nil {
		if err := note(event.SandboxDenied{Kind: x.denial.kind}, x.denial); err != nil {
			return err
		}
	}
	return note(event.SandboxRun{Outcome: x.outcome, Reached: x.reached}, recording{
		Version: recordingVersion, Module: x.module.hash, Detail: x.detail, Manifest: x.grants.Manifest,
		Seed: x.seed, Output: x.outputDigest(), Stderr: x.messages(), Exchanges: exchanges,
	})
}
