// Package tpm keeps a log key in a TPM 2.0.
//
// The key is P-256, is made inside the TPM, and cannot leave it. Its file holds
// it wrapped by the TPM's storage key, and so is of no use on another machine.
// Nothing stays loaded between calls and nothing is made persistent, so the TPM
// can go away, be reset and come back. There is no fallback to software.
//
// The owner and endorsement hierarchies must have empty passwords.
package tpm

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha256"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"math/big"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/go-tpm/tpm2"

	"github.com/docket-ledger/docket/verify"
)

// Errors of using a key. Match them with errors.Is.
var (
	// ErrAway marks a TPM that cannot be reached. The next call tries again.
	ErrAway = errors.New("the TPM cannot be reached")
	// ErrOtherTPM marks a TPM that cannot unwrap the key.
	ErrOtherTPM = errors.New("this is another TPM than the one that made the key, or it was cleared")
	// ErrPCRs marks a key whose registers have changed.
	ErrPCRs = errors.New("the TPM's PCRs no longer have the values that the key is bound to")
)

// Key is a log key in a TPM. It is a [crypto.Signer], and safe for concurrent use.
type Key struct {
	stored stored
	public crypto.PublicKey

	mu sync.Mutex
	// contexts spare the TPM the slow remaking of its storage key, until it is reset.
	contexts map[*wrapped]tpm2.TPMSContext
}

// Public implements [crypto.Signer]. It does not need the TPM.
func (k *Key) Public() crypto.PublicKey { return k.public }

// Matches reports whether the key is in the TPM that setup names, and bound to the same registers.
func (k *Key) Matches(setup Setup) bool {
	path, err := filepath.Abs(setup.Path)
	return err == nil && path == k.stored.Path && slices.Equal(slices.Sorted(slices.Values(setup.PCRs)), k.stored.PCRs)
}

// Endorsed reports whether the key has its TPM's endorsement certificate, without which it cannot be proved.
func (k *Key) Endorsed() bool { return len(k.stored.Certification.Certificates) > 0 }

// Unendorsed says why the key is not [Key.Endorsed], and is empty if it is.
func (k *Key) Unendorsed() string {
	if k.Endorsed() {
		return ""
	}
	return cmp.Or(k.stored.Unendorsed, errNoCertificate.Error())
}

// Probe reports whether the key can sign now.
func (k *Key) Probe() error {
	// Nobody knows a text with this digest.
	_, err := k.Sign(nil, make([]byte, sha256.Size), crypto.SHA256)
	return err
}

// Sign implements [crypto.Signer] for a SHA-256 digest.
func (k *Key) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) (signature []byte, err error) {
	// Some callers give no options for ECDSA.
	if len(digest) != sha256.Size || options != nil && options.HashFunc() != crypto.SHA256 {
		return nil, errors.New("a TPM key signs SHA-256 digests only")
	}
	err = k.use(func(c *conn) error {
		key, err := k.load(c, &k.stored.Key)
		if err == nil && len(k.stored.PCRs) > 0 {
			key.Auth, err = c.pcrSession(k.stored.PCRs)
		}
		if err != nil {
			return err
		}
		signed, err := tpm2.Sign{
			KeyHandle: key, Digest: tpm2.TPM2BDigest{Buffer: digest},
			Validation: tpm2.TPMTTKHashCheck{Tag: tpm2.TPMSTHashCheck, Hierarchy: tpm2.TPMRHNull},
		}.Execute(c)
		if errors.Is(err, tpm2.TPMRCPolicyFail) {
			return ErrPCRs
		}
		if err == nil {
			signature, err = asDER(signed.Signature)
		}
		return err
	})
	return signature, err
}

// Attest returns the key's certification, and a quote that is bound to the checkpoint's text.
func (k *Key) Attest(checkpointText []byte) (*verify.Attestation, error) {
	a := &verify.Attestation{Certification: k.stored.Certification}
	digest, pcrs := sha256.Sum256(checkpointText), k.stored.PCRs
	if len(pcrs) == 0 {
		pcrs = bootPCRs
	}
	return a, k.use(func(c *conn) error {
		attester, err := k.load(c, &k.stored.AttestationKey)
		if err != nil {
			return err
		}
		quoted, err := tpm2.Quote{SignHandle: attester, QualifyingData: tpm2.TPM2BData{Buffer: digest[:]}, PCRSelect: selection(pcrs)}.Execute(c)
		if err != nil {
			return err
		}
		if a.Quote, err = statement(quoted.Quoted, quoted.Signature); err == nil {
			a.PCRs, err = c.readPCRs(pcrs)
		}
		return err
	})
}

// use holds the TPM for one job, and leaves nothing in it.
func (k *Key) use(job func(*conn) error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	err := connected(k.stored.Path, job)
	if errors.Is(err, tpm2.TPMRCObjectMemory) || errors.Is(err, tpm2.TPMRCSessionMemory) {
		// Without a resource manager, a process that was killed leaves its handles behind.
		sessions := errors.Is(err, tpm2.TPMRCSessionMemory)
		err = connected(k.stored.Path, func(c *conn) error {
			c.sweep(sessions, k.stored.Parent, k.stored.Key.name(), k.stored.AttestationKey.name())
			return job(c)
		})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", k.stored.Path, err)
	}
	return nil
}

func (k *Key) load(c *conn, w *wrapped) (tpm2.AuthHandle, error) {
	if context, saved := k.contexts[w]; saved {
		if loaded, err := (tpm2.ContextLoad{Context: context}).Execute(c); err == nil {
			return c.hold(loaded.LoadedHandle, w.name()), nil
		}
	}
	parent, err := c.primary(tpm2.TPMRHOwner, tpm2.ECCSRKTemplate)
	if err != nil {
		return tpm2.AuthHandle{}, err
	}
	defer c.flush(parent.Handle)
	if !bytes.Equal(parent.Name.Buffer, k.stored.Parent) {
		return tpm2.AuthHandle{}, ErrOtherTPM
	}
	loaded, err := tpm2.Load{
		ParentHandle: parent.AuthHandle, InPrivate: tpm2.TPM2BPrivate{Buffer: w.Private}, InPublic: tpm2.BytesAs2B[tpm2.TPMTPublic](w.Public),
	}.Execute(c)
	if err != nil {
		return tpm2.AuthHandle{}, fmt.Errorf("loading the key: %w", err)
	}
	if saved, err := (tpm2.ContextSave{SaveHandle: loaded.ObjectHandle}).Execute(c); err == nil {
		k.contexts[w] = saved.Context
	}
	return c.hold(loaded.ObjectHandle, w.name()), nil
}

func statement(attest tpm2.TPM2BAttest, signature tpm2.TPMTSignature) (verify.TPMStatement, error) {
	der, err := asDER(signature)
	return verify.TPMStatement{Attest: attest.Bytes(), Signature: der}, err
}

func asDER(signature tpm2.TPMTSignature) ([]byte, error) {
	pair, err := signature.Signature.ECDSA()
	if err != nil {
		return nil, err
	}
	return asn1.Marshal([]*big.Int{new(big.Int).SetBytes(pair.SignatureR.Buffer), new(big.Int).SetBytes(pair.SignatureS.Buffer)})
}
