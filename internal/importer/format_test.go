package importer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
)

func lines(all ...string) string { return strings.Join(all, "\n") + "\n" }

// story returns each event but the seals as its type, its attributes and the source's time.
func (b *bench) story() (told []string) {
	for _, e := range b.events() {
		text := strings.TrimSuffix(fmt.Sprintf("%s %v", e.Body.Type(), e.Body), " {}")
		switch body := e.Body.(type) {
		case event.RunSealed:
			continue
		case event.RunOpened:
			if text = "run " + e.Heading().Name; body.Continues != 0 {
				text += fmt.Sprint(" after ", body.Continues)
			}
		case event.ToolCall:
			text = fmt.Sprintf("call in %d %s", body.Message, e.Payload.Bytes)
		case event.ToolResult:
			if text = fmt.Sprintf("tool_result {%d %s}", body.Call, body.Status); body.Message != 0 {
				text += fmt.Sprint(" in ", body.Message)
			}
		case event.ModelCall:
			text = fmt.Sprintf("model_call {%s %d %d}", body.Model, body.InputTokens, body.OutputTokens)
		case event.Custom:
			text = body.Name
		case event.Command:
			if text = "command"; body.ExitCode != nil {
				text += fmt.Sprint(" ", *body.ExitCode)
			}
		}
		if !e.SourceTime.IsZero() {
			text += " at " + e.SourceTime.Format(time.TimeOnly+".999")
		}
		told = append(told, text)
	}
	return told
}

// holdsEachLineOnce fails unless the payloads hold each line of text as often as it has it.
func (b *bench) holdsEachLineOnce(text string) {
	b.t.Helper()
	held, want := map[string]int{}, map[string]int{}
	for _, e := range b.events() {
		held[strings.TrimSpace(string(e.Payload.Bytes))]++
	}
	for line := range strings.Lines(text) {
		want[strings.TrimSpace(line)]++
	}
	for line, count := range want {
		if line != "" && held[line] != count {
			b.t.Errorf("held %d times, not %d: %.200s", held[line], count, line)
		}
	}
}

const anthropic = `{"system":"Be brief.","messages":[
{"role":"assistant","model":"claude-x","usage":{"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300,"output_tokens":4},
 "content":[{"type":"server_tool_use","id":"s","name":"web_search","input":{}},
  {"type":"web_search_tool_result","tool_use_id":"s","content":{"type":"web_search_tool_result_error"}},
  {"type":"tool_use","id":"a","name":"read","input":{"n":1}},{"type":"tool_use","id":"b","name":"read","input":{}},{"type":"mcp_tool_use","id":"c","name":"m"}]},
{"role":"user","content":[{"type":"tool_result","tool_use_id":"b","is_error":true},{"type":"tool_result","tool_use_id":"a","content":"Error rates fell"},{"type":"text","text":"go on"}]},
{"role":"user","timestamp":1767225601,"content":[{"type":"tool_result","tool_use_id":"c","content":"x"}]}]}`

func TestAnthropicBlocksBecomeCallsAndResults(t *testing.T) {
	b := newBench(t)
	b.add(anthropic)
	equal(t, b.story(), "run in.json#1", "source_record", "message {assistant}",
		`call in 2 {"id":"s","tool":"web_search","arguments":{}}`, "tool_result {3 failed} in 2", `call in 2 {"id":"a","tool":"read","arguments":{"n":1}}`,
		`call in 2 {"id":"b","tool":"read","arguments":{}}`, `call in 2 {"id":"c","tool":"m"}`, "model_call {claude-x 321 4}",
		"message {user}", "tool_result {6 failed} in 9", "tool_result {5 ok} in 9", "tool_result {7 ok} at 00:00:01")
	if details := b.payloads("run_opened")[0]; !strings.Contains(details, "anthropic-messages") {
		t.Error(details)
	}
}

func TestARecordsUsageIsCountedOnce(t *testing.T) {
	b := newBench(t)
	b.add(`{"model":"gpt","usage":{"prompt_tokens":7,"completion_tokens":2},"messages":[{"role":"assistant","content":"","usage":{"prompt_tokens":7}},` + ask + `]}`)
	equal(t, b.story(), "run in.json#1", "source_record", "model_call {gpt 7 2}", "message {assistant}", "message {user}")
}

func claude(role string, second int, message string) string {
	return fmt.Sprintf(`{"type":%q,"sessionId":"s","timestamp":"2026-01-01T01:00:%02d+01:00","message":{%s}}`, role, second, message)
}

