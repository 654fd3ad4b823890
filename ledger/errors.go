package ledger

import (
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/ledger/internal/mirror"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/ledger/internal/vouch"
)

// Errors of opening and closing. Match them with errors.Is.
var (
	ErrNoLedger = errors.New("there is no ledger")
	ErrExists   = errors.New("there is already a ledger")
	ErrLocked   = errors.New("the ledger is in use")
	ErrWrongKey = errors.New("this is not the ledger's key")
	// ErrKeyAbsent marks a ledger that needs a successor only if its key is lost. See [Setup.OldKeyLost].
	ErrKeyAbsent = errors.New("it is sound, and its key is not here, but may be in a KMS or on a volume that is away")
	// ErrOtherLedger marks a ledger whose origin is not [Options.Origin].
	ErrOtherLedger = errors.New("this is another ledger")
	// ErrNoParent marks a new ledger's folder whose parent is missing, as it is on a volume that is not mounted.
	ErrNoParent = errors.New("the folder's parent does not exist")
	// ErrGuard marks a store that is behind its guard or disagrees with it. Writing to it could fork the log.
	ErrGuard    = errors.New("the store does not match its guard")
	ErrReadOnly = errors.New("the ledger is open for reading only")
	ErrClosed   = store.ErrClosed
	ErrNewer    = store.ErrNewer
	ErrCorrupt  = store.ErrCorrupt
	// ErrRead marks a read that the disk has failed. It may succeed when it is repeated.
	ErrRead = store.ErrRead
	// ErrStorage marks a failed write. The ledger then refuses appends until it is opened again.
	ErrStorage = store.ErrStorage
)

// Errors of appending and reading. An append to a sealed run is [event.ErrSealed].
var (
	ErrNotFound  = errors.New("not found")
	ErrNameTaken = errors.New("the name is taken")
	// ErrNoSpace marks an append that would take the disk below its free-space floor. Nothing was appended.
	ErrNoSpace = store.ErrNoSpace
)

// Errors of signing.
var (
	// ErrUnsigned marks a log key that cannot sign, such as one whose TPM is away. The ledger keeps trying.
	ErrUnsigned = errors.New("the log key cannot sign")
	// ErrGuardWrite marks a checkpoint or an erasure that waits because the guard's disk fails or is full. The ledger keeps trying.
	ErrGuardWrite = errors.New("the guard cannot be written")
	// ErrLag marks an append while too many events wait for a key or a mirror that is away. Nothing was appended.
	ErrLag = errors.New("too many events would be unsigned or unmirrored")
	// ErrUnvouched marks evidence for which the configured witnesses' quorum, or a timestamp, could not be had.
	ErrUnvouched = vouch.ErrUnvouched
)

// Errors of the mirror.
var (
	// ErrMirror marks a mirror that is away or fails. The ledger keeps trying.
	ErrMirror = mirror.ErrFailed
	// ErrMirrorUnfit marks a mirror that is damaged or another ledger's, or whose store cannot keep the mode's promise.
	ErrMirrorUnfit = mirror.ErrUnfit
	// ErrFenced marks a ledger whose mirror has a later writer, or that has a successor. Its runs never go on.
	ErrFenced = mirror.ErrFenced
	// ErrUnmirrored marks an append that holds a dispatch, and that is durable here but not known to be in the mirror. The tool must not be called.
	ErrUnmirrored = errors.New("the dispatch is recorded and not mirrored, so it is not carried out")
	// ErrStaleTime marks a [Ledger.Compose] that took so long that the log's time moved on by more than
	// [event.ClockSkew]. Nothing was appended, and it can be repeated.
	ErrStaleTime = errors.New("the events' time is too far behind the log's")
	// ErrUnsettled marks the opening of a governed run after a succession, or a restore that may have lost whole
	// runs, which it could repeat. See [SettleRestore].
	ErrUnsettled = errors.New("a restore or a succession may have lost governed runs, and no new one opens until that is settled")
)

// Errors of erasing. Nothing was erased.
var (
	ErrHeld     = errors.New("under a legal hold")
	ErrRetained = errors.New("within the retention period")
)

// ErrUnfinished marks an erasure that is recorded and hidden from readers, while the store or the mirror may still have
// its data, or the guard does not list it. The ledger keeps trying.
var ErrUnfinished = errors.New("an erasure is recorded, and not finished")

// ErrUntagged marks an erasure by subject that has erased what it found, while a part of an erased run remains, such
// as what it has recorded since. Nobody knows whose that is, so it must be erased by its id.
var ErrUntagged = errors.New("a part of an erased run remains without its subject tags")

// ErrInvalid marks arguments that are refused as they are. Nothing was done.
var ErrInvalid = errors.New("the arguments are not valid")

// invalidError is [ErrInvalid] in its own words.
type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{ErrInvalid, e.error} }

func invalid(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// SequenceError says that a run had another length than the caller expected. Nothing was appended.
type SequenceError struct{ Run, Expected, Next uint64 }

func (e *SequenceError) Error() string {
	return fmt.Sprintf("the next event of run %d is number %d, not %d", e.Run, e.Next, e.Expected)
}

// KeyConflictError says that an idempotency key was used before for other content. Nothing was appended.
type KeyConflictError struct {
	// First is what the key's first use appended.
	First Appended
}

func (e *KeyConflictError) Error() string {
	return fmt.Sprintf("the idempotency key was used for other content, at event %d of run %d", e.First.Seq, e.First.Run)
}
