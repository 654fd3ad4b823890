package verify

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/merkle"
)

// FormatAnchor returns the proof that a signed checkpoint extends the log's first
// size entries, given the consistency proof. It is also the request that a C2SP witness takes.
func FormatAnchor(size uint64, path []merkle.Hash, checkpoint []byte) []byte {
	return appendProof(fmt.Appendf(nil, "old %d\n", size), path, checkpoint)
}

type anchor struct {
	size uint64
	path []merkle.Hash
	note *signedNote
}

func parseAnchor(file []byte) (a anchor, err error) {
	text, err := readText(bytes.NewReader(file), "it")
	if err != nil {
		return a, err
	}
	head, checkpoint, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	number, labelled := strings.CutPrefix(lines[0], "old ")
	var sizeOK, pathOK bool
	a.size, sizeOK = parseDecimal(number)
	a.path, pathOK = parsePath(lines[1:])
	if !labelled || !sizeOK || !pathOK || strings.Contains(head, "\r") {
		return a, failure(Unreadable, "it does not begin with \"old SIZE\" and the hashes of a proof")
	}
	a.note, err = parseNote(checkpoint)
	return a, err
}

func (v *verifier) checkAnchor() {
	note, by, err := v.trust.anchor(v.options.Anchor, v.result.Checkpoint)
	if err == nil {
		v.result.Anchor = &note.Checkpoint
		v.checkAnchorCustody(note, by)
		return
	}
	// Under a revoked key, evidence that is not shown to be a prefix may simply be the thief's.
	if v.signer.revocation != nil {
		v.addf(Untrusted, "%s, and the anchor does not help: %s", asFailure(v.signer.revocation).Reason, asFailure(err).Reason)
	}
	v.addf(VerdictOf(err), "the anchor: %s", asFailure(err).Reason)
}

// checkAnchorCustody keeps a revoked key in a TPM from lending its custody to the key that all then rests on.
func (v *verifier) checkAnchorCustody(note *signedNote, by key) {
	required := v.options.RequireKey
	if !v.result.Revoked || required.rank() <= Software.rank() {
		return
	}
	custody, _, err := v.trust.custody(note, by)
	if err != nil {
		v.addf(VerdictOf(err), "the anchor: %s", asFailure(err).Reason)
	} else if custody.rank() < required.rank() {
		v.unmetf("the log key is revoked, the custody of the anchor's key is %s, and %s was required", custody, required)
	}
}

// anchor returns the trusted checkpoint that file shows to extend prefix, and its signer.
func (t *Trust) anchor(file []byte, prefix Checkpoint) (*signedNote, key, error) {
	a, err := parseAnchor(file)
	if err != nil {
		return nil, key{}, err
	}
	by, err := t.signatory(a.note)
	_, unwitnessed := t.cosigners(a.note)
	var problems faults
	for _, problem := range []error{err, by.revocation, unwitnessed} {
		problems.add(problem)
	}
	if a.note.Origin != prefix.Origin {
		problems.addf(Untrusted, "it is of the log %.256q", a.note.Origin)
	}
	if err := cmp.Or(problems.err(), a.extends(prefix)); err != nil {
		return nil, key{}, err
	}
	return a.note, by.key, nil
}

func (a anchor) extends(prefix Checkpoint) error {
	switch {
	case a.size != prefix.Size:
		return failure(Incomplete, "it is for a log of %d entries, and the evidence has %d", a.size, prefix.Size)
	case merkle.CheckConsistency(a.note.Head, prefix.Head, a.path) != nil:
		return failure(Tampered, "its checkpoint does not begin with the evidence's %d entries", prefix.Size)
	}
	return nil
}
