package rawjson

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Digest identifies parsed content.
type Digest [sha256.Size]byte

// Digest is the same for values that differ only in white space, escapes, the
// order of keys, or the spelling of numbers. It reads the whole value into memory.
func (v Value) Digest() Digest { return v.Loaded().scanner().digest() }

func digestOf(kind byte, content []byte) (sum Digest) {
	h := sha256.New()
	h.Write([]byte{kind})
	h.Write(content)
	h.Sum(sum[:0])
	return sum
}

// digest makes one pass, however deep the value is.
func (s *scanner) digest() Digest {
	switch s.skipSpace() {
	case '[':
		chain := digestOf('[', nil)
		_ = s.container(0, func(Value) (bool, error) {
			chain = Join(chain, s.digest())
			return true, nil
		})
		return chain
	case '{':
		var members [][2]Digest
		_ = s.container(0, func(key Value) (bool, error) {
			members = append(members, [2]Digest{digestOf('"', unquote(key.data)), s.digest()})
			return true, nil
		})
		return DigestMembers(members)
	}
	v, _ := s.value(0)
	if v.IsString() {
		return digestOf('"', unquote(v.data))
	}
	return digestOf('#', []byte(normalNumber(string(v.data))))
}

// Join returns the digest of one thing after another.
func Join(first, second Digest) Digest { return digestOf('+', append(first[:], second[:]...)) }

// DigestMembers returns the digest of an object from those of its keys and values, which it sorts.
// Repeated keys keep their order, because it decides which of them a reader takes.
func DigestMembers(members [][2]Digest) Digest {
	slices.SortStableFunc(members, func(a, b [2]Digest) int { return bytes.Compare(a[0][:], b[0][:]) })
	chain := digestOf('{', nil)
	for _, member := range members {
		chain = Join(chain, Join(member[0], member[1]))
	}
	return chain
}

// DigestBytes returns the digest of bytes that are not JSON.
func DigestBytes(data []byte) Digest { return digestOf('?', data) }

// normalNumber spells a number one way, exactly. It leaves other literals as they are.
func normalNumber(literal string) string {
	unsigned, negative := strings.CutPrefix(literal, "-")
	if unsigned == "" || unsigned[0] > '9' {
		return literal
	}
	mantissa, power, _ := strings.Cut(strings.ToLower(unsigned), "e")
	exponent, err := strconv.ParseInt(power, 10, 32)
	if err != nil && power != "" {
		return literal
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	return fmt.Sprintf("%t %se%d", negative, significant, exponent+int64(len(digits)-len(significant)-len(fraction)))
}
