package traces

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

// never is a wait that no test outlasts, and soon one that every test does.
const never, soon = time.Hour, time.Millisecond

type bench struct {
	*Receiver
	t       testing.TB
	sender  string
	reserve func(int64) error
}

func unlimited(int64) error { return nil }

func receiverOn(t testing.TB, l *ledger.Ledger, o Options) *bench {
	o.Logger = slog.New(slog.DiscardHandler)
	b := &bench{Receiver: New(l, o), t: t, reserve: unlimited}
	t.Cleanup(b.Close)
	return b
}

func newBench(t testing.TB) *bench {
	return receiverOn(t, testkit.Ledger(t), Options{Settle: never, Idle: never})
}

func text(key, value string) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: value}}}
}

// span n starts at second n. Span 1 is the root, and the others are its calls of a tool.
func span(trace, n uint64) *tracepb.Span {
	s := &tracepb.Span{
		TraceId: binary.BigEndian.AppendUint64(make([]byte, 8), trace), SpanId: binary.BigEndian.AppendUint64(nil, n),
		Name: fmt.Sprint(n), Kind: tracepb.Span_SPAN_KIND_INTERNAL, StartTimeUnixNano: n * 1e9, EndTimeUnixNano: n*1e9 + 5e8,
	}
	if n > 1 {
		s.ParentSpanId, s.Attributes = binary.BigEndian.AppendUint64(nil, 1), []*commonpb.KeyValue{text("gen_ai.operation.name", "execute_tool")}
	}
	return s
}

func export(spans ...*tracepb.Span) *tracepb.TracesData {
	return &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource:   &resourcepb.Resource{Attributes: []*commonpb.KeyValue{text("service.name", "agent")}},
		ScopeSpans: []*tracepb.ScopeSpans{{Scope: &commonpb.InstrumentationScope{Name: "s"}, Spans: spans}},
	}}}
}

func wireOf(spans ...*tracepb.Span) []byte {
	wire, _ := proto.Marshal(export(spans...))
	return wire
}

func zipped(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data)
	w.Close()
	return packed.Bytes()
}

func (b *bench) post(mediaType, encoding string, body []byte) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodPost, "/v1/traces", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", mediaType)
	if encoding != "" {
		request.Header.Set("Content-Encoding", encoding)
	}
	b.Receive(answer, request, body, Sender{Name: b.sender, Reserve: b.reserve})
	return answer
}

func (b *bench) send(spans ...*tracepb.Span) {
	b.t.Helper()
	if answer := b.post(protobufType, "", wireOf(spans...)); answer.Code != http.StatusOK || answer.Body.Len() != 0 {
		b.t.Errorf("%d %q", answer.Code, answer.Body)
	}
}

func (b *bench) imported(file []byte) importer.Summary {
	b.t.Helper()
	im := importer.Importer{Ledger: b.ledger, SpoolDir: b.t.TempDir()}
	testkit.Check(b.t, im.Import(context.Background(), "file.json", bytes.NewReader(file)))
	return im.Summary
}

// story has a line for each run: its name without the leading zeros, the run that it continues, its spans' names, and a stop if it is sealed.
func (b *bench) story() (lines []string) {
	for _, run := range testkit.Collect(b.t, b.ledger.Runs()) {
		var line string
		for _, e := range testkit.Collect(b.t, b.ledger.Events(run, ledger.Read{})) {
			payload, _ := rawjson.Parse(e.Payload.Bytes)
			if opening, opens := e.Body.(event.RunOpened); opens {
				line = strings.TrimSuffix(fmt.Sprint(strings.TrimLeft(e.Heading().Name, "0"), " after ", opening.Continues), " after 0") + ":"
			} else if _, isSpan := otlp.TraceOf(payload); isSpan {
				line += " " + payload.Get("name").Text()
			} else if e.Head().Sealed {
				line += "."
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func (b *bench) expect(story ...string) {
	b.t.Helper()
	if got := b.story(); !slices.Equal(got, story) {
		b.t.Fatalf("got  %q\nwant %q", got, story)
	}
}

func (b *bench) await(story ...string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !slices.Equal(b.story(), story) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	b.expect(story...)
}
