package event

import "unicode/utf8"

// LedgerCreated is the first event of every log. Each opening cites its hash.
type LedgerCreated struct {
	Origin string `cbor:"1,keyasint" json:"origin"`
	// Keys are the verifier keys that sign checkpoints. Being here makes no key trusted.
	Keys []string `cbor:"2,keyasint" json:"keys"`
	// Succeeds is set if this ledger takes over from one that could not go on.
	Succeeds *Succession `cbor:"3,keyasint,omitempty" json:"succeeds,omitempty"`
	// Rules is the version of the rules that the ledger begins under, and 0 for version 1.
	Rules uint64 `cbor:"4,keyasint,omitempty" json:"rules,omitempty"`
}

// Type implements [Body].
func (LedgerCreated) Type() string { return "ledger_created" }
func (b LedgerCreated) valid() bool {
	return CheckName(b.Origin) == nil && len(b.Keys) > 0 && all(b.Keys, utf8.ValidString) &&
		(b.Succeeds == nil || b.Succeeds.valid()) && (b.Rules == 0 || LedgerUpgraded{Rules: b.Rules}.valid())
}

// LedgerUpgraded says that runs open under a later version of the rules from here on.
type LedgerUpgraded struct {
	Rules uint64 `cbor:"1,keyasint" json:"rules"`
}

// Type implements [Body].
func (LedgerUpgraded) Type() string  { return "ledger_upgraded" }
func (b LedgerUpgraded) valid() bool { return b.Rules > 1 && inRange(b.Rules) }

// Loss is why a ledger could not go on.
type Loss string

// The losses that end a ledger.
const (
	LossRolledBack Loss = "rolled_back" // the store has fewer events than were signed
	LossDiverged   Loss = "diverged"    // the store holds another history than was signed
	LossDamaged    Loss = "damaged"     // the store is damaged or gone
	LossGuard      Loss = "guard_lost"  // so a later checkpoint than the one cited may have been released
	LossKey        Loss = "key_lost"    // the log is whole, and cannot be signed
	LossClock      Loss = "clock_ahead" // the log is whole, and its time is far ahead of the clock
)

// Succession is the operator's statement of how the ledger before this one ended.
type Succession struct {
	Loss Loss `cbor:"1,keyasint" json:"loss"`
	// Origin is the old ledger's, and Ledger the hash of its first envelope, where they could still be read.
	Origin string `cbor:"2,keyasint,omitempty" json:"origin,omitempty"`
	Ledger Hash   `cbor:"3,keyasint,omitzero" json:"ledger,omitzero"`
	// Checkpoint is the old ledger's last known signed note, and Signed its size.
	Checkpoint string `cbor:"4,keyasint,omitempty" json:"checkpoint,omitempty"`
	Signed     uint64 `cbor:"5,keyasint,omitempty" json:"signed"`
	// Kept is how many of those events the old store can still prove.
	Kept uint64 `cbor:"6,keyasint,omitempty" json:"kept"`
}

func (s Succession) valid() bool {
	return oneOf(s.Loss, LossRolledBack, LossDiverged, LossDamaged, LossGuard, LossKey, LossClock) &&
		(s.Origin == "" || CheckName(s.Origin) == nil) && utf8.ValidString(s.Checkpoint) &&
		(s.Checkpoint == "") == (s.Signed == 0) && s.Kept <= s.Signed && inRange(s.Signed)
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

// Hold puts a run under a legal hold: nothing of it is erased until a [HoldReleased]. Its payload, if any, is the reason.
type Hold struct {
	Run uint64 `cbor:"1,keyasint" json:"run"`
}

// Type implements [Body].
func (Hold) Type() string  { return "hold" }
func (b Hold) valid() bool { return b.Run != LedgerRun && inRange(b.Run) }

// HoldReleased ends a run's legal hold. Its payload, if any, is the reason.
type HoldReleased struct {
	Run uint64 `cbor:"1,keyasint" json:"run"`
}

// Type implements [Body].
func (HoldReleased) Type() string  { return "hold_released" }
func (b HoldReleased) valid() bool { return Hold(b).valid() }

// Retention sets how long after a run's last event nothing of it is erased. Its payload, if any, is the reason.
type Retention struct {
	// Period is in microseconds. With 0 there is no retention.
	Period uint64 `cbor:"1,keyasint" json:"period"`
}

// Type implements [Body].
func (Retention) Type() string  { return "retention" }
func (b Retention) valid() bool { return inRange(b.Period) }

// belongsToLedger reports whether body is of a type that only run 0 holds.
func belongsToLedger(body Body) bool {
	switch body.(type) {
	case LedgerCreated, LedgerUpgraded, LedgerRestarted, Erasure, Hold, HoldReleased, Retention, KeyRotated, LedgerRestored, RestoreSettled:
		return true
	}
	return false
}
