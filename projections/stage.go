package projections

// Stage is how far a call has come.
type Stage string

// The stages of an open call. In an observed run, every one is Proposed.
const (
	Proposed         Stage = "proposed"
	InReview         Stage = "in_review"
	Revising         Stage = "revising"     // a debate has revised it, and the revision is still to be proposed
	FallingBack      Stage = "falling_back" // its fallback is still to be proposed
	AwaitingApproval Stage = "awaiting_approval"
	Ready            Stage = "ready"
	Dispatched       Stage = "dispatched"
	Doubtful         Stage = "in_doubt"
	Paused           Stage = "paused" // of no call: see [Governance.Pause]
)

// The stages of a call that is finished. [Run.Calls] holds none of these: the host of an external run is told them.
const (
	Succeeded Stage = "succeeded"
	Failed    Stage = "failed"
	Erred     Stage = "erred" // a write that reported a failure, and may have had an effect
	Halted    Stage = "halted"
	Rejected  Stage = "rejected"
	Abandoned Stage = "abandoned" // it was given up with no effect, or was waiting when its run ended
)

// AttemptOutcome is how one attempt of a call went, as its host reports it.
type AttemptOutcome string

// The outcomes of an attempt. The last three put a write in doubt.
const (
	AttemptSucceeded   AttemptOutcome = "succeeded"
	AttemptFailed      AttemptOutcome = "failed"       // for good, with no effect
	AttemptTransient   AttemptOutcome = "transient"    // for now, with no effect
	AttemptErred       AttemptOutcome = "erred"        // the tool ran and reported a failure, so a write may have had an effect
	AttemptInvalid     AttemptOutcome = "invalid"      // the tool answered, and its result breaks its contract
	AttemptKeyConflict AttemptOutcome = "key_conflict" // the idempotency key has served another action
	AttemptUnknown     AttemptOutcome = "unknown"
)
