package tpm

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/google/go-tpm/tpm2"
)

const pcrCount = 24

// bootPCRs measure the firmware and the boot. They are quoted for a key that is bound to none.
var bootPCRs = []uint{0, 1, 2, 3, 4, 5, 6, 7}

func checkPCRs(pcrs []uint) error {
	for i, pcr := range pcrs {
		if pcr >= pcrCount || i > 0 && pcr <= pcrs[i-1] {
			return fmt.Errorf("PCRs are different numbers from 0 to %d", pcrCount-1)
		}
	}
	return nil
}

func selection(pcrs []uint) tpm2.TPMLPCRSelection {
	return tpm2.TPMLPCRSelection{PCRSelections: []tpm2.TPMSPCRSelection{{Hash: tpm2.TPMAlgSHA256, PCRSelect: tpm2.PCClientCompatible.PCRs(pcrs...)}}}
}

// readPCRs returns no values for registers that the TPM does not keep in SHA-256.
func (c *conn) readPCRs(pcrs []uint) (values [][]byte, err error) {
	const mostAtOnce = 8
	for some := range slices.Chunk(pcrs, mostAtOnce) {
		read, err := tpm2.PCRRead{PCRSelectionIn: selection(some)}.Execute(c)
		if err != nil {
			return nil, err
		}
		for _, digest := range read.PCRValues.Digests {
			values = append(values, digest.Buffer)
		}
	}
	return values, nil
}

// pcrPolicy returns the digest of the policy that demands the registers' present values.
func (c *conn) pcrPolicy(pcrs []uint) ([]byte, error) {
	values, err := c.readPCRs(pcrs)
	if err != nil {
		return nil, err
	}
	if len(values) != len(pcrs) {
		return nil, fmt.Errorf("the TPM's SHA-256 bank lacks some of the PCRs %v", pcrs)
	}
	policy, err := tpm2.NewPolicyCalculator(tpm2.TPMAlgSHA256)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(slices.Concat(values...))
	err = tpm2.PolicyPCR{PcrDigest: tpm2.TPM2BDigest{Buffer: digest[:]}, Pcrs: selection(pcrs)}.Update(policy)
	return policy.Hash().Digest, err
}

func (c *conn) pcrSession(pcrs []uint) (tpm2.Session, error) {
	session, err := c.session()
	if err == nil {
		_, err = tpm2.PolicyPCR{PolicySession: session.Handle(), Pcrs: selection(pcrs)}.Execute(c)
	}
	return session, err
}
