package verify

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-tpm/tpm2"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/certificate"
	"github.com/docket-ledger/docket/internal/endorsement"
)

// credentialHeader begins a credential file of tpm2-tools: its magic number and version.
const credentialHeader = "\xba\xdc\xc0\xde\x00\x00\x00\x01"

const pendingLabel = "docket-activation/v1"

// activation is an auditor's finding that an attestation key is in the TPM of an endorsement certificate.
type activation struct{ key, certificate event.Hash }

func (t *TPM) activation() activation {
	return activation{t.attestationKey, sha256.Sum256(t.endorsement)}
}

func (a activation) String() string { return a.key.String() + " " + a.certificate.String() }

func parseActivation(fields []string) (a activation, err error) {
	if len(fields) != 2 || a.key.UnmarshalText([]byte(fields[0])) != nil || a.certificate.UnmarshalText([]byte(fields[1])) != nil {
		return a, errors.New("expected two digests of 64 hexadecimal digits")
	}
	return a, nil
}

func (p *trustParser) activated(args []string) error {
	a, err := parseActivation(args)
	p.activations = append(p.activations, a)
	return err
}

// Challenge returns a secret, wrapped so that only the TPM of the endorsement
// certificate can open it, and only if it holds the attestation key. The challenge goes
// to the operator. The auditor keeps pending, which holds no secret, for [ConfirmActivation].
func (t *TPM) Challenge() (challenge, pending []byte, err error) {
	if t == nil {
		return nil, nil, errors.New("the evidence has no TPM attestation")
	}
	if t.endorsement == nil {
		return nil, nil, errors.New("the trust file pins no tpm-root, so an answer would not show that a real TPM gave it")
	}
	ek, err := endorsementKey(t.endorsement)
	if err != nil {
		return nil, nil, err
	}
	var secret event.Hash
	rand.Read(secret[:])
	credential, seed, err := tpm2.CreateCredential(rand.Reader, ek, tpmName(t.attestationKey), secret[:])
	if err != nil {
		return nil, nil, err
	}
	challenge = []byte(credentialHeader)
	for _, part := range [][]byte{credential, seed} {
		challenge = append(binary.BigEndian.AppendUint16(challenge, uint16(len(part))), part...)
	}
	return challenge, fmt.Appendf(nil, "%s %x %s\n", pendingLabel, sha256.Sum256(secret[:]), t.activation()), nil
}

// endorsementKey puts a certificate's key into the TCG's default template for its kind.
func endorsementKey(der []byte) (tpm2.LabeledEncapsulationKey, error) {
	ek, err := certificate.Parse(der)
	if err != nil {
		return nil, err
	}
	area, err := endorsement.Area(ek.PublicKey)
	if err != nil {
		return nil, err
	}
	return tpm2.ImportEncapsulationKey(&area)
}

// ConfirmActivation returns the line for the trust file, if response is the
// secret of the pending challenge, as it is or in hexadecimal.
func ConfirmActivation(pending, response []byte) (string, error) {
	text, _ := readText(strings.NewReader(string(pending)), "") // what cannot be read has no fields
	fields := strings.Fields(text)
	if len(fields) != 4 || fields[0] != pendingLabel {
		return "", failure(Unreadable, "this is not the file that was kept with a challenge")
	}
	a, err := parseActivation(fields[2:])
	if err != nil {
		return "", failure(Unreadable, "the file that was kept with the challenge: %v", err)
	}
	if len(response) != sha256.Size {
		text, _ = readText(strings.NewReader(string(response)), "")
		if response, err = hex.DecodeString(strings.TrimSpace(text)); err != nil || len(response) != sha256.Size {
			return "", failure(Unreadable, "a response is 32 bytes, or 64 hexadecimal digits")
		}
	}
	if event.Hash(sha256.Sum256(response)).String() != fields[1] {
		return "", failure(Untrusted, "the response does not answer this challenge")
	}
	return "tpm-activated " + a.String() + "\n", nil
}
