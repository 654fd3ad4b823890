// Package certificate reads X.509 certificates as the makers of chips and timestamp authorities issue them,
// which package x509 does not always accept. What it returns keeps the bytes that were signed.
package certificate

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"
)

// MaxModulusBits bounds the work of checking an RSA signature, which package x509 does not.
const MaxModulusBits = 8192

// OIDRSAPSS names a signature algorithm, and an RSA key that is for it alone.
var OIDRSAPSS = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}

// Parse reads exactly one certificate in DER.
func Parse(der []byte) (*x509.Certificate, error) {
	c, err := x509.ParseCertificate(der)
	if err != nil {
		if c, err = parseWithAnySerial(der, err); err != nil {
			return nil, err
		}
	}
	if c.PublicKeyAlgorithm == x509.UnknownPublicKeyAlgorithm {
		if err := readPSSKey(c); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// ParseUntrusted is Parse for a certificate in evidence, whose key must not be costly to use.
func ParseUntrusted(der []byte) (*x509.Certificate, error) {
	c, err := Parse(der)
	if err != nil {
		return nil, err
	}
	if key, isRSA := c.PublicKey.(*rsa.PublicKey); isRSA && key.N.BitLen() > MaxModulusBits {
		return nil, fmt.Errorf("its RSA key is past the limit of %d bits", MaxModulusBits)
	}
	return c, nil
}

// parseWithAnySerial is for a serial number that is negative or has leading zeros, as on some TPMs. It has
// package x509 read a copy with another number, and returns refusal if der is no certificate at all.
func parseWithAnySerial(der []byte, refusal error) (*x509.Certificate, error) {
	var outer, signed, fields, version cryptobyte.String
	var serial []byte
	input, versionTag := cryptobyte.String(der), tags.Tag(0).Constructed().ContextSpecific()
	if !input.ReadASN1(&outer, tags.SEQUENCE) || !input.Empty() || !outer.ReadASN1Element(&signed, tags.SEQUENCE) {
		return nil, refusal
	}
	if rest := signed; !rest.ReadASN1(&fields, tags.SEQUENCE) ||
		fields.PeekASN1Tag(versionTag) && !fields.ReadASN1Element(&version, versionTag) ||
		!fields.ReadASN1Bytes(&serial, tags.INTEGER) {
		return nil, refusal
	}
	var copied cryptobyte.Builder
	copied.AddASN1(tags.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddASN1(tags.SEQUENCE, func(b *cryptobyte.Builder) {
			b.AddBytes(version)
			b.AddASN1Int64(1)
			b.AddBytes(fields)
		})
		b.AddBytes(outer)
	})
	mended, err := copied.Bytes()
	if err != nil {
		return nil, err
	}
	c, err := x509.ParseCertificate(mended)
	if err != nil {
		return nil, err
	}
	c.Raw, c.RawTBSCertificate = der, signed
	c.SerialNumber.SetBytes(serial)
	return c, nil
}

// readPSSKey leaves a key of any other kind unknown.
func readPSSKey(c *x509.Certificate) error {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.BitString
	}
	if _, err := asn1.Unmarshal(c.RawSubjectPublicKeyInfo, &info); err != nil || !info.Algorithm.Algorithm.Equal(OIDRSAPSS) {
		return nil //nolint:nilerr // package x509 has accepted it
	}
	key, err := x509.ParsePKCS1PublicKey(info.Key.RightAlign())
	if err == nil {
		c.PublicKey, c.PublicKeyAlgorithm = key, x509.RSA
	}
	return err
}

// ParseAll reads certificates that follow each other, as in a TPM's memory. Each may be padded with 0xff
// or zeros. With an error it returns those that came before.
func ParseAll(data []byte) (all []*x509.Certificate, _ error) {
	for rest := cryptobyte.String(data); ; {
		for len(rest) > 0 && (rest[0] == 0xff || rest[0] == 0) {
			rest = rest[1:]
		}
		if rest.Empty() {
			return all, nil
		}
		// Some chips keep the header of TPM 1.2: a tag, the type "full certificate", and a length.
		if bytes.HasPrefix(rest, []byte{0x10, 0x01, 0x00}) {
			rest.Skip(5)
		}
		var der cryptobyte.String
		if !rest.ReadASN1Element(&der, tags.SEQUENCE) {
			return all, errors.New("it is not a whole certificate in DER")
		}
		c, err := Parse(der)
		if err != nil {
			return all, err
		}
		all = append(all, c)
	}
}
