package interop

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport/linuxudstpm"

	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/signer/tpm"
	"github.com/docket-ledger/docket/verify"
)

// sized returns a TPM2B.
func sized(content []byte) string {
	return string(append(binary.BigEndian.AppendUint16(nil, uint16(len(content))), content...))
}

// leaveStorageKeys loads the storage key some times, as a process does that is killed before it can flush.
func (s *shell) leaveStorageKeys(count int) {
	chip := must(linuxudstpm.Open(s.path(socket)))
	defer chip.Close()
	for range count {
		must(tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHOwner, InPublic: tpm2.New2B(tpm2.ECCSRKTemplate)}.Execute(chip))
	}
}

// pinMaker writes the ledger's trust file with the root of the TPMs' maker.
func (s *shell) pinMaker() {
	s.write("trust", s.run("docket trust")+s.run("docket-verify pin tpm-root "+makerRoot))
}

func TestOnlyAnAnsweredChallengeProvesTheTPM(t *testing.T) {
	s := newShell(t)
	s.endorsedTPM("chip")
	s.run(initInTPM + " --tpm-certs " + makerIssuer)
	s.run("docket import " + s.transcript("a", 2))
	s.run("docket export --all -o capsule")
	s.write("trust", s.run("docket trust"))
	const challenge = "docket-verify tpm-challenge --trust trust capsule -o challenge --keep "
	s.exits(2, challenge+"pending", "pins no tpm-root")
	s.lacks("challenge")

	s.pinMaker()
	s.run("docket-verify --trust trust capsule", "TPM claimed", "swtpm-localca-rootca")
	s.exits(4, "docket-verify --trust trust --require-key tpm-proved capsule")
	s.run(challenge + "stale")
	s.run(challenge + "pending")
	s.run("docket key activate challenge -o response")
	s.exits(3, "docket-verify tpm-confirm stale response", "does not answer this challenge")
	s.write("trust", s.read("trust")+s.run("docket-verify tpm-confirm pending response"))
	s.run("docket-verify --trust trust --require-key tpm-proved capsule", "TPM proved")

	// The next key has an attestation key of its own, which nobody has activated.
	s.run("docket key rotate --tpm " + socket + " --tpm-certs " + makerIssuer)
	s.run("docket export --all -o later")
	s.run("docket-verify --trust trust later", "TPM claimed")
	s.exits(1, "docket key activate challenge -o refused", "for another TPM or key")
	s.lacks("refused")
}

func TestARevokedKeyLendsNoCustodyToItsAnchor(t *testing.T) {
	s := newShell(t)
	s.blankTPM("chip").start()
	s.run(initInTPM)
	s.write("checkpoint", s.run("docket checkpoint"))
	id := strings.Split(s.run("docket trust"), "+")[1]
	s.run("docket key rotate --key-type ed25519")
	s.write("ledger/config.yaml", fmt.Sprintf("revoked: [%q]\n", id))
	const anchored = "docket-verify --trust trust --anchor anchor checkpoint"
	anchor := func() {
		s.write("trust", s.run("docket trust"))
		s.run("docket key anchor 1 -o anchor")
	}
	anchor()
	s.run(anchored)
	s.exits(4, anchored+" --require-key tpm-claimed", "the anchor's key is software")

	s.run("docket key rotate --tpm " + socket)
	anchor()
	s.run(anchored + " --require-key tpm-claimed")
}

func TestABorrowedEndorsementCertificateIsNeverProved(t *testing.T) {
	s := newShell(t)
	genuine := s.endorsedTPM("genuine")
	s.run(initInTPM + " --dir honest --tpm-certs " + makerIssuer)
	_, borrowed, err := verify.DetachAnnex([]byte(s.run("docket --dir honest checkpoint")))
	check(t, err)
	s.write("ek.der", string(borrowed.Attestation.Certification.Certificates[0]))
	genuine.stop()

	// A TPM that no maker has endorsed is software for all that an auditor knows.
	software := s.blankTPM("software").start()
	s.exits(1, initInTPM+" --tpm-certs ek.der", "not that of this TPM")
	s.run(initInTPM)
	s.pinMaker()
	s.write("checkpoint", s.run("docket checkpoint"))
	s.exits(3, "docket-verify --trust trust checkpoint", "no endorsement certificate")

	s.write("checkpoint", s.dressUp(borrowed.Attestation.Certification.Certificates))
	s.run("docket-verify --trust trust checkpoint", "TPM claimed")
	s.run("docket-verify tpm-challenge --trust trust checkpoint -o challenge --keep pending")
	s.exits(1, "docket key activate challenge -o response")
	software.stop()
	genuine.start()
	s.exits(1, "docket --dir honest key activate challenge -o response", "for another TPM or key")
}

// dressUp returns the ledger's checkpoint with other certificates, which its key signs for.
func (s *shell) dressUp(certificates [][]byte) string {
	plain, annex, err := verify.DetachAnnex([]byte(s.run("docket checkpoint")))
	check(s.t, err)
	c := &annex.Attestation.Certification
	c.Certificates = certificates
	c.Signature = must(must(signer.NewLog(origin, must(tpm.Load(s.path("ledger/keys/log.key"))))).SignStatement(c))
	return string(must(annex.Attach(plain)))
}

