package tpm

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-tpm/tpm2"

	"github.com/docket-ledger/docket/internal/certificate"
)

// Where the TCG's EK Credential Profile puts certificates: those of the P-256 and the RSA-2048 endorsement key, and
// then in its high range those of P-256, P-384, RSA-2048 and RSA-3072.
var certificateIndexes = []tpm2.TPMHandle{0x01c0000a, 0x01c00002, 0x01c00014, 0x01c00016, 0x01c00012, 0x01c0001c}

// Their issuers follow each other from the first of these indexes on, and one may go on in the next index.
const firstIssuerIndex, lastIssuerIndex tpm2.TPMHandle = 0x01c00100, 0x01c001ff

const maxCertificates = 8

var errNoCertificate = errors.New("the TPM holds no endorsement certificate")

// endorse gives the key the endorsement certificate and its issuers. A key for which no
// certificates are given is made even without a usable one, and its file says why.
func (k *Key) endorse(c *conn, given []*x509.Certificate) error {
	ek, err := c.endorsementCertificate(given)
	switch {
	case c.broken != nil:
		return c.broken
	case errors.Is(err, errNoCertificate) && len(given) > 0:
		return fmt.Errorf("%w, and none is among those given", err)
	case err != nil && (len(given) > 0 || errors.Is(err, tpm2.TPMRCObjectMemory)):
		return err
	case err != nil:
		k.stored.Unendorsed = err.Error()
		return nil //nolint:nilerr // the key file keeps the cause
	}
	stored, err := c.storedIssuers()
	if err != nil {
		return err
	}
	chain := []*x509.Certificate{ek}
	// The TPM may hold the issuers of its other endorsement keys too.
	for i := 0; i < len(chain); i++ {
		for _, issuer := range slices.Concat(stored, given) {
			if bytes.Equal(issuer.RawSubject, chain[i].RawIssuer) && !slices.ContainsFunc(chain, issuer.Equal) {
				chain = append(chain, issuer)
			}
		}
	}
	// An auditor may have the certificate that links these to the rest.
	for _, issuer := range given {
		if issuer.IsCA && !slices.ContainsFunc(chain, issuer.Equal) {
			chain = append(chain, issuer)
		}
	}
	if len(chain) > maxCertificates {
		return fmt.Errorf("the endorsement chain is past the limit of %d certificates", maxCertificates)
	}
	for _, link := range chain {
		k.stored.Certification.Certificates = append(k.stored.Certification.Certificates, link.Raw)
	}
	return nil
}

// endorsementCertificate returns the first that is of a key of this TPM. It looks in the TPM only if none is given.
func (c *conn) endorsementCertificate(given []*x509.Certificate) (_ *x509.Certificate, refusal error) {
	candidates := slices.DeleteFunc(slices.Clone(given), func(c *x509.Certificate) bool { return c.IsCA })
	if len(candidates) == 0 {
		candidates, refusal = c.storedCertificates()
	}
	for _, candidate := range candidates {
		_, err := c.endorsementKey(candidate)
		if err == nil {
			return candidate, nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, cmp.Or(refusal, errNoCertificate)
}

// storedCertificates returns those that can be read, and what is wrong with the first that cannot.
func (c *conn) storedCertificates() (readable []*x509.Certificate, refusal error) {
	for _, index := range certificateIndexes {
		data, err := c.readIndex(index)
		if err != nil {
			refusal = cmp.Or(refusal, err)
			continue
		}
		// What follows the certificate is padding of any kind.
		if found, err := certificate.ParseAll(data); len(found) > 0 {
			readable = append(readable, found[0])
		} else if err != nil {
			refusal = cmp.Or(refusal, fmt.Errorf("the endorsement certificate in the NV index %#08x cannot be read: %w", index, err))
		}
	}
	return readable, refusal
}

// storedIssuers returns as many as can be read. Any other can be given, or pinned by the auditor.
func (c *conn) storedIssuers() ([]*x509.Certificate, error) {
	var all []byte
	for index := firstIssuerIndex; index <= lastIssuerIndex; index++ {
		data, _ := c.readIndex(index)
		if data == nil {
			break
		}
		all = append(all, data...)
	}
	issuers, _ := certificate.ParseAll(all)
	return issuers, c.broken
}
