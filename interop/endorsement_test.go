package interop

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport/linuxudstpm"

	"github.com/docket-ledger/docket/ledger"
)

// issuer is a maker's certificate authority.
type issuer struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue returns the certificate of an endorsement key or, without one, a further issuer. The zero issuer makes a root.
func (i issuer) issue(name string, public crypto.PublicKey) issuer {
	next := issuer{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		BasicConstraintsValid: true, IsCA: public == nil,
	}
	if template.IsCA {
		public = next.key.Public()
	}
	if i.key == nil {
		i = issuer{template, next.key}
	}
	next.Certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, i.Certificate, public, i.key))))
	return next
}

// withField issues a certificate again, with other content in one of its signed fields.
func (i issuer) withField(issued issuer, field, tag int, content string) string {
	var parts, fields []asn1.RawValue
	must(asn1.Unmarshal(issued.Raw, &parts))
	must(asn1.Unmarshal(issued.RawTBSCertificate, &fields))
	fields[field] = asn1.RawValue{Tag: tag, Bytes: []byte(content)}
	digest := sha256.Sum256(must(asn1.Marshal(fields)))
	signature := must(ecdsa.SignASN1(rand.Reader, i.key, digest[:]))
	return string(must(asn1.Marshal([]any{fields, parts[1], asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}})))
}

// newMaker starts a blank TPM, and returns the root of the maker who is to endorse it.
func newMaker(t *testing.T) (*shell, issuer) {
	s := newShell(t)
	s.blankTPM("chip").start()
	root := issuer{}.issue("Root", nil)
	check(t, os.Mkdir(s.path("maker"), 0o700))
	s.write(makerRoot, string(root.Raw))
	return s, root
}

// provision writes an NV index as a maker does.
func (s *shell) provision(index int, content string) {
	s.write("content", content)
	s.run(fmt.Sprintf("tpm2_nvdefine %#x -C p -s %d -a ppwrite|ownerread|authread|no_da|platformcreate", index, len(content)))
	s.run(fmt.Sprintf("tpm2_nvwrite %#x -C p -i content", index))
}

// publicEK has tpm2-tools make an endorsement key, and leaves none in the TPM.
func (s *shell) publicEK(kind string) crypto.PublicKey {
	s.run("tpm2_createek -c ek.ctx -u ek.pem -f pem -G " + kind)
	s.run("tpm2_flushcontext -t")
	block, _ := pem.Decode([]byte(s.read("ek.pem")))
	return must(x509.ParsePKIXPublicKey(block.Bytes))
}

func TestIssuersInTheTPMNeedNotBeGiven(t *testing.T) {
	s, root := newMaker(t)
	outer := root.issue("On the maker's site", nil)
	rom := outer.issue("ROM", nil)
	kernel := rom.issue("Kernel", nil)
	stored := string(kernel.Raw) + string(rom.Raw)
	for i := range 8 {
		stored += string(root.issue(fmt.Sprint("For another key ", i), nil).Raw)
	}
	s.provision(0x01c00002, string(kernel.issue("EK", s.publicEK("rsa")).Raw))
	// The second certificate begins in one index and ends in the next.
	split := len(kernel.Raw) + 100
	s.provision(0x01c00100, stored[:split])
	s.provision(0x01c00101, stored[split:split+2000])
	s.provision(0x01c00102, stored[split+2000:]+"\xff\xff\xff")
	s.write("outer.der", string(outer.Raw))
	s.run(initInTPM + " --tpm-certs outer.der")
	s.proveTPM()
}

