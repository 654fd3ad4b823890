package importer

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/internal/unread"
	"github.com/docket-ledger/docket/ledger"
)

// exported is a request in protobuf with one call of a tool.
func exported(n byte) string {
	operation := &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: "execute_tool"}}
	wire, _ := proto.Marshal(&tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{{Spans: []*tracepb.Span{{
		TraceId: []byte("0123456789abcde\xff"), SpanId: []byte{1, 2, 3, 4, 5, 6, 7, n}, Name: fmt.Sprint("tool", n),
		Attributes: []*commonpb.KeyValue{{Key: "gen_ai.operation.name", Value: operation}},
	}}}}}}})
	return string(wire)
}

func TestProtobufIsReadHoweverItsRequestsAreJoined(t *testing.T) {
	framed := func(wire string) string { return string(binary.BigEndian.AppendUint32(nil, uint32(len(wire)))) + wire }
	both, withLengths := exported(1)+exported(2), framed(exported(1))+framed(exported(2))
	encoder, err := zstd.NewWriter(nil)
	testkit.Check(t, err)
	// So the Collector compresses.
	packed := framed(string(encoder.EncodeAll([]byte(exported(1)), nil))) + framed(string(encoder.EncodeAll([]byte(exported(2)), nil)))
	for name, text := range map[string]string{"joined": both, "with lengths": withLengths, "gzip": gzipped(both), "packed": packed} {
		b := newBench(t)
		b.add(text)
		equal(t, b.payloads("tool_call"), `{"tool":"tool1"}`, `{"tool":"tool2"}`)
		if details := string(b.events()[0].Heading().Details); !strings.Contains(details, "otlp-protobuf") {
			t.Errorf("%s: %s", name, details)
		}
	}
	for text, want := range map[string]string{
		both[:len(both)-1]:                 "ends within a request",
		withLengths[:len(withLengths)/2+4]: "ends within a request",
		packed[:len(packed)/2+2]:           "ends within a request",
		packed[:len(packed)/2+4]:           "ends within a request",
		both + "{}":                        "expected the spans of a resource",
		both + "\n\xff\xff\xff\xff\x7f":    "more than 128 MiB",
		"\n\x06\x12\x04\x12\x02\x08\x01":   "wrong wire type",
	} {
		b := newBench(t)
		if _, err := b.try(text); err == nil || !strings.Contains(err.Error(), want) || len(b.events()) > 0 {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
	if got := newBench(t).add("\n\t\n" + request("app", toolSpan(2, 1, ""))); got.ToolCalls != 1 {
		t.Errorf("JSON after a line feed gives %+v", got)
	}
}

func TestASpanThatComesInTwoFormatsCountsOnce(t *testing.T) {
	b := newBench(t)
	b.add(request("app", toolSpan(1, 1767225600, "")))
	got := b.add(`{"data":[{"spans":[{"traceID":"1","spanID":"6955b900","operationName":"work","startTime":1767225600000000,
		"tags":[{"key":"gen_ai.operation.name","value":"execute_tool"}]}]}],"errors":[{"code":404,"msg":"trace not found"}]}`)
	if got.Continued != 1 || got.ToolCalls != 0 || got.Skipped != 1 {
		t.Errorf("%+v", got)
	}
}

func TestADumpIsReadWhateverASpanLacksAndHoweverItIsSpelled(t *testing.T) {
	const tool = `"attributes":{"gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"pay"}`
	b := newBench(t)
	got := b.add(`{"spans":[{"trace_id":340282366920938463463374607431768211455,"span_id":1,"name":"x","start_time":1,"resource":{"a":1},` + tool + `},
		{"trace_id":"340282366920938463463374607431768211455","span_id":2.0,"resource":{"a": 1},` + tool + `}]}`)
	if got != (Summary{Runs: 1, Events: 7, ToolCalls: 2, ToolResults: 2}) {
		t.Errorf("%+v", got)
	}
}

// pendingTool is what Logfire sends when the span of toolSpan(1, 1, "") begins.
var pendingTool = span(1, 2, `,"parentSpanId":"0000000000000001"`,
	"gen_ai.operation.name", `"stringValue":"execute_tool"`, "logfire.span_type", `"stringValue":"pending_span"`)

func TestAPendingSpanAddsNothingToItsCall(t *testing.T) {
	b := newBench(t)
	if got := b.add(request("app", pendingTool, toolSpan(1, 1, ""))); got.ToolCalls != 1 || got.Unread != 0 {
		t.Errorf("%+v: %q", got, b.warnings)
	}
}

func TestATraceThatIsNotAllReadSaysSo(t *testing.T) {
	for want, spans := range map[string][]string{
		"no span of the trace":  {span(1, 1, ""), span(1, 2, "")},
		"looks like a call":     {toolSpan(1, 1, ""), span(1, 2, "", "acme.tool_name", `"stringValue":"pay"`)},
		"a pending span":        {pendingTool},
		"follows no convention": {toolSpan(1, 1, ""), strings.Replace(span(1, 2, ""), "work", "Function: {name}", 1)},
		"without a name":        {strings.Replace(toolSpan(1, 1, ""), "work", "", 1)},
	} {
		b, text := newBench(t), request("app", spans...)
		b.Strict = true
		if _, err := b.try(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("strictly: got %v, want %q", err, want)
		}
		b.Strict = false
		if got := b.add(text); got.Unread != 1 || len(b.warnings) != 1 || !strings.Contains(b.warnings[0], want) {
			t.Errorf("got %+v and %q, want %q", got, b.warnings, want)
		}
		if again := b.add(text); again != (Summary{Known: 1}) {
			t.Errorf("%s, again: %+v", want, again)
		}
	}
}

// recordAs records spans with these bodies, as a version that read them otherwise has.
func (b *bench) recordAs(spans []string, bodies ...event.Body) {
	context := `{"resourceSpans":{"resource":{"service":"app"}},"scopeSpans":{"scope":{"name":"s"}}}`
	drafts := []event.Draft{{Body: event.SourceRecord{}, Payload: []byte(context)}}
	for i, body := range bodies {
		if _, isResult := body.(event.ToolResult); isResult {
			drafts = append(drafts, event.Draft{Body: event.ToolCall{Tool: "work"}, Payload: []byte(`{"tool":"work"}`)})
		}
		drafts = append(drafts, event.Draft{Body: body, Payload: []byte(spans[i])})
	}
	drafts = append(drafts, event.Draft{Body: event.RunSealed{End: event.Ended}})
	_, err := b.Ledger.Start(b.t.Context(), ledger.Opening{
		Name: "earlier", Details: []byte(`{"format":"otlp-json","file":"in.json"}`), Key: fmt.Sprintf("trace %032x after 0", 1), Events: drafts,
	})
	testkit.Check(b.t, err)
}

func TestOnlyATraceThatWasMisreadIsCorrected(t *testing.T) {
	chat := func(second int, more string) string {
		return span(1, second, more, "gen_ai.operation.name", `"stringValue":"chat"`, "gen_ai.usage.input_tokens", `"intValue":"7"`)
	}
	tool := func(attributes ...string) string {
		return span(1, 1, "", append(attributes, "gen_ai.operation.name", `"stringValue":"execute_tool"`)...)
	}
	kept, paid, answered := event.SourceRecord{}, event.ModelCall{InputTokens: 7}, event.ToolResult{Call: 2, Status: event.StatusOK}
	nested := []string{chat(1, ""), chat(2, `,"parentSpanId":"1"`)}
	for name, c := range map[string]struct {
		spans  []string
		bodies []event.Body
		want   []string
	}{
		"read right":           {[]string{tool(), chat(2, "")}, []event.Body{answered, paid}, nil},
		"by its outer span":    {nested, []event.Body{paid, kept}, nil},
		"counted twice":        {nested, []event.Body{paid, paid}, []string{"source_record", "model_call"}},
		"tokens unseen":        {nested, []event.Body{kept, kept}, []string{"source_record", "model_call"}},
		"a call unseen":        {[]string{tool()}, []event.Body{kept}, []string{"tool_call", "tool_result"}},
		"its arguments unseen": {[]string{tool("tool_arguments", `"stringValue":"{}"`)}, []event.Body{answered}, []string{"tool_call", "tool_result"}},
		"its failure unseen":   {[]string{tool("tool_response", `"stringValue":"{\"isError\":true}"`)}, []event.Body{answered}, []string{"tool_call", "tool_result"}},
		"no span known":        {[]string{span(1, 1, "")}, []event.Body{kept}, []string{"source_record", event.Unread}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.recordAs(c.spans, c.bodies...)
			before := len(b.events())
			if unevaluated := b.audit(1) == "?"; unevaluated != (c.want != nil) {
				t.Errorf("the audit gives %q", b.audit(1))
			}
			// The correction has the spans of other files too.
			b.add(request("app", c.spans[0]))
			var got []string
			if added := b.events()[before:]; len(added) > 0 {
				if !unread.IsCorrection(added[0]) || added[0].Body.(event.RunOpened).Continues != 1 {
					t.Errorf("it opens with %+v %s", added[0].Body, added[0].Payload.Bytes)
				}
				for _, e := range added[2 : len(added)-1] {
					got = append(got, e.Body.Type())
				}
			}
			equal(t, got, c.want...)
			if again := b.add(request("app", c.spans...)); again != (Summary{Known: 1}) {
				t.Errorf("again: %+v", again)
			}
		})
	}
}

type sampleCall struct {
	Tool      string
	Arguments any
	Failed    bool
}

func isTraceSample(file string) bool {
	return slices.Contains([]string{"jaeger", "span-dump"}, filepath.Dir(file)) || filepath.Ext(file) == ".pb" || strings.HasSuffix(file, ".1.json")
}

func TestRealTracesGiveTheirCallsAndTokens(t *testing.T) {
	folder := testkit.Corpus(t, "samples")
	data, err := os.ReadFile(filepath.Join(folder, "expected.json"))
	testkit.Check(t, err)
	var entries []json.RawMessage
	testkit.Check(t, json.Unmarshal(data, &entries))
	tried := 0
	for _, entry := range entries {
		var want struct {
			Files []string
			Calls []sampleCall
		}
		var numbers map[string]any
		testkit.Check(t, json.Unmarshal(entry, &want))
		if testkit.Check(t, json.Unmarshal(entry, &numbers)); !isTraceSample(want.Files[0]) {
			continue
		}
		tried++
		t.Run(want.Files[0], func(t *testing.T) {
			b := newBench(t)
			for _, file := range want.Files {
				text, err := os.ReadFile(filepath.Join(folder, file))
				testkit.Check(t, err)
				if b.add(string(text)); b.add(string(text)) != (Summary{Known: 1}) {
					t.Errorf("%s again: %+v", file, b.Summary)
				}
			}
			counts, calls := b.callsAndCounts()
			for name, got := range counts {
				if number, given := numbers[name]; given && number != float64(got) {
					t.Errorf("%s: got %d, want %v", name, got, number)
				}
			}
			if want.Calls != nil && !reflect.DeepEqual(calls, want.Calls) {
				t.Errorf("got %+v, want %+v", calls, want.Calls)
			}
			if _, hasToolSpans := numbers["tool_calls"]; hasToolSpans != (len(b.warnings) == 0) {
				t.Errorf("it warns %q", b.warnings)
			}
		})
	}
	if tried == 0 {
		t.Error("the corpus has no samples of traces")
	}
}

func (b *bench) callsAndCounts() (counts map[string]uint64, calls []sampleCall) {
	counts = map[string]uint64{"runs": 0, "tool_calls": 0, "tool_results": 0, "model_calls": 0, "input_tokens": 0, "output_tokens": 0}
	for _, e := range b.events() {
		counts[e.Body.Type()+"s"]++
		switch body := e.Body.(type) {
		case event.RunOpened:
			counts["runs"]++
		case event.ModelCall:
			counts["input_tokens"] += body.InputTokens
			counts["output_tokens"] += body.OutputTokens
		case event.ToolCall:
			var call sampleCall
			testkit.Check(b.t, json.Unmarshal(e.Payload.Bytes, &call))
			calls = append(calls, call)
		case event.ToolResult:
			calls[len(calls)-1].Failed = !body.Status.Succeeded()
		}
	}
	return counts, calls
}
