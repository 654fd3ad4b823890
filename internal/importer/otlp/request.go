// Package otlp reads traces, and turns their spans into events. It does no I/O of its own.
//
// A trace is written in OTLP/JSON, in Jaeger's JSON, or as an SDK dumps its spans: fields.go knows their spellings.
// What a span's attributes mean is a matter of conventions, which attribute.go and role.go know. A [Tally] sees to it
// that work which several spans report counts once.
package otlp

import (
	"iter"
	"slices"
	"sync"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// LiveDetails is the details in the opening of a run whose spans came over HTTP.
const LiveDetails = `{"format":"` + liveFormat + `"}`

const liveFormat = "otlp-http"

// level is one step down from a request to its spans: what a context calls
// the object, and the names that its list has had in the protocol and in Tempo.
type level struct {
	name  string
	lists []string
}

var levels = []level{
	{`"request"`, []string{"resourceSpans", "resource_spans", "batches"}},
	{`"resourceSpans"`, []string{"scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans"}},
	{`"scopeSpans"`, []string{"spans"}},
}

// wrappers are the members under which Tempo and Jaeger return a request.
var wrappers = level{`"response"`, []string{"trace", "result"}}

// IsRequest reports whether v is an export of traces.
func IsRequest(v rawjson.Value) bool { return levelsOf(v) != nil }

func levelsOf(v rawjson.Value) []level {
	if holdsResources(v) {
		return levels
	}
	if holdsResources(rawjson.First(v.Pick(wrappers.lists...)...)) {
		return append([]level{wrappers}, levels...)
	}
	return nil
}

func holdsResources(v rawjson.Value) bool {
	lists := v.Pick(levels[0].lists...)
	// Other files have batches too.
	for batch := range lists[2].Elements() {
		if rawjson.First(batch.Pick(levels[1].lists...)...).IsArray() {
			return true
		}
	}
	return lists[0].IsArray() || lists[1].IsArray()
}

// Part is what stands where a request has a span, or something else that is out of place.
type Part struct {
	rawjson.Value
	// Context is a JSON object with all that the request says around the span, such
	// as its resource and scope, as it was written. It is nil if the part is out of place.
	Context []byte
	// Malformed says that a part is out of place for more than its unknown fields.
	Malformed bool
}

// Parts yields the parts of a request in order. Lists without spans yield nothing.
func Parts(request rawjson.Value) iter.Seq[Part] {
	return func(yield func(Part) bool) {
		if path := levelsOf(request); path == nil {
			yield(Part{Value: request, Malformed: levels[0].isMalformed(request)})
		} else {
			descend(request, path, func() []byte { return nil }, 0, yield)
		}
	}
}

// descend makes a context, of about that size, only when a span needs it: a large resource may have many empty scopes.
func descend(v rawjson.Value, path []level, context func() []byte, size int, yield func(Part) bool) bool {
	if len(path) == 0 {
		if context() == nil {
			return yield(Part{Value: v, Context: []byte("{}")})
		}
		return yield(Part{Value: v, Context: context()})
	}
	lists, others, ok := path[0].split(v, event.MaxPayloadSize-size-128)
	if !ok {
		return yield(Part{Value: v, Malformed: path[0].isMalformed(v)})
	}
	if outer := context; others != nil {
		context = sync.OnceValue(func() []byte { return rawjson.AppendMember(slices.Clone(outer()), []byte(path[0].name), others) })
		size += len(others)
	}
	for _, list := range lists {
		if list.IsObject() && !descend(list, path[1:], context, size, yield) {
			return false
		}
		for child := range list.Elements() {
			if !descend(child, path[1:], context, size, yield) {
				return false
			}
		}
	}
	return true
}

func (l level) isMalformed(v rawjson.Value) bool {
	return !v.IsObject() || !allEmpty(v.Pick(l.lists...))
}

// split parts an object's lists from its other members, which must fit the room.
func (l level) split(v rawjson.Value, room int) (lists []rawjson.Value, others []byte, ok bool) {
	unknown := false
	for key, value := range v.Members() {
		name := key.ShortText()
		if slices.Contains(l.lists, name) && (value.IsArray() || value.IsObject()) {
			lists = append(lists, value)
			continue
		}
		if int64(len(others))+key.Size()+value.Size() > int64(room) || slices.Contains(l.lists, name) && value.Exists() {
			return nil, nil, false
		}
		others = rawjson.AppendMember(others, key.Bytes(), value.Bytes())
		unknown = unknown || value.IsArray() || value.IsObject() && !slices.Contains(contextMembers, name)
	}
	// With nothing in a list that is known, a member that is not may be where the spans are.
	return lists, others, v.IsObject() && (!unknown || !allEmpty(lists))
}

var contextMembers = []string{"resource", "scope", "instrumentationLibrary", "instrumentation_library"}

func allEmpty(lists []rawjson.Value) bool {
	for _, list := range lists {
		for range list.Elements() {
			return false
		}
	}
	return !slices.ContainsFunc(lists, func(list rawjson.Value) bool { return list.Exists() && !list.IsArray() })
}
