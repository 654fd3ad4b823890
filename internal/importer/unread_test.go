package importer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections/findings"
)

// audit returns the rules that find something in a run, and "?" if the search for loops was not evaluated.
func (b *bench) audit(run uint64) string {
	result, err := findings.Of(b.Ledger.Events(run, ledger.Read{}), findings.Defaults())
	testkit.Check(b.t, err)
	var words []string
	for _, f := range result.Findings {
		words = append(words, string(f.Rule))
	}
	for _, gap := range result.NotEvaluated {
		if gap.Rule == findings.DegenerateLoop && gap.Unread > 0 {
			words = append(words, "?")
		}
	}
	return strings.Join(words, " ")
}

func TestWhatIsNotReadIsWarnedOfCountedAndNeverClean(t *testing.T) {
	stranger := `{"role":"tool","tool_call_id":"other","content":""}`
	for name, text := range map[string]string{
		"unknown part":         lines(ask, `{"role":"assistant","content":[{"type":"toolRequest"}]}`),
		"call in text":         lines(ask, `{"role":"assistant","content":"So:\n<tool_call>\n{}\n</tool_call>"}`),
		"nameless call":        lines(`{"role":"assistant","tool_calls":[{"id":"c"}]}`, answer),
		"nothing pairs":        lines(call, stranger, call, stranger),
		"results only":         lines(`{"role":"assistant","content":"ls"}`, stranger),
		"calls only":           lines(call, ask, call, ask),
		"reply beside":         `{"messages":` + list + `,"choices":[{"message":` + call + `}]}`,
		"unknown line":         lines(claudeLines[1], `{"type":"tool_invoked","sessionId":"s"}`),
		"unknown item":         lines(codexLines[0], codex("response_item", `"type":"browser_call"`)),
		"events without items": lines(codexLines[0], codex("event_msg", `"type":"exec_command_end"`)),
		"loose observation":    trajectory("t", "", `{"source":"agent","message":"ls","observation":{"results":[{"content":"x"}]}}`),
	} {
		b := newBench(t)
		b.Strict = true
		if added, err := b.try(text); err == nil || added.Events > 0 {
			t.Errorf("%s: strictly %+v, %v", name, added, err)
		}
		b.Strict = false
		if got := b.add(text); got.Unread != 1 || len(b.warnings) != 1 || b.audit(1) != "?" {
			t.Errorf("%s: %+v %q, and the audit gives %q", name, got, b.warnings, b.audit(1))
		}
	}
}

func TestACallOrAResultAloneIsAFindingWhereOthersPair(t *testing.T) {
	for text, want := range map[string]string{
		lines(answer, call, answer):               "result_without_call",
		lines(call, ask, call, ask, call, answer): "call_without_result call_without_result",
		lines(call, ask):                          "call_without_result",
	} {
		if b := newBench(t); b.add(text).Unread != 0 || b.audit(1) != want {
			t.Errorf("%s: %q, %q", text, b.audit(1), b.warnings)
		}
	}
}

func TestASkippedFileThatLooksLikeATranscriptIsOnRecord(t *testing.T) {
	b, root := newBench(t), t.TempDir()
	files := map[string]string{"a.json": `{"conversations":[{"from":"gpt","value":"SECRET"}]}`, "b.jsonl.xz": "\xfd7zXZ\x00", "c.json": list}
	for range 2 {
		b.Summary = Summary{}
		if failures := b.addFolder(root, files); failures != nil || b.Summary.Unread != 2 || b.Summary.SkippedFiles != 2 {
			t.Errorf("%q %+v", failures, b.Summary)
		}
		equal(t, b.names(), "a.json#1-unparsed", "b.jsonl.xz#1-unparsed", "c.json#1")
	}
	if b.audit(1) != "?" || strings.Contains(fmt.Sprint(b.content()), "SECRET") {
		t.Errorf("the audit gives %q of %v", b.audit(1), b.content())
	}
	if b.Strict = true; len(b.addFolder(root, files)) != 2 {
		t.Error("a strict import passes over them")
	}
}

func TestAnUnusableCountOfTokensIsWarnedOf(t *testing.T) {
	forms := []string{
		`{"messages":[` + ask + `],"usage":%s}`,
		`[{"role":"assistant","content":"x","usage":%s},{"role":"assistant","content":"y","usage":%[1]s}]`,
		`{"type":"assistant","sessionId":"s","message":{"id":"m","content":"x","usage":%s}}`,
		`{"type":"event_msg","payload":{"type":"token_count","info":{"last_token_usage":%s}}}`,
		`{"type":"thread.started","thread_id":"t"} {"type":"turn.completed","usage":%s}`,
		`{"schema_version":"ATIF-v1","steps":[{"source":"agent","message":"x","metrics":%s}]}`,
	}
	b := newBench(t)
	check := func(text string, want int) {
		b.warnings = nil
		got := b.add(text)
		if got.Runs != 1 || got.Unread != 0 || len(b.warnings) != want || want > 0 && !strings.Contains(b.warnings[0], "counts as 0") {
			t.Errorf("%s gives %+v and %q", text, got, b.warnings)
		}
	}
	for usage, want := range map[string]int{
		`{"input_tokens":NaN}`: 1, `{"output_tokens":"many"}`: 1, `{"prompt_tokens":-1}`: 1, `{"inputTokens":{"total":1}}`: 1,
		`{"input_tokens":1.5}`: 1, `{"tokens_in":5}`: 1,
		`{"input_tokens":"5","cache_read_input_tokens":null}`: 0, `{"input_tokens":0,"total_tokens":9}`: 0,
	} {
		for _, form := range forms {
			check(fmt.Sprintf(form, usage), want)
		}
	}
	check(request("app", span(1, 1, "", "gen_ai.operation.name", `"stringValue":"chat"`, "ai.usage.promptTokens", `"doubleValue":"NaN"`)), 1)
}
