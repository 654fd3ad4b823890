package sandbox

import "fmt"

// deadlineCheck is an empty loop. wazero looks at the deadline where a loop begins, and nowhere else.
const deadlineCheck = "\x03\x40\x0b"

// cost is what an instruction can do to the time between two looks at the deadline.
type cost int

const (
	brief cost = iota
	calling
	bulk // it fills or copies any amount of memory
)

// addChecks returns a function's instructions with a look at the deadline after each call and bulk
// operation, and before them all if there is a call. At most two bodies then run from one look to the
// next, on the way down a recursion and on the way back up.
func addChecks(code []byte) ([]byte, error) {
	checked, calls := append(make([]byte, 0, len(code)+len(code)/8), deadlineCheck...), false
	for r := (&wasmReader{rest: code}); len(r.rest) > 0; {
		from := r.rest
		c := r.instruction()
		if r.err != nil {
			return nil, r.err
		}
		if checked = append(checked, from[:len(from)-len(r.rest)]...); c != brief {
			checked, calls = append(checked, deadlineCheck...), calls || c == calling
		}
	}
	if !calls {
		return checked[len(deadlineCheck):], nil
	}
	return checked, nil
}

// instruction passes over one of WebAssembly 2.0, and refuses any other: an operand
// that wazero took for an instruction could hide a call.
func (r *wasmReader) instruction() cost {
	switch op := r.take(1)[0]; {
	case op == 0x10, op == 0x11: // call, call_indirect
		r.operands(1 + uint64(op-0x10))
		return calling
	case op == 0xfc:
		return r.miscellaneous()
	case op == 0xfd:
		r.vector()
	case op == 0x0e: // br_table
		r.operands(r.number() + 1)
	case op == 0x43, op == 0x44: // f32.const, f64.const
		r.take(4 << (op - 0x43))
	case 0x28 <= op && op <= 0x3e: // loads and stores
		r.operands(2)
	case 0x02 <= op && op <= 0x04: // block, loop, if
		if len(r.rest) > 0 && (r.rest[0] == 0x63 || r.rest[0] == 0x64) {
			r.err = errReferenceTypes
		}
		r.operands(1)
	case op == 0x0c, op == 0x0d, 0x20 <= op && op <= 0x24, 0x3f <= op && op <= 0x42: // branches, variables, the memory's size, integers
		r.operands(1)
	case op == 0x1c, op == 0x25, op == 0x26, 0xd0 <= op && op <= 0xd2:
		r.err = errReferenceTypes
	case op <= 0x01, op == 0x05, op == 0x0b, op == 0x0f, op == 0x1a, op == 0x1b, 0x45 <= op && op <= 0xc4:
	default:
		r.unknown(op)
	}
	return brief
}

func (r *wasmReader) miscellaneous() cost {
	switch op := r.number(); {
	case op <= 7: // conversions
	case op == 9, op == 13: // data.drop, elem.drop
		r.operands(1)
	case op == 11: // memory.fill
		r.operands(1)
		return bulk
	case op <= 14: // init and copy, of the memory and the table
		r.operands(2)
		return bulk
	case op <= 17:
		r.err = errReferenceTypes
	default:
		r.unknown(0xfc)
	}
	return brief
}

func (r *wasmReader) vector() {
	first := r.take(1)
	if r.err != nil {
		return
	}
	switch op := first[0]; {
	case op >= 0x80:
		// wazero reads only the first byte of the number, and takes the second for a nop.
		if string(r.take(1)) != "\x01" {
			r.unknown(0xfd)
		}
	case op <= 11, op == 92, op == 93: // loads and stores
		r.operands(2)
	case op == 12, op == 13: // v128.const, shuffle
		r.take(16)
	case 21 <= op && op <= 34: // a lane
		r.take(1)
	case 84 <= op && op <= 91: // loads and stores of a lane
		r.operands(2)
		r.take(1)
	}
}

func (r *wasmReader) unknown(op byte) {
	r.fail(fmt.Errorf("it has an instruction, beginning with %#02x, that WebAssembly 2.0 lacks", op))
}
