package sandbox

import (
	"errors"
	"fmt"
)

// The sections of a module.
const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

var errNotACommand = errors.New("it is not a WASI command, which exports _start and a memory of its own")

// signature is how many values a function or a block takes and gives.
type signature struct{ params, results int }

// outline is what a module declares before its code. Whether that makes sense is for wazero to say.
type outline struct {
	types []signature
	// functions has the imported ones first.
	functions                           []signature
	imports, exports, globals, elements int
	locals, codeSize                    int64
	// work is an estimate of all the compiling, as in [estimate].
	work int64
}

// read passes over any section but the code. wazero allocates for a count before it reads the
// elements, and reads on past a section's end, so each count and size must be shown to be true.
func (o *outline) read(id byte, r *wasmReader) {
	switch id {
	case typeSection:
		r.each("types", maxDeclarations, func() { o.readType(r) })
	case importSection:
		o.imports = r.each("imports", maxImports, func() { o.readImport(r) })
	case functionSection:
		r.each("functions", maxFunctions, func() { o.functions = append(o.functions, at(o.types, r.number())) })
	case tableSection:
		r.each("tables", 1, r.table)
	case memorySection:
		r.each("memories", 1, func() { r.limits() })
	case globalSection:
		o.globals = r.each("globals", maxDeclarations, func() { r.valueType(); r.take(1); r.constant() })
	case exportSection:
		o.exports = r.each("exports", maxDeclarations, func() { r.sized(); r.take(1); r.number() })
	case elementSection:
		r.each("element segments", maxDeclarations, func() { o.readElements(r) })
	case dataSection:
		r.each("data segments", maxDeclarations, r.data)
	case startSection, dataCountSection:
		r.number()
	default:
		r.fail(fmt.Errorf("it has a section, number %d, that WebAssembly 2.0 lacks", id))
	}
}

// at returns no values for an index that is out of range.
func at(signatures []signature, index uint64) signature {
	if index < uint64(len(signatures)) {
		return signatures[index]
	}
	return signature{}
}

func (o *outline) readType(r *wasmReader) {
	if r.byte() != 0x60 {
		r.fail(errors.New("it has a type that is not a function's"))
	}
	s := signature{r.each("parameters in a type", maxValues, r.valueType), r.each("results in a type", maxValues, r.valueType)}
	o.types, o.work = append(o.types, s), o.work+s.work()
}

func (o *outline) readImport(r *wasmReader) {
	from, name := r.sized(), r.sized()
	switch r.byte() {
	case 0:
		o.functions = append(o.functions, at(o.types, r.number()))
	case 2:
		r.fail(errNotACommand)
	default:
		r.fail(notOffered(string(from), string(name)))
	}
}

func notOffered(from, name string) error {
	return fmt.Errorf("it imports %.80q from %.80q, which the sandbox does not offer in that form", name, from)
}

func (o *outline) readElements(r *wasmReader) {
	const inactive, hasTable, hasExpressions = 1, 2, 4
	form := r.number()
	if form&(inactive|hasTable) == hasTable {
		r.number()
	}
	if form&inactive == 0 {
		r.constant()
	}
	if form&(inactive|hasTable) != 0 {
		if kind := r.byte(); kind != 0 && kind != functionReference {
			r.fail(errReferenceTypes)
		}
	}
	element := func() { r.number() }
	if form&hasExpressions != 0 {
		element = r.constant
	}
	o.elements += r.each("table entries", maxTableEntries-o.elements, element)
}

const functionReference = 0x70

// table bounds the one table. It cannot grow, as that takes the reference types, which are off.
func (r *wasmReader) table() {
	if r.byte() != functionReference {
		r.fail(errors.New("its table is not one of functions"))
	}
	if entries := r.limits(); entries > maxTableEntries {
		r.fail(fmt.Errorf("its table has %d entries, past the limit of %d", entries, maxTableEntries))
	}
}

func (r *wasmReader) limits() (least uint64) {
	hasMost := r.byte()&1 != 0
	if least = r.number(); hasMost {
		r.number()
	}
	return least
}

func (r *wasmReader) valueType() {
	if r.byte() < 0x7b {
		r.fail(errReferenceTypes)
	}
}

func (r *wasmReader) data() {
	const passive, hasMemory = 1, 2
	form := r.number()
	if form == hasMemory {
		r.number()
	}
	if form != passive {
		r.constant()
	}
	r.sized()
}

// constant passes over a constant expression, which in WebAssembly 2.0 is one instruction.
func (r *wasmReader) constant() {
	switch op := r.byte(); op {
	case 0x23, 0x41, 0x42, 0xd0, 0xd2: // global.get, integers, references to functions
		r.operands(1)
	case 0x43, 0x44:
		r.take(4 << (op - 0x43))
	case 0xfd:
		r.take(1 + 16)
	default:
		r.fail(errCutShort)
	}
	if r.byte() != opEnd {
		r.fail(errCutShort)
	}
}
