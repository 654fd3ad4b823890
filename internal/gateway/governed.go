package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer"
	"github.com/docket-ledger/docket/projections"
)

const breakerOpen = "the tool keeps failing, so its circuit breaker is open for the policy's breaker_cooldown"

// governedBook puts each call to the engine.
type governedBook struct {
	external *engine.External
	// dir is the ledger's folder, for the commands that people are told to run.
	dir string
	now func() time.Time
}

func (b governedBook) run() uint64 { return b.external.ID() }

func (b governedBook) record(drafts ...event.Draft) error {
	_, err := b.external.Record(context.Background(), "", drafts...)
	return err
}

func (b governedBook) ended() error {
	if seal := b.external.State().Seal; seal != nil {
		return &engine.EndedError{Run: b.run(), RunSealed: *seal}
	}
	return nil
}

func (b governedBook) admit(c *call) verdict {
	var progress engine.Progress
	var err error
	if c.number == 0 {
		progress, err = b.external.Propose(context.Background(), c.tool, c.arguments.Bytes(), c.claim)
		c.number = progress.Call
	} else {
		// Under its claim, a call that the server has interrupted is granted again.
		progress, err = b.external.Dispatch(context.Background(), c.number, c.claim)
	}
	if err == nil {
		err = b.ended()
	}
	state := b.external.State()
	switch {
	case errors.Is(err, event.ErrSealed):
		return verdict{refusal: explain(err)}
	case errors.Is(err, engine.ErrAwaitingApproval) && state.IsPaused():
		return b.pause(state)
	case errors.Is(err, engine.ErrUnfinished) && c.number != 0:
		return verdict{awaits: b.doubt(state)} // its approval is not thrown away
	case errors.Is(err, engine.ErrUnfinished):
		return verdict{refusal: b.doubt(state)}
	case errors.Is(err, engine.ErrErased), errors.Is(err, engine.ErrClockBehind):
		return verdict{refusal: err.Error()}
	case err != nil:
		return verdict{refusal: explain(err)}
	case progress.Grant != nil && c.attempt > 0:
		return b.admitRound(state, c)
	case progress.Grant != nil:
		c.attempt = progress.Attempts
		return verdict{}
	case progress.Stage == projections.AwaitingApproval, progress.Stage == projections.Ready:
		return verdict{awaits: "it needs approval. To give it: " + b.command("approve", c.number)}
	}
	return verdict{refusal: refusalOf(progress)}
}

// admitRound holds a later request of a call to what a dispatch needs, since that may be the one that has the effect.
func (b governedBook) admitRound(state *projections.Run, c *call) verdict {
	call, now := state.Calls[c.number], b.now()
	switch spent := spentForRound(state, c.rounds, now); {
	case spent != "":
		return verdict{refusal: fmt.Sprintf("another round of it would go past the policy's budgets.%s", spent)}
	case state.Governance.Breakers[call.Tool].Circuit == event.CircuitOpen && state.BreakerDue(call.Tool, now) == "":
		return verdict{refusal: breakerOpen}
	case state.IsPaused():
		return b.pause(state)
	case !call.Approved(now):
		return verdict{refusal: "its approval has expired while the server waited for input"}
	case state.Writes(call) && firstInDoubt(state) != 0:
		return verdict{awaits: b.doubt(state)}
	}
	c.rounds++
	return verdict{}
}

// spentForRound returns the budget that forbids a call another round, if one does. The run has counted the call
// as one step and one dispatch. Its later rounds are counted apart, so that they cannot go on for ever.
func spentForRound(state *projections.Run, rounds uint64, now time.Time) event.Cause {
	switch budgets := state.Governance.Charter.Budgets; {
	case state.Spent(event.OverWallTime, now):
		return event.OverWallTime
	case state.Spent(event.OverFailures, now):
		return event.OverFailures
	case rounds >= budgets.ToolCalls:
		return event.OverToolCalls
	case rounds >= budgets.Steps:
		return event.OverSteps
	}
	return ""
}

func (b governedBook) pause(state *projections.Run) verdict {
	return verdict{awaits: "a finding has paused the run. To let it go on: " + b.command("approve", state.Governance.Pause.ID)}
}

func refusalOf(p engine.Progress) string {
	var why string
	switch {
	case p.Stage == projections.Rejected:
		why = "a person rejected it"
	case p.Stage == projections.Halted && p.Rule != "":
		why = fmt.Sprintf("the policy's rule %q halted it", p.Rule)
	case p.Stage == projections.Halted:
		why = "the policy halted it"
	case p.Cause == event.BreakerOpen:
		return breakerOpen
	default:
		why = "it is " + string(p.Stage)
	}
	if p.Reason != "" {
		why += ": " + p.Reason
	}
	return why
}

func firstInDoubt(state *projections.Run) (first uint64) {
	for number, call := range state.Calls {
		if call.Stage == projections.Doubtful && (first == 0 || number < first) {
			first = number
		}
	}
	return first
}

func (b governedBook) doubt(state *projections.Run) string {
	first := firstInDoubt(state)
	return fmt.Sprintf("call %d may or may not have had its effect, and no write runs until a person has settled that: %s --happened (or --not-happened)",
		first, b.command("reconcile", first))
}

func (b governedBook) command(verb string, call uint64) string {
	return observer.CommandLine([]string{"docket", verb, fmt.Sprint(b.run()), "--call", fmt.Sprint(call), "--dir", b.dir, "--key", "FILE"})
}

func (b governedBook) awaitChange(ctx context.Context) {
	_ = b.external.Wait(ctx, b.external.State().Events) // admit meets the same error, if it lasts
}

func (b governedBook) abandon(c *call) {
	if _, open := b.external.State().Calls[c.number]; open {
		_, _ = b.external.Abandon(context.Background(), c.number) // else the seal closes it
	}
}

func (b governedBook) settle(c *call, outcome projections.AttemptOutcome, result []byte, beside ...event.Draft) error {
	report := engine.Report{Outcome: outcome, Result: result, Events: append(c.metaEvents(), beside...)}
	progress, err := b.external.Report(context.Background(), c.number, c.attempt, report)
	if err != nil {
		// A report can be repeated, and the ledger's holder may have changed just then.
		progress, err = b.external.Report(context.Background(), c.number, c.attempt, report)
	}
	// The engine would try a read again that got no answer. Here that is up to the client.
	if c.meta = nil; err == nil && progress.Stage == projections.Ready {
		b.abandon(c)
	}
	return err
}

func (b governedBook) inDoubt(c *call) bool {
	return b.external.State().Calls[c.number].Stage == projections.Doubtful
}

func (b governedBook) writes(c *call) bool {
	state := b.external.State()
	call, open := state.Calls[c.number]
	return open && state.Writes(call)
}

func (b governedBook) seal(end event.End, why string) error {
	return b.external.Seal(context.Background(), end, why)
}
