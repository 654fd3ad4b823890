package ledger

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/verify"
)

func TestRunsSurviveReopening(t *testing.T) {
	dir := t.TempDir()
	l := createIn(t, dir, Setup{}, Options{})
	run := start(t, l, "first", says("a")...)
	add(t, l, run, says("b")...)
	check(t, l.Close())

	l = openIn(t, dir, Options{})
	add(t, l, run, says("c")...)
	check(t, l.Close())

	l = openIn(t, dir, Options{ReadOnly: true})
	equal(t, "the run", textOf(t, l, run), "a b c")
	equal(t, "the status", l.Status(), Status{Origin: l.origin, Size: 5, Signed: 5})
	capsule, _ := capsuleOf(t, l, Selection{All: true})
	equal(t, "the proved run", verified(t, l, capsule, verify.Options{RequireAll: true}).Runs[0].Name, "first")
}

func TestOnlyCreateMakesALedger(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a")
	wantError(t, errorOf(openLocal(dir, Options{})), ErrNoLedger)
	p384, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	check(t, err)
	wantMessage(t, errorOf(createLocal(dir, Setup{}, Options{Key: p384})), "P-256")
	wantMessage(t, errorOf(createLocal(dir, Setup{Origin: "two words"}, Options{})), "origin")
	wantMessage(t, errorOf(createLocal(dir, Setup{KeyType: "rsa"}, Options{})), "key type")
	wantError(t, errorOf(createLocal(dir, Setup{}, Options{ReadOnly: true})), ErrReadOnly)
	wantError(t, errorOf(os.Stat(dir)), fs.ErrNotExist)

	check(t, createIn(t, dir, Setup{}, Options{}).Close())
	wantError(t, errorOf(createLocal(dir, Setup{}, Options{})), ErrExists)
}

func TestOneHandleAtATimeHoldsAFolder(t *testing.T) {
	dir, alias := t.TempDir(), filepath.Join(t.TempDir(), "alias")
	l := createIn(t, dir, Setup{}, Options{})
	check(t, os.Symlink(dir, alias))
	for _, path := range []string{dir, alias, dir + "/."} {
		wantError(t, errorOf(openLocal(path, Options{})), ErrLocked)
		wantError(t, errorOf(openLocal(path, Options{ReadOnly: true})), ErrLocked)
		wantError(t, errorOf(createLocal(path, Setup{}, Options{})), ErrLocked)
	}
	check(t, l.Close())
	openIn(t, alias, Options{})
}

func TestAnotherProcessHoldsAFolderUntilItIsKilled(t *testing.T) {
	const variable = "DOCKET_TEST_HOLD"
	if dir := os.Getenv(variable); dir != "" {
		start(t, createIn(t, dir, Setup{}, Options{}), "", says("kept")...)
		check(t, errorOf(os.Stdout.WriteString("ready\n")))
		check(t, errorOf(os.Stdin.Read(make([]byte, 1))))
		return
	}
	dir := t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), variable+"="+dir)
	check(t, errorOf(holder.StdinPipe()))
	output, err := holder.StdoutPipe()
	check(t, err)
	check(t, holder.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	equal(t, "the holder's output", line, "ready\n")

	wantError(t, errorOf(openLocal(dir, Options{})), ErrLocked)
	check(t, holder.Process.Kill())
	_ = holder.Wait() // it reports the kill
	equal(t, "the run", textOf(t, openIn(t, dir, Options{}), 1), "kept")
}

func TestAReadOnlyLedgerChangesNothing(t *testing.T) {
	d := newDisk()
	run := start(t, createOn(t, d), "", says("a")...)
	d = d.afterKill()
	d.intercept(func(op operation) error {
		if op.kind != "opendir" {
			t.Errorf("%s of %s", op.kind, op.name)
		}
		return op.do()
	})
	l := openIn(t, home, readOnlyOn(d))
	equal(t, "the run", textOf(t, l, run), "a")
	wantError(t, errorOf(l.Start(t.Context(), Opening{})), ErrReadOnly)
	wantError(t, errorOf(l.Append(t.Context(), run, Batch{Events: says("b")})), ErrReadOnly)
	check(t, l.Close())
}

func TestOnlyTheLedgersKeyWrites(t *testing.T) {
	dir := t.TempDir()
	check(t, createIn(t, dir, Setup{}, Options{}).Close())
	wantError(t, errorOf(openLocal(dir, Options{Key: testKey})), ErrWrongKey)
	check(t, os.Remove(filepath.Join(dir, defaultKeyFile)))
	wantError(t, errorOf(openLocal(dir, Options{})), fs.ErrNotExist)
	equal(t, "the signed size", openIn(t, dir, Options{ReadOnly: true}).Status().Signed, 1)
}

func TestAnEncryptedP256KeyAndAGuardElsewhere(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	setup := Setup{KeyType: signer.P256, KeyFile: filepath.Join(elsewhere, "keys", "key"), Guard: filepath.Join(elsewhere, "guard")}
	options := Options{Passphrase: func() ([]byte, error) { return []byte("open sesame"), nil }}
	check(t, createIn(t, dir, setup, options).Close())
	wantError(t, errorOf(openLocal(dir, Options{})), signer.ErrPassphrase)

	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS(dir)))
	l := openIn(t, dir, options)
	start(t, l, "")
	equal(t, "the signed size", verified(t, l, checkpointOf(t, l), verify.Options{}).Size, 2)
	check(t, l.Close())
	wantError(t, errorOf(openLocal(copied, options)), ErrGuard)

	key, err := signer.Load(setup.KeyFile, options.Passphrase)
	check(t, err)
	equal(t, "the curve", key.(*ecdsa.PrivateKey).Curve, elliptic.P256())
}

func TestABadConfigIsNamed(t *testing.T) {
	files := vfs.NewMem()
	wantMessage(t, errorOf(createLocal(home, Setup{Guard: home + "/store/guard"}, on(files))), "outside the store")
	check(t, createOn(t, files).Close())
	open := func(text string) (*local, error) {
		check(t, replaceFile(files, home+"/"+configFile, []byte(text)))
		return openLocal(home, on(files))
	}
	for text, want := range map[string]string{
		"guards: x":                configFile,
		"guard: [x]":               configFile,
		"guard: x\nguard: y":       configFile,
		"\x00":                     configFile,
		"key: x\n---\nguard: y":    "one YAML document",
		"guard: .":                 "folder of its own",
		"guard: x/../store":        "outside the store",
		"guard: elsewhere":         "is missing",
		strings.Repeat("#", 2<<20): "1 MiB",
	} {
		wantMessage(t, errorOf(open(text)), want)
	}
	for _, text := range []string{"", "# nothing\n", "---\n", "\ufeffguard: guard/\r\n"} {
		l, err := open(text)
		check(t, err)
		check(t, l.Close())
	}
}

func FuzzConfig(f *testing.F) {
	for _, text := range []string{"", "key: /k\nguard: g\n", "key: &a x\nguard: *a", "guard: store/g", "<<: {key: x}", "a\n---\n["} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		files := vfs.NewMem()
		check(t, makeFolder(files, home))
		check(t, replaceFile(files, home+"/"+configFile, text))
		c, err := readConfig(files, home)
		if guard := filepath.Clean(c.guardFolder(home)); err == nil && (guard == home || strings.HasPrefix(guard+"/", home+"/store/")) {
			t.Fatalf("the guard %q was accepted", guard)
		}
	})
}
