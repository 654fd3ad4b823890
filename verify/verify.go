// Package verify checks Docket's evidence offline, and holds its formats.
//
// There are three kinds of evidence. A checkpoint is a log's signed size and
// root. A receipt proves that one event is in the log. A capsule proves whole
// runs: that they are intact, that no event of theirs was left out, and how they
// conducted themselves. SPEC.md lists the checks.
//
// # Checking evidence
//
// Two calls do it. [ParseTrust] reads a trust file, and [Evidence] checks any
// kind of evidence against it, with the demands in [Options]. It returns either
// a [Result], which holds only values that were authenticated, or a [Failure],
// whose [Verdict] is given by [VerdictOf]. A key inside the evidence counts only
// if a trusted key handed the log over to it.
//
// Evidence that is unlawful, or fails only a demand, is authentic: its Failure has a Result too.
//
// Evidence that is verified need not be lawful: read the result's [Conduct], or
// demand one, as pinning a policy does. No run is above [AsRecorded] without a [Judge], which package
// engine/gate has. Hidden calls need a [ProofChecker] too, from engine/shadow.
//
// [OpenCheckpoint] reads a checkpoint that the checker kept. [FormatRoots],
// [TPM.Challenge] and [ConfirmActivation] make lines for a trust file.
//
// # Writing evidence
//
// A checker needs none of the rest, and nor does a program that embeds a ledger:
// packages ledger and signer write evidence with it. None of it verifies anything.
// [CapsuleWriter] writes a capsule under a [Claim]. [FormatReceipt],
// [FormatCOSEReceipt], [FormatAnchor] and [FormatKey] write the other formats.
// An [Annex] carries rotations, timestamps and an [Attestation] with a
// checkpoint, and [DetachAnnex] takes it off again.
package verify

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// Options say what is demanded beyond a valid proof, and what is returned.
type Options struct {
	// From is a checkpoint, kept from earlier, that the evidence must extend.
	From []byte
	// Anchor shows that evidence under a revoked key is a prefix of a trusted checkpoint. See [FormatAnchor].
	Anchor []byte
	// RequireKey demands at least this custody of the key that signed the checkpoint and, if that is revoked, of the anchor's.
	RequireKey Custody
	// AllowCompact accepts a capsule that cannot exclude a second version of its runs.
	AllowCompact bool
	// RequireAll demands a capsule that proves that no run is missing.
	RequireAll bool
	// RequireSealed demands a capsule whose runs have all ended.
	RequireSealed bool
	// RequireConduct demands a capsule whose runs all reach this level. If the trust file pins a policy, the default is [Lawful].
	RequireConduct Conduct
	// AllowErased accepts runs that fall short of that level only through an erasure on record.
	AllowErased bool
	// Judge evaluates policies again. Without one, such runs are [NotJudged].
	Judge Judge
	// Proofs checks the proofs of hidden calls. Without it, a run that has one is [NotJudged].
	Proofs ProofChecker
	// Entry is the log entry of a tlog-proof file that is not a Docket receipt. Other evidence is then incomplete.
	Entry []byte
	// Keep selects the runs whose events the Result holds. They are held in memory.
	Keep func(run uint64) bool
}

var errNoTrust = failure(Untrusted, "there is no trust file, so no key is trusted")

// Evidence checks a checkpoint, a receipt or a capsule, and tells which by its
// content. It streams a capsule. Every error is a [Failure].
func Evidence(r io.Reader, trust *Trust, options Options) (*Result, error) {
	if options.RequireConduct != "" && options.RequireConduct.rank() < 0 {
		return nil, failure(Unreadable, "%.40q is not a level of conduct", options.RequireConduct)
	}
	if options.RequireKey != "" && options.RequireKey.rank() < 0 {
		return nil, failure(Unreadable, "%.40q is not a level of key custody", options.RequireKey)
	}
	v := &verifier{trust: trust, options: options}
	if trust == nil {
		v.trust = &Trust{}
		v.add(errNoTrust)
	}
	if options.From != nil {
		v.openFrom()
	}
	if err := v.read(bufio.NewReaderSize(r, 64<<10)); err != nil {
		return nil, asFailure(err)
	}
	v.checkDemands()
	return v.verdict()
}

