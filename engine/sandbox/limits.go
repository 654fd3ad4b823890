package sandbox

import "time"

// What a manifest gets if it does not say.
const (
	DefaultMemory = 64 << 20
	DefaultTime   = 5 * time.Second
	DefaultOutput = 1 << 20
)

// MaxModuleSize bounds a module's bytes.
const MaxModuleSize = 128 << 20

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
	maxRecording    = 48 << 20
	maxHTTPBody     = 8 << 20
	maxHTTPHeader   = 64 << 10
	maxURLLength    = 8 << 10
	maxRedirects    = 5
	maxWritten      = 256 << 20
	maxOpenFiles    = 128
	maxPathLength   = 4 << 10
	maxBuffers      = 1024 // of one read, write or poll
	maxTableEntries = 1 << 20
	maxStderr       = 1 << 20
	keptStderr      = 4 << 10
)

const wasmPageSize = 64 << 10
