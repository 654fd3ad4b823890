package rfc3161

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	_ "crypto/sha1" //nolint:gosec // for crypto.Hash, and only to name a certificate
	_ "crypto/sha256"
	_ "crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/internal/certificate"
)

var (
	oidSHA256   = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1}
	errMismatch = errors.New("its signature does not match")
)

// hashOf returns the hash that an algorithm is or, for ECDSA, includes. It is zero for any other.
func hashOf(algorithm pkix.AlgorithmIdentifier) crypto.Hash {
	switch algorithm.Algorithm.String() {
	case "1.3.14.3.2.26", "1.2.840.10045.4.1":
		return crypto.SHA1
	case oidSHA256.String(), "1.2.840.10045.4.3.2":
		return crypto.SHA256
	case "2.16.840.1.101.3.4.2.2", "1.2.840.10045.4.3.3":
		return crypto.SHA384
	case "2.16.840.1.101.3.4.2.3", "1.2.840.10045.4.3.4":
		return crypto.SHA512
	}
	return 0
}

func digest(hash crypto.Hash, data []byte) []byte {
	h := hash.New()
	h.Write(data)
	return h.Sum(nil)
}

// check shows that the certificate's key has signed the content as a timestamp.
func (s signerInfo) check(signer *x509.Certificate, content []byte) error {
	// The signature is over the attributes as a set, and not under the tag that they have here.
	signed, err := asn1.Marshal(asn1.RawValue{Tag: asn1.TagSet, IsCompound: true, Bytes: s.Attributes.Bytes})
	if err != nil {
		return err
	}
	var contentType asn1.ObjectIdentifier
	var contentDigest []byte
	switch hash := hashOf(s.Digest); {
	case !readAttribute(signed, oidContentType, &contentType) || !contentType.Equal(oidTSTInfo):
		return errors.New("what it signs is not a timestamp")
	case hash == crypto.SHA1 || hashOf(s.Algorithm) == crypto.SHA1:
		return errors.New("it is signed with SHA-1")
	case hash == 0:
		return fmt.Errorf("it is signed with the unknown hash %.60s", s.Digest.Algorithm)
	case !readAttribute(signed, oidMessageDigest, &contentDigest) || !bytes.Equal(contentDigest, digest(hash, content)):
		return errMismatch
	case namesAnother(signed, signer):
		return errors.New("it is signed for another certificate than the one that it holds")
	default:
		// RFC 5652 has the set signed in DER's order, and OpenSSL takes it as it is written.
		if sorted, ok := sortedSet(signed); ok && !bytes.Equal(sorted, signed) && s.checkSignature(signer.PublicKey, hash, sorted) == nil {
			return nil
		}
		return s.checkSignature(signer.PublicKey, hash, signed)
	}
}

func sortedSet(set []byte) ([]byte, bool) {
	var members []asn1.RawValue
	if _, err := asn1.UnmarshalWithParams(set, &members, "set"); err != nil {
		return nil, false
	}
	sorted, err := asn1.MarshalWithParams(members, "set")
	return sorted, err == nil
}

// namesAnother reports whether the attributes name certificates, as in RFC 5035, and not the signer's. Nothing else that is
// signed says which of a key's certificates is meant. An authority that names none, or by an unknown hash, leaves that open.
func namesAnother(attributes []byte, signer *x509.Certificate) bool {
	type certificateID struct {
		Hash   pkix.AlgorithmIdentifier `asn1:"optional"`
		Digest []byte
	}
	names := func(kind asn1.ObjectIdentifier, usual crypto.Hash) bool {
		var named struct{ IDs []certificateID }
		return !readAttribute(attributes, kind, &named) || slices.ContainsFunc(named.IDs, func(id certificateID) bool {
			hash := usual
			if id.Hash.Algorithm != nil {
				hash = hashOf(id.Hash)
			}
			return hash == 0 || bytes.Equal(id.Digest, digest(hash, signer.Raw))
		})
	}
	return !names(oidSigningCertificate, crypto.SHA1) || !names(oidSigningCertificateV2, crypto.SHA256)
}

