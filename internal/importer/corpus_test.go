package importer

import (
	"encoding/json"
	"maps"
	"os"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

type counts struct {
	Runs       uint64 `json:"runs"`
	Messages   uint64 `json:"messages"`
	Calls      uint64 `json:"tool_calls"`
	Results    uint64 `json:"tool_results"`
	Errors     uint64 `json:"errors"`
	Unanswered uint64 `json:"calls_without_result"`
	Unmatched  uint64 `json:"results_without_call"`
}

func TestRealTranscriptsGiveThePublishedCounts(t *testing.T) {
	var expected struct {
		Files map[string]struct {
			counts
			Tools map[string]int
		}
	}
	data, err := os.ReadFile(testkit.Corpus(t, "runs/openai-chat/expected.json"))
	testkit.Check(t, err)
	testkit.Check(t, json.Unmarshal(data, &expected))
	if len(expected.Files) == 0 {
		t.Fatal("the corpus lists no files")
	}
	for name, want := range expected.Files {
		text, err := os.ReadFile(testkit.Corpus(t, "runs/openai-chat/"+name))
		testkit.Check(t, err)
		b := newBench(t)
		b.add(string(text))
		var got counts
		for _, run := range testkit.Collect(t, b.Ledger.Runs()) {
			s, err := projections.Replay(b.Ledger.Events(run, ledger.Read{}))
			testkit.Check(t, err)
			got = counts{
				got.Runs + 1, got.Messages + s.Messages + s.ToolResults, got.Calls + s.ToolCalls, got.Results + s.ToolResults,
				got.Errors + s.FailedResults, got.Unanswered + uint64(len(s.Calls)), got.Unmatched + s.UnmatchedResults,
			}
		}
		tools := map[string]int{}
		for _, e := range b.events() {
			if call, ok := e.Body.(event.ToolCall); ok {
				tools[call.Tool]++
			}
		}
		if got != want.counts || !maps.Equal(tools, want.Tools) {
			t.Errorf("%s: got %+v %v, want %+v", name, got, tools, want)
		}
	}
}
