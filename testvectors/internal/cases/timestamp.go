package cases

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"time"

	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

func timestamps(s *set) {
	authority, l := forge.NewCA("Clock", "clock"), busy()
	trust := s.trust("timestamp-root", logLine+authority.Pin(verify.TimestampRoot))
	honest := authority.Stamp(l.Text(12))
	token := func(edit func(*forge.Stamp)) []byte {
		stamp := honest
		edit(&stamp)
		return stamp.Bytes()
	}
	stamped := func(name string, tokens ...[]byte) *Vector {
		l.Annex.Timestamps = tokens
		return s.add("checkpoint/"+name, l.Checkpoint()).under(trust)
	}
	bound := honest.Time.Unix() + 5
	good := Result{Kind: verify.KindCheckpoint, Size: 12, NoLaterThan: bound}

	file := stamped("stamped", honest.Bytes()).proves(good, "T3")
	s.capsule("stamped", l.Runs(alpha)).under(trust).proves(Result{Size: 12, Scope: verify.ScopeRuns, Runs: 1, Events: 5, NoLaterThan: bound}, "T3")
	s.reuse("checkpoint/stamp-not-pinned", file).proves(Result{Kind: verify.KindCheckpoint, Size: 12}, "#timestamps")
	impostor := token(func(p *forge.Stamp) { p.CA, p.Time = forge.NewCA("Clock", "impostor"), p.Time.Add(-3600e9) })
	stamped("earliest-pinned-stamp", impostor, token(func(p *forge.Stamp) { p.Time = p.Time.Add(3600e9) }), honest.Bytes()).proves(good, "T3")
	stamped("stamp-with-an-attribute-certificate", token(func(p *forge.Stamp) { p.AttributeCertificate = true })).proves(good, "T1")
	stamped("stamp-by-rsa-pss", token(func(p *forge.Stamp) { p.Salt = 32 })).proves(good, "T1")
	stamped("stamp-by-rsa-pss-with-another-salt", token(func(p *forge.Stamp) { p.Salt = 20 })).fails(verify.Tampered, "T1 | signature does not match")
	stamped("stamp-with-unsorted-attributes", token(func(p *forge.Stamp) { p.Unsorted = true })).proves(good, "T1")
	stamped("stamp-signed-unsorted", token(func(p *forge.Stamp) { p.Unsorted, p.SignedUnsorted = true, true })).proves(good, "T1")
	stamped("stamp-with-an-old-certificate-id", token(func(p *forge.Stamp) { p.OldID = true })).proves(good, "T1")
	stamped("stamp-with-a-swapped-certificate", token(func(p *forge.Stamp) { p.Swapped = true })).fails(verify.Tampered, "T1 | another certificate")
	stamped("stamp-with-an-old-id-of-another-certificate", token(func(p *forge.Stamp) { p.Swapped, p.OldID = true, true })).
		fails(verify.Tampered, "T1 | another certificate")

	stamped("stamp-missing").fails(verify.Untrusted, "T3 | has no timestamp")
	stamped("stamp-from-another-root", impostor).fails(verify.Untrusted, "T3 | no timestamp from an authority")
	stamped("stamp-after-expiry", token(func(p *forge.Stamp) { p.Time = p.Time.AddDate(1, 0, 0) })).fails(verify.Untrusted, "T3 | expired")
	stamped("stamp-by-any-certificate", token(func(p *forge.Stamp) { p.Purposes = nil })).fails(verify.Untrusted, "T3 | not for timestamping")
	stamped("stamp-by-a-web-server", token(func(p *forge.Stamp) { p.Purposes = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} })).fails(verify.Untrusted, "T3 | not for timestamping")
	stamped("stamp-for-another-checkpoint", token(func(p *forge.Stamp) { p.Text = l.Text(11) })).fails(verify.Tampered, "T2 | for another checkpoint")
	stamped("stamp-of-other-content", token(func(p *forge.Stamp) { p.ContentType = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1} })).fails(verify.Tampered, "T1 | not a timestamp")
	stamped("stamp-backdated", bytes.Replace(honest.Bytes(), []byte("20260102"), []byte("20260101"), 1)).fails(verify.Tampered, "T1 | signature does not match")
	stamped("stamp-with-another-purpose", token(func(p *forge.Stamp) { p.OtherPurposes = []asn1.ObjectIdentifier{{1, 2, 3}} })).fails(verify.Untrusted, "T3 | not for timestamping")
	stamped("stamp-of-another-hash", token(func(p *forge.Stamp) { p.Imprint = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 3} })).fails(verify.Tampered, "T2 | for another checkpoint")
	stamped("stamp-by-sha-1", token(func(p *forge.Stamp) { p.Algorithm = asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 1} })).fails(verify.Tampered, "T1 | SHA-1")
	stamped("stamp-without-its-signer", token(func(p *forge.Stamp) { p.Serial++ })).fails(verify.Tampered, "T1 | exactly one signer")
	stamped("stamp-is-no-token", []byte{0x30, 0}).fails(verify.Tampered, "T1 | is damaged")
	stamped("stamp-at-time-0", token(func(p *forge.Stamp) { p.Time = time.Unix(0, 0).UTC() })).fails(verify.Untrusted, "T3 | not after 1970")
	stamped("stamp-cut", honest.Bytes()[:100]).fails(verify.Tampered, "T1 | is damaged")
}
