// Package rfc3161 asks for timestamps and opens them. It checks a token against the certificate
// inside it; whether anybody vouches for that certificate is for the caller to find out.
package rfc3161

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"

	"github.com/docket-ledger/docket/internal/certificate"
)

// The limits of a token.
const (
	MaxSize  = 32 << 10
	MaxDepth = 64
)

var (
	oidSignedData    = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 2}
	oidTSTInfo       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}
	oidContentType   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 3}
	oidMessageDigest = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 4}

	oidSigningCertificate   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 12}
	oidSigningCertificateV2 = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 47}
)

// Token is what a timestamp says, and who says it.
type Token struct {
	// SHA256 is the digest that was stamped, or nil if that is of another hash.
	SHA256   []byte
	Time     time.Time
	Accuracy time.Duration
	Nonce    *big.Int
	// Signer is among the Certificates.
	Signer       *x509.Certificate
	Certificates []*x509.Certificate
}

// The structures of RFC 5652 and RFC 3161, as far as they are read.
type (
	contentInfo struct {
		Type   asn1.ObjectIdentifier
		Signed signedData `asn1:"explicit,tag:0"`
	}
	signedData struct {
		Version int
		Digests asn1.RawValue
		Content struct {
			Type  asn1.ObjectIdentifier
			Bytes []byte `asn1:"optional,explicit,tag:0"`
		}
		Certificates []asn1.RawValue `asn1:"optional,tag:0"`
		Revocations  asn1.RawValue   `asn1:"optional,tag:1"`
		Signers      []signerInfo    `asn1:"set"`
	}
	signerInfo struct {
		Version    int
		ID         asn1.RawValue
		Digest     pkix.AlgorithmIdentifier
		Attributes asn1.RawValue `asn1:"optional,tag:0"`
		Algorithm  pkix.AlgorithmIdentifier
		Signature  []byte
	}
	attribute struct {
		Type   asn1.ObjectIdentifier
		Values []asn1.RawValue `asn1:"set"`
	}
	imprint struct {
		Algorithm pkix.AlgorithmIdentifier
		Digest    []byte
	}
	tstInfo struct {
		Version  int
		Policy   asn1.RawValue
		Imprint  imprint
		Serial   asn1.RawValue
		Time     asn1.RawValue
		Accuracy struct {
			Seconds int32 `asn1:"optional"`
			Millis  int32 `asn1:"optional,tag:0"`
			Micros  int32 `asn1:"optional,tag:1"`
		} `asn1:"optional"`
		Ordering bool     `asn1:"optional"`
		Nonce    *big.Int `asn1:"optional"`
	}
)

// Open returns a token whose signature matches.
func Open(der []byte) (*Token, error) {
	if len(der) > MaxSize {
		return nil, errors.New("it is past the limit of 32 KiB")
	}
	if count, ok := countDER(der, MaxDepth); !ok || count != 1 {
		return nil, fmt.Errorf("it is not one value in DER, nested %d deep at most", MaxDepth)
	}
	var info contentInfo
	if _, err := asn1.Unmarshal(der, &info); err != nil || !info.Type.Equal(oidSignedData) {
		return nil, errors.New("it is not signed data")
	}
	signed, token := info.Signed, &Token{}
	for i, choice := range signed.Certificates {
		// The other choices are tagged, such as the attribute certificate that Microsoft adds. They vouch for nothing here.
		if choice.Class != asn1.ClassUniversal {
			continue
		}
		c, err := certificate.ParseUntrusted(choice.FullBytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", i+1, err)
		}
		token.Certificates = append(token.Certificates, c)
	}
	at := slices.IndexFunc(token.Certificates, func(c *x509.Certificate) bool {
		return len(signed.Signers) == 1 && signed.Signers[0].names(c)
	})
	if at < 0 {
		return nil, errors.New("it does not hold the certificate of exactly one signer")
	}
	token.Signer = token.Certificates[at]
	if err := signed.Signers[0].check(token.Signer, signed.Content.Bytes); err != nil {
		return nil, err
	}
	if err := token.read(signed.Content.Bytes); err != nil {
		return nil, err
	}
	return token, nil
}

// countDER counts the values in data, if each lies within its parent.
func countDER(data cryptobyte.String, depth int) (count int, ok bool) {
	for ; !data.Empty(); count++ {
		var content cryptobyte.String
		var tag tags.Tag
		if depth == 0 || !data.ReadAnyASN1(&content, &tag) {
			return 0, false
		}
		if tag != tag.Constructed() {
			continue
		}
		if _, ok := countDER(content, depth-1); !ok {
			return 0, false
		}
	}
	return count, true
}

// names reports whether the signer is a certificate's, by its key identifier or by its issuer and serial number.
func (s signerInfo) names(c *x509.Certificate) bool {
	if s.ID.Class == asn1.ClassContextSpecific {
		return len(c.SubjectKeyId) > 0 && bytes.Equal(s.ID.Bytes, c.SubjectKeyId)
	}
	var id struct{ Issuer, Serial asn1.RawValue }
	_, err := asn1.Unmarshal(s.ID.FullBytes, &id)
	return err == nil && bytes.Equal(id.Issuer.FullBytes, c.RawIssuer) &&
		new(big.Int).SetBytes(id.Serial.Bytes).Cmp(c.SerialNumber) == 0
}

func (t *Token) read(content []byte) (err error) {
	var info tstInfo
	if _, err := asn1.Unmarshal(content, &info); err != nil || info.Time.Tag != asn1.TagGeneralizedTime {
		return errors.New("its TSTInfo is malformed")
	}
	// Package asn1 would refuse a fraction of a second that ends in a zero.
	if t.Time, err = time.Parse("20060102150405Z0700", string(info.Time.Bytes)); err != nil {
		return errors.New("its time is malformed")
	}
	if hashOf(info.Imprint.Algorithm) == crypto.SHA256 {
		t.SHA256 = info.Imprint.Digest
	}
	a := info.Accuracy
	t.Accuracy = time.Duration(a.Seconds)*time.Second + time.Duration(a.Millis)*time.Millisecond + time.Duration(a.Micros)*time.Microsecond
	t.Nonce = info.Nonce
	return nil
}
