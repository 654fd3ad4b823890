// Package model lets a language model plan a governed run.
//
// A [Client] speaks one provider's API; the sub-packages openai and anthropic have
// one each. A [Model] puts every call of a client on
// the run's record, and retries it. A [Planner] turns a model's tool calls into proposals.
package model

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/docket-ledger/docket/event"
)

// Client makes one attempt to get a model's reply. It does not retry, and keeps its key out of what it returns.
//
// A failure should be an [*Error]; any other counts as the model being unavailable. A reply that was
// refused or cut off is such a failure, and comes with the Reply that says what it cost.
type Client interface {
	Complete(ctx context.Context, request Request) (Reply, error)
}

// ClientFunc is a function as a [Client].
type ClientFunc func(ctx context.Context, request Request) (Reply, error)

// Complete implements [Client].
func (f ClientFunc) Complete(ctx context.Context, request Request) (Reply, error) {
	return f(ctx, request)
}

// Parameters say which model answers, and how. They are recorded with each call.
type Parameters struct {
	// ID is the provider's name of the model.
	ID string `json:"model"`
	// MaxTokens bounds a reply, with its reasoning. The default is 16,384.
	MaxTokens uint32 `json:"max_tokens"`
	// Temperature is left to the provider if it is nil. Anthropic's API takes none.
	Temperature *float64 `json:"temperature,omitempty"`
	// ReasoningEffort is the provider's word for how much the model is to think, such as "low" or "high".
	// It is left to the provider if it is empty.
	ReasoningEffort string `json:"reasoning_effort,omitempty"`
}

// Request is what a model is asked.
type Request struct {
	Parameters
	System   string
	Messages []Message
	Tools    []Tool
}

// Tool describes a tool to a model.
type Tool struct {
	// Name has up to 64 ASCII letters, digits, "_" and "-", which is what providers take.
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments. Without one, any object will do.
	Schema json.RawMessage
}

// Message is one message of a conversation, by the user or the assistant.
type Message struct {
	Role event.Role `json:"role"`
	Text string     `json:"content"`
	// Calls are the assistant's. The next message is the user's, and has their Results in the same order.
	Calls   []Call   `json:"calls,omitempty"`
	Results []Result `json:"-"`
	// Opaque is what a provider wants back with the message, such as signed reasoning. The clients of
	// openai and anthropic keep the whole reply here, so code that takes something out of Text or Calls clears it too.
	Opaque json.RawMessage `json:"opaque,omitempty"`
}

// Call is a model's call of a tool.
type Call struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Arguments are the model's own text, which need not be JSON.
	Arguments string `json:"arguments"`
}

// Result is what came of a [Call].
type Result struct {
	ID, Text string
	Failed   bool
}

// Reply is a model's message and its cost.
type Reply struct {
	Message
	// Model is the name that the server gives, which may be more exact than the one asked for.
	Model string
	// InputTokens and OutputTokens are all that the model read and wrote, from a cache or as reasoning too.
	InputTokens, OutputTokens uint64
	// CachedTokens is how many of the InputTokens came from the provider's prompt cache.
	CachedTokens uint64
}

// Error is a call of a model that gave nothing to use.
type Error struct {
	Fault event.ModelFault
	// RetryAfter is how long the server asked to be left alone.
	RetryAfter time.Duration
	Detail     string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s", e.Fault, e.Detail) }
