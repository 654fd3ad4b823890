package importer

import (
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
	meter
}

func newConverter(add func(step) uint64) *converter {
	return &converter{add: add, open: openCalls{}}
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

func (c *converter) emit(body event.Body, payload []byte) uint64 {
	return c.add(step{Draft: event.Draft{Body: body, Payload: payload, SourceTime: c.time}})
}

func (c *converter) unparsed(v rawjson.Value, why string) { c.add(unparsed(unusable(v, why))) }

// keep records a line of a type that means nothing here, unless it is of another format, whose calls would go unseen.
func (c *converter) keep(v rawjson.Value, among kind) {
	switch k := kindOf(v); {
	case !v.IsObject():
		c.unparsed(v, "expected "+string(among)+", which is a JSON object")
	case k != unknown && k != among:
		c.unparsed(v, "expected "+string(among)+", found "+string(k))
	default:
		c.emit(event.SourceRecord{}, v.Bytes())
	}
}

func (c *converter) call(call provider.Call, within uint64) {
	draft := call.Draft(within)
	c.open.add(call, c.emit(draft.Body, draft.Payload))
}

func (c *converter) result(result provider.Part, within uint64) uint64 {
	call, _ := c.open.answer(result.Call)
	return c.emit(event.ToolResult{Call: call, Status: result.Status, Message: within}, result.Raw.Bytes())
}

// message records a message, whose event holds the whole record that it came in.
func (c *converter) message(record rawjson.Value, m provider.Message) {
	if m.Unread != "" {
		c.add(admission(record, m.Unread))
	}
	if result, ok := m.AsResult(); ok {
		result.Raw = record
		c.result(result, 0)
		return
	}
	seq := c.emit(event.Message{Role: m.Role}, record.Bytes())
	for _, part := range m.Parts {
		if part.Kind == provider.CallPart {
			c.call(part.Call, seq)
		}
	}
	for _, part := range m.Parts {
		if part.Kind == provider.ResultPart {
			c.result(part, seq)
		}
	}
}
