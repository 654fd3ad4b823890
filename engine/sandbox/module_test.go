package sandbox

import (
	"bytes"
	"crypto/sha256"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
)

var i32 = testkit.I32

func TestRecursionWithoutALoopIsStoppedInTime(t *testing.T) {
	// The helper calls itself twice with one less, 2^60 times in all. The second call goes through
	// the table, whose index is padded as recent versions of LLVM write it.
	less := "\x20\x00" + i32(1) + "\x6b"
	for _, again := range []string{less + "\x10\x01", less + i32(0) + "\x11\x01\x80\x80\x80\x80\x00"} {
		wasm := testkit.Wasm{Start: i32(60) + "\x10\x01", Helper: "\x20\x00\x04\x40" + again + again + "\x0b"}
		_ = fixtureOf(t, wasm.Bytes(), Manifest{Time: 50 * time.Millisecond}).fails(ErrOutOfTime, "dispatch ran:out_of_time failed")
	}
}

func TestWorkWithoutALoopOrAFurtherCallIsStoppedInTime(t *testing.T) {
	// Each ends by asking for too much memory, so one that is not stopped has another outcome.
	fill, deeper := i32(0, 1, 32<<20)+"\xfc\x0b\x00", "\x20\x00\x04\x40\x20\x00"+i32(1)+"\x6b\x10\x01\x0b"
	for _, wasm := range []testkit.Wasm{
		{Start: strings.Repeat(fill, 2000)},
		{Start: strings.Repeat(i32(0, 1, 32<<20)+"\xfc\x0a\x00\x00", 2000)},
		{Start: i32(2000) + "\x10\x01", Helper: deeper + fill},
		{Start: i32(100_000) + "\x10\x01", Helper: deeper + i32(0) + "\x20\x00\xb7" + strings.Repeat("\x9f", 5000) + "\x39\x03\x00"}, // square roots
	} {
		wasm.Pages, wasm.Start = 600, wasm.Start+i32(1024)+"\x40\x00\x1a"
		_ = fixtureOf(t, wasm.Bytes(), Manifest{Time: 20 * time.Millisecond}).fails(ErrOutOfTime, "dispatch ran:out_of_time failed")
	}
}

func TestChecksGoBetweenInstructionsAndNeverIntoOperands(t *testing.T) {
	calls := strings.Repeat("\x10", 16)
	// Every operand looks like a call.
	for _, brief := range []string{
		"\x02\x10", "\x0d\x10", "\x0e\x02\x10\x10\x10", "\x24\x10", "\x28\x10\x90\x10", "\x3e\x10\x10", "\x42" + strings.Repeat("\x90", 9) + "\x10",
		"\x43" + calls[:4], "\x44" + calls[:8], "\xc4", "\xfc\x07", "\xfc\x09\x10", "\xfc\x0d\x10", "\xfd\x0b\x10\x10", "\xfd\x0c" + calls, "\xfd\x0d" + calls,
		"\xfd\x10", "\xfd\x15\x10", "\xfd\x22\x10", "\xfd\x23", "\xfd\x54\x10\x10\x10", "\xfd\x5b\x10\x10\x10", "\xfd\x5d\x10\x10", "\xfd\x5e", "\xfd\xff\x01",
	} {
		for code, want := range map[string]string{
			brief:                      brief,
			brief + "\x11\x10\x00":     deadlineCheck + brief + "\x11\x10\x00" + deadlineCheck,
			"\xfc\x08\x10\x00" + brief: "\xfc\x08\x10\x00" + deadlineCheck + brief,
		} {
			if got, err := addChecks([]byte(code)); string(got) != want || err != nil {
				t.Errorf("%x becomes %x and %v, want %x", code, got, err, want)
			}
		}
	}
	for _, code := range []string{"\x12\x00", "\xfd\x80\x10\x00", "\xfc\x12", "\xfe\x00", "\x02\x63\x10", "\x41\x80", "\xfd", "\x0e\xff\xff\xff\xff\x0f"} {
		if got, err := addChecks([]byte(code)); err == nil {
			t.Errorf("%x becomes %x", code, got)
		}
	}
}

