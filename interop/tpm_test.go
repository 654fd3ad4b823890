package interop

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/signer/tpm"
	"github.com/docket-ledger/docket/verify"
)

const initInTPM = "docket init --origin " + origin + " --tpm " + socket

func TestALedgerLivesInATPMAcrossRestartsAndRefusesAnother(t *testing.T) {
	s := newShell(t)
	chip := s.endorsedTPM("chip")
	s.run(initInTPM)
	s.write("trust", s.run("docket trust"))
	if fields := strings.SplitN(s.read("trust"), "+", 3); strings.Count(s.read("trust"), "\n") != 1 || must(base64.StdEncoding.DecodeString(fields[2]))[0] != 2 {
		t.Fatalf("the trust file pins more than one ECDSA key: %s", s.read("trust"))
	}
	s.run("docket import " + s.transcript("a", 3))
	s.run("docket export --all -o a.capsule")
	s.run("docket-verify --trust trust --json a.capsule", `"runs":1`, `"key_custody":"tpm-claimed"`)
	s.write("witness-trust", "log "+s.witnessKey()+"\n")
	s.write("checkpoint", s.run("docket checkpoint"))
	s.run("docket-verify --trust witness-trust checkpoint", "software key")

	chip.stop()
	chip.start()
	s.run("docket import " + s.transcript("b", 3))
	s.run("docket receipt b.json#1 1 --cose -o receipt")
	s.run("docket-verify --trust trust receipt", "TPM claimed")

	chip.stop()
	other := s.blankTPM("other").start()
	s.exits(1, "docket import "+s.transcript("c", 3), "another TPM")
	s.exits(1, "docket --dir next init --succeeds ledger", "--old-key-lost")
	s.run("docket --dir next init --succeeds ledger --old-key-lost")
	s.run("docket --dir next import c.json")
	s.run("docket --dir next export --all -o next.capsule")
	s.write("next-trust", s.run("docket --dir next trust"))
	if report := s.run("docket-verify --trust next-trust --json next.capsule", "succeeds one that lost its key"); strings.Contains(report, "docket-annex") {
		t.Errorf("the successor's first event identifies the old machine: %s", report)
	}
	other.stop()
	chip.start()
	s.run("docket export --all --from checkpoint -o b.capsule")
	s.run("docket-verify --trust trust --from checkpoint --json b.capsule", `"runs":2`)
	s.run("docket check")
}

func TestWithoutItsTPMALedgerAppendsUpToItsLagAndSignsNothing(t *testing.T) {
	s := newShell(t)
	chip := s.blankTPM("chip").start()
	s.run(initInTPM, "no endorsement certificate")
	s.write("trust", s.run("docket trust"))
	s.write("ledger/config.yaml", "max_unsigned: 20\n")
	s.run("docket import " + s.transcript("signed", 1))
	before := s.read("ledger/guard/checkpoint")

	chip.stop()
	s.run("docket import "+s.transcript("a", 10), "not signed yet", "the TPM cannot be reached")
	s.exits(1, "docket import "+s.transcript("b", 10), "the limit is 20", "the TPM cannot be reached", socket)
	s.exits(1, "docket export --all -o capsule", "the TPM cannot be reached")
	s.lacks("capsule")
	s.run("docket export --all --offline -o capsule", "does not cover the latest events")
	s.run("docket-verify --trust trust --json capsule", `"runs":1`)
	if s.read("ledger/guard/checkpoint") != before {
		t.Fatal("something was signed without the TPM")
	}

	chip.start()
	s.run("docket import b.json")
	s.run("docket export --all -o capsule")
	s.run("docket-verify --trust trust --json capsule", `"runs":3`, "tpm-claimed")
}

func TestAnOpenLedgerSignsAgainOnceItsTPMIsBack(t *testing.T) {
	s := newShell(t)
	chip := s.blankTPM("chip").start()
	check(t, os.Mkdir(s.path("ledger"), 0o700))
	s.write("ledger/config.yaml", "max_unsigned: 5\n")
	l := must(ledger.Create(s.path("ledger"), ledger.Setup{TPM: &tpm.Setup{Path: s.path(socket)}}, ledger.Options{}))
	defer func() { check(t, l.Close()) }()
	start := func() error {
		_, err := l.Start(t.Context(), ledger.Opening{Events: []event.Draft{{Body: event.SourceRecord{}}}})
		return err
	}

	chip.stop()
	check(t, start())
	if _, err := l.Checkpoint(t.Context()); !errors.Is(err, tpm.ErrAway) || !errors.Is(l.Status().Fault, ledger.ErrUnsigned) {
		t.Fatalf("got %v, and the status is %+v", err, l.Status())
	}
	check(t, start())
	if err := start(); !errors.Is(err, ledger.ErrLag) || !errors.Is(err, tpm.ErrAway) || l.Status().Size != 5 {
		t.Fatalf("got %v, and the status is %+v", err, l.Status())
	}

	chip.start()
	for l.Status().Signed < 5 { // with nobody asking; the test's timeout ends a hang
		time.Sleep(10 * time.Millisecond)
	}
	check(t, start())
}

