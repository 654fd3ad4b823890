package engine

import (
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/event"
)

// How a call can end without a result. Match them with errors.Is.
var (
	// ErrAwaitingApproval says that a call, or a run that a finding has paused, waits for people.
	// Repeat it, or call [Run.Continue], once they have answered.
	ErrAwaitingApproval = errors.New("awaiting approval")
	// ErrInDoubt says that a write may or may not have had its effect, and waits for its receipt or a person's reconciliation.
	ErrInDoubt = errors.New("in doubt")
	// ErrToolFailed says that the tool failed, and had no effect.
	ErrToolFailed = errors.New("the tool failed")
	// ErrErred says that a write of an external run reported a failure, and may have had an effect all the same.
	ErrErred = errors.New("the tool failed, and may have had an effect")
	// ErrUnfinished says that an earlier call must be finished first, with [Run.Continue].
	ErrUnfinished = errors.New("an earlier call is unfinished")
	// ErrKeyConflict says that a key was used before for another action. A tool returns it for such an idempotency key.
	ErrKeyConflict = errors.New("the key was used for another action")
	// ErrHidden says that the tool and arguments of a [Hidden] call are needed, and the record does not have them.
	ErrHidden = errors.New("the call is hidden")
	// ErrClockBehind says that the clock is behind the ledger's recorded time, so expiry cannot be judged.
	ErrClockBehind = errors.New("the clock is behind the ledger's recorded time")
)

// Errors of driving a run.
var (
	// ErrSuperseded says that the run was resumed by another driver, and this one can no longer act.
	ErrSuperseded = errors.New("another driver has taken the run over")
	// ErrBusy says that a call of the run is under way.
	ErrBusy = errors.New("a driver is acting on the run")
	// ErrErased says that payloads of the run were erased, so it makes no more calls. [Cancel] still ends it.
	ErrErased = errors.New("some of the run was erased, so it can only be ended")
	// ErrInvalid marks a request that is wrong in itself, so that repeating it cannot help.
	ErrInvalid = errors.New("invalid request")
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

// Transient marks a tool's error as having had no effect, and as worth another attempt. Transient(nil) is nil.
func Transient(err error) error { return mark(err, event.StatusTransient) }

// Permanent marks a tool's error as having had no effect, and as final. Permanent(nil) is nil.
//
// A write whose error has neither mark is in doubt. A mark may be wrapped, but
// it does not count once it is joined with another error.
func Permanent(err error) error { return mark(err, event.StatusFailed) }

// IsTransient reports whether an error counts as marked with [Transient].
func IsTransient(err error) bool { return markOf(err) == event.StatusTransient }

func mark(err error, status event.Status) error {
	if err == nil {
		return nil
	}
	return &effectless{err, status}
}

type effectless struct {
	cause  error
	status event.Status
}

func (e *effectless) Error() string { return fmt.Sprint(e.cause) }
func (e *effectless) Unwrap() error { return e.cause }

// markOf returns the status that Transient or Permanent gave an error, or "". It
// stops at joined errors: that one part had no effect says nothing of the others.
func markOf(err error) event.Status {
	for ; err != nil; err = errors.Unwrap(err) {
		if marked, ok := err.(*effectless); ok { //nolint:errorlint // errors.As would enter joined errors
			return marked.status
		}
	}
	return ""
}

// withCause joins an engine's error with a tool's or planner's, whose mark then no
// longer counts: a tool that runs an engine of its own must not pass it on.
func withCause(err, cause error) error {
	if cause == nil {
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}
