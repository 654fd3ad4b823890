package ledger

import (
	"context"
	"errors"
	"iter"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/objects"
)

const mirrorHome = "/mirror"

var errLineCut = errors.New("the line is cut")

// site is a mirror on a disk of its own, which any number of machines reach through a line that can fail.
type site struct {
	t     testing.TB
	disk  *vfs.MemFS
	store objects.Store
	mode  MirrorMode
}

func newSite(t testing.TB, mode MirrorMode) *site { return siteOn(t, vfs.NewCrashableMem(), mode) }

func siteOn(t testing.TB, disk *vfs.MemFS, mode MirrorMode) *site {
	store, err := objects.Open(mirrorHome, objects.Access{Files: disk})
	check(t, err)
	return &site{t: t, disk: disk, store: store, mode: mode}
}

// machine is a disk and a line to the site.
type machine struct {
	objects.Store
	site *site
	disk *vfs.MemFS
	// guardLost is said in its restores.
	guardLost bool
	// fault, if set, stands between each request and the store.
	fault atomic.Pointer[func(verb, name string, do func() error) error]
}

func (s *site) machine() *machine {
	return &machine{Store: s.store, site: s, disk: vfs.NewCrashableMem()}
}

// withoutGuard returns a machine that may restore from a mirror in the mode copy.
func (s *site) withoutGuard() *machine {
	m := s.machine()
	m.guardLost = true
	return m
}

func (m *machine) options() Options {
	options := on(m.disk)
	options.GuardLost = m.guardLost
	options.wrapMirror = func(objects.Store) objects.Store { return m }
	return options
}

func (m *machine) create() *local {
	m.site.t.Helper()
	return createIn(m.site.t, home, Setup{Mirror: &Mirror{To: mirrorHome, Mode: m.site.mode}}, m.options())
}

func (m *machine) open() *local {
	m.site.t.Helper()
	return openIn(m.site.t, home, m.options())
}

func (m *machine) restore(how MirrorRestore) (Restored, error) {
	how.Mirror.To = mirrorHome
	return RestoreMirror(m.site.t.Context(), home, how, m.options())
}

func (m *machine) configure(text string) {
	check(m.site.t, replaceFile(m.disk, filepath.Join(home, configFile), []byte(text)))
}

// restored returns the ledger as a new machine gets it from the mirror alone.
func (s *site) restored() (*machine, *local) {
	s.t.Helper()
	m := s.machine()
	result, err := m.restore(MirrorRestore{})
	check(s.t, err)
	check(s.t, result.ReadOnly)
	return m, m.open()
}

// copy is restored without a write to the mirror.
func (s *site) copy() *local {
	s.t.Helper()
	m := s.withoutGuard()
	check(s.t, errorOf(m.restore(MirrorRestore{})))
	return openIn(s.t, home, readOnlyOn(m.disk))
}

func (m *machine) through(fault func(verb, name string, do func() error) error) {
	m.fault.Store(&fault)
}
func (m *machine) cut()  { m.through(func(string, string, func() error) error { return errLineCut }) }
func (m *machine) mend() { m.fault.Store(nil) }

// failFrom fails the nth request, which is lost or kept, and if it lasts all later ones. It reports whether that has come.
func (m *machine) failFrom(n int, kept, lasts bool) (reached func() bool) {
	var mu sync.Mutex
	count := 0
	m.through(func(_, _ string, do func() error) error {
		mu.Lock()
		defer mu.Unlock()
		if count++; count < n || count > n && !lasts {
			return do()
		}
		if count == n && kept {
			_ = do()
		}
		return errLineCut
	})
	return func() bool {
		mu.Lock()
		defer mu.Unlock()
		return count >= n
	}
}

func (m *machine) request(verb, name string, do func() error) error {
	if fault := m.fault.Load(); fault != nil {
		return (*fault)(verb, name, do)
	}
	return do()
}

func (m *machine) Create(ctx context.Context, name string, content []byte) error {
	return m.request("create", name, func() error { return m.Store.Create(context.WithoutCancel(ctx), name, content) })
}

func (m *machine) Replace(ctx context.Context, name string, content []byte) error {
	return m.request("replace", name, func() error { return m.Store.Replace(ctx, name, content) })
}

func (m *machine) Remove(ctx context.Context, name string) error {
	return m.request("remove", name, func() error { return m.Store.Remove(ctx, name) })
}

func (m *machine) Get(ctx context.Context, name string, limit int) (content []byte, err error) {
	err = m.request("get", name, func() (err error) {
		content, err = m.Store.Get(ctx, name, limit)
		return err
	})
	return content, err
}

func (m *machine) Exists(ctx context.Context, name string) (found bool, err error) {
	err = m.request("get", name, func() (err error) {
		found, err = m.Store.Exists(ctx, name)
		return err
	})
	return found, err
}

func (m *machine) List(ctx context.Context, folder, after string) iter.Seq2[string, error] {
	if err := m.request("list", folder, func() error { return nil }); err != nil {
		return func(yield func(string, error) bool) { yield("", err) }
	}
	return m.Store.List(ctx, folder, after)
}

// files returns the mirror's files by name.
func (s *site) files() map[string][]byte {
	files := map[string][]byte{}
	var walk func(dir string)
	walk = func(dir string) {
		names, err := s.disk.List(dir)
		check(s.t, err)
		for _, name := range names {
			path := s.disk.PathJoin(dir, name)
			if info, err := s.disk.Stat(path); err == nil && info.IsDir() {
				walk(path)
			} else if name := strings.TrimPrefix(path, mirrorHome+"/"); err == nil {
				files[name], _ = s.store.Get(context.Background(), name, 1<<30)
			}
		}
	}
	walk(mirrorHome)
	return files
}

func (s *site) holds(text string) bool {
	for _, content := range s.files() {
		if strings.Contains(string(content), text) {
			return true
		}
	}
	return false
}

func (s *site) wantSound(l *local) {
	s.t.Helper()
	checkpointOf(s.t, l)
	eventually(func() bool { return l.Status().Mirrored == l.Status().Size })
	checked, err := l.Check(s.t.Context())
	check(s.t, err)
	check(s.t, checked.Err())
	equal(s.t, "the mirrored events", checked.Mirrored, l.Status().Size)
}

func governed(name string) Opening {
	charter := &event.Charter{GateKey: make([]byte, 32), Budgets: event.Budgets{BreakerFailures: 1}}
	return Opening{Name: name, Charter: charter, Events: []event.Draft{{Body: event.FingerprintKey{}, Payload: []byte("key")}}}
}

var dispatch = event.Draft{Body: event.Dispatch{Call: 2, Attempt: 1}}

func typesOf(t testing.TB, l *local, run uint64) string {
	var types []string
	for _, e := range collect(t, l.Events(run, Read{From: 1})) {
		types = append(types, e.Body.Type())
	}
	return strings.Join(types, " ")
}
