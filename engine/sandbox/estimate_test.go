package sandbox

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/testkit"
)

func leb(n int) string                  { return string(binary.AppendUvarint(nil, uint64(n))) }
func sized(content string) string       { return leb(len(content)) + content }
func times(n int, text string) string   { return strings.Repeat(text, n) }
func vector(n int, text string) string  { return leb(n) + times(n, text) }
func section(id byte, of string) string { return string(id) + sized(of) }

func numbered(n int, text func(index string) string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(text(leb(i)))
	}
	return all.String()
}

// generated is a command of equal functions. Before them stand one that gives width values, and one that passes them on.
type generated struct {
	functions, types, globals, locals, width int
	code                                     string
}

func (g generated) bytes() []byte {
	values, functions := vector(g.width, "\x7f"), max(g.functions, 1)
	body := sized("\x01" + leb(g.locals+1) + "\x7f" + g.code + "\x0b")
	return []byte(wasmHeader +
		section(typeSection, leb(3+g.types)+"\x60\x00\x00\x60\x00"+values+"\x60"+values+values+times(g.types, "\x60\x00\x00")) +
		section(functionSection, leb(2+functions)+"\x01\x02"+times(functions, "\x00")) +
		section(memorySection, "\x01\x00\x01") +
		section(globalSection, vector(g.globals, "\x7f\x01\x41\x00\x0b")) +
		section(exportSection, "\x02"+sized("_start")+"\x00\x02"+sized("memory")+"\x02\x00") +
		section(codeSection, leb(2+functions)+times(2, sized("\x00\x00\x0b"))+times(functions, body)))
}

// costly returns the kinds of valid module for which compiling outgrows the size.
func costly(n int) map[string]generated {
	const load, store = "\x41\x00\x28\x02\x00", "\x36\x02\x00"
	set := numbered(n, func(i string) string { return load + "\x21" + i })
	use := numbered(n, func(i string) string { return "\x41\x00\x20" + i + store })
	return map[string]generated{
		"loads":     {code: "\x41\x00" + times(100*n, "\x28\x02\x00") + "\x1a"},
		"blocks":    {code: times(30*n, "\x02\x40\x0b")},
		"calls":     {code: times(20*n, "\x10\x02")},
		"addresses": {code: times(5*n, load+"\x1a") + times(5*n, "\x02\x40\x0b")},
		"globals":   {globals: n, code: times(n, "\x10\x02")},
		"values":    {width: min(n, maxValues), code: "\x10\x00" + times(n, "\x10\x01") + times(min(n, maxValues), "\x1a")},
		"operands":  {code: "\x41\x00" + times(4*n, load) + times(n, load+"\x04\x40\x10\x02\x0b") + times(4*n-1, "\x6a") + store},
		"branches":  {locals: n, code: "\x02\x40" + load + "\x0d\x00" + set + times(n, load+"\x0d\x00") + "\x0b" + use},
		"table":     {locals: n, code: "\x02\x40" + load + "\x0d\x00" + set + load + "\x0e" + vector(n, "\x00") + "\x00\x0b" + use},
		"loops":     {locals: n, code: set + times(n, "\x03\x40") + use + set + times(n, load+"\x0d\x00\x0b")},
		"types":     {functions: 10 * n, types: 10 * n},
		"locals":    {functions: n / 4, locals: maxLocals - 1},
	}
}

// allocated returns how many bytes a function allocates. No test of this package runs in parallel.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAModuleThatWouldTakeMuchToCompileIsRefusedBeforehand(t *testing.T) {
	for name, module := range costly(10) {
		if _, err := shared().Load(ctx, module.bytes()); err != nil {
			t.Errorf("a small module of %s: %v", name, err)
		}
	}
	for name, module := range costly(4000) {
		_, err := harden(module.bytes())
		if err == nil || !strings.Contains(err.Error(), "to compile") && !strings.Contains(err.Error(), "locals together") {
			t.Errorf("a large module of %s: %v", name, err)
		}
	}
}

