package event

import (
	"reflect"
	"slices"
)

// The events of this file say what an orchestrator and its processes did. No
// rule of the state machine reads them: their faults become findings. Their
// words go into the payload, an [Activity].

var activityTypes = []Body{
	RunnerStarted{}, RunnerStopped{}, CycleStarted{}, CycleFinished{}, StepStarted{}, StepFinished{}, StepSkipped{},
	Heartbeat{}, Command{}, ReadError{}, Incarnation{}, Process{}, Intent{}, SystemAction{}, ObservationLost{},
}

// IsActivity reports whether body is of a type of the plain format, or an [ObservationLost].
func IsActivity(body Body) bool {
	_, denied := body.(SandboxDenied)
	return denied || slices.ContainsFunc(activityTypes, func(b Body) bool { return reflect.TypeOf(b) == reflect.TypeOf(body) })
}

// RunnerStarted records that the payload's Runner began to drive the run.
type RunnerStarted struct{}

// Type implements [Body].
func (RunnerStarted) Type() string { return "runner_started" }
func (RunnerStarted) valid() bool  { return true }

// RunnerStopped records that the payload's Runner stopped.
type RunnerStopped struct{}

// Type implements [Body].
func (RunnerStopped) Type() string { return "runner_stopped" }
func (RunnerStopped) valid() bool  { return true }

// CycleStarted begins one pass over the steps.
type CycleStarted struct {
	Cycle uint64 `cbor:"1,keyasint,omitempty" json:"cycle"`
}

// Type implements [Body].
func (CycleStarted) Type() string  { return "cycle_started" }
func (b CycleStarted) valid() bool { return inRange(b.Cycle) }

// CycleFinished ends the cycle of the same number.
type CycleFinished struct {
	Cycle uint64 `cbor:"1,keyasint,omitempty" json:"cycle"`
}

// Type implements [Body].
func (CycleFinished) Type() string  { return "cycle_finished" }
func (b CycleFinished) valid() bool { return inRange(b.Cycle) }

// StepStarted opens the payload's Step and Item.
type StepStarted struct{}

// Type implements [Body].
func (StepStarted) Type() string { return "step_started" }
func (StepStarted) valid() bool  { return true }

// StepFinished closes the payload's Step and Item.
type StepFinished struct{}

// Type implements [Body].
func (StepFinished) Type() string { return "step_finished" }
func (StepFinished) valid() bool  { return true }

// StepSkipped records that the payload's Step and Item was passed over, and closes it if it is open.
type StepSkipped struct{}

// Type implements [Body].
func (StepSkipped) Type() string { return "step_skipped" }
func (StepSkipped) valid() bool  { return true }

// Heartbeat records that the payload's Step and Item is still under way.
type Heartbeat struct {
	// OutputBytes is the step's total so far.
	OutputBytes uint64 `cbor:"1,keyasint,omitempty" json:"output_bytes"`
}

// Type implements [Body].
func (Heartbeat) Type() string  { return "heartbeat" }
func (b Heartbeat) valid() bool { return inRange(b.OutputBytes) }

// Command records that the payload's Step and Item ran its Command, made from its Template if it has one.
type Command struct {
	// ExitCode is nil if it is not known.
	ExitCode *int64 `cbor:"1,keyasint,omitempty" json:"exit_code,omitempty"`
}

// Type implements [Body].
func (Command) Type() string { return "command" }
func (b Command) valid() bool {
	return b.ExitCode == nil || -MaxInteger <= *b.ExitCode && *b.ExitCode <= MaxInteger
}

// ReadError records that the payload's Error interrupted the collection of events.
type ReadError struct{}

// Type implements [Body].
func (ReadError) Type() string { return "read_error" }
func (ReadError) valid() bool  { return true }

// Incarnation says which life of the orchestrator's process records from here on.
type Incarnation struct {
	Number uint64 `cbor:"1,keyasint,omitempty" json:"number"`
}

// Type implements [Body].
func (Incarnation) Type() string  { return "incarnation" }
func (b Incarnation) valid() bool { return inRange(b.Number) }

// Process names the parent of a process. It needs no payload.
type Process struct {
	PID  uint64 `cbor:"1,keyasint,omitempty" json:"pid"`
	PPID uint64 `cbor:"2,keyasint,omitempty" json:"ppid"`
	// Reused says that an earlier process had this PID and has ended. Another PPID says the same.
	Reused bool `cbor:"3,keyasint,omitempty" json:"reused,omitempty"`
}

// Type implements [Body].
func (Process) Type() string  { return "process" }
func (b Process) valid() bool { return inRange(b.PID, b.PPID) }

// ActionKind is what a process does to a target.
type ActionKind string

// The kinds of an [Intent] and of a [SystemAction].
const (
	FileRead       ActionKind = "file_read"
	FileWrite      ActionKind = "file_write"
	FileDelete     ActionKind = "file_delete"
	FileRename     ActionKind = "file_rename"
	FilePermission ActionKind = "file_permission"
	NetworkConnect ActionKind = "network_connect"
	ProcessExec    ActionKind = "process_exec"
)

// Known reports whether k is one of the kinds above.
func (k ActionKind) Known() bool {
	return oneOf(k, FileRead, FileWrite, FileDelete, FileRename, FilePermission, NetworkConnect, ProcessExec)
}

// Intent announces that a process, or a descendant, will act on the payload's
// Target. It holds for a short window, unless Call or Lasting is set.
type Intent struct {
	Kind ActionKind `cbor:"1,keyasint" json:"kind"`
	// PID is 0 for any process.
	PID uint64 `cbor:"2,keyasint,omitempty" json:"pid"`
	// Call is the id of the tool call until whose end it holds, or 0.
	Call uint64 `cbor:"3,keyasint,omitempty" json:"call,omitempty"`
	// Lasting says that it holds until the run is sealed.
	Lasting bool `cbor:"4,keyasint,omitempty" json:"lasting,omitempty"`
	// Literal says that its target is no glob, whatever characters it has.
	Literal bool `cbor:"5,keyasint,omitempty" json:"literal,omitempty"`
}

// Type implements [Body].
func (Intent) Type() string { return "intent" }
func (b Intent) valid() bool {
	return b.Kind.Known() && inRange(b.PID, b.Call) && (b.Call == 0 || !b.Lasting)
}

// SystemAction records that a process was seen to act on the payload's Target.
type SystemAction struct {
	Kind ActionKind `cbor:"1,keyasint" json:"kind"`
	PID  uint64     `cbor:"2,keyasint,omitempty" json:"pid"`
	// Failed says that it is known to have had no effect. Otherwise it may have had one.
	Failed bool `cbor:"3,keyasint,omitempty" json:"failed,omitempty"`
}

// Type implements [Body].
func (SystemAction) Type() string  { return "system_action" }
func (b SystemAction) valid() bool { return b.Kind.Known() && inRange(b.PID) }

// ObservationLost records that an observer missed actions, for the reason in the payload's Error.
type ObservationLost struct {
	// PID is the process that acted, and Count how many actions were missed. Each is 0 if it is not known.
	PID   uint64 `cbor:"1,keyasint,omitempty" json:"pid,omitempty"`
	Count uint64 `cbor:"2,keyasint,omitempty" json:"count,omitempty"`
}

// Type implements [Body].
func (ObservationLost) Type() string  { return "observation_lost" }
func (b ObservationLost) valid() bool { return inRange(b.PID, b.Count) }
