package verify

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/certificate"
)

const certificationLabel = "docket/certification/v1"

// Custody says what is known of where a log key is kept.
type Custody string

// The levels of custody, weakest first.
const (
	// Software is any key without an attestation, which may so have been copied.
	Software Custody = "software"
	// TPMClaimed has an attestation that agrees with itself. Software could have made it.
	TPMClaimed Custody = "tpm-claimed"
	// TPMProved was made in a TPM of a pinned maker and cannot leave it, by the word of an attestation key that the auditor activated.
	TPMProved Custody = "tpm-proved"
)

func (c Custody) rank() int { return slices.Index([]Custody{Software, TPMClaimed, TPMProved}, c) }

// Attestation is a TPM's word on the key that signed a checkpoint, and on the machine at that moment.
type Attestation struct {
	Certification Certification `cbor:"1,keyasint"`
	// Quote has the SHA-256 of the checkpoint's text as its qualifying data.
	Quote TPMStatement `cbor:"2,keyasint"`
	// PCRs are the values of the quoted SHA-256 registers, in rising order.
	PCRs [][]byte `cbor:"3,keyasint,omitempty"`
}

// TPMStatement is a TPMS_ATTEST with the attestation key's ECDSA signature in ASN.1 DER.
type TPMStatement struct {
	_                 struct{} `cbor:",toarray"`
	Attest, Signature []byte
}

// Certification is the part of an attestation that lasts as long as the key.
type Certification struct {
	// Key and AttestationKey are each a TPMT_PUBLIC.
	Key            []byte       `cbor:"1,keyasint"`
	AttestationKey []byte       `cbor:"2,keyasint"`
	Certify        TPMStatement `cbor:"3,keyasint"`
	// Certificates are that of the endorsement key and then its issuers, if the TPM has one.
	Certificates [][]byte `cbor:"4,keyasint,omitempty"`
	// Signature is the log key's over Statement, so that nobody else can make this claim for it.
	Signature []byte `cbor:"5,keyasint"`
}

// Statement returns the bytes that the log key signs.
func (c Certification) Statement() []byte {
	// Text and bytes always encode.
	data, _ := event.MarshalCBOR([]any{certificationLabel, c.Key, c.AttestationKey, c.Certify, c.Certificates})
	return data
}

// TPM is what an attestation says. It is a fact only under [TPMProved].
type TPM struct {
	// Root is the subject of the pinned certificate that the endorsement key leads to, if the trust file pins any.
	Root string
	// PCRs are the SHA-256 registers when the checkpoint was signed.
	PCRs map[int]event.Hash
	// Bound says that the key signs only while the registers have these values.
	Bound bool

	attestationKey event.Hash
	endorsement    []byte // the certificate
}

// custody says where the key that signed the note is kept. Nothing of another key's attestation counts.
func (t *Trust) custody(n *signedNote, signer key) (Custody, *TPM, error) {
	a := n.annex.Attestation
	if a == nil || n.attestsOtherSigner(signer) {
		return Software, nil, nil
	}
	tpm, err := a.check(signer, n.text)
	var certificates []*x509.Certificate
	if err == nil {
		certificates, err = parseEach(a.Certification.Certificates)
	}
	if err != nil {
		return Software, nil, failure(Tampered, "the TPM attestation: %v", err)
	}
	if len(t.tpmRoots) == 0 {
		return TPMClaimed, tpm, nil
	}
	if tpm.Root, err = t.checkEndorsement(certificates); err != nil {
		return Software, nil, failure(Untrusted, "the TPM is not of a maker that the trust file pins: %.200v", err)
	}
	tpm.endorsement = certificates[0].Raw
	if slices.Contains(t.activations, tpm.activation()) {
		return TPMProved, tpm, nil
	}
	return TPMClaimed, tpm, nil
}

// attestsOtherSigner reports whether the attestation is about another key that has signed the note too.
func (n *signedNote) attestsOtherSigner(signer key) bool {
	attested, err := parseTPMKey(n.annex.Attestation.Certification.Key, false)
	if err != nil {
		return false
	}
	text, _ := FormatKey(n.Origin, attested.public) // what cannot be formatted does not parse
	other, err := parseLogKey(text)
	if err != nil || other.same(signer) {
		return false
	}
	signed, err := n.signedBy(other)
	return signed && err == nil
}

func parseEach(ders [][]byte) ([]*x509.Certificate, error) {
	certificates := make([]*x509.Certificate, len(ders))
	for i, der := range ders {
		var err error
		if certificates[i], err = certificate.ParseUntrusted(der); err != nil {
			return nil, fmt.Errorf("certificate %d: %.200w", i+1, err)
		}
	}
	return certificates, nil
}

func (a *Attestation) check(signer key, text string) (*TPM, error) {
	c := a.Certification
	if !signer.Verify(c.Statement(), c.Signature) {
		return nil, errors.New("the key that signed the checkpoint did not sign it")
	}
	logKey, err := parseTPMKey(c.Key, false)
	if err != nil {
		return nil, fmt.Errorf("the log key %w", err)
	}
	if public, err := signer.public(); err != nil || !logKey.public.Equal(public) {
		return nil, errors.New("it is about another key than the one that signed the checkpoint")
	}
	attestationKey, err := parseTPMKey(c.AttestationKey, true)
	if err != nil {
		return nil, fmt.Errorf("the attestation key %w", err)
	}
	if err := attestationKey.checkCertify(c.Certify, logKey); err != nil {
		return nil, fmt.Errorf("the certification %w", err)
	}
	quote, err := attestationKey.openQuote(a.Quote, sha256.Sum256([]byte(text)))
	if err != nil {
		return nil, fmt.Errorf("the quote %w", err)
	}
	if digest := sha256.Sum256(slices.Concat(a.PCRs...)); !bytes.Equal(digest[:], quote.PCRDigest.Buffer) {
		return nil, errors.New("the PCR values are not those that were quoted")
	}
	tpm := &TPM{attestationKey: attestationKey.digest, Bound: logKey.boundTo(quote)}
	tpm.PCRs, err = registers(quote.PCRSelect, a.PCRs)
	return tpm, err
}
