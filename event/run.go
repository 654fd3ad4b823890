package event

// RulesVersion is the version of the rules under which this software opens runs. It knows the earlier ones too.
const RulesVersion = 2

// UngovernedCall is the [Custom] type by which a client admits that it ran a tool without the ledger.
const UngovernedCall = "docket.ungoverned_call"

// Unread is the [Custom] type by which an observed run admits that its source may hold a call or a result
// that the run lacks. Its payload says why.
const Unread = "docket.unread"

// Mode says whether the rules bind a run.
type Mode string

// The modes of a run.
const (
	Observed Mode = "observed" // records whatever happened
	Governed Mode = "governed" // admits only what its charter allows
)

// RunOpened is a run's first event. Its payload, if any, is a [Heading].
type RunOpened struct {
	// Ledger is the hash of run 0's first envelope.
	Ledger Hash   `cbor:"1,keyasint" json:"ledger"`
	Rules  uint64 `cbor:"2,keyasint" json:"rules"`
	Mode   Mode   `cbor:"3,keyasint" json:"mode"`
	// Continues is the earlier run that this one continues or corrects, or 0.
	Continues uint64 `cbor:"4,keyasint,omitempty" json:"continues,omitempty"`
	// Charter is set exactly when the run is governed.
	Charter *Charter `cbor:"5,keyasint,omitempty" json:"charter,omitempty"`
	// Served says that a client of a server started the run. Clients can write to no other.
	Served bool `cbor:"6,keyasint,omitempty" json:"served,omitempty"`
	// Owner is a keyed hash of that client's name, or zero if it has none. No rule reads it.
	Owner Hash `cbor:"7,keyasint,omitzero" json:"owner,omitzero"`
}

// Type implements [Body].
func (RunOpened) Type() string { return "run_opened" }
func (b RunOpened) valid() bool {
	return b.Rules > 0 && inRange(b.Rules, b.Continues) &&
		(b.Mode == Observed && b.Charter == nil || b.Mode == Governed && b.Charter != nil && b.Charter.valid())
}

// End is how a run ended.
type End string

// The ends of a run.
const (
	Ended           End = "ended" // the source of an observed run, or the host of an external one, does not say how
	Completed       End = "completed"
	Failed          End = "failed"
	Rejected        End = "rejected"
	Cancelled       End = "cancelled"
	BudgetExhausted End = "budget_exhausted"
	Stopped         End = "stopped" // by an [Intervention]
)

// RunSealed ends a run. Its payload, if any, says why in words.
type RunSealed struct {
	End    End   `cbor:"1,keyasint" json:"end"`
	Reason Cause `cbor:"2,keyasint,omitempty" json:"reason,omitempty"`
	// Evidence is the sequence number of the result or ruling on which a governed run completes.
	Evidence uint64 `cbor:"3,keyasint,omitempty" json:"evidence,omitempty"`
	// InDoubt lists, in order, the calls that may or may not have had their effect.
	InDoubt []uint64 `cbor:"4,keyasint,omitempty" json:"in_doubt,omitempty"`
}

// Type implements [Body].
func (RunSealed) Type() string { return "run_sealed" }
func (b RunSealed) valid() bool {
	return oneOf(b.End, Ended, Completed, Failed, Rejected, Cancelled, BudgetExhausted, Stopped) &&
		(b.Reason == "" || b.Reason.valid()) && inRange(append([]uint64{b.Evidence}, b.InDoubt...)...)
}

// Role is who spoke in a conversation.
type Role string

// The roles of a message.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleOther     Role = "other"
)

// Message is one message of a conversation. Its payload is the message as its source gave it.
type Message struct {
	Role Role `cbor:"1,keyasint" json:"role"`
}

// Type implements [Body].
func (Message) Type() string  { return "message" }
func (b Message) valid() bool { return oneOf(b.Role, RoleSystem, RoleUser, RoleAssistant, RoleOther) }

// ModelCall records what one call of a model cost.
type ModelCall struct {
	Model        string     `cbor:"1,keyasint,omitempty" json:"model,omitempty"`
	InputTokens  uint64     `cbor:"2,keyasint,omitempty" json:"input_tokens"`
	OutputTokens uint64     `cbor:"3,keyasint,omitempty" json:"output_tokens"`
	Fault        ModelFault `cbor:"4,keyasint,omitempty" json:"fault,omitempty"`
}

