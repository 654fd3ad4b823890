package tpm

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/crypto/cryptobyte"

	"github.com/docket-ledger/docket/internal/certificate"
	"github.com/docket-ledger/docket/internal/endorsement"
)

// The handles at which a maker or a system may have made endorsement keys persistent.
const firstPersistentEK, lastPersistentEK tpm2.TPMHandle = 0x81010000, 0x810100ff

// endorsementKey finds or makes the key that the certificate is for.
func (c *conn) endorsementKey(of *x509.Certificate) (primary, error) {
	defaults, err := endorsement.Templates(of.PublicKey)
	if err != nil {
		return primary{}, err
	}
	// A chip can take half a minute to make an RSA key.
	for _, handle := range c.handlesFrom(firstPersistentEK) {
		read, err := tpm2.ReadPublic{ObjectHandle: handle}.Execute(c)
		if err != nil || handle > lastPersistentEK {
			break
		}
		ek := primary{tpm2.AuthHandle{Handle: handle, Name: read.Name, Auth: tpm2.PasswordAuth(nil)}, read.OutPublic}
		if ek.is(of.PublicKey) {
			return ek, nil
		}
	}
	var refusal error
	for _, template := range append(c.storedTemplate(defaults[0]), defaults...) {
		ek, err := c.primary(tpm2.TPMRHEndorsement, template)
		if err != nil {
			refusal = cmp.Or(refusal, fmt.Errorf("making the endorsement key: %w", err))
			continue
		}
		if ek.is(of.PublicKey) {
			return ek, nil
		}
		c.flush(ek.Handle)
	}
	return primary{}, cmp.Or(refusal, errors.New("the endorsement certificate is not that of this TPM's endorsement key"))
}

func (p primary) is(other crypto.PublicKey) bool {
	public, err := wrapped{Public: p.public.Bytes()}.publicKey()
	key, ok := public.(interface{ Equal(crypto.PublicKey) bool })
	return err == nil && ok && key.Equal(other)
}

// storedTemplate returns the template that the TPM's NV indexes make of a default one, if they change it.
// They can hold another template, and a nonce for the start of its unique field.
func (c *conn) storedTemplate(template tpm2.TPMTPublic) []tpm2.TPMTPublic {
	nonceIndex, size := tpm2.TPMHandle(0x01c0000b), 32
	if template.Type == tpm2.TPMAlgRSA {
		nonceIndex, size = 0x01c00003, 256
	}
	// Without what cannot be read, the key is not the certificate's, and the caller says so.
	nonce, _ := c.readIndex(nonceIndex)
	own, _ := c.readIndex(nonceIndex + 1)
	if parsed, err := tpm2.Unmarshal[tpm2.TPMTPublic](own); err == nil {
		template = *parsed
	} else if nonce == nil {
		return nil
	}
	if nonce != nil {
		padded := make([]byte, size)
		copy(padded, nonce)
		template = endorsement.WithUnique(template, padded, make([]byte, size))
	}
	return []tpm2.TPMTPublic{template}
}

// Activate returns the secret in an auditor's challenge, which is a credential file as tpm2-tools has it.
func (k *Key) Activate(challenge []byte) (secret []byte, err error) {
	activate, err := parseChallenge(challenge)
	if err != nil {
		return nil, err
	}
	if !k.Endorsed() {
		return nil, errors.New("the key was made without an endorsement certificate")
	}
	ek, err := certificate.Parse(k.stored.Certification.Certificates[0])
	if err != nil {
		return nil, err
	}
	err = k.use(func(c *conn) (err error) {
		if activate.ActivateHandle, err = k.load(c, &k.stored.AttestationKey); err != nil {
			return err
		}
		if activate.KeyHandle, err = c.authorisedEndorsementKey(ek); err != nil {
			return err
		}
		opened, err := activate.Execute(c)
		if err != nil && c.broken == nil {
			return fmt.Errorf("the challenge is damaged, or for another TPM or key (%w)", err)
		}
		if err == nil {
			secret = opened.CertInfo.Buffer
		}
		return err
	})
	return secret, err
}

// authorisedEndorsementKey meets the key's policy, unless it takes an empty password as those of the high range do.
func (c *conn) authorisedEndorsementKey(of *x509.Certificate) (tpm2.AuthHandle, error) {
	ek, err := c.endorsementKey(of)
	if err != nil {
		return tpm2.AuthHandle{}, err
	}
	area, err := ek.public.Contents()
	if err != nil || area.ObjectAttributes.UserWithAuth {
		return ek.AuthHandle, err
	}
	if ek.Auth, err = c.session(); err != nil {
		return tpm2.AuthHandle{}, err
	}
	_, err = tpm2.PolicySecret{AuthHandle: tpm2.TPMRHEndorsement, PolicySession: ek.Auth.Handle(), NonceTPM: ek.Auth.NonceTPM()}.Execute(c)
	return ek.AuthHandle, err
}

func parseChallenge(file []byte) (activate tpm2.ActivateCredential, err error) {
	const maxSize = 1024
	rest, headed := bytes.CutPrefix(file, []byte("\xba\xdc\xc0\xde\x00\x00\x00\x01"))
	var credential, seed cryptobyte.String
	s := cryptobyte.String(rest)
	if !headed || len(file) > maxSize || !s.ReadUint16LengthPrefixed(&credential) || !s.ReadUint16LengthPrefixed(&seed) || !s.Empty() {
		return activate, errors.New("this is not a whole challenge from docket-verify tpm-challenge")
	}
	activate.CredentialBlob.Buffer, activate.Secret.Buffer = credential, seed
	return activate, nil
}