func TestAModuleThatMisusesTheHostHarmsOnlyItself(t *testing.T) {
	calling := func(name, before string, params ...int32) testkit.Wasm {
		return testkit.Wasm{Imports: []testkit.WasmImport{{Name: name, Params: len(params)}}, Start: before + i32(params...) + "\x10\x00\x1a"}
	}
	for _, c := range []struct {
		wasm          testkit.Wasm
		want          error
		outcome, says string
	}{
		{testkit.Wasm{Start: "\x00"}, ErrFailed, "failed", "unreachable"},
		{testkit.Wasm{Start: "\x10\x00"}, ErrFailed, "failed", "stack overflow"},
		{testkit.Wasm{Start: i32(1024) + "\x40\x00\x1a"}, ErrOutOfMemory, "out_of_memory", "64MiB"},
		{testkit.Wasm{Start: i32(1023) + "\x40\x00\x1a"}, ErrBadOutput, "bad_output", "cut short"},
		{calling("random_get", "", 65535, 2), ErrFailed, "failed", "outside its memory"},
		{calling("fd_read", "", 3, 0, 1, -1), ErrFailed, "failed", "outside its memory"},
		{calling("fd_read", i32(4, 8)+testkit.WasmStore, 3, 0, 1, 16), ErrFailed, "failed", "overlaps"},
		{calling("fd_read", "", 3, 0, 1025, 0), ErrHostLimit, "host_limit", "1024"},
		{calling("poll_oneoff", "", 0, 0, 1025, 0), ErrHostLimit, "host_limit", "1024"},
		{calling("fd_renumber", "", 4, 1<<20), ErrHostLimit, "host_limit", "number"},
		{calling("path_unlink_file", "", 3, 0, 5000), ErrHostLimit, "host_limit", "4KiB"},
	} {
		if err := fixtureOf(t, c.wasm.Bytes(), Manifest{}).fails(c.want, "dispatch ran:"+c.outcome+" failed"); !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}

func TestAModuleThatCouldNeverRunIsRefusedAtOnce(t *testing.T) {
	echo := testkit.Echo.Bytes()
	for says, wasm := range map[string][]byte{
		"not a WebAssembly module": []byte("#!/bin/sh"),
		"cut short":                echo[:len(echo)-1],
		"not a WASI command":       bytes.Replace(echo, []byte("_start"), []byte("_other"), 1),
		`imports "sock_open"`:      testkit.Wasm{Imports: []testkit.WasmImport{{Name: "sock_open"}}}.Bytes(),
		`imports "fd_read"`:        testkit.Wasm{Imports: []testkit.WasmImport{{Name: "fd_read", Params: 1}}}.Bytes(),
		"its table has":            testkit.Wasm{Table: maxTableEntries + 1}.Bytes(),
		"reference-types":          testkit.Wasm{Start: "\xd0\x70" + i32(1) + "\xfc\x0f\x00\x1a"}.Bytes(),
		"of memory to start":       testkit.Wasm{Pages: 1024}.Bytes(),
	} {
		if _, err := shared().Tool(ctx, "a", wasm, Manifest{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	missing := Manifest{Folders: map[string]Folder{"data": {Path: filepath.Join(t.TempDir(), "none")}}}
	if _, err := shared().Tool(ctx, "a", echo, missing); err == nil || !strings.Contains(err.Error(), "the folder data") {
		t.Error(err)
	}
}

func TestHardeningSurvivesDamagedModules(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		wasm := testkit.Echo.Bytes()
		for range 1 + random.IntN(3) {
			wasm[len(wasmHeader)+random.IntN(len(wasm)-len(wasmHeader))] = byte(random.Uint32())
		}
		hardened, err := harden(wasm)
		if err != nil {
			refused++
		} else if _, err := harden(hardened); err != nil {
			t.Fatalf("%x is hardened to what cannot be read: %v", wasm, err)
		}
	}
	if refused == 0 || refused == 20_000 {
		t.Errorf("%d were refused", refused)
	}
}

func opened(t *testing.T, config Config) *Sandbox {
	box := must(New(ctx, config))
	t.Cleanup(func() { testkit.Check(t, box.Close()) })
	return box
}

func TestAModuleIsCompiledOnce(t *testing.T) {
	config, wasm := Config{Cache: t.TempDir()}, testkit.Echo.Bytes()
	box := opened(t, config)
	if first := must(box.load(ctx, wasm)); first != must(box.load(ctx, bytes.Clone(wasm))) {
		t.Error("it was compiled twice in one sandbox")
	}
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("wazero only interprets here")
	}
	cached := must(filepath.Glob(filepath.Join(config.Cache, "*", "*")))
	if len(cached) != 1 {
		t.Fatalf("the cache holds %v", cached)
	}
	before := must(os.Stat(cached[0]))
	must(opened(t, config).Load(ctx, wasm))
	if !os.SameFile(before, must(os.Stat(cached[0]))) {
		t.Error("another sandbox compiled it again")
	}
	testkit.Check(t, os.Truncate(cached[0], before.Size()/2))
	if _, err := opened(t, config).Load(ctx, wasm); err == nil || !strings.Contains(err.Error(), config.Cache) {
		t.Errorf("a damaged cache gives %v", err)
	}
}

func TestAModuleIsFoundByItsHashAndByNothingElse(t *testing.T) {
	config, wasm := Config{Modules: ModulesIn(t.TempDir())}, testkit.Echo.Bytes()
	hash := event.Hash(sha256.Sum256(wasm))
	if _, err := opened(t, config).find(ctx, hash); err == nil || !strings.Contains(err.Error(), "not at hand") {
		t.Error(err)
	}
	must(opened(t, config).Tool(ctx, "a", wasm, Manifest{}))
	must(opened(t, config).find(ctx, hash))
	testkit.Check(t, os.WriteFile(filepath.Join(config.Modules, hash.String()+".wasm"), testkit.Wasm{}.Bytes(), 0o600))
	if _, err := opened(t, config).find(ctx, hash); err == nil || !strings.Contains(err.Error(), "does not have the hash") {
		t.Error(err)
	}
	must(opened(t, config).Tool(ctx, "a", wasm, Manifest{}))
	must(opened(t, config).find(ctx, hash))
}
