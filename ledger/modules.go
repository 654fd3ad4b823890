package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/modules"
	"github.com/docket-ledger/docket/ledger/internal/mirror"
)

// stagedModulesFolder holds the modules of a restore until all of it has been checked.
const stagedModulesFolder = modules.Folder + ".new"

// moduleFolder holds the sandbox's modules, each under its SHA-256. A module is there before any event names it.
type moduleFolder struct {
	files vfs.FS
	dir   string
}

func modulesIn(files vfs.FS, dir string) moduleFolder {
	return moduleFolder{files, filepath.Join(dir, modules.Folder)}
}

func (f moduleFolder) path(hash event.Hash) string {
	return filepath.Join(f.dir, modules.FileName(hash))
}

// List returns the hashes in order.
func (f moduleFolder) List() (hashes []event.Hash, _ error) {
	names, err := f.files.List(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", ErrRead, err)
	}
	slices.Sort(names)
	for _, name := range names {
		if hash, ok := modules.ParseFileName(name); ok {
			hashes = append(hashes, hash)
		}
	}
	return hashes, nil
}

// Read returns a module that has its hash.
func (f moduleFolder) Read(hash event.Hash) ([]byte, error) {
	file, err := f.files.Open(f.path(hash))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRead, err)
	}
	defer file.Close()
	wasm, err := io.ReadAll(io.LimitReader(file, modules.MaxSize))
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrRead, f.path(hash), err)
	}
	if sha256.Sum256(wasm) != hash {
		return nil, fmt.Errorf("%w: %s does not have the hash in its name; replace it, or remove it", mirror.ErrDamagedModule, f.path(hash))
	}
	return wasm, nil
}

// each visits the modules that are sound, and returns the damage of the others.
func (f moduleFolder) each(ctx context.Context, visit func(wasm []byte) error) (damage, _ error) {
	hashes, err := f.List()
	if err != nil {
		return nil, err
	}
	for _, hash := range hashes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		wasm, err := f.Read(hash)
		if errors.Is(err, mirror.ErrDamagedModule) {
			damage = errors.Join(damage, err)
			continue
		}
		if err == nil {
			err = visit(wasm)
		}
		if err != nil {
			return nil, err
		}
	}
	return damage, nil
}

func (f moduleFolder) add(wasm []byte) error {
	if err := makeFolder(f.files, f.dir); err != nil {
		return err
	}
	return replaceFile(f.files, f.path(sha256.Sum256(wasm)), wasm)
}

// moveTo moves the modules into another folder, which may have some already.
func (f moduleFolder) moveTo(final moduleFolder) error {
	hashes, err := f.List()
	if err != nil || len(hashes) == 0 {
		return err
	}
	if err := makeFolder(final.files, final.dir); err != nil {
		return err
	}
	for _, hash := range hashes {
		if err := renameDurably(f.files, f.path(hash), final.path(hash)); err != nil {
			return err
		}
	}
	return f.files.RemoveAll(f.dir)
}
