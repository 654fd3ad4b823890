package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
)

var (
	errCutShort       = errors.New("it is cut short or damaged")
	errReferenceTypes = errors.New("it uses the feature reference-types, which is off")
)

// wasmReader reads nothing more after its first error.
type wasmReader struct {
	rest []byte
	err  error
}

func (r *wasmReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *wasmReader) number() uint64 {
	value, length := binary.Uvarint(r.rest)
	if r.err != nil || length <= 0 || length > binary.MaxVarintLen32 {
		r.fail(errCutShort)
		return 0
	}
	r.rest = r.rest[length:]
	return value
}

func (r *wasmReader) take(length uint64) (taken []byte) {
	if r.err != nil || length > uint64(len(r.rest)) {
		r.fail(errCutShort)
		return nil
	}
	taken, r.rest = r.rest[:length], r.rest[length:]
	return taken
}

func (r *wasmReader) byte() byte {
	if taken := r.take(1); r.err == nil {
		return taken[0]
	}
	return 0
}

// sized reads bytes that follow their length.
func (r *wasmReader) sized() []byte { return r.take(r.number()) }

// operands passes over numbers of any size and sign.
func (r *wasmReader) operands(count uint64) {
	for count > 0 && r.err == nil {
		if r.byte() < 0x80 {
			count--
		}
	}
}

// each reads a count, and then calls read that many times. An element takes a byte at least.
func (r *wasmReader) each(what string, limit int, read func()) (count int) {
	claimed := r.number()
	if claimed > uint64(len(r.rest)) {
		r.fail(errCutShort)
	} else if claimed > uint64(limit) {
		r.fail(fmt.Errorf("it has too many %s", what))
	}
	for ; uint64(count) < claimed && r.err == nil; count++ {
		read()
	}
	return count
}

// end fails unless all has been read.
func (r *wasmReader) end() error {
	if len(r.rest) > 0 {
		r.fail(errCutShort)
	}
	return r.err
}

func appendSized(to, content []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(content))), content...)
}
