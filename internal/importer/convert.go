package importer

import (
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/chat"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// step is an event of a run and, for an unparsed one, what was wrong.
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
	return &converter{add: add, open: openCalls{map[callKey]uint64{}, map[callKey][]uint64{}}}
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

func (c *converter) call(call chat.Call, within uint64) {
	draft := call.Draft(within)
	c.open.add(call, c.emit(draft.Body, draft.Payload))
}

func (c *converter) result(result chat.Result, within uint64) uint64 {
	return c.emit(event.ToolResult{Call: c.open.answer(result.Call), Status: result.Status, Message: within}, result.Raw.Bytes())
}

// message records a message, whose event holds the whole record that it came in.
func (c *converter) message(record rawjson.Value, m chat.Message, role event.Role) {
	var seq uint64
	result, isResult := m.AsResult()
	if isResult {
		result.Raw = record
		seq = c.result(result, 0)
	} else {
		seq = c.emit(event.Message{Role: role}, record.Bytes())
	}
	for call := range m.Calls() {
		c.call(call, seq)
	}
	if !isResult {
		for result := range m.Results() {
			c.result(result, seq)
		}
	}
}
