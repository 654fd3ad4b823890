//go:build unix

package gateway_test

import (
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
)

const head = `{"jsonrpc":"2.0","id":5,`

// ambiguous are lines from a client, the id under which each is answered, and why it is refused.
var ambiguous = [][3]string{
	{head + `"method":"ping","method":"tools/call","params":{"name":"wipe"}}`, "5", "comes twice"},
	{head + `"method":"ping","\u006dethod":"tools/call","params":{"name":"wipe"}}`, "5", "comes twice"},
	{head + `"Method":"tools/call","params":{"name":"wipe"},"result":{}}`, "", "could pass for"},
	{head + `"method":"tools/call","params":{"name":"look"},"paramſ":{"name":"wipe"}}`, "5", "comes twice"},
	{head + `"method":"tools/call","params":{"name":"look","NAME":"wipe"}}`, "5", "comes twice"},
	{head + `"method":"tools/call","params":{"name":"look","Arguments":{"a":1}}}`, "5", "could pass for"},
	{head + `"method":"tools/call","params":{"name\u0000":"wipe","name":"look"}}`, "5", "not plain text"},
	{head + `"method":"Tools/Call ","params":{"name":"wipe"}}`, "5", "could pass for"},
	{head + `"method":"tools/call\u0000","params":{"name":"wipe"}}`, "5", "not a plain string"},
	{head + `"method":["tools/call"],"params":{"name":"wipe"}}`, "5", "not a plain string"},
	{head + `"method":"tools/call","params":["wipe"]}`, "5", "not an object"},
	{head + `"method":"tools/call","params":{"name":["wipe"]}}`, "5", "not a plain string"},
	{call(5, "look", `"arguments":"{}"`), "5", "not an object"},
	{call(5.5, "look"), "null", "its id"},
	{call("5.0", "look"), "null", "its id"},
	{call("-0", "look"), "null", "its id"},
	{call("null", "look"), "null", "its id"},
	{`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"look"}}`, "null", "without an id"},
	{`{"id":5,"method":"tools/call","params":{"name":"look"}}`, "5", "jsonrpc"},
	{"[" + call(5, "wipe") + "]", "5", "a batch"},
	{"\ufeff" + call(5, "wipe"), "5", "byte-order mark"},
	{call(5, "look") + call(6, "wipe"), "5", "not one JSON value"},
	{`{"jsonrpc":"2.0","method":"x","params":{"a":` + "\r" + call(5, "wipe") + "\r}}", "null", "carriage return"},
	{call(5, "look", "\"arguments\":{\"a\":\"\xff\"}"), "5", "not UTF-8"},
	{call(5, "look", `"arguments":{"a":NaN}`), "5", "not one JSON value"},
	{call(5, "look", `"arguments":{"a":`+strings.Repeat("[", 1001)+strings.Repeat("]", 1001)+"}"), "5", "1,000"},
	{head + `"method":"tools/call"`, "5", "not one JSON value"},
	{"hello", "null", "not one JSON value"},
}

func TestUnderAPolicyAnAmbiguousLineIsRefusedAndRecorded(t *testing.T) {
	l := connect(t, policy(""))
	lines := append([][3]string{
		{call(5, "look", `"arguments":{"a":[{"b":1,"\u0062":2}]}`), "5", "comes twice"},
		{call(5, "look", `"arguments":{"a":"\udcc3\udca9"}`), "5", "surrogate"},
	}, ambiguous...)
	for _, each := range lines {
		if l.client.say(each[0]); each[1] != "" {
			l.client.hears(`"id":`+each[1]+",", "-32600", each[2])
		}
		l.quiet()
	}
	l.end()
	l.shows(strings.Repeat("unparsed mcp.refused ", len(lines)) + "run_sealed")
	for _, e := range l.events() {
		if _, is := e.Body.(event.Unparsed); is {
			if string(e.Payload.Bytes) != lines[0][0] {
				t.Errorf("%q is recorded as %q", lines[0][0], e.Payload.Bytes)
			}
			lines = lines[1:]
		}
	}
}