// tpm2_createek 5.4 cannot be the judge here: it uses the address of the nonce in place of its bytes.
func TestAnEndorsementKeyIsMadeFromTheTemplateAndNonceInTheTPM(t *testing.T) {
	const nonce = "the maker's nonce"
	padded := func(size int) []byte { return append([]byte(nonce), make([]byte, size-len(nonce))...) }
	modulus := tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: padded(256)})
	point := tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
		X: tpm2.TPM2BECCParameter{Buffer: padded(32)}, Y: tpm2.TPM2BECCParameter{Buffer: make([]byte, 32)},
	})
	for name, c := range map[string]struct {
		index       int
		template    tpm2.TPMTPublic
		ownTemplate bool
		withNonce   *tpm2.TPMUPublicID
	}{
		"RSA":           {0x01c00002, tpm2.RSAEKTemplate, true, &modulus},
		"P-256":         {0x01c0000a, tpm2.ECCEKTemplate, true, &point},
		"template only": {0x01c0000a, tpm2.ECCEKTemplate, true, nil},
		"nonce only":    {0x01c0000a, tpm2.ECCEKTemplate, false, &point},
	} {
		t.Run(name, func(t *testing.T) {
			s, root := newMaker(t)
			if c.ownTemplate {
				c.template.ObjectAttributes.NoDA = true
				s.provision(c.index+2, string(tpm2.Marshal(c.template)))
			}
			if c.withNonce != nil {
				s.provision(c.index+1, nonce)
				c.template.Unique = *c.withNonce
			}
			chip := must(linuxudstpm.Open(s.path(socket)))
			made := must(tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHEndorsement, InPublic: tpm2.New2B(c.template)}.Execute(chip))
			check(t, chip.Close())
			s.run("tpm2_flushcontext -t")
			s.provision(c.index, string(root.issue("EK", must(tpm2.Pub(*must(made.OutPublic.Contents())))).Raw))
			s.run(initInTPM)
			s.proveTPM()
		})
	}
}

func TestAnEndorsementKeyOfTheHighRangeIsProved(t *testing.T) {
	for _, persistent := range []bool{true, false} {
		t.Run(fmt.Sprint("persistent=", persistent), func(t *testing.T) {
			s := newShell(t)
			chip := s.endorsedTPM("chip")
			// That leaves the P-384 one of swtpm's two.
			s.run("tpm2_nvundefine 0x01c00002 -C p")
			if !persistent {
				s.run("tpm2_evictcontrol -c 0x81010016")
			}
			s.run(initInTPM + " --tpm-certs " + makerIssuer)
			s.proveTPM()
			if left := chip.handles(); len(left) > 0 {
				t.Errorf("it leaves %v", left)
			}
		})
	}
}

func TestAnEndorsementCertificateMayBePaddedAndHaveAnySerialNumber(t *testing.T) {
	for name, serial := range map[string]string{"negative": "\x80\x01", "zeros": "\x00\x00\x01"} {
		t.Run(name, func(t *testing.T) {
			s, root := newMaker(t)
			padded := root.withField(root.issue("EK", s.publicEK("ecc")), 1, asn1.TagInteger, serial) + strings.Repeat("\xff", 300)
			s.write("ek.der", padded)
			s.run(initInTPM + " --tpm-certs ek.der")
			s.proveTPM()

			// The certificate passes to the process that holds the ledger.
			holder := must(ledger.Open(s.path("ledger"), ledger.Options{Shared: true}))
			s.run("docket key rotate --tpm " + socket + " --tpm-certs ek.der")
			check(t, holder.Close())

			s.provision(0x01c0000a, padded)
			s.run("docket key rotate --tpm " + socket)
			s.proveTPM()
		})
	}
}

func TestAnEndorsementCertificateThatCannotBeUsedIsNamed(t *testing.T) {
	s, root := newMaker(t)
	own := root.issue("EK", s.publicEK("ecc"))
	s.provision(0x01c0000a, root.withField(own, 4, asn1.TagInteger, "\x01"))
	s.run(initInTPM, "NV index 0x01c0000a cannot be read", "malformed validity")
	s.exits(1, "docket key rotate --tpm "+socket+" --tpm-certs "+makerRoot, "cannot be read")

	s.run("tpm2_nvundefine 0x01c0000a -C p")
	s.provision(0x01c0000a, string(root.issue("Another TPM's", root.key.Public()).Raw))
	s.provision(0x01c0000c, "\x00\x23 is no template")
	s.run("docket key rotate --tpm "+socket, "not that of this TPM")

	// One that is of no use does not hide one that is.
	s.provision(0x01c00002, string(root.issue("EK", s.publicEK("rsa")).Raw))
	s.run("docket key rotate --tpm " + socket)
	s.proveTPM()
}
