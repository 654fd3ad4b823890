package event

import "unicode/utf8"

const rotationLabel = "docket/rotation/v1"

// KeyRotated hands the log from one key to the next. It names all that it is
// about, so that it can be checked away from its place in run 0.
type KeyRotated struct {
	Origin string `cbor:"1,keyasint" json:"origin"`
	// Ledger is the hash of run 0's first envelope.
	Ledger Hash `cbor:"2,keyasint" json:"ledger"`
	// Old and New are verifier keys.
	Old string `cbor:"3,keyasint" json:"old"`
	New string `cbor:"4,keyasint" json:"new"`
	// Size and Root are the checkpoint of all that precedes this event.
	Size uint64 `cbor:"5,keyasint" json:"size"`
	Root Hash   `cbor:"6,keyasint" json:"root"`
	// Lost says that the old key could not sign. Trust in that key then does not reach the new one.
	Lost         bool   `cbor:"7,keyasint,omitempty" json:"lost,omitempty"`
	OldSignature []byte `cbor:"8,keyasint,omitempty" json:"old_signature,omitempty"`
	NewSignature []byte `cbor:"9,keyasint" json:"new_signature"`
}

// Type implements [Body].
func (KeyRotated) Type() string { return "key_rotated" }
func (b KeyRotated) valid() bool {
	return CheckName(b.Origin) == nil && utf8.ValidString(b.Old) && utf8.ValidString(b.New) && b.Old != b.New &&
		b.Size > 0 && inRange(b.Size) && b.Lost == (len(b.OldSignature) == 0) && len(b.NewSignature) > 0
}

// Statement returns the bytes that both keys sign. They are not UTF-8, so they cannot pass for a checkpoint.
func (b KeyRotated) Statement() []byte {
	// Text, integers and bytes always encode.
	data, _ := encoder.Marshal([]any{rotationLabel, b.Origin, b.Ledger, b.Old, b.New, b.Size, b.Root, b.Lost})
	return data
}
