package ledger

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/signer/tpm"
)

// Setup is what is chosen when a ledger is created. The zero value keeps everything in the ledger's folder.
type Setup struct {
	// Origin names the log in its checkpoints. The default is random.
	Origin string
	// KeyType is that of a new key. The default is Ed25519.
	KeyType signer.Algorithm
	// TPM makes a new key in a TPM instead. Its file is then of use with that TPM only.
	TPM *tpm.Setup
	// KeyFile is the log key's file, which is created if it is missing.
	KeyFile string
	// Guard is the guard's folder. On another volume, it also catches a rollback of the ledger's whole folder.
	Guard string
	// Mirror is where the ledger copies itself. The place must be reachable, and hold no ledger.
	Mirror *Mirror
	// Succeeds is the folder of a ledger that cannot go on, or of its guard if nothing else is left. The new
	// ledger's first event cites that one's last checkpoint and the loss. The origin must be another. The
	// successor takes over the retention period, and opens no governed run until [SettleRestore]. The old
	// ledger's runs can then only be sealed: all else is [ErrFenced].
	Succeeds string
	// OldKeyLost says that the old ledger's key is gone for good. Without it, a sound ledger whose key is not at hand
	// is refused with [ErrKeyAbsent], since that may be in a KMS or on a volume that is away.
	OldKeyLost bool

	predecessor *predecessor
}

func createLocal(dir string, setup Setup, options Options) (*local, error) {
	options = options.withDefaults()
	setup.Origin = cmp.Or(setup.Origin, "docket/"+strings.ToLower(rand.Text()[:16]))
	setup.KeyType = cmp.Or(setup.KeyType, signer.Ed25519)
	// Bad choices are refused before anything is on disk.
	fresh, err := newKey(setup.KeyType, setup.TPM)
	if err != nil {
		return nil, err
	}
	if _, err := signer.NewLog(setup.Origin, fresh); err != nil {
		return nil, fmt.Errorf("the origin: %w", err)
	}
	if options.Key != nil {
		if _, err := signer.NewLog(setup.Origin, options.Key); err != nil {
			return nil, err
		}
	}
	if options.ReadOnly {
		return nil, ErrReadOnly
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if _, err := options.fs.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no ledger is created in %s: %w: %w", dir, ErrNoParent, err)
	}
	if setup.OldKeyLost && setup.Succeeds == "" {
		return nil, invalid("only a successor has an old key that can be lost")
	}
	if setup.Succeeds != "" {
		if setup.predecessor, err = succeed(dir, setup, options); err != nil {
			return nil, err
		}
	}
	if err := makeFolder(options.fs, dir); err != nil {
		return nil, err
	}
	lock, err := lockFolder(options.fs, dir)
	if err != nil {
		return nil, err
	}
	if options.Key, err = create(dir, setup, options, fresh); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// A crash here leaves a store that has never signed, which may open without a guard.
	return openLocked(dir, options, lock)
}

func create(dir string, setup Setup, options Options, fresh crypto.Signer) (crypto.Signer, error) {
	if err := checkVacant(options.fs, dir); err != nil {
		return nil, err
	}
	config, err := configure(dir, setup, options)
	if err != nil {
		return nil, err
	}
	key := options.Key
	if key == nil {
		if key, err = provideKey(config.keyFile(dir), fresh, options); err != nil {
			return nil, err
		}
	}
	if inTPM, ok := key.(*tpm.Key); setup.TPM != nil && (!ok || !inTPM.Matches(*setup.TPM) || inTPM.Probe() != nil) {
		return nil, fmt.Errorf("a key is given or in %s already, and it is not one of that TPM with those PCRs", config.keyFile(dir))
	}
	// An interrupted restore may have left one.
	if err := options.fs.RemoveAll(filepath.Join(dir, claimFile)); err != nil {
		return nil, err
	}
	// Until the rename, a crash leaves no ledger.
	staged := filepath.Join(dir, stagedFolder)
	if err := createStore(staged, setup, key, options); err != nil {
		return nil, err
	}
	if err := setup.predecessor.retire(options.fs, setup.Origin, dir, config.guardFolder(dir)); err != nil {
		return nil, err
	}
	return key, renameDurably(options.fs, staged, filepath.Join(dir, storeFolder))
}

func configure(dir string, setup Setup, options Options) (config, error) {
	before, err := readConfig(options.fs, dir)
	if err != nil {
		return before, err
	}
	c, err := before.with(dir, setup)
	if err != nil {
		return c, err
	}
	guard := guard{fs: options.fs, dir: c.guardFolder(dir)}
	if note, err := guard.read(); err != nil || note != nil {
		return c, cmp.Or(err, fmt.Errorf("%w: the guard in %s belongs to a store that is not here", ErrGuard, guard.dir))
	}
	if c.Mirror != nil {
		remote, err := c.Mirror.open(dir, options)
		if err == nil {
			err = remote.CheckVacant(context.Background(), c.Mirror.mode().Fences())
		}
		if err != nil {
			return c, err
		}
	}
	if c == before {
		return c, nil
	}
	return c, c.write(options.fs, dir)
}

func provideKey(path string, fresh crypto.Signer, options Options) (crypto.Signer, error) {
	key, err := loadKey(path, options.Passphrase)
	if err == nil {
		// An interrupted Create may have left it unsynced. Its folder need not be ours to open, so this is only tried.
		_ = syncFolder(options.fs, filepath.Dir(path))
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	var passphrase []byte
	if options.Passphrase != nil {
		if passphrase, err = options.Passphrase(); err != nil {
			return nil, err
		}
	}
	if err := makeFolder(options.fs, filepath.Dir(path)); err != nil {
		return nil, err
	}
	return fresh, saveKey(path, fresh, passphrase)
}

func createStore(dir string, setup Setup, key crypto.Signer, options Options) error {
	log, err := signer.NewLog(setup.Origin, key)
	if err != nil {
		return err
	}
	creation := event.LedgerCreated{Origin: setup.Origin, Keys: []string{log.Key()}, Rules: event.RulesVersion}
	now := options.Now()
	var head event.Head
	var entries []store.Entry
	var leaves []merkle.Hash
	for _, draft := range setup.predecessor.firstEvents(creation) {
		e, err := head.Next(draft, now, rand.Reader)
		if err != nil {
			return err
		}
		e.Index = e.Seq
		head, entries, leaves = e.Head(), append(entries, entryOf(e)), append(leaves, hashLeaf(e.Leaf()))
	}
	if err := options.fs.RemoveAll(dir); err != nil {
		return err
	}
	secret := make([]byte, 32)
	rand.Read(secret)
	if err := store.Create(options.fs, dir, secret); err != nil {
		return err
	}
	s, err := store.Open(options.fs, dir, false)
	if err != nil {
		return err
	}
	if err = s.StartWriting(); err == nil {
		err = s.Commit(entries, leaves)
	}
	return errors.Join(err, s.Close())
}