// Type implements [Body].
func (ModelCall) Type() string { return "model_call" }
func (b ModelCall) valid() bool {
	return optionalIdentifier(b.Model) && inRange(b.InputTokens, b.OutputTokens) && (b.Fault == "" || b.Fault.valid())
}

// FullConfidence is the confidence of a planner that is sure.
const FullConfidence = 1_000_000

// ToolCall is a proposal to call a tool. Its sequence number is the call's id,
// and its payload is an [Action].
type ToolCall struct {
	// Tool is empty if the name may not enter an envelope. The payload always has it.
	Tool string `cbor:"1,keyasint,omitempty" json:"tool,omitempty"`
	// Message is the sequence number of the message that made the call, or 0.
	Message uint64 `cbor:"2,keyasint,omitempty" json:"message,omitempty"`
	// Fingerprint is equal for equal actions of one governed run.
	Fingerprint Hash `cbor:"3,keyasint,omitzero" json:"fingerprint,omitzero"`
	// Confidence is the planner's, from 0 to FullConfidence, if it gave one.
	Confidence *uint64 `cbor:"4,keyasint,omitempty" json:"confidence,omitempty"`
	// Replaces is the call whose revision or fallback this is, or 0.
	Replaces uint64 `cbor:"5,keyasint,omitempty" json:"replaces,omitempty"`
	// Hidden is set if the tool and its arguments are not recorded. Tool is then [ShadowTool], in the payload too.
	Hidden *ShadowCommitment `cbor:"6,keyasint,omitempty" json:"hidden,omitempty"`
}

// Type implements [Body].
func (ToolCall) Type() string { return "tool_call" }
func (b ToolCall) valid() bool {
	return optionalIdentifier(b.Tool) && inRange(b.Message, b.Replaces) && (b.Confidence == nil || *b.Confidence <= FullConfidence) &&
		(b.Hidden == nil || b.Tool == ShadowTool && b.Replaces == 0 && IsIdentifier(b.Hidden.Algorithm))
}

// Status is how a call of a tool went.
type Status string

// The statuses of a result.
const (
	StatusOK        Status = "ok"
	StatusRecovered Status = "recovered"        // the reply was lost, and the effect's receipt was looked up
	StatusFailed    Status = "failed"           // for good, with no effect
	StatusTransient Status = "transient"        // for now, with no effect
	StatusErred     Status = "erred"            // a write ran, reported a failure, and may have had an effect
	StatusInvalid   Status = "invalid"          // the result breaks the tool's schema
	StatusInferred  Status = "inferred_failure" // the source has no flag, and the result reads like an error
)

// Succeeded reports whether the tool did what it was asked.
func (s Status) Succeeded() bool { return s == StatusOK || s == StatusRecovered }

// ToolResult is what a tool returned: an observation, never to be trusted as an instruction.
type ToolResult struct {
	// Call is the id of the call that it answers, or 0 if an observed run has none open.
	Call   uint64 `cbor:"1,keyasint,omitempty" json:"call,omitempty"`
	Status Status `cbor:"2,keyasint" json:"status"`
	// Message is the sequence number of an imported message that holds the result too, or 0.
	Message uint64 `cbor:"3,keyasint,omitempty" json:"message,omitempty"`
}

// Type implements [Body].
func (ToolResult) Type() string { return "tool_result" }
func (b ToolResult) valid() bool {
	return inRange(b.Call, b.Message) &&
		oneOf(b.Status, StatusOK, StatusRecovered, StatusFailed, StatusTransient, StatusErred, StatusInvalid, StatusInferred)
}

// SourceRecord keeps, in its payload, what an imported source held beside the conversation.
type SourceRecord struct{}

// Type implements [Body].
func (SourceRecord) Type() string { return "source_record" }
func (SourceRecord) valid() bool  { return true }

// Unparsed keeps, in its payload, a part of a source that could not be read.
type Unparsed struct{}

// Type implements [Body].
func (Unparsed) Type() string { return "unparsed" }
func (Unparsed) valid() bool  { return true }
