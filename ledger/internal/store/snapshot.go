package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const snapshotAttempts = 200

// snapshot is a store's folder at one moment: its tables held open, and its other files copied into memory.
type snapshot struct {
	vfs.FS
	dir    string
	tables map[string]vfs.File
	wals   []wal // oldest first
}

type wal struct {
	name    string
	content []byte
}

type heldTable struct{ vfs.File }

func (heldTable) Close() error { return nil }

func (s *snapshot) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if table, held := s.tables[s.PathBase(name)]; held {
		return heldTable{table}, nil
	}
	return s.FS.Open(name, options...)
}

func (s *snapshot) Stat(name string) (vfs.FileInfo, error) {
	if table, held := s.tables[s.PathBase(name)]; held {
		return table.Stat()
	}
	return s.FS.Stat(name)
}

func (s *snapshot) Close() (err error) {
	for _, table := range s.tables {
		err = errors.Join(err, table.Close())
	}
	return err
}

func takeSnapshot(files vfs.FS, dir string) (*snapshot, error) {
	s := &snapshot{FS: vfs.NewMem(), dir: "/store", tables: map[string]vfs.File{}}
	names, err := files.List(dir)
	err = cmp.Or(err, s.MkdirAll(s.dir, 0o700))
	// File numbers are padded to six digits only.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	for i := 0; i < len(names) && err == nil; i++ {
		// Closing a lock file would give up this process's lock on it.
		if names[i] == "LOCK" {
			continue
		}
		// A file that has gone since the listing was out of use, or else the snapshot will not open.
		if err = s.take(files, dir, names[i]); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *snapshot) take(files vfs.FS, dir, name string) error {
	file, err := files.Open(files.PathJoin(dir, name))
	if err != nil {
		return err
	}
	if isTable(name) {
		s.tables[name] = file
		return s.put(name, nil)
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err == nil && isWAL(name) {
		s.wals = append(s.wals, wal{name, content})
		return nil
	}
	return cmp.Or(err, s.put(name, content))
}

func (s *snapshot) put(name string, content []byte) error {
	file, err := s.Create(s.PathJoin(s.dir, name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(slices.Clone(content))
	return errors.Join(err, file.Close())
}

func (s *snapshot) walBytes() (total int) {
	for _, w := range s.wals {
		total += len(w.content)
	}
	return total
}

// open opens the snapshot for reading, with that many bytes of its WALs and past any known damage.
func (s *snapshot) open(walBytes int, damage error) (*Store, error) {
	if err := s.putWALs(walBytes); err != nil {
		return nil, err
	}
	return open(s, s.dir, true, damage)
}

func (s *snapshot) putWALs(walBytes int) error {
	for _, w := range s.wals {
		_ = s.Remove(s.PathJoin(s.dir, w.name)) // it is there only after an earlier attempt
		if walBytes <= 0 {
			continue
		}
		if err := s.put(w.name, w.content[:min(walBytes, len(w.content))]); err != nil {
			return err
		}
		walBytes -= len(w.content)
	}
	return nil
}

// OpenLive opens, for reading, a store that another process is writing to. The result has all that was durable
// before the call, and perhaps more that is not: only a checkpoint says how much of it counts.
func OpenLive(ctx context.Context, files vfs.FS, dir string) (s *Store, err error) {
	for range snapshotAttempts {
		if s, err = openSteady(files, dir); err == nil || errors.Is(err, ErrNewer) {
			return s, err
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, err
}

// openSteady succeeds only if the manifest stood still, since no file that it needs is then removed or written over.
func openSteady(files vfs.FS, dir string) (*Store, error) {
	before, err := manifestState(files, dir)
	if err != nil {
		return nil, err
	}
	view, err := takeSnapshot(files, dir)
	if err != nil {
		return nil, err
	}
	if after, err := manifestState(files, dir); err != nil || after != before {
		return nil, errors.Join(cmp.Or(err, errors.New("the store changes too fast to be copied")), view.Close())
	}
	s, err := view.open(view.walBytes(), nil)
	if err != nil {
		return nil, errors.Join(err, view.Close())
	}
	s.view, view.wals = view, nil
	return s, nil
}

func manifestState(files vfs.FS, dir string) (string, error) {
	names, err := files.List(dir)
	slices.Sort(names)
	var state []byte
	for _, name := range names {
		if isManifest(name) || isMarker(name) {
			info, err := files.Stat(files.PathJoin(dir, name))
			if err != nil {
				return "", err
			}
			state = fmt.Appendln(state, name, info.Size())
		}
	}
	return string(state), err
}

// salvageWAL opens a store whose WAL is damaged, as far as the damage. If that is not what is wrong, it returns cause.
func salvageWAL(files vfs.FS, dir string, cause error) (*Store, error) {
	view, err := takeSnapshot(files, dir)
	if err != nil {
		return nil, cause
	}
	firstBad := sort.Search(view.walBytes(), func(n int) bool {
		s, err := view.open(n, cause)
		return err != nil || s.Close() != nil
	})
	s, err := view.open(firstBad-1, cause)
	if err != nil {
		return nil, errors.Join(cause, view.Close())
	}
	s.view, view.wals = view, nil
	damage := fmt.Errorf("its WAL can be read up to log index %d only: %w", s.Size(), cause)
	s.damage.Store(&damage)
	s.lost = true
	return s, nil
}
