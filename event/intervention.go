package event

// Response is what a governed run does about a finding that asks for intervention.
type Response string

// The responses to a finding.
const (
	Pause Response = "pause" // nothing is dispatched until an approver has signed
	Stop  Response = "stop"
)

// InterventionTerms make findings bind a run. Under the zero value none does.
type InterventionTerms struct {
	Response Response `cbor:"1,keyasint" json:"response"`
	// The rest are the thresholds of the rules that can bind.
	LowOutputMicros    uint64 `cbor:"2,keyasint" json:"low_output_micros"`
	LowOutputBeats     uint64 `cbor:"3,keyasint" json:"low_output_beats"`
	LowOutputBytes     uint64 `cbor:"4,keyasint" json:"low_output_bytes"`
	LoopFailures       uint64 `cbor:"5,keyasint" json:"loop_failures"`
	IntentWindowMicros uint64 `cbor:"6,keyasint" json:"intent_window_micros"`
}

func (t InterventionTerms) valid() bool {
	return t == InterventionTerms{} || oneOf(t.Response, Pause, Stop) && min(t.LowOutputBeats, t.LoopFailures, t.IntentWindowMicros) > 0 &&
		inRange(t.LowOutputMicros, t.LowOutputBeats, t.LowOutputBytes, t.LoopFailures, t.IntentWindowMicros)
}

// Intervention pauses or stops a run, as its charter says, for all findings since the last one.
// It cites the first of them. It has no payload, because a finding's words would be a copy of other events'.
type Intervention struct {
	Rule string `cbor:"1,keyasint" json:"rule"`
	// Event is the sequence number of the event that made the finding certain.
	Event uint64 `cbor:"2,keyasint" json:"event"`
}

// Type implements [Body].
func (Intervention) Type() string { return "intervention" }
func (b Intervention) valid() bool {
	return inRange(b.Event) && oneOf(b.Rule,
		"degenerate_loop", "duplicate_runner", "low_output", "overlapping_cycles", "overlapping_steps", "sandbox_denied", "unexpected_action")
}
