package verify

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"github.com/docket-ledger/docket/internal/rfc3161"
)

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
		token, err := rfc3161.Open(der)
		if err != nil {
			return nil, failure(Tampered, "timestamp %d of the checkpoint is damaged: %.200v", i+1, err)
		}
		if !bytes.Equal(token.SHA256, digest[:]) {
			return nil, failure(Tampered, "timestamp %d is for another checkpoint", i+1)
		}
		if err := t.checkAuthority(token); err != nil {
			refusal = failure(Untrusted, "the checkpoint has no timestamp from an authority that the trust file pins: %.200v", err)
			continue
		}
		bound := token.Time.Add(max(token.Accuracy, time.Second)).UTC()
		if earliest == nil || bound.Before(earliest.NoLaterThan) {
			earliest = &Timestamp{NoLaterThan: bound, Authority: token.Signer.Subject.String()}
		}
	}
	if earliest == nil {
		return nil, refusal
	}
	return earliest, nil
}

func (t *Trust) checkAuthority(token *rfc3161.Token) error {
	signer := token.Signer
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
