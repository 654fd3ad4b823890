package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/engine/sandbox/guest"
	"github.com/docket-ledger/docket/event"
)

const hostModule = "docket"

// provideHost gives modules Docket's own functions. http and env take a question's pointer and
// length, and return the length of a reply in JSON, which reply then copies to a pointer.
func provideHost(ctx context.Context, runtime wazero.Runtime) error {
	builder := runtime.NewHostModuleBuilder(hostModule)
	export := func(name string, params, results []api.ValueType, serve func(call)) {
		builder.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(func(ctx context.Context, module api.Module, stack []uint64) {
			c := newCall(ctx, module, name, params, stack)
			serve(c)
			stack[0] = uint64(len(c.reply))
		}), params, results).Export(name)
	}
	one, two := []api.ValueType{api.ValueTypeI32}, []api.ValueType{api.ValueTypeI32, api.ValueTypeI32}
	export("http", two, one, call.http)
	export("env", two, one, call.env)
	export("reply", one, nil, func(c call) { copy(c.span(0, uint64(len(c.reply))), c.reply) })
	_, err := builder.Instantiate(ctx)
	return err
}

func (c call) http() {
	encoded := c.span(0, c.params[1])
	var request guest.Request
	if len(encoded) <= 2*maxHTTPBody && json.Unmarshal(encoded, &request) != nil {
		c.stop(event.SandboxFailed, "its HTTP request is not the JSON of one")
	}
	if len(encoded) > 2*maxHTTPBody || len(request.Body) > maxHTTPBody || len(request.Method)+len(request.URL) > maxURLLength {
		c.pastLimit("an HTTP request has more than %s, or its URL more than %s", size(maxHTTPBody), size(maxURLLength))
	}
	request.Method = cmp.Or(request.Method, "GET")
	c.ask(fmt.Sprintf("http %+q %x", request.Method+" "+request.URL, sha256.Sum256(encoded)), func() any { return c.fetch(request) })
}

func (c call) env() {
	name := c.path(0)
	c.ask(fmt.Sprintf("env %+q", name), func() any {
		value, granted := c.grants.environment(c.idempotencyKey)[name]
		if !granted {
			c.deny(deny(event.DeniedEnvironment, name, "the manifest has no such variable"))
		}
		return value
	})
}

func (c call) ask(question string, live func() any) {
	c.reply = c.source.answer(c.execution, question, func() answer {
		reply, _ := action.Marshal(live()) // strings, bytes and numbers always encode
		return answer{Reply: reply}
	}).Reply
}
