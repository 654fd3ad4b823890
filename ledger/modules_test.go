package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func modulesOf(t *testing.T, files vfs.FS, dir string) string {
	t.Helper()
	var all []string
	damage, err := modulesIn(files, dir).each(t.Context(), func(wasm []byte) error {
		all = append(all, string(wasm))
		return nil
	})
	check(t, errors.Join(damage, err))
	return strings.Join(all, ", ")
}

func TestABackupHoldsTheModules(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	for _, wasm := range []string{"first module", "second module"} {
		check(t, l.modules.add([]byte(wasm)))
	}
	check(t, replaceFile(d, home+"/modules/notes.txt", []byte("no module")))
	backup := backupOf(t, l)
	// This one finds the folder locked, as another process would.
	var live bytes.Buffer
	check(t, errorOf(Backup(t.Context(), home, &live, Options{fs: d})))
	for _, backup := range [][]byte{backup, live.Bytes()} {
		files := vfs.NewCrashableMem()
		restored, err := restoreUnguarded(t, files, backup)
		check(t, err)
		equal(t, "the count", restored.Modules, 2)
		equal(t, "the modules", modulesOf(t, files.CrashClone(vfs.CrashCloneCfg{}), restoredHome), modulesOf(t, d, home))
	}

	files := vfs.NewMem()
	for _, text := range []string{"first module", "second module"} {
		_, err := restoreUnguarded(t, files, resealed(bytes.Replace(backup, []byte(text), []byte(strings.ToUpper(text)), 1)))
		wantError(t, err, ErrBackup)
		wantMessage(t, err, "the module")
		wantError(t, errorOf(files.Stat(restoredHome)), fs.ErrNotExist)
	}
}

func TestADamagedModuleIsNamedAndNotCopied(t *testing.T) {
	s := newSite(t, MirrorGuard)
	m := s.machine()
	l := m.create()
	check(t, l.modules.add([]byte("sound")))
	check(t, replaceFile(m.disk, l.modules.path(sha256.Sum256([]byte("whole"))), []byte("broken")))
	s.step(l, "a")
	equal(t, "the mirror has it", s.holds("broken"), false)
	wantMessage(t, must(l.Check(t.Context())).Err(), "does not have the hash in its name")
	var backup bytes.Buffer
	result := must(l.Backup(t.Context(), &backup))
	wantMessage(t, result.DamagedModules, "does not have the hash in its name")
	files := vfs.NewMem()
	check(t, errorOf(restoreUnguarded(t, files, backup.Bytes())))
	equal(t, "the modules", modulesOf(t, files, restoredHome), "sound")
}

func TestAMirrorHasAModuleBeforeTheEventsThatFollowIt(t *testing.T) {
	s := newSite(t, MirrorGuard)
	m := s.machine()
	check(t, m.create().Close())
	restoredModules := func() string {
		next := s.machine()
		check(t, errorOf(next.restore(MirrorRestore{})))
		return modulesOf(t, next.disk, home)
	}
	check(t, modulesIn(m.disk, home).add([]byte("earlier module")))
	l := m.open()
	equal(t, "the modules after an open", restoredModules(), "earlier module")
	before := s.files()
	check(t, l.modules.add([]byte("later module")))
	s.step(l, "a")
	equal(t, "the modules", restoredModules(), modulesOf(t, m.disk, home))
	s.rollBack(before, "")
	s.step(l, "b")
	equal(t, "the modules after a rollback", restoredModules(), modulesOf(t, m.disk, home))

	for name := range s.files() {
		if strings.HasPrefix(name, "modules/") {
			check(t, s.store.Replace(t.Context(), name, []byte("another")))
		}
	}
	wantError(t, errorOf(s.machine().restore(MirrorRestore{TakeOver: true})), ErrMirrorUnfit)
	wantError(t, must(l.Check(t.Context())).Err(), ErrMirrorUnfit)
	s.rollBack(nil, "modules/")
	auditAll(t, l)
	s.step(l, "c")
	equal(t, "the modules once the damaged ones are removed", restoredModules(), modulesOf(t, m.disk, home))
}
