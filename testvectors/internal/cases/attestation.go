package cases

import (
	"encoding/asn1"

	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

var (
	maker   = forge.NewCA("Chip maker", "maker")
	genuine = forge.NewTPM(ecdsaKey, maker)
)

// attested is a log of 12 leaves under the P-256 key, whose TPM edit has changed.
func attested(edit func(*forge.TPM)) *forge.Log {
	l, tpm := fill(forge.NewLog(ecdsaKey, "salts")), genuine
	edit(&tpm)
	l.Annex.Attestation = tpm.Attest(l.Text(12))
	return l
}

func attestations(s *set) {
	rooted := "log " + ecdsaKey.Verifier + "\n" + maker.Pin(verify.TPMRoot)
	root, activated := s.trust("tpm-root", rooted), s.trust("tpm-activated", rooted+genuine.Activated())
	level := func(custody verify.Custody) Result {
		return Result{Kind: verify.KindCheckpoint, Size: 12, Custody: custody}
	}
	changed := func(name string, edit func(*forge.TPM)) *Vector {
		return s.add("checkpoint/"+name, attested(edit).Checkpoint()).under(activated)
	}
	demand := Options{RequireKey: verify.TPMProved}

	file := changed("tpm-proved", func(*forge.TPM) {}).with(demand).proves(level(verify.TPMProved), "#custody A6")
	s.capsule("tpm-proved", attested(func(*forge.TPM) {}).Runs(alpha)).under(activated).
		proves(Result{Size: 12, Scope: verify.ScopeRuns, Runs: 1, Events: 5, Custody: verify.TPMProved}, "#custody A6")
	s.reuse("checkpoint/tpm-without-a-root", file).under(s.ecdsaTrust()).proves(level(verify.TPMClaimed), "#custody")
	s.reuse("checkpoint/tpm-not-activated", file).under(root).proves(level(verify.TPMClaimed), "#custody")
	s.reuse("checkpoint/tpm-not-activated-and-demanded", file).under(root).with(demand).fails(verify.Incomplete, "#custody | custody of the log key is tpm-claimed")

	s.add("checkpoint/key-beside-the-tpm", attested(func(*forge.TPM) {}).Checkpoint(logKey)).proves(level(""), "#custody")

	// A software key with a genuine certificate, and an attestation key of its own.
	changed("dressed-up", func(t *forge.TPM) { t.Attester = "software" }).proves(level(verify.TPMClaimed), "#custody")
	changed("another-chip", func(t *forge.TPM) { t.Endorsement = maker.Endorse("other", asn1.ObjectIdentifier{2, 23, 133, 8, 1}) }).proves(level(verify.TPMClaimed), "#custody")
	changed("another-maker", func(t *forge.TPM) { *t = forge.NewTPM(ecdsaKey, forge.NewCA("Chip maker", "impostor")) }).fails(verify.Untrusted, "A6 | not of a maker")
	renumbered := func(name string, issuer forge.CA, serial ...byte) *Vector {
		return changed(name, func(t *forge.TPM) { t.Endorsement = issuer.Renumber(t.Endorsement, serial...) })
	}
	renumbered("endorsement-with-a-negative-serial", maker, 0x80, 1).proves(level(verify.TPMClaimed), "A6")
	renumbered("endorsement-with-a-padded-serial", maker, 0, 0, 1).proves(level(verify.TPMClaimed), "A6")
	renumbered("endorsement-with-a-padded-serial-of-another-maker", forge.NewCA("Chip maker", "impostor"), 0, 0, 1).
		fails(verify.Untrusted, "A6 | not of a maker")
	changed("no-endorsement", func(t *forge.TPM) { t.Endorsement = nil }).fails(verify.Untrusted, "A6 | no endorsement certificate")
	changed("not-an-endorsement-key", func(t *forge.TPM) { t.Endorsement = maker.Endorse("chip", asn1.ObjectIdentifier{2, 23, 133, 8, 2}) }).
		fails(verify.Untrusted, "A6 | not that of an endorsement key")
	changed("maker-as-an-endorsement-key", func(t *forge.TPM) { t.Endorsement = maker.Certificate() }).fails(verify.Untrusted, "A6 | not that of an endorsement key")

	other := forge.ECDSAKey(origin, "another chip key")
	changed("key-can-leave", func(t *forge.TPM) { t.KeyAttributes.FixedTPM = false }).fails(verify.Tampered, "A2 | can leave the TPM")
	changed("key-imported", func(t *forge.TPM) { t.KeyAttributes.SensitiveDataOrigin = false }).fails(verify.Tampered, "A2 | made outside the TPM")
	changed("attester-unrestricted", func(t *forge.TPM) { t.AttesterAttributes.Restricted = false }).fails(verify.Tampered, "A2 | not restricted")
	changed("attester-can-leave", func(t *forge.TPM) { t.AttesterAttributes.FixedTPM = false }).fails(verify.Tampered, "A2 | can leave the TPM")
	changed("not-made-by-a-tpm", func(t *forge.TPM) { t.Magic++ }).fails(verify.Tampered, "A3 | not such a statement")
	changed("certifies-another-key", func(t *forge.TPM) { t.Certified = other.Signer.Public() }).fails(verify.Tampered, "A4 | names another key")
	changed("describes-another-key", func(t *forge.TPM) { t.Key, t.Certified = other.Signer.Public(), other.Signer.Public() }).fails(verify.Tampered, "A1 | about another key")
	changed("claimed-by-a-stranger", func(t *forge.TPM) { t.Claimant = other }).fails(verify.Tampered, "A1 | did not sign it")
	quotes(s, activated)
}

func quotes(s *set, trust string) {
	changed := func(name string, edit func(*forge.Log, *verify.Attestation)) *Vector {
		l := attested(func(*forge.TPM) {})
		edit(l, l.Annex.Attestation)
		return s.add("checkpoint/"+name, l.Checkpoint()).under(trust)
	}
	changed("quote-for-another-checkpoint", func(l *forge.Log, a *verify.Attestation) { *a = *genuine.Attest(l.Text(11)) }).fails(verify.Tampered, "A4 | for another checkpoint")
	changed("certification-as-a-quote", func(_ *forge.Log, a *verify.Attestation) { a.Quote = a.Certification.Certify }).fails(verify.Tampered, "A3 | not such a statement")
	changed("other-pcr-values", func(_ *forge.Log, a *verify.Attestation) { a.PCRs[0][0] ^= 1 }).fails(verify.Tampered, "A5 | not those that were quoted")
	changed("custody-is-not-inherited", func(l *forge.Log, _ *verify.Attestation) {
		l.Rotate(thirdKey)
		l.Annex.Attestation = nil
	}).proves(Result{Kind: verify.KindCheckpoint, Size: 13}, "#custody")
	changed("attestation-of-the-retired-key", func(l *forge.Log, a *verify.Attestation) {
		l.Rotate(thirdKey)
		*a = *genuine.Attest(l.Text(13))
	}).fails(verify.Tampered, "A1 | did not sign it")
}
