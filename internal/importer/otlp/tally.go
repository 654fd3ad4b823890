package otlp

import (
	"bytes"
	"slices"

	"github.com/docket-ledger/docket/event"
)

// Tally counts the work of one trace once, however many spans report it and in whatever order they come.
//
// It is told what the ledger has, and then of the new spans. [Tally.Plan] works out what the whole trace comes to, and
// gives the new spans the difference. So the same spans reach the same totals in one file and in many requests.
// The zero value is that of a trace without spans.
type Tally struct {
	spans   map[uint64]link
	reports []*report
	// awaited has the ids of the spans of tools that have begun, and have not come.
	awaited map[uint64]bool
	// added are the reports of the spans since the last plan, with nil for a span that has none.
	added []*report

	// paid and modelCalls are what the ledger has, or is to have by the last plan.
	paid       tokens
	modelCalls int
	// pendingCall is the payload of the tool call that the ledger has just before its span.
	pendingCall []byte
	// differs says that a span is on record otherwise than it reads, and hasUnread that one is not all read.
	differs, hasUnread, admitted, sealed bool

	known, rooted, asksForTools, hasAgent bool
	// These are as of the last plan.
	calls, models int
	miscounted    bool
}

type link struct {
	parent uint64
	report *report
}

// enter returns the span's report, unless it has none or repeats another in all that counts.
func (t *Tally) enter(s *Span) *report {
	id, l := s.layout.id(), link{parent: s.layout.parent()}
	t.known, t.rooted = t.known || s.role != unknownRole, t.rooted || l.parent == 0
	t.hasAgent = t.hasAgent || s.role == agentRole
	t.asksForTools = t.asksForTools || s.role == modelRole && s.asksForTools()
	if s.role != unknownRole && s.role != otherRole {
		l.report = reportOf(s)
	}
	first := t.spans[id].report
	if first != nil && l.report != nil && first.claim == l.report.claim {
		return nil
	}
	if t.spans == nil {
		t.spans, t.awaited = map[uint64]link{}, map[uint64]bool{}
	}
	if delete(t.awaited, id); s.announcesCall() {
		if _, came := t.spans[l.parent]; !came {
			t.awaited[l.parent] = true
		}
	}
	if id != 0 && first == nil {
		t.spans[id] = l
	}
	if l.report != nil {
		l.report.number, t.reports = len(t.reports), append(t.reports, l.report)
	}
	return l.report
}

// Recorded takes the next event that the ledger has of the trace, with its span if it holds one.
func (t *Tally) Recorded(e event.Event, s *Span) {
	usage, isModel := e.Body.(event.ModelCall)
	_, t.sealed = e.Body.(event.RunSealed)
	t.paid = t.paid.plus(tokens{usage.InputTokens, usage.OutputTokens})
	call := t.pendingCall
	if t.pendingCall = nil; s == nil {
		if _, isCall := e.Body.(event.ToolCall); isCall {
			t.pendingCall = e.Payload.Bytes
		}
		return
	}
	if isModel {
		t.modelCalls++
	}
	r := t.enter(s)
	t.hasUnread = t.hasUnread || s.Unread() != ""
	if call != nil {
		t.differs = t.differs || r == nil || r.role != toolRole || !bytes.Equal(call, s.call().Draft(0).Payload)
	}
	if r != nil {
		result, _ := e.Body.(event.ToolResult)
		r.recorded, r.counted, r.countedFailed = true, isModel || call != nil, result.Status == event.StatusFailed
	}
}

// Admitted notes that the ledger says of some part of the trace that it was not read.
func (t *Tally) Admitted() { t.admitted = true }

// Add takes a span that is to be recorded.
func (t *Tally) Add(s *Span) { t.added = append(t.added, t.enter(s)) }

// Plan is how the spans that were added are to be recorded. The tally goes on as if they were.
type Plan struct {
	reports []*report
	// Rest is for tokens of earlier spans, which the new ones show not to have been repeats. It may have none.
	Rest event.ModelCall
	// Misread says that the ledger has the earlier spans otherwise than they read, beyond what Rest makes up for.
	Misread bool
}

