package event

import "unicode/utf8"

// LedgerCreated is the first event of every log. Each opening cites its hash.
type LedgerCreated struct {
	Origin string `cbor:"1,keyasint" json:"origin"`
	// Keys are the verifier keys that sign checkpoints. Being here makes no key trusted.
	Keys []string `cbor:"2,keyasint" json:"keys"`
}

// Type implements [Body].
func (LedgerCreated) Type() string { return "ledger_created" }
func (b LedgerCreated) valid() bool {
	return CheckName(b.Origin) == nil && len(b.Keys) > 0 && all(b.Keys, utf8.ValidString)
}

// LedgerRestarted records that the last writer stopped without closing the ledger.
type LedgerRestarted struct{}

// Type implements [Body].
func (LedgerRestarted) Type() string { return "ledger_restarted" }
func (LedgerRestarted) valid() bool  { return true }

// Erasure records the destruction of the payloads of a run's events, from
// FirstSeq to LastSeq inclusive. Its own payload is the reason.
type Erasure struct {
	Run      uint64 `cbor:"1,keyasint" json:"run"`
	FirstSeq uint64 `cbor:"2,keyasint" json:"first_seq"`
	LastSeq  uint64 `cbor:"3,keyasint" json:"last_seq"`
}

// Type implements [Body].
func (Erasure) Type() string { return "erasure" }
func (b Erasure) valid() bool {
	return b.Run != LedgerRun && b.FirstSeq <= b.LastSeq && inRange(b.Run, b.LastSeq)
}

// belongsToLedger reports whether body is of a type that only run 0 holds.
func belongsToLedger(body Body) bool {
	switch body.(type) {
	case LedgerCreated, LedgerRestarted, Erasure:
		return true
	}
	return false
}
