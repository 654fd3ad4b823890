package store

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

// Pebble protects each block of a table, and each chunk of a WAL or a manifest, with a masked CRC-32C.
const (
	checksumSize = 4
	checksumMask = 0xa282ead8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func masked(crc uint32) uint32 { return bits.RotateLeft32(crc, -15) + checksumMask }

func hasChecksum(data, sum []byte) bool {
	return masked(crc32.Checksum(data, castagnoli)) == binary.LittleEndian.Uint32(sum)
}

// correct puts one flipped bit right, in data or in its checksum, and reports whether the two then agree.
// Other damage can pass for that, so an event is still served only if it is what the tree holds.
func correct(data, sum []byte) bool {
	have, want := crc32.Checksum(data, castagnoli), binary.LittleEndian.Uint32(sum)
	if bits.OnesCount32(masked(have)^want) <= 1 {
		binary.LittleEndian.PutUint32(sum, masked(have))
		return true
	}
	// A CRC is linear, so what a flipped bit changes in it depends only on the bit's distance from the end.
	difference := have ^ bits.RotateLeft32(want-checksumMask, 15)
	for bit, change := 8*len(data)-1, uint32(1); bit >= 0; bit-- {
		if change = change>>1 ^ crc32.Castagnoli*(change&1); change == difference {
			data[bit/8] ^= 1 << (bit % 8)
			return true
		}
	}
	return false
}
