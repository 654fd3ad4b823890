package importer

import (
	"sync"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// step is an event of a run and, for an unparsed one or an admission, what was wrong.
type step struct {
	event.Draft
	problem *problem
}

// converter makes the events that all formats share. Equal content gives equal
// events, which is how an interrupted import finds its place again.
type converter struct {
	// add returns the event's number, or 0 if it belongs to an earlier run.
	add func(step) uint64
	// time is the source's for the item at hand.
	time time.Time
	open openCalls
	seen seen
	// uncounted, if set, is told of the next usage whose tokens are not all read. No rule needs those, so nothing is admitted.
	uncounted func(*problem)
	meter
	pairing
}

// newConverter returns a converter for the transcript's items.
func (t transcript) newConverter(add func(step) uint64) *converter {
	c := &converter{add: add, open: openCalls{}, seen: seen{}}
	c.whole = sync.OnceValue(func() pairing {
		ahead, read := &converter{add: func(step) uint64 { return 0 }, open: openCalls{}, seen: seen{}}, t.newReader()
		for it := range t.items {
			if ahead.convert(read, it); ahead.pairs > 0 {
				break
			}
		}
		return ahead.pairing
	})
	return c
}

func (c *converter) convert(read reader, it item) {
	if c.time = (time.Time{}); it.problem != nil {
		c.add(unparsed(it))
		return
	}
	read(c, it.Loaded())
}

func unparsed(it item) step {
	return step{event.Draft{Body: event.Unparsed{}, Payload: it.Bytes()}, it.problem}
}

// admission puts on record that v may hold a call or a result that was not read. The import warns of it,
// and no audit calls the run clean. The source's bytes stay in their own event, and why must quote none of them.
func admission(v rawjson.Value, why string) step {
	return step{event.Draft{Body: event.Custom{Name: event.Unread}, Payload: []byte(why)}, &problem{v.Start, why}}
}

func isAdmission(s step) bool {
	_, custom := s.Body.(event.Custom)
	return custom && s.problem != nil
}

func (c *converter) emit(body event.Body, payload []byte) uint64 {
	return c.add(step{Draft: event.Draft{Body: body, Payload: payload, SourceTime: c.time}})
}

func (c *converter) unparsed(v rawjson.Value, why string) { c.add(unparsed(unusable(v, why))) }

// keep records a line of a type that means nothing here, unless it is of another format, whose calls would go unseen.
func (c *converter) keep(v rawjson.Value, among kind) {
	switch k := kindOf(v); {
	case !v.IsObject():
		c.unparsed(v, "expected "+string(among)+", which is a JSON object")
	// An exchange, and a message without a role, are told by members that a line of any format may have.
	case k != unknown && k != among && k != exchange && (k != message || v.Get("role").Exists()):
		c.unparsed(v, "expected "+string(among)+", found "+string(k))
	default:
		if provider.LooksLikeCall(v) {
			c.add(admission(v, "the line looks like a call or a result, and is of no known type"))
		}
		c.emit(event.SourceRecord{}, v.Bytes())
	}
}

func (c *converter) call(call provider.Call, within uint64) {
	draft := call.Draft(within)
	c.calls++
	c.open.add(call, c.emit(draft.Body, draft.Payload))
}

func (c *converter) result(result provider.Part, within uint64) {
	call, paired := c.open.answer(result.Call)
	if paired {
		c.pairs++
	} else if c.nothingPairsAtResult() {
		c.add(admission(result.Raw, "no result answers any call, so the two are linked in a way that is not known"))
	}
	c.emit(event.ToolResult{Call: call, Status: result.Status, Message: within}, result.Raw.Bytes())
}

// usage reads counts of tokens that no message holds.
func (c *converter) usage(model string, counts rawjson.Value) event.ModelCall {
	c.checkCounts(counts)
	return provider.Usage(model, counts)
}

func (c *converter) checkCounts(counts rawjson.Value) {
	if c.uncounted != nil && counts.Exists() && provider.HasUnusableCount(counts) {
		c.uncounted(&problem{counts.Start, provider.UnusableCount})
		c.uncounted = nil
	}
}

// measured records a message and what it cost.
func (c *converter) measured(record rawjson.Value, m provider.Message) {
	if m.Usage != nil && m.Role == "" && len(m.Parts) == 0 {
		c.checkCounts(m.Counts)
		c.emit(*m.Usage, record.Bytes())
	} else if usage := c.message(record, m); usage != nil {
		c.emit(*usage, nil)
	}
}

// message records a message, whose event holds the whole record that it came in. It returns the usage that is new.
func (c *converter) message(record rawjson.Value, m provider.Message) *event.ModelCall {
	// An event that holds several results does not tell which of them it is.
	single := m.Count(provider.ResultPart) == 1
	if m.Revised {
		m = c.seen.newIn(m)
	}
	if m.Usage != nil {
		c.checkCounts(m.Counts)
	}
	if m.Unread != "" {
		c.add(admission(record, m.Unread))
	} else if c.nothingPairsAtMessage(m) {
		c.add(admission(record, "the conversation goes on after its calls and has no result, so results are written in a way that is not known"))
	}
	if result, ok := m.AsResult(); ok && single {
		result.Raw = record
		c.result(result, 0)
		return m.Usage
	}
	var body event.Body = event.SourceRecord{}
	if m.Role != "" {
		body = event.Message{Role: m.Role}
	}
	seq := c.emit(body, record.Bytes())
	for _, part := range m.Parts {
		switch part.Kind {
		case provider.CallPart:
			c.call(part.Call, seq)
		case provider.ResultPart:
			c.result(part, seq)
		}
	}
	return m.Usage
}
