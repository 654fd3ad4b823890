package sandbox

import "math"

// What compiling takes, in units of about a byte of memory or two nanoseconds. wazero's work on a function grows with
// the product of its blocks and what is carried through them, so a few kilobytes of code can take gigabytes.
// BenchmarkCompiling holds these against the compiler.
const (
	workOfFunction    = 3000
	workOfDeclaration = 10 // each function has it for its locals, and for every type, import, export and global
	workOfInstruction = 500
	workOfTrap        = 4000 // an instruction that checks its operands, such as a load
	workOfValue       = 400  // one that a call or a branch passes on; all globals are read again after a call
	workOfBlock       = 2500

	// Each block also has these, for each of their kind that reaches it.
	workOfDominator = 2
	workOfAddress   = 30 // one that is known to be within the memory
	workOfOperand   = 20 // one that waits on the stack
	workOfVariable  = 50
	// workOfMerge is for each variable at each branch.
	workOfMerge = 400
)

func (s signature) values() int64 { return int64(s.params + s.results) }

// work is for a type's entry code, and for its name, which wazero builds by repeated copying.
func (s signature) work() int64 { return workOfFunction + s.values()*(workOfValue+s.values()) }

// The instructions that steer.
const (
	opUnreachable  = 0x00
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBranch       = 0x0c
	opBranchIf     = 0x0d
	opBranchTable  = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
)

// flow bounds what reaches a place in a function. Where ways meet, only what all of them bring is left.
type flow struct{ dominators, addresses int64 }

var unreached = flow{math.MaxInt64, math.MaxInt64}

func (f flow) meet(other flow) flow {
	return flow{min(f.dominators, other.dominators), min(f.addresses, other.addresses)}
}

// label is a block, a loop or an if that has not ended.
type label struct {
	signature
	op     byte
	height int64
	// skipped reaches the else of an if, or its end if it has none, and branched reaches the end by branches.
	skipped, branched flow
}

type estimator struct {
	*outline
	flow
	labels []label
	height int64 // of the stack, at most
	// variables has the locals and globals that are read, by their instruction.
	variables        map[[2]uint64]struct{}
	blocks, branches int64
	sum              int64
}

// estimate bounds the work of compiling a function's instructions. It gives up once that is past maxFunctionWork.
func (o *outline) estimate(s signature, locals int64, code []byte) int64 {
	e := estimator{outline: o, variables: map[[2]uint64]struct{}{}}
	e.labels = []label{{signature: s, skipped: unreached, branched: unreached}}
	e.sum = workOfFunction + workOfValue*s.values() +
		workOfDeclaration*(locals+int64(len(o.types)+o.imports+o.exports+o.globals))
	for r := (&wasmReader{rest: code}); len(r.rest) > 0 && r.err == nil && len(e.labels) > 0 && e.total() <= maxFunctionWork; {
		instruction := *r
		r.instruction()
		e.add(instruction.byte(), &instruction)
	}
	return e.total()
}

func (e *estimator) total() int64 {
	return e.sum + int64(len(e.variables))*(e.blocks*workOfVariable+e.branches*workOfMerge)
}

func (e *estimator) add(op byte, operands *wasmReader) {
	switch e.sum += workOfInstruction; op {
	case opBlock, opLoop, opIf:
		e.begin(op, e.blockType(operands))
	case opElse:
		l := &e.labels[len(e.labels)-1]
		e.branch(0)
		e.flow, l.skipped, e.height = l.skipped, unreached, l.height+int64(l.params)
	case opEnd:
		e.end()
	case opBranchTable:
		for labels := operands.number() + 1; labels > 0 && operands.err == nil && e.total() <= maxFunctionWork; labels-- {
			before := e.flow
			e.block()
			e.branch(operands.number())
			e.flow = before
		}
		e.flow = unreached
	case opBranchIf:
		e.height--
		e.branch(operands.number())
		e.block()
	case opBranch:
		e.branch(operands.number())
		e.flow = unreached
	case opReturn, opUnreachable:
		e.sum += workOfValue * e.labels[0].values()
		e.flow = unreached
	case opCall:
		e.call(at(e.functions, operands.number()))
	case opCallIndirect:
		e.sum += 3 * workOfTrap
		e.height--
		e.call(at(e.types, operands.number()))
	default:
		e.compute(op, operands)
	}
}

