package otlp

import (
	"iter"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// The formats of files, as a run's opening names them.
const (
	JSONFormat     = "otlp-json"
	ProtobufFormat = "otlp-protobuf"
	JaegerFormat   = "jaeger-json"
	DumpFormat     = "span-dump"
)

// IsFormat reports whether a run's opening names a format of traces.
func IsFormat(name string) bool {
	return slices.Contains([]string{JSONFormat, ProtobufFormat, JaegerFormat, DumpFormat, liveFormat}, name)
}

// Keys returns the names of which a value that has a format has one as a member.
func Keys() []string {
	return slices.Concat(levels[0].lists, wrappers.lists, spellings[traceSlot], spellings[contextSlot], []string{"data", "spans"})
}

// FormatOf returns the format of a file's value, or "" if it holds no spans.
func FormatOf(v rawjson.Value) string {
	if IsRequest(v) {
		return JSONFormat
	}
	for group := range groupsOf(v) {
		for span := range spansOf(group) {
			if !isDumped(span) {
				continue
			} else if span.Get("operationName").Exists() {
				return JaegerFormat
			}
			return DumpFormat
		}
	}
	return ""
}

// isDumped tells a span from what else names a trace and a span, such as a line of a log.
func isDumped(v rawjson.Value) bool {
	if _, named := TraceOf(v); !named {
		return false
	}
	l := layoutOf(v)
	// A line of a log may have a name and a timestamp too.
	return l.id() != 0 && l[nameSlot].IsString() && rawjson.First(l[startNanoSlot], l[startSlot], l[endSlot], l[durationSlot]).Exists()
}

// groupsOf yields the traces in an answer of Jaeger's, and else the value itself.
func groupsOf(v rawjson.Value) iter.Seq[rawjson.Value] {
	if data := v.Get("data"); data.IsArray() && !isDumped(v) {
		return data.Elements()
	}
	return slices.Values([]rawjson.Value{v})
}

// spansOf yields the spans that an object lists, and else the value itself.
func spansOf(group rawjson.Value) iter.Seq[rawjson.Value] {
	if spans := group.Get("spans"); spans.IsArray() {
		return spans.Elements()
	}
	return slices.Values([]rawjson.Value{group})
}

// FileParts is [Parts] for a value of any format. A span is kept as it was written, and gets a context as in OTLP.
func FileParts(v rawjson.Value) iter.Seq[Part] {
	if format := FormatOf(v); format == "" || format == JSONFormat {
		return Parts(v)
	}
	return func(yield func(Part) bool) {
		for group := range groupsOf(v) {
			if !yieldGroup(group, yield) {
				return
			}
		}
		// These tell of traces that Jaeger could not return.
		for failure := range v.Get("errors").Elements() {
			if v.Get("data").IsArray() && !yield(Part{Value: failure}) {
				return
			}
		}
	}
}

// maxProcesses bounds the memory for the services of one trace of Jaeger's.
const maxProcesses = 1 << 16

func yieldGroup(group rawjson.Value, yield func(Part) bool) bool {
	var others []byte
	processes := map[string]rawjson.Value{}
	if group.Get("spans").IsArray() {
		for key, value := range group.Members() {
			switch name := key.ShortText(); {
			case name == "processes":
				for id, process := range value.Members() {
					if processes[id.ShortText()] = process; len(processes) > maxProcesses {
						return yield(Part{Value: group})
					}
				}
			case name == "spans" && value.IsArray(), slices.Contains(spellings[traceSlot], name), !value.Exists():
			case int64(len(others))+key.Size()+value.Size() > event.MaxPayloadSize/2:
				return yield(Part{Value: group})
			default:
				others = rawjson.AppendMember(others, key.Bytes(), value.Bytes())
			}
		}
	}
	for span := range spansOf(group) {
		part := Part{Value: span}
		if span.Size() <= event.MaxPayloadSize {
			span = span.Loaded()
			resource := rawjson.First(member(span, "resource", "Resource", "process"), processes[span.Get("processID").ShortText()])
			if _, named := TraceOf(span); named && resource.Size() < event.MaxPayloadSize/4 {
				part.Context = dumpedContext(others, resource)
			}
		}
		if !yield(part) {
			return false
		}
	}
	return true
}

func dumpedContext(others []byte, resource rawjson.Value) (context []byte) {
	if others != nil {
		context = rawjson.AppendMember(nil, []byte(levels[0].name), others)
	}
	if resource.Exists() {
		text := resource.Bytes()
		// Some dumps have the attributes in the place of the resource.
		if !attributesOf(resource).Exists() && !resource.Get("serviceName").Exists() {
			text = rawjson.AppendMember(nil, []byte(`"attributes"`), text)
		}
		context = rawjson.AppendMember(context, []byte(levels[1].name), rawjson.AppendMember(nil, []byte(`"resource"`), text))
	}
	if context == nil {
		return []byte("{}")
	}
	return context
}
