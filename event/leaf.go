package event

// Leaf is an entry of the log: an event's run and the hash of its envelope.
type Leaf struct {
	_        struct{} `cbor:",toarray"`
	Run      uint64
	Envelope Hash
}

// MaxLeafSize bounds an encoded leaf.
const MaxLeafSize = 1 + 9 + 2 + 32

// Encode returns the bytes that the Merkle tree hashes.
func (l Leaf) Encode() []byte {
	data, _ := encoder.Marshal(&l) // an integer and a byte string always encode
	return data
}

// DecodeLeaf reads what Encode wrote.
func DecodeLeaf(data []byte) (Leaf, error) {
	var l Leaf
	if len(data) > MaxLeafSize || UnmarshalCBOR(data, &l) != nil || l.Run > MaxInteger {
		return Leaf{}, malformed("a leaf is a CBOR pair of a run and a 32-byte hash")
	}
	return l, nil
}
