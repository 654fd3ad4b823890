package ledger

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/signer/tpm"
	"github.com/docket-ledger/docket/verify"
)

// NewKey says which key takes over. Give at most one of Key, TPM and Type; the zero value makes an Ed25519 key.
type NewKey struct {
	// Key is a signer that the caller keeps, and from then on passes in [Options].
	Key crypto.Signer
	// TPM makes a key in a TPM.
	TPM *tpm.Setup
	// Type is that of a new key in a file.
	Type signer.Algorithm
	// Passphrase encrypts that file. The default is the old key's passphrase, if it had one.
	Passphrase []byte
}

// Rotated describes a rotation.
type Rotated struct {
	event.KeyRotated
	// File is the new key's, and OldFile the retired key's, where the ledger keeps them.
	File, OldFile string
}

func (l *local) Rotate(ctx context.Context, next NewKey) (rotated Rotated, _ error) {
	if err := l.enter(); err != nil {
		return rotated, err
	}
	defer l.writers.Done()
	_, err := l.withRun(ctx, event.LedgerRun, func(c *Composer) (appended Appended, err error) {
		if len(l.keys.Load().rotations) == verify.MaxRotations {
			return appended, fmt.Errorf("%w: a ledger changes its key %d times at most", event.ErrLimit, verify.MaxRotations)
		}
		if _, err := os.Lstat(l.KeyFile()); err == nil {
			rotated.OldFile = l.KeyFile()
		}
		// A crash from here to the event leaves a key file that nothing uses.
		var successor keyring
		if rotated.File, err = l.provideSuccessor(&successor, &next); err != nil {
			return appended, err
		}
		rotated.KeyRotated, err = l.handOver(ctx, c, successor)
		if err == nil && next.Passphrase != nil {
			l.signing.passphrase = next.Passphrase
		}
		if err != nil && rotated.File != "" && !errors.Is(err, ErrStorage) {
			_ = os.Remove(rotated.File)
		}
		return appended, err
	})
	if err != nil {
		return Rotated{}, err
	}
	_, err = l.sign(ctx, rotated.Size+1)
	return rotated, err
}

func (l *local) provideSuccessor(successor *keyring, next *NewKey) (file string, err error) {
	key := next.Key
	if key != nil && next.TPM != nil || (key != nil || next.TPM != nil) && (next.Type != "" || next.Passphrase != nil) {
		return "", errors.New("a new key is the caller's own, or in a TPM, or in a file with a type and a passphrase")
	}
	if key == nil {
		if key, err = newKey(cmp.Or(next.Type, signer.Ed25519), next.TPM); err != nil {
			return "", err
		}
	}
	if err := l.arm(successor, key); err != nil {
		return "", err
	}
	if slices.Contains(l.keys.Load().all(), successor.log.Key()) {
		return "", errors.New("the ledger has had this key before")
	}
	if next.Key != nil {
		return "", nil
	}
	if next.Passphrase == nil && next.TPM == nil {
		if next.Passphrase, err = l.inheritedPassphrase(); err != nil {
			return "", err
		}
	}
	file = l.rotatedKeyFile(successor.log.Key())
	if err := makeFolder(l.signing.files, filepath.Dir(file)); err != nil {
		return "", err
	}
	if err := saveKey(file, key, next.Passphrase); err != nil {
		return "", err
	}
	return file, nil
}

// handOver records the rotation directly after the tree that it names. No checkpoint is signed meanwhile.
func (l *local) handOver(ctx context.Context, c *Composer, successor keyring) (r event.KeyRotated, _ error) {
	if err := l.checkpoints.turn.take(ctx); err != nil {
		return r, err
	}
	defer l.checkpoints.turn.release()
	l.signing.handover.Lock()
	defer l.signing.handover.Unlock()

	old := l.keys.Load()
	head, err := l.store.Tree().Head()
	if err != nil {
		return r, err
	}
	r = event.KeyRotated{
		Origin: l.origin, Ledger: l.id, Old: old.current(), New: successor.log.Key(),
		Size: head.Size, Root: event.Hash(head.Root), Lost: old.log == nil,
	}
	if !r.Lost {
		if r.OldSignature, err = l.signHandover(ctx, old.log, r); err != nil {
			return r, fmt.Errorf("the old key cannot sign: %w", err)
		}
	}
	if r.NewSignature, err = l.signHandover(ctx, successor.log, r); err != nil {
		return r, fmt.Errorf("the new key cannot sign: %w", err)
	}
	ring, err := old.with(r)
	if err := cmp.Or(err, c.add(event.Draft{Body: r}, nil)); err != nil {
		return r, err
	}
	// A crash after this commit leaves a log that opens with the new key alone.
	if _, err := c.commit(ctx, nil); err != nil {
		return r, err
	}
	ring.key, ring.log, ring.witness = successor.key, successor.log, successor.witness
	l.keys.Store(ring)
	return r, nil
}

// signHandover gives up on a silent key, because every append is waiting.
func (l *local) signHandover(ctx context.Context, log *signer.Log, r event.KeyRotated) ([]byte, error) {
	return l.signing.wait.await(ctx, func(context.Context) ([]byte, error) { return log.SignStatement(r) })
}

func (l *local) Anchor(ctx context.Context, size uint64) ([]byte, error) {
	checkpoint, err := l.vouched(ctx, l.provable(ctx))
	if err != nil {
		return nil, err
	}
	if size == 0 || size > checkpoint.Size {
		return nil, fmt.Errorf("the log has had no size %d: its checkpoint covers %d events", size, checkpoint.Size)
	}
	path, err := l.treeAt(checkpoint).ProveConsistency(size)
	if err != nil {
		return nil, err
	}
	return verify.FormatAnchor(size, path, checkpoint.note), nil
}
