package importer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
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

func agentSpan(trace, second int, more string, attributes ...string) string {
	return span(trace, second, more, append(attributes, "gen_ai.operation.name", `"stringValue":"invoke_agent"`)...)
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
	b.add(request("app", agentSpan(1, 2, ""), agentSpan(2, 2, "")))
	b.add(request("app", agentSpan(1, 1, ""), agentSpan(1, 2, ""), agentSpan(1, 2, `,"kind":2`)))
	equal(t, b.story()[6:], fmt.Sprintf("run %032x~2 after 1", 1), "source_record", "source_record at 00:00:01", "source_record at 00:00:02")
}

func TestWhatIsNoSpanIsKeptApart(t *testing.T) {
	b := newBench(t)
	strays := []string{`{"traceId":"none"}`, `{"resourceLogs":[]}`, `{"laterSpans":[1]}`, `{"cut`}
	got := b.add(lines(request("app", agentSpan(1, 1, ""), strays[0]), strays[1], `{"resourceSpans":[`+strays[2]+`,{"resource":{}}]}`, strays[3]))
	if equal(t, b.payloads("unparsed"), strays...); got.Runs != 1 || got.Skipped != 4 {
		t.Errorf("%+v", got)
	}
}

func TestAnAttributeTagsEveryRunOfItsTrace(t *testing.T) {
	b := newBench(t)
	erases := func(subject string) (runs []uint64) {
		erased, _ := b.Ledger.Erase(t.Context(), ledger.Erasure{Subject: subject, DryRun: true})
		for _, e := range erased {
			runs = append(runs, e.Run)
		}
		return runs
	}
	known := request("app", agentSpan(1, 2, "", "user.id", `"intValue":"7"`), agentSpan(2, 2, ""))
	b.add(known)
	b.add(request("app", agentSpan(1, 1, "", "docket.subject", `"arrayValue":{"values":[{"stringValue":"ann"},{"stringValue":""}]}`)))
	equal(t, erases("ann"), 1, 9)
	equal(t, erases("7"))
	b.SubjectAttributes = []string{"user.id"}
	b.add(known)
	equal(t, erases("7"), 1, 9, 13)
	if again := b.add(known); again != (Summary{Known: 2}) {
		t.Errorf("%+v", again)
	}
	if _, err := b.try(request("app", agentSpan(3, 1, "", "user.id", `"boolValue":true`))); err == nil || !strings.Contains(err.Error(), "user.id") {
		t.Errorf("a value that is no tag got %v", err)
	}
}

func TestTheCopyOfAnInputStopsAtTheFreeSpaceFloor(t *testing.T) {
	dir := t.TempDir()
	created, err := ledger.Create(dir, ledger.Setup{}, ledger.Options{})
	testkit.Check(t, err)
	testkit.Check(t, created.Close())
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte("min_free: 100000TiB\n"), 0o600))
	l, err := ledger.Open(dir, ledger.Options{})
	testkit.Check(t, err)
	defer l.Close()
	const size = 4 << 20
	for _, text := range []string{strings.Repeat(" ", size), gzipped(strings.Repeat(" ", size))} {
		input := strings.NewReader(text)
		err := (&Importer{Ledger: l, SpoolDir: dir}).Import(t.Context(), "blank", input)
		if !errors.Is(err, ledger.ErrNoSpace) || len(text) == size && input.Len() < size/2 {
			t.Errorf("got %v, with %d bytes unread", err, input.Len())
		}
	}
}
