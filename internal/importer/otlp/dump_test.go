package otlp

import (
	"slices"
	"testing"
	"time"
)

func TestEveryDumpGivesTheSameSpan(t *testing.T) {
	const (
		trace  = "000000000000000100000000000000ff"
		plain  = `{"gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"pay"}`
		origin = `{"service.name":"shop","docket.subject":"ann"}`
	)
	for name, c := range map[string]struct{ format, text string }{
		"Jaeger": {JaegerFormat, `{"data":[{"traceID":"100000000000000ff","spans":[{"traceID":"100000000000000ff","spanID":"b",
			"operationName":"x","references":[{"refType":"CHILD_OF","spanID":"a"}],"startTime":1767225600000000,"duration":1500000,
			"processID":"p1","tags":[{"key":"gen_ai.operation.name","type":"string","value":"execute_tool"},
			{"key":"gen_ai.tool.name","value":"pay"},{"key":"error","type":"bool","value":true},{"key":"otel.status_description","value":"no"}]}],
			"processes":{"p1":{"serviceName":"shop","tags":[{"key":"docket.subject","value":"ann"}]}},"warnings":null}],"errors":null}`},
		"Python's to_json": {DumpFormat, `{"name":"x","context":{"trace_id":"0x` + trace + `","span_id":"0x000000000000000b"},
			"parent_id":"0x000000000000000a","start_time":"2026-01-01T00:00:00.000000Z","end_time":"2026-01-01T00:00:01.500000Z",
			"status":{"status_code":"ERROR","description":"no"},"attributes":` + plain + `,"resource":{"attributes":` + origin + `}}`},
		"Python's numbers": {DumpFormat, `{"spans":[{"name":"x","context":{"trace_id":18446744073709551871,"span_id":11},"parent":{"span_id":10},
			"start_time":1767225600000000000,"end_time":1767225601500000000,"status":{"status_code":"error","description":"no"},
			"attributes":` + plain + `,"resource":` + origin + `}],"final_output":"none"}`},
		"flat": {DumpFormat, `{"name":"x","trace_id":"` + trace + `","span_id":"b","parent_span_id":"a","start_time":1767225600,"end_time":1767225601.5,
			"status":"ERROR","status_message":"no","attributes":` + plain + `,"resource":` + origin + `}`},
		"JavaScript's console": {DumpFormat, `{"name":"x","traceId":"` + trace + `","id":"b","parentSpanContext":{"spanId":"a"},"timestamp":1767225600000000,
			"duration":1500000.0,"status":{"code":2,"message":"no"},"attributes":` + plain + `,"resource":{"attributes":` + origin + `}}`},
		"JavaScript's span": {DumpFormat, `{"name":"x","_spanContext":{"traceId":"` + trace + `","spanId":"b"},"parentSpanId":"a","startTime":[1767225600,0],
			"endTime":[1767225601,500000000],"status":{"code":2,"message":"no"},"attributes":` + plain + `,"resource":{"attributes":` + origin + `}}`},
		"Go": {DumpFormat, `{"Name":"x","SpanContext":{"TraceID":"` + trace + `","SpanID":"000000000000000b"},"Parent":{"SpanID":"000000000000000a"},
			"StartTime":"2026-01-01T01:00:00+01:00","EndTime":"2026-01-01T01:00:01.5+01:00","Status":{"Code":"Error","Description":"no"},
			"Attributes":[{"Key":"gen_ai.operation.name","Value":{"Type":"STRING","Value":"execute_tool"}},{"Key":"tool.name","Value":{"Value":"pay"}}],
			"Resource":[{"Key":"service.name","Value":{"Value":"shop"}},{"Key":"docket.subject","Value":{"Value":"ann"}}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			v := parse(t, c.text)
			parts := slices.Collect(FileParts(v))
			if FormatOf(v) != c.format || len(parts) != 1 || parts[0].Context == nil {
				t.Fatalf("%q: %+v", FormatOf(v), parts)
			}
			raw, span := parts[0].Value, Read(parts[0].Value)
			if id, _ := TraceOf(raw); id.String() != trace || span.layout.id() != 11 || span.layout.parent() != 10 {
				t.Errorf("span %d of %d in %s", span.layout.id(), span.layout.parent(), id)
			}
			if got := told(eventsOf(raw, 1)); got != `{"tool":"pay"} failed` || span.Output() != "no" || span.Title() != "x (1.5s) failed" {
				t.Errorf("%s, %q, %q", got, span.Output(), span.Title())
			}
			var subjects Subjects
			err := subjects.AddContext(parts[0].Context)
			if service := Origin(parse(t, string(parts[0].Context))); err != nil || service != "shop" || !slices.Equal(subjects.Found, []string{"ann"}) {
				t.Errorf("%s: %q, %v, %v", parts[0].Context, service, subjects.Found, err)
			}
			if !span.start.Equal(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)) {
				t.Errorf("it starts at %v", span.start)
			}
		})
	}
}

func TestWhatOnlyNamesATraceIsNoSpan(t *testing.T) {
	for _, text := range []string{
		`{"trace_id":"a","span_id":"b","name":"logger","timestamp":1767225600,"message":"hello"}`,
		`{"object":"trace.span","id":"span_1","trace_id":"trace_1","name":"x","start_time":1}`,
		`{"data":[{"id":"1","name":"x"}]}`,
		`{"spans":[[0,4]],"context":"text"}`,
	} {
		if format := FormatOf(parse(t, text)); format != "" {
			t.Errorf("%s is taken for %s", text, format)
		}
	}
}
