package verify

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/internal/certificate"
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
	for _, c := range certificates {
		fmt.Fprintf(&lines, "# %.200q\n%s %s\n", c.Subject, kind, strictBase64.EncodeToString(c.Raw))
	}
	return lines.String(), err
}

// ParseCertificates returns the one or more certificates in a PEM or DER file, which may be padded as a TPM has them.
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
	certificates, err := certificate.ParseAll(der)
	if err != nil {
		return nil, fmt.Errorf("expected X.509 certificates in PEM or DER: certificate %d: %.200w", len(certificates)+1, err)
	}
	if len(certificates) == 0 {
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
	root, err := certificate.Parse(der)
	*roots = append(*roots, root)
	return err
}

// poolOf is never nil, which would stand for the system's roots.
func poolOf(certificates ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
