package verify

import (
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// Kind is a kind of evidence.
type Kind string

// The kinds of evidence.
const (
	KindCheckpoint Kind = "checkpoint"
	KindReceipt    Kind = "receipt"
	KindCapsule    Kind = "capsule"
)

// Scope says which runs a capsule proves that it holds.
type Scope string

// The scopes of a capsule.
const (
	ScopeAll   Scope = "all"   // every run up to the checkpoint
	ScopeRange Scope = "range" // every run that opens in an interval of log indexes
	// ScopePeriod is every run that is open in an interval of log indexes. It is proved of those with an event there.
	ScopePeriod Scope = "period"
	ScopeRuns   Scope = "runs" // the runs that the exporter chose
)

// Conduct says how far a run's behaviour was judged.
type Conduct string

// The levels of conduct, weakest first.
const (
	// Breached is a run with a [Breach]. Only the Result in a [Failure] has one.
	Breached Conduct = "unlawful"
	// NotJudged is an observed run, or one that needs a plug-in that the verifier lacks, or one with proofs that do not count.
	NotJudged Conduct = "not-judged"
	// AsRecorded passed the checks on envelopes. Its decisions could not be evaluated again.
	AsRecorded Conduct = "as-recorded"
	// LawfulAsDeclared had every decision evaluated again, under a policy, or on a tool's risk or capabilities, that only the run declares.
	LawfulAsDeclared Conduct = "lawful-as-declared"
	// Lawful had every decision evaluated again, under a policy that the trust file pins.
	Lawful Conduct = "lawful"
)

// rank is negative for what is no level that can be demanded.
func (c Conduct) rank() int {
	return slices.Index([]Conduct{NotJudged, AsRecorded, LawfulAsDeclared, Lawful}, c)
}

func weaker(a, b Conduct) Conduct {
	if b.rank() < a.rank() {
		return b
	}
	return a
}

// Breach is an event that broke the rules.
type Breach struct {
	Run uint64 `json:"run"`
	Seq uint64 `json:"seq"`
	// Reason may quote the evidence, so treat it as untrusted text.
	Reason string `json:"reason"`
}

// LedgerEvent is an event of run 0.
type LedgerEvent struct {
	Seq, Index uint64
	Time       time.Time
	Body       event.Body
	// Note says who acted and why, if the capsule discloses that. It is untrusted text, cut at 1,000 characters each.
	Note event.Note
	// Withheld says that it has a payload, which the capsule leaves out.
	Withheld bool
}

// Result is what authentic evidence proves.
type Result struct {
	Kind Kind
	Checkpoint
	// Key is the name and id of the key that signed the checkpoint. Pinned is that of the
	// trust file's key: the same, or the one from which the log was handed down to it.
	Key, Pinned string
	// Revoked says that the trust file has revoked Key or the key that vouched for it, so that all rests on Anchor.
	Revoked bool
	// Anchor is the trusted checkpoint that this one was shown to be a prefix of, if any.
	Anchor *Checkpoint
	// Custody says where Key is kept. Unless that is [Software], TPM has the details.
	Custody Custody
	TPM     *TPM
	// Timestamp is the earliest from a pinned authority, if the trust file pins one.
	Timestamp *Timestamp
	// Witnesses are the trusted witnesses that cosigned it.
	Witnesses []string
	// Extends is the earlier checkpoint that this one was shown to extend, if any.
	Extends *Checkpoint

	// Index is the log index that a receipt proves, and Event the event there if it is Docket's.
	Index uint64
	Event *event.Event

	// Succeeds is what a capsule's ledger says of an earlier one that it took over from, if any.
	Succeeds *event.Succession

	// Ledger is what a capsule shows of run 0. WholeLedger says that this is proved to be all of it.
	Ledger      []LedgerEvent
	WholeLedger bool

	Scope Scope
	// Begin and End bound the indexes of a capsule of ScopeRange or ScopePeriod. End is exclusive.
	Begin, End uint64
	// First and Last are the ledger's times of the first and the last event of a period.
	First, Last time.Time
	Compact     bool
	// Conduct is that of the weakest run, or Breached if there is any breach.
	Conduct Conduct
	// Runs are the capsule's runs in order of id, run 0 left out.
	Runs []Run
	// Breaches, in order of run and event, and Unmet, the demands that are not met in words, are empty if the verdict is [Verified].
	Breaches []Breach
	Unmet    []string
	Warnings []Warning
	// Ignored counts the event types, attributes and sections that are marked ignorable and were not understood.
	// No signature covers such a section, so the count is only a notice.
	Ignored uint64
}

// Run is what a capsule proves of one run.
type Run struct {
	ID      uint64
	Name    string
	Mode    event.Mode
	Phase   projections.Phase
	Sealed  bool
	Conduct Conduct
	// Shortfall says in words why the conduct is neither Lawful nor Breached.
	Shortfall string
	// ButForErasure is the conduct that the run could have had. It differs from Conduct if it falls short only through erasures on record.
	ButForErasure Conduct
	// LateResultOf is the run whose late result this one holds, and whose conduct it takes, or 0.
	LateResultOf uint64
	// Events counts its events; Withheld and Erased count their payloads in those states.
	Events, Withheld, Erased uint64
	// InDoubt counts the writes of a governed run that may or may not have had their effect.
	InDoubt int
	// Erred counts those that reported a failure, and may have had an effect.
	Erred uint64
	// Votes counts its votes, which are the operator's record of what each voter said.
	Votes uint64
	// Hidden counts the calls that were allowed on a proof, and Proofs says what became of those proofs.
	Hidden uint64
	Proofs ProofStanding
	// History holds the events, if Options.Keep selected the run.
	History []event.Event

	// last is the time of its last event, in microseconds.
	last int64
}
