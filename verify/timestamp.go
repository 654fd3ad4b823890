package verify

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/digitorus/pkcs7"
	"github.com/digitorus/timestamp"
	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"
)

const (
	maxTokenSize  = 32 << 10
	maxTokenDepth = 64
)

var oidTSTInfo = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 16, 1, 4}

// Timestamp is an authority's word that a checkpoint, and so all that it covers, existed by some time.
type Timestamp struct {
	// NoLaterThan is the token's time plus its accuracy, or plus a second if that is more.
	NoLaterThan time.Time
	// Authority is the subject of the certificate that signed the token.
	Authority string
}

// timestamp returns the earliest that a pinned authority gave the note. To pin one is to demand it.
func (t *Trust) timestamp(n *signedNote) (*Timestamp, error) {
	if len(t.timestampRoots) == 0 {
		return nil, nil
	}
	var earliest *Timestamp
	refusal := failure(Untrusted, "the trust file pins a timestamp authority, and the checkpoint has no timestamp")
	digest := sha256.Sum256([]byte(n.text))
	for i, der := range n.annex.Timestamps {
		token, signer, err := openToken(der)
		if err != nil {
			return nil, failure(Tampered, "timestamp %d of the checkpoint is damaged: %.200v", i+1, err)
		}
		if token.HashAlgorithm != crypto.SHA256 || !bytes.Equal(token.HashedMessage, digest[:]) {
			return nil, failure(Tampered, "timestamp %d is for another checkpoint", i+1)
		}
		if err := t.checkAuthority(token, signer); err != nil {
			refusal = failure(Untrusted, "the checkpoint has no timestamp from an authority that the trust file pins: %.200v", err)
			continue
		}
		bound := token.Time.Add(max(token.Accuracy, time.Second)).UTC()
		if earliest == nil || bound.Before(earliest.NoLaterThan) {
			earliest = &Timestamp{NoLaterThan: bound, Authority: signer.Subject.String()}
		}
	}
	if earliest == nil {
		return nil, refusal
	}
	return earliest, nil
}

// openToken returns an RFC 3161 token and the certificate in it that signed it, which nobody vouches for yet.
func openToken(der []byte) (token *timestamp.Timestamp, signer *x509.Certificate, err error) {
	defer recoverParser(&err)
	if len(der) > maxTokenSize {
		return nil, nil, errors.New("it is past the limit of 32 KiB")
	}
	// Package pkcs7 lets a member run past its parent's end, and then takes exponential time and memory.
	if count, ok := countDER(der, maxTokenDepth); !ok || count != 1 {
		return nil, nil, fmt.Errorf("it is not one value in DER, nested %d deep at most", maxTokenDepth)
	}
	signed, err := pkcs7.Parse(der)
	if err == nil {
		err = checkKeySizes(signed.Certificates)
	}
	if err != nil {
		return nil, nil, err
	}
	var contentType asn1.ObjectIdentifier
	switch signer = signed.GetOnlySigner(); {
	case signer == nil:
		return nil, nil, errors.New("it does not hold the certificate of exactly one signer")
	case signed.UnmarshalSignedAttribute(pkcs7.OIDAttributeContentType, &contentType) != nil || !contentType.Equal(oidTSTInfo):
		return nil, nil, errors.New("what it signs is not a timestamp")
	case usesSHA1(signed.Signers[0].DigestAlgorithm.Algorithm, signed.Signers[0].DigestEncryptionAlgorithm.Algorithm):
		return nil, nil, errors.New("it is signed with SHA-1")
	case signed.Verify() != nil:
		return nil, nil, errors.New("its signature does not match")
	}
	token, err = timestamp.Parse(der)
	return token, signer, err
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

func usesSHA1(digest, signature asn1.ObjectIdentifier) bool {
	return digest.Equal(pkcs7.OIDDigestAlgorithmSHA1) || signature.Equal(pkcs7.OIDDigestAlgorithmECDSASHA1)
}

func (t *Trust) checkAuthority(token *timestamp.Timestamp, signer *x509.Certificate) error {
	// Package x509 takes a certificate that names no purpose to be good for all.
	if !slices.Equal(signer.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping}) || len(signer.UnknownExtKeyUsage) > 0 {
		return errors.New("the signer's certificate is not for timestamping alone")
	}
	// It would also take the zero time for now.
	if token.Time.Unix() <= 0 {
		return errors.New("its time is not after 1970")
	}
	_, err := signer.Verify(x509.VerifyOptions{
		Roots: poolOf(t.timestampRoots...), Intermediates: poolOf(token.Certificates...),
		CurrentTime: token.Time, KeyUsages: signer.ExtKeyUsage,
	})
	return err
}

// recoverParser turns the panic of another module's parser, on bytes that anyone can write, into an error.
func recoverParser(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is malformed (%v)", cause)
	}
}
