package provider

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/docket-ledger/docket/internal/rawjson"
)

var said = map[string]string{
	`{"role":"assistant","content":null,"refusal":"no"}`:                                                                               "no",
	`{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"so"},{"type":"tool_use","input":"{"}]}`: "[thinking] hm\nso",
	`{"role":"user","content":[{"type":"tool_result","content":"a\nb"},{"type":"image"}]}`:                                             "[tool_result] a b\n[image]",
	`{"type":"user","message":{"content":[{"type":"tool_result","content":[{"type":"text","text":"out"}]}]}}`:                          "out",
	`{"type":"tool_result","content":"block"}`:                                                                                         "block",
	`{"type":"response_item","payload":{"type":"function_call_output","call_id":"a","output":"codex"}}`:                                "codex",
	`{"source":"agent","message":"ls","observation":{"results":[{"content":"seen"},{"source_call_id":"a","content":"apart"}]}}`:        "ls\n[observed] seen",
	`{"source_call_id":"a","content":"apart"}`:                                                                                         "apart",
}

func TestEachFormatsWordsAreFound(t *testing.T) {
	for payload, want := range said {
		v, _ := rawjson.Parse([]byte(payload))
		if got, known := Text(v); !known || got != want {
			t.Errorf("%s says %q", payload, got)
		}
	}
	v, _ := rawjson.Parse([]byte(`{"content":"a tool's own JSON","more":1}`))
	if got, known := Text(v); known {
		t.Errorf("other JSON is cut down to %q", got)
	}
}

func TestATimeIsExactOrMissing(t *testing.T) {
	want := time.Date(2026, 1, 1, 0, 0, 1, 0, time.UTC)
	for text, valid := range map[string]bool{
		`"2026-01-01T01:00:01+01:00"`: true, `"2026-01-01t00:00:01z"`: true, `"2026-01-01 00:00:01"`: true, `"2025-12-31T22:00:01-0200"`: true,
		`1767225601`: true, `1767225601000`: true,
		`"01/02/2026"`: false, `"1969-12-31T23:59:59Z"`: false, `"9999-01-01T00:00:00Z"`: false, `12`: false, `null`: false,
	} {
		v, _ := rawjson.Parse([]byte(text))
		if got := Time(v); valid && !got.Equal(want) || !valid && !got.IsZero() {
			t.Errorf("%s is %v", text, got)
		}
	}
}

// FuzzRead holds that any value can be read, and that its calls come out as JSON.
func FuzzRead(f *testing.F) {
	for payload := range said {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, _ := rawjson.Parse(data)
		Text(v)
		Gist(v)
		m, _ := Read(v)
		for _, part := range m.Parts {
			if payload := part.Call.Draft(1).Payload; !json.Valid(payload) {
				t.Fatalf("%q", payload)
			}
		}
	})
}
