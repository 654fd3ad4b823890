package sandbox

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/tetratelabs/wazero/api"

	"github.com/docket-ledger/docket/event"
)

// call is a module's call of a host function. Its methods stop a module whose pointers are not valid.
type call struct {
	*execution
	name   string
	memory api.Memory
	params []uint64
}

type executionKey struct{}

func newCall(ctx context.Context, module api.Module, name string, types []api.ValueType, stack []uint64) call {
	x, _ := ctx.Value(executionKey{}).(*execution)
	x.checkTime()
	c := call{x, name, module.Memory(), make([]uint64, len(types))}
	for i, valueType := range types {
		// The upper half of a 32-bit value is undefined.
		if c.params[i] = stack[i]; valueType == api.ValueTypeI32 {
			c.params[i] = uint64(uint32(stack[i]))
		}
	}
	return c
}

// span returns the module's memory at the parameter of that number. It is a view, and not a copy.
func (c call) span(pointer int, length uint64) []byte { return c.at(c.params[pointer], length) }

func (c call) at(address, length uint64) []byte {
	view, ok := c.memory.Read(uint32(address), uint32(length))
	if !ok || length > math.MaxUint32 {
		c.stop(event.SandboxFailed, "it gave %s a pointer outside its memory", c.name)
	}
	return view
}

func (c call) path(pointer int) string {
	if c.params[pointer+1] > maxPathLength {
		c.pastLimit("a path has more than %s", size(maxPathLength))
	}
	return string(c.span(pointer, c.params[pointer+1]))
}

// list returns the array at a parameter, whose length is parameter 2 in every function that has one.
func (c call) list(pointer int, elementSize uint64) []byte {
	if c.params[2] > maxBuffers {
		c.pastLimit("%s has more than %d elements", c.name, maxBuffers)
	}
	return c.span(pointer, c.params[2]*elementSize)
}

func (c call) subscriptions() [][]byte { return [][]byte{c.list(0, 48)} }

// vectors returns the buffers of a read or a write.
func (c call) vectors() (buffers [][]byte) {
	list := c.list(1, 8)
	for rest := list; len(rest) > 0; rest = rest[8:] {
		address, length := uint64(binary.LittleEndian.Uint32(rest)), uint64(binary.LittleEndian.Uint32(rest[4:]))
		// A read into the list itself would send the rest of the data where it is not recorded.
		if length > 0 && address < c.params[1]+uint64(len(list)) && c.params[1] < address+length {
			c.stop(event.SandboxFailed, "it gave %s a buffer that overlaps the list of buffers", c.name)
		}
		buffers = append(buffers, c.at(address, length))
	}
	return buffers
}