func claudeReply(id string, output int, block string) string {
	return claude("assistant", 2, fmt.Sprintf(`"id":%q,"model":"m","usage":{"input_tokens":10,"output_tokens":%d},"content":[%s]`, id, output, block))
}

var claudeLines = []string{
	`{"type":"summary","summary":"before any session"}`,
	claude("user", 1, `"content":"hi"`),
	claudeReply("r1", 1, `{"type":"thinking","thinking":"hm"}`),
	claudeReply("r1", 5, `{"type":"tool_use","id":"a","name":"Bash","input":{}}`),
	claude("user", 3, `"content":[{"type":"tool_result","tool_use_id":"a","is_error":true}]`),
	claudeReply("r1", 7, `{"type":"text","text":"late"}`),
	`{"type":"of-tomorrow","sessionId":"without messages"}`,
	claudeReply("r1", 7, `{"type":"text","text":"later"}`),
	claude("assistant", 4, `"id":"r2","model":"<synthetic>","usage":{},"content":"API error"`),
}

func TestClaudeCodeCountsEachResponseOnce(t *testing.T) {
	b := newBench(t)
	b.add(lines(claudeLines...))
	equal(t, b.story(), "run s", "source_record", "message {user} at 00:00:01", "message {assistant} at 00:00:02", "message {assistant} at 00:00:02",
		`call in 4 {"id":"a","tool":"Bash","arguments":{}} at 00:00:02`, "model_call {m 10 5} at 00:00:02", "tool_result {5 failed} at 00:00:03",
		"message {assistant} at 00:00:02", "source_record", "message {assistant} at 00:00:02", "model_call {m 0 2} at 00:00:02", "message {assistant} at 00:00:04")
	b.holdsEachLineOnce(lines(claudeLines...))
}

func TestClaudeCodeSessionsAreRunsOfTheirOwn(t *testing.T) {
	b := newBench(t)
	b.add(lines(claude("user", 1, `"content":""`), `{"type":"mode","sessionId":"t"}`, `{"type":"user","session_id":"t","agentId":"x","message":{"content":""}}`,
		`{"broken`, `{"type":"session_meta","payload":{}}`, claude("user", 2, `"content":""`), `{"type":"last"}`))
	equal(t, b.story(), "run s", "message {user} at 00:00:01", "message {user} at 00:00:02", "source_record",
		"run t/x", "source_record", "message {user}", "unparsed", "unparsed")
	if len(b.warnings) != 2 || !strings.Contains(b.warnings[0], "line 4, column 9") || !strings.Contains(b.warnings[1], "found a line of a Codex rollout") {
		t.Errorf("%q", b.warnings)
	}
}

func codex(lineType, payload string) string {
	return fmt.Sprintf(`{"type":%q,"payload":{%s}}`, lineType, payload)
}

func codexCount(last, total int) string {
	return codex("event_msg", fmt.Sprintf(`"type":"token_count","info":{"last_token_usage":{"input_tokens":%d,"cached_input_tokens":1,"output_tokens":1},"total_token_usage":{"input_tokens":%d}}`, last, total))
}

var codexLines = []string{
	`{"timestamp":"2026-01-01T00:00:09.5Z","type":"session_meta","payload":{"id":"c"}}`,
	codex("turn_context", `"model":"gpt"`),
	codex("event_msg", `"type":"user_message","message":"hi"`),
	codex("response_item", `"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]`),
	codex("response_item", `"type":"function_call","call_id":"a","name":"shell","arguments":"{\"c\":1}"`),
	codex("response_item", `"type":"custom_tool_call","call_id":"b","name":"patch","input":"*** x"`),
	codex("response_item", `"type":"local_shell_call","call_id":"c","action":{"type":"exec"}`),
	codex("response_item", `"type":"function_call_output","call_id":"c","output":"fine"`),
	codex("response_item", `"type":"custom_tool_call_output","call_id":"b","output":[{"type":"input_text","text":"Error: no"}]`),
	codexCount(5, 5), codexCount(5, 5), codexCount(5, 10),
	codex("token_usage_record", `"usage":{"input_tokens":5,"output_tokens":1}`),
	codex("token_usage_record", `"usage":{"input_tokens":8,"output_tokens":1}`),
	codexCount(8, 18),
}

