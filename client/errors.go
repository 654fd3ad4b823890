package client

import (
	"errors"

	"github.com/docket-ledger/docket/event"
)

// Code is the stable name of a refusal or a failure. It is an error, to match an [Error] with errors.Is.
type Code string

func (c Code) Error() string { return string(c) }

// The codes of a request that is wrong in itself, or not allowed.
const (
	ErrInvalid          Code = "invalid"
	ErrUnauthorized     Code = "unauthorized"
	ErrForbidden        Code = "forbidden"
	ErrNotFound         Code = "not_found"
	ErrMethodNotAllowed Code = "method_not_allowed"
	ErrTooLarge         Code = "too_large"
	ErrMediaType        Code = "unsupported_media_type"
)

// The codes of a request that does not fit how the ledger or the run stands.
const (
	ErrNameTaken        Code = "name_taken"
	ErrKeyConflict      Code = "key_conflict"
	ErrSequence         Code = "sequence_conflict"
	ErrWrongMode        Code = "wrong_mode" // the run is observed and not governed, or was not started through the API
	ErrSealed           Code = "sealed"
	ErrAwaitingApproval Code = "awaiting_approval" // a finding has paused the run
	ErrInDoubt          Code = "in_doubt"          // an earlier write must be settled first
	ErrErased           Code = "erased"
	ErrNoEvidence       Code = "no_evidence"
	ErrUnfinished       Code = "unfinished"
	ErrRefused          Code = "refused" // by the rules of governed runs
	ErrRulingRefused    Code = "ruling_refused"
	ErrHeld             Code = "held"
	ErrRetained         Code = "retained"
	ErrUnsettled        Code = "unsettled" // a restore may have lost governed runs, so none opens
)

// The codes of a server that could not serve the request.
const (
	ErrTimeout     Code = "timeout"
	ErrBusy        Code = "busy"
	ErrUnavailable Code = "unavailable"
	ErrInternal    Code = "internal"
)

// ErrUnreachable marks a request that got no answer from a Docket server. A write may have been recorded: repeat it with its key.
var ErrUnreachable = errors.New("the Docket server cannot be reached")

// Error is the server's answer to a request that it did not carry out.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Retry says that the same request may succeed later. The client has already tried for as long as its patience lasts.
	Retry bool `json:"retry"`
	// Cause is the rules' word for the fault, with [ErrRefused] and [ErrRulingRefused].
	Cause event.Cause `json:"cause,omitempty"`
	// Seal says how the run ended, with [ErrSealed].
	Seal *event.RunSealed `json:"seal,omitempty"`
	// BlockedBy is set if this call was not made because that other one is in doubt. Repeat it once that is settled.
	BlockedBy uint64 `json:"blocked_by,omitempty"`

	// unproposed says that the error is about a call that the run does not have.
	unproposed bool
}

func (e *Error) Error() string { return e.Message }

// Is matches the error's code, and [ErrUnfinished] if another call blocks this one.
// A seal that lists a call in doubt matches [ErrInDoubt] too, unless it refuses a new proposal.
func (e *Error) Is(target error) bool {
	return target == e.Code || target == ErrUnfinished && e.BlockedBy != 0 ||
		target == ErrInDoubt && e.Seal != nil && len(e.Seal.InDoubt) > 0 && !e.unproposed
}
