package verify

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// Judge evaluates the decisions of governed runs again. It is given events before
// the capsule's root is checked, so it must treat them as hostile input.
type Judge interface {
	// Begin is given a governed run's opening, whose payload may be missing. An error is a breach or, if it is
	// [event.ErrUnsupported], makes the run not judged. A RunJudge that comes with a breach judges the rest of the run.
	// A pinned digest makes the run [Lawful], so Begin must check that the policy
	// has that digest and that the charter, approvers included, follows from it.
	Begin(opening event.Event) (RunJudge, error)
}

// RunJudge judges one run.
type RunJudge interface {
	// Judge is given each later event, with the state after it. A payload may be missing. An error is a breach.
	Judge(e event.Event, state *projections.Run) error
	// Assess says how far the run could be judged so far.
	Assess() Assessment
	// Recheck is for a run that has ended without disclosing its policy. It holds the run to the policy
	// of the same digest that another has disclosed, and returns the breaches without their Run.
	Recheck(discloser RunJudge) []Breach
}

// Assessment is what a [RunJudge] could and could not check.
type Assessment struct {
	// HasPolicy says that the opening disclosed the policy.
	HasPolicy bool
	// LacksPayload says that a payload which the policy needs is withheld or erased.
	LacksPayload bool
	// RulesOnHidden says that the policy's rules, or a scope, apply to a hidden call.
	RulesOnHidden bool
	// UsedHostsWord says that a rule read a risk or capabilities that the policy does not give.
	UsedHostsWord bool
	// Flaws are the reasons why the policy may not mean what it seems to.
	Flaws []string
}
