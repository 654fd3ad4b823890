package importer

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func span(trace, second int, more string, attributes ...string) string {
	var list []string
	for i := 0; i < len(attributes); i += 2 {
		list = append(list, fmt.Sprintf(`{"key":%q,"value":{%s}}`, attributes[i], attributes[i+1]))
	}
	return fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","name":"work","startTimeUnixNano":"%d000000000","endTimeUnixNano":%d500000000,"attributes":[%s]%s}`,
		trace, second, second, second, strings.Join(list, ","), more)
}

func toolSpan(trace, second int, more string) string {
	return span(trace, second, more, "gen_ai.operation.name", `"stringValue":"execute_tool"`)
}

func request(service string, spans ...string) string {
	return fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[%s],"scope":{"name":"s"}}],"resource":{"service":%q}}]}`, strings.Join(spans, ","), service)
}

func TestSpansBecomeEventsByTheirStartInWhateverOrderTheyCome(t *testing.T) {
	requests := []string{
		request("app", span(1, 1, "")),
		request("app", span(1, 2, "", "gen_ai.operation.name", `"stringValue":"chat"`, "gen_ai.response.model", `"stringValue":"m-2"`,
			"gen_ai.request.model", `"stringValue":"m"`, "gen_ai.usage.input_tokens", `"intValue":"7"`, "gen_ai.usage.completion_tokens", `"intValue":2`)),
		request("tools", toolSpan(1, 3, `,"status":{"code":2}`)),
		request("app", span(1, 4, "", "openinference.span.kind", `"stringValue":"TOOL"`, "tool.name", `"stringValue":"find"`, "input.value", `"stringValue":"{\"q\": 1}"`)),
	}
	reference := newBench(t)
	reference.add(lines(requests...))
	equal(t, reference.story(), fmt.Sprintf("run %032x", 1), "source_record", "source_record at 00:00:01", "model_call {m-2 7 2} at 00:00:02",
		"source_record", `call in 0 {"tool":"work"} at 00:00:03`, "tool_result {5 failed} at 00:00:03.5",
		"source_record", `call in 0 {"tool":"find","arguments":{"q":1}} at 00:00:04`, "tool_result {8 ok} at 00:00:04.5")
	equal(t, reference.payloads("source_record")[2:3], `{"resourceSpans":{"resource":{"service":"tools"}},"scopeSpans":{"scope":{"name":"s"}}}`)
	random := rand.New(rand.NewPCG(1, 0))
	for range 4 {
		retried := append([]string{requests[random.IntN(4)]}, requests...)
		random.Shuffle(len(retried), func(i, j int) { retried[i], retried[j] = retried[j], retried[i] })
		b := newBench(t)
		b.add("[" + strings.Join(retried, ",") + "]")
		equal(t, b.story(), reference.story()...)
		if again := reference.add(lines(retried[:3]...)); again != (Summary{Known: 1}) {
			t.Errorf("%+v", again)
		}
	}
}

func TestLateSpansInAnotherFileGoIntoALinkedRun(t *testing.T) {
	b := newBench(t)
	b.add(request("app", span(1, 2, ""), span(2, 2, "")))
	b.add(request("app", span(1, 1, ""), span(1, 2, ""), span(1, 2, `,"kind":2`)))
	equal(t, b.story()[6:], fmt.Sprintf("run %032x~2 after 1", 1), "source_record", "source_record at 00:00:01", "source_record at 00:00:02")
}

func TestWhatIsNoSpanIsKeptApart(t *testing.T) {
	b := newBench(t)
	strays := []string{`{"traceId":"none"}`, `{"resourceLogs":[]}`, `{"laterSpans":[1]}`, `{"cut`}
	got := b.add(lines(request("app", span(1, 1, ""), strays[0]), strays[1], `{"resourceSpans":[`+strays[2]+`,{"resource":{}}]}`, strays[3]))
	if equal(t, b.payloads("unparsed"), strays...); got.Runs != 1 || got.Skipped != 4 {
		t.Errorf("%+v", got)
	}
}
