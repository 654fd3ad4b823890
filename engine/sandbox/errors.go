package sandbox

import (
	"errors"
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
)

// Why a module gave no result. The error of the call that ran it matches one with errors.Is.
var (
	ErrDenied      = errors.New("the sandbox denied")
	ErrOutOfTime   = errors.New("the module ran out of time")
	ErrOutOfMemory = errors.New("the module ran out of memory")
	ErrOutputLimit = errors.New("the module wrote too much output")
	ErrBadOutput   = errors.New("the module's output is not valid")
	ErrHostLimit   = errors.New("the module is past a limit of the sandbox")
	ErrFailed      = errors.New("the module failed")
	ErrInterrupted = errors.New("the module was interrupted")
)

var outcomeErrors = map[event.SandboxOutcome]error{
	event.SandboxStopped: ErrDenied, event.SandboxOutOfTime: ErrOutOfTime, event.SandboxOutOfMemory: ErrOutOfMemory,
	event.SandboxOutputLimit: ErrOutputLimit, event.SandboxBadOutput: ErrBadOutput, event.SandboxHostLimit: ErrHostLimit,
	event.SandboxFailed: ErrFailed, event.SandboxInterrupted: ErrInterrupted,
}

// denial is the payload of an [event.SandboxDenied].
type denial struct {
	kind     event.DenialKind
	Resource string `json:"resource"`
	Reason   string `json:"reason"`
}

func deny(kind event.DenialKind, resource, reason string) *denial {
	return &denial{kind, resource, reason}
}

func (d *denial) Error() string { return d.Resource + ": " + d.Reason }

// failure returns the execution's error, marked as having had no effect only where that is sure.
func (x *execution) failure(risk event.Risk, waited bool) error {
	if x.outcome == event.SandboxOK {
		return nil
	}
	err := fmt.Errorf("%w: %s", outcomeErrors[x.outcome], x.detail)
	if said := strings.TrimSpace(x.messages()); said != "" && x.outcome == event.SandboxFailed {
		err = fmt.Errorf("%w: %.1000q", err, said)
	}
	switch {
	case x.reached && risk != event.Read:
		return err
	case x.transient, x.outcome == event.SandboxInterrupted, x.outcome == event.SandboxOutOfTime && waited:
		return engine.Transient(err)
	}
	return engine.Permanent(err)
}
