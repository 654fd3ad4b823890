package importer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
)

// claudeTurn returns the lines of a call of Bash, in the response of that name, and of its failure.
func claudeTurn(n int, response, failure string) (use, result string) {
	line := `{"type":%q,"sessionId":"s","uuid":"0-%s-%d","message":{%s"content":[{%s}]}}`
	return fmt.Sprintf(line, "assistant", "use", n, fmt.Sprintf(`"id":%q,"usage":{"output_tokens":10},`, response),
			fmt.Sprintf(`"type":"tool_use","id":"t%d","name":"Bash"`, n)),
		fmt.Sprintf(line, "user", "result", n, "", fmt.Sprintf(`"type":"tool_result","tool_use_id":"t%d","is_error":true,"content":%q`, n, failure))
}

func codexShell(id, output string) []string {
	return []string{
		codex("response_item", `"type":"function_call","name":"shell","call_id":"`+id+`"`),
		codex("response_item", fmt.Sprintf(`"type":"function_call_output","call_id":%q,"output":%q`, id, output)),
	}
}

func TestWorkThatASourceRepeatsHappenedOnce(t *testing.T) {
	use1, result1 := claudeTurn(1, "r1", "no")
	use2, result2 := claudeTurn(2, "r2", "no")
	renamed := strings.NewReplacer("use-1", "use-9", `"r1"`, `"r9"`).Replace(use1)
	turn := func(id string) string { return codex("turn_context", `"turn_id":"`+id+`"`) }
	stamped := func(second int, all ...string) string {
		return strings.ReplaceAll(lines(all...), `{"type":"`, fmt.Sprintf(`{"timestamp":"2026-01-01T00:00:0%dZ","type":"`, second))
	}
	const before, forked, after = "01900000-0000-7000-8000-0", "01900000-0001-7000-8000-0", "01900000-0002-7000-8000-0"
	header, parent := codex("session_meta", `"id":"`+forked+`","forked_from_id":"p"`), codex("session_meta", `"id":"p"`)
	old, own := append(codexShell("a", ""), codexCount(5, 5)), append(codexShell("b", ""), codexCount(7, 12))
	gemini := `{"id":"m","type":"gemini","content":"","tokens":{"input":3}%s}`
	called := fmt.Sprintf(gemini, `,"toolCalls":[{"id":"a","name":"f","args":{},"status":"success"}]`)
	exec := []string{
		`{"type":"thread.started","thread_id":"t"}`, `{"type":"item.started","item":{"id":"i","type":"command_execution"}}`,
		`{"type":"item.completed","item":{"id":"i","type":"command_execution"}}`,
	}
	for name, c := range map[string]struct {
		text          string
		calls, tokens int
	}{
		"compaction":        {lines(use1, result1, use2, result2, use1, strings.Replace(result1, `"no"`, `"cleared"`, 1)), 2, 20},
		"streamed call":     {lines(use1, renamed, result1), 1, 20},
		"id of every turn":  {lines(use1, result1, renamed, strings.Replace(result1, "result-1", "result-9", 1)), 2, 20},
		"result line":       {lines(use1, result1, `{"type":"result","usage":{"output_tokens":50}}`, use2, result2, `{"type":"result","usage":{"output_tokens":30}}`), 2, 80},
		"fork":              {lines(slices.Concat([]string{header, parent, turn(before)}, old, []string{turn(after)}, own)...), 1, 8},
		"fork without ids":  {stamped(0, slices.Concat([]string{header, parent, turn("1")}, old)...) + stamped(5, own...), 1, 8},
		"fork without copy": {lines(slices.Concat([]string{header, parent}, own)...), 1, 8},
		"no fork":           {lines(slices.Concat([]string{codex("session_meta", `"id":"`+forked+`"`), turn(before)}, old)...), 1, 6},
		"Gemini CLI": {lines(`{"sessionId":"s","projectHash":"h"}`, fmt.Sprintf(gemini, ""), `{"$set":{"lastUpdated":""}}`, called,
			`{"id":"u","type":"user","content":[{"functionResponse":{"id":"a","name":"f"}}]}`, `{"$set":{"messages":[`+called+`]}}`), 1, 3},
		"codex exec, resumed": {lines(exec...) + lines(`{"type":"turn.failed"}`) + lines(exec...) + `{"type":"turn.completed","usage":{"input_tokens":4}}`, 2, 4},
	} {
		b := newBench(t)
		got := b.add(c.text)
		if got.ToolCalls != uint64(c.calls) || got.ToolResults != got.ToolCalls || b.content()["tokens"] != c.tokens || b.warnings != nil {
			t.Errorf("%s: %+v, %d tokens, %q", name, got, b.content()["tokens"], b.warnings)
		}
		b.holdsEachLineOnce(c.text)
	}
}

