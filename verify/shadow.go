package verify

import (
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
)

// ProofChecker checks the proofs of hidden calls. Package engine/shadow has one.
type ProofChecker interface {
	// CheckProof returns nil if the proof shows the claim under the claim's own key, and [event.ErrUnsupported]
	// if it does not know the circuit. All of its input may be hostile.
	CheckProof(claim event.ShadowClaim, proof []byte) error
}

// ProofStanding says what the proofs of a run's hidden calls are worth.
type ProofStanding string

// The standings of proofs. With any but the first, the run is [NotJudged].
const (
	// ProofsCount verify, under a key that the trust file pins by itself or through the policy.
	ProofsCount ProofStanding = "counted"
	// ProofsUnpinned verify, under a key whose maker could have forged them and is not known to be trusted.
	ProofsUnpinned ProofStanding = "unpinned"
	// ProofsUnchecked are of a circuit that the verifier does not know.
	ProofsUnchecked ProofStanding = "unchecked"
)

// checkProof needs envelopes only, so withholding or erasing payloads hides no bad proof.
func (w *walk) checkProof(run *runCheck, e event.Event) error {
	decision, _ := e.Body.(event.Decision)
	if len(decision.Proof) == 0 {
		return nil
	}
	claim, err := run.state.Claim(run.state.Calls[decision.Call]), event.ErrUnsupported
	// Once the evidence is not authentic, no proof can change the verdict.
	if w.options.Proofs != nil && w.worst == nil {
		err = w.options.Proofs.CheckProof(claim, decision.Proof)
	}
	switch {
	case errors.Is(err, event.ErrUnsupported):
		run.Proofs = ProofsUnchecked
	case err != nil:
		return fmt.Errorf("the hidden call %d is allowed on a proof that does not hold: %w", decision.Call, err)
	case run.Proofs == ProofsUnchecked:
	// A charter can bear a pinned policy's digest beside any key. Only the policy's text ties the two.
	case run.underPinnedPolicy || slices.Contains(w.trust.shadowKeys, claim.Terms.KeyDigest()):
		run.Proofs = ProofsCount
	default:
		run.Proofs = ProofsUnpinned
	}
	run.Hidden++
	return nil
}
