package sandbox

import (
	"time"

	"github.com/docket-ledger/docket/internal/modules"
)

// What a manifest gets if it does not say.
const (
	DefaultMemory = 64 << 20
	DefaultTime   = 5 * time.Second
	DefaultOutput = 1 << 20
)

// MaxModuleSize bounds a module's bytes.
const MaxModuleSize = modules.MaxSize

// What a module may declare.
const (
	maxFunctions    = 1_000_000
	maxImports      = 1000
	maxDeclarations = 100_000 // each of types, exports, globals, element segments and data segments
	maxValues       = 1000    // each of a type's parameters and results
	maxLocals       = 50_000  // of one function, as in browsers
	maxAllLocals    = 10_000_000
	maxTableEntries = 1 << 20
)

// The most work that compiling may take, as [outline.estimate] counts it. Real programs
// have about 1,000 units for each byte, and less than half of the limit in one function.
const (
	maxFunctionWork = 1 << 30
	maxModuleWork   = 2 << 30
	maxWorkPerByte  = 4000 // of its code, on top of that
)

// The most that a manifest can ask for.
const (
	maxManifestSize = 1 << 20
	maxMemory       = 2 << 30
	maxTime         = 10 * time.Minute
	maxOutput       = 64 << 20
	maxGrants       = 256 // of each kind
)

// The limits of one execution that no manifest changes.
const (
	maxRecording  = 48 << 20
	maxHTTPBody   = 8 << 20
	maxHTTPHeader = 64 << 10
	maxURLLength  = 8 << 10
	maxRedirects  = 5
	maxWritten    = 256 << 20
	maxOpenFiles  = 128
	maxPathLength = 4 << 10
	maxBuffers    = 1024 // of one read, write or poll
	maxStderr     = 1 << 20
	keptStderr    = 4 << 10
)

const wasmPageSize = 64 << 10
