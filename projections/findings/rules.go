package findings

import (
	"errors"
	"slices"
	"time"
)

// Rule names a kind of finding.
type Rule string

// The rules. docs/findings.md says when each fires.
const (
	LowOutput             Rule = "low_output"
	LongRunning           Rule = "long_running"
	TransientReadError    Rule = "transient_read_error"
	DuplicateRunner       Rule = "duplicate_runner"
	OverlappingCycles     Rule = "overlapping_cycles"
	OverlappingSteps      Rule = "overlapping_steps"
	MissingStepEnd        Rule = "missing_step_end"
	EmptyCycle            Rule = "empty_cycle"
	OrphanCommand         Rule = "orphan_command"
	NonzeroExit           Rule = "nonzero_exit"
	UnexpandedTemplateVar Rule = "unexpanded_template_var"
	DegenerateLoop        Rule = "degenerate_loop"
	SandboxDenied         Rule = "sandbox_denied"
	IncarnationBoundary   Rule = "incarnation_boundary"
	CallWithoutResult     Rule = "call_without_result"
	ResultWithoutCall     Rule = "result_without_call"
	UnexpectedAction      Rule = "unexpected_action"
	IntentWithoutAction   Rule = "intent_without_action"
	ObservationLost       Rule = "observation_lost"
)

// Severity is how bad a finding is.
type Severity string

// The severities, mildest first.
const (
	Info    Severity = "info"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Rank orders severities from 1 up. It is 0 for a word that is none.
func (s Severity) Rank() int { return 1 + slices.Index([]Severity{Info, Warning, Error}, s) }

// Escalation is what a finding asks of people.
type Escalation string

// The escalations, mildest first.
const (
	Notice    Escalation = "notice"
	Attention Escalation = "attention"
	Intervene Escalation = "intervene"
)

var grades = map[Rule]struct {
	severity   Severity
	escalation Escalation
}{
	LowOutput:             {Warning, Intervene},
	LongRunning:           {Info, Notice},
	TransientReadError:    {Warning, Attention},
	DuplicateRunner:       {Error, Intervene},
	OverlappingCycles:     {Error, Intervene},
	OverlappingSteps:      {Error, Intervene},
	MissingStepEnd:        {Warning, Attention},
	EmptyCycle:            {Info, Notice},
	OrphanCommand:         {Warning, Attention},
	NonzeroExit:           {Warning, Attention},
	UnexpandedTemplateVar: {Warning, Attention},
	DegenerateLoop:        {Error, Intervene},
	SandboxDenied:         {Error, Intervene},
	IncarnationBoundary:   {Warning, Attention},
	CallWithoutResult:     {Warning, Attention},
	ResultWithoutCall:     {Warning, Attention},
	UnexpectedAction:      {Error, Intervene},
	IntentWithoutAction:   {Warning, Attention},
	ObservationLost:       {Warning, Attention},
}

// Severity returns that of the rule's findings, or "" if there is no such rule.
func (r Rule) Severity() Severity { return grades[r].severity }

// Escalation returns that of the rule's findings, or "" if there is no such rule.
func (r Rule) Escalation() Escalation { return grades[r].escalation }

// Thresholds say where the rules draw their lines. Start from [Defaults].
type Thresholds struct {
	// A step that is at least LowOutputAge old has low output once LowOutputBeats
	// heartbeats in a row each added at most LowOutputBytes.
	LowOutputAge   time.Duration
	LowOutputBeats uint64
	LowOutputBytes uint64
	// LongRunning is the longest that a step, a cycle or a tool call may last.
	LongRunning time.Duration
	// LoopFailures is how many failures in a row make a degenerate loop.
	LoopFailures uint64
	// IntentWindow is how long an intent holds, unless it is tied to a tool call or to the run.
	IntentWindow time.Duration
}

// Defaults returns the thresholds that docket audit uses unless told otherwise.
func Defaults() Thresholds {
	return Thresholds{
		LowOutputAge: 90 * time.Second, LowOutputBeats: 3, LowOutputBytes: 32,
		LongRunning: 600 * time.Second, LoopFailures: 3, IntentWindow: 5 * time.Second,
	}
}

// Check reports whether the rules can work with t.
func (t Thresholds) Check() error {
	switch {
	case t.LowOutputAge < 0:
		return errors.New("the age for low output cannot be negative")
	case t.LowOutputBeats == 0:
		return errors.New("low output takes at least one heartbeat")
	case t.LongRunning <= 0:
		return errors.New("the time for long running must be above zero")
	case t.LoopFailures == 0:
		return errors.New("a loop takes at least one failure")
	case t.IntentWindow <= 0:
		return errors.New("the window of an intent must be above zero")
	}
	return nil
}
