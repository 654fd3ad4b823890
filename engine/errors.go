package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// How a call can end without a result. Match them with errors.Is.
var (
	// ErrAwaitingApproval says that the call is on record and waits for people: for their approval, or for them to
	// lift its run's pause. Repeat it, or call [Run.Continue], once they have answered.
	ErrAwaitingApproval = errors.New("awaiting approval")
	// ErrInDoubt says that a write may or may not have had its effect, and waits for its receipt or a person's reconciliation.
	ErrInDoubt = errors.New("in doubt")
	// ErrToolFailed says that the tool failed, and had no effect.
	ErrToolFailed = errors.New("the tool failed")
	// ErrErred says that a write of an external run reported a failure, and may have had an effect all the same.
	ErrErred = errors.New("the tool failed, and may have had an effect")
	// ErrUnfinished says that another call must be finished first, with [Run.Continue]. See [BlockedError].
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

// BlockedError says that a call was not made, and does not wait for anybody, because another call is unfinished.
// Finish that one, and then repeat this one. It matches [ErrUnfinished].
type BlockedError struct {
	// Call, Tool and Stage are the other call's.
	Call  uint64
	Tool  string
	Stage projections.Stage
}

func blockedBy(call projections.Call) error {
	return &BlockedError{Call: call.ID, Tool: call.Tool, Stage: call.Stage}
}

func (e *BlockedError) Error() string {
	return fmt.Sprintf("this call was not made, since %v: call %d of %s (%s)", ErrUnfinished, e.Call, toolName(e.Tool), e.Stage)
}

// Is implements errors.Is.
func (e *BlockedError) Is(target error) bool { return target == ErrUnfinished }

func toolName(tool string) string { return cmp.Or(tool, "an unlisted tool") }

var errNotRun = errors.New("it has not had its effect yet")

// unfinished is the error for an open call's own caller. It is never ErrUnfinished, after which
// a caller would continue and then repeat, and so make the call twice.
func unfinished(call projections.Call) error {
	cause := errNotRun
	switch call.Stage {
	case projections.AwaitingApproval:
		cause = ErrAwaitingApproval
	case projections.Doubtful:
		cause = ErrInDoubt
	}
	return fmt.Errorf("call %d of %s: %w", call.ID, toolName(call.Tool), cause)
}

// EndedError says that the run has ended, and how. It matches [ErrInDoubt] too if the seal lists the call that
// gets the error or, where the error is about no one call, if it lists any.
type EndedError struct {
	Run uint64
	event.RunSealed
	// unlisted says that the error is about a call that the seal does not list.
	unlisted bool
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
	return target == event.ErrSealed || target == ErrInDoubt && len(e.InDoubt) > 0 && !e.unlisted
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

// toolError is a tool's error as its caller gets it. If the tool drives a run of its own,
// what the engine said of that run's calls must not pass for the fate of this one.
type toolError struct{ cause error }

func ofTool(err error) error {
	if err == nil {
		return nil
	}
	return toolError{err}
}

var fates = []error{
	ErrAwaitingApproval, ErrInDoubt, ErrToolFailed, ErrErred, ErrUnfinished, ErrHidden, ErrClockBehind,
	ErrSuperseded, ErrBusy, ErrErased, event.ErrSealed,
}

func (e toolError) Error() string { return fmt.Sprint(e.cause) }

func (e toolError) Is(target error) bool {
	return !slices.Contains(fates, target) && errors.Is(e.cause, target)
}

func (e toolError) As(target any) bool {
	switch target.(type) {
	case **HaltError, **EndedError, **BlockedError:
		return false
	}
	return errors.As(e.cause, target)
}