func TestAGeminiSessionGoesOnThoughItsFieldsChange(t *testing.T) {
	session := `{"sessionId":"s","lastUpdated":"%d","messages":[{"id":"a","type":"user","content":"hi"}%s]}`
	b := newBench(t)
	b.add(fmt.Sprintf(session, 1, ""))
	if got := b.add(fmt.Sprintf(session, 2, `,{"id":"b","type":"gemini","content":"hello"}`)); got.Continued != 1 {
		t.Errorf("%+v", got)
	}
	equal(t, b.names(), "s", "s~2")
}

func TestOnlyRetriesOfAFailedCallAreALoop(t *testing.T) {
	turns := func(batch bool, failure string) string {
		var uses, results, all []string
		for n := range 3 {
			use, result := claudeTurn(n, fmt.Sprint("r", n), failure)
			uses, results, all = append(uses, use), append(results, result), append(all, use, result)
		}
		if batch {
			all = slices.Concat(uses, results)
		}
		return lines(all...)
	}
	mcp := codexShell("a", "[]")
	mcp = slices.Insert(mcp, 1, codex("event_msg", `"type":"mcp_tool_call_end","call_id":"a","result":{"Ok":{"isError":true}}`))
	denied := `{"type":"tool-pay","toolCallId":"a","state":"output-denied"}`
	failed := strings.Replace(denied, "denied", "error", 1)
	for name, c := range map[string][2]string{
		"retries":         {turns(false, "Exit code 1"), "degenerate_loop"},
		"one batch":       {turns(true, "Exit code 1"), ""},
		"cancelled":       {turns(false, "<tool_use_error>Cancelled: parallel tool call Bash(ls) errored"), ""},
		"declined":        {turns(false, "The user doesn't want to proceed with this tool use."), ""},
		"an MCP server's": {strings.Repeat(lines(mcp...), 3), "degenerate_loop"},
		"denied":          {`{"role":"assistant","parts":[` + strings.Repeat(denied+",", 2) + failed + `]}`, ""},
		"around a denial": {`{"role":"assistant","parts":[` + strings.Repeat(failed+",", 2) + denied + "," + failed + `]}`, "degenerate_loop"},
	} {
		b := newBench(t)
		if b.add(c[0]); b.audit(1) != c[1] {
			t.Errorf("%s: got %q, want %q", name, b.audit(1), c[1])
		}
	}
}

func TestTheTokensOfMessagesThatGeminiSetsAtOnceCountOnce(t *testing.T) {
	const first, second = `{"id":"a","type":"gemini","content":"","tokens":{"input":1}}`, `{"id":"b","type":"gemini","content":"","tokens":{"input":20}}`
	b := newBench(t)
	b.add(lines(`{"sessionId":"s","projectHash":"p"}`, first, `{"$set":{"messages":[`+first+","+second+`]}}`, second))
	var tokens uint64
	for _, e := range b.events() {
		usage, _ := e.Body.(event.ModelCall)
		tokens += usage.InputTokens
	}
	if tokens != 21 {
		t.Errorf("%d tokens", tokens)
	}
}
