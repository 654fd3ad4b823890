package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// API is a way to ask a model: one POST of JSON, which one reply answers.
type API struct {
	Format Format
	// Path follows the server's URL, and Header has what the API needs beside the key.
	Path   string
	Header map[string]string
	// write also returns the request's [Origin.Prefix], if the API binds replies to one.
	write func(Request) (body members, prefix string, err error)
	read  func(response object) (Reply, error)
}

// Request is what a model is asked, in no API's form.
type Request struct {
	Options
	// Server names the server, and Model is its name for the model.
	Server, Model  string
	MaxTokens      uint32
	Temperature    *float64
	Effort, System string
	Turns          []Turn
	Tools          []Tool
	Repair         Repair
}

// Options are for the servers that differ from the provider whose API they speak.
type Options struct {
	// LegacyMaxTokens writes the limit of the chat API as max_tokens.
	LegacyMaxTokens bool
	// NoCache keeps a request of the Messages API from asking for the prompt cache.
	NoCache bool
}

// Turn is one message of a conversation.
type Turn struct {
	Role    event.Role
	Text    string
	Calls   []ToolCall
	Results []ToolResult
	// Opaque is what [Origin.Opaque] made of the reply that this turn is, if it is one.
	Opaque json.RawMessage
}

// Tool describes a tool to a model.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// ToolCall is a call that a model asks its client to make. Its Arguments need not be JSON.
type ToolCall struct{ ID, Tool, Arguments string }

// ToolResult is what came of a [ToolCall].
type ToolResult struct {
	ID, Text string
	Failed   bool
}

// Write returns the body of a request, and what to keep with the reply to it.
func (a API) Write(r Request) ([]byte, Origin, error) {
	if t := r.Temperature; t != nil && (math.IsNaN(*t) || math.IsInf(*t, 0)) {
		return nil, Origin{}, errors.New("the temperature is not a number")
	}
	if r.Repair == plain {
		r.Turns = plainTurns(r.Turns)
	}
	body, prefix, err := a.write(r)
	if err != nil {
		return nil, Origin{}, err
	}
	body["model"] = r.Model
	if r.Temperature != nil {
		body["temperature"] = *r.Temperature
	}
	return EncodeJSON(body), Origin{Format: a.Format, Server: r.Server, Model: r.Model, Prefix: prefix}, nil
}

// Read reads the body of a successful response. It fails if that is no reply.
func (a API) Read(body []byte) (Reply, error) {
	// The reply is read in the spelling that a record gives it, so that it reads the same from there.
	var compact bytes.Buffer
	if err := json.Compact(&compact, bytes.ToValidUTF8(body, []byte("\uFFFD"))); err != nil {
		return Reply{}, err
	}
	value, err := rawjson.Parse(compact.Bytes())
	if err != nil {
		return Reply{}, err
	}
	response := objectOf(value)
	reply, err := a.read(response)
	reply.Model = response.word("model")
	reply.count(response.get("usage"))
	return reply, err
}

// members is a JSON object that is being written.
type members map[string]any

// membersOf returns the members of an object, with their values as they are written, and none for any other text.
func membersOf(text []byte) members {
	var written map[string]json.RawMessage
	found := members{}
	if json.Unmarshal(text, &written) == nil {
		for name, value := range written {
			found[name] = value
		}
	}
	return found
}

// parsable returns the call's arguments if they are an object, and else an empty one. Servers
// refuse a conversation that holds arguments which they cannot parse, though their own model wrote them.
func (c ToolCall) parsable() string {
	if text := bytes.TrimSpace([]byte(c.Arguments)); !json.Valid(text) || text[0] != '{' {
		return "{}"
	}
	return c.Arguments
}
