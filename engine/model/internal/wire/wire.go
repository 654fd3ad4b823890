// Package wire is the one HTTP client of all model APIs. Package provider writes its requests and reads its replies.
package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
)

const maxResponseSize = 16 << 20

type client struct {
	api         provider.API
	options     provider.Options
	url, server string
	key         secret
}

// New returns a client. It refuses a URL that could hold a secret, because errors quote it.
func New(api provider.API, address, key string, options provider.Options) (model.Client, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, errors.New("the model's URL must begin with http:// or https:// and a host; there is no default")
	}
	if parsed.User != nil || strings.ContainsAny(address, "?#") {
		return nil, errors.New("the model's URL cannot hold a user, a password, a query or a fragment")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the model's key holds a space, a line end or a character that is not ASCII")
	}
	return &client{api, options, strings.TrimSuffix(address, "/") + "/" + api.Path, parsed.Host, secret(key)}, nil
}

func (c *client) Complete(ctx context.Context, asked model.Request) (model.Reply, error) {
	request := c.requestOf(asked)
	body, origin, err := c.api.Write(request)
	if err != nil {
		return model.Reply{}, &model.Error{Fault: event.BadRequest, Detail: err.Error()}
	}
	got, err := c.post(ctx, body)
	first, sent := got, [][]byte{body}
	// The cause of a refusal may be an earlier reply, which every later request holds too. Providers have no code for that.
	for _, request.Repair = range provider.Repairs {
		if err != nil || !got.isInvalid() {
			break
		}
		repaired, anew, unfit := c.api.Write(request)
		if unfit == nil && !slices.ContainsFunc(sent, func(b []byte) bool { return bytes.Equal(b, repaired) }) {
			origin, sent = anew, append(sent, repaired)
			got, err = c.post(ctx, repaired)
		}
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return model.Reply{}, ctx.Err()
	case err == nil && got.isInvalid():
		return model.Reply{}, c.invalid(first, got, request.MaxTokens)
	case err != nil || got.status >= http.StatusMultipleChoices:
		return model.Reply{}, c.failure(got, err)
	}
	return c.replyOf(got, origin)
}

func (c *client) requestOf(r model.Request) provider.Request {
	request := provider.Request{
		Options: c.options, Server: c.server, Model: r.ID,
		MaxTokens: r.MaxTokens, Temperature: r.Temperature, Effort: r.ReasoningEffort, System: r.System,
	}
	for _, message := range r.Messages {
		turn := provider.Turn{Role: message.Role, Text: message.Text, Opaque: message.Opaque}
		for _, call := range message.Calls {
			turn.Calls = append(turn.Calls, provider.ToolCall(call))
		}
		for _, result := range message.Results {
			turn.Results = append(turn.Results, provider.ToolResult(result))
		}
		request.Turns = append(request.Turns, turn)
	}
	for _, tool := range r.Tools {
		request.Tools = append(request.Tools, provider.Tool(tool))
	}
	return request
}

// response is as much of a server's answer as has come. Its status is 0 if none has.
type response struct {
	status int
	header http.Header
	body   []byte
}

// isInvalid reports whether the server has refused what the request holds.
func (r response) isInvalid() bool {
	refused := r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
	return refused && provider.ReadFailure(r.body).SpentQuota == ""
}

// post follows no redirect, which would take the key along.
func (c *client) post(ctx context.Context, body []byte) (response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"docket"}}
	for name, value := range c.api.Header {
		request.Header.Set(name, value)
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+string(c.key))
	}
	sender := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	answer, err := sender.Do(request)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	got := response{status: answer.StatusCode, header: answer.Header}
	content, err := io.ReadAll(io.LimitReader(answer.Body, maxResponseSize+1))
	if err != nil {
		return got, err
	}
	if len(content) > maxResponseSize {
		return got, fmt.Errorf("the response is too large: it has over %d MiB", maxResponseSize>>20)
	}
	got.body = content
	return got, nil
}

// replyOf returns a reply without the key, and an error if it has a fault.
func (c *client) replyOf(got response, origin provider.Origin) (model.Reply, error) {
	body := c.key.strikeFromJSON(got.body)
	if !bytes.Equal(body, got.body) {
		// A signature would not hold for what is left.
		origin.Prefix = ""
	}
	read, err := c.api.Read(body)
	reply := model.Reply{Model: read.Model, InputTokens: read.InputTokens, CachedTokens: read.CachedTokens, OutputTokens: read.OutputTokens}
	if err != nil {
		return reply, c.failure(got, err)
	}
	// The text may be joined from parts that each hold a piece of the key.
	if reply.Text = c.key.strike(read.Text); reply.Text == read.Text {
		reply.Opaque = origin.Opaque(read.Said)
	}
	for _, call := range read.Calls {
		reply.Calls = append(reply.Calls, model.Call(call))
	}
	if read.Fault != "" {
		return reply, &model.Error{Fault: read.Fault, Detail: c.key.strikeFromError(read.Detail)}
	}
	return reply, nil
}