func TestWithoutAPolicyAnAmbiguousLineIsRecordedAndPassedOn(t *testing.T) {
	l := connect(t, "")
	for _, each := range ambiguous {
		l.up(each[0])
		l.down(each[0])
	}
	l.end()
	l.shows(strings.Repeat("unparsed mcp.ambiguous ", 2*len(ambiguous)) + "run_sealed")
}

func TestAnIDInUseIsRefusedAndTheFirstCallKeepsItsResult(t *testing.T) {
	l := connect(t, policy(""))
	l.up(call(`"a"`, "put"))
	for _, line := range []string{call(`"\u0061"`, "look"), `{"jsonrpc":"2.0","id":"a","method":"ping"}`} {
		l.client.say(line)
		l.client.hears(`"id":null`, "has no response yet")
	}
	l.down(result(`"a"`, fine))
	l.shows("tool_call decision dispatch unparsed mcp.refused unparsed mcp.refused ok")
}

var ambiguousResults = []string{
	result(1, `{"isError":true,"isError":false}`),
	result(1, `{"iserror":true}`),
	result(1, `{"isError":"yes"}`),
	result(1, `"done"`),
	result("1.0", fine),
	`{"jsonrpc":"2.0","id":2,"id":1,"result":{}}`,
	`{"jsonrpc":"2.0","id":1,"result":{},"error":{"code":1}}`,
	"[" + result(1, fine) + "]",
	`{"result":{"a":"` + "\xff" + `"},"jsonrpc":"2.0","id":1}`,
	`{"result":{"a":},"jsonrpc":"2.0","id":1}`,
}

func TestAnAmbiguousResponseGivesNoResult(t *testing.T) {
	for _, line := range ambiguousResults {
		t.Run("governed", func(t *testing.T) {
			l := connect(t, policy(""))
			l.up(call(1, "put"))
			l.server.say(line)
			l.client.hears(`"id":1,`, `"isError":true`, "may or may not")
			l.server.say(result(1, fine))
			l.quiet()
			l.shows("tool_call decision dispatch unparsed mcp.refused doubt unparsed mcp.refused")
		})
	}
	for _, line := range append([]string{result(`"1"`, fine)}, ambiguousResults...) {
		t.Run("observed", func(t *testing.T) {
			l := connect(t, "")
			l.up(call(1, "put"))
			l.down(line)
			l.down(result(1, fine))
			if state := l.state(); state.ToolResults != 0 || state.Unparsed == 0 {
				t.Errorf("%s: %+v", line, state)
			}
		})
	}
}

func TestASecondResponseReachesNobody(t *testing.T) {
	l := connect(t, policy(""))
	l.up(call(1, "put"))
	l.server.say(result(`"1"`, fine))
	l.down(result(1, `{"isError":true}`))
	l.server.say(result(1, fine))
	l.server.say("Listening on stdio")
	l.quiet()
	l.shows("tool_call decision dispatch unparsed mcp.refused erred unparsed mcp.refused unparsed mcp.refused")
}

func TestALineMayHaveThePayloadLimitAndNoMore(t *testing.T) {
	l := connect(t, policy(""))
	sized := func(line string, size int) string {
		return strings.Replace(line, "@", strings.Repeat("x", size-len(line)+1), 1)
	}
	l.client.say(sized(`{"method":"tools/call","params":{"name":"look","arguments":{"a":"@"}},"jsonrpc":"2.0","id":1}`, event.MaxPayloadSize+1))
	l.client.hears(`"id":1,`, "64 MiB")
	l.up(call(2, "look"))
	l.server.say(sized(result(2, `{"a":"@"}`), event.MaxPayloadSize+100_000))
	l.client.hears(`"id":2,`, "64 MiB")
	l.shows("unparsed mcp.refused tool_call decision dispatch unparsed mcp.refused transient call_abandoned")
	l.up(sized(call(3, "look", `"arguments":{"a":"@"}`), 1<<20))
	l.down(sized(result(3, `{"a":"@"}`), event.MaxPayloadSize))
}
