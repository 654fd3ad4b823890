package event

import (
	"encoding/binary"
	"math/bits"
)

// Every append writes a leaf and an envelope's outer array, and every read takes them apart. Their shape is
// fixed, so this file does it without reflection. The CBOR library reads whatever is refused here, and says why.

// The major types of CBOR that they use, and the whole items.
const (
	cborNumber = 0 << 5
	cborBytes  = 2 << 5
	cborText   = 3 << 5
	cborArray  = 4 << 5

	cborFalse = 0xf4
	cborTrue  = 0xf5
	cborNull  = 0xf6

	envelopeFields = 9
)

// appendHead appends the shortest head of an item.
func appendHead(data []byte, major byte, n uint64) []byte {
	switch {
	case n < 24:
		return append(data, major|byte(n))
	case n < 1<<8:
		return append(data, major|24, byte(n))
	case n < 1<<16:
		return binary.BigEndian.AppendUint16(append(data, major|25), uint16(n))
	case n < 1<<32:
		return binary.BigEndian.AppendUint32(append(data, major|26), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(data, major|27), n)
}

func appendString[T string | []byte](data []byte, major byte, content T) []byte {
	return append(appendHead(data, major, uint64(len(content))), content...)
}

// frame returns the encoding of an envelope whose times are not negative.
func (w *wireEnvelope) frame() []byte {
	const heads = 40
	data := make([]byte, 0, heads+len(w.Prev)+len(w.Type)+len(w.Attributes)+len(w.Binding))
	data = appendHead(appendHead(append(data, cborArray|envelopeFields), cborNumber, w.Version), cborNumber, w.Seq)
	data = append(appendString(appendString(data, cborBytes, w.Prev), cborText, w.Type), cborFalse)
	if w.Critical {
		data[len(data)-1] = cborTrue
	}
	if data = appendHead(data, cborNumber, uint64(w.Time)); w.SourceTime == nil {
		data = append(data, cborNull)
	} else {
		data = appendHead(data, cborNumber, uint64(*w.SourceTime))
	}
	return appendString(append(data, w.Attributes...), cborBytes, w.Binding)
}

// unframer takes items off the front of some bytes. It is broken once one is not as expected, or not in its shortest form.
type unframer struct {
	rest   []byte
	broken bool
}

// skip takes the next byte if it is that one.
func (u *unframer) skip(expected byte) bool {
	found := len(u.rest) > 0 && u.rest[0] == expected
	if found {
		u.rest = u.rest[1:]
	}
	return found
}

func (u *unframer) take(size uint64) []byte {
	if size > uint64(len(u.rest)) {
		u.broken = true
		return nil
	}
	taken := u.rest[:size:size]
	u.rest = u.rest[size:]
	return taken
}

func (u *unframer) head(major byte) uint64 {
	first := u.take(1)
	if len(first) == 0 || first[0]^major > 27 {
		u.broken = true
		return 0
	}
	n := uint64(first[0] ^ major)
	if n < 24 {
		return n
	}
	size := 1 << (n - 24)
	n = 0
	for _, b := range u.take(uint64(size)) {
		n = n<<8 | uint64(b)
	}
	if n < 24 || bits.Len64(n) <= 4*size {
		u.broken = true
	}
	return n
}

func (u *unframer) content(major byte) []byte { return u.take(u.head(major)) }

// unframe splits the envelope of a critical event. It finds the binding from the end, so it is right only
// if the attributes then turn out to be one whole item.
func unframe(envelope []byte) (w wireEnvelope, ok bool) {
	u := unframer{rest: envelope}
	ok = u.skip(cborArray | envelopeFields)
	w.Version, w.Seq, w.Prev = u.head(cborNumber), u.head(cborNumber), u.content(cborBytes)
	w.Type, w.Critical, w.Time = string(u.content(cborText)), u.skip(cborTrue), int64(u.head(cborNumber))
	if !u.skip(cborNull) {
		w.SourceTime = new(int64(u.head(cborNumber)))
	}
	for _, size := range []int{2 + len(Hash{}), 1 + len(Salt{})} {
		split := max(len(u.rest)-size, 0)
		end := unframer{rest: u.rest[split:]}
		if w.Attributes, w.Binding = u.rest[:split], end.content(cborBytes); !end.broken && len(end.rest) == 0 {
			return w, ok && w.Critical && !u.broken
		}
	}
	return w, false
}
