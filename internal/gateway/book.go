package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// book is a connection's run. Its writes are durable when they return, and no context ends them: what happened must be recorded.
type book interface {
	run() uint64
	// record adds events that move no call. It and ended may be called beside the others.
	record(drafts ...event.Draft) error
	// ended returns the error that writes get, if the run is known to be sealed.
	ended() error
	// admit records a call, or goes on with one that is recorded.
	admit(c *call) verdict
	// awaitChange returns when admit might answer otherwise.
	awaitChange(ctx context.Context)
	// abandon closes a call that was not run, if it is open.
	abandon(c *call)
	// settle records an outcome, and with it the events that go before it.
	settle(c *call, outcome projections.AttemptOutcome, result []byte, beside ...event.Draft) error
	inDoubt(c *call) bool
	// writes reports whether an open call is known as a write.
	writes(c *call) bool
	seal(end event.End, why string) error
}

// verdict says in words why a call may not run, or what it waits for. The zero value lets it run.
type verdict struct{ refusal, awaits string }

// explain puts the error of a write into words for the client and its user.
func explain(err error) string {
	ended, governed := errors.AsType[*engine.EndedError](err)
	switch {
	case governed && ended.End == event.BudgetExhausted:
		key := string(ended.Reason)
		if ended.Reason == event.Looping {
			key = "loop_window"
		}
		return fmt.Sprintf("run %d has ended, as it went past the policy's budget %s. A whole connection is one run, and the default budgets "+
			"suit a single task: set budgets.%[2]s in the policy to suit a connection. A new connection starts a new run", ended.Run, key)
	case governed:
		return ended.Error() + ". A new connection starts a new run"
	case errors.Is(err, event.ErrSealed):
		return "the run has been sealed. A new connection starts a new run"
	}
	return "the ledger could not record it: " + err.Error()
}

// observedBook records calls as an import would, and refuses none that it can record.
type observedBook struct {
	ledger *ledger.Ledger
	id     uint64
}

func (b observedBook) run() uint64               { return b.id }
func (observedBook) ended() error                { return nil }
func (observedBook) awaitChange(context.Context) {}
func (observedBook) abandon(*call)               {}
func (observedBook) inDoubt(*call) bool          { return false }
func (observedBook) writes(*call) bool           { return false }

func (b observedBook) append(drafts ...event.Draft) (seq uint64, _ error) {
	appended, err := b.ledger.Append(context.Background(), b.id, ledger.Batch{Events: drafts})
	return appended.Seq, err
}

func (b observedBook) record(drafts ...event.Draft) error {
	_, err := b.append(drafts...)
	return err
}

func (b observedBook) admit(c *call) verdict {
	if c.number != 0 {
		return verdict{}
	}
	var body event.ToolCall
	if event.IsIdentifier(c.tool) {
		body.Tool = c.tool
	}
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(event.Action{ID: output.Clip(string(c.request.json()), 256), Tool: c.tool, Arguments: c.arguments.Bytes()})
	if err == nil {
		c.number, err = b.append(append([]event.Draft{said(body, payload.Bytes())}, c.metaEvents()...)...)
	}
	if err != nil {
		return verdict{refusal: explain(err)}
	}
	return verdict{}
}

func (b observedBook) settle(c *call, outcome projections.AttemptOutcome, result []byte, beside ...event.Draft) error {
	status := event.StatusFailed
	if outcome == projections.AttemptSucceeded {
		status = event.StatusOK
	}
	return b.record(append(beside, event.Draft{Body: event.ToolResult{Call: c.number, Status: status}, Payload: result})...)
}

func (b observedBook) seal(end event.End, why string) error {
	return b.record(event.Draft{Body: event.RunSealed{End: end}, Payload: []byte(why)})
}
