package objects

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Draft ends the name under which a folder holds a file that is not whole yet. A crash can leave one behind.
const Draft = ".draft"

// folder needs hard links: making one is the conditional write, on NFS too.
type folder struct {
	files vfs.FS
	root  string
}

func (f *folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

func (f *folder) Prepare(_ context.Context, folders ...string) error {
	for _, name := range folders {
		if err := f.make(f.path(name), true); err != nil {
			return err
		}
	}
	return nil
}

// make creates a folder durably, and its parents if it may.
func (f *folder) make(dir string, parents bool) error {
	parent := filepath.Dir(dir)
	_, err := f.files.Stat(parent)
	if errors.Is(err, fs.ErrNotExist) && parents && parent != dir {
		err = f.make(parent, true)
	}
	if err != nil {
		return err
	}
	return cmp.Or(f.files.MkdirAll(dir, 0o700), f.sync(parent))
}

func (f *folder) sync(dir string) error {
	opened, err := f.files.OpenDir(dir)
	if err != nil {
		return err
	}
	return cmp.Or(opened.Sync(), opened.Close())
}

func (f *folder) Create(ctx context.Context, name string, content []byte) error {
	return f.write(ctx, name, content, f.files.Link)
}

func (f *folder) Replace(ctx context.Context, name string, content []byte) error {
	return f.write(ctx, name, content, f.files.Rename)
}

func (f *folder) write(ctx context.Context, name string, content []byte, publish func(draft, final string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	final := f.path(name)
	dir, draft := filepath.Dir(final), final+"."+rand.Text()[:8]+Draft
	// Each time, since whoever made it may have crashed before it was durable.
	if strings.Count(name, "/") > 1 {
		if err := f.make(dir, false); err != nil {
			return err
		}
	}
	err := f.fill(draft, content)
	if err == nil {
		err = publish(draft, final)
	}
	if errors.Is(err, fs.ErrExist) {
		err = ErrExists
	}
	return cmp.Or(f.unlink(draft), err)
}

func (f *folder) fill(path string, content []byte) error {
	file, err := f.files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	// A vfs.File may scribble on what it is given.
	for piece := range slices.Chunk(content, 1<<20) {
		if _, err = file.Write(bytes.Clone(piece)); err != nil {
			break
		}
	}
	return cmp.Or(err, file.Sync(), file.Close())
}

func (f *folder) Remove(_ context.Context, name string) error { return f.unlink(f.path(name)) }

func (f *folder) unlink(path string) error {
	if err := f.files.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.sync(filepath.Dir(path))
}

func (f *folder) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := f.files.Open(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMissing
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return readWhole(file, info.Size(), limit)
}

func (f *folder) Exists(ctx context.Context, name string) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	// Opening it, unlike Stat, makes an NFS client ask the server.
	file, err := f.files.Open(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, file.Close()
}

func readWhole(r io.Reader, size int64, limit int) ([]byte, error) {
	if size < 0 || size > int64(limit) {
		return nil, ErrTooLarge
	}
	content := make([]byte, size)
	_, err := io.ReadFull(r, content)
	return content, err
}

// List takes the two levels of names that Prepare and write make. It fails if the top folder is missing.
func (f *folder) List(ctx context.Context, top, after string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		shards, err := f.sorted(top)
		for _, shard := range shards {
			if shard < path.Dir(after) || !f.isFolder(shard) {
				continue
			}
			var names []string
			if names, err = f.sorted(shard); cmp.Or(err, ctx.Err()) != nil {
				break
			}
			for _, name := range names {
				if name > after && !yield(name, nil) {
					return
				}
			}
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			yield("", err)
		}
	}
}

// isFolder errs towards yes, so that a failure shows in the listing.
func (f *folder) isFolder(name string) bool {
	info, err := f.files.Stat(f.path(name))
	return err != nil || info.IsDir()
}

func (f *folder) sorted(name string) ([]string, error) {
	names, err := f.files.List(f.path(name))
	for i := range names {
		names[i] = name + "/" + names[i]
	}
	slices.Sort(names)
	return names, err
}

func (f *folder) Superseded(context.Context, string) ([]string, error) { return nil, nil }

func (f *folder) CheckErasable(context.Context, string) error { return nil }
