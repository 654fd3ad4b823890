package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
)

const (
	// defaultMaxTokens leaves room for reasoning, and is the most that some current models allow.
	defaultMaxTokens = 16384
	// defaultTimeout lets a reply of that length end. One that is given up on is paid for all the same.
	defaultTimeout  = 10 * time.Minute
	defaultAttempts = 3

	longestBackoff = 30 * time.Second
	// longestRetryAfter is the most that a call waits for. A server that asks for more is given up on.
	longestRetryAfter = 5 * time.Minute
	// bytesPerToken estimates the use of a server that reports none, which would otherwise escape the budget.
	bytesPerToken = 4
)

var errNoRun = errors.New("a model can be asked only by a planner or a voter of a governed run, which records the call")

// Model is a client whose calls are recorded, retried and counted against the run's budget.
type Model struct {
	// Name stands for the model in envelopes, and is one of [engine.Config.Models].
	Name   string
	Client Client
	Parameters
	// Timeout bounds one attempt. The default is ten minutes.
	Timeout time.Duration
	// Attempts bounds those of one question. The default is 3.
	Attempts int
	// Backoff is the longest wait before the second attempt, and doubles for each later one. The default is a second.
	Backoff time.Duration
}

// record is the payload of a model call.
type record struct {
	Parameters
	ServedBy     string `json:"served_by,omitempty"`
	Attempt      int    `json:"attempt"`
	CachedTokens uint64 `json:"cached_tokens,omitempty"`
	Estimated    bool   `json:"tokens_estimated,omitempty"`
	Error        string `json:"error,omitempty"`
	RetryAfterMS int64  `json:"retry_after_ms,omitempty"`
	// Reply is left out if it is recorded as a message of the conversation.
	Reply *Message `json:"reply,omitempty"`
}

// Ask returns the model's reply, outside the run's conversation. The context
// must be one that the engine gave to a planner or a voter.
func (m Model) Ask(ctx context.Context, system string, messages ...Message) (Message, error) {
	return m.ask(ctx, Request{System: system, Messages: messages}, false)
}

// ask records a reply that joins the conversation together with its cost, so that a crash cannot part them.
func (m Model) ask(ctx context.Context, request Request, converses bool) (Message, error) {
	recorder := engine.RecorderOf(ctx)
	if recorder == nil {
		return Message{}, errNoRun
	}
	if m.Client == nil {
		return Message{}, fmt.Errorf("the model %s has no client", m.Name)
	}
	request.Parameters = m.parameters()
	for attempt := 1; ; attempt++ {
		if err := cmp.Or(ctx.Err(), recorder.Admit(ctx, m.Name)); err != nil {
			return Message{}, err
		}
		reply, failure := m.attempt(ctx, request)
		drafts, err := m.drafts(request, reply, failure, attempt, converses)
		if err == nil {
			err = recorder.Record(ctx, drafts...)
		}
		if err != nil || failure == nil {
			return reply.Message, err
		}
		if !m.waitToRetry(ctx, failure, attempt) {
			return Message{}, errors.Join(fmt.Errorf("the model %s, on attempt %d: %w", m.Name, attempt, failure), ctx.Err())
		}
	}
}

func (m Model) parameters() Parameters {
	parameters := m.Parameters
	parameters.MaxTokens = cmp.Or(m.MaxTokens, defaultMaxTokens)
	return parameters
}

func (m Model) attempts() int { return cmp.Or(m.Attempts, defaultAttempts) }

func (m Model) attempt(ctx context.Context, request Request) (Reply, *Error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(m.Timeout, defaultTimeout))
	defer cancel()
	reply, err := m.Client.Complete(ctx, request)
	reply.Role = event.RoleAssistant
	failure, classified := errors.AsType[*Error](err)
	switch {
	case classified:
		return reply, failure
	case errors.Is(err, context.DeadlineExceeded):
		return reply, &Error{Fault: event.TimedOut, Detail: "no reply in time"}
	case err != nil:
		return reply, &Error{Fault: event.Unavailable, Detail: err.Error()}
	case len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) == "":
		return reply, &Error{Fault: event.EmptyReply, Detail: "the reply has neither text nor a tool call"}
	}
	return reply, nil
}

func (m Model) drafts(request Request, reply Reply, failure *Error, attempt int, converses bool) ([]event.Draft, error) {
	call := event.ModelCall{Model: m.Name, InputTokens: reply.InputTokens, OutputTokens: reply.OutputTokens}
	details := record{Parameters: request.Parameters, ServedBy: reply.Model, Attempt: attempt, CachedTokens: reply.CachedTokens}
	if failure != nil {
		call.Fault, details.Error, details.RetryAfterMS = failure.Fault, fmt.Sprintf("%.4000s", failure.Detail), failure.RetryAfter.Milliseconds()
	}
	if !call.Fault.IsOutage() && call.InputTokens == 0 && call.OutputTokens == 0 {
		call.InputTokens, call.OutputTokens, details.Estimated = estimate(request), estimate(Request{Messages: []Message{reply.Message}}), true
	}
	joins := converses && failure == nil
	if !joins && (reply.Text != "" || len(reply.Calls) > 0) {
		details.Reply = &reply.Message
	}
	payload, err := action.Marshal(details)
	if err != nil || !joins {
		return []event.Draft{{Body: call, Payload: payload}}, err
	}
	said, err := draftOf(reply.Message)
	return []event.Draft{{Body: call, Payload: payload}, said}, err
}

func draftOf(message Message) (event.Draft, error) {
	payload, err := action.Marshal(message)
	return event.Draft{Body: event.Message{Role: message.Role}, Payload: payload}, err
}

func estimate(request Request) uint64 {
	size := len(request.System)
	for _, tool := range request.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, message := range request.Messages {
		said := len(message.Text)
		for _, call := range message.Calls {
			said += len(call.Tool) + len(call.Arguments)
		}
		// Reasoning is only in Opaque, which may hold the rest of the reply too.
		size += max(said, len(message.Opaque))
		for _, result := range message.Results {
			size += len(result.Text)
		}
	}
	return uint64((size + bytesPerToken - 1) / bytesPerToken)
}

// waitToRetry reports whether there is another attempt. It is never sooner than the server asked for.
func (m Model) waitToRetry(ctx context.Context, failure *Error, attempt int) bool {
	passing := []event.ModelFault{event.RateLimited, event.TimedOut, event.Unavailable, event.EmptyReply}
	if !slices.Contains(passing, failure.Fault) || attempt >= m.attempts() || failure.RetryAfter > longestRetryAfter {
		return false
	}
	longest := min(min(max(cmp.Or(m.Backoff, time.Second), 0), longestBackoff)<<min(attempt-1, 16), longestBackoff)
	wait := max(failure.RetryAfter, longest/2+rand.N(longest/2+1))
	if deadline, bounded := ctx.Deadline(); bounded && time.Until(deadline) <= wait {
		return false
	}
	select {
	case <-time.After(wait):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
