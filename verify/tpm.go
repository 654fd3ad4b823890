package verify

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"

	"github.com/docket-ledger/docket/event"
)

// tpmKey is the public area of a P-256 signing key that says that it was made in its TPM and cannot leave.
type tpmKey struct {
	area   *tpm2.TPMTPublic
	public *ecdsa.PublicKey
	digest event.Hash
}

// tpmName returns the Name of the object whose public area has that SHA-256 digest.
func tpmName(digest event.Hash) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(tpm2.TPMAlgSHA256)), digest[:]...)
}

// parseTPMKey reads a key, which must be restricted if it attests. The error continues a sentence about the key.
func parseTPMKey(data []byte, attests bool) (*tpmKey, error) {
	area, err := parseTPM[tpm2.TPMTPublic](data)
	if err != nil {
		return nil, errors.New("is not a TPMT_PUBLIC")
	}
	public, _ := tpm2.Pub(*area)
	point, isECDSA := public.(*ecdsa.PublicKey)
	switch is := area.ObjectAttributes; {
	case !isECDSA || point.Curve != elliptic.P256() || area.NameAlg != tpm2.TPMAlgSHA256:
		return nil, errors.New("is not a P-256 key named by SHA-256")
	case !is.FixedTPM || !is.FixedParent:
		return nil, errors.New("is not fixedTPM and fixedParent, so it can leave the TPM")
	case !is.SensitiveDataOrigin:
		return nil, errors.New("is not sensitiveDataOrigin, so it was made outside the TPM")
	case !is.SignEncrypt || is.Decrypt:
		return nil, errors.New("is not for signing alone")
	case attests && !is.Restricted:
		return nil, errors.New("is not restricted, so it would sign any claim")
	}
	return &tpmKey{area: area, public: point, digest: sha256.Sum256(data)}, nil
}

// open returns a statement of the wanted kind that this key signed. The error continues a sentence about the statement.
func (k *tpmKey) open(s TPMStatement, kind tpm2.TPMST) (*tpm2.TPMSAttest, error) {
	if digest := sha256.Sum256(s.Attest); !ecdsa.VerifyASN1(k.public, digest[:], s.Signature) {
		return nil, errors.New("is not signed by the attestation key")
	}
	attest := parseAttest(s.Attest)
	if attest == nil || attest.Type != kind {
		return nil, errors.New("is not such a statement as a TPM makes")
	}
	return attest, nil
}

func parseAttest(data []byte) *tpm2.TPMSAttest {
	// A restricted key signs any outside data that does not begin with this value.
	if attest, err := parseTPM[tpm2.TPMSAttest](data); err == nil && attest.Magic == tpm2.TPMGeneratedValue {
		return attest
	}
	return nil
}

// parseTPM accepts only the one encoding of a structure, since its digest is its name.
func parseTPM[T tpm2.Marshallable, P interface {
	*T
	tpm2.Unmarshallable
}](data []byte) (parsed *T, err error) {
	defer recoverParser(&err)
	if parsed, err = tpm2.Unmarshal[T, P](data); err == nil && !bytes.Equal(tpm2.Marshal(*parsed), data) {
		err = errors.New("it has another encoding")
	}
	return parsed, err
}

func (k *tpmKey) checkCertify(s TPMStatement, certified *tpmKey) error {
	attest, err := k.open(s, tpm2.TPMSTAttestCertify)
	if err != nil {
		return err
	}
	info, err := attest.Attested.Certify()
	if err != nil || !bytes.Equal(info.Name.Buffer, tpmName(certified.digest)) {
		return errors.New("names another key")
	}
	return nil
}

func (k *tpmKey) openQuote(s TPMStatement, checkpoint event.Hash) (*tpm2.TPMSQuoteInfo, error) {
	attest, err := k.open(s, tpm2.TPMSTAttestQuote)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(attest.ExtraData.Buffer, checkpoint[:]) {
		return nil, errors.New("is for another checkpoint")
	}
	return attest.Attested.Quote()
}

// boundTo reports whether the key's only authorisation is a policy that demands the quoted values.
func (k *tpmKey) boundTo(quote *tpm2.TPMSQuoteInfo) bool {
	policy, err := tpm2.NewPolicyCalculator(tpm2.TPMAlgSHA256)
	return err == nil && !k.area.ObjectAttributes.UserWithAuth &&
		tpm2.PolicyPCR{PcrDigest: quote.PCRDigest, Pcrs: quote.PCRSelect}.Update(policy) == nil &&
		bytes.Equal(policy.Hash().Digest, k.area.AuthPolicy.Buffer)
}

// registers gives each value the number of its register.
func registers(selection tpm2.TPMLPCRSelection, values [][]byte) (map[int]event.Hash, error) {
	mismatch := errors.New("the quote does not select one SHA-256 register for each PCR value")
	if len(selection.PCRSelections) != 1 || selection.PCRSelections[0].Hash != tpm2.TPMAlgSHA256 {
		return nil, mismatch
	}
	numbered, bits := map[int]event.Hash{}, selection.PCRSelections[0].PCRSelect
	for number := range 8 * len(bits) {
		if bits[number/8]&(1<<(number%8)) == 0 {
			continue
		}
		if len(values) == 0 {
			return nil, mismatch
		}
		numbered[number], values = event.Hash(values[0]), values[1:]
	}
	if len(values) > 0 {
		return nil, mismatch
	}
	return numbered, nil
}

// recoverParser turns the panic of another module's parser, on bytes that anyone can write, into an error.
func recoverParser(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is malformed (%v)", cause)
	}
}