func (e *estimator) blockType(operands *wasmReader) signature {
	switch index := operands.number(); {
	case index == 0x40:
		return signature{}
	case 0x7b <= index && index <= 0x7f:
		return signature{results: 1}
	default:
		return at(e.types, index)
	}
}

func (e *estimator) begin(op byte, s signature) {
	l := label{signature: s, op: op, skipped: unreached, branched: unreached}
	e.sum += workOfBlock + workOfValue*s.values()
	switch op {
	case opIf:
		e.height--
		e.block()
		e.blocks++
		l.skipped = e.flow
	case opLoop:
		e.block()
	}
	l.height = e.height - int64(s.params)
	e.labels = append(e.labels, l)
}

func (e *estimator) end() {
	l := e.labels[len(e.labels)-1]
	if l.op == opIf || l.op == opBlock && l.branched != unreached {
		e.branch(0)
	}
	e.flow = e.flow.meet(l.skipped).meet(l.branched)
	e.labels, e.height = e.labels[:len(e.labels)-1], l.height+int64(l.results)
	e.block()
}

func (e *estimator) branch(outward uint64) {
	if outward >= uint64(len(e.labels)) {
		return
	}
	l := &e.labels[len(e.labels)-1-int(outward)]
	if e.sum += workOfValue * l.values(); e.flow != unreached {
		e.branches++
	}
	if l.op != opLoop {
		l.branched = l.branched.meet(e.flow)
	} else if e.flow != unreached {
		e.branches += 2 // a loop merges its variables twice, and keeps them throughout
	}
}

// block begins a basic block. Code that nothing reaches is not compiled.
func (e *estimator) block() {
	if e.flow != unreached {
		e.blocks, e.dominators = e.blocks+1, e.dominators+1
		e.sum += workOfBlock + workOfDominator*e.dominators + workOfAddress*e.addresses + workOfOperand*max(e.height, 0)
	}
}

func (e *estimator) call(s signature) {
	e.sum += workOfValue * (s.values() + int64(e.globals))
	e.height += int64(s.results - s.params)
}

// compute is for the instructions that do not steer.
func (e *estimator) compute(op byte, operands *wasmReader) {
	within := func(first, last byte) bool { return first <= op && op <= last }
	switch {
	case op == 0x20, op == 0x23: // local.get, global.get
		e.variables[[2]uint64{uint64(op), operands.number()}] = struct{}{}
		e.height++
	case op == 0x3f, within(0x41, 0x44): // memory.size, constants
		e.height++
	case within(0x28, 0x35): // loads
		e.access()
	case within(0x36, 0x3e): // stores
		e.access()
		e.height -= 2
	case op == 0xfd:
		e.vector(operands.number())
	case op == 0xfc && operands.number() >= 8: // bulk operations, some of which are loops
		e.sum += 6 * workOfTrap
		for range 3 {
			e.block()
		}
	case op == 0xfc, op == 0x40, within(0xa8, 0xb5), within(0xb7, 0xba): // conversions, memory.grow
		e.sum += workOfTrap
	case within(0x6d, 0x70), within(0x7f, 0x82): // divisions
		e.sum += workOfTrap
		e.height--
	case op == 0x1b: // select
		e.height -= 2
	case op == 0x1a, op == 0x21, op == 0x24, within(0x46, 0x4f), within(0x51, 0x66), within(0x6a, 0x78),
		within(0x7c, 0x8a), within(0x92, 0x98), within(0xa0, 0xa6): // drop, the setting of a variable, binary operations
		e.height--
	}
}

// vector takes no instruction but the stores to lower the stack.
func (e *estimator) vector(op uint64) {
	switch {
	case op == 11, 88 <= op && op <= 91:
		e.access()
		e.height -= 2
	case op < 11, 84 <= op && op <= 93:
		e.access()
	case op == 12: // v128.const
		e.height++
	default:
		e.sum += workOfTrap
	}
}

func (e *estimator) access() {
	if e.sum += workOfTrap; e.flow != unreached {
		e.addresses++
	}
}
