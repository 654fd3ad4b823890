package testkit

import (
	"encoding/binary"
	"strings"
)

// Wasm is a WASI command written in bytes, for what no compiler emits, and for tests that cannot wait for one.
// Its functions are the imports, _start, and then a helper that takes one i32.
type Wasm struct {
	// Imports are WASI functions, with how many i32 parameters each has.
	Imports []WasmImport
	// Start and Helper are instructions, without the final end.
	Start, Helper string
	// Table is the size of a table whose first entry is the helper.
	Table int
	// Pages is the size of the memory, past its first page.
	Pages int
}

// WasmImport is a function that returns an i32.
type WasmImport struct {
	Name   string
	Params int
}

// Echo writes up to 1,000 bytes of its input to its output, after it has asked about the clock.
var Echo = Wasm{
	Imports: []WasmImport{{"fd_read", 4}, {"fd_write", 4}, {"clock_res_get", 2}},
	Start: I32(0, 32) + "\x10\x02\x1a" + I32(0, 64) + WasmStore + I32(4, 1000) + WasmStore +
		I32(0, 0, 1, 4) + "\x10\x00\x1a" + I32(1, 0, 1, 8) + "\x10\x01\x1a",
}

// WasmStore is the instruction i32.store.
const WasmStore = "\x36\x02\x00"

// I32 returns instructions that push these numbers.
func I32(values ...int32) (code string) {
	for _, v := range values {
		code += string([]byte{0x41, byte(v) | 0x80, byte(v>>7) | 0x80, byte(v>>14) | 0x80, byte(v>>21) | 0x80, byte(v>>28) & 0x7f})
	}
	return code
}

// Bytes assembles the module.
func (w Wasm) Bytes() []byte {
	number := func(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }
	sized := func(content string) string { return number(len(content)) + content }
	types, imports, start := "\x60\x00\x00\x60\x01\x7f\x00", "", len(w.Imports)
	for i, imported := range w.Imports {
		types += "\x60" + sized(strings.Repeat("\x7f", imported.Params)) + "\x01\x7f"
		imports += sized("wasi_snapshot_preview1") + sized(imported.Name) + "\x00" + number(2+i)
	}
	return []byte("\x00asm\x01\x00\x00\x00" +
		"\x01" + sized(number(2+start)+types) +
		"\x02" + sized(number(start)+imports) +
		"\x03" + sized("\x02\x00\x01") +
		"\x04" + sized("\x01\x70\x00"+number(max(w.Table, 1))) +
		"\x05" + sized("\x01\x00"+number(1+w.Pages)) +
		"\x07" + sized("\x02"+sized("_start")+"\x00"+number(start)+sized("memory")+"\x02\x00") +
		"\x09" + sized("\x01\x00\x41\x00\x0b\x01"+number(start+1)) +
		"\x0a" + sized("\x02"+sized("\x00"+w.Start+"\x0b")+sized("\x00"+w.Helper+"\x0b")))
}
