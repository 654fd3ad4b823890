package provider

import (
	"encoding/json"
	"testing"

	"github.com/docket-ledger/docket/event"
)

func TestEveryTokenOfAReplyCountsOnce(t *testing.T) {
	for usage, want := range map[string][3]uint64{
		`{"prompt_tokens":100,"completion_tokens":5,"total_tokens":105,"prompt_tokens_details":{"cached_tokens":80}}`:  {100, 80, 5},
		`{"prompt_tokens":100,"completion_tokens":5,"prompt_cache_hit_tokens":80,"prompt_cache_miss_tokens":20}`:       {100, 80, 5},
		`{"prompt_tokens":100,"completion_tokens":5,"cache_read_input_tokens":80,"cache_creation_input_tokens":15}`:    {100, 80, 5},
		`{"input_tokens":5,"output_tokens":5,"cache_read_input_tokens":80,"cache_creation_input_tokens":15}`:           {100, 80, 5},
		`{"input_tokens":100,"output_tokens":5,"input_tokens_details":{"cached_tokens":80,"cache_write_tokens":15}}`:   {100, 80, 5},
		`{"prompt_tokens":100,"completion_tokens":5,"total_tokens":905}`:                                               {100, 0, 805},
		`{"prompt_tokens":-1,"completion_tokens":5,"total_tokens":1,"prompt_tokens_details":{"cached_tokens":999999}}`: {0, 0, 5},
	} {
		reply, err := ChatAPI.Read([]byte(`{"choices":[{}],"usage":` + usage + `}`))
		if got := [3]uint64{reply.InputTokens, reply.CachedTokens, reply.OutputTokens}; err != nil || got != want {
			t.Errorf("%s is %v, with %v", usage, got, err)
		}
	}
}

func TestAnUnfinishedItemCutsOffACompletedResponse(t *testing.T) {
	for _, item := range []string{
		`{"type":"function_call","call_id":"c1","name":"look","arguments":"{}","status":"incomplete"}`,
		`{"type":"message","content":[{"type":"output_text","text":"In the"}],"status":"incomplete"}`,
	} {
		if reply, err := ResponsesAPI.Read([]byte(`{"status":"completed","output":[` + item + `]}`)); err != nil || reply.Fault != event.CutOff {
			t.Errorf("%s has the fault %q, with %v", item, reply.Fault, err)
		}
	}
}

// FuzzReply holds that whatever is read as a reply can go back as it came.
func FuzzReply(f *testing.F) {
	f.Add(`{"choices":[{"message":{"content":[{"type":"tool_use"},"a\ud800"],"tool_calls":[{"function":{"arguments":{"a": 1}}},7]}}]}`)
	f.Add(`{"stop_reason":"x","content":[{"type":"thinking"},null,{"type":"mcp_tool_use"},{"type":"tool_use","input":"{"}]}`)
	f.Add(`{"status":"completed","output":[{"type":"function_call"},{"type":"message","content":[{"type":"function_call"},"a"]}]}`)
	f.Fuzz(func(t *testing.T, response string) {
		ReadFailure([]byte(response))
		for _, api := range []API{ChatAPI, MessagesAPI, ResponsesAPI} {
			reply, err := api.Read([]byte(response))
			if err != nil {
				continue
			}
			turn := Turn{Role: event.RoleAssistant, Text: reply.Text, Calls: reply.Calls, Opaque: Origin{Format: api.Format}.Opaque(reply.Said)}
			if body, _, err := api.Write(Request{Turns: []Turn{turn}}); err != nil || !json.Valid(body) {
				t.Fatalf("%s goes back as %s, with %v", turn.Opaque, body, err)
			}
		}
	})
}
