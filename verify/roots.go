package verify

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// RootKind is what a certificate in a trust file is pinned for.
type RootKind string

// The kinds of root, named as their lines are.
const (
	TPMRoot       RootKind = "tpm-root"
	TimestampRoot RootKind = "timestamp-root"
)

// FormatRoots returns the lines of a trust file that pin the certificates in a PEM or DER file.
func FormatRoots(kind RootKind, file []byte) (string, error) {
	certificates, err := ParseCertificates(file)
	var lines strings.Builder
	for _, certificate := range certificates {
		fmt.Fprintf(&lines, "# %.200q\n%s %s\n", certificate.Subject, kind, strictBase64.EncodeToString(certificate.Raw))
	}
	return lines.String(), err
}

// ParseCertificates returns the one or more certificates in a PEM or DER file.
func ParseCertificates(file []byte) ([]*x509.Certificate, error) {
	der := file
	if text, err := readText(strings.NewReader(string(file)), ""); err == nil && strings.Contains(text, "-----BEGIN ") {
		der = nil
		for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" {
				return nil, fmt.Errorf("expected certificates only, and found a %.40q", block.Type)
			}
			der = append(der, block.Bytes...)
		}
	}
	certificates, err := x509.ParseCertificates(der)
	if err != nil || len(certificates) == 0 {
		return nil, errors.New("expected X.509 certificates in PEM or DER")
	}
	return certificates, nil
}

func addRoot(roots *[]*x509.Certificate, args []string) error {
	if len(args) != 1 {
		return errors.New("expected one certificate, as the base64 of its DER")
	}
	der, err := strictBase64.DecodeString(args[0])
	if err != nil {
		return errors.New("the certificate is not base64")
	}
	root, err := x509.ParseCertificate(der)
	*roots = append(*roots, root)
	return err
}

// maxModulusBits bounds the work of checking an RSA signature, which package x509 does not.
const maxModulusBits = 8192

func checkKeySizes(certificates []*x509.Certificate) error {
	for i, certificate := range certificates {
		if key, isRSA := certificate.PublicKey.(*rsa.PublicKey); isRSA && key.N.BitLen() > maxModulusBits {
			return fmt.Errorf("the RSA key of certificate %d is past the limit of %d bits", i+1, maxModulusBits)
		}
	}
	return nil
}

// poolOf is never nil, which would stand for the system's roots.
func poolOf(certificates ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}
