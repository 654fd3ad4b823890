package traces

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

var shorthands = map[string][]string{
	"agent":    {"gen_ai.operation.name", "invoke_agent"},
	"pydantic": {"pydantic_ai.all_messages", "[]"},
	"chat":     {"gen_ai.operation.name", "chat"},
	"tool":     {"gen_ai.operation.name", "execute_tool"},
	"client":   {"mcp.method.name", "tools/call"},
	"server":   {"mcp.method.name", "tools/call"},
	"failed":   {"error.type", "tool_error"},
	"asks":     {"gen_ai.response.finish_reasons", "tool_calls"},
	"name":     {"gen_ai.tool.name"},
	"args":     {"gen_ai.tool.call.arguments"},
	"in":       {"gen_ai.usage.input_tokens"},
	"out":      {"gen_ai.usage.output_tokens"},
	"id":       {"gen_ai.response.id"},
	"foreign":  {"acme.tool_name", "pay"},
}

// tree makes a span of each line, within the last line that has one dot less before it.
func tree(trace uint64, lines ...string) (spans []*tracepb.Span) {
	var above []*tracepb.Span
	for n, line := range lines {
		words := strings.TrimLeft(line, ".")
		depth := len(line) - len(words)
		s := span(trace, uint64(n+1))
		s.Attributes, s.ParentSpanId, above = nil, nil, append(above[:depth], s)
		if depth > 0 {
			s.ParentSpanId = above[depth-1].SpanId
		}
		for _, outer := range above {
			outer.EndTimeUnixNano = s.EndTimeUnixNano
		}
		for word := range strings.FieldsSeq(words) {
			key, value, _ := strings.Cut(word, "=")
			if key == "server" {
				s.Kind = tracepb.Span_SPAN_KIND_SERVER
			}
			for pair := range slices.Chunk(append(slices.Clone(shorthands[key]), strings.Fields(value)...), 2) {
				s.Attributes = append(s.Attributes, text(pair[0], pair[1]))
			}
		}
		spans = append(spans, s)
	}
	return spans
}

type totals struct{ tokens, calls, failed, unread uint64 }

// totals returns what the runs of each trace come to, by the trace's number.
func (b *bench) totals() map[uint64]totals {
	all := map[uint64]totals{}
	for _, run := range testkit.Collect(b.t, b.ledger.Runs()) {
		events := testkit.Collect(b.t, b.ledger.Events(run, ledger.Read{}))
		var trace uint64
		_, _ = fmt.Sscanf(events[0].Heading().Name[16:32], "%x", &trace)
		sum := all[trace]
		for _, e := range events {
			switch body := e.Body.(type) {
			case event.ModelCall:
				sum.tokens += body.InputTokens + body.OutputTokens
			case event.ToolCall:
				sum.calls++
			case event.ToolResult:
				if body.Status == event.StatusFailed {
					sum.failed++
				}
			case event.Custom:
				if body.Name == event.Unread {
					sum.unread++
				}
			}
		}
		all[trace] = sum
	}
	return all
}

