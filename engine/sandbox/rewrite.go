package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const wasmHeader = "\x00asm\x01\x00\x00\x00"

// harden closes the ways around the sandbox's limits that wazero leaves open. Code without a loop could never be
// stopped, which [addChecks] mends. And nothing bounds or interrupts decoding and compiling, so a module for which
// those would take much is refused here.
func harden(wasm []byte) ([]byte, error) {
	rest, ok := bytes.CutPrefix(wasm, []byte(wasmHeader))
	if !ok {
		return nil, errors.New("it is not a WebAssembly module; a component, as for WASI 0.2, will not do")
	}
	return new(outline).harden(rest)
}

func (o *outline) harden(sections []byte) ([]byte, error) {
	var seen [256]bool
	hardened := []byte(wasmHeader)
	for r := (&wasmReader{rest: sections}); len(r.rest) > 0; {
		id, content := r.byte(), r.sized()
		section := &wasmReader{rest: content, err: r.err}
		switch {
		case id == customSection && r.err == nil:
			continue // these have counts too, and no effect on an execution
		case seen[id]:
			return nil, errCutShort
		case id == codeSection:
			content = o.rewriteCode(section)
		default:
			o.read(id, section)
		}
		if err := section.end(); err != nil {
			return nil, err
		}
		hardened, seen[id] = appendSized(append(hardened, id), content), true
	}
	if o.work > maxModuleWork+maxWorkPerByte*o.codeSize {
		return nil, errors.New("it would take too long to compile for a module of its size")
	}
	return hardened, nil
}

func (o *outline) rewriteCode(r *wasmReader) []byte {
	var bodies []byte
	index := o.imports
	count := r.each("functions", maxFunctions, func() {
		body, err := o.rewriteFunction(index, r.sized())
		if err != nil {
			r.fail(err)
		}
		bodies, index = appendSized(bodies, body), index+1
	})
	return append(binary.AppendUvarint(nil, uint64(count)), bodies...)
}

func (o *outline) rewriteFunction(index int, body []byte) ([]byte, error) {
	code, locals := &wasmReader{rest: body}, uint64(0)
	code.each("locals in a function", maxLocals, func() { locals += code.number(); code.valueType() })
	if code.err != nil {
		return nil, code.err
	}
	if locals > maxLocals {
		return nil, fmt.Errorf("a function has more than %d locals", maxLocals)
	}
	if o.locals, o.codeSize = o.locals+int64(locals), o.codeSize+int64(len(body)); o.locals > maxAllLocals {
		return nil, fmt.Errorf("its functions have more than %d locals together", maxAllLocals)
	}
	checked, err := addChecks(code.rest)
	if err != nil {
		return nil, err
	}
	work := o.estimate(at(o.functions, uint64(index)), int64(locals), checked)
	if o.work += work; work > maxFunctionWork {
		return nil, fmt.Errorf("its function %d is too large or too branched to compile", index)
	}
	return slices.Concat(body[:len(body)-len(code.rest)], checked), nil
}
