package tpm

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/crypto/cryptobyte"
)

// Where the TCG's EK Credential Profile puts the certificates of the P-256 and the RSA-2048 endorsement key.
var certificateIndexes = []tpm2.TPMHandle{0x01c0000a, 0x01c00002}

const maxCertificates = 8

// endorsementChain returns the endorsement certificate and then its issuers, or nothing if there is none.
func (c *conn) endorsementChain(given []*x509.Certificate) ([][]byte, error) {
	var ek *x509.Certificate
	if at := slices.IndexFunc(given, func(c *x509.Certificate) bool { return !c.IsCA }); at >= 0 {
		ek = given[at]
	} else if ek = c.storedCertificate(); ek == nil && len(given) > 0 {
		return nil, errors.New("the TPM holds no endorsement certificate, and none is among those given")
	}
	if ek == nil {
		return nil, c.broken
	}
	if _, err := c.endorsementKey(ek); err != nil {
		return nil, err
	}
	chain := [][]byte{ek.Raw}
	for _, issuer := range given {
		if issuer != ek {
			chain = append(chain, issuer.Raw)
		}
	}
	if len(chain) > maxCertificates {
		return nil, fmt.Errorf("the endorsement chain is past the limit of %d certificates", maxCertificates)
	}
	return chain, nil
}

func (c *conn) storedCertificate() *x509.Certificate {
	for _, index := range certificateIndexes {
		// Some makers pad the certificate to the size of its index.
		var der asn1.RawValue
		if _, err := asn1.Unmarshal(c.readIndex(index), &der); err != nil {
			continue
		}
		if certificate, err := x509.ParseCertificate(der.FullBytes); err == nil {
			return certificate
		}
	}
	return nil
}

// readIndex returns nil for an NV index that is missing or cannot be read.
func (c *conn) readIndex(index tpm2.TPMHandle) (data []byte) {
	const chunk = 512 // the least that a TPM must be able to return
	found, err := tpm2.NVReadPublic{NVIndex: index}.Execute(c)
	if err != nil {
		return nil
	}
	public, err := found.NVPublic.Contents()
	if err != nil {
		return nil
	}
	handle := tpm2.AuthHandle{Handle: index, Name: found.NVName, Auth: tpm2.PasswordAuth(nil)}
	for offset := 0; offset < int(public.DataSize); offset += chunk {
		size := min(chunk, int(public.DataSize)-offset)
		read, err := tpm2.NVRead{AuthHandle: handle, NVIndex: handle, Size: uint16(size), Offset: uint16(offset)}.Execute(c)
		if err != nil {
			return nil
		}
		data = append(data, read.Data.Buffer...)
	}
	return data
}

// endorsementKey loads the key that the certificate is for.
func (c *conn) endorsementKey(certificate *x509.Certificate) (tpm2.AuthHandle, error) {
	template := tpm2.ECCEKTemplate
	if _, isRSA := certificate.PublicKey.(*rsa.PublicKey); isRSA {
		template = tpm2.RSAEKTemplate
	}
	ek, err := c.primary(tpm2.TPMRHEndorsement, template)
	if err != nil {
		return tpm2.AuthHandle{}, fmt.Errorf("making the endorsement key: %w", err)
	}
	public, err := wrapped{Public: ek.public.Bytes()}.publicKey()
	if key, ok := public.(interface{ Equal(crypto.PublicKey) bool }); err != nil || !ok || !key.Equal(certificate.PublicKey) {
		return tpm2.AuthHandle{}, errors.New("the endorsement certificate is not that of this TPM's RSA-2048 or P-256 endorsement key")
	}
	return ek.AuthHandle, nil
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
	certificate, err := x509.ParseCertificate(k.stored.Certification.Certificates[0])
	if err != nil {
		return nil, err
	}
	err = k.use(func(c *conn) (err error) {
		if activate.ActivateHandle, err = k.load(c, &k.stored.AttestationKey); err != nil {
			return err
		}
		if activate.KeyHandle, err = c.authorisedEndorsementKey(certificate); err != nil {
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

func (c *conn) authorisedEndorsementKey(certificate *x509.Certificate) (tpm2.AuthHandle, error) {
	ek, err := c.endorsementKey(certificate)
	if err == nil {
		ek.Auth, err = c.session()
	}
	if err == nil {
		_, err = tpm2.PolicySecret{AuthHandle: tpm2.TPMRHEndorsement, PolicySession: ek.Auth.Handle(), NonceTPM: ek.Auth.NonceTPM()}.Execute(c)
	}
	return ek, err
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
