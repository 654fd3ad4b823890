package ledger

import (
	"context"
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"syscall"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/signer/tpm"
	"github.com/docket-ledger/docket/verify"
)

// sentinels are the errors that errors.Is still finds across the socket, where their texts name them.
var sentinels = []error{
	ErrInvalid, ErrNoLedger, ErrExists, ErrLocked, ErrWrongKey, ErrGuard, ErrReadOnly, ErrClosed, ErrNewer, ErrCorrupt, ErrRead, ErrStorage,
	ErrNotFound, ErrNameTaken, ErrNoSpace, ErrUnsigned, ErrGuardWrite, ErrLag, ErrUnvouched, ErrHeld, ErrRetained, ErrBackup,
	ErrMirror, ErrMirrorUnfit, ErrFenced, ErrUnmirrored, ErrUnsettled, ErrUnfinished, ErrStaleTime, ErrOtherLedger, ErrNoParent,
	ErrUntagged, ErrUnguarded, ErrKeyAbsent,
	event.ErrSealed, event.ErrGap, event.ErrBrokenChain, event.ErrMalformed, event.ErrUnsupported, event.ErrLimit, event.ErrCommitment,
	merkle.ErrProof, signer.ErrPassphrase, tpm.ErrNotTPM, tpm.ErrAway, tpm.ErrOtherTPM, tpm.ErrPCRs,
	context.Canceled, context.DeadlineExceeded, fs.ErrNotExist, fs.ErrExist, fs.ErrPermission,
}

// wireError is an error of another process.
type wireError struct {
	Message   string
	Sentinels []string
	Sequence  *SequenceError
	Conflict  *KeyConflictError
	Failure   *verify.Failure
	Errno     uint64
}

func wireErrorOf(err error) *wireError {
	w := &wireError{Message: err.Error()}
	for _, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			w.Sentinels = append(w.Sentinels, sentinel.Error())
		}
	}
	w.Sequence, _ = errors.AsType[*SequenceError](err)
	w.Conflict, _ = errors.AsType[*KeyConflictError](err)
	w.Failure, _ = errors.AsType[*verify.Failure](err)
	errno, _ := errors.AsType[syscall.Errno](err)
	w.Errno = uint64(errno)
	return w
}

func (w *wireError) Error() string { return w.Message }

func (w *wireError) Unwrap() (causes []error) {
	for _, sentinel := range sentinels {
		if slices.Contains(w.Sentinels, sentinel.Error()) {
			causes = append(causes, sentinel)
		}
	}
	for _, typed := range []error{w.Sequence, w.Conflict, w.Failure, syscall.Errno(w.Errno)} {
		if !reflect.ValueOf(typed).IsZero() {
			causes = append(causes, typed)
		}
	}
	return causes
}

// portable returns a copy of a value in which every error is a wireError.
func portable[T any](value T) T {
	replaceErrors(reflect.ValueOf(&value).Elem())
	return value
}

// replaceErrors copies whatever v points to before it changes that, since the holder may still use it.
func replaceErrors(v reflect.Value) {
	switch {
	case !v.CanSet() || v.IsZero():
	case v.Type() == reflect.TypeFor[error]():
		err, _ := reflect.TypeAssert[error](v)
		v.Set(reflect.ValueOf(wireErrorOf(err)))
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[wireEvent]():
		for i := range v.NumField() {
			replaceErrors(v.Field(i))
		}
	case v.Kind() == reflect.Pointer:
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		v.Set(copied)
		replaceErrors(v.Elem())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			replaceErrors(v.Index(i))
		}
	}
}
