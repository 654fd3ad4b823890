package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docket-ledger/docket/internal/rawjson"
)

const (
	methodCall   = "tools/call"
	methodCancel = "notifications/cancelled"
)

// id is a request's id, spelled so that equal ids are equal: an integer's digits, or a quotation mark and a string's text.
type id string

var integer = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

// idOf returns "" for what is no id. 1.0 is none: one reader takes it for 1, and another does not.
func idOf(value rawjson.Value) id {
	switch {
	case value.IsString() && isPlain(value.Text()):
		return id(`"` + value.Text())
	case value.Exists() && integer.Match(value.Bytes()):
		return id(value.Bytes())
	}
	return ""
}

func (i id) json() json.RawMessage {
	if text, isString := strings.CutPrefix(string(i), `"`); isString {
		quoted, _ := json.Marshal(text) // a string always encodes
		return quoted
	}
	return json.RawMessage(cmp.Or(i, "null"))
}

// message is a line that every reader takes for the same JSON-RPC message.
type message struct {
	line []byte
	// id is empty in a notification, and in an error about a request that could not be read.
	id id
	// method is empty in a response, which has either a result or a failure.
	method          string
	params          object
	rawParams       rawjson.Value
	result, failure rawjson.Value
	// surplus says that it has members that JSON-RPC does not know.
	surplus bool
}

var rpcMembers = []string{"jsonrpc", "id", "method", "params", "result", "error"}

func (m message) isRequest() bool  { return m.method != "" && m.id != "" }
func (m message) isResponse() bool { return m.method == "" }

// classify reads a line, with or without its end. The error says how two readers could differ on it.
func classify(line []byte) (message, error) {
	whole, err := parseLine(line)
	if err != nil {
		return message{}, err
	}
	members, err := objectOf(whole, rpcMembers...)
	if err != nil {
		return message{}, err
	}
	m := message{line: line, id: idOf(members["id"]), method: members["method"].Text(), result: members["result"], failure: members["error"]}
	for name := range members {
		m.surplus = m.surplus || !slices.Contains(rpcMembers, name)
	}
	switch {
	case members["jsonrpc"].Text() != "2.0":
		return message{}, errors.New(`it lacks "jsonrpc":"2.0"`)
	case m.id == "" && members.has("id") && (members["id"].Exists() || members.has("method")):
		return message{}, errors.New("its id is neither a plain string nor an integer in plain digits")
	case members.has("method"):
		err = m.readRequest(members)
	case m.result.Exists() == m.failure.Exists():
		err = errors.New("it needs a method, or one of a result and an error")
	case m.id == "" && m.result.Exists():
		err = errors.New("it is a result without an id")
	}
	if err != nil {
		return message{}, err
	}
	return m, nil
}

// parseLine lets U+0085, U+2028 and U+2029 be. They can stand only within strings, so a reader that
// ends lines at them gets pieces whose keys are outside their quotation marks, and no message.
func parseLine(line []byte) (rawjson.Value, error) {
	text := withoutEnd(line)
	switch {
	case !utf8.Valid(text):
		return rawjson.Value{}, errors.New("it is not UTF-8")
	case bytes.HasPrefix(text, []byte("\ufeff")):
		return rawjson.Value{}, errors.New("it begins with a byte-order mark")
	case bytes.ContainsAny(text, "\r\n"):
		return rawjson.Value{}, errors.New("it holds a carriage return, which ends the line for some readers")
	case !json.Valid(text):
		return rawjson.Value{}, fmt.Errorf("it is not one JSON value: %w", json.Unmarshal(text, new(json.RawMessage)))
	}
	whole, err := rawjson.Parse(text)
	if err == nil && whole.IsArray() {
		err = errors.New("it is a batch; send one message a line")
	}
	return whole, err
}

func withoutEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

func (m *message) readRequest(members object) (err error) {
	switch {
	case m.method == "" || !isPlain(m.method):
		return errors.New("its method is not a plain string")
	case m.method != methodCall && fold(strings.TrimSpace(m.method)) == methodCall:
		return fmt.Errorf("its method %.80q could pass for %s", m.method, methodCall)
	case members.has("result") || members.has("error"):
		return errors.New("it is both a request and a response")
	case members["params"].Exists():
		m.rawParams = members["params"]
		m.params, err = objectOf(m.rawParams,
			"name", "arguments", "_meta", "task", "taskId", "requestId", "requestState", "inputResponses", "status", "result", "error")
		if err != nil {
			return fmt.Errorf("its params: %w", err)
		}
	}
	switch name, arguments := m.params["name"].Text(), m.params["arguments"]; {
	case m.method != methodCall:
	case m.id == "":
		return errors.New("it calls a tool without an id, so nothing would say what came of it")
	case name == "" || !isPlain(name):
		return errors.New("the tool's name is not a plain string")
	case arguments.Exists() && !arguments.IsObject():
		return errors.New("the tool's arguments are not an object")
	}
	return nil
}
