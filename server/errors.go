package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/server/internal/traces"
)

// statuses holds each code's status, unless that is 409.
var statuses = map[client.Code]int{
	client.ErrInvalid: http.StatusBadRequest, client.ErrUnauthorized: http.StatusUnauthorized, client.ErrForbidden: http.StatusForbidden,
	client.ErrNotFound: http.StatusNotFound, client.ErrMethodNotAllowed: http.StatusMethodNotAllowed, client.ErrTimeout: http.StatusRequestTimeout,
	client.ErrTooLarge: http.StatusRequestEntityTooLarge, client.ErrMediaType: http.StatusUnsupportedMediaType, client.ErrBusy: http.StatusTooManyRequests,
	client.ErrInternal: http.StatusInternalServerError, client.ErrUnavailable: http.StatusServiceUnavailable,
}

// causes gives the code of the first entry that an error matches.
var causes = []struct {
	code   client.Code
	errors []error
}{
	{client.ErrInternal, []error{ledger.ErrCorrupt}},
	{client.ErrUnsettled, []error{ledger.ErrUnsettled}},
	{client.ErrUnavailable, []error{
		context.Canceled, context.DeadlineExceeded, engine.ErrClockBehind, ledger.ErrClosed, ledger.ErrLocked, ledger.ErrReadOnly, ledger.ErrRead,
		ledger.ErrStorage, ledger.ErrNoSpace, ledger.ErrUnsigned, ledger.ErrGuardWrite, ledger.ErrLag, ledger.ErrUnvouched,
		ledger.ErrMirror, ledger.ErrUnmirrored, ledger.ErrMirrorUnfit, ledger.ErrFenced, ledger.ErrUnfinished,
	}},
	{client.ErrSealed, []error{event.ErrSealed}},
	{client.ErrRulingRefused, []error{engine.ErrRulingRefused}},
	{client.ErrInDoubt, []error{engine.ErrInDoubt}},
	{client.ErrUnfinished, []error{engine.ErrUnfinished, ledger.ErrUntagged}},
	{client.ErrAwaitingApproval, []error{engine.ErrAwaitingApproval}},
	{client.ErrKeyConflict, []error{engine.ErrKeyConflict}},
	{client.ErrErased, []error{engine.ErrErased}},
	{client.ErrNoEvidence, []error{engine.ErrNoEvidence}},
	{client.ErrNameTaken, []error{ledger.ErrNameTaken}},
	{client.ErrHeld, []error{ledger.ErrHeld}},
	{client.ErrRetained, []error{ledger.ErrRetained}},
	{client.ErrNotFound, []error{ledger.ErrNotFound}},
	{client.ErrTooLarge, []error{event.ErrLimit}},
	{client.ErrInvalid, []error{ledger.ErrInvalid, engine.ErrInvalid, event.ErrMalformed}},
}

const maxMessage = 2 << 10

func refuse(code client.Code, format string, args ...any) *client.Error {
	retry := code == client.ErrBusy || code == client.ErrUnavailable || code == client.ErrTimeout
	return &client.Error{Code: code, Message: output.Clip(fmt.Sprintf(format, args...), maxMessage), Retry: retry}
}

func invalid(format string, args ...any) error { return refuse(client.ErrInvalid, format, args...) }

func codeOf(err error) client.Code {
	for _, cause := range causes {
		for _, known := range cause.errors {
			if errors.Is(err, known) {
				return cause.code
			}
		}
	}
	switch {
	case is[*ledger.KeyConflictError](err):
		return client.ErrKeyConflict
	case is[*ledger.SequenceError](err):
		// The run moved on while the ledger changed its holder, and nothing was appended.
		return client.ErrUnavailable
	case is[*projections.Violation](err):
		return client.ErrRefused
	}
	return client.ErrInternal
}

// mayPass reports a failure that says nothing of the run that was being read.
func mayPass(err error) bool { return err != nil && answerTo(err).Retry }

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func answerTo(err error) *client.Error {
	if answer, ready := errors.AsType[*client.Error](err); ready {
		return answer
	}
	answer := refuse(codeOf(err), "%v", err)
	if ended, ok := errors.AsType[*engine.EndedError](err); ok {
		answer.Seal = &ended.RunSealed
	}
	if blocked, ok := errors.AsType[*engine.BlockedError](err); ok {
		// Clients wait for a person on this code.
		if answer.BlockedBy = blocked.Call; blocked.Stage == projections.Doubtful {
			answer.Code = client.ErrInDoubt
		}
	}
	if violation, ok := errors.AsType[*projections.Violation](err); ok {
		answer.Cause = violation.Cause
	}
	return answer
}

// turnAway refuses a request that has reached no route.
func (s *Server) turnAway(w http.ResponseWriter, r *http.Request, err error) {
	answer := answerTo(err)
	s.config.Logger.Info("refused", "code", string(answer.Code), "remote", r.RemoteAddr)
	sendError(w, r, answer)
}

// sendError answers at once, even while the body is still on its way.
func sendError(w http.ResponseWriter, r *http.Request, answer *client.Error) {
	status, listed := statuses[answer.Code]
	if !listed {
		status = http.StatusConflict
	}
	if answer.Retry {
		w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="docket"`)
	}
	control, unread := http.NewResponseController(w), r.ContentLength != 0 && r.Body != http.NoBody
	if unread {
		w.Header().Set("Connection", "close")
		_ = control.EnableFullDuplex()
	}
	if strings.HasSuffix(r.URL.Path, tracesPath) {
		// An exporter does not send again after a 408.
		if status == http.StatusRequestTimeout {
			status = http.StatusServiceUnavailable
		}
		traces.Refuse(w, r, status, answer.Message)
		return
	}
	body, _ := encode(answer) // strings and numbers
	send(w, status, jsonType, body)
	if unread && control.Flush() == nil && control.SetReadDeadline(time.Now().Add(drainTime)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}
