package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/modules"
)

const entryPoint = "_start"

var errModuleSize = fmt.Errorf("it is past the limit of %s", size(MaxModuleSize))

// module is compiled code. Its hash is that of the bytes that the user gave.
type module struct {
	hash     event.Hash
	compiled wazero.CompiledModule
}

func (m *module) fits(limit int64) error {
	if least := int64(m.compiled.ExportedMemories()["memory"].Min()) * wasmPageSize; least > limit {
		return fmt.Errorf("it needs %s of memory to start, and its limit is %s", size(least), size(limit))
	}
	return nil
}

// Load compiles a module, once, and returns the SHA-256 by which [Sandbox.Reexecute] can then find it.
func (s *Sandbox) Load(ctx context.Context, wasm []byte) (event.Hash, error) {
	m, err := s.load(ctx, wasm)
	if err != nil {
		return event.Hash{}, err
	}
	return m.hash, nil
}

func (s *Sandbox) load(ctx context.Context, wasm []byte) (*module, error) {
	hash := event.Hash(sha256.Sum256(wasm))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.modules[hash] == nil {
		compiled, err := s.compile(ctx, wasm)
		if err != nil {
			return nil, fmt.Errorf("the module: %w", err)
		}
		s.modules[hash] = &module{hash, compiled}
	}
	return s.modules[hash], nil
}

func (s *Sandbox) compile(ctx context.Context, wasm []byte) (compiled wazero.CompiledModule, err error) {
	if len(wasm) > MaxModuleSize {
		return nil, errModuleSize
	}
	if wasm, err = harden(wasm); err != nil {
		return nil, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it cannot be compiled: %v", cause)
		}
	}()
	if compiled, err = s.runtime.CompileModule(ctx, wasm); err != nil {
		if strings.Contains(err.Error(), "compilationcache") {
			return nil, fmt.Errorf("the cache in %s is damaged, and can be deleted: %w", s.config.Cache, err)
		}
		return nil, err
	}
	if err := s.checkInterface(compiled); err != nil {
		return nil, errors.Join(err, compiled.Close(ctx))
	}
	return compiled, nil
}

func (s *Sandbox) checkInterface(compiled wazero.CompiledModule) error {
	if start := compiled.ExportedFunctions()[entryPoint]; start == nil || len(start.ParamTypes()) > 0 ||
		compiled.ExportedMemories()["memory"] == nil {
		return errNotACommand
	}
	for _, imported := range compiled.ImportedFunctions() {
		from, name, _ := imported.Import()
		if host := s.runtime.Module(from); host != nil {
			offered := host.ExportedFunctionDefinitions()[name]
			if offered != nil && slices.Equal(offered.ParamTypes(), imported.ParamTypes()) && slices.Equal(offered.ResultTypes(), imported.ResultTypes()) {
				continue
			}
		}
		return notOffered(from, name)
	}
	return nil
}

// ModulesIn returns the folder for [Config.Modules] in which docket replay looks for a ledger's modules.
// Backups and mirrors hold what is there.
func ModulesIn(ledgerFolder string) string { return filepath.Join(ledgerFolder, modules.Folder) }

func (s *Sandbox) keptPath(hash event.Hash) string {
	return filepath.Join(s.config.Modules, modules.FileName(hash))
}

// keep makes a copy of a module durable before any event names it.
func (s *Sandbox) keep(hash event.Hash, wasm []byte) error {
	if _, err := s.readKept(hash); s.config.Modules == "" || err == nil {
		return nil
	}
	// This may come before the ledger is created, and must not make the path to a volume that is not mounted.
	for _, dir := range []string{filepath.Dir(filepath.Clean(s.config.Modules)), s.config.Modules} {
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	draft, err := os.CreateTemp(s.config.Modules, ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(wasm)
	if err := cmp.Or(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), s.keptPath(hash)); err != nil {
		return err
	}
	if folder, err := os.Open(s.config.Modules); err == nil {
		_ = folder.Sync() // Windows cannot, and need not
		folder.Close()
	}
	return nil
}

func (s *Sandbox) readKept(hash event.Hash) ([]byte, error) {
	if s.config.Modules == "" {
		return nil, fs.ErrNotExist
	}
	wasm, err := ReadModule(s.keptPath(hash))
	if err == nil && sha256.Sum256(wasm) != hash {
		return nil, fmt.Errorf("%s does not have the hash in its name", s.keptPath(hash))
	}
	return wasm, err
}

// ReadModule reads a file of up to [MaxModuleSize] bytes.
func ReadModule(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	wasm, err := io.ReadAll(io.LimitReader(file, MaxModuleSize+1))
	if len(wasm) > MaxModuleSize {
		return nil, fmt.Errorf("%s: %w", path, errModuleSize)
	}
	return wasm, err
}

func (s *Sandbox) find(ctx context.Context, hash event.Hash) (*module, error) {
	s.mu.Lock()
	loaded := s.modules[hash]
	s.mu.Unlock()
	if loaded != nil {
		return loaded, nil
	}
	wasm, err := s.readKept(hash)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the module %s is not at hand", hash)
	} else if err != nil {
		return nil, err
	}
	return s.load(ctx, wasm)
}
