package forge

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/sha1" //nolint:gosec // RFC 2634 names a certificate by it
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"slices"
	"sync"
	"time"
)

var (
	oidSHA256          = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1}
	oidECDSAWithSHA256 = asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}
	oidSignedData      = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 2}
	oidContentType     = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 3}
	oidMessageDigest   = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 4}
)

// Stamp is the plan of an RFC 3161 token.
type Stamp struct {
	CA            CA
	Text          string
	Time          time.Time
	Purposes      []x509.ExtKeyUsage
	OtherPurposes []asn1.ObjectIdentifier
	ContentType   asn1.ObjectIdentifier
	// Imprint is what the SHA-256 of Text is said to be made with.
	Imprint asn1.ObjectIdentifier
	// Algorithm is what the signer claims to have signed with, and Serial the certificate that it names.
	Algorithm asn1.ObjectIdentifier
	Serial    int
	// Salt, if set, has an RSA key sign with PSS and a salt of that length. The token says that it has 32 bytes.
	Salt int
	// AttributeCertificate adds one beside the signer's certificate.
	AttributeCertificate bool
	// Swapped replaces the certificate, after signing, by another of the same key. OldID names the first by its SHA-1.
	Swapped, OldID bool
	// Unsorted writes the attributes in another order than DER's, and SignedUnsorted signs them so too.
	Unsorted, SignedUnsorted bool
}

// Stamp plans an honest token, a day into the log's life and good to five seconds.
func (ca CA) Stamp(text string) Stamp {
	return Stamp{
		CA: ca, Text: text, Time: epoch.AddDate(0, 0, 1), Purposes: []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping},
		ContentType: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}, Algorithm: oidECDSAWithSHA256, Serial: 1,
		Imprint: oidSHA256,
	}
}

func der(value any) asn1.RawValue { return asn1.RawValue{FullBytes: Must(asn1.Marshal(value))} }

// compound returns a constructed value of the parts, in their order.
func compound(class, tag int, parts ...any) asn1.RawValue {
	value := asn1.RawValue{Class: class, Tag: tag, IsCompound: true}
	for _, part := range parts {
		value.Bytes = append(value.Bytes, der(part).FullBytes...)
	}
	return value
}

func sequence(parts ...any) asn1.RawValue {
	return compound(asn1.ClassUniversal, asn1.TagSequence, parts...)
}
func setOf(parts ...any) asn1.RawValue  { return compound(asn1.ClassUniversal, asn1.TagSet, parts...) }
func tagged(parts ...any) asn1.RawValue { return compound(asn1.ClassContextSpecific, 0, parts...) }

func (s Stamp) signer() (public crypto.PublicKey, algorithm asn1.RawValue, sign func(message []byte) []byte) {
	if s.Salt == 0 {
		key := steadyKey("timestamps")
		return key.Public(), sequence(s.Algorithm), key.signMessage
	}
	key, mgf1 := steadyRSAKey(), asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 8}
	algorithm = sequence(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}, sequence(
		tagged(sequence(oidSHA256)), compound(asn1.ClassContextSpecific, 1, sequence(mgf1, sequence(oidSHA256))),
		compound(asn1.ClassContextSpecific, 2, 32),
	))
	return key.Public(), algorithm, func(message []byte) []byte {
		digest, salt := sha256.Sum256(message), bytes.NewReader(make([]byte, 2*s.Salt))
		return Must(rsa.SignPSS(salt, key, crypto.SHA256, digest[:], &rsa.PSSOptions{SaltLength: s.Salt}))
	}
}

// steadyRSAKey is the same every time, which no key of package rsa is.
var steadyRSAKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, totient := &rsa.PrivateKey{PublicKey: rsa.PublicKey{N: big.NewInt(1), E: 65537}}, big.NewInt(1)
	for _, seed := range []string{"p", "q"} {
		prime := new(big.Int).SetBytes(slices.Concat([]byte{0xff}, bytes.Repeat(Secret(seed), 2)[:126], []byte{1}))
		for !prime.ProbablyPrime(0) {
			prime.Add(prime, big.NewInt(2))
		}
		key.Primes = append(key.Primes, prime)
		key.N.Mul(key.N, prime)
		totient.Mul(totient, new(big.Int).Sub(prime, big.NewInt(1)))
	}
	key.D = new(big.Int).ModInverse(big.NewInt(int64(key.E)), totient)
	return key
})

// Bytes writes the token. The libraries that make tokens read the clock and draw serial numbers.
func (s Stamp) Bytes() []byte {
	subject := template("Timestamps")
	public, algorithm, sign := s.signer()
	subject.ExtKeyUsage, subject.UnknownExtKeyUsage = s.Purposes, s.OtherPurposes
	certificate := s.CA.issue(subject, public)
	hash := pkix.AlgorithmIdentifier{Algorithm: oidSHA256}

	imprint := sha256.Sum256([]byte(s.Text))
	genTime := asn1.RawValue{Tag: asn1.TagGeneralizedTime, Bytes: []byte(s.Time.Format("20060102150405Z"))}
	info := der(sequence(1, asn1.ObjectIdentifier{1, 2, 3}, sequence(sequence(s.Imprint), imprint[:]), big.NewInt(1), genTime, sequence(5))).FullBytes

	infoDigest, certificateDigest := sha256.Sum256(info), sha256.Sum256(certificate.Raw)
	attributes := []any{
		sequence(oidContentType, setOf(s.ContentType)),
		sequence(oidMessageDigest, setOf(infoDigest[:])),
		sequence(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 47}, setOf(sequence(sequence(sequence(certificateDigest[:]))))),
	}
	if s.OldID {
		id := sha1.Sum(certificate.Raw)
		attributes[2] = sequence(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 2, 12}, setOf(sequence(sequence(sequence(id[:])))))
	}
	message := setOf(attributes...)
	if s.Unsorted {
		slices.Reverse(attributes)
	}
	if s.SignedUnsorted {
		message = setOf(attributes...)
	}
	if s.Swapped {
		subject.Subject.CommonName = "Other timestamps"
		certificate = s.CA.issue(subject, public)
	}
	signer := sequence(1, sequence(asn1.RawValue{FullBytes: certificate.RawIssuer}, s.Serial), hash, tagged(attributes...),
		algorithm, sign(der(message).FullBytes))
	certificates := []any{asn1.RawValue{FullBytes: certificate.Raw}}
	if s.AttributeCertificate {
		certificates = append(certificates, compound(asn1.ClassContextSpecific, 1, sequence(1), sequence(s.Algorithm), asn1.BitString{}))
	}
	signed := sequence(3, setOf(hash), sequence(s.ContentType, tagged(info)), tagged(certificates...), setOf(signer))
	return der(sequence(oidSignedData, tagged(signed))).FullBytes
}
