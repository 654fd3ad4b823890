package importer

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/klauspost/compress/zstd"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

const (
	ask    = `{"role":"user","content":"Wie spät ist es? 😀"}`
	call   = `{"role":"assistant","content":null,"tool_calls":[{"id":"c","type":"function","function":{"name":"clock","arguments":"{\"zone\": \"CET\"}"}}]}`
	answer = `{"role":"tool","tool_call_id":"c","content":""}`
	list   = "[" + ask + "," + call + "," + answer + "]"
)

type bench struct {
	*Importer
	t        testing.TB
	warnings []string
}

func newBench(t testing.TB) *bench {
	b := &bench{t: t, Importer: &Importer{Ledger: testkit.Ledger(t), SpoolDir: t.TempDir()}}
	b.Warn = func(warning string) { b.warnings = append(b.warnings, warning) }
	return b
}

func (b *bench) try(text string) (Summary, error) {
	b.Summary = Summary{}
	err := b.Import(context.Background(), "dir/in.json", strings.NewReader(text))
	return b.Summary, err
}

func (b *bench) add(text string) Summary {
	b.t.Helper()
	summary, err := b.try(text)
	testkit.Check(b.t, err)
	return summary
}

func (b *bench) events() []event.Event {
	return testkit.Collect(b.t, b.Ledger.Log(ledger.Read{From: 1}))
}

func (b *bench) payloads(eventType string) (payloads []string) {
	for _, e := range b.events() {
		if e.Body.Type() == eventType {
			payloads = append(payloads, string(e.Payload.Bytes))
		}
	}
	return payloads
}

func (b *bench) names() (names []string) {
	for _, e := range b.events() {
		if e.Seq == 0 {
			names = append(names, e.Heading().Name)
		}
	}
	return names
}

