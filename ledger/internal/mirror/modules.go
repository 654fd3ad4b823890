package mirror

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"path"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/modules"
)

// ErrDamagedModule marks a module in the ledger's folder that does not have its hash.
var ErrDamagedModule = errors.New("a module of the sandbox is damaged")

// Modules are those of the sandbox that the ledger keeps.
type Modules interface {
	List() ([]event.Hash, error)
	// Read returns ErrDamagedModule unless the content has the hash.
	Read(event.Hash) ([]byte, error)
}

func moduleName(hash event.Hash) string {
	return path.Join(modulesFolder, hash.String()[:2], modules.FileName(hash))
}

func (m Mirror) listModules(ctx context.Context) (hashes []event.Hash, _ error) {
	for name, err := range m.Log.List(ctx, modulesFolder, "") {
		if errors.Is(err, fs.ErrNotExist) && hashes == nil {
			break // the folder comes with the first module
		} else if err != nil {
			return nil, failed(modulesFolder, err)
		}
		if hash, ok := modules.ParseFileName(path.Base(name)); ok && moduleName(hash) == name {
			hashes = append(hashes, hash)
		}
	}
	return hashes, nil
}

// ReadModules gives visit each module, once it has checked its hash.
func (m Mirror) ReadModules(ctx context.Context, visit func(wasm []byte) error) error {
	hashes, err := m.listModules(ctx)
	if err != nil {
		return err
	}
	for _, hash := range hashes {
		wasm, err := m.Log.Get(ctx, moduleName(hash), modules.MaxSize)
		if err != nil {
			return failed(moduleName(hash), err)
		}
		if sha256.Sum256(wasm) != hash {
			return unfit("%s is damaged", moduleName(hash))
		}
		if err := visit(wasm); err != nil {
			return err
		}
	}
	return nil
}

// SendModules uploads the modules that the mirror is not known to have. One that is damaged is left out, and a check names it.
func (w *Writer) SendModules(ctx context.Context) error {
	kept, err := w.source.Modules.List()
	if err != nil || len(kept) == 0 {
		return err
	}
	if w.modules == nil {
		sent, err := w.mirror.listModules(ctx)
		if err != nil {
			return err
		}
		w.modules = map[event.Hash]bool{}
		for _, hash := range sent {
			w.modules[hash] = true
		}
	}
	for _, hash := range kept {
		if w.modules[hash] {
			continue
		}
		if err := w.sendModule(ctx, hash); err != nil && !errors.Is(err, ErrDamagedModule) {
			return err
		}
		w.modules[hash] = true
	}
	return nil
}

func (w *Writer) sendModule(ctx context.Context, hash event.Hash) error {
	wasm, err := w.source.Modules.Read(hash)
	if err != nil {
		return err
	}
	// This keeps the folder from being made where a volume should be mounted.
	if err := w.checkLastStep(ctx); err != nil {
		return err
	}
	if err := w.mirror.Log.Prepare(ctx, modulesFolder); err != nil {
		return failed(modulesFolder, err)
	}
	if err := create(ctx, w.mirror.Log, moduleName(hash), wasm); err != nil {
		return err
	}
	w.newModules = append(w.newModules, file{w.mirror.Log, moduleName(hash)})
	w.source.Progress()
	return nil
}

// ForgetModules has the next SendModules ask the mirror again which it has.
func (w *Writer) ForgetModules() { w.modules = nil }