// Plan shares out what the trace comes to beyond what the ledger has.
func (t *Tally) Plan() Plan {
	order := t.nest()
	rest, excess := t.planModels(order)
	t.miscounted = t.planTools(order) || excess.some() || t.differs
	if len(t.added) == 0 {
		// Without a new span nothing is recorded.
		t.miscounted, t.paid, rest = t.miscounted || rest.some(), t.paid.minus(rest), tokens{}
	}
	hasUnread := t.hasUnread || !t.known && t.sealed && len(t.added) == 0
	p := Plan{reports: t.added, Misread: t.miscounted || hasUnread && !t.admitted}
	p.Rest = event.ModelCall{InputTokens: min(rest[0], event.MaxInteger), OutputTokens: min(rest[1], event.MaxInteger)}
	for _, r := range t.added {
		if r != nil {
			r.recorded = true
		}
	}
	t.added = nil
	return p
}

// planModels returns the tokens that no new span accounts for, and those that the ledger has too many.
func (t *Tally) planModels(order []*node) (rest, excess tokens) {
	shareTokens(order)
	var total tokens
	t.models = 0
	for _, n := range order {
		if total = total.plus(n.due); n.isCall {
			t.models++
		}
		n.prepaid = n.up != nil && n.up.role != toolRole && (n.up.prepaid || n.up.recorded && n.up.counted)
	}
	rest, excess = total.minus(t.paid), t.paid.minus(total)
	t.paid = t.paid.plus(rest)
	for _, prepaid := range []bool{false, true} {
		for _, n := range order {
			if n.recorded || !n.isCall || n.prepaid != prepaid {
				continue
			}
			n.share = n.due.minus(n.due.minus(rest))
			if rest = rest.minus(n.share); n.share.some() || n.role == modelRole && t.modelCalls < t.models {
				n.counted = true
				t.modelCalls++
			}
		}
	}
	return rest, excess
}

// planTools picks a span for each call that the ledger lacks, and reports whether it has one wrong for good.
func (t *Tally) planTools(order []*node) (miscounted bool) {
	calls := toolCalls(order)
	t.calls = len(calls)
	for _, spans := range calls {
		failed := slices.ContainsFunc(spans, func(n *node) bool { return n.failed })
		var best *node
		counted := 0
		for _, n := range spans {
			if n.counted {
				counted, miscounted = counted+1, miscounted || n.countedFailed != failed
			} else if !n.recorded && (best == nil || best.arguments == 0 && n.arguments != 0) {
				best = n
			}
		}
		if counted == 0 && best != nil {
			best.counted, best.countedFailed = true, failed
		} else if counted != 1 {
			miscounted = true
		}
	}
	return miscounted
}

// Events returns the events of the span that was added as number n, from 0. They are to be appended together, the first
// as number seq of its run, and the last holds the span as it was written.
func (p Plan) Events(n int, s *Span, seq uint64) []event.Draft {
	last := event.Draft{Body: event.SourceRecord{}, Payload: s.raw.Bytes(), SourceTime: s.start}
	switch r := p.reports[n]; {
	case r == nil || !r.counted:
		return []event.Draft{last}
	case r.role != toolRole:
		last.Body = event.ModelCall{Model: s.usage().Model, InputTokens: r.share[0], OutputTokens: r.share[1]}
		return []event.Draft{last}
	case r.countedFailed:
		last.Body, last.SourceTime = event.ToolResult{Call: seq, Status: event.StatusFailed}, s.end
	case !s.defers("CallDeferred"):
		last.Body, last.SourceTime = event.ToolResult{Call: seq, Status: event.StatusOK}, s.end
	}
	call := s.call().Draft(0)
	call.SourceTime = s.start
	return []event.Draft{call, last}
}

// Unread says, after a plan, what a run that ended now would not show of the trace as a whole, or returns "".
func (t *Tally) Unread() string {
	switch {
	case !t.known:
		return "no span of the trace follows a convention that is known, so none is read as a call of a tool or a model"
	case t.miscounted:
		return "a call of the trace is on record twice, in part or not at all; an import of any of its spans corrects that"
	case len(t.awaited) > 0:
		return "a pending span says that a tool began, and the trace lacks the span of that call"
	// One reply that calls a tool may be an agent's structured answer, or have its tool's span still to come.
	case t.asksForTools && t.calls == 0 && (t.models > 1 || t.rooted && !t.hasAgent):
		return "a model calls tools, and the trace has no span of a tool; calls that are only in a model's messages are not read"
	}
	return ""
}
