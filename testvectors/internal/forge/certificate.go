package forge

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"

	"github.com/docket-ledger/docket/verify"
)

// CA is a root that issues certificates.
type CA struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, NotBefore: epoch, NotAfter: epoch.AddDate(0, 1, 0)}
}

// NewCA returns a root that expires a month into the log's life, so that only a verifier that ignores today's date passes.
func NewCA(name, seed string) CA {
	root := template(name)
	root.IsCA, root.BasicConstraintsValid, root.KeyUsage = true, true, x509.KeyUsageCertSign
	ca := CA{root, steadyKey(seed)}
	ca.certificate = ca.issue(root, ca.key.Public())
	return ca
}

func (ca CA) issue(subject *x509.Certificate, public crypto.PublicKey) *x509.Certificate {
	return Must(x509.ParseCertificate(Must(x509.CreateCertificate(nil, subject, ca.certificate, public, ca.key))))
}

// Renumber issues a certificate again, with a serial number of those bytes, which need not be one that DER allows.
func (ca CA) Renumber(issued *x509.Certificate, serial ...byte) *x509.Certificate {
	var parts, fields []asn1.RawValue
	Must(asn1.Unmarshal(issued.Raw, &parts))
	Must(asn1.Unmarshal(issued.RawTBSCertificate, &fields))
	fields[1] = asn1.RawValue{Tag: asn1.TagInteger, Bytes: serial}
	digest := sha256.Sum256(der(fields).FullBytes)
	signature := Must(ca.key.Sign(nil, digest[:], crypto.SHA256))
	return &x509.Certificate{Raw: der(sequence(fields, parts[1], asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)})).FullBytes}
}

// Certificate returns the root's own.
func (ca CA) Certificate() *x509.Certificate { return ca.certificate }

// Pin returns the lines of a trust file that pin the root.
func (ca CA) Pin(kind verify.RootKind) string {
	return Must(verify.FormatRoots(kind, ca.certificate.Raw))
}