func TestTenThousandSignaturesLeakNoHandle(t *testing.T) {
	s := newShell(t)
	chip := s.blankTPM("chip").start()
	plain, bound := must(tpm.Create(tpm.Setup{Path: s.path(socket)})), must(tpm.Create(tpm.Setup{Path: s.path(socket), PCRs: []uint{7}}))
	var group sync.WaitGroup
	// The bound key needs a session for each signature.
	for _, key := range []*tpm.Key{plain, plain, plain, bound} {
		group.Go(func() {
			for i := range 2500 {
				digest := sha256.Sum256(fmt.Append(nil, i))
				signature, err := key.Sign(nil, digest[:], crypto.SHA256)
				if err == nil && i%100 == 0 {
					_, err = key.Attest(digest[:])
				}
				if err != nil || !ecdsa.VerifyASN1(key.Public().(*ecdsa.PublicKey), digest[:], signature) {
					t.Errorf("signature %d: %v", i, err)
					return
				}
			}
		})
	}
	group.Wait()
	if left := chip.handles(); len(left) > 0 {
		t.Errorf("the TPM is left with %v", left)
	}
}

func TestWhatAKilledProcessLeftInTheTPMIsSweptAndNothingElse(t *testing.T) {
	s := newShell(t)
	chip := s.blankTPM("chip").start()
	s.run(initInTPM)
	// tpm2-tools leaves its objects loaded. This one is somebody else's.
	s.run("tpm2_createprimary -C n -G ecc -c other.ctx")
	s.leaveStorageKeys(2)
	if left := chip.handles(); len(left) != 3 {
		t.Fatalf("the TPM is not full: %v", left)
	}
	s.write("ledger/config.yaml", "max_unsigned: 0\n")
	s.run("docket import " + s.transcript("a", 1))
	if left := chip.handles(); len(left) != 1 {
		t.Errorf("the TPM is left with %v", left)
	}
}

func TestAKeyThatIsBoundToPCRsStopsWhenTheyChange(t *testing.T) {
	s := newShell(t)
	chip := s.blankTPM("chip").start()
	s.run(initInTPM + " --pcrs 16,7")
	s.write("trust", s.run("docket trust"))
	s.write("checkpoint", s.run("docket checkpoint"))
	s.run("docket-verify --trust trust --json checkpoint", `"bound_to_pcrs":true`, `"16":"0000`)

	s.run("tpm2_pcrextend 16:sha256=" + strings.Repeat("ab", 32))
	s.run("docket import "+s.transcript("a", 1), "PCRs no longer have the values")
	s.exits(1, "docket checkpoint", "PCRs no longer have the values")
	s.exits(1, "docket key rotate --tpm "+socket, "the old key cannot sign")
	chip.stop()
	chip.start()
	s.write("checkpoint", s.run("docket checkpoint"))
	s.run("docket-verify --trust trust checkpoint", "4 events")
}

func TestKeysMoveIntoBetweenAndOutOfTPMs(t *testing.T) {
	s := newShell(t)
	chip := s.blankTPM("chip").start()
	s.run("docket init")
	s.write("trust", s.run("docket trust"))
	s.run("docket import " + s.transcript("a", 2))
	verified := func(trust, custody string) {
		t.Helper()
		s.run("docket export 1 -o capsule")
		s.run("docket-verify --json capsule --trust "+trust, `"key_custody":"`+custody+`"`)
		s.run("docket check")
	}
	s.run("docket key rotate --tpm " + socket)
	verified("trust", "tpm-claimed")
	s.run("docket erase a.json#1 --reason asked")
	s.run("docket backup backup")
	s.run("docket --dir copy restore backup --guard-lost")
	s.run("docket --dir copy export --all -o copy.capsule")
	s.run("docket-verify --trust trust --json copy.capsule", "tpm-claimed")
	s.run("docket export --tiles tiles")
	if _, annex, err := verify.DetachAnnex([]byte(s.read("tiles/checkpoint"))); err != nil || annex.Attestation != nil {
		t.Errorf("the published checkpoint names the machine: %v", err)
	}

	s.exits(2, "docket key rotate", "the old key is in a TPM")
	s.run("docket key rotate --key-type ed25519")
	verified("trust", "software")
	s.run("docket key rotate --tpm " + socket)

	chip.stop()
	s.blankTPM("spare").start()
	s.run("docket key rotate --old-key-lost --tpm "+socket, "auditors need the new trust file")
	s.write("new-trust", s.run("docket trust"))
	verified("new-trust", "tpm-claimed")
	s.exits(3, "docket-verify --trust trust capsule", "said to be lost")
}

func TestALedgerThatOpenedWithoutItsTPMNoticesItsReturnWithNothingToSign(t *testing.T) {
	s := newShell(t)
	chip := s.blankTPM("chip").start()
	s.run(initInTPM)
	s.write("ledger/config.yaml", "max_unsigned: 0\n")
	chip.stop()
	l := must(ledger.Open(s.path("ledger"), ledger.Options{}))
	defer func() { check(t, l.Close()) }()
	if _, err := l.Start(t.Context(), ledger.Opening{}); !errors.Is(err, ledger.ErrLag) {
		t.Fatalf("got %v", err)
	}

	chip.start()
	for l.Status().Fault != nil { // the test's timeout ends a hang
		time.Sleep(10 * time.Millisecond)
	}
	must(l.Start(t.Context(), ledger.Opening{}))
}
