package tpm

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"

	"github.com/docket-ledger/docket/signer/internal/keyfile"
	"github.com/docket-ledger/docket/verify"
)

const format = "docket-tpm-key/v1"

// ErrNotTPM marks a key file of another kind.
var ErrNotTPM = errors.New("it is not that of a TPM key")

// stored is a key's file. It is JSON, so that an operator can change the path.
type stored struct {
	Format string `json:"format"`
	Path   string `json:"path"`
	PCRs   []uint `json:"pcrs,omitempty"`
	// Parent is the Name of the storage key that wraps both keys.
	Parent         []byte               `json:"parent"`
	Key            wrapped              `json:"key"`
	AttestationKey wrapped              `json:"attestation_key"`
	Certification  verify.Certification `json:"certification"`
	// Unendorsed says why the certification has no certificates.
	Unendorsed string `json:"unendorsed,omitempty"`
}

// wrapped is a TPMT_PUBLIC and the content of a TPM2B_PRIVATE.
type wrapped struct {
	Public  []byte `json:"public"`
	Private []byte `json:"private"`
}

func (w wrapped) name() []byte {
	digest := sha256.Sum256(w.Public)
	return append(binary.BigEndian.AppendUint16(nil, uint16(tpm2.TPMAlgSHA256)), digest[:]...)
}

func (w wrapped) publicKey() (crypto.PublicKey, error) {
	area, err := tpm2.Unmarshal[tpm2.TPMTPublic](w.Public)
	if err != nil {
		return nil, err
	}
	return tpm2.Pub(*area)
}

// Save writes the key's file durably. It never replaces a file.
func (k *Key) Save(path string) error {
	content, err := json.MarshalIndent(k.stored, "", "  ")
	if err != nil {
		return err
	}
	return keyfile.Write(path, append(content, '\n'))
}

// Load reads a key's file. It does not need the TPM.
func Load(path string) (*Key, error) {
	content, err := keyfile.Read(path)
	if err != nil {
		return nil, err
	}
	key, err := parse(content)
	if err != nil {
		return nil, fmt.Errorf("the key file %s: %w", path, err)
	}
	return key, nil
}

func parse(content []byte) (*Key, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")) {
		return nil, ErrNotTPM
	}
	k := &Key{contexts: map[*wrapped]tpm2.TPMSContext{}}
	if err := json.Unmarshal(content, &k.stored); err != nil {
		return nil, err
	}
	if k.stored.Format != format {
		return nil, fmt.Errorf("its format %.40q is not %s", k.stored.Format, format)
	}
	var err error
	if k.public, err = k.stored.Key.publicKey(); err == nil {
		_, err = verify.FormatKey("key", k.public)
	}
	if err != nil {
		return nil, fmt.Errorf("its public key is damaged: %w", err)
	}
	return k, checkPCRs(k.stored.PCRs)
}