func equal[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func TestEveryLayoutIsRecognised(t *testing.T) {
	one, two := `{"n":1,"messages":`+list+`}`, `{"traj":`+list+`,"n":2}`
	for name, c := range map[string]struct {
		text string
		runs uint64
	}{
		"list of messages":  {list, 1},
		"lines of messages": {ask + "\n" + call + "\n" + answer, 1},
		"request body":      {`{"model":"m","messages":` + list + `}`, 1},
		"array of records":  {"[" + one + "," + two + "]", 2},
		"lines of records":  {one + "\n" + two + "\n", 2},
		"array of lists":    {"[" + list + ",[" + call + "," + answer + "]]", 2},
	} {
		got := newBench(t).add(c.text)
		if got.Runs != c.runs || got.ToolCalls != c.runs || got.ToolResults != c.runs || got.Skipped != 0 {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func utf16Text(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func gzipped(text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return buffer.String()
}

func zstdPacked(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

func TestHowAFileWasSavedChangesNoResult(t *testing.T) {
	first, second := `{"id":"a","messages":`+list+`}`, `{"id":"b","messages":`+list+`}`
	plain := first + "\n" + second + "\n"
	var pretty bytes.Buffer
	testkit.Check(t, json.Indent(&pretty, []byte(first), "", "  "))
	testkit.Check(t, json.Indent(&pretty, []byte("\n"+second), "", "\t"))
	reference := newBench(t)
	want := reference.add(plain)
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + plain,
		"joined files":    "\ufeff" + first + "\n\ufeff" + second,
		"UTF-16LE":        utf16Text("\ufeff"+plain, binary.LittleEndian),
		"UTF-16BE":        utf16Text("\ufeff"+plain, binary.BigEndian),
		"unmarked UTF-16": utf16Text(plain, binary.LittleEndian),
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"blank lines":     "\n \n" + strings.ReplaceAll(plain, "\n", "\n\t\n\n"),
		"gzip":            gzipped(plain),
		"Zstandard":       zstdPacked(first+"\n") + zstdPacked(second),
		"gzipped UTF-16":  gzipped(utf16Text("\ufeff"+plain, binary.BigEndian)),
		"pretty":          pretty.String(),
		"escaped":         strings.ReplaceAll(plain, "ä", `\u00e4`),
		"keys reordered":  `[{"messages":` + list + `,"id":"a"},` + second + "]",
	} {
		fresh := newBench(t)
		if got := fresh.add(text); got != want {
			t.Errorf("%s: %+v, want %+v", name, got, want)
		}
		equal(t, fresh.payloads("tool_call"), reference.payloads("tool_call")...)
		if again := reference.add(text); again != (Summary{Known: 2}) {
			t.Errorf("%s after the plain file: %+v", name, again)
		}
	}
}

func TestMessagesAndFieldsComeBackByteForByte(t *testing.T) {
	messages := []string{
		"{\"role\":\"user\",\"content\":\"nul \x00 \\u0000 bad \xff\xfe lone \\ud800\"}",
		"{ \"content\" : 340282366920938463463374607431768211455,\n\t\"role\": \"user\", \"x\": NaN }",
	}
	b := newBench(t)
	b.add(`{"big":18446744073709551616000,"messages":[` + strings.Join(messages, " , ") + `],"\u0061":1.50}`)
	equal(t, b.payloads("message"), messages...)
	equal(t, b.payloads("source_record"), `{"big":18446744073709551616000,"\u0061":1.50}`)
}

func TestALoneSurrogateInUTF16IsKept(t *testing.T) {
	b := newBench(t)
	b.add(utf16Text(`{"role":"user","content":"`, binary.LittleEndian) + "\x00\xd8" + utf16Text(`"}`, binary.LittleEndian))
	equal(t, b.payloads("message"), "{\"role\":\"user\",\"content\":\"\xed\xa0\x80\"}")
}

func TestAResultAnswersTheOpenCallOfItsID(t *testing.T) {
	failure := `{"role":"tool","tool_call_id":"c","content":"Error: no"}`
	legacy := `{"role":"assistant","function_call":{"name":"old","arguments":"not json"}},{"role":"function","name":"old","content":"x"}`
	b := newBench(t)
	b.add("[" + strings.Join([]string{call, answer, call, call, failure, answer, answer, legacy}, ",") + "]")
	var results []event.ToolResult
	for _, e := range b.events() {
		if result, ok := e.Body.(event.ToolResult); ok {
			results = append(results, result)
		}
	}
	equal(t, results,
		event.ToolResult{Call: 2, Status: event.StatusOK}, event.ToolResult{Call: 5, Status: event.StatusInferred},
		event.ToolResult{Call: 7, Status: event.StatusOK}, event.ToolResult{Status: event.StatusOK},
		event.ToolResult{Call: 12, Status: event.StatusOK})
	equal(t, b.payloads("tool_call")[2:], `{"id":"c","tool":"clock","arguments":{"zone":"CET"}}`, `{"tool":"old","arguments":"not json"}`)
}

func TestEnvelopesHoldNothingOfTheSource(t *testing.T) {
	b := newBench(t)
	b.add(`{"id":"SECRET","messages":[{"role":"SECRET","tool_calls":[{"id":"SECRET","function":{"name":"mail SECRET","arguments":"{}"}}]}]}`)
	for _, e := range b.events() {
		if bytes.Contains(e.Envelope, []byte("SECRET")) {
			t.Errorf("the envelope of a %s holds source text", e.Body.Type())
		}
	}
	equal(t, b.payloads("tool_call"), `{"id":"SECRET","tool":"mail SECRET","arguments":{}}`)
}

func TestRunsAreKnownByContentAndNamedWithoutCollision(t *testing.T) {
	b := newBench(t)
	var text string
	for n := range 5 {
		text += fmt.Sprintf(`{"id":"same","messages":[%s,{"role":"user","content":"%d"}]}`+"\n", ask, n)
	}
	b.add(text + `{"id":7,"messages":` + list + "}\n" + `{"id":"a\nb","messages":` + list + "}\n" + list)
	b.add("[" + ask + "]")
	b.add("[" + call + "]")
	equal(t, b.names(), "same", "same~2", "same~3", "same~4", "same~5", "7", "in.json#7", "in.json#8", "in.json#1", "in.json#1~2")
}

func TestALongNameIsCutToTheLimit(t *testing.T) {
	id := strings.Repeat("é", event.MaxNameSize/2)
	b := newBench(t)
	b.add(`[{"id":"` + id + `","messages":` + list + `},{"id":"` + id + `","messages":[` + ask + `]}]`)
	equal(t, b.names(), id, id[:len(id)-2]+"~2")
}

func TestBrokenPartsAreKeptCountedAndWarnedAbout(t *testing.T) {
	good := `{"messages":[` + ask + `,17]}`
	broken := "{\"messages\":[{\"role\":\"us\xff"
	text := broken + "\r\n" + good + "\n" + `{"other":1}` + "\n"
	b := newBench(t)
	if got := b.add(text); got.Runs != 1 || got.Skipped != 3 {
		t.Errorf("%+v", got)
	}
	equal(t, b.payloads("unparsed"), broken, "17", `{"other":1}`)
	equal(t, b.names(), "in.json#1-unparsed", "in.json#2", "in.json#3-unparsed")
	if len(b.warnings) != 3 || !strings.HasPrefix(b.warnings[2], "dir/in.json: line 3, column 1: expected a list") {
		t.Errorf("%q", b.warnings)
	}
	if again := b.add(text); again != (Summary{Known: 1}) {
		t.Errorf("again: %+v", again)
	}
}

func TestABrokenLineAmongMessagesStaysInTheirRun(t *testing.T) {
	b := newBench(t)
	if got := b.add(call + "\n{\n" + answer + "\n"); got != (Summary{Runs: 1, Events: 6, ToolCalls: 1, ToolResults: 1, Skipped: 1}) {
		t.Errorf("%+v", got)
	}
}

func TestARefusedFileAddsNothing(t *testing.T) {
	var pretty bytes.Buffer
	testkit.Check(t, json.Indent(&pretty, []byte(`[{"messages":`+list+`},{"messages":[`+ask+`]}]`), "", " "))
	for name, c := range map[string]struct {
		text, want string
		strict     bool
	}{
		"empty":            {text: " \n", want: "line 1, column 1: the file is empty"},
		"prose":            {text: "hello", want: `line 1, column 1: expected a JSON value, found "h"`},
		"other JSON":       {text: "\n" + `[{"name":"Kim","role":"admin"}]`, want: "line 2, column 1: expected a list of chat messages"},
		"no messages":      {text: `{"messages":[]}`, want: "expected a list of chat messages"},
		"cut document":     {text: pretty.String()[:pretty.Len()-30], want: "found the end"},
		"cut row per line": {text: "[\n" + ask + ",\n" + call + ",\n" + answer + "\n", want: `line 5, column 1: expected "," or "]"`},
		"too deep":         {text: `{"role":"user","content":` + strings.Repeat("[", 100000), want: "nesting limit"},
		"Zstandard":        {text: "\x28\xb5\x2f\xfd", want: "Zstandard: unexpected EOF"},
		"cut gzip":         {text: gzipped(list)[:40], want: "gzip: unexpected EOF"},
		"odd UTF-16":       {text: utf16Text(list, binary.BigEndian) + "x", want: "middle of a character"},
		"no span":          {text: `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"?"}]}]}]}`, want: `"traceId" of 16 bytes`},
		"strict":           {text: list + "\n{oops\n", want: "line 2, column 2: expected a key", strict: true},
	} {
		b := newBench(t)
		b.Strict = c.strict
		_, err := b.try(c.text)
		if err == nil || !strings.HasPrefix(err.Error(), "dir/in.json: ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
		if events := b.events(); len(events) > 0 {
			t.Errorf("%s: %d events were added", name, len(events))
		}
	}
}

func TestAMessagePastThePayloadLimitRefusesTheFile(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 64 MiB several times")
	}
	b := newBench(t)
	_, err := b.try(list + "\n" + `[{"role":"user","content":"` + strings.Repeat("x", event.MaxPayloadSize) + `"}]`)
	if err == nil || !strings.Contains(err.Error(), "line 2, column 2") || !strings.Contains(err.Error(), "payload limit") || len(b.events()) > 0 {
		t.Errorf("got %v and %d events", err, len(b.events()))
	}
}

func TestAnInterruptedImportFinishesWhenRunAgain(t *testing.T) {
	text := list + "\n[" + strings.Repeat(call+","+answer+",", batchEvents) + ask + "]\n[" + ask + "]"
	whole := newBench(t)
	whole.add(text)
	for stopAt := 1; stopAt <= 5; stopAt++ {
		b := newBench(t)
		ctx, cancel := context.WithCancel(context.Background())
		calls := 0
		b.Progress = func(int64, int64) {
			if calls++; calls == stopAt {
				cancel()
			}
		}
		if err := b.Import(ctx, "dir/in.json", strings.NewReader(text)); !errors.Is(err, context.Canceled) {
			t.Fatalf("stop %d: %v", stopAt, err)
		}
		cancel()
		before := b.Summary.Events
		if rest := b.add(text); before+rest.Events != whole.Summary.Events {
			t.Errorf("stop %d: %d and %d events, want %d in all", stopAt, before, rest.Events, whole.Summary.Events)
		}
		same := slices.EqualFunc(b.events(), whole.events(), func(got, want event.Event) bool {
			return got.Run == want.Run && bytes.Equal(got.Payload.Bytes, want.Payload.Bytes) &&
				(got.Seq == 0 || got.Body.Type() == "run_sealed" || got.Body == want.Body)
		})
		if !same {
			t.Errorf("stop %d: the log differs from that of one whole import", stopAt)
		}
	}
}

// FuzzImport holds that a file is refused whole, or recorded so that it is known afterwards.
func FuzzImport(f *testing.F) {
	for _, seed := range []string{list, `{"id":1,"traj":` + list + "}\n{", ask + "\n[\n" + call, gzipped(list), utf16Text(list, binary.BigEndian)} {
		f.Add(seed)
	}
	for _, source := range growingSources() {
		f.Add(source.text(source.parts...))
	}
	f.Add(anthropic)
	f.Add(`{"run":"","type":"incarnation","time":"2026-01-01T02:00:00Z","number":0}`)
	b := newBench(f)
	f.Fuzz(func(t *testing.T, text string) {
		b.warnings = nil
		if first, err := b.try(text); err != nil {
			if first.Events > 0 {
				t.Fatalf("%d events were added before %v", first.Events, err)
			}
			return
		}
		b.warnings = nil
		// It adds nothing, and says why.
		if again, err := b.try(text); err != nil || again.Events > 0 || again.Known == 0 && len(b.warnings) == 0 {
			t.Fatalf("the second import gave %+v, %v", again, err)
		}
	})
}
