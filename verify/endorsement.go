package verify

import (
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
)

var (
	oidSubjectAltName = asn1.ObjectIdentifier{2, 5, 29, 17}
	oidEKCertificate  = asn1.ObjectIdentifier{2, 23, 133, 8, 1}
)

// checkEndorsement returns the subject of the pinned root that an endorsement key's certificate leads to.
func (t *Trust) checkEndorsement(certificates []*x509.Certificate) (root string, err error) {
	if len(certificates) == 0 {
		return "", errors.New("it has no endorsement certificate")
	}
	ek := certificates[0]
	hasPurpose := len(ek.ExtKeyUsage)+len(ek.UnknownExtKeyUsage) > 0
	if ek.IsCA || hasPurpose && !slices.ContainsFunc(ek.UnknownExtKeyUsage, oidEKCertificate.Equal) {
		return "", errors.New("its certificate is not that of an endorsement key")
	}
	// The chip's model is a directory name in this extension, which package x509 does not read.
	ek.UnhandledCriticalExtensions = slices.DeleteFunc(ek.UnhandledCriticalExtensions, oidSubjectAltName.Equal)
	for _, root := range t.tpmRoots {
		// Evidence outlives certificates, so the chain is judged as of the day that its youngest was issued.
		youngest := slices.MaxFunc(append([]*x509.Certificate{root}, certificates...), func(a, b *x509.Certificate) int {
			return a.NotBefore.Compare(b.NotBefore)
		})
		_, err = ek.Verify(x509.VerifyOptions{
			Roots: poolOf(root), Intermediates: poolOf(certificates[1:]...),
			CurrentTime: youngest.NotBefore, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
		})
		if err == nil {
			return root.Subject.String(), nil
		}
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return "", fmt.Errorf("its certificate is issued by %.80q, and no chain leads from there to a pinned root", certificates[len(certificates)-1].Issuer)
	}
	return "", err
}
