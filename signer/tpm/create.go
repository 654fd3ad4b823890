package tpm

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/go-tpm/tpm2"

	"github.com/docket-ledger/docket/verify"
)

// Setup is what is chosen when a key is made.
type Setup struct {
	// Path is a device such as /dev/tpmrm0, or the socket of an emulator.
	Path string
	// PCRs binds the key to the present values of these SHA-256 registers. Once one changes, the key signs no more.
	PCRs []uint
	// Certificates are the endorsement certificate and its issuers, as far as the TPM does not hold them.
	Certificates []*x509.Certificate
}

// Create makes a key in a TPM, and has an attestation key certify it. The key is lost unless it is saved.
func Create(setup Setup) (*Key, error) {
	path, err := filepath.Abs(setup.Path)
	if err != nil {
		return nil, err
	}
	k := &Key{stored: stored{Format: format, Path: path, PCRs: slices.Sorted(slices.Values(setup.PCRs))}, contexts: map[*wrapped]tpm2.TPMSContext{}}
	if err := checkPCRs(k.stored.PCRs); err != nil {
		return nil, err
	}
	certification := &k.stored.Certification
	endorse := func(c *conn) error { return k.endorse(c, setup.Certificates) }
	for _, step := range []func(*conn) error{k.makeKeys, k.certify, endorse} {
		if err := k.use(step); err != nil {
			return nil, err
		}
	}
	digest := sha256.Sum256(certification.Statement())
	if certification.Signature, err = k.Sign(nil, digest[:], crypto.SHA256); err != nil {
		return nil, err
	}
	return k, nil
}

// signingTemplate has no password, so it needs no protection from guessing, which would lock it after power losses.
func signingTemplate() tpm2.TPMTPublic {
	return tpm2.TPMTPublic{
		Type: tpm2.TPMAlgECC, NameAlg: tpm2.TPMAlgSHA256,
		ObjectAttributes: tpm2.TPMAObject{FixedTPM: true, FixedParent: true, SensitiveDataOrigin: true, UserWithAuth: true, NoDA: true, SignEncrypt: true},
		Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
			CurveID: tpm2.TPMECCNistP256,
			Scheme: tpm2.TPMTECCScheme{
				Scheme: tpm2.TPMAlgECDSA, Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgSHA256}),
			},
		}),
	}
}

func (k *Key) makeKeys(c *conn) error {
	parent, err := c.primary(tpm2.TPMRHOwner, tpm2.ECCSRKTemplate)
	if err != nil {
		return err
	}
	k.stored.Parent = parent.Name.Buffer
	logKey, attester := signingTemplate(), signingTemplate()
	attester.ObjectAttributes.Restricted = true
	if len(k.stored.PCRs) > 0 {
		logKey.ObjectAttributes.UserWithAuth = false
		if logKey.AuthPolicy.Buffer, err = c.pcrPolicy(k.stored.PCRs); err != nil {
			return err
		}
	}
	for w, template := range map[*wrapped]tpm2.TPMTPublic{&k.stored.Key: logKey, &k.stored.AttestationKey: attester} {
		made, err := tpm2.Create{ParentHandle: parent.AuthHandle, InPublic: tpm2.New2B(template)}.Execute(c)
		if err != nil {
			return fmt.Errorf("making a P-256 key: %w", err)
		}
		*w = wrapped{Public: made.OutPublic.Bytes(), Private: made.OutPrivate.Buffer}
	}
	k.public, err = k.stored.Key.publicKey()
	return err
}

func (k *Key) certify(c *conn) error {
	logKey, err := k.load(c, &k.stored.Key)
	if err != nil {
		return err
	}
	attester, err := k.load(c, &k.stored.AttestationKey)
	if err != nil {
		return err
	}
	certified, err := tpm2.Certify{ObjectHandle: logKey, SignHandle: attester}.Execute(c)
	if err != nil {
		return fmt.Errorf("certifying the key: %w", err)
	}
	certify, err := statement(certified.CertifyInfo, certified.Signature)
	k.stored.Certification = verify.Certification{Key: k.stored.Key.Public, AttestationKey: k.stored.AttestationKey.Public, Certify: certify}
	return err
}