func TestTPM2ToolsAgreesOnTheKeyAndChecksTheQuote(t *testing.T) {
	s := newShell(t)
	s.endorsedTPM("chip")
	s.run("tpm2_pcrextend 7:sha256=" + strings.Repeat("cd", 32))
	s.run(initInTPM + " --tpm-certs " + makerIssuer)
	s.pinMaker()
	s.write("checkpoint", s.run("docket checkpoint"))
	_, annex, err := verify.DetachAnnex([]byte(s.read("checkpoint")))
	check(t, err)
	a := annex.Attestation

	// What the TPM itself says of the key in the ledger's file, once tpm2-tools has loaded it.
	var file struct{ Key struct{ Private []byte } }
	check(t, json.Unmarshal([]byte(s.read("ledger/keys/log.key")), &file))
	s.write("key.pub", sized(a.Certification.Key))
	s.write("key.priv", sized(file.Key.Private))
	s.leaveStorageKeys(1)
	s.run("tpm2_load -C 0x80000000 -u key.pub -r key.priv -c key.ctx")
	s.run("tpm2_readpublic -c 0x80000001 -f der -o key.der", "value: fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|sign\n", "NIST p256")
	if pinned := must(verify.FormatKey(origin, must(x509.ParsePKIXPublicKey([]byte(s.read("key.der")))))); !strings.Contains(s.read("trust"), pinned) {
		t.Errorf("the TPM has the key %s, and the trust file is %s", pinned, s.read("trust"))
	}
	s.run("tpm2_flushcontext -t")

	s.write("ak.pub", sized(a.Certification.AttestationKey))
	s.run("tpm2_print -t TPM2B_PUBLIC ak.pub", "value: fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|restricted|sign\n")
	s.write("quote", string(a.Quote.Attest))
	s.write("quote.sig", tpmSignature(a.Quote.Signature))
	text, _, _ := strings.Cut(s.read("checkpoint"), "\n\n")
	const checkquote = "tpm2_checkquote -u ak.pub -m quote -s quote.sig -g sha256 -f pcrs -q %x"
	s.run("tpm2_pcrread sha256:0,1,2,3,4,5,6,7 -F serialized -o pcrs")
	s.run("tpm2_pcrread sha256:7 -o pcr7")
	s.run(fmt.Sprintf(checkquote, sha256.Sum256([]byte(text+"\n"))))
	s.exits(1, fmt.Sprintf(checkquote, sha256.Sum256([]byte("another checkpoint\n"))))
	s.run("docket-verify --trust trust --json checkpoint", fmt.Sprintf(`"7":"%x"`, s.read("pcr7")))
}

func TestATPMAnswersAChallengeThatTPM2ToolsMade(t *testing.T) {
	s := newShell(t)
	s.endorsedTPM("chip")
	s.run(initInTPM)
	_, annex, err := verify.DetachAnnex([]byte(s.run("docket checkpoint")))
	check(t, err)
	s.run("tpm2_readpublic -c 0x81010001 -o ek.pub")
	s.write("secret", "the auditor's own secret")
	s.run(fmt.Sprintf("tpm2_makecredential -T none -u ek.pub -s secret -o challenge -n 000b%x", sha256.Sum256(annex.Attestation.Certification.AttestationKey)))
	s.run("docket key activate challenge -o -", fmt.Sprintf("%x\n", s.read("secret")))
}

func TestAP256EndorsementKeyIsProvedByACertificateFromAFile(t *testing.T) {
	s := newShell(t)
	need(t, "openssl")
	s.blankTPM("chip").start()
	s.run("tpm2_createek -G ecc -c ek.ctx -u ek.pem -f pem")
	s.run("tpm2_flushcontext -t")
	check(t, os.Mkdir(s.path("maker"), 0o700))
	s.newRoot(makerRoot, "maker.key")
	s.run("openssl x509 -new -subj /CN=chip -force_pubkey ek.pem -days 1 -CA " + makerRoot + " -CAkey maker.key -out ek.crt")
	s.run(initInTPM + " --tpm-certs ek.crt")
	s.proveTPM()
}

// proveTPM has an auditor who pins only the maker's root prove the ledger's key.
func (s *shell) proveTPM() {
	s.t.Helper()
	s.pinMaker()
	s.write("checkpoint", s.run("docket checkpoint"))
	s.run("docket-verify tpm-challenge --trust trust checkpoint -o challenge --keep pending")
	s.run("docket key activate challenge -o response")
	s.write("trust", s.read("trust")+s.run("docket-verify tpm-confirm pending response"))
	s.run("docket-verify --trust trust checkpoint", "TPM proved")
}

// tpmSignature returns a TPMT_SIGNATURE of ECDSA with SHA-256.
func tpmSignature(der []byte) string {
	var pair struct{ R, S *big.Int }
	must(asn1.Unmarshal(der, &pair))
	return "\x00\x18\x00\x0b" + sized(pair.R.FillBytes(make([]byte, 32))) + sized(pair.S.FillBytes(make([]byte, 32)))
}
