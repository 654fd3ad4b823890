package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const (
	wasmHeader   = "\x00asm\x01\x00\x00\x00"
	tableSection = 4
	codeSection  = 10
	maxLocals    = 50_000 // of one function, as in browsers
)

var (
	errCutShort       = errors.New("it is cut short or damaged")
	errReferenceTypes = errors.New("it uses the feature reference-types, which is off")
)

// harden closes the two ways around a manifest's limits that wazero leaves open. Code without
// a loop could never be stopped, which [addChecks] mends. And a table is memory too.
func harden(wasm []byte) ([]byte, error) {
	rest, ok := bytes.CutPrefix(wasm, []byte(wasmHeader))
	if !ok {
		return nil, errors.New("it is not a WebAssembly module; a component, as for WASI 0.2, will not do")
	}
	hardened := []byte(wasmHeader)
	for r := (&wasmReader{rest: rest}); len(r.rest) > 0; {
		id := r.take(1)[0]
		content := r.take(r.number())
		switch {
		case r.err != nil:
		case id == tableSection:
			r.err = checkTables(content)
		case id == codeSection:
			content, r.err = addLoops(content)
		}
		if r.err != nil {
			return nil, r.err
		}
		hardened = appendSized(append(hardened, id), content)
	}
	return hardened, nil
}

// checkTables bounds the one table. It cannot grow, as that takes the reference types, which are off.
func checkTables(section []byte) error {
	r := &wasmReader{rest: section}
	if r.number() == 0 {
		return r.err
	}
	const functions = "\x70"
	if string(r.take(1)) != functions {
		return errors.New("its table is not one of functions")
	}
	r.take(1)
	if entries := r.number(); entries > maxTableEntries {
		return fmt.Errorf("its table has %d entries, past the limit of %d", entries, maxTableEntries)
	}
	return r.err
}

func addLoops(section []byte) ([]byte, error) {
	r := &wasmReader{rest: section}
	functions := r.number()
	rewritten := binary.AppendUvarint(nil, functions)
	for ; functions > 0 && r.err == nil; functions-- {
		body := r.take(r.number())
		code := &wasmReader{rest: body, err: r.err}
		locals := uint64(0)
		for groups := code.number(); groups > 0 && code.err == nil; groups-- {
			if locals += code.number(); locals > maxLocals {
				return nil, fmt.Errorf("a function has more than %d locals", maxLocals)
			}
			if valueType := code.take(1); code.err == nil && valueType[0] < 0x7b {
				return nil, errReferenceTypes
			}
		}
		if code.err != nil {
			return nil, code.err
		}
		checked, err := addChecks(code.rest)
		if err != nil {
			return nil, err
		}
		rewritten = appendSized(rewritten, slices.Concat(body[:len(body)-len(code.rest)], checked))
	}
	return append(rewritten, r.rest...), r.err
}

func appendSized(to, content []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(content))), content...)
}

// wasmReader reads nothing more after its first error.
type wasmReader struct {
	rest []byte
	err  error
}

func (r *wasmReader) number() uint64 {
	value, length := binary.Uvarint(r.rest)
	if r.err != nil || length <= 0 || length > binary.MaxVarintLen32 {
		r.err = errCutShort
		return 0
	}
	r.rest = r.rest[length:]
	return value
}

func (r *wasmReader) take(length uint64) (taken []byte) {
	if r.err != nil || length > uint64(len(r.rest)) {
		r.err = errCutShort
		return nil
	}
	taken, r.rest = r.rest[:length], r.rest[length:]
	return taken
}