func TestCodexCountsNothingThatItRepeats(t *testing.T) {
	b := newBench(t)
	b.add(lines(codexLines...))
	equal(t, b.story(), "run c", "source_record at 00:00:09.5", "source_record", "source_record", "message {user}",
		"source_record", `call in 5 {"id":"a","tool":"shell","arguments":{"c":1}}`, "source_record", `call in 7 {"id":"b","tool":"patch","arguments":"*** x"}`,
		"source_record", `call in 9 {"id":"c","tool":"local_shell","arguments":{"type":"exec"}}`, "tool_result {10 ok}", "tool_result {8 inferred_failure}",
		"model_call {gpt 5 1}", "source_record", "model_call {gpt 5 1}", "source_record", "model_call {gpt 8 1}", "source_record")
	b.holdsEachLineOnce(lines(codexLines...))
}

func TestTheFirstCodexRolloutsAreRead(t *testing.T) {
	b := newBench(t)
	b.add(lines(`{"id":"old","timestamp":"","instructions":null}`, `{"record_type":"state"}`, `{"type":"message","role":"user","content":[]}`,
		`{"type":"function_call","call_id":"a","name":"shell"}`, `{"type":"function_call_output","call_id":"a","output":""}`))
	equal(t, b.story(), "run old", "source_record", "source_record", "message {user}", "source_record", `call in 4 {"id":"a","tool":"shell"}`, "tool_result {5 ok}")
}

func TestCodexFailuresAreReadFromTheOutput(t *testing.T) {
	b := newBench(t)
	for output, want := range map[string]event.Status{
		`"Exit code: 2\nWall time: 1s\nOutput:\nx"`:                  event.StatusInferred,
		`"Exit code: 0\nOutput:\nExit code: 2\nOutput:"`:             event.StatusOK,
		`"Chunk ID: 1\nProcess exited with code -1\nOutput:\n"`:      event.StatusInferred,
		`"{\"output\":\"x\",\"metadata\":{\"exit_code\":1}}"`:        event.StatusInferred,
		`"{\"output\":\"Error\",\"metadata\":{\"exit_code\":0}}"`:    event.StatusOK,
		`"apply_patch verification failed: no such line"`:            event.StatusInferred,
		`"{\"content\":[],\"isError\":true}"`:                        event.StatusFailed,
		`{"content":"no","success":false}`:                           event.StatusFailed,
		`"The manual says\nExit code: 1 means that nothing matched"`: event.StatusOK,
	} {
		b.add(codex("response_item", `"type":"function_call_output","output":`+output))
		if story := b.story(); story[len(story)-1] != fmt.Sprintf("tool_result {0 %s}", want) {
			t.Errorf("%s: %s", output, story[len(story)-1])
		}
	}
}

var atifSteps = []string{
	`{"source":"user","message":"go","timestamp":"2026-01-01T00:00:01.250000"}`,
	`{"source":"agent","message":"copy","is_copied_context":true,"metrics":{"prompt_tokens":9}}`,
	`{"source":"agent","message":"","metrics":{"prompt_tokens":3,"cached_tokens":2,"completion_tokens":1},"tool_calls":[{"tool_call_id":"a","function_name":"f","arguments":{}}],` +
		`"observation":{"results":[{"content":"of no call"},{"source_call_id":"a","content":[{"type":"text","text":"Error"}]}]}}`,
	`{"source":"agent","tool_calls":"f"}`,
}

func trajectory(id, more string, steps ...string) string {
	return fmt.Sprintf(`{"schema_version":"ATIF-v1.7","session_id":"s","trajectory_id":%q,"agent":{"model_name":"m"},"steps":[%s]%s}`, id, strings.Join(steps, ","), more)
}

func TestATIFSubagentsAreRunsOfTheirOwn(t *testing.T) {
	b := newBench(t)
	child := trajectory("child", `,"subagent_trajectories":[`+trajectory("grandchild", "")+`,7]`, atifSteps[1])
	got := b.add(trajectory("", `,"final_metrics":{"total_steps":4},"subagent_trajectories":[`+child+`]`, atifSteps...))
	equal(t, b.story(), "run s", "source_record", "message {user} at 00:00:01.25", "message {assistant}", "docket.unread", "message {assistant}", "model_call {m 3 1}",
		`call in 5 {"id":"a","tool":"f","arguments":{}}`, "tool_result {7 inferred_failure} in 5", "unparsed", "source_record",
		"run child", "source_record", "message {assistant}", "run grandchild", "source_record", "run in.json#4-unparsed", "unparsed")
	if got.Runs != 3 || got.Skipped != 2 || !slices.Contains(b.payloads("source_record"), `{"final_metrics":{"total_steps":4}}`) {
		t.Errorf("%+v %q", got, b.payloads("source_record"))
	}
}