// readAttribute reads the one value of the first attribute of a type.
func readAttribute(set []byte, kind asn1.ObjectIdentifier, value any) bool {
	var attributes []attribute
	_, err := asn1.UnmarshalWithParams(set, &attributes, "set")
	at := slices.IndexFunc(attributes, func(a attribute) bool { return a.Type.Equal(kind) })
	if err != nil || at < 0 || len(attributes[at].Values) != 1 {
		return false
	}
	_, err = asn1.Unmarshal(attributes[at].Values[0].FullBytes, value)
	return err == nil
}

func (s signerInfo) checkSignature(public crypto.PublicKey, hash crypto.Hash, signed []byte) error {
	var matches bool
	rsaKey, isRSA := public.(*rsa.PublicKey)
	ecdsaKey, isECDSA := public.(*ecdsa.PublicKey)
	switch s.Algorithm.Algorithm.String() {
	case "1.2.840.113549.1.1.1", "1.2.840.113549.1.1.5", "1.2.840.113549.1.1.11", "1.2.840.113549.1.1.12", "1.2.840.113549.1.1.13":
		matches = isRSA && rsa.VerifyPKCS1v15(rsaKey, hash, digest(hash, signed), s.Signature) == nil
	case certificate.OIDRSAPSS.String():
		options, err := pssOptions(s.Algorithm.Parameters.FullBytes)
		if err != nil {
			return err
		}
		matches = isRSA && rsa.VerifyPSS(rsaKey, options.Hash, digest(options.Hash, signed), s.Signature, options) == nil
	case "1.2.840.10045.4.3.2", "1.2.840.10045.4.3.3", "1.2.840.10045.4.3.4":
		matches = isECDSA && ecdsa.VerifyASN1(ecdsaKey, digest(hashOf(s.Algorithm), signed), s.Signature)
	case "1.2.840.10045.2.1", "1.2.840.10045.3.1.7", "1.3.132.0.34", "1.3.132.0.35": // the kind of key, or its curve
		matches = isECDSA && ecdsa.VerifyASN1(ecdsaKey, digest(hash, signed), s.Signature)
	case "1.3.101.112":
		key, isEd25519 := public.(ed25519.PublicKey)
		matches = isEd25519 && ed25519.Verify(key, signed, s.Signature)
	default:
		return fmt.Errorf("it is signed with the unknown algorithm %.60s", s.Algorithm.Algorithm)
	}
	if !matches {
		return errMismatch
	}
	return nil
}

// pssOptions reads the parameters of RFC 4055, whose default hash is SHA-1.
func pssOptions(der []byte) (*rsa.PSSOptions, error) {
	var parameters struct {
		Hash pkix.AlgorithmIdentifier `asn1:"explicit,tag:0"`
		Mask struct {
			Function asn1.ObjectIdentifier
			Hash     pkix.AlgorithmIdentifier
		} `asn1:"explicit,tag:1"`
		Salt    int `asn1:"optional,explicit,tag:2,default:20"`
		Trailer int `asn1:"optional,explicit,tag:3,default:1"`
	}
	const mgf1 = "1.2.840.113549.1.1.8"
	_, err := asn1.Unmarshal(der, &parameters)
	hash := hashOf(parameters.Hash)
	if err != nil || hash == 0 || hash == crypto.SHA1 || parameters.Mask.Function.String() != mgf1 || hashOf(parameters.Mask.Hash) != hash ||
		parameters.Salt < 0 || parameters.Salt > certificate.MaxModulusBits/8 || parameters.Trailer != 1 {
		return nil, errors.New("its RSA-PSS does not use one of SHA-256, SHA-384 and SHA-512 for both the digest and MGF1")
	}
	return &rsa.PSSOptions{Hash: hash, SaltLength: parameters.Salt}, nil
}
