package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// playback is a [Caller] over a recorded run.
type playback struct {
	state  projections.Run
	index  callIndex
	events map[uint64]event.Event
	served bool
	// heldAt holds the calls that waited for a person when each call of a governed run was proposed.
	heldAt map[uint64][]projections.Call

	next int
	// matched holds the calls that the agent has made.
	matched map[uint64]bool
	// told holds the calls that the agent was told to wait for, and that an equal one repeats.
	told []uint64
	// broken is the first divergence, or the first gap in the record. It answers every later call too.
	broken error
}

func newPlayback(events iter.Seq2[event.Event, error]) (p *playback, err error) {
	p = &playback{index: newCallIndex(), heldAt: map[uint64][]projections.Call{}, matched: map[uint64]bool{}}
	p.events, err = p.index.replayCalls(&p.state, func(yield func(event.Event, error) bool) {
		for e, err := range events {
			switch body := e.Body.(type) {
			case event.RunOpened:
				p.served = body.Served
			case event.ToolCall:
				if p.state.Governance != nil {
					p.heldAt[e.Seq] = slices.DeleteFunc(openCalls(&p.state), func(c projections.Call) bool {
						return c.Stage != projections.AwaitingApproval && c.Stage != projections.Doubtful
					})
				}
			}
			if !yield(e, err) {
				return
			}
		}
	})
	return p, err
}

func (p *playback) Call(ctx context.Context, tool string, arguments any, options ...CallOption) (*Observation, error) {
	proposed, err := newProposal(tool, arguments, options)
	if err := cmp.Or(p.broken, err, ctx.Err()); err != nil {
		return nil, err
	}
	call := p.repeated(proposed)
	if call == 0 {
		if other, blocks := p.blocker(proposed); blocks {
			return nil, blockedBy(other)
		}
		if p.next < len(p.index.order) {
			call = p.index.order[p.next]
			p.next++
		}
	}
	var turn Turn
	if turn, p.broken = p.match(call, proposed); p.broken != nil {
		return nil, p.broken
	}
	return turn.Observation, turn.Err
}

// repeated returns the earlier call that a proposal goes on with, or 0.
func (p *playback) repeated(proposed *proposal) uint64 {
	if p.next == 0 || p.state.Governance == nil {
		return 0
	}
	if proposed.key != "" {
		if keyed := p.index.byKey[proposed.key]; keyed <= p.index.order[p.next-1] {
			return keyed
		}
		return 0
	}
	for _, call := range p.told {
		if recorded, err := actionOf(p.events[call], action.Read); err == nil && recorded.Same(proposed.action) {
			return call
		}
	}
	return 0
}

// blocker returns the call beside which a new write would not have been proposed.
func (p *playback) blocker(proposed *proposal) (projections.Call, bool) {
	if g := p.state.Governance; g != nil && !g.Charter.External {
		terms, _ := g.Charter.Tool(proposed.action.Tool)
		for _, call := range p.told {
			if other, waits := p.waiting(p.index.latest(call)); waits && terms.Risk == event.Write {
				return other, true
			}
		}
	}
	return projections.Call{}, false
}

// waiting returns a call if it waited for a person when the next recorded call was made or, after the last, if it still does.
func (p *playback) waiting(id uint64) (projections.Call, bool) {
	if p.next == len(p.index.order) {
		call, open := p.state.Calls[id]
		return call, open && !p.state.Sealed
	}
	held := p.heldAt[p.index.order[p.next]]
	if i := slices.IndexFunc(held, func(c projections.Call) bool { return c.ID == id }); i >= 0 {
		return held[i], true
	}
	return projections.Call{}, false
}

// match compares a proposal, or the agent's stopping, with a recorded call. That is 0 if the record has no more.
func (p *playback) match(call uint64, proposed *proposal) (Turn, error) {
	divergence := &DivergenceError{Call: call}
	if proposed != nil {
		divergence.Proposed = &proposed.action.Action
	}
	if call == 0 {
		return Turn{}, divergence
	}
	if body, _ := p.events[call].Body.(event.ToolCall); body.Hidden != nil {
		return Turn{}, fmt.Errorf("call %d cannot be compared or answered: %w", call, ErrHidden)
	}
	recorded, err := actionOf(p.events[call], action.Read)
	if err != nil {
		return Turn{}, err
	}
	if divergence.Recorded = &recorded.Action; proposed == nil || !recorded.Same(proposed.action) {
		return Turn{}, divergence
	}
	if !p.matched[call] {
		if divergence.Option = p.otherOption(call, recorded.ID, proposed); divergence.Option != "" {
			return Turn{}, divergence
		}
		p.matched[call] = true
	}
	return p.turn(call)
}

// otherOption says how the options of a call's first proposal differ from the record, if they do.
func (p *playback) otherOption(call uint64, key string, proposed *proposal) string {
	body, _ := p.events[call].Body.(event.ToolCall)
	switch recorded, given := action.Confidence(body), action.Confidence(proposed.body); {
	// An import's keys are a model's ids.
	case p.state.Governance == nil:
	// A server's clients make a key up for a call that has none.
	case key != proposed.key && (proposed.key != "" || !p.served):
		return fmt.Sprintf("the key %q, and the agent gives %q", key, proposed.key)
	case recorded != given:
		return fmt.Sprintf("the confidence %v, and the agent gives %v", recorded, given)
	case proposed.hidden:
		return "its arguments in the open, and the agent hides them"
	}
	return ""
}

func (p *playback) turn(origin uint64) (Turn, error) {
	call, g := p.index.latest(origin), p.state.Governance
	seq, finished := p.index.finished[call]
	last := p.events[seq]
	// A run's seal comes with the event that causes it, and the caller is told of the seal.
	toldOfSeal := p.state.Sealed && g != nil && (!finished || endsRun(last.Body, g.Charter))
	p.told = slices.DeleteFunc(p.told, func(id uint64) bool { return id == origin })
	// A host may have waited for an outcome while it made other calls. An embedded run's caller cannot.
	if open, waits := p.waiting(call); waits && g != nil && (!g.Charter.External || !finished || toldOfSeal) {
		p.told = append(p.told, origin)
		return Turn{Err: unfinished(open)}, nil
	}
	if toldOfSeal {
		unlisted := !slices.Contains(p.state.Seal.InDoubt, call)
		return Turn{Err: &EndedError{Run: p.state.ID, RunSealed: *p.state.Seal, unlisted: unlisted}}, nil
	}
	if !finished {
		return Turn{Err: unfinished(p.state.Calls[call])}, nil
	}
	turn, err := turnOf(p.events[call], last)
	if turn.Observation != nil && g == nil {
		turn.Observation.Untrusted = contentOf(turn.Observation.Untrusted)
	}
	return turn, err
}

func endsRun(body event.Body, charter *event.Charter) bool {
	switch body := body.(type) {
	case event.Decision:
		return body.Cause.IsBudget()
	case event.CallAbandoned:
		return body.Cause.IsBudget()
	case event.Ruling:
		return body.Act == event.Reject && !charter.OutlivesRejection
	}
	return false
}

// contentOf takes a tool's result out of the chat message in which a transcript has it.
func contentOf(result []byte) []byte {
	var message struct {
		Role    string
		Content json.RawMessage
	}
	if json.Unmarshal(result, &message) != nil || message.Role == "" {
		return result
	}
	var text string
	if json.Unmarshal(message.Content, &text) != nil {
		return message.Content
	}
	return []byte(text)
}