func TestACountOrSizeThatIsNotTrueTakesNoMemory(t *testing.T) {
	const huge = "\xff\xff\xff\x7f"
	lies := map[byte][]string{
		customSection:   {huge, sized("name") + "\x01" + sized(huge), sized("name") + "\x02" + sized("\x01\x00"+huge)},
		typeSection:     {"\x01\x60" + huge, "\x01\x60\x00" + huge, "\x01\x4e" + huge, "\x01\x60" + vector(1<<17, "\x7f") + "\x00"},
		importSection:   {"\x01" + huge, "\x01\x00" + huge, "\x01\x00\x00\x01\x70\x00" + huge},
		tableSection:    {"\x01\x70\x00" + huge},
		exportSection:   {"\x01" + huge},
		elementSection:  {"\x01\x00\x41\x00\x0b" + huge, "\x01\x01\x00" + huge, "\x01\x05\x70" + huge, "\x01\x06\x00\x41\x00\x0b\x70" + huge},
		codeSection:     {"\x01" + huge, "\x01" + sized(huge), "\x01" + sized("\x01"+huge+"\x7f\x0b"), "\x01" + sized("\x00\x0e"+huge+"\x0b")},
		dataSection:     {"\x01\x01" + huge, "\x01\x00\x41\x00\x0b" + huge, "\x01\x02\x00\x41\x00\x0b" + huge},
		functionSection: nil, memorySection: nil, globalSection: nil, dataCountSection: nil, dataCountSection + 1: nil,
	}
	box := shared()
	for id, contents := range lies {
		for _, content := range append(contents, huge) {
			// In the second, the section ends at once, and a reader that went on would find the lie behind it.
			for _, wasm := range []string{section(id, content), section(id, "") + content} {
				var err error
				if used := allocated(func() { _, err = box.Load(ctx, []byte(wasmHeader+wasm)) }); err == nil || used > 1<<20 {
					t.Errorf("%.40x takes %d bytes, and gives %v", wasm, used, err)
				}
			}
		}
	}
}

func TestNoNumberInAModuleMakesWazeroTakeMemory(t *testing.T) {
	random, box := rand.New(rand.NewPCG(3, 4)), opened(t, Config{})
	whole := string(testkit.Echo.Bytes()) + section(dataSection, "\x02\x00\x41\x00\x0b"+sized("ab")+"\x01"+sized("c")) +
		section(customSection, sized("name")+"\x01"+sized("\x01\x03"+sized("start")))
	must(box.Load(ctx, []byte(whole)))
	for at := len(wasmHeader); at+4 <= len(whole); at++ {
		// It overwrites, so that the sizes around it stay true.
		wasm := whole[:at] + leb(1<<27+random.IntN(1<<27)) + whole[at+4:]
		if used := allocated(func() { _, _ = box.Load(ctx, []byte(wasm)) }); used > 16<<20 {
			t.Errorf("a number at byte %d takes %d bytes", at, used)
		}
	}
}

// BenchmarkCompiling shows what wazero takes for each unit of the estimate, which assumes about a byte and two
// nanoseconds. Run it with a new version of wazero.
func BenchmarkCompiling(b *testing.B) {
	for name, module := range costly(400) {
		b.Run(name, func(b *testing.B) {
			wasm := module.bytes()
			var o outline
			must(o.harden(wasm[len(wasmHeader):]))
			used := allocated(func() {
				for b.Loop() {
					box := must(New(ctx, Config{}))
					must(box.Load(ctx, wasm))
					testkit.Check(b, box.Close())
				}
			})
			for unit, total := range map[string]float64{"B": float64(used), "ns": float64(b.Elapsed())} {
				b.ReportMetric(total/float64(b.N)/float64(o.work), fmt.Sprint(unit, "/unit"))
			}
		})
	}
}
