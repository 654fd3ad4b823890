package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/engine/sandbox/guest"
	"github.com/docket-ledger/docket/event"
)

const hostModule = "docket"

// provideHost gives modules Docket's own functions. http and env take a question's pointer and
// length, and return the length of a reply, which reply then copies to a pointer. A reply is
// a line of JSON and then any body, and so is the question of http.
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
	head, body, _ := bytes.Cut(encoded, []byte("\n"))
	if len(head) > maxHTTPHeader || len(body) > maxHTTPBody {
		c.pastLimit("an HTTP request has more than %s of headers or %s of body", size(maxHTTPHeader), size(maxHTTPBody))
	}
	// Copied, because the transport may still be sending it when the module goes on.
	request := guest.Request{Body: bytes.Clone(body)}
	if json.Unmarshal(head, &request) != nil {
		c.stop(event.SandboxFailed, "its HTTP request does not begin with a line of JSON")
	}
	request.Method = cmp.Or(request.Method, "GET")
	if len(request.Method)+len(request.URL) > maxURLLength {
		c.pastLimit("a URL has more than %s", size(maxURLLength))
	}
	c.ask(fmt.Sprintf("http %+q %x", request.Method+" "+request.URL, sha256.Sum256(encoded)), func() (any, []byte) {
		response, err := c.fetch(request)
		if err != nil {
			return map[string]string{"error": err.Error()}, nil
		}
		return response, response.Body
	})
	if p, again := c.source.(*player); again {
		p.checkRequest(c.execution, request)
	}
}

func (c call) env() {
	name := c.path(0)
	c.ask(fmt.Sprintf("env %+q", name), func() (any, []byte) {
		value, granted := c.grants.environment(c.idempotencyKey)[name]
		if !granted {
			c.deny(deny(event.DeniedEnvironment, name, "the manifest has no such variable"))
		}
		return value, nil
	})
	if p, again := c.source.(*player); again {
		p.checkVariable(c.execution, name)
	}
}

func (c call) ask(question string, live func() (head any, body []byte)) {
	a := c.source.answer(c.execution, question, func() answer {
		head, body := live()
		reply, _ := action.Marshal(head) // strings and numbers always encode
		return answer{Reply: reply, Data: body}
	})
	c.reply = slices.Concat(a.Reply, []byte("\n"), a.Data)
}
