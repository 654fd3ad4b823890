package event

// AnswerTool is the tool by which a final answer passes the gate, in a run whose charter says that it answers.
// Its one argument is "text", and its result is that text.
const AnswerTool = "answer"

// ModelFault says why a call of a model gave nothing to use.
type ModelFault string

// The faults of a model call.
const (
	RateLimited ModelFault = "rate_limited"
	TimedOut    ModelFault = "timeout"
	Unavailable ModelFault = "unavailable"
	BadRequest  ModelFault = "bad_request" // the server will not take the request, or its key
	Refusal     ModelFault = "refusal"
	EmptyReply  ModelFault = "empty"
	CutOff      ModelFault = "cut_off"
)

// IsOutage reports whether no model was reached. Only that counts towards a model's breaker.
func (f ModelFault) IsOutage() bool { return oneOf(f, RateLimited, TimedOut, Unavailable, BadRequest) }

func (f ModelFault) valid() bool { return f.IsOutage() || oneOf(f, Refusal, EmptyReply, CutOff) }

// ModelBreaker records that a model's circuit breaker moved.
type ModelBreaker struct {
	Model string  `cbor:"1,keyasint" json:"model"`
	To    Circuit `cbor:"2,keyasint" json:"to"`
}

// Type implements [Body].
func (ModelBreaker) Type() string  { return "model_breaker" }
func (b ModelBreaker) valid() bool { return Breaker{Tool: b.Model, To: b.To}.valid() }

// ContextSource says where the part of an agent's context came from that is new in a turn.
type ContextSource string

// The sources of context.
const (
	FromUser  ContextSource = "user"
	FromTools ContextSource = "tools"
	FromRun   ContextSource = "run" // the conversation of the run that this one continues
)

// Context carries an agent's context into its next turn: that of the context
// before, and the messages and outcomes since. It repeats none of their content.
type Context struct {
	Source ContextSource `cbor:"1,keyasint" json:"source"`
	// Previous is the hash of the run's last context or, from another run, of that run's seal.
	Previous Hash `cbor:"2,keyasint,omitzero" json:"previous,omitzero"`
	// Confidence is the least that a planner or a review gave to what is new, if any gave one.
	Confidence *uint64 `cbor:"3,keyasint,omitempty" json:"confidence,omitempty"`
}

// Type implements [Body].
func (Context) Type() string { return "context" }
func (b Context) valid() bool {
	return oneOf(b.Source, FromUser, FromTools, FromRun) && (b.Confidence == nil || *b.Confidence <= FullConfidence)
}
