package gateway

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"testing"
)

// lineEnds are those of Python's splitlines, the most eager of readers.
var lineEnds = regexp.MustCompile("[\n\r\v\f\x1c-\x1e\u0085\u2028\u2029]")

// A line that is let through must mean the same to a reader that ignores case and takes the
// last of two keys, to one that takes exact keys, and to one that ends lines wherever it can.
func FuzzClassify(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":["\ud83d\ude00",{"b":1}]}}}` + "\r\n",
		`{"jsonrpc":"2.0","id":"\u0031","result":{"isError":true,"resultType":"task","taskId":"t"}}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":1}}`,
		`{"jsonrpc":"2.0","method":"ping","METHOD":"tools/call","params":{"a":"` + "\u2028" + `{}"}}`,
		`[{"jsonrpc":"2.0","id":1.0,"method":"tools/call","params":{"name":"a","Name":"b"}}]`,
		`{"result":{"a":},"jsonrpc":"2.0","id":1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		seems := guessAt(line)
		buried, _ := buriedResponses(line)
		for _, value := range slices.Concat(seems.requests, seems.responses, buried) {
			for _, each := range resembling(value) {
				if !json.Valid(errorLine(idOf(value), invalidRequest, string(each))) {
					t.Fatalf("the id %q gives no reply", value.Bytes())
				}
			}
		}
		m, err := classify(line)
		if err != nil {
			return
		}
		_ = checkThroughout(line) // it must not panic
		var lenient struct {
			ID, Result json.RawMessage
			Method     string
			Params     struct{ Name, Arguments json.RawMessage }
		}
		var exact map[string]json.RawMessage
		if err := json.Unmarshal(line, &lenient); err != nil || json.Unmarshal(line, &exact) != nil {
			t.Fatal(err)
		}
		var method, text string
		_ = json.Unmarshal(exact["method"], &method)
		theirID := id(lenient.ID)
		if json.Unmarshal(lenient.ID, &text) == nil {
			theirID = id(`"` + text)
		}
		if len(lenient.ID) == 0 || string(lenient.ID) == "null" {
			theirID = ""
		}
		if method != m.method || lenient.Method != m.method || theirID != m.id || !bytes.Equal(exact["id"], lenient.ID) || !bytes.Equal(exact["result"], lenient.Result) {
			t.Fatalf("read as %q %q, and by others as %+v and %s", m.method, m.id, lenient, exact)
		}
		for name, theirs := range map[string][]byte{"name": lenient.Params.Name, "arguments": lenient.Params.Arguments} {
			if m.params.has(name) != (theirs != nil) || theirs != nil && !bytes.Equal(m.params[name].Bytes(), theirs) {
				t.Fatalf("others read the %s as %s", name, theirs)
			}
		}
		if pieces := lineEnds.Split(string(withoutEnd(line)), -1); len(pieces) > 1 {
			for _, piece := range pieces {
				if _, err := classify([]byte(piece)); err == nil {
					t.Fatalf("it holds the message %s", piece)
				}
			}
		}
		if m.isResponse() {
			checkNews(t, m)
		}
	})
}

func checkNews(t *testing.T, m message) {
	var lenient struct {
		Result struct{ IsError bool }
		Error  json.RawMessage
	}
	if n := callNews(&call{}, m); n.outcome == "succeeded" {
		if err := json.Unmarshal(m.line, &lenient); err != nil || lenient.Result.IsError || lenient.Error != nil && string(lenient.Error) != "null" {
			t.Fatalf("a success to the gateway is %+v to others: %v", lenient, err)
		}
	}
}