// verifier gathers faults as it goes, because a later one may take precedence.
// Its methods return an error only for what is unreadable, which ends the check.
type verifier struct {
	faults
	trust   *Trust
	options Options
	from    *signedNote
	result  Result

	// unpinned are runs under a policy or approvers that the trust file does not pin. provesBreach says that another has a breach.
	unpinned     faults
	provesBreach bool

	// fromRevocation is why the earlier checkpoint counts only as a prefix of the evidence's.
	fromRevocation error
	note           *signedNote
	signer         signatory
}

func (v *verifier) openFrom() {
	from, by, err := openNote(v.options.From, v.trust)
	if err != nil {
		v.addf(VerdictOf(err), "the earlier checkpoint: %s", asFailure(err).Reason)
		return
	}
	v.from, v.fromRevocation = from, by.revocation
}

func (v *verifier) read(r *bufio.Reader) error {
	start, err := r.Peek(len(capsuleFamily))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return failure(Unreadable, "reading the evidence: %v", err)
	case len(start) == 0:
		return failure(Unreadable, "the evidence is empty")
	case bytes.Equal(start, []byte(capsuleFamily)):
		return v.capsule(r)
	case bytes.HasPrefix(start, []byte(coseStart)):
		return v.coseReceipt(r)
	}
	text, err := readText(r, "the evidence, which is not a capsule,")
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(text, receiptFamily):
		return v.receipt(text)
	case !strings.Contains(text, "\n\n"+signaturePrefix):
		return failure(Unreadable, "this is not a whole capsule, receipt or checkpoint")
	}
	v.result.Kind = KindCheckpoint
	if err := v.checkpoint(text); err != nil {
		return err
	}
	v.extends(nil)
	return nil
}

// checkpoint reads the evidence's checkpoint into the result, and checks who vouches for it.
func (v *verifier) checkpoint(note string) error {
	n, err := parseNote(note)
	if err != nil {
		return err
	}
	v.note, v.result.Checkpoint = n, n.Checkpoint
	if v.signer, err = v.trust.signatory(n); err == nil {
		v.result.Key, v.result.Pinned = v.signer.String(), v.signer.pinned
		v.result.Custody, v.result.TPM, err = v.trust.custody(n, v.signer.key)
	}
	v.add(err)
	v.result.Witnesses, err = v.trust.cosigners(n)
	v.add(err)
	v.result.Timestamp, err = v.trust.timestamp(n)
	v.add(err)
	v.result.Revoked = v.signer.revocation != nil
	if v.options.Anchor != nil {
		v.checkAnchor()
	} else if v.result.Revoked {
		v.addf(Untrusted, "%s; its evidence counts only with an anchor for size %d", asFailure(v.signer.revocation).Reason, n.Size)
	}
	return nil
}

// extends checks the evidence against the earlier checkpoint. past is what the
// evidence shows the tree to have been at that size, if it does.
func (v *verifier) extends(past *Checkpoint) {
	if v.from == nil {
		return
	}
	now := v.result.Checkpoint
	if now.Size == v.from.Size {
		past = &now
	}
	switch {
	case v.fromRevocation != nil && (past == nil || past.Head != v.from.Head):
		v.addf(Untrusted, "the earlier checkpoint: %s", asFailure(v.fromRevocation).Reason)
	case now.Origin != v.from.Origin:
		v.addf(Untrusted, "the evidence is of the log %.256q, and the earlier checkpoint of %.256q", now.Origin, v.from.Origin)
	case v.ignoresRotation():
		v.addf(Untrusted, "the evidence rests on a key that the earlier checkpoint shows as retired, and does not carry that rotation")
	case now.Size < v.from.Size:
		v.unmetf("the evidence ends at %d log entries, and the earlier checkpoint already had %d", now.Size, v.from.Size)
	case past == nil:
		v.unmetf("the evidence has no proof that it extends the earlier checkpoint; ask for a capsule exported with --from")
	case past.Root != v.from.Root:
		v.addf(Tampered, "the log's first %d entries are not those of the earlier checkpoint: there are two histories", v.from.Size)
	default:
		v.result.Extends = &v.from.Checkpoint
	}
}
