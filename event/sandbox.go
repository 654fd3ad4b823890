package event

var sandboxTypes = []Body{SandboxRun{}, SandboxDenied{}}

// SandboxOutcome is how a module's execution ended.
type SandboxOutcome string

// The ends of an execution.
const (
	SandboxOK SandboxOutcome = "ok"
	// SandboxFailed is an exit code other than 0, or a trap.
	SandboxFailed SandboxOutcome = "failed"
	// SandboxBadOutput is output that is not JSON, or breaks its schema.
	SandboxBadOutput SandboxOutcome = "bad_output"
	// SandboxStopped follows a [SandboxDenied].
	SandboxStopped     SandboxOutcome = "denied"
	SandboxOutOfTime   SandboxOutcome = "out_of_time"
	SandboxOutOfMemory SandboxOutcome = "out_of_memory"
	SandboxOutputLimit SandboxOutcome = "output_limit"
	// SandboxHostLimit is one of the host's own limits, such as the size of the recording.
	SandboxHostLimit SandboxOutcome = "host_limit"
	// SandboxInterrupted says that the caller gave up, or the host could not go on.
	SandboxInterrupted SandboxOutcome = "interrupted"
)

// SandboxRun is one execution of a module, and stands before the outcome of its attempt.
// Its payload is JSON with the module's hash, its manifest, and all that the host gave it.
type SandboxRun struct {
	Call    uint64         `cbor:"1,keyasint,omitempty" json:"call,omitempty"`
	Outcome SandboxOutcome `cbor:"2,keyasint" json:"outcome"`
	// Reached says that the module made a connection, or set about changing a folder.
	Reached bool `cbor:"3,keyasint,omitempty" json:"reached,omitempty"`
}

// Type implements [Body].
func (SandboxRun) Type() string { return "sandbox_run" }
func (b SandboxRun) valid() bool {
	return inRange(b.Call) && oneOf(b.Outcome, SandboxOK, SandboxFailed, SandboxBadOutput, SandboxStopped,
		SandboxOutOfTime, SandboxOutOfMemory, SandboxOutputLimit, SandboxHostLimit, SandboxInterrupted)
}

// DenialKind is the kind of thing that a sandbox refused.
type DenialKind string

// The kinds of denial.
const (
	DeniedNetwork     DenialKind = "network"
	DeniedFile        DenialKind = "file"
	DeniedEnvironment DenialKind = "environment"
	// DeniedCapability is a manifest that asks for more than the action's token grants.
	DeniedCapability DenialKind = "capability"
)

// SandboxDenied records that a sandbox refused something. Its payload is a JSON
// object whose member "resource" says what was asked. One from outside the engine has no call.
type SandboxDenied struct {
	Call uint64     `cbor:"1,keyasint,omitempty" json:"call,omitempty"`
	Kind DenialKind `cbor:"2,keyasint,omitempty" json:"kind,omitempty"`
}

// Type implements [Body].
func (SandboxDenied) Type() string { return "sandbox_denied" }
func (b SandboxDenied) valid() bool {
	return inRange(b.Call) && oneOf(b.Kind, "", DeniedNetwork, DeniedFile, DeniedEnvironment, DeniedCapability)
}
