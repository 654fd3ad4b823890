package importer

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// measured counts what the ledger holds, under the names that the corpus uses.
func (b *bench) measured(format string) (counts map[string]uint64, tools map[string]int) {
	counts, tools = map[string]uint64{"bad_lines": 0, "llm_spans": 0, "spans": 0}, map[string]int{}
	for _, run := range testkit.Collect(b.t, b.Ledger.Runs()) {
		s, err := projections.Replay(b.Ledger.Events(run, ledger.Read{}))
		testkit.Check(b.t, err)
		for name, n := range map[string]uint64{
			"runs": 1, "messages": s.Messages, "tool_calls": s.ToolCalls, "tool_results": s.ToolResults, "errors": s.FailedResults,
			"calls_without_result": uint64(len(s.Calls)), "results_without_call": s.UnmatchedResults, "bad_lines": s.Unparsed,
		} {
			counts[name] += n
		}
	}
	for _, e := range b.events() {
		var payload struct {
			Tool, Role, SpanID string
			Message            struct{ Content any }
		}
		_ = json.Unmarshal(e.Payload.Bytes, &payload) // each format has some of these members
		if payload.SpanID != "" {
			counts["spans"]++
		}
		switch e.Body.(type) {
		case event.RunOpened:
			var details origin
			if testkit.Check(b.t, json.Unmarshal(e.Heading().Details, &details)); details.Format != format {
				b.t.Errorf("taken for %s, not %s", details.Format, format)
			}
		case event.ToolCall:
			tools[payload.Tool]++
		case event.ModelCall:
			counts["llm_spans"]++
		case event.ToolResult:
			if payload.Role != "" || payload.Message.Content != nil {
				counts["messages"]++
			}
		}
	}
	return counts, tools
}

func TestRealTranscriptsGiveThePublishedCounts(t *testing.T) {
	for _, format := range []string{"openai-chat", "anthropic-messages", "claude-code", "codex-rollout", "atif", "otlp-json"} {
		folder := testkit.Corpus(t, "runs/"+format)
		var expected struct {
			Files map[string]map[string]json.RawMessage
		}
		data, err := os.ReadFile(filepath.Join(folder, "expected.json"))
		testkit.Check(t, err)
		if testkit.Check(t, json.Unmarshal(data, &expected)); len(expected.Files) == 0 {
			t.Fatal("the corpus lists no files of", format)
		}
		for name, published := range expected.Files {
			t.Run(format+"/"+name, func(t *testing.T) {
				text, err := os.ReadFile(filepath.Join(folder, name))
				testkit.Check(t, err)
				b := newBench(t)
				first := b.add(string(text))
				counts, tools := b.measured(format)
				for name, got := range counts {
					if want := string(published[name]); want != "" && want != "null" && want != strconv.FormatUint(got, 10) {
						t.Errorf("%s: got %d, want %s", name, got, want)
					}
				}
				var want map[string]int
				if testkit.Check(t, json.Unmarshal(published["tools"], &want)); !maps.Equal(tools, want) {
					t.Errorf("got %v, want %v", tools, want)
				}
				if again := b.add(string(text)); again != (Summary{Known: first.Runs}) {
					t.Errorf("again: %+v", again)
				}
				if format == "claude-code" || format == "codex-rollout" {
					b.holdsEachLineOnce(string(text))
				}
			})
		}
	}
}

func (b *bench) sampleCalls() (calls []sampleCall) {
	places := map[[2]uint64]int{}
	for _, e := range b.events() {
		switch body := e.Body.(type) {
		case event.ToolCall:
			var call sampleCall
			testkit.Check(b.t, json.Unmarshal(e.Payload.Bytes, &call))
			places[[2]uint64{e.Run, e.Seq}], calls = len(calls), append(calls, call)
		case event.ToolResult:
			place, paired := places[[2]uint64{e.Run, body.Call}]
			if !paired {
				b.t.Errorf("result %d of run %d answers no call", e.Seq, e.Run)
				continue
			}
			calls[place].Failed = !body.Status.Succeeded()
		}
	}
	return calls
}

func TestSampleTranscriptsAreReadRightOrSaidToBeUnread(t *testing.T) {
	folder := testkit.Corpus(t, "samples")
	data, err := os.ReadFile(filepath.Join(folder, "expected.json"))
	testkit.Check(t, err)
	var samples []struct {
		Files       []string
		Must        string
		Runs        uint64
		ToolCalls   uint64 `json:"tool_calls"`
		ToolResults uint64 `json:"tool_results"`
		Calls       []sampleCall
	}
	testkit.Check(t, json.Unmarshal(data, &samples))
	tried := 0
	for _, want := range samples {
		name := want.Files[0]
		if isTraceSample(name) {
			continue
		}
		tried++
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(folder, name))
			testkit.Check(t, err)
			b := newBench(t)
			got := b.add(string(text))
			if want.Must == "read or refuse" && got.Unread > 0 {
				return
			}
			if got.Runs != max(want.Runs, 1) || got.ToolCalls != want.ToolCalls || got.ToolResults != want.ToolResults || b.warnings != nil {
				t.Errorf("%+v %q", got, b.warnings)
			}
			if calls := b.sampleCalls(); want.Calls != nil && !reflect.DeepEqual(calls, want.Calls) {
				t.Errorf("got %+v, want %+v", calls, want.Calls)
			}
			if again := b.add(string(text)); again != (Summary{Known: got.Runs}) {
				t.Errorf("again: %+v", again)
			}
		})
	}
	if tried == 0 {
		t.Fatal("the corpus lists no transcript")
	}
}
