package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/engine/internal/schema"
	"github.com/docket-ledger/docket/event"
)

// Tool is a tool's contract and its code.
type Tool struct {
	// Name is an identifier, such as "close_ticket".
	Name string
	// Risk and Capabilities default to what the policy's tools say, and then to a write with none.
	Risk         event.Risk
	Capabilities []string
	// ArgumentSchema and ResultSchema are JSON Schemas. Without one, any object and any bytes will do.
	ArgumentSchema, ResultSchema string

	// Run does the work. Mark its errors with [Transient] or [Permanent] where it is sure that nothing happened.
	Run func(ctx context.Context, call Invocation) ([]byte, error)
	// Lookup, if set, finds the effect that was made under the call's idempotency key. It returns nil if there is none.
	Lookup func(ctx context.Context, call Invocation) (*Effect, error)
	// Idempotent promises that Run has no second effect under one idempotency key, so a call in doubt may be repeated.
	Idempotent bool

	// Timeout bounds one attempt or lookup. The default is a minute. Code that ignores its
	// context is left running and its result is dropped, so a write can still land while it is in doubt.
	Timeout time.Duration
	// Grace is how long Run has to say what happened once its context has ended. The default is 50 ms.
	Grace time.Duration
	// Attempts bounds the dispatches of one call. The default is 3.
	Attempts uint64
	// Backoff is the longest wait before the second attempt, and doubles for each later one. The default is 200 ms.
	Backoff time.Duration
}

// Invocation is one attempt of a call.
type Invocation struct {
	// Ledger and Run say whose call it is.
	Ledger event.Hash
	Run    uint64
	// Arguments are exactly those that were recorded, decided on and approved.
	Arguments json.RawMessage
	// IdempotencyKey is the same for every attempt of this call, and for no other call.
	IdempotencyKey string
	// Continuation is set in Run if the tool has capabilities. A [gate.Host] checks it.
	Continuation *gate.Continuation
	// Risk is the tool's in this run, and Capabilities are those that the attempt's token grants.
	Risk         event.Risk
	Capabilities []string

	notes *notes
}

// Effect is the receipt of an earlier attempt.
type Effect struct {
	// Arguments, if the tool kept them, must be those of the call: otherwise the key has served another intent.
	Arguments json.RawMessage
	Result    []byte
}

// tool is a Tool with its defaults filled in and its schemas compiled.
type tool struct {
	Tool
	arguments, result *schema.Schema
}

func compileTools(tools []Tool, policy *gate.Policy) (map[string]*tool, error) {
	compiled := map[string]*tool{}
	charter := policy.Charter()
	for _, given := range tools {
		if compiled[given.Name] != nil {
			return nil, fmt.Errorf("two tools are called %s", given.Name)
		}
		terms := withDefaults(event.Tool{Name: given.Name, Risk: given.Risk, Capabilities: given.Capabilities, Idempotent: given.Idempotent}, policy)
		given.Risk, given.Capabilities, given.Idempotent = terms.Risk, terms.Capabilities, terms.Idempotent
		t, err := compileTool(given)
		if err != nil {
			return nil, fmt.Errorf("the tool %.128q: %w", given.Name, err)
		}
		compiled[t.Name], charter.Tools = t, append(charter.Tools, t.terms())
	}
	return compiled, policy.Check(&charter)
}

// withDefaults takes from the policy what a contract leaves out.
func withDefaults(t event.Tool, policy *gate.Policy) event.Tool {
	declared, _ := policy.Tool(t.Name)
	if t.Risk = cmp.Or(t.Risk, declared.Risk); t.Capabilities == nil {
		t.Capabilities = declared.Capabilities
	}
	t.Capabilities = slices.Compact(slices.Sorted(slices.Values(t.Capabilities)))
	t.Idempotent = policy.Idempotent(t.Name, t.Idempotent)
	return t
}

func checkContract(t event.Tool) error {
	switch {
	case !event.IsIdentifier(t.Name) || slices.ContainsFunc(t.Capabilities, func(c string) bool { return !event.IsIdentifier(c) }):
		return errors.New("its name and capabilities must be identifiers, made of ASCII letters, digits and \"_.-/:\" only")
	case t.Risk != event.Read && t.Risk != event.Write:
		return fmt.Errorf("its risk must be %s or %s", event.Read, event.Write)
	}
	return nil
}

func compileTool(given Tool) (*tool, error) {
	t := &tool{Tool: given}
	t.Timeout, t.Attempts, t.Backoff = cmp.Or(t.Timeout, time.Minute), cmp.Or(t.Attempts, 3), cmp.Or(t.Backoff, 200*time.Millisecond)
	t.Grace = cmp.Or(t.Grace, defaultGrace)
	switch err := checkContract(t.terms()); {
	case err != nil:
		return nil, err
	case t.Run == nil:
		return nil, errors.New("it has no Run function")
	case t.Timeout < 0 || t.Grace < 0 || t.Backoff < 0:
		return nil, errors.New("its timeout, grace and backoff cannot be negative")
	}
	var err error
	if t.arguments, err = schema.Compile(t.ArgumentSchema); err != nil {
		return nil, fmt.Errorf("its argument schema: %w", err)
	}
	if t.result, err = schema.Compile(t.ResultSchema); err != nil {
		return nil, fmt.Errorf("its result schema: %w", err)
	}
	return t, nil
}

func (t *tool) terms() event.Tool {
	return event.Tool{Name: t.Name, Risk: t.Risk, Capabilities: t.Capabilities, Idempotent: t.Idempotent}
}

// tool returns a tool on the run's allow-list. Of an external run's, only the charter's terms are known.
func (r *Run) tool(name string) *tool {
	if !r.charter.External {
		return r.engine.tools[name]
	}
	terms, _ := r.charter.Tool(name)
	return &tool{Tool: Tool{Name: name, Risk: terms.Risk, Capabilities: terms.Capabilities, Idempotent: terms.Idempotent, Attempts: event.Unlimited}}
}

func (t *tool) checkArguments(arguments []byte) error {
	value, err := action.ParseJSON(arguments)
	if err != nil {
		return err
	}
	return t.arguments.Validate(value)
}

func (t *tool) checkResult(result []byte) error {
	if len(result) > event.MaxPayloadSize {
		return fmt.Errorf("it has %d bytes, past the payload limit of 64 MiB", len(result))
	}
	if t.result == nil {
		return nil
	}
	value, err := action.ParseJSON(result)
	if err != nil {
		return err
	}
	return t.result.Validate(value)
}

const defaultGrace = 50 * time.Millisecond

// bounded runs a user's function until its deadline. One that ignores its
// context is left behind, and a panic is an error.
func bounded[T any](ctx context.Context, limit time.Duration, f func(context.Context) (T, error)) (T, error) {
	return boundedWithGrace(ctx, limit, defaultGrace, f)
}

func boundedWithGrace[T any](ctx context.Context, limit, grace time.Duration, f func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	done := make(chan outcome, 1)
	go func() {
		o := outcome{err: errors.New("its goroutine exited")}
		defer func() {
			if cause := recover(); cause != nil {
				o.err = fmt.Errorf("panic: %v", cause)
			}
			done <- o
		}()
		o.value, o.err = f(ctx)
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
	}
	// A function that honours its context gets a moment to say what happened.
	select {
	case o := <-done:
		return o.value, o.err
	case <-time.After(grace):
		var none T
		return none, ctx.Err()
	}
}
