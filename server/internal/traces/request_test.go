package traces

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/importer/otlp/protobuf"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/internal/testkit"
)

const oneSpan = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"0000000000000000000000000000000A","name":"json","later":1}]}]}]}`

func statusOf(t *testing.T, answer *httptest.ResponseRecorder) *status.Status {
	t.Helper()
	s, unmarshal := new(status.Status), protojson.Unmarshal
	if answer.Header().Get("Content-Type") == protobufType {
		unmarshal = proto.Unmarshal
	}
	testkit.Check(t, unmarshal(answer.Body.Bytes(), s))
	return s
}

func TestBothEncodingsAreAnsweredInTheirOwnType(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct{ mediaType, body, answer string }{
		{protobufType, string(wireOf(span(1, 1))), ""}, {protobufType, "", ""},
		{jsonType + "; charset=utf-8", oneSpan, "{}"}, {jsonType, "{}", "{}"}, {jsonType, `{"resourceSpans":null}`, "{}"},
	} {
		for encoding, body := range map[string][]byte{"": []byte(c.body), "GZIP": zipped([]byte(c.body))} {
			answer := b.post(c.mediaType, encoding, body)
			if answer.Code != http.StatusOK || answer.Body.String() != c.answer || !strings.HasPrefix(c.mediaType, answer.Header().Get("Content-Type")) {
				t.Errorf("%q: %d %v %q", c.body, answer.Code, answer.Header(), answer.Body)
			}
		}
	}
	b.expect("1: 1", "a: json")
}

func TestRefusalsNameTheirCauseAndRecordNothing(t *testing.T) {
	b := receiverOn(t, testkit.Ledger(t), Options{MaxBody: 1 << 20})
	good, huge := wireOf(span(1, 1)), []byte(oneSpan+strings.Repeat(" ", 1<<20))
	deep := text("deep", "")
	for range protobuf.MaxDepth {
		deep.Value = &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: &commonpb.ArrayValue{Values: []*commonpb.AnyValue{deep.Value}}}}
	}
	var traces, empty []*tracepb.Span
	for n := range uint64(600) {
		traces = append(traces, span(n+1, 1))
	}
	for range maxSpans + 1 {
		empty = append(empty, &tracepb.Span{})
	}
	wide := export(traces...)
	wide.ResourceSpans[0].SchemaUrl = strings.Repeat("x", 500<<10)
	repeated, _ := proto.Marshal(wide)
	for _, c := range []struct {
		mediaType, encoding string
		body                []byte
		code                int
		says                string
	}{
		{"text/plain", "", good, 415, "content type"},
		{"", "", good, 415, "content type"},
		{protobufType, "zstd", good, 415, "content encoding"},
		{protobufType, "gzip", good, 400, "not gzip"},
		{protobufType, "gzip", zipped(good)[:40], 400, "not gzip"},
		{protobufType, "", good[:len(good)-1], 400, "not protobuf"},
		{protobufType, "", []byte{0x08, 0x01}, 400, "wrong wire type"},
		{protobufType, "", wireOf(&tracepb.Span{Attributes: []*commonpb.KeyValue{deep}}), 400, "nested"},
		{jsonType, "", good, 400, "not JSON"},
		{jsonType, "", []byte(`[]`), 400, "expected objects"},
		{jsonType, "", []byte(`{"resourceSpans":"x"}`), 400, "expected objects"},
		{jsonType, "", []byte(strings.Replace(oneSpan, `1}]`, `1},7]`, 1)), 400, "expected objects"},
		{jsonType, "", []byte(strings.Replace(oneSpan, `]}]}]}`, `]}]},{"scopeSpans":7}]}`, 1)), 400, "expected objects"},
		{jsonType, "gzip", zipped(huge), 413, "1,048,576 bytes after gzip"},
		{protobufType, "", wireOf(empty...), 413, "100,000 spans"},
		{protobufType, "", repeated, 413, "256 MiB"},
	} {
		answer := b.post(c.mediaType, c.encoding, c.body)
		s := statusOf(t, answer)
		if answer.Code != c.code || !strings.Contains(s.Message, c.says) || s.Code == 0 || (c.mediaType == protobufType) != (answer.Header().Get("Content-Type") == protobufType) {
			t.Errorf("want %d %q, got %d %v %v", c.code, c.says, answer.Code, answer.Header(), s)
		}
	}
	b.expect()
}

func TestAPassingFailureIsAnsweredSoThatExportersRetry(t *testing.T) {
	b := newBench(t)
	testkit.Check(t, b.ledger.Close())
	answer := b.post(jsonType, "", []byte(oneSpan))
	if answer.Code != http.StatusServiceUnavailable || answer.Header().Get("Retry-After") == "" || statusOf(t, answer).Code != 14 {
		t.Errorf("%d %v %q", answer.Code, answer.Header(), answer.Body)
	}
}

func TestWhatIsNotRecordedIsReportedAsAPartialSuccess(t *testing.T) {
	b := newBench(t)
	short := span(1, 3)
	short.TraceId = short.TraceId[8:]
	answer := b.post(protobufType, "", wireOf(span(0, 2), span(1, 1), short))
	number, _, tag := protowire.ConsumeTag(answer.Body.Bytes())
	partial, _ := protowire.ConsumeBytes(answer.Body.Bytes()[max(tag, 0):])
	// A status has the wire form of a partial success.
	var s status.Status
	if err := proto.Unmarshal(partial, &s); err != nil || answer.Code != http.StatusOK || number != 1 || s.Code != 2 || !strings.Contains(s.Message, `"2" has no trace id`) {
		t.Errorf("%d %q", answer.Code, answer.Body)
	}
	for body, want := range map[string]string{
		strings.Replace(oneSpan, `1}]`, `1},{"name":"x"}]`, 1): `{"partialSuccess":{"rejectedSpans":"1","errorMessage":"the span \"x\" has no`,
		`{"resourceLogs":[{}]}`:                                `{"partialSuccess":{"rejectedSpans":"0","errorMessage":"an object with \"resourceLogs\"`,
	} {
		if answer := b.post(jsonType, "", []byte(body)); answer.Code != http.StatusOK || !strings.HasPrefix(answer.Body.String(), want) {
			t.Errorf("%d %s", answer.Code, answer.Body)
		}
	}
	b.expect("1: 1", "a: json")
}

