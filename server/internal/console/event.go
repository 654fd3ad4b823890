package console

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report/page"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

const (
	// maxShown bounds a text on a page. A payload's download has all of it.
	maxShown     = 256 << 10
	maxOpenCalls = 100
)

// eventPage is one event, and the state of its run after it.
type eventPage struct {
	Run   heading
	Event event.Event
	Pager pager
	// Attributes is the envelope's, as JSON.
	Attributes string
	// Content is the payload's beginning, in base64 unless IsText.
	Content string
	IsText  bool
	Size    int

	// State is nil if the run does not replay this far, and Refusal says why.
	State     *projections.Run
	Refusal   error
	Budgets   []budget
	OpenCalls []projections.Call
}

type budget struct {
	Name        string
	Used, Limit uint64
}

func (b budget) IsLimited() bool { return b.Limit != event.Unlimited }

func (v *visit) eventOf(run, seq uint64) (event.Event, error) {
	if err := v.memory.Reserve(run, Reading); err != nil {
		return event.Event{}, err
	}
	return v.Ledger.Event(run, seq)
}

func (v *visit) event() error {
	h, err := v.run(inPassing)
	if err != nil {
		return err
	}
	seq, err := v.number("at", h.Events-1)
	if err != nil {
		return err
	}
	e, err := v.eventOf(h.ID, seq)
	if err != nil {
		return err
	}
	attributes, err := json.Marshal(e.Body)
	if err != nil {
		return err
	}
	p := eventPage{Run: h, Event: e, Attributes: page.Indented(attributes), IsText: utf8.Valid(e.Payload.Bytes)}
	switch payload := e.Payload.Bytes; {
	case !p.IsText:
		p.Content = output.Clip(base64.StdEncoding.EncodeToString(payload[:min(len(payload), maxShown)]), maxShown)
	case len(payload) <= maxShown:
		p.Content = page.Indented(payload)
	default:
		p.Content = output.Clip(string(payload[:min(len(payload), maxShown+utf8.UTFMax)]), maxShown)
	}
	// Only its size is shown from here on.
	p.Size, p.Event.Payload.Bytes = len(e.Payload.Bytes), nil
	link := func(seq uint64) string { return fmt.Sprintf("?at=%d", seq) }
	if p.Pager.Place = fmt.Sprintf("Event %s; the last is %s", output.Number(seq), output.Number(h.Events-1)); seq > 0 {
		p.Pager.First, p.Pager.Previous = link(0), link(seq-1)
	}
	if seq+1 < h.Events {
		p.Pager.Next, p.Pager.Last = link(seq+1), link(h.Events-1)
	}
	state, refusal := projections.Replay(func(yield func(event.Event, error) bool) {
		for e, err := range projections.Until(seq, v.Ledger.Events(h.ID, ledger.Read{SkipPayloads: true})) {
			if !yield(e, cmp.Or(err, v.r.Context().Err())) {
				return
			}
		}
	})
	if p.Refusal = refusal; refusal == nil {
		p.describe(state)
	}
	return v.show("state", fmt.Sprintf("Event %d of %s", seq, h.title()), p)
}

func (p *eventPage) describe(state *projections.Run) {
	p.State = state
	for _, id := range slices.Sorted(maps.Keys(state.Calls))[:min(len(state.Calls), maxOpenCalls)] {
		p.OpenCalls = append(p.OpenCalls, state.Calls[id])
	}
	if g := state.Governance; g != nil {
		limits := g.Charter.Budgets
		p.Budgets = []budget{
			{"Steps", state.ToolCalls, limits.Steps}, {"Dispatches", g.Dispatches, limits.ToolCalls},
			{"Failures in a row", state.ConsecutiveFailures, limits.ConsecutiveFailures}, {"Tokens", state.Tokens, limits.Tokens},
		}
	}
}
