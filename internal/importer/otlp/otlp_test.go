package otlp

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

func parse(t *testing.T, text string) rawjson.Value {
	t.Helper()
	v, err := rawjson.Parse([]byte(text))
	if err != nil {
		t.Fatal(text, err)
	}
	return v
}

// eventsOf returns the events of a span that is alone in its trace.
func eventsOf(v rawjson.Value, seq uint64) []event.Draft {
	var tally Tally
	tally.Add(Read(v))
	return tally.Plan().Events(0, Read(v), seq)
}

func TestEveryShapeOfRequestGivesItsSpan(t *testing.T) {
	for _, text := range []string{
		`{"resourceSpans":[{"scopeSpans":[{"spans":[7]},{"scope":{}}]}]}`,
		`{"resource_spans":[{"scope_spans":[{"spans":[7]}]}]}`,
		`{"batches":[{"instrumentationLibrarySpans":[{"spans":[7]}],"scopeSpans":null}]}`,
		`{"trace":{"resourceSpans":[{"scopeSpans":[{"spans":[7]}]}]},"status":"complete"}`,
	} {
		if parts := slices.Collect(Parts(parse(t, text))); len(parts) != 1 || parts[0].Scalar() != "7" || !json.Valid(parts[0].Context) {
			t.Errorf("%s: %v", text, parts)
		}
	}
	if IsRequest(parse(t, `{"batches":[{"size":32}]}`)) {
		t.Error("any batches are taken for a trace")
	}
}

func TestSpansUnderAnUnknownNameAreOutOfPlace(t *testing.T) {
	for text, want := range map[string]int{
		`{"resourceSpans":[{"scopeSpans":[{"scope":{},"span":{"traceId":"1"}}]}]}`:   1,
		`{"resourceSpans":[],"resourceSpanz":[{"scopeSpans":[]}]}`:                   1,
		`{"resourceSpans":[{"resource":{},"scopeSpans":[{"scope":{},"spans":[]}]}]}`: 0,
	} {
		parts := slices.Collect(Parts(parse(t, text)))
		if len(parts) != want || want > 0 && (parts[0].Context != nil || parts[0].Malformed) {
			t.Errorf("%s gives %+v", text, parts)
		}
	}
}

func TestATraceHasOneIDHoweverItIsWritten(t *testing.T) {
	const want = "0bff0102030405060708090a0b0cfffe"
	for _, id := range []string{want, want[1:], "0BFF0102030405060708090A0B0CFFFE", "C/8BAgMEBQYHCAkKCwz//g==", "C_8BAgMEBQYHCAkKCwz__g"} {
		if got, ok := TraceOf(parse(t, `{"traceId":"`+id+`"}`)); !ok || got.String() != want {
			t.Errorf("%s is %s", id, got)
		}
	}
	for _, id := range []string{"", "00", want + "00", "trace"} {
		if got, ok := TraceOf(parse(t, `{"traceId":"`+id+`"}`)); ok {
			t.Errorf("%s is %s", id, got)
		}
	}
}

const toolSpan = `{"status":{"code":"STATUS_CODE_ERROR"},"startTimeUnixNano":"18446744073709551615","attributes":[
{"key":"gen_ai.operation.name","value":{"stringValue":"execute_tool"}},{"key":"gen_ai.tool.name","value":{"stringValue":"pay"}},
{"key":"gen_ai.tool.call.arguments","value":{"kvlistValue":{"values":[{"key":"n","value":{"intValue":"9007199254740993"}},
{"key":"to","value":{"arrayValue":{"values":[{"boolValue":true},{}]}}}]}}}]}`

func TestStructuredArgumentsBecomeJSON(t *testing.T) {
	events := eventsOf(parse(t, toolSpan), 4)
	if got := string(events[0].Payload); got != `{"tool":"pay","arguments":{"n":9007199254740993,"to":[true,null]}}` || !events[0].SourceTime.IsZero() {
		t.Errorf("%s at %v", got, events[0].SourceTime)
	}
	if events[1].Body != (event.ToolResult{Call: 4, Status: event.StatusFailed}) {
		t.Errorf("%+v", events[1].Body)
	}
}

// FuzzParts holds that any part keeps its bytes, and that what is made from it is JSON.
func FuzzParts(f *testing.F) {
	f.Add([]byte(`{"x":1,"resourceSpans":[{"resource":{},"scopeSpans":[{"spans":[` + toolSpan + `]}]}]}`))
	f.Add([]byte(`{"data":[{"processes":{"p":{}},"spans":[{"traceID":"1","spanID":"2","operationName":"x","duration":1,"processID":"p"}]}]}`))
	f.Add([]byte(`{"context":{"trace_id":1,"span_id":"0x2"},"name":"x","start_time":[1,2],"resource":[],"attributes":{"tool.name":"t","input.value":"{'a':1}"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		request, err := rawjson.Parse(data)
		if err != nil {
			return
		}
		for part := range FileParts(request) {
			events := eventsOf(part.Value, 1)
			if string(events[len(events)-1].Payload) != string(data[part.Start:part.End]) || len(events) == 2 && !json.Valid(events[0].Payload) {
				t.Fatalf("%+v", events)
			}
			if _, err := rawjson.Parse(part.Context); err != nil && part.Context != nil && len(data) < rawjson.MaxDepth {
				t.Fatalf("%s: %v", part.Context, err)
			}
		}
	})
}