func TestWorkThatSeveralSpansReportCountsOnceInAnyOrder(t *testing.T) {
	const call = "chat in=100 out=10"
	for name, c := range map[string]struct {
		lines []string
		want  totals
		// inOrder says that it holds only if the spans come as they end, or all at once.
		inOrder bool
	}{
		"two instrumentors":     {lines: []string{"", "." + call, ".." + call, "." + call, "..http", "..." + call}, want: totals{tokens: 220}},
		"that disagree":         {lines: []string{call, ".chat in=60 out=10", "..chat"}, want: totals{tokens: 110}},
		"a sum":                 {lines: []string{"agent in=200 out=20", ".step", ".." + call, ".step", ".." + call}, want: totals{tokens: 220}},
		"a sum of sums":         {lines: []string{"agent in=200 out=20", ".agent in=100 out=10", ".." + call, "." + call}, want: totals{tokens: 220}},
		"only an agent":         {lines: []string{"agent in=100 out=10", ".chat", ".tool name=a"}, want: totals{tokens: 110, calls: 1}},
		"an agent has more":     {lines: []string{"agent in=300 out=30", "." + call}, want: totals{tokens: 330}},
		"a tool's own model":    {lines: []string{call, ".tool name=a", ".." + call}, want: totals{tokens: 220, calls: 1}},
		"beside an agent's sum": {lines: []string{"agent in=100 out=10", ".tool name=a", "..chat in=5"}, want: totals{tokens: 115, calls: 1}},
		"a guard's model":       {lines: []string{call + " id=a", ".chat in=5 out=1 id=b"}, want: totals{tokens: 116}},
		"side by side":          {lines: []string{"", ".step", ".." + call, ".step", ".." + call}, want: totals{tokens: 220}},
		"shared usage": {
			lines: []string{"pydantic in=300 out=30", "." + call, ".tool name=a", "..pydantic in=200 out=20", "..." + call, "." + call},
			want:  totals{tokens: 330, calls: 1}, inOrder: true,
		},
		"MCP": {
			lines: []string{"", ".tool name=pay failed", "..client name=pay failed", "...server name=pay failed"},
			want:  totals{calls: 1, failed: 1}, inOrder: true,
		},
		"MCP over HTTP":     {lines: []string{"client name=pay", ".http", "..http", "...server name=pay"}, want: totals{calls: 1}},
		"a server's prefix": {lines: []string{"tool name=mcp__bank__pay", ".client name=pay"}, want: totals{calls: 1}},
		"a new attempt":     {lines: []string{"tool name=pay", ".client name=pay", ".client name=pay"}, want: totals{calls: 2}},
		"a tool's tools":    {lines: []string{"tool name=a args=1", ".tool name=a args=2", ".client name=b"}, want: totals{calls: 3}},
		"no known span":     {lines: []string{"", ".http"}, want: totals{unread: 1}},
		"a late known span": {lines: []string{"", ".http", ".chat"}, want: totals{}},
		"calls in messages": {lines: []string{"", ".chat asks", ".chat"}, want: totals{unread: 1}},
		"a foreign call":    {lines: []string{"agent", ".foreign", ".tool name=a"}, want: totals{calls: 1, unread: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			b, random := newBench(t), rand.New(rand.NewPCG(1, 0))
			const ways = 12
			b.imported(wireOf(tree(1, c.lines...)...))
			b.post(protobufType, "", wireOf(tree(2, c.lines...)...))
			for trace := uint64(3); trace <= ways; trace++ {
				spans := tree(trace, c.lines...)
				if trace == 3 || c.inOrder {
					slices.Reverse(spans)
					slices.SortStableFunc(spans, func(a, b *tracepb.Span) int { return int(a.EndTimeUnixNano) - int(b.EndTimeUnixNano) })
				} else if trace > 4 {
					random.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
				}
				for _, s := range spans {
					if b.post(protobufType, "", wireOf(s)); random.IntN(3) == 0 {
						clear(b.traces) // as after a restart
					}
				}
			}
			b.Close()
			all := b.totals()
			for trace := uint64(1); trace <= ways; trace++ {
				if got := all[trace]; got != c.want {
					t.Errorf("way %d: got %+v, want %+v", trace, got, c.want)
				}
				if again := b.imported(wireOf(tree(trace, c.lines...)...)); again != (importer.Summary{Known: 1}) {
					t.Errorf("way %d: an import gives %+v", trace, again)
				}
			}
		})
	}
}

func TestSpansWhoseParentsAreInACircleCountOnce(t *testing.T) {
	b, spans := newBench(t), tree(1, "chat in=7", ".http", "..chat in=7", "chat in=1")
	spans[0].ParentSpanId, spans[3].ParentSpanId = spans[2].SpanId, binary.BigEndian.AppendUint64(nil, 4)
	if b.send(spans...); b.totals()[1] != (totals{tokens: 8}) {
		t.Errorf("%+v", b.totals())
	}
}

func TestAFailureThatComesAfterItsCallIsRecordedIsNotPassedOver(t *testing.T) {
	b, spans := newBench(t), tree(1, "tool name=pay failed", ".server name=pay")
	b.send(spans[1])
	b.send(spans[0])
	if b.Close(); b.totals()[1] != (totals{calls: 1, unread: 1}) {
		t.Errorf("%+v", b.totals())
	}
}

func TestAnExporterIsToldOfASpanThatWasNotRead(t *testing.T) {
	answer := newBench(t).post(protobufType, "", wireOf(tree(1, "foreign")...))
	if !strings.Contains(answer.Body.String(), `1 span recorded and not read in full: a span looks like a call`) {
		t.Errorf("%d %q", answer.Code, answer.Body)
	}
}

func TestTheNextServerSaysThatNoSpanOfAnOpenRunWasKnown(t *testing.T) {
	first := newBench(t)
	first.send(tree(1, "", ".http")[1])
	first.Close()
	next := receiverOn(t, first.ledger, Options{Settle: soon, Idle: soon})
	if next.await("1: 2."); next.totals()[1] != (totals{unread: 1}) {
		t.Errorf("%+v", next.totals())
	}
}
