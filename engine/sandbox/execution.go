package sandbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/engine/sandbox/guest"
	"github.com/docket-ledger/docket/event"
)

// execution is one run of a module, live or from a recording. All of it happens on one goroutine.
type execution struct {
	module         *module
	grants         *grants
	arguments      []byte
	idempotencyKey string
	seed           event.Hash
	source         source
	// config is nil when the answers come from a recording.
	config *Config

	ctx            context.Context
	stdout, stderr []byte
	stderrSize     int
	reply          []byte

	outcome   event.SandboxOutcome
	detail    string
	denial    *denial
	transient bool
	reached   bool
}

var (
	// errStopped is the panic that unwinds a module. wazero recovers it.
	errStopped   = errors.New("stopped")
	errTimeLimit = errors.New("the time limit")
)

// end settles the outcome, unless it is settled.
func (x *execution) end(outcome event.SandboxOutcome, format string, args ...any) {
	if x.outcome == "" {
		x.outcome, x.detail = outcome, fmt.Sprintf(format, args...)
	}
}

// stop ends the module from within a call of the host. It does not return.
func (x *execution) stop(outcome event.SandboxOutcome, format string, args ...any) {
	x.end(outcome, format, args...)
	panic(errStopped)
}

func (x *execution) deny(refusal *denial) {
	x.denial = refusal
	x.stop(event.SandboxStopped, "%s", refusal)
}

func (x *execution) pastLimit(format string, args ...any) {
	x.stop(event.SandboxHostLimit, format, args...)
}

func (x *execution) exit(code uint32) {
	if code == 0 {
		x.stop(event.SandboxOK, "")
	}
	x.transient = code == guest.ExitTransient
	x.stop(event.SandboxFailed, "exit code %d", code)
}

func (x *execution) checkTime() {
	if x.endIfLate(); x.outcome != "" {
		panic(errStopped)
	}
}

func (x *execution) endIfLate() {
	if cause := context.Cause(x.ctx); errors.Is(cause, errTimeLimit) {
		x.end(event.SandboxOutOfTime, "its limit is %s", x.grants.Time)
	} else if cause != nil {
		x.end(event.SandboxInterrupted, "%v", cause)
	}
}

// run leaves the outcome in x. world is what the module can reach besides its streams and environment.
func (x *execution) run(ctx context.Context, runtime wazero.Runtime, limit time.Duration, world wazero.ModuleConfig) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTimeLimit)
	defer cancel()
	x.ctx = experimental.WithMemoryAllocator(context.WithValue(ctx, executionKey{}, x), &memory{x: x})
	if err := x.module.fits(x.grants.Memory); err != nil {
		x.end(event.SandboxOutOfMemory, "%v", err)
		return
	}
	config := world.WithName("").WithArgs("tool").WithStartFunctions().
		WithStdin(bytes.NewReader(x.arguments)).WithStdout(writerFunc(x.writeOutput)).WithStderr(writerFunc(x.writeMessage))
	variables := x.grants.environment(x.idempotencyKey)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		config = config.WithEnv(name, variables[name])
	}
	instance, err := runtime.InstantiateModule(x.ctx, x.module.compiled, config)
	if err == nil {
		_, err = instance.ExportedFunction(entryPoint).Call(x.ctx)
		_ = instance.Close(context.WithoutCancel(ctx)) // the module did not wait to hear of a failure
	}
	if err != nil {
		x.endIfLate()
		trap, _, _ := strings.Cut(err.Error(), "\n")
		x.end(event.SandboxFailed, "%.1000s", trap)
	}
	if x.end(event.SandboxOK, ""); x.outcome == event.SandboxOK {
		x.checkOutput()
	}
}

func (x *execution) checkOutput() {
	value, err := action.ParseJSON(x.stdout)
	if err == nil {
		err = x.grants.schema.Validate(value)
	}
	if err != nil {
		x.outcome, x.detail = event.SandboxBadOutput, err.Error()
	}
}

type writerFunc func([]byte)

func (w writerFunc) Write(data []byte) (int, error) {
	w(data)
	return len(data), nil
}

func (x *execution) writeOutput(data []byte) {
	if int64(len(x.stdout))+int64(len(data)) > x.grants.Output {
		x.stop(event.SandboxOutputLimit, "its limit is %s", size(x.grants.Output))
	}
	x.stdout = append(x.stdout, data...)
}

func (x *execution) writeMessage(data []byte) {
	x.stderr = append(x.stderr, data[:min(len(data), keptStderr-len(x.stderr))]...)
	if x.stderrSize += len(data); x.stderrSize > maxStderr {
		x.stop(event.SandboxOutputLimit, "the limit of its standard error is %s", size(maxStderr))
	}
}

func (x *execution) outputDigest() event.Hash { return sha256.Sum256(x.stdout) }

func (x *execution) messages() string { return strings.ToValidUTF8(string(x.stderr), "\ufffd") }

// memory is a module's linear memory. Under wazero's own limit a module would only see
// that it cannot grow, and running out of memory would look like any other failure.
type memory struct {
	x     *execution
	bytes []byte
}

func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *memory) Free() {}

func (m *memory) Reallocate(length uint64) []byte {
	limit := uint64(m.x.grants.Memory)
	if length > limit {
		m.x.stop(event.SandboxOutOfMemory, "its limit is %s", size(limit))
	}
	if length > uint64(cap(m.bytes)) || m.bytes == nil {
		m.bytes = append(make([]byte, 0, min(2*length, limit)), m.bytes...)
	}
	m.bytes = m.bytes[:length]
	return m.bytes
}