func plain(run, lineType, fields string) string {
	return fmt.Sprintf(`{"run":%q,"type":%q,"time":"2026-01-01T02:00:00+02:00"%s}`, run, lineType, fields)
}

func TestEveryPlainTypeBecomesItsEvent(t *testing.T) {
	var all, want []string
	for _, c := range [][3]string{
		{"runner_started", `,"runner":"r"`}, {"runner_stopped", `,"runner":1`}, {"cycle_started", `,"cycle":0`, " {0}"}, {"cycle_finished", `,"cycle":"2"`, " {2}"},
		{"step_started", `,"step":"s","item":"i"`}, {"step_finished", `,"step":"s"`}, {"step_skipped", `,"step":"s","item":null`},
		{"heartbeat", `,"step":"s","output_bytes":1e3`, " {1000}"}, {"command", `,"step":"s","command":"ls","exit_code":-9`, " -9"},
		{"command", `,"step":"s","command":"ls","exit_code":0`, " 0"}, {"command", `,"step":"s","command":"ls","exit_code":null`},
		{"sandbox_denied", `,"step":"s","resource":"/"`, " {0 }"}, {"read_error", `,"error":""`}, {"incarnation", `,"number":2`, " {2}"},
		{"process", `,"pid":5,"ppid":4`, " {5 4 false}"}, {"intent", `,"kind":"file_write","target":"/a","pid":5,"lasting":true`, " {file_write 5 0 true false}"},
		{"system_action", `,"kind":"file_delete","target":"/a","pid":5`, " {file_delete 5 false}"},
	} {
		all, want = append(all, plain("r", c[0], c[1])), append(want, c[0]+c[2]+" at 00:00:00")
	}
	b := newBench(t)
	text := lines(append(all, `{"run":"r","type":"of_tomorrow","time":"2026-01-01T01:00:00+0100"}`)...)
	b.add(text)
	equal(t, b.story(), slices.Concat([]string{"run r"}, want, []string{"source_record at 00:00:00"})...)
	b.holdsEachLineOnce(text)
}

func TestAWrongPlainLineIsKeptAndItsFaultNamed(t *testing.T) {
	b := newBench(t)
	for line, want := range map[string]string{
		plain("r", "step_started", ""):                                   `"step" to be a string, found none`,
		plain("r", "heartbeat", `,"step":"s","output_bytes":-1`):         `"output_bytes" to be a whole number`,
		plain("r", "cycle_started", `,"cycle":9007199254740992`):         `"cycle" to be a whole number`,
		plain("r", "command", `,"step":"","command":"","exit_code":1.5`): `"exit_code" to be a whole number below 2^53, found 1.5`,
		plain("r", "intent", `,"kind":"write","target":"","pid":1`):      `"kind" to be file_read`,
		plain("r", "read_error", ",\"error\":\"a\tb\""):                  "strict JSON",
		plain("a\nb", "read_error", `,"error":""`):                       `"run" is a name`,
		`{"run":"r","type":"x","time":"2026-01-01T00:00:00"}`:            `"time" to be RFC 3339`,
		`{"run":"r","type":"x","time":"1969-01-01T00:00:00Z"}`:           `"time" to be RFC 3339`,
		`{"run":"r","time":"2026-01-01T00:00:00Z"}`:                      `"type" to be a string`,
	} {
		text := lines(line, plain("r", "incarnation", `,"number":1`))
		b.Strict, b.warnings = true, nil
		if added, err := b.try(text); err == nil || !strings.Contains(err.Error(), want) || added.Events > 0 {
			t.Errorf("%s: strictly %v", line, err)
		}
		b.Strict = false
		if got := b.add(text); got.Skipped != 1 || !strings.Contains(b.warnings[0], want) || !slices.Contains(b.payloads("unparsed"), line) {
			t.Errorf("%s: %+v %q", line, got, b.warnings)
		}
	}
}

func TestInterleavedRunsKeepTheirOrder(t *testing.T) {
	var all, want []string
	for n := range 60 {
		all = append(all, plain(fmt.Sprint("run ", 9-n%5), "incarnation", fmt.Sprintf(`,"number":%d`, n)))
	}
	for run := range 5 {
		for n := run; n < 60; n += 5 {
			want = append(want, all[n])
		}
	}
	b := newBench(t)
	b.add("[" + strings.Join(all, ",") + "]")
	equal(t, b.names(), "run 9", "run 8", "run 7", "run 6", "run 5")
	equal(t, b.payloads("incarnation"), want...)
}
