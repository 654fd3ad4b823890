package ledger

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/verify"
)

var secondKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))

// device is a key whose every signature first goes through a hook.
type device struct {
	crypto.Signer
	before func() error
}

func (d device) Sign(random io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	if err := d.before(); err != nil {
		return nil, err
	}
	return d.Signer.Sign(random, digest, options)
}

// underTrust checks evidence with a trust file that the auditor got earlier.
func underTrust(t testing.TB, file string, evidence []byte, options verify.Options) (*verify.Result, error) {
	t.Helper()
	trust, err := verify.ParseTrust(strings.NewReader(file))
	check(t, err)
	return verify.Evidence(bytes.NewReader(evidence), trust, options)
}

func TestRotationsAmongAppendsLeaveEveryProofGoodUnderTheFirstTrustFile(t *testing.T) {
	dir := t.TempDir()
	l := createIn(t, dir, Setup{}, Options{})
	trust, first := l.TrustFile(), checkpointOf(t, l)
	run := start(t, l, "", seal)
	together(4, func(i int) {
		for range 10 {
			var evidence []byte
			var err error
			switch i {
			case 0:
				_, err = l.Rotate(t.Context(), NewKey{Type: signer.P256})
			case 1:
				_, err = l.Start(t.Context(), Opening{Events: blanks(20)})
			case 2:
				evidence, err = l.COSEReceipt(t.Context(), run, 1)
			case 3:
				var capsule bytes.Buffer
				_, err = l.Export(t.Context(), &capsule, Selection{Runs: []uint64{run}})
				evidence = capsule.Bytes()
			}
			if evidence != nil && err == nil {
				_, err = underTrust(t, trust, evidence, verify.Options{})
			}
			if err != nil {
				t.Error(i, err)
			}
		}
	})
	check(t, l.Close())
	l = openIn(t, dir, Options{})
	capsule, _ := capsuleOf(t, l, Selection{All: true, From: first})
	result, err := underTrust(t, trust, capsule, verify.Options{From: first})
	check(t, err)
	equal(t, "the signer", result.Key, l.origin+"+"+l.Keys()[10].ID)
	equal(t, "the pinned key", result.Pinned, l.origin+"+"+l.Keys()[0].ID)
	checked, err := l.Check(t.Context())
	check(t, errors.Join(err, checked.Err()))
}

func TestAFailureAnywhereInARotationLeavesOneKeyThatOpensTheLedger(t *testing.T) {
	outcomes := map[bool]int{}
	for failAt, failed := int64(0), true; failed; failAt++ {
		memory := vfs.NewCrashableMem()
		var left atomic.Int64
		left.Store(1 << 60)
		var crashed atomic.Pointer[vfs.MemFS]
		files := errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && left.Add(-1) == -1 {
				crashed.Store(memory.CrashClone(vfs.CrashCloneCfg{}))
			}
			return nil
		}))
		l := createOn(t, files)
		trust, run := l.TrustFile(), start(t, l, "", seal)
		left.Store(failAt)
		check(t, errorOf(l.Rotate(t.Context(), NewKey{Key: secondKey})))
		check(t, l.Close())
		if failed = crashed.Load() != nil; !failed {
			break
		}
		l, err := openLocal(home, on(crashed.Load()))
		rotated := errors.Is(err, ErrWrongKey)
		if outcomes[rotated]++; rotated {
			l, err = openLocal(home, Options{Key: secondKey, fs: crashed.Load()})
		}
		check(t, err)
		capsule, _ := capsuleOf(t, l, Selection{Runs: []uint64{run}})
		check(t, errors.Join(errorOf(underTrust(t, trust, capsule, verify.Options{})), l.Close()))
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Errorf("the power losses were all on one side of the rotation: %v", outcomes)
	}
}

func TestARefusedRotationRecordsNothingAndLeavesNoKey(t *testing.T) {
	var broken atomic.Bool
	dir, failure := t.TempDir(), errors.New("unplugged")
	l := createIn(t, dir, Setup{}, Options{Key: device{testKey, func() error {
		if broken.Load() {
			return failure
		}
		return nil
	}}})
	wantMessage(t, errorOf(l.Rotate(t.Context(), NewKey{Key: testKey})), "had this key before")
	wantError(t, errorOf(l.Rotate(t.Context(), NewKey{Key: device{secondKey, func() error { return failure }}})), failure)
	wantMessage(t, errorOf(l.Rotate(t.Context(), NewKey{Key: liar{secondKey}})), "does not verify")
	broken.Store(true)
	wantError(t, errorOf(l.Rotate(t.Context(), NewKey{})), failure)
	files, err := os.ReadDir(filepath.Join(dir, "keys"))
	check(t, err)
	equal(t, "the key files and the events", [2]uint64{uint64(len(files)), l.Status().Size}, [2]uint64{0, 1})
}

// liar signs with another key than it shows.
type liar struct{ crypto.Signer }

func (liar) Sign(random io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return testKey.Sign(random, digest, options)
}

func TestOnlyTheLatestKeptCheckpointHasItsAnnexAndAnyCanGetItBack(t *testing.T) {
	l := createIn(t, t.TempDir(), Setup{}, Options{})
	trust := l.TrustFile()
	check(t, errorOf(l.Rotate(t.Context(), NewKey{})))
	for size := range uint64(2) {
		start(t, l, "")
		eventually(func() bool {
			_, note, _ := l.store.CheckpointAbove(size + 2)
			return note != nil
		})
	}
	var note []byte
	eventually(func() bool {
		_, note, _ = l.store.CheckpointAbove(2)
		return !bytes.Contains(note, []byte("annex"))
	})
	checkpoint, err := l.ownCheckpoint(note)
	check(t, err)
	check(t, errorOf(underTrust(t, trust, l.withRotations(checkpoint).note, verify.Options{})))
}

func TestARotationGivesUpOnASilentKeyAndLetsAppendsGoOn(t *testing.T) {
	l := createIn(t, t.TempDir(), Setup{}, Options{})
	ctx, cancel := context.WithCancel(t.Context())
	wantError(t, errorOf(l.Rotate(ctx, NewKey{Key: device{secondKey, func() error {
		cancel()
		<-t.Context().Done()
		return nil
	}}})), context.Canceled)
	start(t, l, "")
	verified(t, l, checkpointOf(t, l), verify.Options{})
	equal(t, "the keys", len(l.Keys()), 1)
}

func withPassphrase(text string) Options {
	return Options{Passphrase: func() ([]byte, error) { return []byte(text), nil }}
}

func TestANewKeyInheritsOnlyThePassphraseThatOpensTheOld(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	l := createIn(t, dir, Setup{}, withPassphrase("right"))
	check(t, errorOf(l.Rotate(t.Context(), NewKey{})))
	check(t, l.Close())
	wantError(t, errorOf(openLocal(dir, Options{})), signer.ErrPassphrase)

	forgotten := withPassphrase("a guess")
	forgotten.KeyLost = true
	l = openIn(t, dir, forgotten)
	wantMessage(t, errorOf(l.Rotate(t.Context(), NewKey{})), "needs one of its own")
	check(t, errorOf(l.Rotate(t.Context(), NewKey{Passphrase: []byte("new")})))
	rotated, err := l.Rotate(t.Context(), NewKey{})
	check(t, err)
	wantError(t, errorOf(signer.Load(rotated.File, nil)), signer.ErrPassphrase)
	check(t, errorOf(signer.Load(rotated.File, withPassphrase("new").Passphrase)))
}