func TestProtobufKeepsNewerFieldsAndCutCharacters(t *testing.T) {
	b, s := newBench(t), span(1, 1)
	newer := protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "new")
	s.Name = "cut??"
	s.ProtoReflect().SetUnknown(newer)
	b.post(protobufType, "", bytes.Replace(wireOf(s), []byte("??"), []byte("\xe2\x82"), 1))
	b.expect("1: cut\xe2\x82")
	e, err := b.ledger.Event(1, 2)
	if err != nil || !bytes.Contains(e.Payload.Bytes, []byte(base64.StdEncoding.EncodeToString(newer))) {
		t.Errorf("%s, %v", e.Payload.Bytes, err)
	}
}

func richSpan() *tracepb.Span {
	s := span(1, 2)
	values := []*commonpb.AnyValue{
		{}, text("", "").Value, text("", "\"\\\n\x00<é\u2028").Value, {Value: &commonpb.AnyValue_BoolValue{}},
		{Value: &commonpb.AnyValue_IntValue{IntValue: math.MinInt64}}, {Value: &commonpb.AnyValue_BytesValue{BytesValue: []byte{0xff, 0xfe}}},
		{Value: &commonpb.AnyValue_KvlistValue{KvlistValue: &commonpb.KeyValueList{Values: s.Attributes}}},
	}
	for _, x := range []float64{0, 0.1, 1e21, -1e-9, math.NaN(), math.Inf(1), math.Inf(-1)} {
		values = append(values, &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: x}})
	}
	s.Attributes = append(s.Attributes, &commonpb.KeyValue{Key: "all", Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: &commonpb.ArrayValue{Values: values}}}})
	s.Flags, s.TraceState, s.DroppedLinksCount, s.Status = 769, "a=b", math.MaxUint32, &tracepb.Status{Code: 2, Message: "no"}
	s.Events = []*tracepb.Span_Event{{Name: "e", TimeUnixNano: math.MaxUint64}}
	s.Links = []*tracepb.Span_Link{{TraceId: s.TraceId, SpanId: s.ParentSpanId}}
	return s
}

func TestProtobufBecomesTheJSONThatTheLibraryWouldWrite(t *testing.T) {
	first, _ := proto.Marshal(richSpan())
	// The second piece replaces the name, adds an event, and is merged into the status.
	second, _ := proto.Marshal(&tracepb.Span{Name: "last", Events: []*tracepb.Span_Event{{Name: "f"}}, Status: &tracepb.Status{Message: "again"}})
	wire := slices.Concat(first, second)
	for _, number := range []protowire.Number{2, 2, 1} {
		wire = protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), wire)
	}
	var data tracepb.TracesData
	testkit.Check(t, proto.Unmarshal(wire, &data))
	ours, err := protobuf.ToJSON(wire, unlimited)
	testkit.Check(t, err)
	var identities []rawjson.Digest
	for _, text := range [][]byte{ours, []byte(protojson.Format(&data))} {
		request, _ := rawjson.Parse(text)
		for part := range otlp.Parts(request) {
			identities = append(identities, otlp.Identity(part.Value))
		}
	}
	if len(identities) != 2 || identities[0] != identities[1] || !json.Valid(ours) || !bytes.Contains(ours, []byte(`"parentSpanId":"0000000000000001"`)) {
		t.Errorf("ours is %s\nand theirs %s", ours, protojson.Format(&data))
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(wireOf(span(1, 1), richSpan()), true)
	f.Add([]byte(oneSpan), false)
	f.Add([]byte(protojson.Format(export(richSpan()))), false)
	b := newBench(f)
	f.Fuzz(func(t *testing.T, body []byte, isProtobuf bool) {
		mediaType := jsonType
		if isProtobuf {
			mediaType = protobufType
			if text, err := protobuf.ToJSON(body, unlimited); err == nil && !json.Valid(text) {
				t.Fatalf("it became %q", text)
			}
		}
		answer, size := b.post(mediaType, "", body), b.ledger.Status().Size
		if answer.Code != http.StatusOK && answer.Code != http.StatusBadRequest {
			t.Fatalf("%d %q", answer.Code, answer.Body)
		}
		// The repeat is told from the ledger alone.
		clear(b.traces)
		if again := b.post(mediaType, "gzip", zipped(body)); again.Body.String() != answer.Body.String() || b.ledger.Status().Size != size {
			t.Fatalf("a repeat added %d events, and got %q", b.ledger.Status().Size-size, again.Body)
		}
	})
}
