package ledger

import (
	"cmp"
	"time"
)

// Status describes a ledger at one moment.
type Status struct {
	Origin string
	// Size is the number of durable events, and Signed the number under a checkpoint.
	Size, Signed uint64
	// Fault is why the ledger cannot be written to or signed, if it cannot.
	Fault error
	// Unvouched is why the witnesses or timestamp authorities last fell short, if they did.
	Unvouched error
	// Unfinished is [ErrUnfinished] with its cause, if that is so of any erasure. One that is going well does not count.
	Unfinished error

	// Mirror is the mirror's mode, or empty if there is none.
	Mirror MirrorMode
	// Mirrored is the number of events that the mirror is known to have, and MirrorErasures that of the erasures that are
	// not known to be done there. MirrorFault is why it falls behind. A ledger that is open for reading sets none of them.
	Mirrored, MirrorErasures uint64
	MirrorFault              error
	// MirrorRepairs counts how often since the open the mirror was found to have lost something, which was then sent again.
	MirrorRepairs uint64
	// Unsettled says that governed runs are refused with [ErrUnsettled].
	Unsettled bool
	// Succeeded is [ErrFenced], with the successor's origin, if a successor has taken over.
	Succeeded error
	// ClockBehind is how far the clock is behind the log's time, or 0 within the allowed skew. Until it has
	// caught up, the log's time stands still and no call is dispatched.
	ClockBehind time.Duration
}

func (l *local) Status() Status {
	status := Status{Origin: l.origin, Fault: cmp.Or(l.store.Failure(), l.store.Damage()), Unfinished: l.unfinished()}
	if latest := l.checkpoints.latest.Load(); latest != nil {
		status.Signed = latest.Size
	}
	if status.Size = l.store.Size(); l.signing.panel != nil {
		status.Unvouched = l.signing.panel.Fault()
	}
	if fault := l.checkpoints.fault.Load(); fault != nil && status.Fault == nil {
		status.Fault = *fault
	}
	status.Succeeded = l.succeeded
	l.addMirrorTo(&status)
	return status
}

// standing is a status with the count that [Ledger.Erasures] gives.
type standing struct {
	Status
	Erasures uint64
}

func (l *local) standing() standing {
	s := standing{Erasures: l.store.Hides(), Status: l.Status()}
	s.ClockBehind = l.clockBehind()
	return s
}
