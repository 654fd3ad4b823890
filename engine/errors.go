package engine

import (
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/event"
)

// How a call can end without a result. Match them with errors.Is.
var (
	// ErrAwaitingApproval says that a call waits for people. Repeat it, or call [Run.Continue], once they have answered.
	ErrAwaitingApproval = errors.New("awaiting approval")
	// ErrInDoubt says that a write may or may not have had its effect, and waits for its receipt or a person's reconciliation.
	ErrInDoubt = errors.New("in doubt")
	// ErrToolFailed says that the tool failed, and had no effect.
	ErrToolFailed = errors.New("the tool failed")
	// ErrUnfinished says that an earlier call must be finished first, with [Run.Continue].
	ErrUnfinished = errors.New("an earlier call is unfinished")
	// ErrKeyConflict says that a key was used before for another action. A tool returns it for such an idempotency key.
	ErrKeyConflict = errors.New("the key was used for another action")
	// ErrClockBehind says that the clock is behind the run's recorded time, so expiry cannot be judged.
	ErrClockBehind = errors.New("the clock is behind the run's recorded time")
)

// Errors of driving a run.
var (
	// ErrSuperseded says that the run was resumed by another driver, and this one can no longer act.
	ErrSuperseded = errors.New("another driver has taken the run over")
	// ErrBusy says that a call of the run is under way.
	ErrBusy = errors.New("a driver is acting on the run")
	// ErrNoEvidence says that the run has no receipt or observation to complete on.
	ErrNoEvidence = errors.New("there is no evidence to complete on")
)

// HaltError says that one proposal was refused. The run goes on.
type HaltError struct {
	Call uint64
	// Rule is the policy's rule that decided, if one did. Cause is set if the halt was not the gate's own answer.
	Rule   string
	Cause  event.Cause
	Reason string
}

func (e *HaltError) Error() string { return fmt.Sprintf("call %d was halted: %s", e.Call, e.Reason) }

// EndedError says that the run has ended, and how. It matches [ErrInDoubt] too if the seal lists a call in doubt.
type EndedError struct {
	Run uint64
	event.RunSealed
}

func (e *EndedError) Error() string {
	text := fmt.Sprintf("run %d has ended: %s (%s)", e.Run, e.End, e.Reason)
	if len(e.InDoubt) > 0 {
		text += fmt.Sprintf(", with the calls %v in doubt", e.InDoubt)
	}
	return text
}

// Is implements errors.Is.
func (e *EndedError) Is(target error) bool {
	return target == event.ErrSealed || target == ErrInDoubt && len(e.InDoubt) > 0
}

// Transient marks a tool's error as having had no effect, and as worth another attempt.
func Transient(err error) error { return &effectless{err, event.StatusTransient} }

// Permanent marks a tool's error as having had no effect, and as final. A write
// whose error has neither mark is in doubt.
func Permanent(err error) error { return &effectless{err, event.StatusFailed} }

type effectless struct {
	cause  error
	status event.Status
}

func (e *effectless) Error() string { return fmt.Sprint(e.cause) }
func (e *effectless) Unwrap() error { return e.cause }

// markOf returns the status that Transient or Permanent gave an error, or "".
func markOf(err error) event.Status {
	if marked, ok := errors.AsType[*effectless](err); ok {
		return marked.status
	}
	return ""
}
