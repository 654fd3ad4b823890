package event

// Leaf is an entry of the log: an event's run and the hash of its envelope.
type Leaf struct {
	Run      uint64
	Envelope Hash
}

// MaxLeafSize bounds an encoded leaf.
const MaxLeafSize = 1 + 9 + 2 + 32

// Encode returns the bytes that the Merkle tree hashes.
func (l Leaf) Encode() []byte { return l.appendTo(make([]byte, 0, MaxLeafSize)) }

func (l Leaf) appendTo(data []byte) []byte {
	return appendString(appendHead(append(data, cborArray|2), cborNumber, l.Run), cborBytes, l.Envelope[:])
}

// DecodeLeaf reads what Encode wrote.
func DecodeLeaf(data []byte) (Leaf, error) {
	u := unframer{rest: data}
	pair, run, hash := u.skip(cborArray|2), u.head(cborNumber), u.content(cborBytes)
	if !pair || u.broken || len(u.rest) > 0 || run > MaxInteger || len(hash) != len(Hash{}) {
		return Leaf{}, malformed("a leaf is a CBOR pair of a run and a 32-byte hash")
	}
	return Leaf{Run: run, Envelope: Hash(hash)}, nil
}
